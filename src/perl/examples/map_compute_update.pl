#!/usr/bin/env perl
# Map a buffer, compute on it, and copy it each way while it stays mapped. The kernel is built by
# Inline::C and receives the host address, which OpenMP translates to the device's copy.
use 5.020;
use warnings;

use Devmem;
use Devmem::Kernel;

use Inline C => Config => Devmem::Kernel->inline_config;
use Inline C => <<'C';
void scale(void *address, size_t n, double factor)
{
    double *x = address;
#pragma omp target teams distribute parallel for simd
    for (size_t i = 0; i < n; i++)
        x[i] *= factor;
}
C

my @values = 1 .. 1000;
my $x      = Devmem::Buffer->from_bytes(pack('d*', @values), element_size => 8);

$x->enter('to');
scale($x->address, $x->count, 2);
$x->update('from');
$x->read eq pack('d*', map { 2 * $_ } @values) or die "wrong result after doubling\n";

# New contents reuse the mapping.
$x->write(0, pack 'd*', reverse @values);
$x->update('to');
scale($x->address, $x->count, 3);
$x->exit('from');
$x->read eq pack('d*', map { 3 * $_ } reverse @values) or die "wrong result after tripling\n";

say 'Scaled ', $x->count, ' values twice on ', Devmem->device(0)->name;
