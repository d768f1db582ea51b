package Devmem::Device;

use 5.020;
use warnings;

use overload '0+' => \&id, q{""} => \&id, bool => sub { 1 }, fallback => 1;

use Devmem::Check qw(byte_limit byte_size device_id direction_of refuse whole);
use Devmem::FFI   qw(:all);
use Devmem::Namespace;
use Devmem::Watchers;
use FFI::Platypus::Buffer qw(scalar_to_pointer);

our $VERSION = '0.2.0';

# devmem_device_properties, and its fields after struct_size.
my $PROPERTIES_LAYOUT = 'Q3 i5 x[i] Z128 Z16';
my $PROPERTIES_SIZE   = length pack "x[$PROPERTIES_LAYOUT]";
my @PROPERTIES        = qw(
    free_memory total_memory compute_major compute_minor has_own_memory has_fast_path
    has_managed_memory name pci_id
);

# devmem_pool_stats after its struct_size.
my @STATISTICS = qw(
    in_use peak_in_use reserved peak_reserved largest_free_block limit idle_limit headroom mappings
    device_allocations device_frees bytes_to_device bytes_from_device
    copies_to_device copies_from_device bytes_within_device copies_within_device evictions
);

sub _new {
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

sub available {
    my ($self) = @_;
    my $bytes = 0;
    devmem_pool_available( $self->id, \$bytes ) and fail();
    return $bytes == ~0 ? undef : $bytes;
}

sub properties {
    my ($self) = @_;
    my $struct = pack $PROPERTIES_LAYOUT, $PROPERTIES_SIZE, (0) x 7, q{}, q{};
    devmem_device_get_properties( $self->id, scalar_to_pointer($struct) ) and fail();
    my %property;
    ( undef, @property{@PROPERTIES} ) = unpack $PROPERTIES_LAYOUT, $struct;
    $property{$_} = !!$property{$_} for grep { /\Ahas_/ } @PROPERTIES;
    @property{qw(free_memory total_memory)}    = () if !$property{total_memory};
    @property{qw(compute_major compute_minor)} = () if !$property{compute_major};
    $property{pci_id} ||= undef;
    return \%property;
}

sub cuda_context {
    my ($self) = @_;
    my $context = 0;
    devmem_device_cuda_context( $self->id, \$context ) and fail();
    return $context;
}

sub stats { return statistics( \@STATISTICS, \&devmem_pool_get_stats, $_[0]->id ) }

# Calls a setter with what `$read` makes of the one argument.
sub _set {
    my ( $what, $setter, $read, $self, @given ) = @_;
    refuse("$what takes one argument") if @given != 1;
    my $total = sub { $self->properties->{total_memory} };
    $setter->( $self->id, $read->( @given, "the argument of $what", $total ) ) and fail();
    return $self;
}

sub _as_given { return $_[0] }
sub _switch   { return $_[0] ? 1 : 0 }

sub bind             { return _set( 'bind',             \&devmem_device_bind,         \&_as_given,  @_ ) }
sub set_limit        { return _set( 'set_limit',        \&devmem_pool_set_limit,      \&byte_limit, @_ ) }
sub set_idle_limit   { return _set( 'set_idle_limit',   \&devmem_pool_set_idle_limit, \&byte_limit, @_ ) }
sub set_headroom     { return _set( 'set_headroom',     \&devmem_pool_set_headroom,   \&byte_size,  @_ ) }
sub set_pool_enabled { return _set( 'set_pool_enabled', \&devmem_pool_set_enabled,    \&_switch,    @_ ) }
sub trim             { return _set( 'trim', \&devmem_pool_trim, \&byte_size, @_, @_ == 1 ? 0 : () ) }

# ---- Mapping by address ----

sub _on_range {
    my ( $what, $call, $self, @given ) = @_;
    refuse("$what takes an address, a length in bytes and a direction") if @given != 3;
    my @range = ( whole( $given[0], 'the address' ), whole( $given[1], 'the length' ) );
    $call->( @range, $self->id, direction_of( $given[2] ) ) and fail();
    Devmem::Watchers::changed(@range) if $what ne 'map' && $given[2] =~ /from/i;
    return $self;
}

sub map   { return _on_range( 'map',   \&devmem_map,   @_ ) }
sub sync  { return _on_range( 'sync',  \&devmem_sync,  @_ ) }
sub unmap { return _on_range( 'unmap', \&devmem_unmap, @_ ) }

sub _on_pointer {
    my ( $what, $call, $self, @given ) = @_;
    refuse("$what takes the address of one pointer") if @given != 1;
    $call->( whole( $given[0], "the pointer's address" ), $self->id ) and fail();
    return $self;
}

sub attach { return _on_pointer( 'attach', \&devmem_attach, @_ ) }
sub detach { return _on_pointer( 'detach', \&devmem_detach, @_ ) }

Devmem::Namespace::hide_helpers(__PACKAGE__);

1;

__END__

=head1 NAME

Devmem::Device - one device, its pool, and mappings by address

=head1 SYNOPSIS

    use Devmem;

    warn "$_: ", $_->name, "\n" for Devmem->devices;

    my $device = Devmem->device(0)->set_limit('4G');
    my $buffer = Devmem::Buffer->new( 4096, on => $device );
    print $device->stats->{in_use}, "\n";    # prints 4096

=head1 DESCRIPTION

Get a device object from C<device> or C<devices> in L<Devmem>. You can pass it wherever a device id is
accepted. The object owns nothing: settings belong to the device itself, and stay in force after the
object is destroyed.

=head1 METHODS

=over

=item id, name, module, has_own_memory

C<id> returns the OpenMP device number, and C<name> the name of the hardware (C<devmem_device_name>).
C<module> returns the name of the device module, which is the code in libdevmem that supports this kind
of device (C<devmem_device_module>). C<has_own_memory> returns whether the device keeps its mappings in
memory that is separate from the host's (C<devmem_device_has_own_memory>).

=item is_present($address)

Returns whether the host byte at that address is mapped on this device, whether by a buffer, by C<map>
or by OpenMP directives (C<devmem_is_present>).

=item available

Returns how many more bytes buffers could use on this device, or undef if no bound is known
(C<devmem_pool_available>).

=item properties

Returns a hash reference (C<devmem_device_get_properties>) with the keys C<name>, C<free_memory>,
C<total_memory>, C<compute_major>, C<compute_minor>, C<pci_id>, C<has_own_memory>, C<has_fast_path> and
C<has_managed_memory>. A value that the device does not report is undef.

=item cuda_context

Returns the C<CUcontext> that holds the device's memory, as an address (C<devmem_device_cuda_context>).
Push the context before your CUDA calls, and pop it before the next OpenMP or Devmem call. The method
dies with C<UNSUPPORTED> unless the device is an NVIDIA GPU.

=item bind($module)

Chooses the device module that serves this device, in place of the detected one (C<devmem_device_bind>).

=item stats

Returns a hash reference of the statistics of the device's pool (C<devmem_pool_get_stats>). Its keys are
C<in_use>, C<peak_in_use>, C<reserved>, C<peak_reserved>, C<largest_free_block>, C<limit>,
C<idle_limit>, C<headroom>, C<mappings>, C<device_allocations>, C<device_frees>, C<bytes_to_device>,
C<bytes_from_device>, C<copies_to_device>, C<copies_from_device>, C<bytes_within_device>,
C<copies_within_device> and C<evictions> (of tracked buffers). Where there is no limit, the value is
undef.

=item set_limit($size), set_idle_limit($size)

C<set_limit> limits the memory that the pool reserves on the device (C<devmem_pool_set_limit>).
C<set_idle_limit> limits the part of that memory that is idle, and kept only for reuse
(C<devmem_pool_set_idle_limit>). Passing undef removes the limit.

=item set_headroom($size)

Sets how much device memory is left free for kernel launches (C<devmem_pool_set_headroom>).

=item set_pool_enabled($on)

Turns the pool on or off (C<devmem_pool_set_enabled>).

=item trim($size_to_keep = 0)

Frees the pool's idle memory until at most C<$size_to_keep> remains (C<devmem_pool_trim>).

=back

=head1 MAPPING BY ADDRESS

These methods are for memory that belongs to C code. C<map>, C<sync> and C<unmap> do the work of
C<target enter data>, C<target update> and C<target exit data>. They use the same OpenMP reference
counts as the directives in kernels and libraries. So a mapping that a method has made can be ended by a
directive, and the other way round.

    $device->map( $address, 8 * $n, 'to' );
    $solve->( $address, $n ) for 1 .. 100;    # its map(tofrom: x[0:n]) now copies nothing
    $device->unmap( $address, 8 * $n, 'from' );

Only the first map and the last unmap copy any bytes. Mapping or unmapping a range that lies inside a
mapping changes the reference count of that whole mapping. Bytes that a buffer has entered have no
reference count, so mapping and unmapping them copies nothing. A call on an empty range does nothing,
and nor does a call on a device with no memory of its own. F<devmem/map.h> has the full rules.

Devmem cannot check an address. A mapping does not keep its memory alive, and does not end by itself, so
unmap the memory before it is freed or moved. Perl can move strings and ndarrays, so use C<wrap> and
C<enter> for those instead. To use mapped bytes in copies, fills and queues, C<borrow> them as a
L<Devmem::Buffer>.

=over

=item map($address, $bytes, $direction)

Maps the bytes on the device (C<devmem_map>). If a mapping already contains them, it only adds a
reference to that mapping. The directions C<to> and C<tofrom> upload a new mapping, and C<alloc> does
not. The method dies with C<OVERLAP> if some of the bytes are mapped but they are not all in one
mapping.

=item sync($address, $bytes, $direction)

Copies mapped bytes C<to> or C<from> the device, after any queued work on them has finished
(C<devmem_sync>). It dies with C<NOT_MAPPED> if the bytes are not mapped, and with C<RANGE> if they are
not all in one mapping.

=item unmap($address, $bytes, $direction)

Removes one reference from the mapping that contains the bytes, and ends the mapping if that was the
last (C<devmem_unmap>). When the mapping ends, the directions C<from> and C<tofrom> download the given
bytes, and C<release> does not. C<delete> ends the mapping at once, whatever its count, and copies
nothing.

The method fails in the same ways as C<sync>. C<delete> also dies with C<UNSUPPORTED> for bytes that a
buffer has entered, and for a C<declare target> variable.

=item attach($pointer_address), detach($pointer_address)

C<attach> makes the device's copy of a pointer point to the device's copy of its data, and C<detach>
undoes one attachment (C<devmem_attach>, C<devmem_detach>). Pass the address of the pointer itself,
which is the address of its struct plus its offset. C<sync> and C<unmap> never overwrite an attached
pointer, on the host or on the device.

    # struct vector { size_t n; double *v; }, where v is $data
    $device->map( $vector, 16, 'to' )->map( $data, 8 * $n, 'to' )->attach( $vector + 8 );

Both methods die with C<NOT_MAPPED> if the pointer is not mapped. So does C<attach> if the pointer's
data is not mapped, and C<detach> if the pointer is not attached. C<attach> dies with C<BUSY> if the
pointer is still attached to other data. A NULL pointer is left as it is.

=back

=cut
