package Slurp;

# Reads a whole file, for the tests that are Perl scripts.
use 5.020;
use warnings;

use Exporter qw(import);

our @EXPORT_OK = qw(slurp);

sub slurp {
    my ($path) = @_;
    open my $file, '<', $path or die "$path: $!\n";
    my $text = do { local $/ = undef; <$file> };
    close $file;
    return $text;
}

1;
