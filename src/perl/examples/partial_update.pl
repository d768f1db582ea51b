#!/usr/bin/env perl
# Keep a table on the device, and move single rows of it: one up, and another down.
use 5.020;
use warnings;

use Devmem;
use Devmem::Kernel;

my $add_down = Devmem::Kernel->compile(
    function => 'add_down',
    args     => ['buffer', 'int', 'int'],
    source   => <<'C');
/* Makes each column its own running total. */
void add_down(int *table, int rows, int columns)
{
#pragma omp target teams distribute parallel for simd
    for (int column = 0; column < columns; column++)
        for (int row = 1; row < rows; row++)
            table[row * columns + column] += table[(row - 1) * columns + column];
}
C

my ($rows, $columns) = (100, 256);
my $ones      = pack 'i*', (1) x $columns;
my $row_bytes = length $ones;
my $table     = Devmem::Buffer->from_bytes($ones x $rows, element_size => 4);
$table->enter('to');

# Offsets and lengths are in bytes.
my $changed = 10 * $row_bytes;
$table->write($changed, pack 'i*', 1 .. $columns);
$table->update('to', offset => $changed, bytes => $row_bytes);

$add_down->($table, $rows, $columns);

my $totals = ($rows - 1) * $row_bytes;
$table->update('from', offset => $totals, bytes => $row_bytes);
$table->exit('release');

$table->read($totals) eq pack('i*', map { $rows - 1 + $_ } 1 .. $columns)
  or die "wrong result in the last row\n";
if (Devmem->device(0)->has_own_memory) {
    $table->read($totals - $row_bytes, $row_bytes) eq $ones or die "another row came back too\n";
}
say "Summed $rows rows and fetched one on ", Devmem->device(0)->name;
