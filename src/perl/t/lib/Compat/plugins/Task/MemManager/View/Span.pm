package Task::MemManager::View::Span;

# A view that is just its arguments. The option `fault` makes it fail.

use 5.020;
use warnings;

sub create_view {
    my ( $address, $size, $options ) = @_;
    die "Span refuses\n" if ( $options->{fault} // q{} ) eq 'die';
    return               if $options->{fault};
    return { address => $address, size => $size, options => $options };
}

sub clone_view { return { %{ $_[0] }, is_clone => 1 } }

1;
