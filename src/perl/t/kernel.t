# Compiling and calling kernels. The cache has kernel-cache.t, and Inline::C has kernel-inline.t.
use 5.020;
use warnings;

use Test2::V0;
use File::Spec;
use File::Temp;

use Devmem emulate => 1;
use Devmem::Kernel;
use Devmem::Kernel::Cache qw(read_file);

skip_all 'gcc is not installed' if !grep { -x "$_/gcc" } File::Spec->path;

my $cache = File::Temp->newdir('devmem kernel XXXXXX', TMPDIR => 1);
local $ENV{DEVMEM_CACHE} = "$cache";

my $SOURCE = <<'C';
#include <math.h>
#include <stdint.h>
#include <string.h>
int calls;
int count_calls(void) { return calls; }
static int unexported(void) { return 7; }
int step(void) { return unexported(); }
int call_step(void) { int (*volatile f)(void) = step; return f(); }
void *address(void *p) { return p; }
uint64_t echo_u64(uint64_t x) { return x; }
int64_t echo_i64(int64_t x) { return x; }
int8_t echo_i8(int8_t x) { return x; }
void measure(const char *text, const int *extra, int *out) { *out = strlen(text) + extra[1]; }
void scale(double *x, size_t n, double factor)
{
    calls++;
#pragma omp target teams distribute parallel for
    for (size_t i = 0; i < n; i++)
        x[i] *= factor;
}
void scale_on(double *x, size_t n, double factor, int id)
{
#pragma omp target teams distribute parallel for is_device_ptr(x) device(id)
    for (size_t i = 0; i < n; i++)
        x[i] *= factor;
}
double sum_of_logs(const double *x, size_t n)
{
    double sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum) map(tofrom : sum)
    for (size_t i = 0; i < n; i++)
        sum += log(x[i]);
    return sum;
}
C

sub kernel {
    my ($name, $args, $returns, @more) = @_;
    my @signature = (function => $name, args => $args, returns => $returns);
    return Devmem::Kernel->compile(source => $SOURCE, @signature, @more);
}

sub failure {
    my ($status, $message) = @_;
    return object {
        prop isa => 'Devmem::Error';
        call status  => $status;
        call message => match $message;
        call file    => __FILE__;
    };
}

my $scale = kernel(scale => [qw(buffer size_t double)]);

subtest 'a kernel works on the device copy' => sub {
    my $x = Devmem::Buffer->from_bytes(pack('d*', 1 .. 4), element_size => 8);
    $x->enter('to');
    is [$scale->($x, 4, 2.5)],  [],       'void returns nothing';
    is [unpack 'd*', $x->read], [1 .. 4], 'the host bytes are untouched';
    is kernel(sum_of_logs => [qw(buffer size_t)], 'double')->($x, 4),
      float(log(24 * 2.5**4)), 'libm works';
    $x->exit('from');
    is [unpack 'd*', $x->read], [2.5, 5, 7.5, 10], 'the result comes back';

    is kernel(address => ['buffer'], 'opaque')->($x), $x->address, 'C receives the host address';
    is kernel(count_calls => [], 'int')->(), 1, 'functions of one source share its globals';
    is kernel(call_step   => [], 'int')->(), 7, 'a function of libc does not displace its own';
};

subtest 'the library' => sub {
    my @libraries = map { "$cache/kernels/$_" } do {
        opendir my $entries, "$cache/kernels" or die "$cache: $!\n";
        grep { /[.]so\z/x } readdir $entries;
    };
    is scalar @libraries, 1, 'is built once for all of its functions';

    open my $readelf, q{-|}, qw(readelf -d), $libraries[0] or die "readelf: $!\n";
    my $dynamic = join q{}, <$readelf>;
    close $readelf or die "readelf failed\n";
    like $dynamic,   qr/NODELETE/x, 'is never unloaded';
    unlike $dynamic, qr/TEXTREL/x,  'has no text relocation';

  SKIP: {
        my $found = Devmem::Kernel->flags;
        skip 'there is no offload compiler', 1 if $found->{target} eq 'none';
        ok read_file($libraries[0]) =~ /[.]target\s+$found->{arch}/x, 'has a device image';
    }
};

