package Task::MemManager::Device::SPARSE;

# A device module with two of the nine functions.

use 5.020;
use warnings;

our @CALLS;

sub SPARSE_enter_to_gpu     { return push @CALLS, 'enter to' }
sub SPARSE_exit_release_gpu { return push @CALLS, 'exit release' }

1;
