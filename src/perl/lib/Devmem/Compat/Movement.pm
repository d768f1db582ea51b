package Devmem::Compat::Movement;

# The device_movement method.

use 5.020;
use warnings;

use Scalar::Util qw(looks_like_number refaddr);

use Devmem::Check           qw(options whole);
use Devmem::Compat::Devices ();
use Devmem::Compat::Entries ();
use Devmem::Compat::Records ();
use Devmem::Compat::Report  qw(DEBUG raise trace);
use Devmem::FFI             ();
use Devmem::Watchers        ();

my @KEYS = qw(action direction device device_id start end);
my %MOVE = (
    enter  => \&Devmem::Compat::Entries::enter,
    update => \&Devmem::Compat::Entries::update,
    exit   => \&Devmem::Compat::Entries::leave,
);

# The values of devmem_direction that an update takes.
use constant { TO => 1, FROM => 2 };
my %UPDATE_DIRECTION = ( to => TO, from => FROM );

# Scripts call update in loops, so a valid update of the buffer's own devmem mapping goes straight
# to C. Every other call, and so every error, takes the checked path. So does a download while
# there are views to tell of it.
sub device_movement {
    no warnings 'uninitialized';    ## no critic (ProhibitNoWarnings) _checked reports these
    my $state = $Devmem::Compat::Records::BY_IDENTIFIER{ refaddr shift };
    return _checked( $state, @_ ) if DEBUG || !$state || @_ % 2;

    my %given = @_;
    my ( $action, $direction, $device, $id, $start, $end ) = delete @given{@KEYS};
    my $entry   = $state->{entries}{ $id // 0 };
    my $mapping = $entry && $entry->{mapping};
    return
           if $mapping
        && $action eq 'update'
        && !%given
        && ( $direction = $UPDATE_DIRECTION{$direction} )
        && ( $direction == TO || !$Devmem::Watchers::COUNT )
        && ( $device // 'NVIDIA_GPU' ) eq $entry->{device}{name}
        && looks_like_number( $start //= 0 )
        && looks_like_number( $end   //= $state->{size} )
        && $start == int $start
        && $end == int $end
        && $start >= $entry->{start}
        && $start < $end
        && $end <= $entry->{end}
        && !Devmem::FFI::devmem_update_range( $mapping->{handle}, $mapping->{id}, $direction,
        $state->{start} - $mapping->{start} + $start, $end - $start );
    return _checked( $state, @_ );
}

sub _checked {
    my ( $state, @pairs ) = @_;
    raise( HANDLE => 'device_movement needs a buffer that this thread has made' ) if !$state;
    my %given = options( 'device_movement', \@pairs, @KEYS );
    Devmem::Compat::Devices::require_pair( @given{qw(action direction)} );

    my $device  = Devmem::Compat::Devices::named( $given{device} // 'NVIDIA_GPU' );
    my %request = (
        %given{qw(action direction)},
        device => $device,
        id     => Devmem::Compat::Devices::id_for( $device, $given{device_id} // 0 ),
        start  => whole( $given{start} // 0,              'start' ),
        end    => whole( $given{end}   // $state->{size}, 'end' ),
    );
    my ( $start, $end ) = @request{qw(start end)};
    raise( RANGE => "bytes $start to $end are not inside the buffer's $state->{size} bytes" )
        if $start > $state->{size} || $end > $state->{size};
    raise( RANGE => "end $end is before start $start; end is an offset, not a length" )
        if $end < $start;

    trace(
        '%s %s: bytes %d to %d at 0x%x, %s %d',
        @request{qw(action direction start end)},
        $state->{start}, $device->{name}, $request{id}
    ) if DEBUG;
    $MOVE{ $request{action} }->( $state, \%request );
    Devmem::Watchers::changed( @{$state}{qw(start size)} ) if $request{direction} =~ /from/;
    return;
}

1;
