package Devmem::Compat::Movement;

# The device_movement method.

use 5.020;
use warnings;

use Scalar::Util qw(refaddr);

use Devmem::Check           qw(options whole);
use Devmem::Compat::Devices ();
use Devmem::Compat::Entries ();
use Devmem::Compat::Records ();
use Devmem::Compat::Report  qw(DEBUG raise trace);
use Devmem::FFI             ();

my @KEYS = qw(action direction device device_id start end);
my %MOVE = (
    enter  => \&Devmem::Compat::Entries::enter,
    update => \&Devmem::Compat::Entries::update,
    exit   => \&Devmem::Compat::Entries::leave,
);

# The values of devmem_direction that an update takes.
my %UPDATE_DIRECTION = ( to => 1, from => 2 );

my $MOST_PLANS = 16;

# Scripts call update in loops, so a valid update of the buffer's own devmem mapping goes straight
# to C, and the buffer remembers the C arguments (the plan) for the first few argument lists. Every
# other call, and so every error, takes the checked path.
sub device_movement {
    no warnings 'uninitialized';    ## no critic (ProhibitNoWarnings) _checked reports these
    my $state = $Devmem::Compat::Records::BY_IDENTIFIER{ refaddr shift };
    my $plan  = $state && ( $state->{plans}{ join "\0", @_ } // _plan( $state, @_ ) );
    return if $plan && !Devmem::FFI::devmem_update_range( @{$plan} );
    return _checked( $state, @_ );
}

sub _plan {
    no warnings qw(numeric uninitialized);    ## no critic (ProhibitNoWarnings) as above
    my $state = shift;
    return if DEBUG || @_ % 2;
    my %given = @_;
    return if delete $given{action} ne 'update';

    my $entry     = $state->{entries}{ delete $given{device_id} // 0 } or return;
    my $mapping   = $entry->{mapping}                                  or return;
    my $direction = $UPDATE_DIRECTION{ delete $given{direction} }      or return;
    my $start     = delete $given{start} // 0;
    my $end       = delete $given{end}   // $state->{size};
    return if ( delete $given{device} // 'NVIDIA_GPU' ) ne $entry->{device}{name} || %given;
    return if "$start$end" =~ tr/0-9//c                                           || !length $start;
    return if $start < $entry->{start} || $start >= $end || $end > $entry->{end};

    my $offset = $state->{start} + $start - $mapping->{start};
    my $plan   = [ $mapping->{handle}, $mapping->{id}, $direction, $offset, $end - $start ];

    # In the key, undef (a default) would pass for the empty string (an error).
    $state->{plans}{ join "\0", @_ } = $plan
        if keys %{ $state->{plans} } < $MOST_PLANS && !grep { !defined } @_;
    return $plan;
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
    return;
}

1;
