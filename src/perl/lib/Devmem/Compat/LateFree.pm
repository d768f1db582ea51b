package Devmem::Compat::LateFree;

# Frees host memory at the very end of global destruction, when no destructor can still use a view.
#
# Perl first destroys every object that a reference points to, and only then the other blessed
# values, such as the array elements here.

use 5.020;
use warnings;

my @pending;

sub schedule {
    my ( $free, $address ) = @_;
    push @pending, [ $free, $address ];
    bless \$pending[-1], __PACKAGE__;
    return;
}

sub DESTROY {
    my ($job) = @_;
    my ( $free, $address ) = @{ ${$job} };
    local ( $@, $!, $? );    ## no critic (RequireInitializationForLocalVars)
    $free->($address);
    return;
}

1;
