package Task::MemManager::Device::BROKEN;

# A device module whose build fails.

use 5.020;
use warnings;

BEGIN { die "the compiler refused BROKEN\n" }

1;
