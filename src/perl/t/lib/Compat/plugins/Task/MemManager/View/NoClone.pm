package Task::MemManager::View::NoClone;

# A view type that lacks a required function.

use 5.020;
use warnings;

sub create_view { return [] }

1;
