package Devmem::Compat::Entries;

# What device_movement has entered: at most one entry for each buffer and device id. While an id
# has entries, it belongs to their device name.
#
# An entry has its `device`, the `start` and `end` offsets, and the `process` that made it. It has a
# `mapping` unless it is empty or its device is hand-written.

use 5.020;
use warnings;

use Scalar::Util qw(refaddr);

use Devmem::Compat::Mappings ();
use Devmem::Compat::Report   qw(raise);

# By device id: the `name` in use, and its `entries` by address.
my %claim_on;

sub CLONE {
    %claim_on = ();
    return;
}

# A per-device function can remove an entry's mapping behind its back.
sub _is_live {
    my ($entry) = @_;
    return !$entry->{mapping} || Devmem::Compat::Mappings::is_live( $entry->{mapping} );
}

sub _forget {
    my ( $state, $id ) = @_;
    my $entry = delete $state->{entries}{$id};
    delete $claim_on{$id}{entries}{ refaddr $entry };
    return $entry;
}

# The buffer's entry on the id, if it has one. Dies if the id belongs to another device name.
sub _current {
    my ( $state, $device, $id ) = @_;
    my $claim = $claim_on{$id};
    raise( MODULE => "device id $id is in use as $claim->{name}, so it cannot be used as $device->{name}" )
        if $claim
        && $claim->{name} ne $device->{name}
        && grep { _is_live($_) } values %{ $claim->{entries} };

    my $entry = $state->{entries}{$id} or return;
    return $entry if _is_live($entry);
    _forget( $state, $id );
    return;
}

# Each of the three moves takes a request: `action`, `direction`, `device`, `id`, `start`, `end`.

sub _call_by_hand {
    my ( $state, $request ) = @_;
    my ( $device, $action, $direction, $start ) = @{$request}{qw(device action direction start)};
    my $function = $device->{functions}{$action}{$direction} // raise( UNSUPPORTED =>
            "the module of $device->{name} has no function for the action '$action $direction'" );
    my @arguments = ( $state->{start}, $start, $request->{end} - $start, $request->{id} );
    $function->(@arguments);
    return;
}

sub enter {
    my ( $state, $request ) = @_;
    my ( $device, $id, $start, $end ) = @{$request}{qw(device id start end)};
    raise( ALREADY_MAPPED => "the buffer is already mapped on device $id; use the action "
            . q{'update' to send new contents, or 'exit' first} )
        if _current( $state, $device, $id );

    my $entry = { device => $device, start => $start, end => $end, process => $$ };
    if ( $device->{functions} ) {
        _call_by_hand( $state, $request );
    }
    elsif ( $end > $start ) {
        $entry->{mapping} =
            Devmem::Compat::Mappings::enter( $id, $request->{direction}, _bytes( $state, $request ) );
    }
    $state->{entries}{$id}                    = $entry;
    $claim_on{$id}{name}                      = $device->{name};
    $claim_on{$id}{entries}{ refaddr $entry } = $entry;
    return;
}

sub update {
    my ( $state, $request ) = @_;
    return _move( $state, $request, 1, \&Devmem::Compat::Mappings::update );
}

sub leave {
    my ( $state, $request ) = @_;
    my $copies = $request->{direction} =~ /from/;
    _move( $state, $request, $copies, \&Devmem::Compat::Mappings::leave );
    _forget( $state, $request->{id} ) if $state->{entries}{ $request->{id} };
    return;
}

sub _bytes {
    my ( $state, $request ) = @_;
    return ( $state->{start} + $request->{start}, $request->{end} - $request->{start} );
}

sub _move {
    my ( $state,  $request, $copies, $move ) = @_;
    my ( $device, $id,      $start,  $end )  = @{$request}{qw(device id start end)};
    my $entry = _current( $state, $device, $id );
    if ( !$entry ) {
        raise( NOT_MAPPED => "the buffer is not mapped on device $id; enter it first" )
            if $device->{functions};

        # A per-device function may have mapped it.
        my @bytes = _bytes( $state, $request );
        my $mapping =
            Devmem::Compat::Mappings::lookup( $id, $bytes[1] ? @bytes : @{$state}{qw(start size)} );
        return $move->( $mapping, $request->{direction}, @bytes );
    }

    raise( RANGE => "bytes $start to $end reach outside bytes $entry->{start} to $entry->{end}, "
            . "which are mapped on device $id" )
        if $copies && $end > $start && ( $start < $entry->{start} || $end > $entry->{end} );
    return $move->( $entry->{mapping}, $request->{direction}, _bytes( $state, $request ) )
        if $entry->{mapping};
    return if !$device->{functions};

    # A release or a delete ends the entry, so its range must not miss the mapping.
    my $misses = $end <= $entry->{start} || $start >= $entry->{end};
    $request = { %{$request}, %{$entry}{qw(start end)} } if $misses && !$copies;
    return _call_by_hand( $state, $request );
}

# Ends the entry of a buffer that is being destroyed. The caller removes devmem's own mappings.
sub abandon {
    my ( $state, $id ) = @_;
    my $entry     = _forget( $state, $id );
    my $functions = $entry->{device}{functions};

    # A forked child must keep off its parent's device.
    return if !$functions || $entry->{process} != $$;
    my $direction = $functions->{exit}{delete} ? 'delete' : 'release';
    return _call_by_hand( $state, { %{$entry}, action => 'exit', direction => $direction, id => $id } );
}

1;
