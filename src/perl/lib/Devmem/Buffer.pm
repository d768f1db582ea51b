package Devmem::Buffer;

# The object itself: its life, its properties and its views. Each other job is a parent class.

use 5.020;
use warnings;

use parent qw(
    Devmem::Buffer::Mapping Devmem::Buffer::Copy Devmem::Buffer::Creation Devmem::Buffer::Tracking
    Devmem::Buffer::DLPack
);

use Devmem::Buffer::Common qw(HANDLE RECORD only_place own_place range_in);
use Devmem::Buffer::Registry;
use Devmem::Check qw(PLACE_HOST name_bytes options place_id refuse whole);
use Devmem::FFI   qw(:all);
use Devmem::Lifetime;
use Devmem::Namespace;
use Devmem::Watchers;

our $VERSION = '0.2.0';

# ---- Beginning and ending ----

# Makes the object of a new handle. It may have a `name`, a `parent` record, a `shape` and `release` code.
sub _own {
    my ( $class, $handle, %with ) = @_;
    my $self = bless [ $handle, Devmem::Lifetime::begin( $handle, $with{parent} ) ], $class;
    Devmem::Buffer::Registry::add( $handle, $self );
    $self->set_name( $with{name} ) if defined $with{name};
    $self->[RECORD]{shape} = $with{shape} if $with{shape};

    # Last, since a constructor that dies takes nothing over.
    $self->[RECORD]{release} = $with{release} if $with{release};
    return $self;
}

sub _disown {
    my ($self) = @_;
    my $record = $self->[RECORD] or return;
    $self->[RECORD] = undef;
    Devmem::Buffer::Registry::remove( $self->[HANDLE] );
    return Devmem::Lifetime::leave($record);
}

sub _need_no_views {
    my ( $self, $advice ) = @_;
    return if !$self->[RECORD] || !$self->[RECORD]{views};
    Devmem::Error->throw(
        BUSY => "the buffer or a slice of it has PDL views, which would be left dangling; $advice" );
}

sub _destroyed_handle {
    my $handle = 0;
    devmem_buffer_wrap( undef, 0, 1, 0, \$handle ) or devmem_buffer_destroy($handle);
    return $handle;
}

sub destroy {
    my ($self) = @_;
    my $record = $self->[RECORD] or return;
    $self->_need_no_views('let go of them first, or just let go of the buffer');
    _disown($self);

    # A slice or a mapping keeps the real handle valid, so this object gets one that C refuses.
    state $destroyed;
    $self->[HANDLE] = $destroyed ||= _destroyed_handle() if $record->{handle};
    return;
}

sub DESTROY {
    local ( $@, $!, $? );    ## no critic (RequireInitializationForLocalVars)
    _disown( $_[0] );
    return;
}

sub CLONE_SKIP { return 1 }

# A deep copy would be a second owner of the handle.
sub STORABLE_freeze { return refuse('a buffer cannot be stored or cloned; store what read gives') }

# ---- Properties ----

sub handle       { return $_[0][HANDLE] }
sub size         { return checked( \&devmem_buffer_size,           $_[0][HANDLE] ) }
sub count        { return checked( \&devmem_buffer_count,          $_[0][HANDLE] ) }
sub element_size { return checked( \&devmem_buffer_element_size,   $_[0][HANDLE] ) }
sub is_read_only { return !!checked( \&devmem_buffer_is_read_only, $_[0][HANDLE] ) }
sub is_pinned    { return !!checked( \&devmem_buffer_is_pinned,    $_[0][HANDLE] ) }
sub is_managed   { return !!checked( \&devmem_buffer_is_managed,   $_[0][HANDLE] ) }

