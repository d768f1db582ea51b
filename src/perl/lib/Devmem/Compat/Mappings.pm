package Devmem::Compat::Mappings;

# OpenMP's view of devmem mappings: found by host address, and reference-counted. device_movement
# and the per-device functions both go through here, so that each sees what the other has mapped.
#
# A mapping has `start`, `end`, `id`, `references`, and the `handle` of a C buffer on exactly those
# bytes. A bare handle, unlike a Devmem::Buffer, lasts through global destruction and works in a
# new thread. The library checks it, so one that another thread has destroyed does no harm.

use 5.020;
use warnings;

use Devmem::Compat::Ranges ();
use Devmem::Compat::Report qw(raise);
use Devmem::FFI            qw(:all);

use constant { TO => 1, FROM => 2, ALLOC => 4, RELEASE => 5 };    # from devmem_direction

my %on_device;

sub is_live {
    my ($mapping) = @_;
    return !!devmem_buffer_size( $mapping->{handle} );
}

sub _find {
    my ( $id, $address, $bytes ) = @_;
    my $table = $on_device{$id} // [];
    while ( my $mapping = Devmem::Compat::Ranges::find( $table, $address, $address + $bytes ) ) {
        return $mapping if is_live($mapping);
        Devmem::Compat::Ranges::remove( $table, $mapping );
    }
    return;
}

sub _require_inside {
    my ( $status, $mapping, $address, $bytes ) = @_;
    return if $address >= $mapping->{start} && $address + $bytes <= $mapping->{end};
    return raise(
        $status => sprintf
            'the %d bytes at 0x%x reach outside the %d bytes at 0x%x that are mapped on device %d',
        $bytes, $address, $mapping->{end} - $mapping->{start}, @{$mapping}{qw(start id)}
    );
}

sub _remove {
    my ($mapping) = @_;
    Devmem::Compat::Ranges::remove( $on_device{ $mapping->{id} }, $mapping );
    devmem_buffer_destroy( $mapping->{handle} );
    return;
}

# The mapping that has some of the bytes.
sub lookup {
    my ( $id, $address, $bytes ) = @_;
    return _find( $id, $address, $bytes ) // raise(
        NOT_MAPPED => sprintf 'the %d bytes at 0x%x are not mapped on device %d; enter them first',
        $bytes, $address, $id
    );
}

# Maps the bytes. If they are mapped already, adds a reference and copies nothing.
sub enter {
    my ( $id, $direction, $address, $bytes ) = @_;
    if ( my $mapping = _find( $id, $address, $bytes ) ) {
        _require_inside( OVERLAP => $mapping, $address, $bytes );
        $mapping->{references}++;
        return $mapping;
    }

    my $handle = 0;
    devmem_buffer_wrap( $address, $bytes, 1, 0, \$handle ) and fail();
    if ( devmem_enter( $handle, $id, $direction eq 'alloc' ? ALLOC : TO ) ) {
        devmem_buffer_destroy($handle);    # succeeds, so the last error stays
        fail();
    }
    my $mapping =
        { id => $id, start => $address, end => $address + $bytes, handle => $handle, references => 1 };
    Devmem::Compat::Ranges::insert( $on_device{$id} //= [], $mapping );
    return $mapping;
}

sub update {
    my ( $mapping, $direction, $address, $bytes ) = @_;
    return if !$bytes;
    _require_inside( RANGE => $mapping, $address, $bytes );
    devmem_update_range(
        @{$mapping}{qw(handle id)},
        $direction eq 'to' ? TO : FROM,
        $address - $mapping->{start}, $bytes
    ) and fail();
    return;
}

# Drops a reference, or all of them. The last one copies back the given bytes only, if the
# direction asks for a copy, and then removes the whole mapping.
sub leave {
    my ( $mapping, $direction, $address, $bytes ) = @_;
    my $copies = $direction eq 'from' || $direction eq 'tofrom';
    _require_inside( RANGE => $mapping, $address, $bytes ) if $copies && $bytes;
    if ( $direction ne 'delete' && $mapping->{references} > 1 ) {
        $mapping->{references}--;
        return;
    }
    update( $mapping, 'from', $address, $bytes ) if $copies;
    devmem_exit( @{$mapping}{qw(handle id)}, RELEASE ) and fail();
    return _remove($mapping);
}

# Removes every mapping of host memory that is about to be freed. Works in a forked child too.
sub remove_within {
    my ( $start, $end ) = @_;
    for my $id ( keys %on_device ) {
        while ( my $mapping = _find( $id, $start, $end - $start ) ) {
            _remove($mapping);
        }
    }
    return;
}

1;
