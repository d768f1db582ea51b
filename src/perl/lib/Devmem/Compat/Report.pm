package Devmem::Compat::Report;

# Errors, warnings and the DEBUG trace, all attributed to the script's own line.

use 5.020;
use warnings;

use Exporter qw(import);

use Devmem::Error ();

our @EXPORT_OK = qw(DEBUG caution raise trace);

use constant DEBUG => !!$ENV{DEBUG};

sub raise {
    my ( $status, $message ) = @_;
    return Devmem::Error->throw( $status, $message );
}

sub caution {
    my ($message) = @_;
    my ( $depth, $place ) = ( 0, q{} );
    while ( my ( $package, $file, $line ) = caller $depth++ ) {
        next if $package =~ /\ADevmem::/;
        $place = " at $file line $line.";
        last;
    }
    warn "$message$place\n";
    return;
}

sub trace {
    my ( $format, @values ) = @_;
    printf {*STDOUT} "Task::MemManager: $format\n", @values;
    return;
}

1;
