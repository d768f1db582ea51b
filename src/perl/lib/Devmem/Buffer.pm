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

A buffer is a block of memory that you map on devices, and whose copies you control. The
L<Devmem/GENERAL RULES> apply.

When the last reference to a buffer has gone, and so have all its views and slices, the buffer is
unmapped from every device. Nothing is copied back. So keep a mapped buffer in a variable, even if it
only wraps an ndarray.

=head2 Places

A I<place> is a device id, a L<Devmem::Device> or C<'host'>. An ordinary buffer has bytes on the host,
and on each device where it is mapped. A I<device-only> buffer has bytes on one device and nowhere else.
Asking for its host address dies with C<UNSUPPORTED>, and so do its C<pdl>, C<enter>, C<update> and
C<exit> methods. A kernel must name its pointer in C<is_device_ptr> (L<Devmem::Kernel/Buffers>).

A buffer's I<own place> is its device if it is device-only, and otherwise the host. The options C<on>
and C<from> default to the buffer's own place. Where a method shows a positional C<$device> or
C<$place>, you can also pass that as the option C<on>. A method dies with C<NOT_MAPPED> if you name a
device that the buffer is not on, and with C<RANGE> if the bytes are outside the buffer or its mapped
range.

=head2 Pinned and managed memory

C<new>, C<from_bytes>, C<wrap>, C<wrap_address> and C<borrow> take C<< pinned => 1 >>. This pins
(page-locks) the host bytes, so that copies run at the full speed of the link and can overlap kernels
(C<DEVMEM_PINNED>). If the bytes cannot be pinned, you get an ordinary buffer, and C<is_pinned> returns
false. Pinning counts as a device call.

In a program that forks, pin only the buffers that C<new> and C<from_bytes> create. A child must not use
pinned bytes, and Perl itself may touch a wrapped string or ndarray in the child.

C<new> and C<from_bytes> take C<< managed => 1 >>. This allocates managed memory, whose one address
works both on the host and on a device (C<DEVMEM_MANAGED>). That device is the one that C<on> names, or
else OpenMP's default device. The buffer's own place is the host. The constructor dies with
C<UNSUPPORTED> if the device has no managed memory.

C<clone> takes C<pinned>, C<managed> and C<tracked> too. A clone inherits none of them from the
original.

=head1 CONSTRUCTORS

Each constructor takes the option C<name>. Errors and logs then refer to the buffer by that name.

=over

=item new($count, $element_size = 1, on => 'host', uninitialized => 0)

Creates a buffer of zeroed, 64-byte aligned memory (C<devmem_buffer_create_on>). If C<on> names a
device, the buffer is device-only and 256-byte aligned, and comes from the device's pool.

=item from_bytes($string, on => 'host', element_size => 1)

Creates a buffer that holds a copy of the string (C<devmem_buffer_create_from>).

=item wrap(\$string, element_size => 1, read_only => 0)

Creates a buffer that uses the string's own bytes, without copying them. Downloads change the string.
Perl treats the string as read-only until the buffer is destroyed, because an assignment could move its
bytes. To change it, use L</write>. C<utf8::upgrade> can still move the bytes. If it does, the buffer
refuses to touch the string from then on, and you must not use the buffer's views.

=item wrap($ndarray, read_only => 0)

Creates a buffer that uses the ndarray's own storage, without copying it. The ndarray can be
memory-mapped, a view, or a slice whose elements are contiguous. If it is mapped from a read-only file,
the buffer is read-only. See L</NDARRAYS>.

=item wrap_address($address, $count, $element_size = 1, read_only => 0, on_release => sub { ... })

Creates a buffer that uses host memory which other code has allocated (C<devmem_buffer_wrap>,
C<devmem_buffer_wrap_const>). C<on_release> is called with the address once the buffer and its slices
have been destroyed and the memory is unmapped.

=item adopt($address, $count, $element_size = 1, on => $device, on_release => sub { ... })

