package Devmem::Buffer::Registry;

# This thread's buffer objects, by C handle. Private to the distribution.

use 5.020;
use warnings;

use Scalar::Util qw(weaken);

our $VERSION = '0.2.0';

# A weak reference to an object that threads skip crashes a new thread, unless it is skipped too.
# That is why the table is an object.
my $object_of = bless {}, __PACKAGE__;

sub CLONE_SKIP { return 1 }

sub CLONE {
    $object_of = bless {}, __PACKAGE__;
    return;
}

sub add {
    my ( $handle, $object ) = @_;
    weaken( $object_of->{$handle} = $object );
    return;
}

sub remove {
    my ($handle) = @_;
    delete $object_of->{$handle};
    return;
}

sub object_of {
    my ($handle) = @_;
    return $object_of->{$handle};
}

1;
