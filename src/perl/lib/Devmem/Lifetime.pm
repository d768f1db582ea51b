package Devmem::Lifetime;

# Ends a C buffer when the last thing that uses it has gone. Private to the distribution.
#
# C frees nothing that Perl owns, so it cannot be the one to keep such memory for a slice or a
# mapping. Each of those holds a record instead, and the C handle stays until they let go.
#
# A record is an unblessed hash, because global destruction takes objects in no order, but leaves
# plain data until they have all gone:
#   handle   the C handle, until it is destroyed
#   users    the object, its views, its slices, its open accesses and tensors, the buffers that are
#            entered onto it, and queues with work on those
#   views    how many views it and its slices have
#   root     for a slice, the record of the buffer that has the bytes
#   storage  by device id, the records that it is entered onto
#   release  code to run once the C buffer is gone
#   accesses by C handle, the states of the open accesses to it or its slices
#   exported_at  the places at which it has ever been exported as a tensor
#   shape    the type, dimensions and bad value of its elements, if it came from an ndarray or a tensor

use 5.020;
use warnings;

use Devmem::FFI  qw(devmem_buffer_destroy devmem_is_mapped);
use Scalar::Util qw(refaddr);

our $VERSION = '0.2.0';

use constant BUSY => 12;    # from devmem_status

# How many records are held as storage. Public only so that exit can read it without a call.
our $STORAGE_HOLDS = 0;

my %kept_for_scalar;
my @held_by_c;    # records that only a slice or a tensor of C code still uses

sub root {
    my ($record) = @_;
    return $record->{root} // $record;
}

sub hold {
    my ($record) = @_;
    $record->{users}++;
    return $record;
}

sub begin {
    my ( $handle, $parent ) = @_;
    return { handle => $handle, users => 1, $parent ? ( root => hold( root($parent) ) ) : () };
}

sub leave {
    my ($record) = @_;
    return if --$record->{users};

    # There is no telling when C code lets go, so each end tries two of those records again.
    return _end($record) if !@held_by_c;
    my @again = splice @held_by_c, 0, 2;
    _end($_) for @again, $record;
    return;
}

sub _end {
    my ($record) = @_;
    my $handle = delete $record->{handle};
    if ( devmem_buffer_destroy($handle) == BUSY ) {
        $record->{handle} = $handle;
        push @held_by_c, $record;
        return;
    }
    leave( delete $record->{root} ) if $record->{root};
    _drop_storage( $record, $_ ) for keys %{ $record->{storage} // {} };
    my $release = delete $record->{release} or return;
    $release->();
    return;
}

# ---- Storage under enter_onto ----

sub _drop_storage {
    my ( $root, $device ) = @_;
    my $storage = delete $root->{storage}{$device} or return;
    $STORAGE_HOLDS--;
    return leave($storage);
}

sub hold_storage {
    my ( $record, $device, $storage ) = @_;
    my $root = root($record);
    $storage = hold( root($storage) );
    _drop_storage( $root, $device );    # of a mapping that C code has ended
    $root->{storage}{$device} = $storage;
    $STORAGE_HOLDS++;
    return;
}

sub drop_unused_storage {
    my ($record) = @_;
    my $root     = root( $record // return );
    my @unused   = grep { !devmem_is_mapped( $root->{handle}, $_ ) } keys %{ $root->{storage} // {} };
    _drop_storage( $root, $_ ) for @unused;
    return;
}

# Queued work keeps a mapping on its storage even after an exit or a destroy, and until it is done C
# refuses to end adopted storage. So a queue holds the storage too, in the hash `$holds`.
sub hold_storage_for_work {
    my ( $holds, $record ) = @_;
    $holds->{ refaddr $_ } //= hold($_) for values %{ root($record)->{storage} // {} };
    return;
}

sub end_holds {
    my ($holds) = @_;
    for my $key ( keys %{$holds} ) {
        leave( delete $holds->{$key} // next );    # release code may have waited for the queue too
    }
    return;
}

# ---- Views ----

# Keeps the buffer until the scalar goes, and then runs `$at_end`, if given. An ndarray holds its data
# scalar by no Perl reference, so even global destruction cannot take the scalar before the ndarray.
sub keep_for {
    my ( $record, $scalar, $at_end ) = @_;
    $_->{views}++ for $record, $record->{root} // ();
    $kept_for_scalar{ refaddr bless $scalar } = [ hold($record), $at_end ];    ## no critic (ProhibitOneArgBless)
    return;
}

sub DESTROY {
    my ( $record, $at_end ) = @{ delete $kept_for_scalar{ refaddr $_[0] } // return };
    local ( $@, $!, $? );    ## no critic (RequireInitializationForLocalVars)
    $at_end->() if $at_end;
    $_->{views}-- for $record, $record->{root} // ();
    leave($record);
    return;
}

# A new thread gets none of its parent's buffers.
sub CLONE_SKIP { return 1 }

sub CLONE {
    %kept_for_scalar = ();
    @held_by_c       = ();
    $STORAGE_HOLDS   = 0;
    return;
}

1;