Creates a device-only buffer that uses device memory which other code has allocated
(C<devmem_buffer_adopt>). C<on> is required. Devmem cannot check the address or the size. C<on_release>
is called with the address once the buffer and its slices have been destroyed, and any mapping that
C<enter_onto> made onto it has ended. Without C<on_release>, you must keep the memory alive that long
yourself.

=item borrow($address, $count, $element_size = 1, on => 0, on_release => sub { ... })

Creates a buffer for host bytes that are already mapped on a device, by a directive or by
L<Devmem::Device/MAPPING BY ADDRESS> (C<devmem_buffer_borrow>). Updates, copies, fills, queues and
tensors can then use the device's copy. The buffer's own place is the host, so name the device when you
want that copy, as in C<< read(on => 0) >>.

C<borrow> dies with C<NOT_MAPPED> if the bytes are not mapped, and with C<RANGE> if they are not all in
one mapping. It dies with C<ALREADY_MAPPED> if another buffer has entered the bytes; take a slice of
that buffer instead.

A borrowed buffer holds no reference to the mapping, so either one can end before the other. If the
mapping ends first, the buffer's calls on that device die with C<NOT_MAPPED> until the bytes are mapped
again. C<enter> and C<exit> on that device die with C<UNSUPPORTED>.

Before a directive ends the mapping, wait for the buffer's queued work. Before the mapping ends in any
way, destroy the tensors that were exported from the buffer. C<on_release> is called with the address
once the buffer and its slices have been destroyed.

=back

These two methods create a buffer from an existing one:

=over

=item slice($offset = 0, $bytes = the rest)

Returns a buffer for part of this one, without copying (C<devmem_buffer_slice>). A slice works wherever
a buffer does. The arguments can also be passed as the options C<offset> and C<bytes>. The slice shares
its parent's bytes, and the parent's one mapping on each device. It keeps both alive even if the parent
is destroyed, along with any string, ndarray or other memory that the parent wraps.

Entering a slice maps the slice's range. Exiting through a slice that does not cover the whole mapping
dies with C<RANGE>. A slice has its parent's element size if it consists of whole elements, and
otherwise an element size of 1.

=item clone(on => $place, from => $place)

Returns an independent copy of the buffer (C<devmem_buffer_clone>). The copy is created at the place
C<on>, and holds the bytes that this buffer has at the place C<from>. C<< clone(on => 'host') >> reads a
device-only buffer back.

=back

=head1 ENTER, UPDATE, EXIT

The device defaults to 0. The arguments after the direction can also be passed as the options C<on>,
C<offset> and C<bytes>. A range with no length runs to the end of the buffer.

=over

=item enter($direction, $device, $offset, $bytes)

Maps the buffer, or one range of it, on the device (C<devmem_enter>, C<devmem_enter_range>). The
directions C<to> and C<tofrom> upload the bytes, and C<alloc> does not.

=item update($direction, $device, $offset, $bytes)

Copies all the mapped bytes, or one range of them, C<to> or C<from> the device (C<devmem_update>,
C<devmem_update_range>).

=item exit($direction, $device)

Unmaps the buffer from the device (C<devmem_exit>). The directions C<from> and C<tofrom> download the
bytes first, and C<release> and C<delete> do not.

=item enter_onto($storage, $direction)

Maps the buffer onto existing device memory, instead of allocating some (C<devmem_enter_onto>).
C<$storage> is a device-only buffer or a slice of one. The buffer is entered on the device of
C<$storage>, and the first bytes of C<$storage> become its device copy. The direction C<alloc> leaves
those bytes as they are. An ordinary C<exit> ends the mapping, and the storage stays alive until then.
On a device with no memory of its own, the storage is not touched.

=item update_rect($direction, extent => [...], pitches => [...], offset => 0, on => 0)

Copies a rectangle of the buffer to or from the device (C<devmem_update_rect>). See L</RECTANGLES>.

=item is_mapped($device), mapped_range($device), device_pointer($device, $offset)

C<is_mapped> returns whether the buffer is mapped on the device. C<mapped_range> returns the offset and
the length of the mapped range. C<device_pointer> returns the device address of the byte at C<$offset>.

=back

=head1 READING, WRITING AND COPYING