# The type, dims and bad value that it has from an ndarray or a tensor. Any of them may be missing.
sub _shape { return ( $_[0][RECORD] // {} )->{shape} // {} }

sub name {
    my $name = devmem_buffer_name( $_[0][HANDLE] ) // fail();
    utf8::decode($name);
    return $name;
}

sub set_name {
    my ( $self, $name ) = @_;
    devmem_buffer_set_name( $self->[HANDLE], name_bytes($name) ) and fail();
    return $self;
}

sub resize {
    my ( $self, $count ) = @_;
    refuse('resize takes a number of elements') if @_ != 2;
    $count = whole( $count, 'the count' );
    $self->_need_no_views('let go of them before resizing it');
    my $size = $self->size;
    devmem_buffer_resize( $self->[HANDLE], $count ) and fail();
    $self->[RECORD]{shape} &&= { %{ $self->_shape }, dims => undef } if $self->size != $size;
    return $self;
}

# ---- Where the bytes are ----

# The handle for a call that reaches the bytes. A subclass that must check first overrides this,
# and enter, update and exit, which have no time to call it.
sub _handle_for_access { return $_[0][HANDLE] }

# The same for an exit, which reaches the bytes only in some directions.
sub _handle_for_exit { return $_[0][HANDLE] }

# The address and the size of a range of its host bytes, by default all, if an ndarray might be there.
sub _watched_range {
    my ( $self, $offset, $bytes ) = @_;
    return if !$Devmem::Watchers::COUNT || own_place($self) != PLACE_HOST;
    return ( devmem_buffer_data( $self->[HANDLE] ) + ( $offset // 0 ), $bytes // $self->size );
}

# Every method that changes host bytes calls this afterwards, and returns what it returns.
sub _host_changed {
    my ( $self, @range ) = @_;
    Devmem::Watchers::changed( $self->_watched_range(@range) );
    return $self;
}

sub place {
    my $place = own_place( $_[0] );
    return $place == PLACE_HOST ? 'host' : $place;
}

sub address {
    my ( $self, @place ) = @_;
    return checked( \&devmem_buffer_data, $self->_handle_for_access ) if !@place;
    my $place   = place_id( only_place( 'address', \@place, 'host' ) );
    my $address = 0;
    devmem_buffer_address( $self->_handle_for_access, $place, \$address ) and fail();
    return $address;
}

sub find {
    my ( undef, $address, @rest ) = @_;
    my %option = ( on => 'host', options( 'find', \@rest, 'on' ) );
    my ( $handle, $offset ) = ( 0, 0 );
    devmem_buffer_find( whole( $address, 'the address' ), place_id( $option{on} ), \$handle, \$offset )
        and fail();
    my $buffer = Devmem::Buffer::Registry::object_of($handle) // return;
    return wantarray ? ( $buffer, $offset ) : $buffer;
}

sub pdl {
    my ( $self, @rest ) = @_;
    my %option = options( 'pdl', \@rest, qw(dims offset type) );
    if ( $self->is_read_only ) {
        Devmem::Error->throw(
            DIRECTION => 'the buffer is read-only, so it has no view: PDL cannot be kept from writing' );
    }
    my ( $offset, $bytes ) = range_in( $self, $option{offset} );
    my $address = $self->address + $offset;
    $self->read( 0, 0 );    # waits for pending work
    require Devmem::PDL;
    my %shape = %{ $self->_shape };
    if ( grep { defined } values %option ) {
        delete $shape{bad} if lc( $option{type} // 'byte' ) ne ( $shape{type} // q{} );
        @shape{qw(type dims)} = @option{qw(type dims)};
    }
    $shape{type} //= 'byte';
    return Devmem::PDL::view( $self->[RECORD], $address, $bytes, \%shape );
}

Devmem::Namespace::hide_helpers(__PACKAGE__);

1;

__END__

=head1 NAME

Devmem::Buffer - bytes on the host or a device, and copies between them

=head1 SYNOPSIS

    use Devmem;    # and $twice, from the synopsis of Devmem

    my $buffer = Devmem::Buffer->new( 1000, 8, name => 'positions' );
    my $x      = $buffer->pdl( type => 'double' );
    $x .= 1;

    $buffer->enter('to');
    $twice->( $buffer, 1000 );
    $buffer->update( 'from', 0, 800, 80 );    # 80 bytes at offset 800, from device 0
    $buffer->exit('release');
    print $x->slice('99:100'), "\n";          # prints [1 2]

    my $table = Devmem::Buffer->from_bytes( pack( 'd*', 1 .. 100 ), on => 0 );    # device-only
    $table->slice( 0, 80 )->fill( pack 'd', 0 );
    $buffer->copy_from( $table, offset => 800 );
    print $x->slice('109:110'), "\n";         # prints [0 11]

=head1 DESCRIPTION

L<Devmem/GENERAL RULES> apply. When the last reference to a buffer and the last of its views and slices
have gone, it is unmapped everywhere, and nothing is copied back. So keep a mapped buffer in a variable,
even if it only wraps an ndarray.

=head2 Places

A I<place> is a device id, a L<Devmem::Device> or C<'host'>. An ordinary buffer has bytes on the host,
and on each device where it is mapped. A I<device-only> buffer has them on one device and nowhere
else: its host address, C<pdl>, C<enter>, C<update> and C<exit> are C<UNSUPPORTED>, and a kernel must
name its pointer in C<is_device_ptr> (L<Devmem::Kernel/Buffers>).

A buffer's I<own> place is its device if it is device-only, and otherwise the host. The options C<on>
and C<from> of a method default to that. Where a method shows a bare C<$device> or C<$place>, that can
also be named C<on>. Naming a device that the buffer is not on is C<NOT_MAPPED>, and bytes outside the
buffer or its mapped range are C<RANGE>.

=head2 Pinned and managed memory

C<new>, C<from_bytes>, C<wrap>, C<wrap_address> and C<borrow> take C<< pinned => 1 >>, which
page-locks the host bytes so that copies run at the link's speed and can overlap kernels
(C<DEVMEM_PINNED>). Where that cannot be done the buffer is an ordinary one, and C<is_pinned> is
false. Pinning counts as a device call. In a program that forks, pin only what C<new> and
C<from_bytes> make: a child must not use pinned bytes, and Perl itself may touch a string or an
ndarray.

C<new> and C<from_bytes> take C<< managed => 1 >>, for one address that the host shares with the device
that C<on> names, or with OpenMP's default device (C<DEVMEM_MANAGED>). Its own place is the host. It
is C<UNSUPPORTED> where the device has no such memory.

C<clone> takes C<pinned>, C<managed> and C<tracked> too, and inherits none of them.

=head1 CONSTRUCTORS

Each takes the option C<name>, which then appears in errors and logs.

=over

=item new($count, $element_size = 1, on => 'host', uninitialized => 0)

Zeroed, 64-byte aligned memory. On a device it is device-only, 256-byte aligned, and comes from the
pool (C<devmem_buffer_create_on>).

=item from_bytes($string, on => 'host', element_size => 1)

A copy of the string (C<devmem_buffer_create_from>).

=item wrap(\$string, element_size => 1, read_only => 0)

The string's own bytes, with no copy. Downloads change the string. To Perl it is read-only until the
buffer ends, since an assignment could move it; use L</write>. C<utf8::upgrade> moves it all the
same, after which the buffer refuses to touch it, and its views must not be used.

=item wrap($ndarray, read_only => 0)

The ndarray's own storage, with no copy. It can be a memory-mapped ndarray, a view, or a slice whose
elements are contiguous. A read-only file makes the buffer read-only. See L</NDARRAYS>.

=item wrap_address($address, $count, $element_size = 1, read_only => 0, on_release => sub { ... })

Memory from elsewhere (C<devmem_buffer_wrap>, C<devmem_buffer_wrap_const>). C<on_release> is called
with the address once the buffer and its slices have ended and it is unmapped.

=item adopt($address, $count, $element_size = 1, on => $device, on_release => sub { ... })

A device-only buffer on device memory from elsewhere (C<devmem_buffer_adopt>). C<on> is required, and
nothing can check the address or the size. C<on_release> is called with the address once the buffer,
its slices and any mapping onto it have ended. Without it, keep the memory that long yourself.

=item borrow($address, $count, $element_size = 1, on => 0, on_release => sub { ... })

A buffer on host bytes that a directive, or L<Devmem::Device/MAPPING BY ADDRESS>, has mapped on a device
(C<devmem_buffer_borrow>). Updates, copies, fills, queues and tensors can then use the device's copy.
Its own place is the host, so name the device: C<< read(on => 0) >>. It is C<NOT_MAPPED> if the bytes
are not mapped, and C<RANGE> if they are not all in one mapping. Bytes that a buffer has entered are
C<ALREADY_MAPPED>: take a slice of that buffer.

It holds no reference to the mapping, which outlasts it or ends without it. In the second case its
calls on that device are C<NOT_MAPPED> until the bytes are mapped again. C<enter> and C<exit> there are
C<UNSUPPORTED>. Wait for its queued work before a directive ends the mapping, and end its tensors before
anything does. C<on_release> is called with the address once the buffer and its slices have ended.

=back

These two are methods of a buffer:

=over

=item slice($offset = 0, $bytes = the rest)

A buffer on part of this one, with no copy, which works wherever a buffer does
(C<devmem_buffer_slice>). The arguments can also be named C<offset> and C<bytes>. It shares its
parent's bytes and its one mapping on each device, and keeps both alive, with any string, ndarray or
other memory that is wrapped, even if the parent is destroyed.

Entering a slice maps its range. An exit through one that does not cover the mapping is C<RANGE>. It
has its parent's element size if it is made of whole elements, and otherwise 1.

=item clone(on => $place, from => $place)

An independent buffer C<on> a place, with the bytes that this one has at C<from>
(C<devmem_buffer_clone>). C<< clone(on => 'host') >> reads a device-only buffer back.

=back

=head1 ENTER, UPDATE, EXIT

The device defaults to 0. The arguments after the direction can also be named: C<on>, C<offset>,
C<bytes>. A range with no length runs to the end of the buffer.

=over

=item enter($direction, $device, $offset, $bytes)

Maps the buffer, or one range of it. C<to> and C<tofrom> upload; C<alloc> does not
(C<devmem_enter>, C<devmem_enter_range>).

=item update($direction, $device, $offset, $bytes)

Copies C<to> or C<from> the device: all that is mapped, or one range of that (C<devmem_update>,
C<devmem_update_range>).

=item exit($direction, $device)

Unmaps. C<from> and C<tofrom> download first; C<release> and C<delete> do not (C<devmem_exit>).

=item enter_onto($storage, $direction)

Enters the buffer on the device of C<$storage>, a device-only buffer or a slice of one, whose first
bytes become the device's copy (C<devmem_enter_onto>). C<alloc> leaves them as they are. An ordinary
C<exit> ends the mapping, which keeps the storage alive until then. Where the device has no memory of
its own, the storage is not touched.

=item update_rect($direction, extent => [...], pitches => [...], offset => 0, on => 0)

Updates a rectangle, as L</RECTANGLES> describes it (C<devmem_update_rect>).

=item is_mapped($device), mapped_range($device), device_pointer($device, $offset)

Whether it is mapped; the mapped offset and length; and a byte's address on the device.

=back

=head1 READING, WRITING AND COPYING

Each of these is complete when it returns, and changes the bytes at one place only. It first waits
for the buffer's work on any L<Devmem::Queue>.

=over

=item read($offset = 0, $bytes = the rest, on => $place)

A copy, as a string, which C fills directly (C<devmem_read>). Here and in C<fill>, the range can also
be named: C<offset>, C<bytes>.

=item write

    $buffer->write($offset, $string, on => $place);

Copies the string in (C<devmem_write>).

=item fill($pattern, $offset = 0, $bytes = the rest, on => $place)

Repeats a string of bytes, such as C<"\0"> or C<pack('d', 1)>, whose length must divide the range's
(C<devmem_fill>). With C<on>, it clears a mapped buffer's copy on a device with no transfer.

=item copy_from($source, on => $place, offset => 0, from => $place, from_offset => 0, bytes => ...)

Copies from a buffer, which may be this one, between any two places (C<devmem_copy>). C<from> and
C<from_offset> describe the source, and C<bytes> defaults to the rest of it. The ranges may overlap.

=item copy_rect_from($source, extent => [...], pitches => [...], from_pitches => [...])

Copies a rectangle (C<devmem_copy_rect>). C<on>, C<offset>, C<from> and C<from_offset> are as for
C<copy_from>.

=back

=head1 NDARRAYS

A wrapped ndarray and a view (L</WHERE THE BYTES ARE>) are ordinary ndarrays, which can be sliced,
assigned to and saved. PDL refuses to change their type or their number of elements, but a wrapped one
is free again once its buffers have ended.

When a method changes the host's bytes, it acts on them as C<.=> does, so slices and other children that
were made earlier show the new values. For work on a queue that holds once you have waited for it.
Devmem cannot see changes that C code makes through an address or a tensor.

A buffer remembers the type and the dimensions of its ndarray or tensor, and passes them on to C<clone>,
C<pdl> and C<to_dlpack>. A slice of whole elements, or a resized buffer, keeps only the type.

A bad element is stored as the number C<< $x->badvalue >>, and devices and tensors see just that number.
If the ndarray had its bad flag set when it was wrapped, views of the same type get that flag and that
bad value, so the element is bad again there.

Devmem knows the internals of PDL 2.081 to 2.100, and checks them when it first meets an ndarray. It also
replaces C<PDL::get_dataref> with a version that answers for its own ndarrays, since PDL 2.081 would
refuse to save them.

=head1 TRACKED BUFFERS

C<new>, C<from_bytes>, C<wrap> and C<wrap_address> take C<< tracked => 1 >> for a host buffer that is
not managed (C<DEVMEM_TRACKED>). Devmem then moves its bytes as they are needed, in place of C<enter>,
C<update> and C<exit>. L<Devmem::Access> has the rules, with those for views and wrapped ndarrays.
A range can also be named: C<offset>, C<bytes>.

=over

=item access($mode, $offset = 0, $bytes = the rest, on => 'host', sub { my ($access) = @_; ... })

Runs the block inside a C<read>, C<write> or C<read_write> access, in the caller's context, and returns
its values (C<devmem_access_begin>). The access ends however the block is left. With no block it returns
the open L<Devmem::Access>.

It is C<UNSUPPORTED> if the buffer is not tracked, C<DIRECTION> if it would write to a read-only one,
and C<DEVICE_MEMORY> if the buffer does not fit even after eviction.

=item stale_bytes($offset = 0, $bytes = the rest, on => 'host')

How many bytes of the range a read at the place would fetch (C<devmem_stale_bytes>).

=item evict($device = 0)

Takes the buffer off the device, if it is there, and writes back what only that device holds
(C<devmem_evict>). It is C<BUSY> while an access is open there.

=item is_tracked

Whether it is tracked (C<devmem_buffer_is_tracked>).

=back

=head1 RECTANGLES

C<extent> has 1 to 8 entries, innermost first: the I<bytes> in a row, the number of rows, the number
of planes, and so on. A side's offset is that of the rectangle's first byte. Its pitches, one fewer
than the entries of C<extent>, are the bytes from one row to the next, from one plane to the next, and
so on; without them it has no gaps. Rows that are contiguous on both sides go as one copy.

    # 3 columns and 2 rows, from column 4 and row 1 of a grid that is 10 doubles wide
    $tile->copy_rect_from( $grid,
        extent       => [ 3 * 8, 2 ],
        from_offset  => ( 1 * 10 + 4 ) * 8,
        from_pitches => [ 10 * 8 ],
    );

=head1 WHERE THE BYTES ARE

=over

=item place

The buffer's own place: a device id, or C<'host'> (C<devmem_buffer_place>). Compare it with C<eq>.

=item address($place = 'host')

The address of the first byte at a place, which must have all the bytes (C<devmem_buffer_address>).
The host address is the pointer that a kernel on a mapped buffer takes. A device address is only
given when you ask for one, as in C<< $buffer->address($buffer->place) >>.

=item find

    my ( $buffer, $offset ) = Devmem::Buffer->find( $address, on => 'host' );

The buffer whose own bytes hold the address, and in list context the offset too
(C<devmem_buffer_find>). Of several it is the smallest, and never a slice. It returns nothing if there
is none, or if this thread has no object for it. To ask whether an address is mapped, use
C<is_present> of L<Devmem::Device>.

=item pdl(type => 'byte', dims => [...], offset => 0)

A I<view>: an ndarray on the buffer's host bytes, with no copy. With no options at all, it has the type
and the dimensions that the buffer remembers, if any (L</NDARRAYS>). C<type> is any PDL type, such as
C<'long'> or C<< $x->type >>. Without C<dims>, the view has one dimension and covers the rest of the
buffer. It and its
slices keep the buffer alive. Assign to it with C<.=>. Making it waits for the buffer's queued work;
using it later does not. For a device-only buffer, use C<< clone(on => 'host')->pdl(...) >>.

=back

=head1 OTHER METHODS

=over

=item size, count, element_size, is_read_only, is_pinned, is_managed, name, set_name($name)

=item resize($count)

Changes the number of elements (C<devmem_buffer_resize>). What remains keeps its contents on the host
and on each device, new bytes are zero, and every address changes. It is C<UNSUPPORTED> for a slice
and for wrapped or adopted memory, and C<BUSY> while there is a view, a slice or a tensor, or on
either side of an C<enter_onto>.

=item handle

The C<devmem_buffer *>, for C code. The Perl object still owns it. If a slice that C makes of
wrapped or adopted memory outlives the buffer, that memory is released later, as other buffers end.

=item to_dlpack, from_dlpack, dlpack_device

Share bytes with other libraries, with no copy. See L<Devmem::Tensor>.

=item destroy

Ends the buffer now; later calls are C<HANDLE>. Its bytes stay for as long as a slice, a tensor, an
open access or a mapping onto it uses them. It is C<BUSY> while it or a slice of it has a view.

=back

=cut
