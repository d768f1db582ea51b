# Inline::C builds real kernels from inline_config.
use 5.020;
use warnings;

use Test2::V0;
use File::Spec;
use File::Temp;
use FindBin;
use lib "$FindBin::Bin/lib";
use TestDevmem qw(run_perl);

use Devmem::Kernel;
use Devmem::Kernel::Cache qw(read_file);

skip_all 'gcc is not installed'       if !grep { -x "$_/gcc" } File::Spec->path;
skip_all 'Inline::C is not installed' if !grep { -f "$_/Inline/C.pm" } @INC;

my $cache = File::Temp->newdir('devmem inline XXXXXX', TMPDIR => 1);
local $ENV{DEVMEM_CACHE} = "$cache";

# The hardening flags are those that distributions build Perl with, and the local array makes the
# stack protector matter.
my $text = q{a 'b' $c #d};
my $run  = run_perl(<<'PERL', TEST_TEXT => $text);
use Devmem emulate => 1;
use Devmem::Kernel;
use Inline C => Config => CCFLAGSEX => '-fstack-protector-strong -D_FORTIFY_SOURCE=2',
  Devmem::Kernel->inline_config(flags => [qq{-DTEXT="$ENV{TEST_TEXT}"}]);
use Inline C => <<'C';
char *text() { return TEXT; }
void exponentiate(void *address, int n)
{
    double *x = address;
#pragma omp target teams distribute parallel for
    for (int i = 0; i < n; i++) {
        volatile double terms[16];
        terms[i % 16] = exp(x[i]);
        x[i] = terms[i % 16];
    }
}
C
my $x = Devmem::Buffer->from_bytes(pack 'd*', 0, 1)->enter('to');
exponentiate($x->address, 2);
printf "%.3f %.3f\n", unpack 'd*', $x->read;
printf "%.3f %.3f\n", unpack 'd*', $x->exit('from')->read;
print text(), "\n";
print "$_\n" for grep { index($_, '/inline-') >= 0 } @DynaLoader::dl_shared_objects;
PERL

is $run->{status}, 0, 'it builds and runs' or diag $run->{err};
my ($before, $after, $macro, $library) = split /\n/x, $run->{out};
is $before, '0.000 1.000', 'the kernel leaves the host bytes alone';
is $after,  '1.000 2.718', 'and works on the device copy';
is $macro,  $text,         'flags survive make and its shell';

open my $readelf, q{-|}, qw(readelf -d), $library or die "readelf: $!\n";
my $dynamic = join q{}, <$readelf>;
close $readelf or die "readelf failed\n";
like $dynamic,   qr/NODELETE/x, 'the library is never unloaded';
unlike $dynamic, qr/TEXTREL/x,  'and has no text relocation';

my (%usual, %host_only);
warnings { %usual = Devmem::Kernel->inline_config };
like warnings { %host_only = Devmem::Kernel->inline_config(target => 'none') },
  [qr/never[ ]on[ ]a[ ]GPU/x], 'host-only settings come with a warning';
isnt $host_only{DIRECTORY}, $usual{DIRECTORY}, 'and their builds are kept apart';

SKIP: {
    skip 'there is no offload compiler', 2 if Devmem::Kernel->flags->{target} eq 'none';
    ok read_file($library) =~ /[.]entry\s+exponentiate/x, 'the kernel is in a device image';
    is $run->{err}, q{}, 'nothing is printed';
}

done_testing;
