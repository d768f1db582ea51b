package Devmem::Compat::Libc;

# Host memory for the two built-in allocators.

use 5.020;
use warnings;

use FFI::Platypus 2.00;

use Devmem::Compat::Report qw(raise);

my $ffi = FFI::Platypus->new( api => 2, lib => [undef] );
$ffi->attach( calloc => [qw(size_t size_t)]        => 'opaque' );
$ffi->attach( free   => ['opaque']                 => 'void' );
$ffi->attach( memset => [qw(opaque int size_t)]    => 'opaque' );
$ffi->attach( memcpy => [qw(opaque string size_t)] => 'opaque' );

# The address of $size copies of $byte. A NUL follows them, as one follows every Perl string.
sub allocate {
    my ( $size, $byte ) = @_;
    my $address = calloc( $size + 1, 1 ) // raise( HOST_MEMORY => "the host cannot allocate $size bytes" );
    memset( $address, $byte, $size ) if $byte;
    return $address;
}

1;
