package Devmem::Namespace;

# Keeps helpers from looking like methods. Private to the distribution.

use 5.020;
use warnings;

use B ();

our $VERSION = '0.2.0';

# Removes the names of a package's imported functions and its constants. Code that has been compiled
# holds the functions themselves, so a public package calls this last.
sub hide_helpers {
    my ($package) = @_;
    no strict 'refs';    ## no critic (ProhibitNoStrict)
    for my $name ( grep { /\A\w+\z/ && defined &{"${package}::$_"} } keys %{"${package}::"} ) {
        my $code = B::svref_2object( \&{"${package}::$name"} );
        delete ${"${package}::"}{$name} if $code->CvFLAGS & B::CVf_CONST || $code->GV->STASH->NAME ne $package;
    }
    return;
}

1;
