package Devmem::Buffer::Tracking;

# The methods of Devmem::Buffer for tracked buffers. They are documented there.

use 5.020;
use warnings;

use Devmem::Access;
use Devmem::Buffer::Common qw(HANDLE RECORD only_place place_in range_in range_then_options);
use Devmem::Check          qw(PLACE_HOST WRITE device_id);
use Devmem::FFI            qw(:all);
use Devmem::Lifetime;
use Devmem::Namespace;

our $VERSION = '0.2.0';

sub is_tracked { return !!checked( \&devmem_buffer_is_tracked, $_[0][HANDLE] ) }
sub access     { return Devmem::Access->_begin(@_) }

sub stale_bytes {
    my ( $self, @rest ) = @_;
    my %option = range_then_options( 'stale_bytes', \@rest, 'on' );
    my @range  = range_in( $self, @option{qw(offset bytes)} );
    my $stale  = 0;
    devmem_stale_bytes( $self->[HANDLE], place_in( $self, \%option, 'on' ), @range, \$stale ) and fail();
    return $stale;
}

sub evict {
    my ( $self, @given ) = @_;
    my $device = device_id( only_place( 'evict', \@given, 0 ) );
    devmem_evict( $self->_handle_for_access, $device ) and fail();
    return $self->_host_changed;
}

# The host address of a range that lies in an open host access that writes, or nothing. C would
# refuse to copy there, but that access has already made the host's bytes the only current ones.
sub _address_in_host_write {
    my ( $self, $place, $offset, $bytes ) = @_;
    my @open = grep { $_->{place} == PLACE_HOST && $_->{mode} & WRITE } $self->_open_accesses;
    return if !@open || $place != PLACE_HOST || !$bytes;
    range_in( $self, $offset, $bytes );
    my $start = $self->address + $offset;
    for my $access (@open) {
        return $start if $start >= $access->{start} && $start + $bytes <= $access->{start} + $access->{size};
    }
    return;
}

# The states of the open accesses to any part of the bytes that this buffer shares with its parent.
sub _open_accesses {
    my ($self) = @_;
    return values %{ Devmem::Lifetime::root( $self->[RECORD] // return )->{accesses} // {} };
}

Devmem::Namespace::hide_helpers(__PACKAGE__);

1;
