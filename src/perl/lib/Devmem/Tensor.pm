package Devmem::Tensor;

# An object is an array of one state, which is unblessed for the reason that a record of
# Devmem::Lifetime is:
#   address   of the C struct, until the tensor is deleted or handed over
#   legacy    whether that is a DLManagedTensor
#   record    the record of the buffer that it was exported from, for as long

use 5.020;
use warnings;

use Devmem::Buffer::Common qw(RECORD place_in);
use Devmem::Check          qw(access_mode options refuse shown whole);
use Devmem::FFI            qw(:all);
use Devmem::Lifetime;
use Devmem::Namespace;
use Devmem::Types;
use FFI::Platypus::Buffer qw(buffer_to_scalar scalar_to_pointer);
use List::Util            qw(product);

our $VERSION = '0.2.0';

use constant { STATE => 0, READ_ONLY => 1 };

my %TYPE_CODE = ( int => 0, uint => 1, float => 2, bfloat => 4, complex => 5, bool => 6 );
my %TYPE_NAME = reverse %TYPE_CODE;

my @FIELDS = qw(data device_type device_id dimensions code bits lanes shape strides byte_offset);
my $LAYOUT = 'Q l l l C C S Q Q Q';    # DLTensor

sub _unpack_at {
    my ( $address, $template ) = @_;
    return unpack $template, buffer_to_scalar( $address, length pack $template, (0) x length $template );
}

# ---- Beginning ----

sub _type {
    my ($type) = @_;
    my ( $kind, $bits ) = ( $type eq 'bool' ? 'bool8' : $type ) =~ /\A([a-z]+)([0-9]{1,3})\z/;
    return ( $TYPE_CODE{$kind}, $bits ) if defined $kind && exists $TYPE_CODE{$kind};
    return refuse( shown($type) . ' is no DLPack type, such as uint8, int32, float64, complex128 or bool' );
}

sub _axes {
    my ( $list, $what ) = @_;
    refuse("$what must be an array reference") if ref $list ne 'ARRAY';
    return pack 'Q*', map { whole( $_, "an entry of $what" ) } @{$list};
}

