package Devmem::Buffer::DLPack;

# The methods of Devmem::Buffer for DLPack. They are documented in Devmem::Tensor.

use 5.020;
use warnings;

use Devmem::Buffer::Common qw(HANDLE flags_in place_in);
use Devmem::Check qw(name_bytes options refuse shown);
use Devmem::FFI   qw(devmem_dlpack_device fail);
use Devmem::Lifetime;
use Devmem::Namespace;
use Devmem::Tensor;
use Scalar::Util qw(blessed);

our $VERSION = '0.2.0';

sub to_dlpack { return Devmem::Tensor->_export(@_) }

sub from_dlpack {
    my ( $class, $tensor, @rest ) = @_;
    if ( !blessed $tensor || !$tensor->isa('Devmem::Tensor') ) {
        refuse( 'from_dlpack takes a Devmem::Tensor, such as Devmem::Tensor->adopt makes, not ' . shown($tensor) );
    }
    my %option = options( 'from_dlpack', \@rest, qw(name pinned tracked) );
    name_bytes( $option{name} );    # to refuse a bad one while the tensor is still the caller's
    my $shape = $tensor->_ndarray_shape;
    my ( $handle, $exporter ) = $tensor->_import( flags_in( \%option ) );
    my $release = $exporter && sub { Devmem::Lifetime::leave($exporter) };
    return $class->_own( $handle, name => $option{name}, release => $release, shape => $shape );
}

sub dlpack_device {
    my ( $self, @rest ) = @_;
    my %option = options( 'dlpack_device', \@rest, 'on' );
    my ( $type, $id ) = ( 0, 0 );
    devmem_dlpack_device( $self->[HANDLE], place_in( $self, \%option, 'on' ), \$type, \$id ) and fail();
    return ( $type, $id );
}

Devmem::Namespace::hide_helpers(__PACKAGE__);

1;
