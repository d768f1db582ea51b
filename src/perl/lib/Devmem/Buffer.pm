package Devmem::Buffer;

use 5.020;
use warnings;

use Devmem::Check qw(bytes_of device_id options refuse shown whole);
use Devmem::FFI   qw(:all);
use Devmem::Lifetime;
use Devmem::Pin;
use FFI::Platypus::Buffer qw(buffer_to_scalar scalar_to_buffer);
use FFI::Platypus::Memory qw(memcpy);
use Scalar::Util          qw(blessed);

our $VERSION = '0.1.0';

use constant { HANDLE => 0, RECORD => 1, UNINITIALIZED => 1, TO => 1, FROM => 2 };

my %DIRECTION = ( to => TO, from => FROM, tofrom => 3, alloc => 4, release => 5, delete => 6 );

# For the hot methods, one look-up both checks a usual id and converts it.
my %USUAL_DEVICE = map { $_ => $_ + 0 } 0 .. 63;

# ---- Making and ending ----

sub _adopt {
    my ( $class, $handle, $name, $release ) = @_;
    my $self = bless [ $handle, Devmem::Lifetime::begin($handle) ], $class;
    $self->set_name($name) if defined $name;
    $self->[RECORD]{release} = $release;    # last, since a constructor that dies takes nothing over
    return $self;
}

sub new {
    my ( $class, $count, @rest ) = @_;
    my $element_size = @rest % 2 ? shift @rest : 1;
    my %option       = options( 'new', \@rest, qw(name uninitialized) );
    my $handle       = 0;
    devmem_buffer_create(
        whole( $count,        'the count' ),
        whole( $element_size, 'the element size' ),
        $option{uninitialized} ? UNINITIALIZED : 0, \$handle
    ) and fail();
    return $class->_adopt( $handle, $option{name} );
}

