#!/usr/bin/env perl
# Split one buffer between two devices. Each maps only its own half.
use 5.020;
use warnings;

use Devmem;
use Devmem::Kernel;

Devmem->device_count >= 2
  or die "This example needs two devices. Set DEVMEM_EMULATE=2 to run it on emulated ones.\n";

my $triple = Devmem::Kernel->compile(
    function => 'triple',
    args     => ['buffer', 'int', 'int', 'int'],
    source   => <<'C');
void triple(int *x, int first, int n, int device)
{
    /* The kernel's pointer must lie inside the part that is mapped on its device. */
    int *share = x + first;
#pragma omp target teams distribute parallel for simd device(device)
    for (int i = 0; i < n; i++)
        share[i] *= 3;
}
C

my @devices = (0, 1);
my $share   = 50_000;
my @values  = 1 .. @devices * $share;
my $x       = Devmem::Buffer->from_bytes(pack('i*', @values), element_size => 4);
my $bytes   = $share * $x->element_size;

for my $device (@devices) {
    $x->enter('to', on => $device, offset => $device * $bytes, bytes => $bytes);
    $triple->($x, $device * $share, $share, $device);
}
for my $device (@devices) {
    $x->exit('from', on => $device);
}

$x->read eq pack('i*', map { 3 * $_ } @values) or die "wrong result\n";
say 'Tripled ', $x->count, ' values on ', join ' and ', map { Devmem->device($_)->name } @devices;
