package Devmem::Compat::Lifetime;

# When a buffer ends, and in what order: mappings and stored views, the death stub, the host memory.
#
# A buffer holds its stored views, so a view cannot hold the buffer. It holds an anchor instead. If
# the anchor is still alive when the object's last reference goes, the anchor takes the object
# over, and Perl calls DESTROY a second time when the last view has gone.

use 5.020;
use warnings;

use Scalar::Util qw(weaken);

use Devmem::Compat::Entries  ();
use Devmem::Compat::LateFree ();
use Devmem::Compat::Mappings ();
use Devmem::Compat::Records  qw(record_of);
use Devmem::Compat::Report   qw(DEBUG caution raise trace);

my %delayed;

sub CLONE {
    %delayed = ();
    return;
}

sub delay {
    my ($object) = @_;
    $delayed{ record_of($object)->{identifier} } = $object;
    return;
}

sub delayed_identifiers {
    return [ map { 0 + $_ } keys %delayed ];
}

# A reference that keeps the buffer's host memory valid for as long as it is held.
sub anchor {
    my ($state) = @_;
    my $anchor = $state->{anchor} // [];
    weaken( $state->{anchor} = $anchor );
    return $anchor;
}

# Dies unless the range is real and no live buffer has any of it.
sub require_unused {
    my ( $address, $size ) = @_;
    raise( HOST_MEMORY => 'the buffer has no address' ) if !$address;
    while ( my $other = Devmem::Compat::Records::overlapping( $address, $size ) ) {
        raise(
            OVERLAP => sprintf 'the %d bytes at 0x%x overlap a live buffer of %d bytes at 0x%x',
            $size, $address, @{$other}{qw(size start)}
        ) if $other->{object} || !exists $other->{object};

        # Its object has gone, through a subclass's DESTROY that never called ours.
        _unmap($other);
        Devmem::Compat::Records::remove($other);
    }
    return;
}

# Runs code that is not ours, so that its failure cannot stop the rest of the cleanup.
sub _attempt {
    my ( $what, $code, @arguments ) = @_;
    eval { $code->(@arguments); 1 } or caution( "$what failed: " . $@ =~ s/[.]?\n\z/,/r );
    return;
}

sub _unmap {
    my ($state) = @_;
    for my $id ( keys %{ $state->{entries} } ) {
        _attempt( "the exit from device $id", \&Devmem::Compat::Entries::abandon, $state, $id );
    }
    Devmem::Compat::Mappings::remove_within( @{$state}{qw(start end)} );
    return;
}

sub destroy {
    my ($object) = @_;
    my $state = record_of($object) or return;
    local ( $@, $!, $? );    ## no critic (RequireInitializationForLocalVars)
    _unmap($state);
    delete $state->{views};

    my $is_exiting = ${^GLOBAL_PHASE} eq 'DESTRUCT';
    if ( $state->{anchor} && !$is_exiting ) {
        $state->{anchor}[0] = $object;
        return;
    }

    trace( 'destroying the %d bytes at 0x%x', @{$state}{qw(size start)} ) if DEBUG;
    Devmem::Compat::Records::remove($state);
    delete $delayed{ $state->{identifier} };
    _attempt( 'the death stub', $state->{death_stub}, _obituary($state) ) if $state->{death_stub};
    return Devmem::Compat::LateFree::schedule( @{$state}{qw(free start)} )
        if $is_exiting && exists $state->{anchor};
    return _attempt( q{the allocator's free}, $state->{free}, $state->{start} );
}

sub _obituary {
    my ($state) = @_;
    return {
        buffer_address  => $state->{start},
        buffer_size     => $state->{size},
        element_size    => $state->{item_size},
        num_of_elements => $state->{count},
        identifier      => $state->{identifier},
    };
}

1;
