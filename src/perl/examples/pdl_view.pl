#!/usr/bin/env perl
# A PDL view shares a buffer's bytes: PDL fills them, a kernel doubles them, and PDL sees the result.
use 5.020;
use warnings;

use Devmem;
use Devmem::Kernel;
use PDL;

my $twice = Devmem::Kernel->compile(
    function => 'twice',
    args     => ['buffer', 'size_t'],
    source   => <<'C');
#include <stddef.h>
void twice(float *x, size_t n)
{
#pragma omp target teams distribute parallel for simd
    for (size_t i = 0; i < n; i++)
        x[i] *= 2;
}
C

my @dims   = (300, 200);
my $buffer = Devmem::Buffer->new($dims[0] * $dims[1], 4);
my $view   = $buffer->pdl(type => 'float', dims => \@dims);
$view .= sequence(@dims);    # .= writes into the view; = would replace it

$buffer->enter('to');
$twice->($buffer, $buffer->count);
$buffer->exit('from');

all($view == 2 * sequence(@dims)) or die "wrong result\n";
say "Doubled a $dims[0] x $dims[1] ndarray in place on ", Devmem->device(0)->name;