subtest 'calls are checked' => sub {
    my $x     = Devmem::Buffer->new(4, 8);
    my $calls = kernel(count_calls => [], 'int');
    my $until = $calls->();
    for my $case (
        [[$x, 4],       'takes 3 arguments, but was given 2'],
        [[$x, 4, 1, 1], 'takes 3 arguments, but was given 4'],
        [[$x->address, 4,     1],      'argument 1 (buffer) must be a Devmem::Buffer'],
        [[undef,       4,     1],      'must be a Devmem::Buffer, but is undef'],
        [[$x,          $x,    1],      'but is an object of Devmem::Buffer'],
        [[$x,          -1,    1],      'argument 2 (size_t) must be a whole number from 0'],
        [[$x,          1.5,   1],      q{but is '1.5'}],
        [[$x,          'nan', 1],      q{but is 'nan'}],
        [[$x,          4,     'much'], 'argument 3 (double) must be a number'],
        [[$x,          4,     [1]],    'but is a reference to ARRAY'],
      )
    {
        my ($given, $words) = @{$case};
        is dies { $scale->(@{$given}) }, failure(ARGUMENT => qr/\Q$words\E/x), $words;
    }
    $x->destroy;
    is dies { $scale->($x, 4, 1) }, failure(HANDLE => qr/\w/x), 'a destroyed buffer';
    is $calls->(), $until, 'no refused call reached C';
};

subtest 'integers keep their whole range' => sub {
    for my $case (
        [echo_i8  => 'sint8',  [-128,           127, '1e2'],         [-129,    128]],
        [echo_i64 => 'sint64', [-(~0 >> 1) - 1, ~0 >> 1],            [-2**64,  1 << 63]],
        [echo_u64 => 'uint64', [0,              ~0,  '1e15', 2**60], [~0 + 1., 'inf']],
      )
    {
        my ($name, $type, $good, $bad) = @{$case};
        my $echo = kernel($name => [$type], $type);
        ok $echo->($_) == $_, "$type takes $_" for @{$good};
        is dies { $echo->($_) }, failure(ARGUMENT => qr/whole/x), "$type refuses $_" for @{$bad};
    }
};

subtest 'other types of Platypus' => sub {
    my $measure = kernel(measure => ['string', 'int[2]', 'int*']);
    $measure->('four', [0, 10], \my $out);
    is $out, 14, 'a string, an array and a pointer';
    is dies { $measure->([],  [0, 1], \$out) }, failure(ARGUMENT => qr/argument[ ]1/x), 'no string';
    is dies { $measure->('a', 1,      \$out) }, failure(ARGUMENT => qr/argument[ ]2/x), 'no array';
    is dies { $measure->('a', [0, 1], 1) }, failure(ARGUMENT => qr/argument[ ]3/x), 'no pointer';

    my $address = kernel(address => ['opaque'], 'opaque');
    is [map { scalar $address->($_) } 4096, undef], [4096, undef], 'an address, and NULL';
    is dies { $address->(Devmem::Buffer->new(1)) }, failure(ARGUMENT => qr/an[ ]address/x),
      'a buffer is no address';
};

