package Devmem::PDL;

# Shares bytes between buffers and ndarrays. Private to the distribution, and loaded only when
# needed, as PDL is optional.

use 5.020;
use warnings;

use Devmem::Check qw(refuse shown whole);
use Devmem::Lifetime;
use Devmem::Pin;
use FFI::Platypus::Buffer qw(scalar_to_buffer window);
use List::Util            qw(product);
use Scalar::Util          qw(weaken);

our $VERSION = '0.1.0';

eval { require PDL::Lite; 1 }
    or Devmem::Error->throw( UNSUPPORTED => "this needs PDL, which does not load: $@" );

my @TYPES = PDL::Types::types();

# Weak references to the data scalars of ndarrays that have been wrapped, since PDL will not give
# them out again. The key is an address: a weak reference to an ndarray crashes a new thread.
my %data_of;
my $sweep_at = 0;

sub CLONE {
    %data_of = ();
    return;
}

sub _type {
    my ($name) = @_;
    my ($type) = grep { $_->ioname eq lc( $name // q{} ) } @TYPES;
    return $type // refuse(
        'there is no PDL type ' . shown($name) . '; they are ' . join ', ',
        map { $_->ioname } @TYPES
    );
}

sub type_size { return PDL::Core::howbig( _type( $_[0] )->enum ) }

# Has PDL use the scalar's present address, and never move or free it.
sub _fix_storage {
    my ( $ndarray, $data, $bytes ) = @_;
    $ndarray->upd_data(1);
    $ndarray->set_donttouchdata($bytes);
    Internals::SvREADONLY( ${$data}, 1 );
    return;
}

sub view {
    my ( $record, $address, $available, $type_name, $shape ) = @_;
    my $size = type_size($type_name);
    refuse('dims must be an array reference') if defined $shape && ref $shape ne 'ARRAY';
    refuse("$available bytes are no whole number of ${type_name}s; give dims")
        if !$shape && $available % $size;
    my @dims  = $shape ? map { whole( $_, 'a dimension' ) } @{$shape} : $available / $size;
    my $bytes = product $size, @dims;
    if ( $bytes > $available ) {
        Devmem::Error->throw( RANGE =>
                "dims (@dims) of $type_name need $bytes bytes, but the buffer has $available there" );
    }
    return PDL->zeroes( _type($type_name), @dims ) if $bytes == 0;

    # PDL's loops may use instructions that fault on other addresses.
    refuse("the bytes are not aligned for $type_name") if $address % ( $size < 16 ? $size : 16 );

    my $ndarray = PDL->zeroes( _type($type_name), 1 );
    my $data    = $ndarray->get_dataref;
    undef ${$data};    # frees the one element
    window( ${$data}, $address, $bytes );
    Internals::SvREADONLY( ${$data}, 0 );
    Devmem::Lifetime::keep_for( $record, $data );
    _fix_storage( $ndarray, $data, $bytes );
    $ndarray->setdims( \@dims );
    return $ndarray;
}

sub _take_data {
    my ( $ndarray, $size ) = @_;
    my $data = $ndarray->get_dataref;
    Devmem::Pin::make_private($data);
    _fix_storage( $ndarray, $data, $ndarray->nelem * $size );
    if ( keys %data_of > $sweep_at ) {
        delete @data_of{ grep { !$data_of{$_} } keys %data_of };
        $sweep_at = 2 * keys %data_of;
    }
    weaken( $data_of{ $ndarray->address } = $data );
    return $data;
}

# Gives the address, the number of elements, their size, and code that lets go of the storage.
sub pin {
    my ($ndarray) = @_;
    refuse('a null ndarray has no storage to wrap') if $ndarray->isnull;
    if ( $ndarray->trans_parent ) {
        refuse('the ndarray is a slice of another, and has no storage of its own; '
                . 'wrap its parent, or sever it first' );
    }
    my $size = PDL::Core::howbig( $ndarray->get_datatype );
    return ( 0, 0, $size, undef ) if $ndarray->isempty;
    my $data = $ndarray->donttouch ? $data_of{ $ndarray->address } : _take_data( $ndarray, $size );
    refuse('the ndarray is memory-mapped, or is already a view of a buffer; wrap a copy') if !$data;
    my ( $address, $bytes ) = scalar_to_buffer( ${$data} );
    refuse('the ndarray no longer fits its storage, after a reshape that failed')
        if $ndarray->nelem * $size > $bytes;
    return ( $address, $ndarray->nelem, $size, sub { ( $ndarray, $data ) = () } );
}

1;
