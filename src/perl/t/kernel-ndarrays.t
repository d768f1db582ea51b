# Kernels that learn their arguments from the prototype, and take ndarrays, resident or not.
use Test2::V0 qw(!float);
use Test2::Require::Module 'PDL';
use File::Spec;
use File::Temp;
use lib 't/lib';
use TestDevmem;

use Devmem emulate => 2;
use Devmem::Kernel;
use PDL::Lite;
use PDL::IO::FastRaw;

skip_all 'gcc is not installed' if !grep { -x "$_/gcc" } File::Spec->path;

my $cache = File::Temp->newdir;
local $ENV{DEVMEM_CACHE} = "$cache";

my $SOURCE = <<'C';
#include <complex.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>
typedef float real;
struct point { float x, y; };
#define ON_DEVICE _Pragma("omp target teams distribute parallel for")

void saxpy(const real *restrict x, real y[], real a, size_t n)
{
    ON_DEVICE
    for (size_t i = 0; i < n; i++)
        y[i] += a * x[i];
}
void add(const double *a, const double *b, double *c, int n)
{
    ON_DEVICE
    for (int i = 0; i < n; i++)
        c[i] = a[i] + b[i];
}
void twice(double *x, int n)
{
    ON_DEVICE
    for (int i = 0; i < n; i++)
        x[i] *= 2;
}
void twice_on(double *x, int n, int id)
{
#pragma omp target teams distribute parallel for is_device_ptr(x) device(id)
    for (int i = 0; i < n; i++)
        x[i] *= 2;
}
void twice_if(double *x, int n, bool on_device)
{
#pragma omp target teams distribute parallel for if (target : on_device)
    for (int i = 0; i < n; i++)
        x[i] *= 2;
}
void twice_through_helper(double *values, int n) { twice(values, n); }
double twice_with_clause(double *x, int n)
{
#pragma omp target teams distribute parallel for map(tofrom : x[0:n])
    for (int i = 0; i < n; i++)
        x[i] *= 2;
    return x[0];
}
void twice_and_border(double *x, int n)
{
    ON_DEVICE
    for (int i = 1; i < n; i++)
        x[i] *= 2;
    x[0] = -1;
}
void total(const double *x, int n, double *out)
{
    double sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum) map(tofrom : sum)
    for (int i = 0; i < n; i++)
        sum += x[i];
    *out = sum;
}
void stream_twice(double *x, int n) { twice(x, n); }
void twice_by_name(double *x, int n) { stream_twice(x, n); }
void twice_by_copy(double *x, int n)
{
    double *restrict p = x + 0;
#pragma omp target teams distribute parallel for is_device_ptr(p)
    for (int i = 0; i < n; i++)
        p[i] *= 2;
}
void twice_translated(double *x, int n)
{
#pragma omp target data use_device_ptr(x)
    twice_on(x, n, 0);
}
void twice_half_mapped(double *x, int n)
{
#pragma omp target map(tofrom : x[0:n])
    x[0] *= 2;
    twice(x + 1, n - 1);
}
void twice_in_data_region(double *x, int n)
{
#pragma omp target data map(x[0:n])
    twice(&x[0], n - 1);
    x[n - 1] *= 2;
}
void twice_with_updates(double *x, int n)
{
    twice(x, n - 1);
#pragma omp target update from(x[0:n])
    x[n - 1] *= 2;
#pragma omp target update to(x[0:n])
}
void twice_read_first(double *x, int n)
{
    const double last = x[n - 1];
    ON_DEVICE
    for (int i = 0; i < n; i++)
        x[i] = i == n - 1 ? 2 * last : 2 * x[i];
}
static void store(double *place, double value) { *place = value; }
void total_by_helper(const double *x, int n, double *out)
{
    double sum;
    total(x, n, &sum);
    if (out)
        store(out, sum);
}
void bad_clear(double *x, int n) { memset(x, 0, n * sizeof *x); twice(x, n); }
void bad_prefix(double *x, int n) { twice(x, n); ++x[0]; }
void bad_helper(double *x, int n) { store(x + 1, 0); twice(x, n); }
double bad_result(double *x, int n) { twice(x, n); return *x; }
void bad_loop(double *x, int n) { while (x[0] < 8) twice(x, n); }
float bad_cast(double *x, int n) { twice(x, n); return (float)*x; }
double bad_pointer_cast(void *x, int n) { twice(x, n); return ((double *)x)[1]; }
void bad_branch(double *x, int n) { twice(x, n); if (n) *x = 100; }
void bad_walk(double *x, int n) { for (double *p = x; p < x + n;) *p++ = 5; twice(x, n); }
void bad_offset(double *x, int n) { for (int i = 0; i < n; i++) *(x + i) = 5; twice(x, n); }
void bad_jump(double *x, int n) { n += 0; again: if (x[0] > 8) return; twice(x, n); goto again; }
void twice_by_address(double *x, int n) { twice(&x[0], n); }
void twice_two_copies(double *x, int n)
{
    double *from = x, *to = x;
    ON_DEVICE
    for (int i = 0; i < n; i++)
        to[i] = 2 * from[i];
}
void difference(const double *a, const double *b, double *c, int n)
{
#pragma omp target map(to : a[0:n], b[0:n]) map(from : c[0:n])
    for (int i = 0; i < n; i++)
        c[i] = a[i] - b[i];
}
void twice_both(double *a, double *b, int n, int m) { twice(a, n); twice(b, m); }
void clear_on_host(double *x, int n) { memset(x, 0, n * sizeof *x); }
long corner(int rows, int columns, const long grid[rows][columns]) { return grid[rows - 1][0]; }
size_t measure(const char *text) { return strlen(text); }
const char *greet(void) { return "hello"; }
double imaginary(double complex z) { return cimag(z); }
float first_y(const struct point *points) { return points->y; }
float by_value(struct point p) { return p.y; }
C

