package Devmem::Watchers;

# Tells the ndarrays that lie on some host bytes when devmem has changed those bytes. PDL caches the
# values of many children of an ndarray, and would otherwise go on using the old ones. Private to
# the distribution.
#
# Several buffers and ndarrays can share bytes, so watchers are found by address. Each is filed
# under the power of two above its size, and there under its address divided by that power.

use 5.020;
use warnings;

our $VERSION = '0.2.0';

# How many watchers there are. It is public so that a hot method can skip the call.
our $COUNT = 0;

my %filed;    # by exponent, then by the shifted address, then by the watcher itself

# Has `$code` run whenever these bytes change. Returns what `forget` takes.
sub watch {
    my ( $address, $bytes, $code ) = @_;
    my $exponent = length sprintf '%b', $bytes;
    my $watcher  = { start => $address, end => $address + $bytes, exponent => $exponent, code => $code };
    $filed{$exponent}{ $address >> $exponent }{$watcher} = $watcher;
    $COUNT++;
    return $watcher;
}

sub forget {
    my ($watcher) = @_;
    my $exponent  = $watcher->{exponent};
    my $key       = $watcher->{start} >> $exponent;
    delete $filed{$exponent}{$key}{$watcher} and $COUNT--;
    delete $filed{$exponent}{$key} if !%{ $filed{$exponent}{$key} };
    delete $filed{$exponent}       if !%{ $filed{$exponent} };
    return;
}

sub changed {
    my ( $start, $bytes ) = @_;

    # Global destruction frees ndarrays in no order.
    return if !$COUNT || !$bytes || ${^GLOBAL_PHASE} eq 'DESTRUCT';
    my $end = $start + $bytes;
    my @near;
    for my $exponent ( keys %filed ) {
        my $by_address = $filed{$exponent};
        my ( $first, $last ) = ( ( $start >> $exponent ) - 1, $end >> $exponent );
        my @keys = $last - $first < keys %{$by_address} ? $first .. $last : keys %{$by_address};
        push @near, map { values %{ $by_address->{$_} // {} } } @keys;
    }
    $_->{code}->() for grep { $_->{start} < $end && $start < $_->{end} } @near;
    return;
}

# A new thread gets none of its parent's buffers or ndarrays.
sub CLONE {
    %filed = ();
    $COUNT = 0;
    return;
}

1;
