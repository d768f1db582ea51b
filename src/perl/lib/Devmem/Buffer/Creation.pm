package Devmem::Buffer::Creation;

# The methods of Devmem::Buffer that make a buffer. They are documented there.

use 5.020;
use warnings;

use Devmem::Buffer::Common qw(HANDLE RECORD flags_in place_in range_in range_then_options);
use Devmem::Check          qw(PLACE_HOST bytes_of device_id options place_id refuse shown whole);
use Devmem::FFI            qw(:all);
use Devmem::Namespace;
use Devmem::Types;
use FFI::Platypus::Buffer  qw(scalar_to_buffer);
use Scalar::Util           qw(blessed);

our $VERSION = '0.2.0';

sub _new_place {
    my ($option) = @_;
    return exists $option->{on} ? place_id( $option->{on} ) : PLACE_HOST;
}

# Takes a count, and an element size if there is one, off the front of the arguments.
sub _take_elements {
    my ($given) = @_;
    my $count = shift @{$given};
    return ( whole( $count, 'the count' ),
        @{$given} % 2 ? whole( shift @{$given}, 'the element size' ) : 1 );
}

sub _elements_in {
    my ( undef, $bytes, $element_size ) = @_;
    $element_size = whole( $element_size // 1, 'element_size' );
    refuse("$bytes bytes are no whole number of elements of $element_size bytes")
        if $element_size == 0 || $bytes % $element_size;
    return ( $bytes / $element_size, $element_size );
}

# ---- Memory of its own ----

sub new {
    my ( $class, @rest ) = @_;
    my @elements = _take_elements( \@rest );
    my %option   = options( 'new', \@rest, qw(managed name on pinned tracked uninitialized) );
    my $flags    = flags_in( \%option );
    my $handle   = 0;
    devmem_buffer_create_on( _new_place( \%option ), @elements, $flags, \$handle ) and fail();
    return $class->_own( $handle, name => $option{name} );
}

sub from_bytes {
    my ( $class, undef, @rest ) = @_;
    my $contents = bytes_of( \$_[1], 'the contents' );
    my %option   = options( 'from_bytes', \@rest, qw(element_size managed name on pinned tracked) );
    my ( $address, $bytes ) = scalar_to_buffer( ${$contents} );
    my @elements = $class->_elements_in( $bytes, $option{element_size} );
    my $flags    = flags_in( \%option );
    my $handle   = 0;
    devmem_buffer_create_from( _new_place( \%option ), $address, @elements, $flags, \$handle ) and fail();
    return $class->_own( $handle, name => $option{name} );
}

sub _clone_class { return ref $_[0] }

sub clone {
    my ( $self, @rest ) = @_;
    my %option = options( 'clone', \@rest, qw(from managed name on pinned tracked) );
    my ( $on, $from ) = map { place_in( $self, \%option, $_ ) } qw(on from);
    my $handle = 0;
    devmem_buffer_clone( $on, $self->_handle_for_access, $from, flags_in( \%option ), \$handle )
        and fail();
    return $self->_clone_class->_own( $handle, name => $option{name}, shape => $self->_shape );
}

# ---- Memory from elsewhere ----

# A slice keeps the type if it is made of whole elements, and the dims if it has all of them.
sub _shape_of_slice {
    my ( $self, $offset, $bytes ) = @_;
    my $shape = $self->_shape;
    my $size  = Devmem::Types::size_of( $shape->{type} // return {} );
    return {} if $offset % $size || $bytes % $size;
    return $bytes == $self->size ? $shape : { %{$shape}, dims => undef };
}

sub slice {
    my ( $self, @rest ) = @_;
    my %option = range_then_options( 'slice', \@rest, 'name' );
    my @range  = range_in( $self, @option{qw(offset bytes)} );
    my $handle = 0;
    devmem_buffer_slice( $self->[HANDLE], @range, \$handle ) and fail();
    my $shape = $self->_shape_of_slice(@range);
    return ref($self)->_own( $handle, name => $option{name}, parent => $self->[RECORD], shape => $shape );
}

sub _release_of {
    my ( $callback, $address ) = @_;
    refuse('on_release must be a code reference') if defined $callback && ref $callback ne 'CODE';
    return $callback && sub { $callback->($address) };
}

sub _wrap_address {
    my ( $class, $address, $count, $element_size, $option, $release ) = @_;
    my $wrap   = $option->{read_only} ? \&devmem_buffer_wrap_const : \&devmem_buffer_wrap;
    my $handle = 0;
    $wrap->( $address, $count, $element_size, flags_in($option), \$handle ) and fail();
    return $class->_own( $handle, name => $option->{name}, release => $release );
}

sub wrap_address {
    my ( $class, $address, @rest ) = @_;
    $address = whole( $address, 'the address' );
    my @elements = _take_elements( \@rest );
    my %option   = options( 'wrap_address', \@rest, qw(name on_release pinned read_only tracked) );
    my $release  = _release_of( $option{on_release}, $address );
    return $class->_wrap_address( $address, @elements, \%option, $release );
}

sub adopt {
    my ( $class, $address, @rest ) = @_;
    $address = whole( $address, 'the address' );
    my @elements = _take_elements( \@rest );
    my %option   = options( 'adopt', \@rest, qw(name on on_release) );
    refuse('adopt needs on => the device that has the memory') if !exists $option{on};
    my $release = _release_of( $option{on_release}, $address );
    my $handle  = 0;
    devmem_buffer_adopt( place_id( $option{on} ), $address, @elements, 0, \$handle ) and fail();
    return $class->_own( $handle, name => $option{name}, release => $release );
}

sub borrow {
    my ( $class, $address, @rest ) = @_;
    $address = whole( $address, 'the address' );
    my @elements = _take_elements( \@rest );
    my %option   = ( on => 0, options( 'borrow', \@rest, qw(name on on_release pinned) ) );
    my $release  = _release_of( $option{on_release}, $address );
    my $handle   = 0;
    devmem_buffer_borrow( $address, @elements, device_id( $option{on} ), flags_in( \%option ), \$handle )
        and fail();
    return $class->_own( $handle, name => $option{name}, release => $release );
}

# The same, for memory that has been pinned for the buffer. If there is no buffer, it is let go.
sub _wrap_pinned {
    my ( $class, $address, $bytes, $option, $unpin ) = @_;
    local $@ = q{};
    my $self = eval {
        $class->_wrap_address( $address, $class->_elements_in( $bytes, $option->{element_size} ), $option, $unpin );
    };
    return $self if $self;
    my $error = $@;
    $unpin->();
    die $error;
}

sub _wrap_ndarray {
    my ( $class, $ndarray, %option ) = @_;
    require Devmem::PDL;
    my $shape = Devmem::PDL::shape_of($ndarray);
    my ( $address, $read_only, $unpin ) = Devmem::PDL::pin($ndarray);
    $option{read_only} ||= $read_only;
    $option{element_size} = Devmem::Types::size_of( $shape->{type} );
    my $self = $class->_wrap_pinned( $address, $ndarray->nelem * $option{element_size}, \%option, $unpin );
    $self->[RECORD]{shape} = $shape;
    return $self;
}

sub wrap {
    my ( $class, $data, @rest ) = @_;
    if ( blessed $data && $data->isa('PDL') ) {
        return $class->_wrap_ndarray( $data, options( 'wrap', \@rest, qw(name pinned read_only tracked) ) );
    }
    if ( ref $data ne 'SCALAR' ) {
        refuse( 'wrap takes a reference to a string, or an ndarray, not ' . shown($data) );
    }
    require Devmem::Buffer::String;
    return Devmem::Buffer::String->_wrap_string( $data,
        options( 'wrap', \@rest, qw(element_size name pinned read_only tracked) ) );
}

Devmem::Namespace::hide_helpers(__PACKAGE__);

1;
