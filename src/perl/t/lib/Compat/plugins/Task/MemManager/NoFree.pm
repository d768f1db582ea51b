package Task::MemManager::NoFree;

# An allocator that lacks a required function.

use 5.020;
use warnings;

sub malloc             { return \my $bytes }
sub get_buffer_address { return 1 }

1;
