package Devmem::Library;

# Finds libdevmem.

use 5.020;
use warnings;

use Config qw(%Config);
use Cwd    qw(abs_path);

our $VERSION = '0.2.0';

# The folder of @INC that this file is in.
my $modules = abs_path(__FILE__) =~ s{/Devmem/Library[.]pm\z}{}r;

# The library that the tarball's installation recorded. One that it built has a relative path.
sub _from_installation {
    my $share = "$modules/auto/share/dist/Devmem";
    open my $record, '<', "$share/library-path" or return;
    my $path = do { local $/ = undef; <$record> };
    close $record;
    return grep { -f } $path =~ m{\A/} ? $path : "$share/$path";
}

sub _search {
    my (%where) = @_;
    require FFI::CheckLib;
    my $path = FFI::CheckLib::find_lib( lib => 'devmem', symbol => 'devmem_version', %where );
    return $path // ();
}

sub _search_only {
    my (@folders) = @_;
    return @folders ? _search( libpath => \@folders, systempath => [] ) : ();
}

sub _under_prefixes {
    my (@prefixes) = @_;
    my $multiarch = $Config{archname} =~ s/-thread-multi.*//r;
    return _search_only( map { ( "$_/lib", "$_/lib64", "$_/lib/$multiarch" ) } @prefixes );
}

sub _from_pkg_config {
    no warnings 'exec';    ## no critic (ProhibitNoWarnings)
    local $? = 0;
    local $/ = "\n";
    open my $answer, '-|', qw(pkg-config --silence-errors --variable=libdir devmem) or return;
    chomp( my @folders = <$answer> );
    close $answer;
    return _search_only( map { s/\\(.)/$1/gr } @folders );    # it escapes spaces
}

# The library that DEVMEM_LIBRARY names, or nothing if it is not set.
sub from_environment {
    my $chosen = $ENV{DEVMEM_LIBRARY} // q{};
    return if !length $chosen;
    my ($path) = -d $chosen ? _search_only($chosen) : $chosen;
    return abs_path($path) if $path && -f $path;
    die "Devmem: DEVMEM_LIBRARY is '$chosen', but there is no libdevmem there. "
        . "Set it to libdevmem.so.0 or its folder, or unset it.\n";
}

# The searches for a library that was installed by itself, best first. Each gives a path or nothing.
sub system_searches {
    my (@prefixes) = @_;
    return (
        sub { _under_prefixes(@prefixes) },
        sub { _search() },
        \&_from_pkg_config,
    );
}

sub find {
    my @own_prefix = "$modules/" =~ m{\A(.*)/(?:lib|lib64|share)/(?:[^/]+/)?perl5?/};
    for my $search ( \&from_environment, \&_from_installation, system_searches(@own_prefix) ) {
        my ($path) = $search->();
        return abs_path($path) if $path;
    }
    die "Devmem: cannot find libdevmem.so. Build and install devmem's C library (cmake --install), "
        . "under the same prefix as this module or where the loader or pkg-config finds it; "
        . "or set DEVMEM_LIBRARY to its path.\n";
}

1;
