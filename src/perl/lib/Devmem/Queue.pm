package Devmem::Queue;

use 5.020;
use warnings;

use Devmem::Buffer::Common qw(RECORD need_buffer place_in range_in range_then_options);
use Devmem::Check qw(device_id direction_of options place_id refuse shown timeout whole);
use Devmem::Device;
use Devmem::Event;
use Devmem::FFI qw(:all);
use Devmem::Lifetime;
use Devmem::Namespace;
use Devmem::Watchers;
use Scalar::Util qw(blessed);

our $VERSION = '0.2.0';

# ---- Beginning and ending ----

sub new {
    my ( $class, @device ) = @_;
    refuse('a queue takes one device, and no options') if @device > 1;
    my $device = @device ? device_id(@device) : 0;
    my $handle = 0;
    devmem_queue_create( $device, \$handle ) and fail();
    return bless { handle => $handle, device => $device, process => $$, holds => {}, written => {} }, $class;
}

# Gives the failure that no wait has reported, if any. In a forked child that is the parent's affair.
sub _end {
    my ($self) = @_;
    return if $self->{has_ended}++;
    local $@ = q{};
    my $ended   = eval { devmem_queue_destroy( $self->{handle} ) and fail(); 1 };
    my $failure = $ended || $self->{process} != $$ ? undef : $@;
    $self->_note_done(1);
    return $failure;
}

sub destroy {
    my $failure = $_[0]->_end;
    die $failure if $failure;
    return;
}

sub DESTROY {
    local ( $@, $!, $? );    ## no critic (RequireInitializationForLocalVars)
    my $failure = $_[0]->_end;
    warn "Devmem: a queue ended with a failure that no wait had reported: $failure" if $failure;
    return;
}

sub CLONE_SKIP { return 1 }

sub STORABLE_freeze { return refuse('a queue cannot be stored or cloned') }

sub handle { return $_[0]{handle} }
sub device { return Devmem::Device->_new( $_[0]{device} ) }

# ---- Work ----

sub _submitted {
    my ( $self, @buffers ) = @_;
    Devmem::Lifetime::hold_storage_for_work( $self->{holds}, $_->[RECORD] ) for @buffers;
    return $self;
}

# Notes that queued work will change a buffer's host bytes. Its ndarrays are told now, in case the
# program learns of the end in some other way, and again when a wait finds the work done.
sub _will_write {
    my ( $self, $buffer, @part ) = @_;
    my @range = $buffer->_watched_range(@part) or return;
    Devmem::Watchers::changed(@range);
    $self->{written}{"@range"} = \@range;
    return;
}

# Gives the direction, and the range if there is one.
sub _movement {
    my ( $what, $buffer, $direction, @rest ) = @_;
    need_buffer( $buffer, "the first argument of $what" );
    $direction = direction_of($direction);
    return $direction if !@rest;
    my %range = range_then_options( $what, \@rest );
    return ( $direction, range_in( $buffer, @range{qw(offset bytes)} ) );
}

sub enter {
    my ( $self, $buffer, @rest ) = @_;
    my ( $direction, @range ) = _movement( 'enter', $buffer, @rest );
    my $enter = @range ? \&devmem_queue_enter_range : \&devmem_queue_enter;
    $enter->( $self->{handle}, $buffer->_handle_for_access, $direction, @range ) and fail();
    return $self->_submitted($buffer);
}

sub update {
    my ( $self, $buffer, @rest ) = @_;
    my ( $direction, @range ) = _movement( 'update', $buffer, @rest );
    my $update = @range ? \&devmem_queue_update_range : \&devmem_queue_update;
    $update->( $self->{handle}, $buffer->_handle_for_access, $direction, @range ) and fail();
    $self->_will_write( $buffer, @range ) if $rest[0] =~ /from/i;
    return $self->_submitted($buffer);
}

