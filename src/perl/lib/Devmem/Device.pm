package Devmem::Device;

use 5.020;
use warnings;

use overload '0+' => \&id, q{""} => \&id, bool => sub { 1 }, fallback => 1;

use Devmem::Check qw(byte_size device_id whole);
use Devmem::FFI   qw(:all);

our $VERSION = '0.1.0';

use constant NO_LIMIT => ~0;

# devmem_pool_stats after its struct_size. Every field is 64 bits wide.
my @STATISTICS = qw(
    in_use peak_in_use reserved peak_reserved largest_free_block limit idle_limit headroom mappings
    device_allocations device_frees bytes_to_device bytes_from_device
    copies_to_device copies_from_device bytes_within_device copies_within_device
);

sub new {
    my ( $class, $id ) = @_;
    $id = device_id($id);
    my $self = bless \$id, $class;
    $self->name;    # fails if there is no such device
    return $self;
}

sub id             { return ${ $_[0] } }
sub name           { return devmem_device_name( $_[0]->id )   // fail() }
sub module         { return devmem_device_module( $_[0]->id ) // fail() }
sub has_own_memory { return !!checked( \&devmem_device_has_own_memory, $_[0]->id ) }

sub is_present {
    my ( $self, $address ) = @_;
    return !!checked( \&devmem_is_present, whole( $address, 'the address' ), $self->id );
}

sub memory {
    my ($self) = @_;
    my ( $free, $total ) = ( 0, 0 );
    devmem_device_memory( $self->id, \$free, \$total ) and fail();
    return ( $free, $total );
}

sub stats {
    my ($self) = @_;
    my @fields = ( 8 * ( 1 + @STATISTICS ), (0) x @STATISTICS );
    devmem_pool_get_stats( $self->id, \@fields ) and fail();
    my %stats;
    @stats{@STATISTICS} = @fields[ 1 .. $#fields ];
    $_ = undef for grep { $_ == NO_LIMIT } @stats{qw(limit idle_limit)};
    return \%stats;
}

sub _set {
    my ( $self, $setter, $value ) = @_;
    $setter->( $self->id, $value ) and fail();
    return $self;
}

sub _limit { return defined $_[0] ? byte_size( $_[0], 'the limit' ) : NO_LIMIT }

sub bind           { return $_[0]->_set( \&devmem_device_bind, $_[1] ) }
sub set_limit      { return $_[0]->_set( \&devmem_pool_set_limit, _limit( $_[1] ) ) }
sub set_idle_limit { return $_[0]->_set( \&devmem_pool_set_idle_limit, _limit( $_[1] ) ) }
sub set_pooling    { return $_[0]->_set( \&devmem_pool_set_enabled, $_[1] ? 1 : 0 ) }
sub set_headroom { return $_[0]->_set( \&devmem_pool_set_headroom, byte_size( $_[1], 'the headroom' ) ) }
sub trim { return $_[0]->_set( \&devmem_pool_trim, byte_size( $_[1] // 0, 'the size to keep' ) ) }

1;

__END__

=head1 NAME

Devmem::Device - one device, and its pool

=head1 SYNOPSIS

    for my $device (Devmem->devices) {
        printf "%d: %s, %d bytes in use\n", $device, $device->name, $device->stats->{in_use};
    }
    Devmem->device(0)->set_limit('4G');

=head1 DESCRIPTION

Get one from L<Devmem>. It can stand wherever a device id can. A size is a number of bytes, or a
string such as C<'512M'> or C<'1.5 GiB'>. Methods that change something return the device.

=head1 METHODS

=over

=item id, name, module, has_own_memory

The OpenMP device number, the hardware's name, the module that serves it, and whether mappings there
are copies (C<devmem_device_name>, C<devmem_device_module>, C<devmem_device_has_own_memory>).

=item is_present($address)

Whether the host byte at that address is mapped here, by a buffer or by OpenMP directives
(C<devmem_is_present>).

=item memory

The free and the total bytes, as a list (C<devmem_device_memory>).

=item bind($module)

Chooses another module (C<devmem_device_bind>).

=item stats

A hash reference (C<devmem_pool_get_stats>) with C<in_use>, C<peak_in_use>, C<reserved>,
C<peak_reserved>, C<largest_free_block>, C<limit>, C<idle_limit>, C<headroom>, C<mappings>,
C<device_allocations>, C<device_frees>, C<bytes_to_device>, C<bytes_from_device>,
C<copies_to_device>, C<copies_from_device>, C<bytes_within_device> and C<copies_within_device>. An
absent limit is undef.

=item set_limit($size), set_idle_limit($size)

Cap the memory that is reserved, and the part of it that is idle; undef removes the cap
(C<devmem_pool_set_limit>, C<devmem_pool_set_idle_limit>).

=item set_headroom($size)

Sets what is left free for kernel launches (C<devmem_pool_set_headroom>).

=item set_pooling($on)

Turns the pool on or off (C<devmem_pool_set_enabled>).

=item trim($size_to_keep = 0)

Gives idle memory back to the device (C<devmem_pool_trim>).

=back

=cut
