package Devmem::PDL;

# Shares bytes between buffers and ndarrays. Private to the distribution, and loaded only when
# needed, as PDL is optional.

use 5.020;
use warnings;

use Devmem::Check qw(refuse shown whole);
use Devmem::Lifetime;
use Devmem::Pin;
use Devmem::Watchers;
use FFI::Platypus::Buffer qw(scalar_to_pointer window);
use FFI::Platypus::Memory qw(memcpy);
use List::Util            qw(product);

our $VERSION = '0.2.0';

eval { require PDL::Lite; 1 }
    or Devmem::Error->throw( UNSUPPORTED => "this needs PDL, which does not load: $@" );
require Devmem::PDL::Struct;

my @TYPES = PDL::Types::types();

# Both are by the address of the ndarray's struct, since a weak reference to an ndarray crashes a
# new thread.
my %hold_of;           # for a wrapped ndarray: how many buffers hold it, and how to let go
my %record_of_view;    # for a view: its buffer's record

sub CLONE {
    %hold_of        = ();
    %record_of_view = ();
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

sub type_size    { return PDL::Core::howbig( _type( $_[0] )->enum ) }
sub type_name_of { return $TYPES[ $_[0]->get_datatype ]->ioname }

# What a buffer remembers of an ndarray. `bad` is the value that stands for a missing element.
sub shape_of {
    my ($ndarray) = @_;
    my %shape = ( type => type_name_of($ndarray), dims => [ $ndarray->dims ] );
    $shape{bad} = ${ PDL->pdl( $ndarray->type, $ndarray->badvalue )->get_dataref } if $ndarray->badflag;
    return \%shape;
}

sub _watch {
    my ( $ndarray, $address, $bytes ) = @_;
    my $struct = $ndarray->address;
    return Devmem::Watchers::watch( $address, $bytes, sub { Devmem::PDL::Struct::changed($struct) } );
}

# Has PDL use the scalar's present address, and never move or free it.
sub _fix_storage {
    my ( $ndarray, $data, $bytes ) = @_;
    $ndarray->upd_data(1);
    $ndarray->set_donttouchdata($bytes);
    Internals::SvREADONLY( ${$data}, 1 );
    return;
}

# ---- Saving ----

# Storable, writefraw and the like read an ndarray through get_dataref, which PDL 2.081 refuses when
# the storage is fixed. So this answers for devmem's ndarrays, and passes all others on. A view gets
# a scalar of its own each time, so that the view's scalar ends exactly when its struct does.
my $get_dataref = \&PDL::get_dataref;

sub _get_dataref {
    my ($ndarray) = @_;
    my $struct = $ndarray->address;
    return $hold_of{$struct}{data} if $hold_of{$struct} && $hold_of{$struct}{is_ours};
    my $record = $record_of_view{$struct} or goto &{$get_dataref};
    window( my $bytes, Devmem::PDL::Struct::data_address($ndarray), $ndarray->nbytes );
    Internals::SvREADONLY( $bytes, 0 );
    Devmem::Lifetime::keep_for( $record, \$bytes );
    Internals::SvREADONLY( $bytes, 1 );
    return \$bytes;
}

{
    no warnings 'redefine';    ## no critic (ProhibitNoWarnings)
    *PDL::get_dataref = \&_get_dataref;
}

# ---- Views ----

sub _set_bad_value {
    my ( $ndarray, $bytes ) = @_;
    my $value = PDL->zeroes( $ndarray->type );
    ${ $value->get_dataref } = $bytes;
    $value->upd_data;
    $ndarray->badvalue($value);
    $ndarray->badflag(1);
    return;
}

sub view {
    my ( $record, $address, $available, $shape ) = @_;
    my ( $type_name, $given_dims ) = @{$shape}{qw(type dims)};
    my $size = type_size($type_name);
    refuse('dims must be an array reference') if defined $given_dims && ref $given_dims ne 'ARRAY';
    refuse("$available bytes are no whole number of ${type_name}s; give dims")
        if !$given_dims && $available % $size;
    my @dims  = $given_dims ? map { whole( $_, 'a dimension' ) } @{$given_dims} : $available / $size;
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
    my ( $struct, $watcher ) = ( $ndarray->address, _watch( $ndarray, $address, $bytes ) );
    $record_of_view{$struct} = $record;
    Devmem::Lifetime::keep_for( $record, $data,
        sub { delete $record_of_view{$struct}; Devmem::Watchers::forget($watcher) } );
    _fix_storage( $ndarray, $data, $bytes );
    $ndarray->setdims( \@dims );
    _set_bad_value( $ndarray, $shape->{bad} ) if defined $shape->{bad};
    return $ndarray;
}

# ---- Where an ndarray's bytes are ----

sub _is_mapped_read_only {
    my ($address) = @_;
    open my $maps, '<', '/proc/self/maps' or Devmem::Error->throw( UNSUPPORTED => "cannot read /proc/self/maps: $!" );
    my @lines = do { local $/ = "\n"; <$maps> };
    close $maps;
    no warnings 'portable';    ## no critic (ProhibitNoWarnings)
    return !!grep { /\A(\w+)-(\w+)[ ].-/ && hex $1 <= $address && $address < hex $2 } @lines;
}

# Whether writing to an ndarray that has no parent is forbidden, or would be a crash.
sub is_read_only {
    my ($owner) = @_;
    return 1 if Devmem::PDL::Struct::is_marked_read_only($owner);
    my $struct = $owner->address;
    return 0 if !$owner->donttouch || $record_of_view{$struct} || ( $hold_of{$struct} // {} )->{is_ours};
    return _is_mapped_read_only( Devmem::PDL::Struct::data_address($owner) );
}

# Throws if assigning to an ndarray, which may be a child, would write to read-only storage, or
# to one element several times.
sub need_writable {
    my ( $ndarray, $what ) = @_;
    refuse("$what would be written, but the ndarray has a dummy dimension") if Devmem::PDL::Struct::repeats($ndarray);
    $ndarray = ( $ndarray->trans_parent->parents )[0] while $ndarray->trans_parent;
    return if !is_read_only($ndarray);
    Devmem::Error->throw( DIRECTION => "$what would be written, but the ndarray is read-only" );
}

# The ndarray that owns this one's bytes, their offset there, and their number. It gives nothing
# unless they are contiguous there.
sub locate {
    my ($ndarray) = @_;
    refuse('a null ndarray has no elements') if $ndarray->isnull;
    refuse('the ndarray no longer fits its storage, after a reshape that failed')
        if !Devmem::PDL::Struct::fits_storage($ndarray);
    return ( $ndarray, 0, 0 ) if $ndarray->isempty;
    my $size = PDL::Core::howbig( $ndarray->get_datatype );
    my ( $owner, $first ) = Devmem::PDL::Struct::locate($ndarray) or return;
    return ( $owner, $first * $size, $ndarray->nelem * $size );
}

# ---- Wrapping ----

# Fixes the storage of an ordinary ndarray. A very small one keeps its elements in its struct, and
# has them in a scalar for the time being: global destruction frees a struct too early for a queue.
sub _take_storage {
    my ( $hold, $ndarray ) = @_;
    my $before = Devmem::PDL::Struct::data_address($ndarray);
    my $data   = $ndarray->get_dataref;
    my $bytes  = $ndarray->nbytes;
    $hold->{inline} = $before if $before == Devmem::PDL::Struct::inline_address($ndarray);
    Devmem::Pin::make_private($data);
    memcpy( scalar_to_pointer( ${$data} ), $before, $bytes ) if $hold->{inline};
    Devmem::PDL::Struct::set_data_address( $ndarray, scalar_to_pointer( ${$data} ) );
    $ndarray->set_donttouchdata($bytes);
    Internals::SvREADONLY( ${$data}, 1 );
    @{$hold}{qw(is_ours data)} = ( 1, $data );
    return;
}

sub _return_storage {
    my ( $hold, $ndarray ) = @_;
    Internals::SvREADONLY( ${ $hold->{data} }, 0 );
    Devmem::PDL::Struct::let_storage_move($ndarray);
    return if !$hold->{inline};
    Devmem::PDL::Struct::set_data_address( $ndarray, $hold->{inline} );
    $ndarray->upd_data;    # copies the elements back into the struct
    return;
}

# Keeps an ndarray's storage in its place, and gives code that lets go. That of a view or of a
# memory-mapped ndarray is fixed already.
sub _hold {
    my ($owner) = @_;
    my $struct  = $owner->address;
    my $hold    = $hold_of{$struct};
    if ( !$hold ) {
        $hold = { data => Devmem::PDL::Struct::data_scalar($owner) };
        _take_storage( $hold, $owner ) if !$owner->donttouch;
        $hold->{watcher} = _watch( $owner, Devmem::PDL::Struct::data_address($owner), $owner->nbytes );
        $hold_of{$struct} = $hold;
    }
    $hold->{buffers}++;
    return sub {
        return if --$hold->{buffers} || ${^GLOBAL_PHASE} eq 'DESTRUCT';
        delete $hold_of{$struct};
        Devmem::Watchers::forget( $hold->{watcher} );
        _return_storage( $hold, $owner ) if $hold->{is_ours};
    };
}

# Gives the address of an ndarray's bytes, whether they are read-only, and code that lets go of them.
sub pin {
    my ($ndarray) = @_;
    my ( $owner, $offset, $bytes ) = locate($ndarray)
        or refuse( 'the elements of this slice are not contiguous in its parent, so it has no bytes to '
            . 'wrap; wrap the parent or a copy, or pass the slice straight to a kernel' );
    return ( 0, 0, sub { } ) if !$bytes;
    my $read_only = is_read_only($owner);
    my $release   = _hold($owner);
    return ( Devmem::PDL::Struct::data_address($owner) + $offset, $read_only, $release );
}

1;
