package Devmem::Compat::Allocators;

# The allocators that the script has imported.

use 5.020;
use warnings;

use Devmem::Check           qw(shown);
use Devmem::Compat::Plugins ();
use Devmem::Compat::Report  qw(DEBUG raise trace);

my %allocator_named;

sub install {
    my (@names) = @_;
    for my $name ( grep { Devmem::Compat::Plugins::is_name($_) } @names ) {
        next if $allocator_named{$name};
        $allocator_named{$name} = Devmem::Compat::Plugins::protocol( "Task::MemManager::$name",
            [qw(malloc free get_buffer_address)], 'consume' );
        trace( 'loaded the allocator %s', $name ) if DEBUG && $allocator_named{$name};
    }
    return;
}

# The allocator's functions, by name.
sub named {
    my ($name) = @_;
    return $allocator_named{$name} // raise( MODULE => 'the allocator '
            . shown($name)
            . ' is not loaded; name it in `use Task::MemManager Allocator => ...`. Loaded: '
            . join( ', ', grep { $allocator_named{$_} } sort keys %allocator_named ) );
}

1;
