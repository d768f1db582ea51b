package Devmem::Install::Bundled;

# Builds the C source that the tarball has in the folder libdevmem.

use 5.020;
use warnings;

use Capture::Tiny qw(capture_merged);
use File::Which   qw(which);
use Path::Tiny    qw(path tempdir);
use Text::ParseWords qw(shellwords);
use version;

my $COMPILER_TRIAL = <<'C';
#if !defined __linux__ || !defined __LP64__
#error "this is not 64-bit Linux"
#elif defined __clang__ ? __clang_major__ < 19 : __GNUC__ < 12
#error "this compiler is too old"
#endif
#include <omp.h>
int main(void) { return omp_get_num_devices(); }
C

# Returns what a command prints, and whether it succeeded.
sub _output_of {
    my (@command) = @_;
    no warnings 'exec';    ## no critic (ProhibitNoWarnings)
    return capture_merged {
        my $status = system { $command[0] } @command;
        print "cannot run $command[0]: $!\n" if $status == -1;
        $status == 0;
    };
}

sub compiler { return $ENV{CC} || 'cc' }

sub _compiler_fault {
    my $folder = tempdir();
    $folder->child('trial.c')->spew($COMPILER_TRIAL);
    my ( $output, $works ) =
        _output_of( shellwords( compiler() ), '-fopenmp', "$folder/trial.c", '-o', "$folder/trial" );
    return if $works;
    return "It needs GCC 12 or Clang 19 or newer, with OpenMP; name one in CC. With '@{[ compiler() ]}':\n$output";
}

sub _cmake_fault {
    my ($source) = @_;
    my ($needed) = path("$source/CMakeLists.txt")->slurp =~ /cmake_minimum_required\(VERSION ([\d.]+)/;
    if ( !which('cmake') ) {
        return if ( $ENV{ALIEN_INSTALL_NETWORK} // 1 ) || eval { require Alien::cmake3 };
        return "It needs CMake $needed or newer. There is no cmake on PATH, and ALIEN_INSTALL_NETWORK "
            . "forbids Alien::cmake3 to fetch one.\n";
    }

    # Alien::cmake3 would not help here, since it too takes the one on PATH.
    my ($found) = ( _output_of(qw(cmake --version)) )[0] =~ /version (\d+[.]\d+[.]\d+)/;
    return if $found && version->declare("v$found") >= version->declare("v$needed");
    return "It needs CMake $needed or newer, but @{[ which('cmake') ]} "
        . ( $found ? "is version $found.\n" : "does not say its version.\n" );
}

# Why the source in a folder cannot be built here, or nothing.
sub faults {
    my ($source) = @_;
    return ( _compiler_fault(), _cmake_fault($source) );
}

sub _cmake {
    my (@arguments) = @_;
    my $cmake = which('cmake') // do { require Alien::cmake3; Alien::cmake3->exe };
    system( {$cmake} $cmake, @arguments ) == 0 or die "Devmem: this failed: $cmake @arguments\n";
    return;
}

# Builds in the current folder, and installs in the destination what the modules use. Returns the
# library's path from there.
sub build {
    my ( $source, $destination ) = @_;
    _cmake( '-S', $source, '-B', q{.}, '-DCMAKE_BUILD_TYPE=' . ( $ENV{CMAKE_BUILD_TYPE} || 'Release' ),
        '-DCMAKE_INSTALL_LIBDIR=lib',
        map { "-DDEVMEM_$_=OFF" } qw(BUILD_COMMAND BUILD_EXAMPLES BUILD_TESTS FORTRAN MPI) );
    _cmake(qw(--build .));
    _cmake( qw(--install . --prefix), $destination );

    # `make install` would turn each link into a copy, and two copies must never be loaded together.
    # The files for building C programs refer to those links, so they go too.
    my $lib     = path("$destination/lib");
    my $library = $lib->child('libdevmem.so.0');
    $library->realpath->move("$library");
    $lib->child('libdevmem.so')->remove;
    $_->remove_tree for $lib->child('cmake'), $lib->child('pkgconfig'), path("$destination/include");
    return 'lib/libdevmem.so.0';
}

1;