subtest 'bad options' => sub {
    for my $case (
        [sauce    => 'x',        ARGUMENT => 'sauce'],
        [source   => undef,      ARGUMENT => 'source must be'],
        [function => 'a b',      ARGUMENT => 'function must be'],
        [args     => 'int',      ARGUMENT => 'args must be'],
        [args     => ['bufer'],  ARGUMENT => q{entry 1 of args is 'bufer'}],
        [args     => ['void'],   ARGUMENT => 'is void'],
        [returns  => 'buffer',   ARGUMENT => q{returns is 'buffer'}],
        [flags    => '-O3',      ARGUMENT => 'flags must be'],
        [flags    => [undef],    ARGUMENT => 'flags must be'],
        [flags    => ['-fnope'], COMPILE  => '-fnope'],
        [target   => 'gpu',      COMPILE  => 'auto, none or nvptx-none'],
        [arch     => 'new',      COMPILE  => 'such as sm_80'],
        [compiler => 'no-gcc',   COMPILE  => q{cannot find the compiler 'no-gcc'}],
        (map { [function => $_, COMPILE => "no function '$_'"] } qw(absent unexported strlen calls)),
      )
    {
        my ($key, $value, $status, $words) = @{$case};
        my %option = (source => $SOURCE, function => 'step', $key => $value);
        is dies { Devmem::Kernel->compile(%option) }, failure($status => qr/\Q$words\E/x), $words;
    }
    local $ENV{DEVMEM_CC} = 'gcc; true';
    is dies { Devmem::Kernel->flags }, failure(COMPILE => qr/'gcc;[ ]true'/x),
      'DEVMEM_CC names one program';
};

subtest 'the compiler speaks' => sub {
    my $compile = sub { Devmem::Kernel->compile(source => $_[0], function => 'f') };
    is dies { $compile->("void f(void)\n{ oops; }\n") },
      failure(COMPILE => qr/^kernel[.]c:2:\d+:[ ]error:[ ]'oops'/mx), 'an error, with its line';
    is dies { $compile->('void g(void); void f(void) { g(); }') },
      failure(COMPILE => qr/undefined[ ]reference[ ]to[ ].g'/x), 'an undefined name';
    like warnings { $compile->("#warning careful\nvoid f(void) {} /* \x{263a} */\n") },
      [qr/warning:[ ][#]warning[ ]careful/x], 'a warning';
};

subtest 'flags reach the compiler as they are' => sub {
    my $text = q{a b; $HOME `id` 'c' *};
    local $SIG{CHLD} = 'IGNORE';
    local $? = 5;
    my $get = Devmem::Kernel->compile(
        source   => 'const char *get(void) { return TEXT; }',
        function => 'get',
        returns  => 'string',
        flags    => [qq{-DTEXT="$text"}],
    );
    is $?,       5,     'the exit status of the last child is kept';
    is $get->(), $text, 'no shell has read them';
};

subtest 'flags for a build of your own' => sub {
    my $found = Devmem::Kernel->flags;
    is [sort keys %{$found}], [qw(arch compile compiler library link summary target)], 'the keys';
    Devmem::Kernel::Cache::write_file("$cache/own.c", $SOURCE);
    my @flags = map { @{ $found->{$_} } } qw(compile link library);
    is system($found->{compiler}, qw(-O2 -fPIC -shared), '-Wl,-z,text', '-Wl,-z,defs',
        '-o', "$cache/own.so", "$cache/own.c", @flags), 0, 'they link';
    ok read_file("$cache/own.so") =~ /GOMP_target_ext/x, 'with OpenMP';
};

subtest 'device-only buffers' => sub {
    my $scale_on = kernel('scale_on', [qw(device_buffer size_t double int)], 'void');
    my $x        = Devmem::Buffer->from_bytes(pack('d*', 1 .. 4), element_size => 8, on => 0);
    $scale_on->($_, $_->count, 10, $_->place) for $x, $x->slice(8, 16);
    is [unpack 'd*', $x->read], [10, 200, 300, 40], 'a kernel takes one, or a slice of one';
    is dies { $scale_on->($_, 1, 10, 0) }, failure(ARGUMENT => qr/must[ ]be[ ]a[ ]device-only/x),
      'and nothing else'
      for $x->clone(on => 'host'), $x->address(0);
    is dies { kernel('scale', [qw(buffer size_t double)], 'void')->($x, 4, 10) },
      failure(ARGUMENT => qr/has[ ]the[ ]type[ ]device_buffer/x), 'it is not taken for a host buffer';
};

done_testing;
