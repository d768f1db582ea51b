package Devmem::Buffer::Rectangle;

# Turns the options that describe a rectangle into C's arguments. Private to the distribution.

use 5.020;
use warnings;

use Devmem::Check qw(refuse shown whole);
use Exporter      qw(import);

our $VERSION   = '0.2.0';
our @EXPORT_OK = qw(extent_in layout_in);

sub _numbers {
    my ( $option, $name ) = @_;
    my $list = $option->{$name};
    refuse( "$name must be an array reference, not " . shown($list) ) if ref $list ne 'ARRAY';
    return [ map { whole( $_, "an entry of $name" ) } @{$list} ];
}

# The number of dimensions, and the extent.
sub extent_in {
    my ($option) = @_;
    my $extent = _numbers( $option, 'extent' );
    refuse('extent needs at least the number of bytes in a row') if !@{$extent};
    return ( scalar @{$extent}, $extent );
}

# One side's offset, and its pitches or undef. C cannot tell how many pitches it is given.
sub layout_in {
    my ( $option, $offset_name, $pitches_name ) = @_;
    my $offset = whole( $option->{$offset_name} // 0, $offset_name );
    return ( $offset, undef ) if !defined $option->{$pitches_name};
    my $pitches = _numbers( $option, $pitches_name );
    my ($dimensions) = extent_in($option);
    if ( @{$pitches} != $dimensions - 1 ) {
        refuse( sprintf '%s needs one entry fewer than extent, so %d, not %d',
            $pitches_name, $dimensions - 1, scalar @{$pitches} );
    }
    return ( $offset, @{$pitches} ? $pitches : undef );
}

1;
