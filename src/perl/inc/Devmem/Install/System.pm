package Devmem::Install::System;

# Chooses, while the distribution is configured, a libdevmem that is already on the machine.

use 5.020;
use warnings;

use Config         qw(%Config);
use Cwd            qw(abs_path);
use File::Basename qw(dirname);
use File::Glob     qw(bsd_glob GLOB_NOCHECK GLOB_TILDE);
use File::Spec;
use Text::ParseWords qw(shellwords);

my $top;
BEGIN { $top = abs_path( dirname(__FILE__) . '/../../..' ) }
use lib "$top/lib";
use Devmem::Library;

# Loading Devmem::FFI looks up every function that the modules call.
my $TRIAL = <<'PERL';
open STDERR, '>&', \*STDOUT;
require Devmem::FFI;
require version;
my ( $found, $needed ) = ( Devmem::FFI::devmem_version(), $Devmem::FFI::VERSION );
die "it is version $found, and Devmem needs $needed or later.\n"
    if version->declare($found) < version->declare($needed);
PERL

# Where `make install` will put the modules. local::lib and cpanm say so in PERL_MM_OPT.
sub _prefix {
    my @arguments = ( shellwords( $ENV{PERL_MM_OPT} // q{} ), @ARGV );
    my ($prefix) = reverse map { /\A(?:INSTALL_BASE|PREFIX)=(.+)/is } @arguments;
    $prefix //= $Config{siteprefixexp};
    $prefix =~ s{\A(~[^/]*)}{bsd_glob( $1, GLOB_NOCHECK | GLOB_TILDE )}e;
    return File::Spec->rel2abs( $prefix, $top );
}

# Why a library will not do, or nothing. Each is tried in a process of its own, as none unloads.
sub _fault {
    my ($library) = @_;
    local $ENV{DEVMEM_LIBRARY} = $library;
    open my $trial, '-|', $^X, "-I$top/lib", '-e', $TRIAL or die "Devmem: cannot run $^X: $!\n";
    my $first_line = ( <$trial> )[0] // "loading it ends the program.\n";
    return $first_line =~ s/\ADevmem: //r if !close $trial;
    return "devmem/offload-flags, which kernels need, is not beside it.\n"
        if !-f dirname($library) . '/devmem/offload-flags';
    return;
}

# The name that stays right when the library is upgraded.
sub _lasting_name {
    my ($library) = @_;
    my $link = dirname($library) . '/libdevmem.so.0';
    return -e $link && abs_path($link) eq $library ? $link : $library;
}

# Returns the path of a library that will do; or else undef, and the reason. It dies if the one that
# DEVMEM_LIBRARY names will not do, since Devmem would load that in place of any other.
sub find {
    my $chosen = do {
        local $ENV{DEVMEM_LIBRARY} =
            length $ENV{DEVMEM_LIBRARY} ? File::Spec->rel2abs( $ENV{DEVMEM_LIBRARY}, $top ) : q{};
        Devmem::Library::from_environment();
    };
    if ($chosen) {
        my $fault = _fault($chosen) // return _lasting_name($chosen);
        die "Devmem: DEVMEM_LIBRARY names $chosen, which will not do: $fault";
    }

    my ( $prefix, %fault_of ) = _prefix();
    for my $library ( map { abs_path($_) } map { $_->() } Devmem::Library::system_searches($prefix) ) {
        $fault_of{$library} //= _fault($library) // return _lasting_name($library);
    }
    my $faults = join q{}, map { "$_ will not do: $fault_of{$_}" } sort keys %fault_of;
    return ( undef,
        $faults || "There is no libdevmem under $prefix, on the loader's path or known to pkg-config.\n" );
}

1;
