package Devmem::PDL::Struct;

# What devmem needs from PDL's C structs, where PDL has no method for it. Private to the
# distribution, and the only file that knows their layout.
#
# The layout is PDL's binary interface to its compiled modules, version 20, which PDL 2.081 and 2.100
# share. Loading this file checks it on a few small ndarrays.

use 5.020;
use warnings;

use B ();
use Devmem::Error;
use FFI::Platypus::Buffer qw(scalar_to_pointer);
use FFI::Platypus::Memory qw(memcpy);
use List::Util            qw(all product sum0);

our $VERSION = '0.2.0';

# Offsets in struct pdl, and then in struct pdl_trans, which makes a child from its parent.
use constant { STATE => 8, TRANS  => 16, DATA_SCALAR => 40,  DATA  => 48 };
use constant { FLAGS => 4, VTABLE => 8,  STEPS       => 192, FIRST => 200 };

# Bits of an ndarray's state, and of the flags of a pdl_trans.
use constant { PARENT_CHANGED => 0x2, STORAGE_FIXED => 0x4000 };
use constant IS_AFFINE => 0x1000;

use constant INTERFACE_VERSION => 20;

sub _word { return unpack 'q', unpack 'P8', pack 'Q', $_[0] }
sub _int  { return unpack 'i', unpack 'P4', pack 'Q', $_[0] }

sub _store {
    my ( $address, $bytes ) = @_;
    memcpy( $address, scalar_to_pointer($bytes), length $bytes );
    return;
}

# ---- Storage ----

sub data_address { return _word( $_[0]->address + DATA ) }

# Where a very small ndarray keeps its elements, inside its struct.
sub inline_address {
    state $offset = do { my $small = PDL->zeroes(1)->make_physical; data_address($small) - $small->address };
    return $_[0]->address + $offset;
}

sub set_data_address {
    my ( $ndarray, $address ) = @_;
    return _store( $ndarray->address + DATA, pack 'Q', $address );
}

# A reference to the scalar that owns the storage, or undef. A very small ndarray needs none.
sub data_scalar {
    my $address = _word( $_[0]->address + DATA_SCALAR );
    return $address ? bless( \$address, 'B::SV' )->object_2svref : undef;
}

# PDL sets the new dims before it finds that fixed storage cannot be resized for them.
sub fits_storage {
    my ($ndarray) = @_;
    return !$ndarray->donttouch || product( PDL::Core::howbig( $ndarray->get_datatype ), $ndarray->dims ) == $ndarray->nbytes;
}

# Undoes set_donttouchdata.
sub let_storage_move {
    my $state = $_[0]->address + STATE;
    return _store( $state, pack 'i', _int($state) & ~STORAGE_FIXED );
}

# ---- Parents and children ----

my $clump_vtable;

sub _trans { return _word( $_[0]->address + TRANS ) }

# The distance between neighbours in each dimension, where elements lie in order with no gaps.
sub _gapless_steps {
    my @dims = @_;
    return map { product @dims[ 0 .. $_ - 1 ] } keys @dims;
}

sub _is_gapless {
    my ( $ndarray, @steps ) = @_;
    my @dims    = $ndarray->dims;
    my @gapless = _gapless_steps(@dims);
    return all { $dims[$_] == 1 || $steps[$_] == $gapless[$_] } keys @dims;
}

