# The fast path, on the C library's stand-in for the CUDA driver, which can hold work back or fail it.
use Test2::V0;
use lib 't/lib';
use TestDevmem;

use Config qw(%Config);

my $folder = $ENV{DEVMEM_TEST_STANDIN_CUDA}
    or skip_all 'DEVMEM_TEST_STANDIN_CUDA does not name the folder of the stand-in libcuda';
my %STANDIN = ( LD_LIBRARY_PATH => join( q{:}, $folder, $ENV{LD_LIBRARY_PATH} // () ), DEVMEM_EMULATE => undef );

skip_all 'libgomp has no nvptx plugin'
    if run_perl( 'use Devmem; print Devmem->device->module', %STANDIN )->{out} eq 'HOST';

my $PRELUDE = <<'PERL';
use strict;
use warnings;
use Devmem;
use FFI::Platypus 2.00;
alarm 60;
$| = 1;
my $driver = FFI::Platypus->new( api => 2, lib => 'libcuda.so.1' );
$driver->attach( [ standin_cuda_hold => 'hold' ]   => ['bool'] );
$driver->attach( [ standin_cuda_fail => 'inject' ] => [qw(string int int int)] );
sub show   { print map { ( $_ || 0 ) . q{ } } @_ }
sub status { eval { $_[0]->(); 1 } ? 'fine' : $@->status }
sub pinned { Devmem::Buffer->from_bytes( $_[0], pinned => 1 ) }
sub ready  { $_[0]->enter('alloc')->fill( 'D', on => 0 ) }
sub failed { inject( 'cuMemcpyDtoHAsync_v2', 0, 1, 999 ); Devmem::Queue->new->update( $_[0], 'from' ) }

# Holds the driver's work back for long enough that a call which does not wait sees old bytes.
sub hold_briefly { hold(1); threads->create( sub { select undef, undef, undef, 0.2; hold(0) } ) }
PERL

sub shows {
    my ( $name, $code, $expected, $warning ) = @_;
    return is run_perl( $PRELUDE . $code, %STANDIN ),
        { status => 0, out => "$expected ", err => $warning ? match($warning) : q{} }, $name;
}

shows 'properties and interop', <<'PERL', 'Stand-in GPU 1 85899345920 1 1 1 1 1 1';
my ( $device, $is ) = map { $_, $_->properties } Devmem->device(1);
show @{$is}{qw(name total_memory has_fast_path has_managed_memory)}, $is->{compute_major} > 0,
    scalar $is->{pci_id} =~ /\A\w{4}:\w\w:\w\w\.0\z/;
my @queues = map { Devmem::Queue->new($device) } 1, 2;
show $device->cuda_context != Devmem->device(0)->cuda_context, $queues[0]->cuda_stream != $queues[1]->cuda_stream;
PERL

shows 'without the fast path', <<'PERL', '0 0 UNSUPPORTED';
use Devmem fast_path => 0;
show( Devmem->device->properties->{has_fast_path}, pinned('a')->is_pinned, status sub { Devmem::Queue->new->cuda_stream } );
PERL

shows 'pinned memory and its budget', <<'PERL', '1 1 1 1 0 0 0 1';
my @buffers = ( pinned('a'), Devmem::Buffer->new( 8, pinned => 1 ),
    Devmem::Buffer->wrap( \( my $string = 'a' x 2**20 ), pinned => 1 ) );
show( ( map { $_->is_pinned } @buffers ), Devmem->pinned_stats->{in_use} > 2**20 );
@buffers = ();
Devmem->pinned_trim;
show @{ Devmem->pinned_stats }{qw(in_use reserved)};
Devmem->configure( pinned_limit => 0 );
show pinned('a')->is_pinned, Devmem->pinned_stats->{refusals};
PERL

shows 'managed memory', <<'PERL', '1 host 1 abcd 2 RANGE';
my ( $queue, $buffer ) = ( Devmem::Queue->new(1), Devmem::Buffer->from_bytes( 'abcd', managed => 1, on => 1 ) );
show $buffer->is_managed, $buffer->place, $queue->prefetch($buffer)->prefetch( $buffer, 1, 2, on => 'host' )->wait;
show $buffer->read, $driver->function( standin_cuda_calls => ['string'] => 'uint64' )->call('cuMemPrefetchAsync_v2');
show status sub { $queue->prefetch( $buffer, 5 ) };
PERL

shows 'timeouts, and a queue that waits for another', <<'PERL', '0 0 0 0 0 1 DD';
my ( $buffer, $copy )   = ( ready( pinned('hh') ), pinned('..') );
my ( $first,  $second ) = map { Devmem::Queue->new($_) } Devmem->devices;
hold(1);
my $event = $first->update( $buffer, 'from' )->record;
$second->wait_event($event)->copy( $copy, $buffer );
show $first->wait(0), $first->is_done, $event->wait(0.01), $event->is_done, $second->wait(0.05);
hold(0);
show $second->wait(30), $copy->read;
PERL

shows 'a failure reaches whoever waits', <<'PERL', 'DEVICE DEVICE DEVICE fine DD DEVICE HANDLE';
my $queue = failed( my $buffer = ready( pinned('hh') ) );
my $event = $queue->record;
show map { my $object = $_; status sub { $object->wait } } $event, $queue, $event, $queue;
$queue->update( $buffer, 'from' );
show $buffer->read;
$queue = failed($buffer);
show status( sub { $queue->destroy } ), status( sub { $queue->wait } );
PERL

my $ONE_WARNING = qr/\ADevmem: a queue ended with a failure .*devmem_queue_update.*\n\z/;

shows 'an unreported failure warns', 'eval { my $queue = failed( ready( pinned("h") ) ); die "kept\n" }; show $@',
    "kept\n", $ONE_WARNING;

shows 'even in global destruction, but not in a child', <<'PERL', '0', $ONE_WARNING;
our $queue = failed( our $buffer = ready( Devmem::Buffer->new(1) ) );
if ( !fork ) { undef $queue; require POSIX; POSIX::_exit(0) }
wait;
show $?;
PERL

shows 'adopted storage outlasts the work on it', <<'PERL', 'pending released exit pending released destroy';
my ( $owner, $queue ) = ( Devmem::Buffer->new( 8, on => 0 ), Devmem::Queue->new );
for my $ending (qw(exit destroy)) {
    my $storage = Devmem::Buffer->adopt( $owner->address(0), 8, on => 0, on_release => sub { show 'released' } );
    my $buffer  = pinned('abcdefgh')->enter_onto( $storage, 'to' );
    undef $storage;
    hold(1);
    $ending eq 'exit' ? $queue->exit( $buffer, 'from' ) : $queue->update( $buffer, 'from' );
    undef $buffer;
    show 'pending';
    hold(0);
    $queue->wait;
    show $ending;
}
PERL

SKIP: {
    skip 'this perl has no threads' if !$Config{useithreads};
    shows 'reading, writing and ending wait', <<'PERL', 'DD wD DD';
use threads;
my $queue  = Devmem::Queue->new;
my $buffer = ready( Devmem::Buffer->wrap( \( my $string = 'hh' ) ) );
for my $use ( sub { $buffer->read }, sub { $buffer->write( 0, 'w' ); $queue->wait; $string },
    sub { undef $buffer; $string } )
{
    $buffer->fill('h');
    my $thread = hold_briefly();
    $queue->update( $buffer, 'from' );
    show $use->();
    $thread->join;
}
PERL

    skip 'PDL is not installed' if !eval { require PDL::Lite };
    shows 'making a view waits', <<'PERL', ord 'D';
use threads;
use PDL::Lite;
$PDL::no_clone_skip_warning = 1;
my ( $queue, $buffer ) = ( Devmem::Queue->new, ready( pinned('hh') ) );
my $thread = hold_briefly();
$queue->update( $buffer, 'from' );
show $buffer->pdl->at(0);
$thread->join;
PERL
}

done_testing;
