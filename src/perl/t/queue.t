# Queues and events on emulated devices. queue-cuda.t has what needs work to be held back or to fail.
use Test2::V0;
use lib 't/lib';
use TestDevmem;

use Config qw(%Config);
use Devmem emulate => 2, emulate_memory => '64M', pinned_limit => '1G';
use Storable qw(dclone);

sub buffer { return Devmem::Buffer->from_bytes(@_) }

subtest 'enter, update and exit' => sub {
    my ( $queue, $buffer ) = ( Devmem::Queue->new( Devmem->device(1) ), buffer('abcdefgh') );
    is [ $queue->device->id, Devmem::Queue->new->device->id ], [ 1, 0 ];
    ok $queue->enter( $buffer, 'to' )->wait;
    is [ $queue->is_done, peek_device( $buffer->address, 1, 8 ) ], [ T(), 'abcdefgh' ];
    poke_device( $buffer->address, 1, 'ABCDEFGH' );
    $queue->update( $buffer, 'from', 1, 2 )->update( $buffer, 'from', offset => 6 );
    is $buffer->read, 'aBCdefGH';
    $queue->update( $buffer->write( 0, '1' ), 'to' )->wait;
    is peek_device( $buffer->address, 1, 8 ), '1BCdefGH';
    poke_device( $buffer->address, 1, '22' );
    $queue->exit( $buffer, 'from' );
    is [ $buffer->is_mapped(1), $buffer->read ], [ F(), '22CdefGH' ];
    $queue->enter( $buffer, 'to', 2, 3 )->wait;
    is [ $buffer->mapped_range(1), peek_device( $buffer->address + 2, 1, 3 ) ], [ 2, 3, 'Cde' ];
};

subtest 'copies, ordered by an event' => sub {
    my ( $first, $second ) = map { Devmem::Queue->new($_) } 0, 1;
    my ( $middle, $end ) = map { buffer( '......', on => $_ ) } 0, 1;
    my $event = $first->copy( $middle, buffer('abcd'), offset => 1 )->record;
    $second->wait_event($event)->copy( $end, $middle, from_offset => 2, bytes => 3 );
    undef $_ for $first, $middle;
    is [ $event->wait, $event->wait(0), $event->is_done, $end->read ], [ T(), T(), T(), 'bcd...' ];
    $_->destroy, $_->destroy for $event, $second;
    for my $ended ( $event, $second ) {
        is status_of { $ended->$_ }, 'HANDLE' for qw(wait is_done);
    }
};

subtest 'bad arguments' => sub {
    my ( $queue, $buffer ) = ( Devmem::Queue->new, buffer('abcd') );
    is status_of { Devmem::Queue->new($_) }, 'NO_DEVICE' for 2, 'host', undef;
    is status_of { $queue->$_( 'text', 'to' ) }, 'ARGUMENT' for qw(enter update exit copy prefetch);
    is status_of { $queue->enter( $buffer, $_ ) }, 'DIRECTION' for 'from', 'up', undef;
    is status_of { $queue->enter( $buffer, 'to', on => 1 ) }, 'ARGUMENT';
    is status_of { $queue->enter( $buffer, 'to', 2, 3 ) },        'RANGE';
    is status_of { $queue->update( $buffer, 'to' ) },             'NOT_MAPPED';
    is status_of { $queue->exit( $buffer, 'from', 0 ) },          'ARGUMENT';
    is status_of { $queue->prefetch($buffer) },                   'UNSUPPORTED';
    is status_of { $queue->cuda_stream },                         'UNSUPPORTED';
    is status_of { $queue->device->cuda_context },                'UNSUPPORTED';
    is status_of { $queue->wait_event($_) }, 'ARGUMENT' for undef, $queue;

    for my $object ( $queue, $queue->record ) {
        is status_of { $object->wait( @{$_} ) }, 'ARGUMENT' for [-1], ['soon'], ['NaN'], [ timeout => 1 ];
        is status_of { dclone($object) }, 'ARGUMENT';
    }
    ok $queue->wait(0), 'nothing was queued';
};

subtest 'a string that has moved' => sub {
    my $string = "\xe9" x 100;
    my ( $queue, $buffer ) = ( Devmem::Queue->new, Devmem::Buffer->wrap( \$string )->enter('to') );
    my $other = Devmem::Buffer->new(100);
    utf8::upgrade($string);
    is status_of { $queue->$_( $buffer, 'to' ) },       'HANDLE' for qw(enter update);
    is status_of { $queue->$_( $buffer, 'to', 0, 1 ) }, 'HANDLE' for qw(enter update);
    is status_of { $queue->copy( @{$_} ) }, 'HANDLE' for [ $buffer, $other ], [ $other, $buffer ];
    is status_of { $queue->exit( $buffer, 'from' ) }, 'HANDLE';
    $queue->exit( $buffer, 'release' );
    ok !$buffer->is_mapped;
};

subtest 'settings and properties' => sub {
    my $device = Devmem->device(1);
    like $device->properties,
        { name => $device->name, total_memory => 2**26, has_own_memory => T(), has_fast_path => F(),
        pci_id => U(), compute_major => U() };
    my $buffer = buffer( 'abc', pinned => 1 );
    is [ map { $buffer->$_ } qw(is_pinned is_managed read) ], [ F(), F(), 'abc' ], 'pinning may fail';
    is( Devmem->pinned_stats->{limit}, 2**30 );
    Devmem->configure( pinned_limit => undef );
    is( Devmem->pinned_stats->{limit}, undef );
    is status_of { Devmem->configure( pinned_limit => 'much' ) }, 'ARGUMENT';
    is status_of { Devmem->configure( fast_path    => 0 ) },      'BUSY';
    is status_of { Devmem->configure( plugin       => 0 ) },      'BUSY';
};

my $BUSY_QUEUE = <<'PERL';
use Devmem emulate => 1;
$| = 1;
our $string = 'a' x 2**24;
our $buffer = Devmem::Buffer->wrap( \$string )->enter('alloc')->fill( 'b', on => 0 );
our $queue  = Devmem::Queue->new->update( $buffer, 'from' );
our $event  = $queue->record;
PERL

is run_perl("$BUSY_QUEUE exit 3"), { status => 3, out => q{}, err => q{} }, 'global destruction';

is run_perl( $BUSY_QUEUE . <<'PERL' ), { status => 0, out => 'b,FORKED,0,1', err => q{} }, 'fork';
if ( !fork ) { eval { $queue->wait }; print substr( $string, -1 ), ',', $@->status, ','; exit }
wait;
print "$?,", $queue->update( $buffer, 'to' )->wait;
PERL

SKIP: {
    skip 'this perl has no threads' if !$Config{useithreads};
    is run_perl( "use threads; $BUSY_QUEUE" . <<'PERL' ), { status => 0, out => '1,1,b', err => q{} }, 'threads';
my @returned = map { threads->create( { list => 1 }, sub {
    our $own = Devmem::Queue->new->enter( Devmem::Buffer->new( 2**24 ), 'to' );
    return $own, $own->record;
} )->join } 1, 2;
print join ',', $event->wait, $queue->wait, substr $string, -1;
PERL
}

is( Devmem->device($_)->stats->{in_use}, 0, "nothing is left on device $_" ) for 0, 1;

done_testing;