# The ndarray that owns this one's elements, the index there of the first, and the step of each
# dimension. It gives nothing if they do not lie at fixed steps, as with `where`.
sub _layout {
    my ($ndarray) = @_;
    my @dims      = $ndarray->dims;
    my $trans     = _trans($ndarray) or return ( $ndarray->make_physical, 0, _gapless_steps(@dims) );
    my $is_clump  = _word( $trans + VTABLE ) == $clump_vtable;
    return if !$is_clump && !( _int( $trans + FLAGS ) & IS_AFFINE );
    my ($parent) = $ndarray->trans_parent->parents;
    my ( $owner, $first, @steps ) = _layout($parent) or return;

    # `flat` and `clump` keep the order of the elements, although PDL makes a copy for them.
    return _is_gapless( $parent, @steps ) ? ( $owner, $first, _gapless_steps(@dims) ) : () if $is_clump;

    # A slice counts its parent's elements as if they had no gaps.
    my @sizes    = $parent->dims;
    my @gapless  = _gapless_steps(@sizes);
    my $in_owner = sub { $first + sum0 map { int( $_[0] / $gapless[$_] ) % $sizes[$_] * $steps[$_] } keys @sizes };
    my $start    = _word( $trans + FIRST );
    my @own      = map { _word( _word( $trans + STEPS ) + 8 * $_ ) } keys @dims;
    return ( $owner, $in_owner->($start), map { $in_owner->( $start + $_ ) - $in_owner->($start) } @own );
}

# The ndarray that owns the elements of one that is not empty, and the index there of the first. It
# gives nothing unless they lie there in order, with no gaps.
sub locate {
    my ($ndarray) = @_;
    my ( $owner, $first, @steps ) = _layout($ndarray) or return;
    return _is_gapless( $ndarray, @steps ) ? ( $owner, $first ) : ();
}

# Whether a slice has one element of its parent several times over, as with `dummy`.
sub repeats {
    my ($ndarray) = @_;
    my ( undef, undef, @steps ) = $ndarray->trans_parent ? _layout($ndarray) : ();
    return scalar grep { $steps[$_] == 0 && $ndarray->dim($_) > 1 } keys @steps;
}

# Every ndarray with no parent that this one's values come from. That may be the ndarray itself.
sub origins {
    my ($ndarray) = @_;
    my $trans = $ndarray->trans_parent or return $ndarray;
    return map { origins($_) } $trans->parents;
}

# ---- Changes ----

sub _assign_nothing {
    my ($ndarray) = @_;
    return if is_marked_read_only($ndarray) || !fits_storage($ndarray);
    my $line = $ndarray->slice( join q{,}, '0', map { '(0)' } 2 .. $ndarray->ndims );
    my $none = $line->index( PDL->zeroes( PDL::indx(), 0 ) );
    $none .= 0;
    return;
}

# Has the children of the struct at this address read it again, by assigning to none of its elements.
# It takes an address, since a view's struct outlives its Perl object while it has children. The
# object that stands in for that one leaves the class afterwards, so that PDL frees nothing for it.
sub changed {
    my ($struct) = @_;
    my $ndarray  = bless \$struct, 'PDL';
    local $@ = q{};
    my $is_told = eval { _assign_nothing($ndarray) if ( () = $ndarray->trans_children ); 1 };
    bless $ndarray, __PACKAGE__;
    return $is_told || die $@;
}

sub is_marked_read_only { return $_[0]->can('is_readonly') && $_[0]->is_readonly }

# A child of one element, in whose state PDL will note the next change to the ndarray. Gives the
# child, which must be kept, and what `has_seen_change` takes.
sub change_detector {
    my ($ndarray) = @_;
    my $child = $ndarray->slice( join q{,}, ('0') x ( $ndarray->ndims || 1 ) )->make_physical;
    return ( $child, pack 'Q', $child->address + STATE );
}

sub has_seen_change { return PARENT_CHANGED & unpack 'i', unpack 'P4', $_[0] }

# ---- Loading ----

sub _layout_is_known {
    return 0 if _int($PDL::SHARE) != INTERFACE_VERSION;
    my $grid = PDL->sequence( 5, 4 );
    my $flat = $grid->flat;
    $clump_vtable = _word( _trans($flat) + VTABLE );
    my ( undef, $first ) = locate( $grid->slice(':,2:3') );
    return ( $first // 0 ) == 10 && data_address($grid) == scalar_to_pointer( ${ $grid->get_dataref } );
}

if ( !_layout_is_known() ) {
    Devmem::Error->throw( UNSUPPORTED =>
            "PDL $PDL::VERSION lays out an ndarray in a way that Devmem $VERSION does not know; "
            . 'PDL 2.081 to 2.100 work' );
}

1;
