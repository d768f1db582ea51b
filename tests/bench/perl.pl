# The Perl binding's overhead. Prints each figure beside its target, and fails if one is missed.
use 5.020;
use warnings;

use Devmem @ARGV ? () : ( emulate => 1, emulate_poison => 0 );
use Devmem::Compat;
use Devmem::Kernel;
use Task::MemManager Device => 'NVIDIA_GPU';
use FFI::Platypus 2.00;
use POSIX       qw(sysconf _SC_PAGESIZE);
use Time::HiRes qw(clock_gettime CLOCK_MONOTONIC);

use constant { CALLS => 4000, SAMPLES => 201, ATTEMPTS => 3 };
use constant ROW_SECONDS => $ENV{DEVMEM_TEST_ROW_SECONDS} // ( @ARGV ? 0.5 : 10 );

BEGIN {
    FFI::Platypus->new( api => 2, lib => Devmem->library_path )
        ->attach( [ devmem_update => 'bare_update' ] => [qw(opaque int int)] => 'int' );
}

my $misses = 0;

sub seconds {
    my ($work) = @_;
    my $start  = clock_gettime(CLOCK_MONOTONIC);
    my $kept   = $work->();
    return clock_gettime(CLOCK_MONOTONIC) - $start;
}

# The first's time over the second's. They run in pairs while the row's time lasts, and this is the
# median over the fastest third of the pairs, as in harness.c.
sub ratio {
    my ( $samples, $first, $second ) = @_;
    my $deadline = clock_gettime(CLOCK_MONOTONIC) + ROW_SECONDS;
    my @pairs;
    while ( @pairs < $samples ) {
        push @pairs, [ seconds($first), seconds($second) ];
        last if @pairs >= 3 && clock_gettime(CLOCK_MONOTONIC) > $deadline;
    }
    @pairs = sort { $a->[0] * $a->[1] <=> $b->[0] * $b->[1] } @pairs;
    my @ratios = sort { $a <=> $b } map { $_->[0] / $_->[1] } @pairs[ 0 .. $#pairs / 3 ];
    return $ratios[ @ratios / 2 ];
}

# A figure that misses its target is measured again, until the attempts are used up.
sub report {
    my ( $name, $measure, $bound, $target, $attempts ) = @_;
    for my $left ( reverse 0 .. ( $attempts // ATTEMPTS ) - 1 ) {
        my $figure = $measure->();
        my $met    = $bound eq 'at least' ? $figure >= $target : $figure <= $target;
        printf "%-60s %8.2f  %s %g %s\n", $name, $figure, $bound, $target,
            $met ? 'ok' : $left ? 'not met; measuring again' : 'MISSED';
        return if $met;
    }
    $misses++;
    return;
}

sub report_rate {
    my ( $name, $bare, $ours, $target ) = @_;
    return report $name, sub { ratio( SAMPLES, $bare, $ours ) }, 'at least', $target;
}

sub resident_mib {
    open my $file, '<', '/proc/self/statm' or die "statm: $!\n";
    my ( undef, $pages ) = split q{ }, <$file>;
    close $file;
    return $pages * sysconf(_SC_PAGESIZE) / 2**20;
}

sub moving_updates {
    my $wide = Task::MemManager->new( CALLS + 64, 1 );
    $wide->device_movement( action => 'enter', direction => 'to' );
    return sub {
        $wide->device_movement( action => 'update', direction => 'to', start => $_, end => $_ + 64 )
            for 1 .. CALLS;
    };
}

say "\nPerl, on ", Devmem->device->name;

my $buffer = Devmem::Buffer->new(64)->enter('to');
my $handle = $buffer->handle;
my $bare   = sub { bare_update( $handle, 0, 1 ) for 1 .. CALLS };
report_rate q{update('to'), 64 B: share of a bare call's rate}, $bare,
    sub { $buffer->update('to') for 1 .. CALLS }, 0.5;
report_rate q{update('to', 0), 64 B: the same}, $bare,
    sub { $buffer->update( 'to', 0 ) for 1 .. CALLS }, 0.5;

my $old = Task::MemManager->new( 64, 1 );
$old->device_movement( action => 'enter', direction => 'to' );
report_rate 'Compat device_movement, 64 B: the same', $bare,
    sub { $old->device_movement( action => 'update', direction => 'to' ) for 1 .. CALLS }, 0.14;

report_rate 'Compat device_movement, a new 64 B range each call: the same', $bare,
    moving_updates(), 0.14;

for my $class (qw(Devmem::Buffer Task::MemManager)) {
    my ( $many, $few ) = map {
        my $count = $_;
        sub { [ map { $class->new( 64, 1 ) } 1 .. $count ] }
    } 40_000, 4_000;
    report "40,000 live ${class}s: time over that of 4,000", sub { ratio( 9, $many, $few ) },
        'at most', 13;
}

$buffer->pdl;    # loads PDL
my $large  = Devmem::Buffer->new( 2**31 );
my $before = resident_mib();
my $view   = $large->pdl( type => 'double' );
report 'a 2 GiB PDL view: MiB added', sub { resident_mib() - $before }, 'at most', 1, 1;

# The time that a call adds to the kernel's own, as a number of bare calls to a function that does
# nothing. The kernel's own time is that of a bare call to it, on arrays that are already mapped.
# Each time is the median of the fastest third of its samples.
my $SOURCE = <<'C';
void nothing(void *handle, int device, int direction) {}
void add(const double *a, const double *b, double *c, int n)
{
#pragma omp target
    for (int i = 0; i < n; i++)
        c[i] = a[i] + b[i];
}
void *address_of(int which) { return which ? (void *)add : (void *)nothing; }
C
my ( $add, $address_of ) = map { Devmem::Kernel->compile( source => $SOURCE, function => $_ ) } qw(add address_of);
my $ffi = FFI::Platypus->new( api => 2 );
$ffi->attach( [ $address_of->(0) => 'bare_nothing' ] => [qw(opaque int int)]           => 'void' );
$ffi->attach( [ $address_of->(1) => 'bare_add' ]     => [qw(opaque opaque opaque int)] => 'void' );

my ( $x, $y, $z ) = map { PDL->ones(8) } 1 .. 3;
my $resident = Devmem::Resident->new( $x, $y, $z );
my @mapped   = map { Devmem::Buffer->new( 8, 8 )->enter('to') } 1 .. 3;
my ( $p, $q, $r ) = map { $_->address } @mapped;

sub calls_added {
    my @samples = map {
        [   seconds( sub { $add->( $x, $y, $z, 8 )       for 1 .. 100 } ),
            seconds( sub { bare_add( $p, $q, $r, 8 )     for 1 .. 100 } ),
            seconds( sub { bare_nothing( $handle, 0, 1 ) for 1 .. 100 } ),
        ]
    } 1 .. 5 * SAMPLES;
    my ( $ours, $own, $unit ) = map {
        my $column = $_;
        ( sort { $a <=> $b } map { $_->[$column] } @samples )[ @samples / 6 ]
    } 0 .. 2;
    return ( $ours - $own ) / $unit;
}
report 'a kernel on three resident ndarrays: bare calls added', \&calls_added, 'at most', 40;

exit( $misses > 0 );
