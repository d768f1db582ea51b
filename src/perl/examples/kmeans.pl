#!/usr/bin/env perl
# k-means on a PDL ndarray. The points go to the device once, and the labels live there. Each
# iteration moves only the centres and the sums. The result is checked against plain PDL.
#
#     kmeans.pl [POINTS]
use 5.020;
use warnings;

use Devmem;
use Devmem::Kernel;
use PDL;

my $count = shift // 20_000;
my ( $dimensions, $clusters, $most_iterations ) = ( 4, 6, 100 );

my $assign = Devmem::Kernel->compile(
    function => 'assign',
    args     => [qw(buffer size_t buffer device_buffer buffer)],
    returns  => 'size_t',
    flags    => [ "-DD=$dimensions", "-DK=$clusters" ],
    source   => <<'C' );
#include <stddef.h>

/* Labels each point with its nearest centre, and returns how many labels changed. A cluster's row
   of sums gains its points' coordinates, and then their number. */
size_t assign(const double *points, size_t n, const double *centres, int *labels, double *sums)
{
    size_t changed = 0;
#pragma omp target teams distribute parallel for simd is_device_ptr(labels) reduction(+ : changed)
    for (size_t i = 0; i < n; i++) {
        const double *point = points + i * D;
        int nearest = 0;
        double least = 0;
        for (int k = 0; k < K; k++) {
            double distance = 0;
            for (int d = 0; d < D; d++)
                distance += (point[d] - centres[k * D + d]) * (point[d] - centres[k * D + d]);
            if (k == 0 || distance < least) {
                least = distance;
                nearest = k;
            }
        }
        changed += labels[i] != nearest;
        labels[i] = nearest;
        for (int d = 0; d <= D; d++) {
#pragma omp atomic
            sums[nearest * (D + 1) + d] += d < D ? point[d] : 1;
        }
    }
    return changed;
}
C

# Moves each centre to the mean of its points. One with no points stays where it is.
sub move_centres {
    my ( $centres, $sums ) = @_;
    my $sizes = $sums->slice('-1');
    my $empty = $sizes == 0;
    $centres .= ( $sums->slice('0:-2') + $centres * $empty ) / ( $sizes + $empty );
    return;
}

sub kmeans_on_device {
    my ( $points, $centres ) = @_;
    my $sums = zeroes( $dimensions + 1, $clusters );

    my $point_buffer  = Devmem::Buffer->wrap( $points, read_only => 1 )->enter('to');
    my $centre_buffer = Devmem::Buffer->wrap($centres)->enter('alloc');
    my $sum_buffer    = Devmem::Buffer->wrap($sums)->enter('alloc');
    my $labels        = Devmem::Buffer->new( $count, 4, on => 0 )->fill( pack 'l', -1 );

    my $iterations = 0;
    while ( $iterations++ < $most_iterations ) {
        $centre_buffer->update('to');
        $sum_buffer->fill( "\0", on => 0 );
        my $changed = $assign->( $point_buffer, $count, $centre_buffer, $labels, $sum_buffer );
        $sum_buffer->update('from');
        last if !$changed;
        move_centres( $centres, $sums );
    }
    return ( $labels->clone( on => 'host' )->pdl( type => long ), $iterations );
}

sub kmeans_in_pdl {
    my ( $points, $centres ) = @_;
    my $with_ones = $points->append(1);
    my $labels    = -ones( long, $count );
    for ( 1 .. $most_iterations ) {
        my $nearest = ( ( $points->dummy(1) - $centres )**2 )->sumover->minimum_ind;
        last if all( $nearest == $labels );
        $labels = $nearest;
        move_centres( $centres, ( $labels == sequence( 1, $clusters ) )->double x $with_ones );
    }
    return $labels;
}

# Overlapping clouds. Coordinates are multiples of 1/1024, so that sums are exact in any order.
srand 1;
my $means  = 6 * random( $dimensions, $clusters );
my $points = $means->dice_axis( 1, sequence($count) % $clusters ) + grandom( $dimensions, $count );
$points = floor( $points * 1024 ) / 1024;

my ( $centres, $expected_centres ) = map { $points->slice( ':', [ 0, $clusters - 1 ] )->copy } 1, 2;
my ( $labels, $iterations ) = kmeans_on_device( $points, $centres );
my $expected_labels = kmeans_in_pdl( $points, $expected_centres );

all( $labels == $expected_labels )   or die "wrong result: the labels differ from PDL's\n";
all( $centres == $expected_centres ) or die "wrong result: the centres differ from PDL's\n";

my $stats = Devmem->device(0)->stats;
say "Put $count points in $clusters clusters in $iterations iterations on ", Devmem->device(0)->name;
say "$stats->{bytes_to_device} bytes went to the device, and $stats->{bytes_from_device} came back";
