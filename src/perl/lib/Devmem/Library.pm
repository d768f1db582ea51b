package Devmem::Library;

# Finds libdevmem.

use 5.020;
use warnings;

use Config        qw(%Config);
use Cwd           qw(abs_path);
use FFI::CheckLib qw(find_lib);

our $VERSION = '0.1.0';

# The library folders of the prefix that this file is installed under.
sub _beside_this_module {
    my ($prefix) = abs_path(__FILE__) =~ m{\A(.*)/(?:lib|lib64|share)/(?:[^/]+/)?perl5?/} or return;
    my $multiarch = $Config{archname} =~ s/-thread-multi.*//r;
    return map { "$prefix/$_" } 'lib', 'lib64', "lib/$multiarch";
}

sub _from_pkg_config {
    no warnings 'exec';    ## no critic (ProhibitNoWarnings)
    local $? = 0;
    open my $answer, '-|', qw(pkg-config --silence-errors --variable=libdir devmem) or return;
    chomp( my @folders = <$answer> );
    close $answer;
    return map { s/\\(.)/$1/gr } @folders;    # it escapes spaces
}

sub _search {
    my (%where) = @_;
    return scalar find_lib( lib => 'devmem', symbol => 'devmem_version', %where );
}

sub _search_only {
    return @_ ? _search( libpath => [@_], systempath => [] ) : undef;
}

sub find {
    my $chosen = $ENV{DEVMEM_LIBRARY} // q{};
    if ( length $chosen ) {
        my $path = -d $chosen ? _search_only($chosen) : $chosen;
        return abs_path($path) if $path && -f $path;
        die "Devmem: DEVMEM_LIBRARY is '$chosen', but there is no libdevmem there. "
            . "Set it to libdevmem.so.0 or its folder, or unset it.\n";
    }
    my $path = _search_only( _beside_this_module() ) // _search()
        // _search_only( _from_pkg_config() );
    return abs_path($path) if $path;
    die "Devmem: cannot find libdevmem.so. Build and install devmem's C library (cmake --install), "
        . "under the same prefix as this module or where the loader or pkg-config finds it; "
        . "or set DEVMEM_LIBRARY to its path.\n";
}

1;
