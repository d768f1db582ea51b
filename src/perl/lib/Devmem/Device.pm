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
    $setter->( $self->id, $read->( @given, "the argument of $what" ) ) and fail();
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

Get one from L<Devmem>. It can stand wherever a device id can. It owns nothing: settings belong to the
device, and outlast the object.

=head1 METHODS

=over

=item id, name, module, has_own_memory

The OpenMP device number, the hardware's name, the module that serves it, and whether mappings there
are copies (C<devmem_device_name>, C<devmem_device_module>, C<devmem_device_has_own_memory>).

=item is_present($address)

Whether the host byte at that address is mapped here, by a buffer, by C<map> or by OpenMP directives
(C<devmem_is_present>).

=item available

How many more bytes buffers could take here, or undef if nothing is known to bound that
(C<devmem_pool_available>).

=item properties

A hash reference (C<devmem_device_get_properties>) with C<name>, C<free_memory>, C<total_memory>,
C<compute_major>, C<compute_minor>, C<pci_id>, C<has_own_memory>, C<has_fast_path> and
C<has_managed_memory>. What the device does not report is undef.

=item cuda_context

The C<CUcontext> that holds the device's memory, as an address (C<devmem_device_cuda_context>). Push
it round your CUDA calls, and pop it before the next OpenMP or Devmem call. It is C<UNSUPPORTED> on
anything but an NVIDIA GPU.

=item bind($module)

Chooses another module (C<devmem_device_bind>).

=item stats

A hash reference (C<devmem_pool_get_stats>) with C<in_use>, C<peak_in_use>, C<reserved>,
C<peak_reserved>, C<largest_free_block>, C<limit>, C<idle_limit>, C<headroom>, C<mappings>,
C<device_allocations>, C<device_frees>, C<bytes_to_device>, C<bytes_from_device>,
C<copies_to_device>, C<copies_from_device>, C<bytes_within_device>, C<copies_within_device> and
C<evictions> (of tracked buffers). An absent limit is undef.

=item set_limit($size), set_idle_limit($size)

Cap the memory that is reserved, and the part of it that is idle; undef removes the cap
(C<devmem_pool_set_limit>, C<devmem_pool_set_idle_limit>).

=item set_headroom($size)

Sets what is left free for kernel launches (C<devmem_pool_set_headroom>).

=item set_pool_enabled($on)

Turns the pool on or off (C<devmem_pool_set_enabled>).

=item trim($size_to_keep = 0)

Gives idle memory back to the device (C<devmem_pool_trim>).

=back

=head1 MAPPING BY ADDRESS

For memory that belongs to C code. C<map>, C<sync> and C<unmap> are C<target enter data>,
C<target update> and C<target exit data>. They share OpenMP's reference counts with the directives of
kernels and libraries, so either may make a mapping and either may end it.

    $device->map( $address, 8 * $n, 'to' );
    $solve->( $address, $n ) for 1 .. 100;    # its map(tofrom: x[0:n]) now copies nothing
    $device->unmap( $address, 8 * $n, 'from' );

Only the first map and the last unmap copy, and a range inside a mapping counts for all of it. What a
buffer has entered is not counted, so there they copy nothing. An empty range does nothing, nor does
any range on a device with no memory of its own. F<devmem/map.h> has the full rules.

Nothing can check an address, and a mapping neither keeps its memory alive nor ends by itself: unmap
before the memory is freed or moved. Perl moves strings and ndarrays, so C<wrap> and C<enter> those.
L<Devmem::Buffer> can C<borrow> mapped bytes, for copies, fills and queues.

=over

=item map($address, $bytes, $direction)

Adds a reference to the mapping that holds the bytes, or else maps them (C<devmem_map>). C<to> and
C<tofrom> upload a new mapping; C<alloc> does not. It is C<OVERLAP> if some of the bytes are mapped
but they are not all in one mapping.

=item sync($address, $bytes, $direction)

Copies mapped bytes C<to> or C<from> the device, after any queued work on them (C<devmem_sync>). It is
C<NOT_MAPPED> if they are not mapped, and C<RANGE> if they are not all in one mapping.

=item unmap($address, $bytes, $direction)

Takes a reference away, and ends the mapping with its last (C<devmem_unmap>). C<from> and C<tofrom>
then download these bytes, and C<release> does not. C<delete> ends it at once, and copies nothing.

It fails like C<sync>. It is C<UNSUPPORTED> to C<delete> what a buffer has entered or a
C<declare target> variable.

=item attach($pointer_address), detach($pointer_address)

C<attach> makes the device's copy of a pointer point to the device's copy of its data, and C<detach>
undoes one attachment (C<devmem_attach>, C<devmem_detach>). Give the pointer's own address: that of
its struct, plus its offset. No C<sync> or C<unmap> changes an attached pointer, on either side.

    # struct vector { size_t n; double *v; }, where v is $data
    $device->map( $vector, 16, 'to' )->map( $data, 8 * $n, 'to' )->attach( $vector + 8 );

It is C<NOT_MAPPED> unless both the pointer and its data are mapped, or to detach what is not attached,
and C<BUSY> if the pointer is still attached to other data. A NULL pointer is left as it is.

=back

=cut
