#!/usr/bin/env perl
# Heat spreads through a plate with one hot edge. The plate is an ordinary ndarray, wrapped with no
# copy. It goes to the device once, is relaxed there until it settles, and comes back once.
use 5.020;
use warnings;

use Devmem;
use Devmem::Kernel;
use PDL;

my $relax = Devmem::Kernel->compile(
    function => 'relax',
    args     => ['buffer', 'buffer', 'int', 'int'],
    returns  => 'double',
    source   => <<'C');
#include <math.h>

/* One Jacobi sweep, with fixed edges. Returns the largest change. */
double relax(const double *in, double *out, int width, int height)
{
    double change = 0;
#pragma omp target teams distribute parallel for simd collapse(2) \
    reduction(max : change) map(tofrom : change)
    for (int y = 0; y < height; y++) {
        for (int x = 0; x < width; x++) {
            int i = y * width + x;
            int edge = x == 0 || y == 0 || x == width - 1 || y == height - 1;
            out[i] = edge ? in[i] : (in[i - 1] + in[i + 1] + in[i - width] + in[i + width]) / 4;
            change = fmax(change, fabs(out[i] - in[i]));
        }
    }
    return change;
}
C

my ($width, $height, $tolerance) = (96, 64, 0.05);
my $plate = zeroes(double, $width, $height);
$plate->slice(':,0') += 100;
my $expected = $plate->copy;

my $grid    = Devmem::Buffer->wrap($plate);
my $scratch = Devmem::Buffer->new($plate->nelem, 8, uninitialized => 1);
$grid->enter('to');
$scratch->enter('alloc');

# Sweeps go in pairs, so that the result ends in the plate's own buffer.
my ($sweeps, $change) = (0, $tolerance);
while ($change >= $tolerance) {
    $relax->($grid, $scratch, $width, $height);
    $change = $relax->($scratch, $grid, $width, $height);
    $sweeps += 2;
}
$scratch->exit('delete');
$grid->exit('from');

# The same sweeps in plain PDL.
my ($inside, $west, $east, $north, $south) =
  map { $expected->slice($_) } '1:-2,1:-2', '0:-3,1:-2', '2:-1,1:-2', '1:-2,0:-3', '1:-2,2:-1';
$inside .= ($west + $east + $north + $south) / 4 for 1 .. $sweeps;

all(abs($plate - $expected) < 1e-9) or die "wrong result\n";
say "The plate settled after $sweeps sweeps on ", Devmem->device(0)->name;
