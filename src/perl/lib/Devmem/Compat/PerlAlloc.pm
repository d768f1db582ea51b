package Devmem::Compat::PerlAlloc;

# The default allocator: a scalar whose string is the buffer.
#
# The string is a window on a block from calloc, and not Perl's own storage. So running out of
# memory can be caught, copies of the scalar never share the bytes, and nothing that a script does
# to the scalar can move or free them.

use 5.020;
use warnings;

use FFI::Platypus::Buffer qw(window);
use Hash::Util::FieldHash qw(fieldhash);
use List::Util            qw(min);

use Devmem::Check             qw(whole);
use Devmem::Compat::Arguments qw(buffer_size fill_byte scalar_source);
use Devmem::Compat::Libc      ();
use Devmem::Compat::Report    qw(DEBUG raise);

# Each scalar's block. The elements themselves are blessed into this package: with no reference to
# them, global destruction reaches them last, after every death stub has run.
fieldhash my %block_of;

sub CLONE_SKIP { return 1 }

sub DESTROY {
    my ($block) = @_;
    Devmem::Compat::Libc::free( ${$block} );
    return;
}

sub _fill {
    my ( $count, $item_size, $value ) = @_;
    my $size    = buffer_size( $count, $item_size );
    my $address = Devmem::Compat::Libc::allocate( $size, fill_byte($value) );
    window( my $bytes, $address, $size );
    Internals::SvREADONLY( $bytes, 0 );
    return \$bytes;
}

sub _copy {
    my ( $source, $length ) = @_;
    my $bytes = ${ scalar_source($source) } // q{};
    raise( ARGUMENT => 'the scalar to consume is undefined or empty' ) if DEBUG && !length $bytes;
    $bytes = "$bytes";
    utf8::downgrade( $bytes, 1 ) or utf8::encode($bytes);

    my $buffer = _fill( whole( $length, 'length' ), 1, 0 );
    Devmem::Compat::Libc::memcpy( get_buffer_address($buffer), $bytes, min( $length, length $bytes ) );
    return $buffer;
}

sub _watch {
    my ($buffer) = @_;
    $block_of{$buffer} = get_buffer_address($buffer);
    bless \$block_of{$buffer}, __PACKAGE__;
    return $buffer;
}

sub malloc  { return _watch( _fill(@_) ) }
sub consume { return _watch( _copy(@_) ) }

sub get_buffer_address {    # a copy would have another address
    return unpack 'J', pack 'P', ref $_[0] ? ${ $_[0] } : $_[0];
}

# The block goes with its scalar.
sub free { return }

# The same allocator for objects that cannot be watched. Their block goes with `free`.
sub unwatched {
    return {
        malloc             => \&_fill,
        consume            => \&_copy,
        get_buffer_address => \&get_buffer_address,
        free               => \&Devmem::Compat::Libc::free,
    };
}

1;
