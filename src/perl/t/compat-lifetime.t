# Destruction: its order, and under fork, threads and global destruction.
use 5.020;
use warnings;

use Test2::V0;
use FindBin;
use lib "$FindBin::Bin/lib", "$FindBin::Bin/lib/Compat/plugins";
use TestDevmem;

use Config;
use Scalar::Util qw(refaddr);

use Devmem::Compat emulate => 1;
use Task::MemManager Allocator => 'Logged', Device => 'NVIDIA_GPU', View => 'Span';

my $calls = \@Task::MemManager::Logged::CALLS;

subtest 'the order' => sub {
    my @seen;
    my $stub = sub {
        my $address = $_[0]{buffer_address};
        push @seen, @_, unpack( 'P6', pack 'J', $address ), is_present( $address, 0 ), $calls->[-1][0];
    };
    my $buffer =
        Task::MemManager->new( 3, 2, { allocator => 'Logged', init_value => 'h', death_stub => $stub } );
    my %facts = ( buffer_size => 6, element_size => 2, num_of_elements => 3 );
    @facts{qw(buffer_address identifier)} = ( $buffer->get_buffer, refaddr $buffer );
    $buffer->device_movement( action => 'enter', direction => 'tofrom' );
    poke_device( $buffer->get_buffer, 0, 'dddddd' );
    my $copy = $buffer;
    undef $buffer;
    is \@seen, [], 'a copy of the reference shares the buffer';
    undef $copy;
    is \@seen, [ \%facts, 'hhhhhh', 0, 'malloc' ],
        'the stub runs once: unmapped, not copied back, not yet freed';
    is $calls->[-1], [ free => $facts{buffer_address} ], 'then the memory is freed';
};

subtest 'a stub that dies' => sub {
    my $buffer =
        Task::MemManager->new( 1, 1, { allocator => 'Logged', death_stub => sub { die "oops\n" } } );
    like warning { undef $buffer }, qr/death stub failed: oops/, 'warns';
    is $calls->[-1][0], 'free', 'and the memory is still freed';
};

subtest 'a subclass whose DESTROY forgets ours' => sub {
    @Forgetful::ISA = ('Task::MemManager');
    sub Forgetful::DESTROY { return }
    for my $byte (qw(a b c)) {
        my $buffer = Forgetful->new( 100, 1, { init_value => $byte } );
        $buffer->device_movement( action => 'enter', direction => 'to' );
        is peek_device( $buffer->get_buffer, 0, 1 ), $byte, 'does not block its old address';
    }
};

my $PRELUDE = <<'PERL';
use warnings;
use Devmem::Compat emulate => 1;
use Task::MemManager Allocator => [qw(CMalloc Logged)], Device => 'BY_HAND', View => 'Span';
$| = 1;
{ no warnings 'once'; $PDL::no_clone_skip_warning = 1 }
sub mapped {
    my ( $name, $device, @options ) = @_;
    my $stub   = sub { print "$name:", unpack( 'P1', pack 'J', $_[0]{buffer_address} ), ' ' };
    my $buffer = Task::MemManager->new( 2**22, 1, { init_value => 'h', death_stub => $stub, @options } );
    $buffer->device_movement( action => 'enter', direction => 'to', device => $device );
    return $buffer;
}
PERL

sub prints {
    my ( $name, $code, $out ) = @_;
    return is run_perl( $PRELUDE . $code, DEBUG => undef ), { status => 0, out => $out, err => q{} }, $name;
}

for my $device (qw(NVIDIA_GPU BY_HAND)) {
    for my $allocator (qw(PerlAlloc CMalloc Logged)) {
        prints "a global $allocator buffer is on $device at the end",
            "our \$x = mapped( 'x', '$device', allocator => '$allocator' ); END { print 'END ' }",
            'END x:h ';
    }
    prints "a forked child leaves $device to its parent", <<"PERL", 'x:h 0 x:h ';
use POSIX ();
my \$x = mapped( 'x', '$device' );
if ( !fork ) {
    \@Task::MemManager::Device::BY_HAND::CALLS = ();
    undef \$x;
    POSIX::_exit( scalar \@Task::MemManager::Device::BY_HAND::CALLS );
}
wait;
print "\$? ";
\$x->device_movement( action => 'update', direction => 'from', device => '$device' );
PERL
}
prints 'a forked child cannot update', <<'PERL', 'FORKED x:h ';
use POSIX ();
my $x = mapped('x');
if ( !fork ) {
    eval { $x->device_movement( action => 'update', direction => 'to' ) };
    print $@->status, ' ';
    POSIX::_exit(0);
}
wait;
PERL
prints 'a delayed buffer goes after END', q{mapped( 'x', undef, delayed_gc => 1 ); END { print 'END ' }},
    'END x:h ';
