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

my @KEYS = qw(action direction device device_id start end);
my %MOVE = (
    enter  => \&Devmem::Compat::Entries::enter,
    update => \&Devmem::Compat::Entries::update,
    exit   => \&Devmem::Compat::Entries::leave,
);

# The values of devmem_direction that an update takes.
my %UPDATE_DIRECTION = ( to => 1, from => 2 );

my $MOST_REMEMBERED = 16;

# A window has C's first three arguments, the mapped offsets, and what to add to an offset for C.
use constant { HANDLE => 0, ID => 1, DIRECTION => 2, FIRST => 3, LIMIT => 4, SHIFT => 5 };

# Scripts call update in loops, so a valid update of the buffer's own devmem mapping goes straight
# to C. For its first few argument lists the buffer remembers all the C arguments (a plan). A range
# that comes last may differ on every call, so there it remembers what the rest means (a window).
# Every other call, and so every error, takes the checked path.
sub device_movement {
    no warnings 'uninitialized';    ## no critic (ProhibitNoWarnings) _checked reports these
    my $state = $Devmem::Compat::Records::BY_IDENTIFIER{ refaddr shift } or return _checked();
    if ( $_[-2] eq 'end' && $_[-4] eq 'start' ) {
        my $end = pop;
        pop;
        my $start = pop;
        pop;
        my $window = $state->{windows}{ join "\0", @_ } // _new_window( $state, @_ );
        return
               if $window
            && looks_like_number($start)
            && looks_like_number($end)
            && $start == int $start
            && $end == int $end
            && $start >= $window->[FIRST]
            && $start < $end
            && $end <= $window->[LIMIT]
            && !Devmem::FFI::devmem_update_range( $window->[HANDLE], $window->[ID], $window->[DIRECTION],
            $start + $window->[SHIFT], $end - $start );
        return _checked( $state, @_, start => $start, end => $end );
    }
    my $plan = $state->{plans}{ join "\0", @_ } // _new_plan( $state, @_ );
    return if $plan && !Devmem::FFI::devmem_update_range( @{$plan} );
    return _checked( $state, @_ );
}

# Uses up the arguments, which are all but the range.
sub _window {
    no warnings 'uninitialized';    ## no critic (ProhibitNoWarnings) as above
    my ( $state, $given ) = @_;
    return if DEBUG || delete $given->{action} ne 'update';
    my $entry     = $state->{entries}{ delete $given->{device_id} // 0 } or return;
    my $mapping   = $entry->{mapping}                                    or return;
    my $direction = $UPDATE_DIRECTION{ delete $given->{direction} }      or return;
    return if ( delete $given->{device} // 'NVIDIA_GPU' ) ne $entry->{device}{name} || %{$given};
    my $shift = $state->{start} - $mapping->{start};
    return [ $mapping->{handle}, $mapping->{id}, $direction, $entry->{start}, $entry->{end}, $shift ];
}

# In the key, undef (a default) would pass for the empty string (an error).
sub _remember {
    my ( $table, $value, @pairs ) = @_;
    $table->{ join "\0", @pairs } = $value if !grep { !defined } @pairs;
    return;
}

sub _new_window {
    no warnings 'uninitialized';    ## no critic (ProhibitNoWarnings) as above
    my $state = shift;
    return if @_ % 2;
    my $window = _window( $state, {@_} ) or return;
    _remember( $state->{windows}, $window, @_ ) if keys %{ $state->{windows} } < $MOST_REMEMBERED;
    return $window;
}

sub _new_plan {
    no warnings qw(numeric uninitialized);    ## no critic (ProhibitNoWarnings) as above
    my $state = shift;
    return if @_ % 2;
    my %given  = @_;
    my $start  = delete $given{start} // 0;
    my $end    = delete $given{end}   // $state->{size};
    my $window = _window( $state, \%given ) or return;
    return if "$start$end" =~ tr/0-9//c || !length $start;
    return if $start < $window->[FIRST] || $start >= $end || $end > $window->[LIMIT];

    my $plan = [ @{$window}[ HANDLE, ID, DIRECTION ], $start + $window->[SHIFT], $end - $start ];
    _remember( $state->{plans}, $plan, @_ ) if keys %{ $state->{plans} } < $MOST_REMEMBERED;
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
