package Devmem::Event;

use 5.020;
use warnings;

use Devmem::Check qw(refuse timeout);
use Devmem::FFI   qw(:all);
use Devmem::Namespace;
use Devmem::Watchers;

our $VERSION = '0.2.0';

# `@written` are the host ranges that the work before it changes, each as [address, bytes].
sub _own {
    my ( $class, $handle, @written ) = @_;
    return bless { handle => $handle, written => \@written }, $class;
}

sub _written { return @{ $_[0]{written} } }

sub _note_done {
    my ( $self, $is_done ) = @_;
    Devmem::Watchers::changed( @{$_} ) for $is_done ? splice @{ $self->{written} } : ();
    return !!$is_done;
}

sub handle  { return $_[0]{handle} }
sub is_done { return $_[0]->_note_done( checked( \&devmem_event_is_done, $_[0]{handle} ) ) }

sub wait {
    my ( $self, @timeout ) = @_;
    return $self->_note_done( finished( devmem_event_wait_for( $self->{handle}, timeout(@timeout) ) ) );
}

sub destroy {
    my ($self) = @_;
    devmem_event_destroy( $self->{handle} ) if !$self->{has_ended}++;
    return;
}

sub DESTROY {
    local $!;    ## no critic (RequireInitializationForLocalVars)
    return $_[0]->destroy;
}

sub CLONE_SKIP { return 1 }

sub STORABLE_freeze { return refuse('an event cannot be stored or cloned') }

Devmem::Namespace::hide_helpers(__PACKAGE__);

1;

__END__

=head1 NAME

Devmem::Event - a marker for a point in a queue's work

=head1 SYNOPSIS

    use Devmem;

    my $buffer = Devmem::Buffer->from_bytes('abcd');
    my $table  = Devmem::Buffer->new( 4, on => 0 );
    my ( $uploads, $copies ) = map { Devmem::Queue->new(0) } 1, 2;

    my $uploaded = $uploads->enter( $buffer, 'to' )->record;
    $copies->wait_event($uploaded)->copy( $table, $buffer, from => 0 );
    warn "still uploading\n" until $uploaded->wait(0.5);
    print $table->read, "\n";    # prints abcd

=head1 DESCRIPTION

The C<record> method of a L<Devmem::Queue> creates an event. The event is done when all the work that
was submitted before it has finished. It may outlive its queue.

=head1 METHODS

=over

=item wait($seconds = for ever)

Waits for the event (C<devmem_event_wait_for>). It returns true once the event is done, and false if the
time runs out first. A time of 0 polls the event. If the work before the event failed, every call of
this method dies. The queue also keeps that failure, until the queue's own C<wait> reports it.

=item is_done

Returns whether the work before the event has finished, successfully or not (C<devmem_event_is_done>).

=item handle

Returns the C<devmem_event *>, for C code. The Perl object still owns it.

=item destroy

Destroys the event now, without waiting for it (C<devmem_event_destroy>). Later calls on it die with
C<HANDLE>. Queues that were told to wait for the event still do so.

=back

=cut
