#!/usr/bin/env perl
# 'alloc' maps a buffer with no upload, which suits whatever a kernel fills. Here a scratch array
# is never copied at all, and the result is copied once.
use 5.020;
use warnings;

use Devmem;
use Devmem::Kernel;

my $gaps_between_squares = Devmem::Kernel->compile(
    function => 'gaps_between_squares',
    args     => ['buffer', 'buffer', 'int'],
    source   => <<'C');
void gaps_between_squares(int *squares, int *gaps, int n)
{
#pragma omp target teams distribute parallel for simd
    for (int i = 0; i <= n; i++)
        squares[i] = i * i;
#pragma omp target teams distribute parallel for simd
    for (int i = 0; i < n; i++)
        gaps[i] = squares[i + 1] - squares[i];
}
C

# The first contents of these buffers are never read, so they need not be zeroed.
my $count   = 10_000;
my $squares = Devmem::Buffer->new($count + 1, 4, uninitialized => 1);
my $gaps    = Devmem::Buffer->new($count,     4, uninitialized => 1);

$squares->enter('alloc');
$gaps->enter('alloc');
$gaps_between_squares->($squares, $gaps, $count);
$squares->exit('delete');
$gaps->exit('from');

$gaps->read eq pack('i*', map { 2 * $_ + 1 } 0 .. $count - 1) or die "wrong result\n";
say "Found the first $count odd numbers on ", Devmem->device(0)->name;