sub kernel { return Devmem::Kernel->compile( source => $SOURCE, function => @_ ) }
sub numbers { return PDL->sequence(@_) + 1 }

# The bytes and the copies that some work moves on device 0.
sub traffic : prototype(&) {    ## no critic (ProhibitSubroutinePrototypes)
    my ($work) = @_;
    my @names  = qw(bytes_to_device bytes_from_device copies_to_device copies_from_device);
    my $before = Devmem->device->stats;
    $work->();
    my $after = Devmem->device->stats;
    return [ map { $after->{$_} - $before->{$_} } @names ];
}

my ( $saxpy, $add, $twice, $twice_on, $total ) = map { kernel($_) } qw(saxpy add twice twice_on total);

subtest 'the prototype gives the types' => sub {
    is kernel('measure')->('four'), 4,       'a string';
    is kernel('greet')->(),         'hello', 'a string result';
    is kernel('imaginary')->( PDL::czip( 1, 2 ) ), 2, 'a complex number';
    is kernel('corner')->( 2, 3, PDL->sequence( PDL::indx(), 3, 2 ) ), 3, 'rows of a variable length';
    is kernel('first_y')->( Devmem::Buffer->from_bytes( pack 'f2', 1, 2 ) ), 2, 'structs in a buffer';
    like dies { kernel('first_y')->( PDL->zeroes(2) ) }, qr/points to struct point, for which PDL has no type/;
    like dies { kernel('by_value') }, qr/argument 1 of by_value is 'struct point', which cannot be passed/;

    my $source = 'static int one(void) { int f = 1; return f; } int two(void) { return 2 * one(); } int f(int x) { return x * two(); }';
    is( Devmem::Kernel->compile( source => $source )->(21), 42, 'the function need not be named' );
    like dies { Devmem::Kernel->compile( source => $SOURCE ) }, qr/several functions \(add, bad_branch, /;
};

subtest 'args and returns must agree with it' => sub {
    for my $case (
        [ [qw(buffer buffer double size_t)], qr/entry 3 of args is 'double', but .* is 'real a'/ ],
        [ [qw(buffer buffer float double)],  qr/entry 4 of args is 'double', but .* is 'size_t n'/ ],
        [ [qw(buffer float size_t)],         qr/entry 2 of args is 'float', but .* is 'real \*y'/ ],
        [ [qw(double* buffer float size_t)], qr/entry 1 of args is 'double\*', but .* is 'const real \*x'/ ],
        [ [qw(buffer buffer float)],         qr/args has 3 entries, but the source has saxpy\(const real \*x, / ],
        [ [qw(buffer buffer float size_t int)], qr/args has 5 entries/ ],
        )
    {
        like dies { kernel( 'saxpy', args => $case->[0] ) }, $case->[1], "@{ $case->[0] }";
    }
    like dies { kernel( 'measure', returns => 'double' ) }, qr/returns is 'double', but .* returns 'size_t'/;
    my $unsigned = kernel( 'twice', args => [qw(buffer size_t)] );
    $unsigned->( my $x = numbers(2), 2 );
    is [ $x->list ], [ 2, 4 ], 'one integer type stands for another, and a buffer argument takes an ndarray';
    like dies { $unsigned->( $x, 2**31 ) }, qr/from 0 to 2147483647/, 'within the range of both';
};

subtest 'a call sends ndarrays, and brings back those that are not const' => sub {
    my ( $x, $y ) = map { numbers(100)->convert( PDL::float() )->sever } 1, 2;
    my $flat = $y->flat;
    $flat->sum;
    is traffic { $saxpy->( $x, $y, PDL->pdl(2), $x->nelem ) }, [ 800, 400, 2, 1 ], 'the copies';
    is [ $y->at(99), $flat->at(99), $x->at(99) ], [ 300, 300, 100 ], 'the results';
    is( Devmem->device->stats->{mappings}, 0, 'nothing stays mapped' );
    ok lives { $y->reshape(200) }, 'or held';

    like dies { $saxpy->( numbers(4), $y, 2, 4 ) },
        qr/argument 1 \(const real \*x\) must have the PDL type float, .* of the type double/, 'a wrong type';
    like dies { $saxpy->( Devmem::Buffer->wrap( numbers(4) ), $y, 2, 4 ) }, qr/type float, .* a buffer of the type double/;
    like dies { $saxpy->( $x, $y, $x, 4 ) },            qr/must be a number, but is an ndarray \(float \[100\]\)/;
    like dies { $saxpy->( $x, $y, 2, PDL->pdl(1.5) ) }, qr/must be a whole number/;
    like dies { $saxpy->( $x, $y, PDL->pdl(1)->setvaltobad(1), 4 ) }, qr/argument 3 .* is a bad value/;
    like dies { $twice->( $_, 4 ) }, qr/must be an ndarray or a Devmem::Buffer/ for undef, 4096 * 1024, [ 1, 2 ];
    like dies { $twice->( PDL->null, 0 ) }, qr/null ndarray/;
    ok lives { $twice->( PDL->zeroes(0), 0 ) }, 'an empty one';
};

subtest 'any slice' => sub {
    my %part_of = (
        rows      => sub { $_[0]->slice(':,1:2') },
        column    => sub { $_[0]->slice('(1),:') },
        reversed  => sub { $_[0]->slice('-1:0') },
        transpose => sub { $_[0]->transpose },
        flat      => sub { $_[0]->flat },
        where     => sub { $_[0]->where( $_[0] % 2 ) },
        element   => sub { $_[0]->slice('(1),(1)') },
    );
    for my $name ( sort keys %part_of ) {
        for my $is_resident ( 0, 1 ) {
            my ( $x, $expected ) = map { numbers( 4, 4 ) } 1, 2;
            my $resident = $is_resident && Devmem::Resident->new($x);
            my $part     = $part_of{$name}->($x);
            my $same     = $part_of{$name}->($expected);
            $twice->( $x, 16 );
            $add->( $part, numbers( $part->nelem ), $part, $part->nelem );
            $twice->( $x, 16 );
            $resident->end if $resident;
            $expected *= 2;
            $same     += numbers( $same->nelem )->reshape( $same->dims );
            is $x->unpdl, ( $expected * 2 )->unpdl, $is_resident ? "$name, resident" : $name;
        }
    }
    my $x = numbers(6);
    is traffic { $add->( $x->slice('0:3'), $x->slice('2:5'), my $y = PDL->zeroes(4), 4 ) }, [ 80, 32, 2, 1 ],
        'slices that overlap are sent once';

    $x = numbers( 2, 2 );
    kernel('twice_both')->( $x->slice(':,(0)'), $x->slice('(0),:'), 2, 0 );
    is [ $x->list ], [ 2, 4, 3, 4 ], 'a slice with gaps that is not written overwrites nothing';
    like dies { kernel('twice_both')->( $x->slice(':,(0)'), $x->slice('(0),:'), 2, 2 ) }, qr/shares elements with another/;
    like dies { $twice->( $x->dummy( 0, 2 ), 8 ) }, qr/has a dummy dimension/;
    my $entered = Devmem::Buffer->wrap($x)->enter('to');
    like dies { $twice->( $x, 4 ) }, qr/pass that buffer instead/;

    my $run = sub { Devmem::Pipeline->new( in_place => [@_] )->run( sub { $twice_on->( $_[0]{in_place}[0], @{ $_[0] }{qw(count device)} ) } ) };
    $run->( $x = numbers(3) );
    is [ $x->list ], [ 2, 4, 6 ], q{a pipeline's chunk};
    like dies { $run->( PDL->zeroes( PDL::float(), 4 ) ) }, qr/type double, .* but is a chunk of the type float/;
};

subtest 'the function decides where a pointer is used' => sub {
    $twice_on->( my $x = numbers(2), 2, 1 );
    is [ $x->list, Devmem->device(1)->stats->{bytes_to_device} ], [ 2, 4, 16 ], 'is_device_ptr, on another device';
    my @names = qw(through_helper with_clause by_name by_copy translated half_mapped in_data_region with_updates read_first
        by_address two_copies);
    for my $case ( [ twice_if => 1 ], [ twice_if => !!0 ], map { ["twice_$_"] } @names ) {
        my ( $name, @more ) = @{$case};
        my $kernel = kernel($name);
        $kernel->( $x = numbers(2), 2, @more );
        my $resident = Devmem::Resident->new($x);
        $twice->( $x, 2 );
        $kernel->( $x, 2, @more ) for 1, 2;
        $twice->( $x, 2 );
        is [ $resident->fetch($x)->list ], [ 32, 64 ], "$name(@more), plain and then resident";
    }
    for my $name ( 'twice_and_border', $SOURCE =~ /\b(bad_\w+)/g ) {
        for my $is_resident ( 0, 1 ) {
            my $resident = $is_resident && Devmem::Resident->new( $x = numbers(2) );
            like dies { kernel($name)->( $is_resident ? $x : numbers(2), 2 ) },
                qr/argument 1 .* is (?:written outside|read on the host).* map\(tofrom: x\[0:n\]\)/, $name;
        }
    }
    $x = numbers(4)**2;
    kernel('difference')->( $x->slice('1:-1'), $x->slice('0:-2'), my $steps = PDL->zeroes(3), 3 );
    is [ $steps->list ], [ 3, 5, 7 ], 'its own clauses on slices that overlap';
    is kernel('twice_with_clause')->( numbers(2), 2 ), 2, 'its own map clause does the copying';
    $total->( numbers(4), 4, my $sum = PDL->zeroes(1) );
    is $sum->at(0), 10, 'a result that the host stores';
    kernel('clear_on_host')->( $x = numbers(2), 2 );
    is [ $x->list ], [ 0, 0 ], 'a function with no region';

    my $resident = Devmem::Resident->new( $x = numbers(4), $sum );
    $twice->( $x, 4 );
    $total->( $x, 4, $sum );
    is $sum->at(0), 20, 'a resident result that the host stores';
    kernel('total_by_helper')->( $x, 3, $sum );
    is $sum->at(0), 12, 'or that a helper stores';
    kernel('clear_on_host')->( $x, 2 );
    $twice_on->( $x, 4, 0 );
    is [ kernel('twice_with_clause')->( $x, 0 ), $twice->( $x, 0 ), $add->( $x, $x, $x, 0 ) ], [0], 'a result, or none';
    is [ $resident->fetch($x)->list ], [ 0, 0, 12, 16 ], 'host and device functions in turn';
};

subtest 'slips with buffers' => sub {
    my $plain = Devmem::Buffer->from_bytes( pack 'd*', 1, 2 );
    is status_of { $_->( $plain, 2 ) }, 'NOT_MAPPED', 'never entered'
        for $twice, kernel('twice_through_helper'), kernel( 'twice', args => [qw(buffer int)] );
    $plain->enter( 'to', 1 );
    like dies { $twice->( $plain, 2 ) }, qr/argument 1 .* has not been entered on device 0/, 'entered elsewhere';
    $twice_on->( $plain, 2, 1 );
    $plain->exit( 'from', 1 );
    kernel('twice_with_clause')->( $plain, 2 );
    kernel('twice_if')->( $plain, 2, $_ ) for 0, 1;
    is [ unpack 'd*', $plain->read ], [ 16, 32 ], 'functions that need no enter';

    my $result = Devmem::Buffer->new(8);
    kernel( 'total_by_helper', args => [qw(buffer int buffer)] )->( numbers(2), 2, $result );
    is unpack( 'd', $result->read ), 3, 'nor does a result that only the host stores';

    my $only = $plain->clone( on => 1 );
    like dies { $twice->( $only, 2 ) },       qr/needs an is_device_ptr clause/;
    like dies { $twice_on->( $only, 2, 0 ) }, qr/on device 1, but the kernel runs on device 0/;

    my $tracked = $plain->clone( tracked => 1 );
    $twice->( $tracked, 2 );
    $add->( $tracked, $tracked->slice(8), $tracked, 1 );
    is [ unpack 'd*', $tracked->read ], [ 96, 64 ], 'a tracked buffer outside an access';
    is status_of { $tracked->access( 'read', sub { $twice->( $tracked, 2 ) } ) }, 'BUSY', 'or in one on the host';
    my $tensor = $tracked->to_dlpack( on => 0 );
    $twice->( $tracked, 2 );
    $tensor->destroy;
    is [ unpack 'd*', $tracked->read ], [ 192, 128 ], 'or under a tensor';
};

subtest 'a read-only file' => sub {
    skip_all 'File::Map is not installed' if !eval { require File::Map };
    writefraw( numbers(100), "$cache/mapped" );
    my $fixed = mapfraw( "$cache/mapped", { ReadOnly => 1 } );
    for my $is_resident ( 0, 1 ) {
        my $resident = $is_resident && Devmem::Resident->new($fixed);
        $total->( $fixed, 100, my $sum = PDL->zeroes(1) );
        is $sum->at(0), 5050, 'is read';
        like dies { $twice->( $fixed, 100 ) }, qr/is not const, so it would be written, but the ndarray is read-only/;
    }
};

subtest 'resident ndarrays' => sub {
    my ( $u, $step ) = ( PDL->zeroes( 10, 10 ), PDL->ones( 10, 10 ) );
    my $flat     = $u->flat;
    my $resident = Devmem::Resident->new( $u, $step );
    is traffic { $add->( $u, $step, $u, 100 ) for 1 .. 100 }, [ 1600, 0, 2, 0 ], '100 steps upload each once';

    $_->sum for $u, $flat, $u->transpose->copy, $u->where( $step > 0 ), $u->slice('1:2')->sever, $u + 1;
    is traffic { $resident->fetch( $u->slice(':,2') ) }, [ 0, 80, 0, 1 ], 'a row is fetched alone';
    is [ $u->at( 0, 2 ), $u->at( 0, 3 ) ], [ 100, 0 ];
    is traffic { $resident->fetch }, [ 0, 720, 0, 2 ], 'and then the rest';
    is $flat->sum->sclr, 10_000, 'older children see it';

    $step *= 2;
    is traffic { $add->( $u, $step, $u, 100 ) }, [ 800, 0, 1, 0 ], 'a change on the host is noticed';

    $u->slice(':,0') .= 0;
    like dies { $_->() }, qr/changed on the host while the device had newer values/, 'a change to stale values'
        for sub { $twice->( $u, 100 ) }, sub { $resident->fetch }, sub { $resident->end };
    $resident->changed( $u->slice(':,0') );
    is traffic { $twice->( $u, 100 ) }, [ 80, 0, 1, 0 ], 'only the part that is named goes up';

    my @parts = ( $u->slice('0,:'), $u->slice('9,:'), $u->slice(':,9') );
    $_ .= 7 for @parts;
    $resident->changed(@parts);
    $twice->( $u, 100 );
    is status_of { $resident->fetch( numbers(3) ) }, 'ARGUMENT', 'another ndarray';
    $resident->end;
    is [ $u->slice(':,0:1')->list, $u->at( 5, 9 ) ], [ 14, (0) x 8, 14, 14, (408) x 8, 14, 14 ], 'parts with gaps';
    is( Devmem->device->stats->{mappings}, 0, 'the end frees the copies' );
    is status_of { $resident->fetch }, 'HANDLE';
    ok lives { $u->reshape(200) }, 'and lets go of the ndarrays';
};

subtest 'how a residence ends' => sub {
    my $x = numbers(4);
    {
        my $outer = Devmem::Resident->new($x);
        Devmem::Resident->new( $x->slice('1:2') )->end;
        is traffic { $twice->( $x, 4 ) for 1, 2 }, [ 32, 0, 1, 0 ], 'it lasts while one object does';
        like dies { $twice->( $x, $_ ) }, qr/must be a whole number/, 'numbers are still checked' for 1.5, 2**31, 'x';
        like dies { $saxpy->( $x, $x, 1, 4 ) }, qr/PDL type float/, 'and so are types';
    }
    is [ $x->list ], [ 4, 8, 12, 16 ], 'going out of scope fetches';

    {
        my $resident = Devmem::Resident->new($x);
        $twice->( $x, 4 );
        ok dies { $x->reshape(1000) }, 'a reshape is refused';
    }
    is [ $x->list ], [ 8, 16, 24, 32 ], 'and undone';

    like warning { my $lost = Devmem::Resident->new($x); $twice->( $x, 4 ); $x->set( 0, 1 ); undef $lost },
        qr/lost the device's values/, 'or says why not';
    is status_of { Devmem::Resident->new($x); 1 }, 'ARGUMENT', 'an object that is not kept';
    is status_of { my $none = Devmem::Resident->new($_) }, 'ARGUMENT' for 1, PDL->null, $x->slice('0:-1:2');

    my @arrays   = map { PDL->ones( 2**17 ) } 1 .. 4;
    my $resident = Devmem::Resident->new(@arrays);
    Devmem->device->trim->set_limit('2.5M');
    $twice->( $_, 2**17 ) for @arrays, @arrays;
    Devmem->device->set_limit(undef);
    is [ map { $_->avg->sclr } $resident->fetch(@arrays) ], [ (4) x 4 ], 'more than the device holds';
};

done_testing;