Each of these methods first waits for the buffer's work on any L<Devmem::Queue>, and is complete when it
returns. A method that writes changes the bytes at one place only.

=over

=item read($offset = 0, $bytes = the rest, on => $place)

Returns a copy of the bytes as a string, which the C library fills directly (C<devmem_read>). Here and
in C<fill>, the range can also be passed as the options C<offset> and C<bytes>.

=item write

    $buffer->write($offset, $string, on => $place);

Copies the string into the buffer (C<devmem_write>).

=item fill($pattern, $offset = 0, $bytes = the rest, on => $place)

Fills the range with repeats of a string of bytes, such as C<"\0"> or C<pack('d', 1)> (C<devmem_fill>).
The length of the pattern must divide the length of the range. With C<on>, you can clear a mapped
buffer's copy on a device without uploading the range.

=item copy_from($source, on => $place, offset => 0, from => $place, from_offset => 0, bytes => ...)

Copies bytes from C<$source> into this buffer, between any two places (C<devmem_copy>). C<on> and
C<offset> describe the destination, and C<from> and C<from_offset> describe the source. C<bytes>
defaults to the rest of the source. The source may be this same buffer, and the ranges may overlap.

=item copy_rect_from($source, extent => [...], pitches => [...], from_pitches => [...])

Copies a rectangle from C<$source> into this buffer (C<devmem_copy_rect>). See L</RECTANGLES>. C<on>,
C<offset>, C<from> and C<from_offset> are as for C<copy_from>.

=back

=head1 NDARRAYS

A I<view> is an ndarray that the C<pdl> method creates on a buffer's host bytes
(L</WHERE THE BYTES ARE>). Views and wrapped ndarrays are ordinary ndarrays, which can be sliced,
assigned to and saved. However, PDL refuses to change their type or their number of elements. For a
wrapped ndarray, that restriction ends when all the buffers that wrap it have been destroyed.

When a method changes the host's bytes, the effect on an ndarray is that of C<.=>. So slices and other
children that were made earlier show the new values. For work on a queue, they do so once you have
waited for the work. Devmem cannot see changes that C code makes through an address or a tensor.

A buffer remembers the type and the dimensions of the ndarray or tensor that it came from, and passes
them on to C<clone>, C<pdl> and C<to_dlpack>. A slice of whole elements keeps only the type, and so does
a resized buffer.

PDL stores a bad element as the number C<< $x->badvalue >>, and devices and tensors see just that
number. If the ndarray had its bad flag set when it was wrapped, views of the same type get that flag
and that bad value. The element then counts as bad in those views too.

Devmem relies on the internals of PDL 2.081 to 2.100, and checks them when it first meets an ndarray. It
also replaces C<PDL::get_dataref> with a version that handles Devmem's own ndarrays, because PDL 2.081
would otherwise refuse to save them.

=head1 TRACKED BUFFERS

C<new>, C<from_bytes>, C<wrap> and C<wrap_address> take C<< tracked => 1 >>, for a host buffer that is
not managed (C<DEVMEM_TRACKED>). Devmem then copies the buffer's bytes as they are needed, and you do
not call C<enter>, C<update> or C<exit>. L<Devmem::Access> has the rules, including those for views and
wrapped ndarrays. In these methods, a range can also be passed as the options C<offset> and C<bytes>.

=over

=item access($mode, $offset = 0, $bytes = the rest, on => 'host', sub { my ($access) = @_; ... })

Begins an access in the mode C<read>, C<write> or C<read_write>, and runs the block inside it
(C<devmem_access_begin>). The block is called in the caller's context, and C<access> returns its values.
The access ends however the block is left. If there is no block, the method returns the open
L<Devmem::Access>.

The method dies with C<UNSUPPORTED> if the buffer is not tracked, with C<DIRECTION> if the access would
write to a read-only buffer, and with C<DEVICE_MEMORY> if the buffer does not fit even after others are
evicted.

=item stale_bytes($offset = 0, $bytes = the rest, on => 'host')

Returns how many bytes of the range a read at that place would have to fetch (C<devmem_stale_bytes>).