# The options that export a buffer with the type and the dimensions of its ndarray, if it has one.
sub _own_layout {
    my ($buffer) = @_;
    my $shape    = $buffer->_shape;
    my $type     = Devmem::Types::to_dlpack( $shape->{type} // return ) // return;
    return ( type => $type, $shape->{dims} ? ( shape => [ reverse @{ $shape->{dims} } ] ) : () );
}

sub _export {
    my ( $class, $buffer, @rest ) = @_;
    my %option = options( 'to_dlpack', \@rest, qw(legacy mode on shape strides type) );
    %option = ( %option, _own_layout($buffer) ) if !grep { defined } @option{qw(type shape strides)};
    my $mode = access_mode( $option{mode} // ( $buffer->is_read_only ? 'read' : 'read_write' ) );
    my ( $code, $bits ) = _type( $option{type} // 'uint8' );
    $option{shape} //= [ ( $buffer->_elements_in( $buffer->size, ( $bits >> 3 ) || 1 ) )[0] ];
    my $shape   = _axes( $option{shape}, 'shape' );
    my $strides = defined $option{strides} ? _axes( $option{strides}, 'strides' ) : undef;
    refuse('shape and strides differ in length') if defined $strides && length $strides != length $shape;

    my $export  = $option{legacy} ? \&devmem_dlpack_export_legacy : \&devmem_dlpack_export;
    my @axes    = ( scalar_to_pointer($shape), defined $strides ? scalar_to_pointer($strides) : undef );
    my @source  = ( $buffer->_handle_for_access, place_in( $buffer, \%option, 'on' ) );
    my $address = 0;
    $export->( @source, $mode, $code, $bits, scalar @{ $option{shape} }, @axes, \$address ) and fail();
    my $record = Devmem::Lifetime::hold( $buffer->[RECORD] );
    Devmem::Lifetime::root($record)->{exported_at}{ $source[1] } = 1;
    return bless [ { address => $address, legacy => !!$option{legacy}, record => $record } ], $class;
}

# What a buffer remembers of the tensor, in PDL's terms. Dimensions in another order are left out.
sub _ndarray_shape {
    my ($self) = @_;
    my $type   = Devmem::Types::from_dlpack( $self->type ) // return {};
    my @shape  = $self->shape;
    my @given  = $self->strides;
    my $is_in_order = !grep { $shape[$_] > 1 && $given[$_] != product @shape[ $_ + 1 .. $#shape ] } keys @shape;
    return { type => $type, dims => $is_in_order ? [ reverse @shape ] : undef };
}

sub adopt {
    my ( $class, $address, @rest ) = @_;
    my %option = options( 'adopt', \@rest, 'legacy' );
    $address = whole( $address, 'the address' ) or refuse('the address of a tensor cannot be 0');
    return bless [ { address => $address, legacy => !!$option{legacy} } ], $class;
}

# ---- Ending ----

sub address {
    return $_[0][STATE]{address}
        // Devmem::Error->throw( HANDLE => 'the tensor has been deleted or handed over' );
}

sub hand_over {
    my ($self) = @_;
    my $address = $self->address;
    my ($record) = delete @{ $self->[STATE] }{qw(record address)};
    Devmem::Lifetime::leave($record) if $record;
    return $address;
}

# Gives the new buffer's handle, and the record that the buffer is to hold.
sub _import {
    my ( $self, $flags ) = @_;
    my $import = $self->is_legacy ? \&devmem_dlpack_import_legacy : \&devmem_dlpack_import;
    my $handle = 0;
    $import->( $self->address, $flags, \$handle ) and fail();
    return ( $handle, ( delete @{ $self->[STATE] }{qw(record address)} )[0] );
}

sub destroy {
    my ($self) = @_;
    my $address = ( $self->[STATE] // return )->{address} // return;
    my ($deleter) = _unpack_at( $address, $self->is_legacy ? 'x56 Q' : 'x16 Q' );
    Devmem::FFI::call_with_pointer( $deleter, $address ) if $deleter;
    $self->hand_over;
    return;
}

sub DESTROY {
    local ( $@, $!, $? );    ## no critic (RequireInitializationForLocalVars)
    return $_[0]->destroy;
}

sub CLONE_SKIP { return 1 }

sub STORABLE_freeze { return refuse('a tensor cannot be stored or cloned') }

# ---- Properties ----

sub is_legacy { return $_[0][STATE]{legacy} }

sub _fields {
    my ($self) = @_;
    my %field = ( flags => 0 );
    if ( $self->is_legacy ) {
        @field{@FIELDS} = _unpack_at( $self->address, $LAYOUT );
        return \%field;
    }
    my ($major) = _unpack_at( $self->address, 'L' );
    Devmem::Error->throw( UNSUPPORTED => "the tensor is of DLPack $major, and Devmem reads version 1" )
        if $major != 1;
    @field{ 'flags', @FIELDS } = _unpack_at( $self->address, "x24 Q $LAYOUT" );
    return \%field;
}

sub _list_in {
    my ( $field, $name ) = @_;
    return if $field->{dimensions} <= 0;
    return _unpack_at( $field->{$name} || refuse("the tensor has no $name"), "q$field->{dimensions}" );
}

sub is_read_only  { return !!( $_[0]->_fields->{flags} & READ_ONLY ) }
sub dlpack_device { return @{ $_[0]->_fields }{qw(device_type device_id)} }
sub shape         { return _list_in( $_[0]->_fields, 'shape' ) }

sub strides {
    my ($self) = @_;
    my $field = $self->_fields;
    return _list_in( $field, 'strides' ) if $field->{strides};
    my @shape = $self->shape;
    return map { product @shape[ $_ + 1 .. $#shape ] } keys @shape;
}

sub type {
    my ( $code, $bits, $lanes ) = @{ $_[0]->_fields }{qw(code bits lanes)};
    my $name = ( $TYPE_NAME{$code} // "code${code}_" ) . $bits . ( $lanes == 1 ? q{} : "x$lanes" );
    return $name eq 'bool8' ? 'bool' : $name;
}

Devmem::Namespace::hide_helpers(__PACKAGE__);

1;

__END__

=head1 NAME

Devmem::Tensor - DLPack tensors, for sharing bytes with other libraries

=head1 SYNOPSIS

    use Devmem;

    my $buffer  = Devmem::Buffer->new( 12, 8, on => 0 );
    my $tensor  = $buffer->to_dlpack( type => 'float64', shape => [ 3, 4 ] );
    my $address = $tensor->hand_over;    # for a consumer in C, which will call the deleter

    my $theirs = Devmem::Tensor->adopt($address);    # as from a producer in C
    print join( ' x ', $theirs->shape ), "\n";       # prints 3 x 4
    my $shared = Devmem::Buffer->from_dlpack($theirs);

=head1 DESCRIPTION

A DLPack tensor describes bytes on the host or on a device. Neither exporting nor importing a tensor
copies those bytes. A Devmem::Tensor object owns one C<DLManagedTensorVersioned>, or with
C<< legacy => 1 >> one C<DLManagedTensor>. When the object is destroyed it calls the tensor's deleter,
unless you have handed the tensor over. Once the tensor has been deleted or handed over, the object's
methods die with C<HANDLE>.

Shapes and strides are outermost first, which is the reverse of PDL's order. Strides count elements.

=head1 METHODS OF A BUFFER

=over

=item to_dlpack(type => 'uint8', shape => [...], strides => [...], on => $place, mode => 'read_write', legacy => 0)

Returns a tensor that starts at the buffer's first byte at a place (C<devmem_dlpack_export>). It first
waits for the buffer's queued work.

C<type> is C<bool>, or one of C<int>, C<uint>, C<float>, C<bfloat> and C<complex> followed by its number
of bits. Without C<shape>, the tensor has one dimension and covers the buffer. There is one exception.
If you give none of C<type>, C<shape> and C<strides>, and the buffer came from an ndarray or a tensor,
the new tensor has the type and the shape of that original. This does not apply to long doubles, which
DLPack lacks.

C<mode> says what the consumer will do. The mode C<read> marks the tensor read-only, and is the default
for a read-only buffer. A read-only buffer cannot be exported as a legacy tensor.

Until its deleter runs, the tensor keeps the buffer alive, along with any string or ndarray that the
buffer wraps. During that time the buffer's C<resize> dies with C<BUSY>, and so does an C<exit> from the
tensor's device. If the buffer is tracked, the tensor holds an access open.

The consumer may call the deleter from any thread, including one where no Perl code can run. So if the
buffer has already been destroyed, the deleter does not release its wrapped memory. Devmem releases that
memory later, when it next destroys other buffers.

=item Devmem::Buffer->from_dlpack($tensor, pinned => 0, tracked => 0, name => ...)

Creates a buffer that uses the tensor's bytes (C<devmem_dlpack_import>). The buffer is device-only if
the bytes are on a device. On success the buffer takes the tensor over, so read the tensor's shape
before this call. The dimensions may be stored in any order. A tensor with gaps, or with a type of less
than a byte, dies with C<UNSUPPORTED>. A queue's thread may call the tensor's deleter, so the deleter
must not be a Perl closure.

=item dlpack_device(on => $place)

Returns the DLPack device type and id that a tensor would have if the buffer were exported at that place
(C<devmem_dlpack_device>).

=back

=head1 METHODS

=over

=item Devmem::Tensor->adopt($address, legacy => 0)

Takes ownership of a tensor that another library created. Devmem cannot check the address.

=item hand_over

Gives up ownership of the tensor, and returns the address of its C struct. Pass the address to a
consumer that will call the deleter.

=item address

Returns the address of the C struct, for code that only inspects it. The object still owns the tensor.

=item type, shape, strides, dlpack_device, is_read_only, is_legacy

These describe the tensor. C<shape> and C<strides> return lists, and C<dlpack_device> returns the DLPack
device type and id.

=item destroy

Calls the deleter now, if this object still owns the tensor.

=back

=cut
