package Devmem::Compat::Ranges;

# An ordered set of disjoint, non-empty address ranges: hashes with `start` and an exclusive `end`.
#
# The set is a list of sorted runs, so that a change shifts one short run and not every range. It
# is not an object, because global destruction takes objects away in no particular order.

use 5.020;
use warnings;

my $LONGEST_RUN = 512;

# The run and the index in it of the first range that ends after $address. When there is none, the
# place just past the last range. The set must not be empty.
sub _locate {
    my ( $runs, $address ) = @_;
    my ( $low,  $high )    = ( 0, $#{$runs} );
    while ( $low < $high ) {
        my $middle = ( $low + $high ) >> 1;
        if   ( $runs->[$middle][-1]{end} > $address ) { $high = $middle }
        else                                          { $low  = $middle + 1 }
    }
    my ( $number, $run ) = ( $low, $runs->[$low] );
    ( $low, $high ) = ( 0, scalar @{$run} );
    while ( $low < $high ) {
        my $middle = ( $low + $high ) >> 1;
        if   ( $run->[$middle]{end} > $address ) { $high = $middle }
        else                                     { $low  = $middle + 1 }
    }
    return ( $number, $low );
}

# The lowest range that shares a byte with $start up to $end.
sub find {
    my ( $runs, $start, $end ) = @_;
    return if !@{$runs};
    my ( $number, $index ) = _locate( $runs, $start );
    my $range = $runs->[$number][$index];
    return if !$range || $range->{start} >= $end;
    return $range;
}

sub insert {
    my ( $runs, $range ) = @_;
    if ( !@{$runs} ) {
        push @{$runs}, [$range];
        return;
    }
    my ( $number, $index ) = _locate( $runs, $range->{start} );
    my $run = $runs->[$number];
    splice @{$run},  $index,      0, $range;
    splice @{$runs}, $number + 1, 0, [ splice @{$run}, $LONGEST_RUN / 2 ] if @{$run} > $LONGEST_RUN;
    return;
}

# $range must be in the set.
sub remove {
    my ( $runs,   $range ) = @_;
    my ( $number, $index ) = _locate( $runs, $range->{start} );
    splice @{ $runs->[$number] }, $index,  1;
    splice @{$runs},              $number, 1 if !@{ $runs->[$number] };
    return;
}

1;
