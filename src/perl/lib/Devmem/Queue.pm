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

A queue runs copies in the background. It belongs to one device, and runs its work in the order of
submission. Work on different queues runs in no fixed order, unless you use C<wait_event>. An enter maps
at once and an exit unmaps at once; only the copies happen later. Methods that submit work return the
queue.

=head2 What waits for a queue

The methods of L<Devmem::Buffer> that copy its bytes, such as C<read>, C<write>, C<fill> and C<update>,
first wait for the buffer's pending work. So does creating a view with C<pdl>.

Kernels do not wait. Nor does code that uses an address, an existing view, or a wrapped string or
ndarray directly. So wait for pending work yourself before such code uses bytes that the work writes, or
changes bytes that it reads. Above all, do not let C<utf8::upgrade> move a wrapped string while it has
work pending. Later calls notice that the string has moved, but work that is already queued cannot.

There is no method for C<devmem_queue_call>, because Perl code cannot run on a queue's threads. Instead,
C<record> an event, and poll it or wait for it.

=head2 Failures

A method with a bad argument dies at once, and queues nothing. If queued work fails later, the queue
skips the copies that have not begun, until C<wait> has died with that L<Devmem::Error>. Events that are
recorded in the meantime report the failure too. So does the next synchronous call on a buffer whose
work failed or was skipped. If a queue goes out of scope with a failure that its C<wait> has not
reported, it warns.

=head2 Lifetimes

Queues, events and buffers can be destroyed in any order. Destroying a queue waits for its work.
Destroying a buffer that uses wrapped or adopted memory waits for that buffer's work, before the memory
is released. So keep the queue and such buffers in variables for as long as the work should overlap your
own code.

If a queue has worked on a mapping that C<enter_onto> made, the mapping's storage stays alive until
C<wait> or C<is_done> finds that the queue is done, or until the queue is destroyed.

See also L<Devmem/THREADS AND FORK>.

=head1 METHODS

A range is in bytes, and can also be passed as the options C<offset> and C<bytes>. A range with no
length runs to the end of the buffer.

=over

=item new($device = 0)

Creates a queue for a device id or a L<Devmem::Device> (C<devmem_queue_create>). The queue has a thread
of its own.

=item enter($buffer, $direction, $offset, $bytes)

=item update($buffer, $direction, $offset, $bytes)

=item exit($buffer, $direction)

These work like the buffer's methods of the same names, on the queue's device, but queue the copy
(C<devmem_queue_enter>, C<devmem_queue_update>, their C<_range> forms, and C<devmem_queue_exit>). If the
download of an exit fails, the device's bytes are lost.

=item copy($target, $source, on => $place, offset => 0, from => $place, from_offset => 0, bytes => ...)

Queues the copy that C<< $target->copy_from($source, ...) >> would make (C<devmem_queue_copy>). It is
fastest when one of the two places is the queue's device.

=item prefetch($buffer, $offset, $bytes, on => $place)

Queues the move of a range to a place, ahead of its use there (C<devmem_queue_prefetch>). The place
defaults to the queue's device. For managed memory this is only a hint. A tracked buffer is mapped at
once, and the queue fetches its stale bytes; a later L<Devmem::Access> waits for that fetch. For any
other buffer the method dies with C<UNSUPPORTED>.

=item record

Returns a L<Devmem::Event> that is done when the work submitted so far has finished
(C<devmem_queue_record>).

=item wait_event($event)

Makes the queue's later work wait until the event is done (C<devmem_queue_wait_event>). The method
itself returns at once. If the work before the event failed, that becomes a failure of this queue too.

=item wait($seconds = for ever)

Waits for the work submitted so far (C<devmem_queue_wait_for>). It returns true once that work is done,
and false if the time runs out first. A time of 0 polls the queue. It dies if the work failed. Perl's
signal handlers run only after the method returns, so use a timeout instead of C<alarm>.

=item is_done

Returns whether the work submitted so far has finished, successfully or not (C<devmem_queue_is_done>).

=item cuda_stream

Returns the queue's C<CUstream>, as an address (C<devmem_queue_cuda_stream>). Work that you put on the
stream runs after everything that was submitted before this call, and before everything that is
submitted after it. So call the method again each time that you have work to add. Waits on the queue
include your work, but your work keeps no buffer alive. The method dies with C<UNSUPPORTED> unless
Devmem is calling the CUDA driver directly (the C<fast_path> setting of L<Devmem>).

=item device, handle

C<device> returns the queue's L<Devmem::Device>. C<handle> returns the C<devmem_queue *> for C code, and
the Perl object still owns it.

=item destroy

Waits for the queue's work, and destroys the queue now (C<devmem_queue_destroy>). Later calls on it die
with C<HANDLE>. If there is a failure that C<wait> has not reported, the method dies with that failure,
but still destroys the queue.

=back

=cut
