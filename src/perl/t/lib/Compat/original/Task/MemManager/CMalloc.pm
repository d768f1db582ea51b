package Task::MemManager::CMalloc;

# Stands for an installed copy of the original module.

use 5.020;
use warnings;

print "the original was loaded\n";

1;
