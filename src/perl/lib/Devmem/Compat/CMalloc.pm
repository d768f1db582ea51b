package Devmem::Compat::CMalloc;

# The allocator whose scalar holds an address from the C library's malloc.

use 5.020;
use warnings;

use Devmem::Check             qw(whole);
use Devmem::Compat::Arguments qw(buffer_size fill_byte scalar_source);
use Devmem::Compat::Libc      ();
use Devmem::Compat::Lifetime  ();
use Devmem::Compat::Report    qw(raise);

my $LONGEST_CONSUMED = ( 1 << 48 ) - 2;

sub malloc {
    my ( $count, $item_size, $value ) = @_;
    my $size    = buffer_size( $count, $item_size );
    my $address = Devmem::Compat::Libc::allocate( $size, fill_byte($value) );
    return \$address;
}

sub consume {
    my ( $source, $length ) = @_;
    my $address = whole( ${ scalar_source($source) }, 'the address to consume' );
    raise( ARGUMENT => "consume takes 1 to $LONGEST_CONSUMED bytes, not $length" )
        if !whole( $length, 'length' ) || $length > $LONGEST_CONSUMED;

    # The constructor checks this too, but by then the caller would have lost the address.
    Devmem::Compat::Lifetime::require_unused( $address, $length );
    ${$source} = 0;
    return \$address;
}

sub get_buffer_address {
    my ($value) = @_;
    return ref $value ? ${$value} : $value;
}

sub free {
    my ($address) = @_;
    Devmem::Compat::Libc::free( get_buffer_address($address) );
    return;
}

1;
