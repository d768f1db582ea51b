# Usage: without-growth.pl OLD.abi NEW.abi
#
# Prints NEW with each struct that begins with its own size cut to the size that it has in OLD, since
# such a struct may grow at its end. abidiff's own rule for that also hides fields that have moved.
use 5.020;
use warnings;

use FindBin;
use lib "$FindBin::RealBin/../../support";
use Slurp qw(slurp);

my ( $old, $new ) = map { slurp($_) } @ARGV;
my %size_of = $old =~ /<class-decl name='(\w+)'[^>]* size-in-bits='(\d+)'/g;

sub cut {
    my ( $struct, $name ) = @_;
    my $size = $size_of{$name};
    return $struct if !$size || $struct !~ /name='struct_size'/;
    $struct =~ s/size-in-bits='(\d+)'/$1 > $size ? "size-in-bits='$size'" : $&/e;
    $struct =~ s{<data-member [^>]*offset-in-bits='(\d+)'.*?</data-member>}{$1 < $size ? $& : q{}}gse;
    return $struct;
}

print $new =~ s{(<class-decl name='(\w+)'[^>]* size-in-bits.*?</class-decl>)}{cut( $1, $2 )}gser;
