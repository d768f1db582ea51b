package Devmem::Buffer::Mapping;

# The methods of Devmem::Buffer that enter, update and exit. They are documented there.

use 5.020;
use warnings;

use Devmem::Buffer::Common    qw(HANDLE RECORD need_buffer own_place);
use Devmem::Buffer::Rectangle qw(extent_in layout_in);
use Devmem::Check             qw(DIRECTIONS device_id direction_of options refuse whole);
use Devmem::FFI               qw(:all);
use Devmem::Lifetime;
use Devmem::Namespace;
use Devmem::Watchers;

our $VERSION = '0.2.0';

use constant { TO => 1, FROM => 2, TOFROM => 3, STATUS_BITS => 0xFFFF_FFFF };

my %DIRECTION = DIRECTIONS;

# For the hot methods, one look-up both checks a usual id and converts it.
my %USUAL_DEVICE = map { $_ => $_ + 0 } 0 .. 63;

# Reads (device, offset, bytes), by position or by name. Gives the device, and the range if any.
sub _where {
    my ( $self, $what, $given, @names ) = @_;
    my $by_name = @{$given} > 1 && ( $given->[0] // q{} ) =~ /\A[[:alpha:]_]/;
    my %where;
    if ($by_name) {
        %where = options( $what, $given, @names );
    }
    else {
        refuse( "$what has too many arguments; the last are: " . join ', ', @names ) if @{$given} > @names;
        @where{ @names[ 0 .. $#{$given} ] } = @{$given};
    }
    my $device = exists $where{on} ? device_id( $where{on} ) : 0;
    return $device if !exists $where{offset} && !exists $where{bytes};
    my $offset = exists $where{offset} ? whole( $where{offset}, 'the offset' ) : 0;
    return ( $device, $offset, whole( $where{bytes}, 'the length' ) ) if exists $where{bytes};
    my $size = $self->size;
    return ( $device, $offset, $offset < $size ? $size - $offset : 0 );
}

sub _move {
    my ( $what, $whole, $ranged, $self, $direction, @given ) = @_;
    $direction = direction_of($direction);
    my ( $device, @range ) = $self->_where( $what, \@given, 'on', $ranged ? qw(offset bytes) : () );
    ( @range ? $ranged : $whole )->( $self->[HANDLE], $device, $direction, @range ) and fail();
    return $direction == FROM || ( $direction == TOFROM && $what eq 'exit' ) ? $self->_host_changed(@range) : $self;
}

sub _enter  { return _move( 'enter',  \&devmem_enter,  \&devmem_enter_range,  @_ ) }
sub _update { return _move( 'update', \&devmem_update, \&devmem_update_range, @_ ) }
sub _exit   { return _exited( _move( 'exit', \&devmem_exit, undef, @_ ) ) }

sub _exited {
    my ($self) = @_;
    Devmem::Lifetime::drop_unused_storage( $self->[RECORD] );
    return $self;
}

# The usual arguments take the fewest operations, and anything else leaves for the general path. So
# does a download while there are ndarrays to tell of it.
## no critic (ProhibitNoWarnings, RequireFinalReturn)
no warnings 'uninitialized';

sub enter {
    devmem_enter(
        $_[0][HANDLE],
        @_ == 3 ? $USUAL_DEVICE{ $_[2] } // ( return &_enter ) : @_ == 2 ? 0 : ( return &_enter ),
        $_[1] eq 'to' ? TO : $DIRECTION{ $_[1] } // ( return &_enter )
    ) ? fail() : $_[0];
}

# Loops call this most, so a comparison also serves as its argument: false is device 0, true is TO.
sub update {
    (   quick_update(
            $_[0][HANDLE],
            @_ == 3 ? $_[2] ne '0' && ( $USUAL_DEVICE{ $_[2] } // return &_update ) : @_ != 2 && ( return &_update ),
            $_[1] eq 'to' || ( $Devmem::Watchers::COUNT ? ( return &_update ) : $DIRECTION{ $_[1] } // return &_update )
        ) // return $_[0]
    ) & STATUS_BITS ? fail() : $_[0];
}

sub exit {
    devmem_exit(
        $_[0][HANDLE],
        @_ == 3 ? $USUAL_DEVICE{ $_[2] } // ( return &_exit ) : @_ == 2 ? 0 : ( return &_exit ),
        $Devmem::Watchers::COUNT ? ( return &_exit ) : $_[1] eq 'from' ? FROM : $DIRECTION{ $_[1] } // ( return &_exit )
    ) ? fail() : $Devmem::Lifetime::STORAGE_HOLDS ? &_exited : $_[0];
}

use warnings;
## use critic

sub enter_onto {
    my ( $self, $storage, $direction ) = @_;
    refuse('enter_onto takes a device-only buffer and a direction') if @_ != 3;
    need_buffer( $storage, 'the storage' );
    devmem_enter_onto( $self->_handle_for_access, $storage->[HANDLE], direction_of($direction) ) and fail();
    Devmem::Lifetime::hold_storage( $self->[RECORD], own_place($storage), $storage->[RECORD] );
    return $self;
}

sub update_rect {
    my ( $self, $direction, @rest ) = @_;
    $direction = direction_of($direction);
    my %option = options( 'update_rect', \@rest, qw(extent on offset pitches) );
    my $device = exists $option{on} ? device_id( $option{on} ) : 0;
    my @shape  = ( layout_in( \%option, qw(offset pitches) ), extent_in( \%option ) );
    devmem_update_rect( $self->_handle_for_access, $device, $direction, @shape ) and fail();
    return $direction == FROM ? $self->_host_changed : $self;
}

sub is_mapped {
    my ( $self, @given ) = @_;
    my ($device) = $self->_where( 'is_mapped', \@given, 'on' );
    return !!checked( \&devmem_is_mapped, $self->[HANDLE], $device );
}

sub mapped_range {
    my ( $self, @given ) = @_;
    my ($device) = $self->_where( 'mapped_range', \@given, 'on' );
    my ( $offset, $bytes ) = ( 0, 0 );
    devmem_mapped_range( $self->[HANDLE], $device, \$offset, \$bytes ) and fail();
    return ( $offset, $bytes );
}

sub device_pointer {
    my ( $self,   @given )  = @_;
    my ( $device, $offset ) = $self->_where( 'device_pointer', \@given, qw(on offset) );
    my $address = 0;
    devmem_device_pointer( $self->[HANDLE], $device, $offset // 0, \$address ) and fail();
    return $address;
}

Devmem::Namespace::hide_helpers(__PACKAGE__);

1;