sub exit {
    my ( $self, $buffer, $name, @rest ) = @_;
    refuse('exit takes a buffer and a direction') if @rest;
    my ($direction) = _movement( 'exit', $buffer, $name );
    devmem_queue_exit( $self->{handle}, $buffer->_handle_for_exit($name), $direction ) and fail();
    $self->_will_write($buffer) if $name =~ /from/i;
    $self->_submitted($buffer);
    Devmem::Lifetime::drop_unused_storage( $buffer->[RECORD] );
    return $self;
}

sub copy {
    my ( $self, $target, $source, @rest ) = @_;
    need_buffer( $target, 'the target' );
    need_buffer( $source, 'the source' );
    my %option = options( 'copy', \@rest, qw(on offset from from_offset bytes) );
    my @to     = ( place_in( $target, \%option, 'on' ), whole( $option{offset} // 0, 'the offset' ) );
    my @from   = ( place_in( $source, \%option, 'from' ), range_in( $source, @option{qw(from_offset bytes)} ) );
    devmem_queue_copy( $self->{handle}, $target->_handle_for_access, @to, $source->_handle_for_access, @from )
        and fail();
    $self->_will_write( $target, $to[1], $from[2] );
    return $self->_submitted( $target, $source );
}

sub prefetch {
    my ( $self, $buffer, @rest ) = @_;
    need_buffer( $buffer, 'the first argument of prefetch' );
    my %option = ( on => $self->{device}, range_then_options( 'prefetch', \@rest, 'on' ) );
    my @range  = range_in( $buffer, @option{qw(offset bytes)} );
    devmem_queue_prefetch( $self->{handle}, $buffer->_handle_for_access, place_id( $option{on} ), @range )
        and fail();
    return $self->_submitted($buffer);
}

# ---- Waiting ----

sub _note_done {
    my ( $self, $is_done ) = @_;
    return !!0 if !$is_done;
    Devmem::Watchers::changed( @{$_} ) for delete @{ $self->{written} }{ keys %{ $self->{written} } };
    Devmem::Lifetime::end_holds( $self->{holds} );
    return !!1;
}

sub wait {
    my ( $self, @timeout ) = @_;
    return $self->_note_done( finished( devmem_queue_wait_for( $self->{handle}, timeout(@timeout) ) ) );
}

sub is_done { return $_[0]->_note_done( checked( \&devmem_queue_is_done, $_[0]{handle} ) ) }

sub record {
    my ($self) = @_;
    my $handle = 0;
    devmem_queue_record( $self->{handle}, \$handle ) and fail();
    return Devmem::Event->_own( $handle, values %{ $self->{written} } );
}

sub wait_event {
    my ( $self, $event, @rest ) = @_;
    refuse('wait_event takes one event') if @rest;
    refuse( 'the event must be a Devmem::Event, not ' . shown($event) )
        if !blessed $event || !$event->isa('Devmem::Event');
    devmem_queue_wait_event( $self->{handle}, $event->handle ) and fail();
    $self->{written}{"@{$_}"} = $_ for $event->_written;
    return $self;
}

sub cuda_stream {
    my ($self) = @_;
    my $stream = 0;
    devmem_queue_cuda_stream( $self->{handle}, \$stream ) and fail();
    return $stream;
}

Devmem::Namespace::hide_helpers(__PACKAGE__);

1;

__END__

=head1 NAME

Devmem::Queue - enter, update, exit and copy in the background

=head1 SYNOPSIS

    use Devmem;    # and $twice, from the synopsis of Devmem

    my $queue = Devmem::Queue->new(0);
    my ( $this, $next ) = map { Devmem::Buffer->new( 1000, 8, pinned => 1 )->fill( pack 'd', $_ ) } 1, 2;

    my $arrived = $queue->enter( $this, 'to' )->record;
    $queue->enter( $next, 'to' );

    $arrived->wait;
    $twice->( $this, 1000 );    # while $next is on its way
    $queue->exit( $this, 'from' )->wait;
    print unpack( 'd', $this->read ), "\n";    # prints 2

=head1 DESCRIPTION

A queue belongs to one device, and runs its work in the order of submission. Different queues are
unordered, except by C<wait_event>. An enter maps at once and an exit unmaps at once; only the copies
happen later. Methods that submit work return the queue.

=head2 What waits

The methods of L<Devmem::Buffer> that move its bytes, such as C<read>, C<write>, C<fill> and C<update>,
first wait for the buffer's pending work. So does making a view with C<pdl>.

Kernels, addresses, existing views, and a wrapped string or ndarray itself do not. Wait before they
use bytes that pending work writes, or change bytes that it reads. Above all, do not let
C<utf8::upgrade> move a wrapped string while it has work pending: only later calls can refuse it.

There is no method for C<devmem_queue_call>, because Perl code cannot run on a queue's threads;
C<record> an event, and poll it or wait for it.

=head2 Failures

A bad argument dies at submission, and queues nothing. After a later failure the queue skips the
copies that have not begun, until C<wait> has died with that L<Devmem::Error>. Events recorded
meanwhile report it too, and so does the next synchronous call on a buffer whose work failed or was
skipped. A queue that goes out of scope with a failure that its C<wait> has not reported warns.

=head2 Lifetimes

Queues, events and buffers can end in any order. Ending a queue waits for its work, and so does
ending a buffer on wrapped or adopted memory, before that memory is released. So keep both in
variables for as long as the work should overlap your code. Storage under C<enter_onto> stays until a
queue that worked on the mapping is found to be done, by C<wait> or C<is_done>, or ends.

See also L<Devmem/THREADS AND FORK>.

=head1 METHODS

A range is in bytes, and can also be named: C<offset>, C<bytes>. With no length it runs to the end of
the buffer.

=over

=item new($device = 0)

A queue, with a thread of its own, on a device id or a L<Devmem::Device> (C<devmem_queue_create>).

=item enter($buffer, $direction, $offset, $bytes)

=item update($buffer, $direction, $offset, $bytes)

=item exit($buffer, $direction)

Like the buffer's own methods, on the queue's device (C<devmem_queue_enter>, C<devmem_queue_update>,
their C<_range> forms, and C<devmem_queue_exit>). If an exit's download fails, the device's bytes
are gone.

=item copy($target, $source, on => $place, offset => 0, from => $place, from_offset => 0, bytes => ...)

Like C<< $target->copy_from($source, ...) >> (C<devmem_queue_copy>). It is fastest when one of the
places is the queue's device.

=item prefetch($buffer, $offset, $bytes, on => $place)

Moves a range to a place, by default the queue's device, ahead of its use (C<devmem_queue_prefetch>).
For managed memory it is a hint. A tracked buffer is mapped at once and its stale bytes are fetched,
which a later L<Devmem::Access> waits for. It is C<UNSUPPORTED> for other buffers.

=item record

A L<Devmem::Event> that is done when the work submitted so far is (C<devmem_queue_record>).

=item wait_event($event)

Returns at once, holds later work back until the event is done, and takes over its failure
(C<devmem_queue_wait_event>).

=item wait($seconds = for ever)

True once the work submitted so far is done, and false if the time runs out first; 0 polls
(C<devmem_queue_wait_for>). It dies if that work failed. Perl's signal handlers run only after it
returns, so use a timeout in place of C<alarm>.

=item is_done

Whether the work submitted so far has finished, well or not (C<devmem_queue_is_done>).

=item cuda_stream

The queue's C<CUstream>, as an address (C<devmem_queue_cuda_stream>). Work that you put on it runs
between what was submitted before this call and what is submitted after it, so ask again each time.
Waits cover that work, but it keeps no buffer alive. It is C<UNSUPPORTED> without the fast path.

=item device, handle

The L<Devmem::Device>, and the C<devmem_queue *> for C code, which the Perl object still owns.

=item destroy

Waits, and ends the queue now; later calls are C<HANDLE> (C<devmem_queue_destroy>). It dies with a
failure that C<wait> has not reported, and ends the queue all the same.

=back

=cut
