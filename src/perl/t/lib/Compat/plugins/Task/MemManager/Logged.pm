package Task::MemManager::Logged;

# An allocator of plain Perl strings, with no consume, that logs its calls. The option `fault`
# makes it misbehave.

use 5.020;
use warnings;

our ( @CALLS, $ADDRESS );

sub malloc {
    my ( $count, $item_size, $byte, $options ) = @_;
    push @CALLS, [ 'malloc', @_ ];
    my $fault = $options->{fault} // q{};
    die "Logged is out of memory\n" if $fault eq 'die';
    return                          if $fault eq 'nothing';
    my $bytes = chr $byte;
    $bytes x= $count * $item_size;
    return \$bytes;
}

sub get_buffer_address { return $ADDRESS // unpack 'J', pack 'P', $_[0] }

sub free {
    push @CALLS, [ 'free', @_ ];
    return;
}

1;
