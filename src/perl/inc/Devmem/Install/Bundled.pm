package Devmem::Install::Bundled;

# Builds the C source that the tarball has in the folder libdevmem.

use 5.020;
use warnings;

use Cwd              qw(abs_path);
use File::Path       qw(remove_tree);
use File::Temp       ();
use IPC::Cmd         qw(can_run);
use IPC::Open3       qw(open3);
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
    my ( $input, $output );
    my $child = eval { open3( $input, $output, undef, @command ) } or return ( "cannot run $command[0]: $!\n", 0 );
    close $input;
    my $text = join q{}, <$output>;
    waitpid $child, 0;
    return ( $text, $? == 0 );
}

sub compiler { return $ENV{CC} || 'cc' }

sub _compiler_fault {
    my $folder = File::Temp->newdir;
    open my $trial, '>', "$folder/trial.c" or die "Devmem: cannot write $folder/trial.c: $!\n";
    print {$trial} $COMPILER_TRIAL;
    close $trial or die "Devmem: cannot write $folder/trial.c: $!\n";
    my ( $output, $works ) =
        _output_of( shellwords( compiler() ), '-fopenmp', "$folder/trial.c", '-o', "$folder/trial" );
    return if $works;
    return "It needs GCC 12 or Clang 19 or newer, with OpenMP; name one in CC. With '@{[ compiler() ]}':\n$output";
}

sub _cmake_fault {
    my ($source) = @_;
    open my $project, '<', "$source/CMakeLists.txt" or die "Devmem: cannot read $source/CMakeLists.txt: $!\n";
    my ($needed) = map { /cmake_minimum_required\(VERSION ([\d.]+)/ } <$project>;
    close $project;
    if ( !can_run('cmake') ) {
        return if ( $ENV{ALIEN_INSTALL_NETWORK} // 1 ) || eval { require Alien::cmake3 };
        return "It needs CMake $needed or newer. There is no cmake on PATH, and ALIEN_INSTALL_NETWORK "
            . "forbids Alien::cmake3 to fetch one.\n";
    }

    # Alien::cmake3 would not help here, since it too takes the one on PATH.
    my ($found) = ( _output_of(qw(cmake --version)) )[0] =~ /version (\d+[.]\d+[.]\d+)/;
    return if $found && version->declare("v$found") >= version->declare("v$needed");
    return "It needs CMake $needed or newer, but @{[ can_run('cmake') ]} "
        . ( $found ? "is version $found.\n" : "does not say its version.\n" );
}

# Why the source in a folder cannot be built here, or nothing.
sub faults {
    my ($source) = @_;
    return ( _compiler_fault(), _cmake_fault($source) );
}

# The modules that the build needs on this machine, with their versions.
sub prerequisites { return can_run('cmake') ? () : ( 'Alien::cmake3' => '0.02' ) }

sub _cmake {
    my (@arguments) = @_;
    my $cmake = can_run('cmake') // do { require Alien::cmake3; Alien::cmake3->exe };
    system( {$cmake} $cmake, @arguments ) == 0 or die "Devmem: this failed: $cmake @arguments\n";
    return;
}

# Builds in a folder, and installs in the destination what the modules use.
sub build {
    my ( $source, $folder, $destination ) = @_;

    # The options and variables of the make that runs this are not meant for CMake's.
    delete local @ENV{qw(MAKEFLAGS MFLAGS MAKELEVEL DESTDIR)};

    # nproc counts the cores that this process may use, but would take OpenMP's settings instead.
    delete local @ENV{qw(OMP_NUM_THREADS OMP_THREAD_LIMIT)};
    my $jobs = $ENV{CMAKE_BUILD_PARALLEL_LEVEL} || ( ( _output_of('nproc') )[0] =~ /\A(\d+)$/ )[0] || 1;

    _cmake( '-S', $source, '-B', $folder, '-DCMAKE_BUILD_TYPE=' . ( $ENV{CMAKE_BUILD_TYPE} || 'Release' ),
        '-DCMAKE_INSTALL_LIBDIR=lib',
        map { "-DDEVMEM_$_=OFF" } qw(BUILD_COMMAND BUILD_EXAMPLES BUILD_TESTS FORTRAN MPI) );
    _cmake( '--build',   $folder, '--parallel', $jobs );
    _cmake( '--install', $folder, '--prefix',   abs_path($destination) );

    # `make install` would turn each link into a copy, and two copies must never be loaded together.
    # The files for building C programs refer to those links, so they go too.
    my $library = "$destination/lib/libdevmem.so.0";
    rename abs_path($library), $library or die "Devmem: cannot replace the link $library: $!\n";
    remove_tree( map { "$destination/$_" } qw(include lib/cmake lib/libdevmem.so lib/pkgconfig) );
    return;
}

1;