=item evict($device = 0)

Removes the buffer from the device, if it is there, after copying back the bytes that are current only
on that device (C<devmem_evict>). It dies with C<BUSY> while an access is open there.

=item is_tracked

Returns whether the buffer is tracked (C<devmem_buffer_is_tracked>).

=back

=head1 RECTANGLES

C<extent> has 1 to 8 entries, innermost first: the number of I<bytes> in a row, the number of rows, the
number of planes, and so on.

The source and the destination each have an offset, which is that of the rectangle's first byte. Each
may also have pitches, one fewer than the entries of C<extent>. The pitches are the distances in bytes
from one row to the next, from one plane to the next, and so on. Without pitches there are no gaps. Rows
that are contiguous in both the source and the destination are sent as one copy.

    # 3 columns and 2 rows, from column 4 and row 1 of a grid that is 10 doubles wide
    $tile->copy_rect_from( $grid,
        extent       => [ 3 * 8, 2 ],
        from_offset  => ( 1 * 10 + 4 ) * 8,
        from_pitches => [ 10 * 8 ],
    );

=head1 WHERE THE BYTES ARE

=over

=item place

Returns the buffer's own place, which is a device id or C<'host'> (C<devmem_buffer_place>). Compare it
with C<eq>.

=item address($place = 'host')

Returns the address of the buffer's first byte at a place (C<devmem_buffer_address>). All of the
buffer's bytes must be at that place. A kernel on a mapped buffer takes the host address. The default is
the host even for a device-only buffer, so you get a device address only by asking for one, as in
C<< $buffer->address($buffer->place) >>.

=item find

    my ( $buffer, $offset ) = Devmem::Buffer->find( $address, on => 'host' );

Returns the buffer that contains the address at its own place, and in list context the offset too
(C<devmem_buffer_find>). If several buffers contain the address it returns the smallest, and it never
returns a slice. It returns nothing if there is no such buffer, or if this thread has no Perl object for
it. To ask whether an address is mapped, use C<is_present> in L<Devmem::Device>.

=item pdl(type => 'byte', dims => [...], offset => 0)

Returns a I<view>, which is an ndarray that uses the buffer's host bytes without copying them. C<type>
is any PDL type, such as C<'long'> or C<< $x->type >>. Without C<dims>, the view has one dimension and
covers the rest of the buffer. If you give no options at all, the view has the type and the dimensions
that the buffer remembers, if any (L</NDARRAYS>).

The view and its slices keep the buffer alive. Assign to a view with C<.=>. Creating a view waits for
the buffer's queued work, but using the view later does not. For a device-only buffer, use
C<< clone(on => 'host')->pdl(...) >>.

=back

=head1 OTHER METHODS

=over

=item size, count, element_size, is_read_only, is_pinned, is_managed, name, set_name($name)

C<size> returns the size in bytes, C<count> the number of elements, and C<element_size> the bytes in one
element. The C<is_> methods return whether the buffer is of that kind. C<name> returns the name that
errors and logs use, and C<set_name> changes it.

=item resize($count)

Changes the number of elements (C<devmem_buffer_resize>). The elements that remain keep their contents
on the host and on each device, new bytes are zero, and every address changes. It dies with
C<UNSUPPORTED> for a slice and for wrapped or adopted memory. It dies with C<BUSY> while the buffer has
a view, a slice or a tensor, or is the buffer or the storage of an C<enter_onto>.

=item handle

Returns the C<devmem_buffer *>, for C code. The Perl object still owns it. If C code makes a slice of
wrapped or adopted memory, and that slice outlives the buffer, the memory is not released when the slice
is destroyed. Devmem releases it later, when it next destroys other buffers.

=item to_dlpack, from_dlpack, dlpack_device

Share bytes with other libraries, with no copy. See L<Devmem::Tensor>.

=item destroy

Destroys the buffer now. Later calls on it die with C<HANDLE>. Its bytes stay alive for as long as a
slice, a tensor, an open access or a mapping from C<enter_onto> uses them. The method dies with C<BUSY>
while the buffer or a slice of it has a view.

=back

=cut
