# The Perl binding's overhead. Prints each figure beside its target, and fails if one is missed.
use 5.020;
use warnings;

use Devmem @ARGV ? () : ( emulate => 1, emulate_poison => 0 );
use Devmem::Compat;
use Task::MemManager Device => 'NVIDIA_GPU';
use FFI::Platypus 2.00;
use POSIX       qw(sysconf _SC_PAGESIZE);
use Time::HiRes qw(clock_gettime CLOCK_MONOTONIC);

use constant { CALLS => 4000, SAMPLES => 201 };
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

# The median of the first's time over the second's, taken in turn while the row's time lasts.
sub ratio {
    my ( $samples, $first, $second ) = @_;
    my $deadline = clock_gettime(CLOCK_MONOTONIC) + ROW_SECONDS;
    my @ratios;
    while ( @ratios < $samples ) {
        push @ratios, seconds($first) / seconds($second);
        last if @ratios >= 3 && clock_gettime(CLOCK_MONOTONIC) > $deadline;
    }
    @ratios = sort { $a <=> $b } @ratios;
    return $ratios[ @ratios / 2 ];
}

sub report {
    my ( $name, $figure, $bound, $target ) = @_;
    my $met = $bound eq 'at least' ? $figure >= $target : $figure <= $target;
    $misses += !$met;
    printf "%-60s %8.2f  %s %g %s\n", $name, $figure, $bound, $target, $met ? 'ok' : 'MISSED';
    return;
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
report q{update('to'), 64 B: share of a bare call's rate},
    ratio( SAMPLES, $bare, sub { $buffer->update('to') for 1 .. CALLS } ), 'at least', 0.5;
report q{update('to', 0), 64 B: the same},
    ratio( SAMPLES, $bare, sub { $buffer->update( 'to', 0 ) for 1 .. CALLS } ), 'at least', 0.5;

my $old = Task::MemManager->new( 64, 1 );
$old->device_movement( action => 'enter', direction => 'to' );
report 'Compat device_movement, 64 B: the same',
    ratio( SAMPLES, $bare,
    sub { $old->device_movement( action => 'update', direction => 'to' ) for 1 .. CALLS } ),
    'at least', 0.14;

report 'Compat device_movement, a new 64 B range each call: the same',
    ratio( SAMPLES, $bare, moving_updates() ), 'at least', 0.14;

for my $class (qw(Devmem::Buffer Task::MemManager)) {
    my ( $many, $few ) = map {
        my $count = $_;
        sub { [ map { $class->new( 64, 1 ) } 1 .. $count ] }
    } 40_000, 4_000;
    report "40,000 live ${class}s: time over that of 4,000", ratio( 5, $many, $few ), 'at most', 13;
}

$buffer->pdl;    # loads PDL
my $large  = Devmem::Buffer->new( 2**31 );
my $before = resident_mib();
my $view   = $large->pdl( type => 'double' );
report 'a 2 GiB PDL view: MiB added', resident_mib() - $before, 'at most', 1;

exit( $misses > 0 );