is run_perl( $PRELUDE . 'our $x = Task::MemManager->new( 1, 1, { death_stub => sub { $? = 0 } } ); exit 3' )
    ->{status},
    3, 'a stub cannot change the exit status';

prints 'views stay valid through global destruction', <<'PERL', 'h' x 20;
sub Reader::DESTROY { print unpack 'P1', pack 'J', $_[0][0] }
for my $index ( 1 .. 20 ) {
    my $allocator = $index % 2 ? 'CMalloc' : 'PerlAlloc';
    my $x = Task::MemManager->new( 2**22, 1, { init_value => 'h', allocator => $allocator } );
    push @kept, bless( [ $x->get_buffer, $x->create_view('Span') ], 'Reader' );
    push @kept, $x if $index > 10;
}
PERL
prints 'and the allocator still frees, once', <<'PERL', 'x:h free ';
package Task::MemManager::Loud {
    sub malloc             { Task::MemManager::CMalloc::malloc(@_) }
    sub get_buffer_address { $_[0] }
    sub free               { print 'free ' }
}
Task::MemManager->import( Allocator => 'Loud' );
our $view = mapped( 'x', undef, allocator => 'Loud' )->create_view('Span');
PERL

SKIP: {
    skip 'PDL or threads are missing', 1 if !$INC{'PDL.pm'} || !$Config{useithreads};
    prints 'PDL views, in a thread and at the end', <<'PERL', '104 104 ';
use threads;
sub keep {
    our $buffer = Task::MemManager->new( 2**22, 1, { init_value => 'h', allocator => 'CMalloc' } );
    our $view   = $buffer->create_view('PDL');
    $buffer->device_movement( action => 'enter', direction => 'to' );
    return $view->at(-1);
}
keep();
print threads->create( \&keep )->join, ' ', $::view->at(0), ' ';
PERL
}

SKIP: {
    skip 'this perl has no threads', 3 if !$Config{useithreads};
    prints 'a subclass with CLONE_SKIP', <<'PERL', 'ok ss';
use threads;
package Skipped { our @ISA = 'Task::MemManager'; sub CLONE_SKIP { 1 } }
my @buffers = map { Skipped->new( 1, 1, { allocator => $_, init_value => 's' } ) } qw(PerlAlloc CMalloc);
print threads->create( sub { 'ok ' } )->join, map { $_->extract_buffer_region } @buffers;
PERL
    prints 'buffers do not cross threads', <<'PERL', 'undef undef undef HANDLE 0 1 h x:h ';
use threads;
my $x = mapped( 'x', undef, delayed_gc => 1 );
my $view = $x->create_view('Span');
threads->create( sub {
    print $_ // 'undef', ' ' for $x->get_buffer, $x->extract_buffer_region, $$x;
    eval { $x->device_movement( action => 'update', direction => 'to' ) };
    print $@->status, ' ', scalar @{ $x->get_delayed_gc_objects }, ' ';
    Task::MemManager::Device::NVIDIA_GPU::NVIDIA_GPU_update_from_gpu( $view->{address}, 0, 1, 0 );
} )->join;
$x->device_movement( action => 'update', direction => 'from' );
print Devmem->device(0)->stats->{mappings}, ' ', $x->extract_buffer_region( 0, 0 ), ' ';
PERL
    prints 'a global buffer is mapped when its thread ends', <<'PERL', 'y:h y:h y:h 0';
use threads;
threads->create( sub { our $y = mapped( 'y', undef, allocator => shift ); our $z = $y->create_view('Span'); 1 }, $_ )->join
    for qw(PerlAlloc CMalloc Logged);
print Devmem->device(0)->stats->{mappings};
PERL
}

done_testing;
