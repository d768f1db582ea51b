# Devmem::Compat completes the flags that a script gives to Inline::C.
use 5.020;
use warnings;

use Test2::V0;
use File::Path qw(make_path);
use File::Spec;
use File::Temp;
use FindBin;
use JSON::PP qw(decode_json encode_json);
use lib "$FindBin::Bin/lib";
use TestDevmem qw(run_perl write_gcc_wrapper);

use Devmem::Kernel::Cache qw(read_file write_file);

my ($gcc) = grep { -x } map { "$_/gcc" } File::Spec->path;
skip_all 'gcc is not installed'       if !$gcc;
skip_all 'Inline::C is not installed' if !grep { -f "$_/Inline/C.pm" } @INC;

open my $answer, q{-|}, $gcc, '-print-prog-name=accel/nvptx-none/mkoffload' or die "gcc: $!\n";
my $can_offload = <$answer> =~ m{\A/};
close $answer or die "gcc failed\n";

# A ptxas that refuses GCC's architecture, as CUDA 13's does, and a GCC that admits to an offload
# compiler only while $mkoffload exists.
my $top       = File::Temp->newdir( 'devmem-compat-XXXXXX', TMPDIR => 1 );
my $mkoffload = "$top/accel/nvptx-none/mkoffload";
make_path( map { "$top/$_" } qw(bin inline accel/nvptx-none) );
write_file( "$top/bin/ptxas", qq{#!/bin/sh\necho "ptxas fatal: unknown gpu-name" >&2\nexit 1\n} );
chmod oct 700, "$top/bin/ptxas" or die "chmod: $!\n";
write_gcc_wrapper("$top/bin/late-gcc");
local @ENV{qw(PATH TEST_TOP TEST_GCC DEVMEM_CACHE PERL_INLINE_DIRECTORY)} =
    ( "$top/bin:$ENV{PATH}", "$top", $gcc, "$top/cache", "$top/inline" );

my $SCRIPT = <<'PERL';
use Devmem::Compat emulate => 1;
use Task::MemManager::Device;
use Inline C => Config => cc => 'late-gcc', ld => 'late-gcc', name => 'Squares',
    ccflagsex => '-fopenmp -fstack-protector-strong', optimize => '-O3',
    lddlflags => "$Config::Config{lddlflags} -fopenmp";
use Inline C => <<'C';
void square(unsigned long address, int n)
{
    int *x = (int *)address;
#pragma omp target
    for (int i = 0; i < n; i++) {
        volatile int copy[16];
        copy[i % 16] = x[i];
        x[i] *= copy[i % 16];
    }
}
C
my $x = Task::MemManager->consume( \pack( 'i*', 2, 3 ), 2, 4 );
$x->device_movement( action => 'enter', direction => 'to' );
square( $x->get_buffer, 2 );
my @before = unpack 'i*', $x->extract_buffer_region;
$x->device_movement( action => 'exit', direction => 'from' );
print join ' ', @before, unpack 'i*', $x->extract_buffer_region;
PERL

my $library = "$top/inline/lib/auto/Squares/Squares.so";
my $ran     = { status => 0, out => '2 3 4 9' };

subtest 'with no offload compiler' => sub {
    my $warned = { %{$ran}, err => qr/never on a GPU/ };
    like run_perl($SCRIPT), $warned, 'the kernel runs on the emulated device, with a warning';
    utime 1, 1, $library or die "$library: $!\n";
    like run_perl($SCRIPT), $warned, 'and so does the next run';
    is +( stat $library )[9], 1, 'which builds nothing';
};

subtest 'once it is installed' => sub {
    skip_all 'there is no offload compiler' if !$can_offload;
    write_file( $mkoffload, q{} );
    is run_perl($SCRIPT), { %{$ran}, err => q{} }, 'the script builds, whatever ptxas says';
    ok read_file($library) =~ /[.]entry\s+square/, 'and a device image replaces the host-only build';
};

# What Inline::C would build from, with nothing built.
sub plan_of {
    my ( $prelude, @settings ) = @_;
    my $run = run_perl( $prelude . <<'PERL', TEST_SETTINGS => encode_json( \@settings ) );
use JSON::PP;
require Inline::C;
sub Flags::Inline { return { CCFLAGSEX => '-fopenmp' } }
*Inline::C::build = sub { print encode_json( { %{ $_[0]{ILSM}{MAKEFILE} }, code => $_[0]{API}{code} } ); exit };
Inline->bind( C => 'void f() {}', cc => 'late-gcc', @{ decode_json( $ENV{TEST_SETTINGS} ) } );
PERL
    die $run->{err} if $run->{status};
    return { %{ decode_json( $run->{out} ) }, err => $run->{err} };
}

my $COMPAT = 'use Devmem::Compat;';

subtest 'builds that are left alone' => sub {
    for my $settings (
        [ optimize => '-O1' ],
        [ ccflags  => '-fopenmp-simd' ],
        [ ccflags  => '-fopenmp', lddlflags => '-fopenmp -foffload=amdgcn-amdhsa' ],
        [ ccflags  => '-fopenmp', lddlflags => '-fopenmp -foffload-options=-march=gfx906' ],
        [ optimize => '-fopenmp', lddlflags => '-fopenmp -foffload=disable -Wl,-z,nodelete' ],
        )
    {
        is plan_of( $COMPAT, @{$settings} ), plan_of( q{}, @{$settings} ), "@{$settings}";
    }
    my @unknown = ( cc => 'no-such-cc', ccflags => '-fopenmp' );
    is plan_of( $COMPAT, @unknown ),
        { %{ plan_of( q{}, @unknown ) }, err => match qr/script's own flags.*'no-such-cc'/ },
        'with a warning, if no flags are found';
};

subtest q{the script's own choices} => sub {
    like plan_of( $COMPAT, with => 'Flags', optimize => ['-O1'] ),
        { CC => 'late-gcc', OPTIMIZE => qr/-foffload=.* -O1\z/, LDDLFLAGS => qr/-shared.*-fopenmp/ },
        'come last, and -fopenmp may be from a module';

    my $host = plan_of( $COMPAT, ccflags => '-fopenmp -foffload=disable' );
    like $host, { LDDLFLAGS => qr/-foffload=disable/, err => qr/never on a GPU/ }, 'no device image';
    unlike $host->{LDDLFLAGS}, qr/nvptx/, 'and no flags for one';

SKIP: {
        skip 'there is no offload compiler', 1 if !$can_offload;
        my $own = '-foffload=nvptx-none -foffload=-lm -foffload-options=nvptx-none=-misa=sm_80';
        like plan_of( $COMPAT, ccflags => '-fopenmp', lddlflags => $own ),
            { LDDLFLAGS => qr/\A(?!.*-march).*--no-verify.* \Q$own\E\z/, err => q{} }, 'an architecture';
    }
};

done_testing;