sub _elements_in {
    my ( $bytes, $element_size ) = @_;
    $element_size = whole( $element_size // 1, 'element_size' );
    refuse("$bytes bytes are no whole number of elements of $element_size bytes")
        if $element_size == 0 || $bytes % $element_size;
    return ( $bytes / $element_size, $element_size );
}

sub from_bytes {
    my ( $class, undef, @rest ) = @_;
    my $bytes  = bytes_of( \$_[1], 'the contents' );
    my %option = options( 'from_bytes', \@rest, qw(element_size name) );
    my $self   = $class->new(
        _elements_in( length ${$bytes}, $option{element_size} ),
        name          => $option{name},
        uninitialized => 1
    );
    return $self->write( 0, ${$bytes} );
}

sub _wrap_address {
    my ( $class, $address, $count, $element_size, $option, $release ) = @_;
    my $wrap   = $option->{read_only} ? \&devmem_buffer_wrap_const : \&devmem_buffer_wrap;
    my $handle = 0;
    $wrap->( $address, $count, $element_size, 0, \$handle ) and fail();
    return $class->_adopt( $handle, $option->{name}, $release );
}

sub wrap_address {
    my ( $class, $address, $count, @rest ) = @_;
    my $element_size = @rest % 2 ? shift @rest : 1;
    my %option       = options( 'wrap_address', \@rest, qw(name on_release read_only) );
    my $callback     = $option{on_release};
    refuse('on_release must be a code reference') if defined $callback && ref $callback ne 'CODE';
    $address = whole( $address, 'the address' );
    return $class->_wrap_address(
        $address,
        whole( $count,        'the count' ),
        whole( $element_size, 'the element size' ),
        \%option, $callback && sub { $callback->($address) }
    );
}

sub wrap {
    my ( $class, $data, @rest ) = @_;
    if ( blessed $data && $data->isa('PDL') ) {
        my %option = options( 'wrap', \@rest, qw(name read_only) );
        require Devmem::PDL;
        my ( $address, $count, $element_size, $release ) = Devmem::PDL::pin($data);
        return $class->_wrap_address( $address, $count, $element_size, \%option, $release );
    }
    if ( ref $data ne 'SCALAR' ) {
        refuse( 'wrap takes a reference to a string, or an ndarray, not ' . shown($data) );
    }
    require Devmem::Buffer::String;
    return Devmem::Buffer::String->wrap_string( $data,
        options( 'wrap', \@rest, qw(element_size name read_only) ) );
}

sub destroy {
    my ($self) = @_;
    my $record = $self->[RECORD] or return;
    if ( $record->{users} > 1 ) {
        Devmem::Error->throw( BUSY => 'the buffer has PDL views, which would be left dangling; '
                . 'let go of them first, or just let go of the buffer' );
    }
    $self->[RECORD] = undef;
    Devmem::Lifetime::leave($record);
    return;
}

sub DESTROY {
    my $record = $_[0][RECORD] or return;
    $_[0][RECORD] = undef;
    local ( $@, $!, $? );    ## no critic (RequireInitializationForLocalVars)
    Devmem::Lifetime::leave($record);
    return;
}

sub CLONE_SKIP { return 1 }

# A deep copy would be a second owner of the handle.
sub STORABLE_freeze { return refuse('a buffer cannot be stored or cloned; store what read gives') }

# ---- Properties ----

sub handle       { return $_[0][HANDLE] }
sub address      { return checked( \&devmem_buffer_data,           $_[0][HANDLE] ) }
sub size         { return checked( \&devmem_buffer_size,           $_[0][HANDLE] ) }
sub count        { return checked( \&devmem_buffer_count,          $_[0][HANDLE] ) }
sub element_size { return checked( \&devmem_buffer_element_size,   $_[0][HANDLE] ) }
sub is_read_only { return !!checked( \&devmem_buffer_is_read_only, $_[0][HANDLE] ) }

sub name {
    my $name = devmem_buffer_name( $_[0][HANDLE] ) // fail();
    utf8::decode($name);
    return $name;
}

sub set_name {
    my ( $self, $name ) = @_;
    $name = defined $name ? "$name" : q{};
    refuse('a name cannot hold a NUL character') if $name =~ /\0/;
    utf8::encode($name);
    devmem_buffer_set_name( $self->[HANDLE], $name ) and fail();
    return $self;
}

# ---- The host's bytes ----

# Gives the address of a range, and its length, which is the rest of the buffer if undefined.
sub _locate {
    my ( $self, $offset, $bytes ) = @_;
    my $size = $self->size;
    $offset = whole( $offset // 0, 'the offset' );
    $bytes  = defined $bytes ? whole( $bytes, 'the length' ) : $offset < $size ? $size - $offset : 0;
    if ( $offset > $size || $bytes > $size - $offset ) {
        Devmem::Error->throw(
            RANGE => "$bytes bytes at offset $offset reach past the end of a buffer of $size bytes" );
    }
    return ( $self->address + $offset, $bytes );
}

sub _need_writable {
    my ( $self, $consequence ) = @_;
    return if !$self->is_read_only;
    Devmem::Error->throw( DIRECTION => "the buffer is read-only, so $consequence" );
}

sub read {
    my ( $self, @range ) = @_;
    refuse('read takes an offset and a length') if @range > 2;
    my ( $address, $bytes ) = $self->_locate(@range);
    return $bytes ? buffer_to_scalar( $address, $bytes ) : q{};
}

sub write {
    my ( $self, $offset ) = @_;
    refuse('write takes an offset and a string') if @_ != 3 || !defined $offset;
    my $contents = bytes_of( \$_[2], 'the contents' );
    $self->_need_writable('it cannot be written');
    my ( $from, $bytes ) = scalar_to_buffer( ${$contents} );
    my ($to) = $self->_locate( $offset, $bytes );
    memcpy( $to, $from, $bytes ) if $bytes;
    return $self;
}

sub pdl {
    my ( $self, @rest ) = @_;
    my %option = options( 'pdl', \@rest, qw(dims offset type) );
    $self->_need_writable('it has no view: PDL cannot be kept from writing');
    my @place = $self->_locate( $option{offset} );
    require Devmem::PDL;
    return Devmem::PDL::view( $self->[RECORD], @place, $option{type} // 'byte', $option{dims} );
}

# ---- Enter, update, exit ----

sub _direction {
    my ($name) = @_;
    return $DIRECTION{ lc( $name // q{} ) } // Devmem::Error->throw( DIRECTION => shown($name)
            . ' is no direction; they are to, from, tofrom, alloc, release and delete' );
}

# Reads (device, offset, bytes), by position or by name. Gives the device, and the range if any.
sub _where {
    my ( $self, $what, $given, @names ) = @_;
    my $by_name = @{$given} > 1 && ( $given->[0] // q{} ) =~ /\A[[:alpha:]_]/;
    my %where;
    if ($by_name) {
        %where = options( $what, $given, @names );
    }
    else {
        refuse( "$what takes a direction, then at most: " . join ', ', @names ) if @{$given} > @names;
        @where{ @names[ 0 .. $#{$given} ] } = @{$given};
    }
    my $device = exists $where{device} ? device_id( $where{device} ) : 0;
    return $device if !exists $where{offset} && !exists $where{bytes};
    my $offset = exists $where{offset} ? whole( $where{offset}, 'the offset' ) : 0;
    return ( $device, $offset, whole( $where{bytes}, 'the length' ) ) if exists $where{bytes};
    my $size = $self->size;
    return ( $device, $offset, $offset < $size ? $size - $offset : 0 );
}

sub _move {
    my ( $what, $whole, $ranged, $self, $direction, @given ) = @_;
    $direction = _direction($direction);
    my ( $device, @range ) = $self->_where( $what, \@given, 'device', $ranged ? qw(offset bytes) : () );
    ( @range ? $ranged : $whole )->( $self->[HANDLE], $device, $direction, @range ) and fail();
    return $self;
}

sub _enter  { return _move( 'enter',  \&devmem_enter,  \&devmem_enter_range,  @_ ) }
sub _update { return _move( 'update', \&devmem_update, \&devmem_update_range, @_ ) }
sub _exit   { return _move( 'exit',   \&devmem_exit,   undef,                 @_ ) }

# The usual arguments take the fewest operations, and anything else leaves for the general path.
## no critic (ProhibitNoWarnings, RequireFinalReturn)
no warnings 'uninitialized';

sub enter {
    devmem_enter(
        $_[0][HANDLE],
        @_ == 3 ? $USUAL_DEVICE{ $_[2] } // ( return &_enter ) : @_ == 2 ? 0 : ( return &_enter ),
        $_[1] eq 'to' ? TO : $DIRECTION{ $_[1] } // ( return &_enter )
    ) ? fail() : $_[0];
}

sub update {
    devmem_update(
        $_[0][HANDLE],
        @_ == 3 ? $USUAL_DEVICE{ $_[2] } // ( return &_update ) : @_ == 2 ? 0 : ( return &_update ),
        $_[1] eq 'to' ? TO : $DIRECTION{ $_[1] } // ( return &_update )
    ) ? fail() : $_[0];
}

sub exit {
    devmem_exit(
        $_[0][HANDLE],
        @_ == 3 ? $USUAL_DEVICE{ $_[2] } // ( return &_exit ) : @_ == 2 ? 0 : ( return &_exit ),
        $_[1] eq 'from' ? FROM : $DIRECTION{ $_[1] } // ( return &_exit )
    ) ? fail() : $_[0];
}

use warnings;
## use critic

sub is_mapped {
    my ( $self, @given ) = @_;
    my ($device) = $self->_where( 'is_mapped', \@given, 'device' );
    return !!checked( \&devmem_is_mapped, $self->[HANDLE], $device );
}

sub mapped_range {
    my ( $self, @given ) = @_;
    my ($device) = $self->_where( 'mapped_range', \@given, 'device' );
    my ( $offset, $bytes ) = ( 0, 0 );
    devmem_mapped_range( $self->[HANDLE], $device, \$offset, \$bytes ) and fail();
    return ( $offset, $bytes );
}

sub device_pointer {
    my ( $self,   @given )  = @_;
    my ( $device, $offset ) = $self->_where( 'device_pointer', \@given, qw(device offset) );
    my $address = 0;
    devmem_device_pointer( $self->[HANDLE], $device, $offset // 0, \$address ) and fail();
    return $address;
}

1;

__END__

=head1 NAME

Devmem::Buffer - bytes on the host, and their copies on devices

=head1 SYNOPSIS

    use Devmem;

    my $buffer = Devmem::Buffer->new( 1000, 8, name => 'positions' );
    my $x      = $buffer->pdl( type => 'double' );
    $x .= 1;

    $buffer->enter('to');
    $kernel->( $buffer, 1000 );
    $buffer->update( 'from', 0, 800, 80 );    # 80 bytes at offset 800, from device 0
    $buffer->exit('release');

=head1 DESCRIPTION

Offsets and lengths are in bytes. Methods that change something return the buffer. When the last
reference to a buffer and the last of its views have gone, it is unmapped everywhere, and nothing is
copied back.

=head1 CONSTRUCTORS

Each takes the option C<name>, which then appears in errors and logs.

=over

=item new($count, $element_size = 1, uninitialized => 0)

Zeroed, 64-byte aligned memory (C<devmem_buffer_create>).

=item from_bytes($string, element_size => 1)

A copy of the string.

=item wrap(\$string, element_size => 1, read_only => 0)

The string's own bytes, with no copy. Downloads change the string. To Perl it is read-only until the
buffer ends, since an assignment could move it; use L</write>. C<utf8::upgrade> moves it all the
same, after which the buffer refuses to touch it, and its views must not be used.

=item wrap($ndarray, read_only => 0)

The ndarray's own storage, with no copy. It stays an ordinary ndarray, except that PDL will never
again change its number of elements or its type. A slice has no storage and is refused; slices I<of>
a wrapped ndarray work. Those that PDL caches, such as C<index>, do not notice a download, so make
them afterwards.

=item wrap_address($address, $count, $element_size = 1, read_only => 0, on_release => sub { ... })

Memory from elsewhere (C<devmem_buffer_wrap>, C<devmem_buffer_wrap_const>). C<on_release> is called
with the address once the buffer has ended and is unmapped.

=back

=head1 ENTER, UPDATE, EXIT

The device defaults to 0. The arguments after the direction can also be named: C<device>, C<offset>,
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

=item is_mapped($device), mapped_range($device), device_pointer($device, $offset)

Whether it is mapped; the mapped offset and length; and a byte's address on the device.

=back

=head1 THE HOST'S BYTES

=over

=item read($offset = 0, $bytes = the rest)

A copy, as a string.

=item write

    $buffer->write($offset, $string);

=item pdl(type => 'byte', dims => [...], offset => 0)

An ndarray on the buffer's bytes, with no copy, of any PDL type. Without C<dims> it has one dimension
and covers the rest of the buffer. It and its slices keep the buffer alive. Assign to it with C<.=>.

=item address

The host address, which is the pointer that a kernel takes.

=back

=head1 OTHER METHODS

=over

=item size, count, element_size, is_read_only, name, set_name($name)

=item handle

The C<devmem_buffer *>, for C code. The Perl object still owns it.

=item destroy

Ends the buffer now; later calls are C<HANDLE>. It is C<BUSY> while a view is alive.

=back

=cut
