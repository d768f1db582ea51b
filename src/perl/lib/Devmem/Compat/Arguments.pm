package Devmem::Compat::Arguments;

# The rules for sizes, fill bytes and option hashes that constructors, allocators and views share.

use 5.020;
use warnings;

use Exporter     qw(import);
use List::Util   qw(min);
use Scalar::Util qw(reftype);

use Devmem::Check          qw(shown whole);
use Devmem::Compat::Report qw(raise);

our @EXPORT_OK = qw(buffer_size fill_byte option_hash scalar_source);

my $LARGEST_SIZE = ( 1 << 48 ) - 1;

sub buffer_size {
    my ( $count, $item_size ) = @_;
    my $size = whole( $count, 'count' ) * whole( $item_size, 'item size' );
    raise( ARGUMENT => "a buffer holds 1 to $LARGEST_SIZE bytes, not $count x $item_size" )
        if $size < 1 || $size > $LARGEST_SIZE;
    return $size;
}

sub fill_byte {
    my ($value) = @_;
    return 0 if !length $value || lc $value eq 'zero';
    return min( 255, $value =~ /\A[0-9]+\z/ ? 0 + $value : ord $value );
}

sub option_hash {
    my ($options) = @_;
    return {}       if !defined $options;
    return $options if ( reftype($options) // q{} ) eq 'HASH';
    return raise( ARGUMENT => 'the options must be a hash reference, not ' . shown($options) );
}

sub scalar_source {
    my ($source) = @_;
    return $source if ( reftype($source) // q{} ) =~ /\A(?:SCALAR|LVALUE)\z/;
    return raise( ARGUMENT => 'consume needs a reference to a scalar, not ' . shown($source) );
}

1;
