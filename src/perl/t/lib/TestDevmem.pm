package TestDevmem;

# What the tests share. It does not load Devmem, so that each test chooses its devices.

use 5.020;
use warnings;

use Exporter qw(import);
use FFI::Platypus 2.00;
use FFI::Platypus::Buffer qw(scalar_to_buffer);
use File::Glob            qw(bsd_glob);
use File::Temp;
use POSIX ();

our @EXPORT = qw(run_perl status_of peek_device poke_device is_present); ## no critic (ProhibitAutomaticExportation)
our @EXPORT_OK = qw(public_pod run_manual_code write_gcc_wrapper);

sub _slurp {
    my ($file) = @_;
    seek $file, 0, 0;
    local $/ = undef;
    return scalar(<$file>) // q{};
}

# Runs code in a fresh perl, with the given environment; an undefined value removes a variable.
sub run_perl {
    my ( $code, %environment ) = @_;
    my ( $out, $err ) = ( File::Temp->new, File::Temp->new );
    my $child = fork // die "fork: $!";
    if ( !$child ) {
        local @ENV{ keys %environment } = map { $_ // q{} } values %environment;
        delete @ENV{ grep { !defined $environment{$_} } keys %environment };
        open STDOUT, '>&', $out or POSIX::_exit(127);
        open STDERR, '>&', $err or POSIX::_exit(127);
        exec( $^X, ( map { "-I$_" } grep { !ref } @INC ), '-e', $code ) or POSIX::_exit(127);
    }
    waitpid $child, 0;
    return { status => $? & 127 ? 128 + ( $? & 127 ) : $? >> 8, out => _slurp($out), err => _slurp($err) };
}

# Runs code from the POD, strictly, on an emulated device, with this folder as the kernel cache.
sub run_manual_code {
    my ( $code, $cache ) = @_;
    return run_perl(
        "use strict; use warnings FATAL => 'all';\n$code",
        DEVMEM_EMULATE  => 1,
        DEVMEM_CACHE    => "$cache",
        OMP_NUM_THREADS => 2,
        OMP_WAIT_POLICY => 'passive',
    );
}

# Writes a script that runs $TEST_GCC, and logs each run in $TEST_TOP/log. It has an offload compiler
# only while $TEST_TOP/accel/nvptx-none/mkoffload exists.
my $GCC_WRAPPER = <<'SH';
#!/bin/sh
printf '%s\n' "$*" >>"$TEST_TOP/log"
for argument; do
    case $argument in
    -print-search-dirs) echo "programs: =$TEST_TOP/" && exit ;;
    -print-prog-name=accel/*) [ -e "$TEST_TOP/${argument#*=}" ] || { echo "${argument#*=}"; exit; } ;;
    esac
done
exec "$TEST_GCC" "$@"
SH

sub write_gcc_wrapper {
    my ($path) = @_;
    open my $file, '>', $path or die "$path: $!\n";
    print {$file} $GCC_WRAPPER;
    close $file or die "$path: $!\n";
    chmod oct 700, $path or die "$path: $!\n";
    return;
}

# The POD of each public module, by name. Modules deeper than Devmem::*, or with no POD, are private.
sub public_pod {
    my $lib = __FILE__ =~ s{TestDevmem[.]pm\z}{../../lib}r;
    my %pod_of;
    for my $path ( "$lib/Devmem.pm", bsd_glob("$lib/Devmem/*.pm") ) {
        open my $file, '<', $path or die "$path: $!\n";
        my ( $name, $pod ) = _slurp($file) =~ /\Apackage[ ]([\w:]+);.*?^(=head1.*)/msx;
        close $file;
        $pod_of{$name} = $pod if $pod;
    }
    return %pod_of;
}

sub status_of : prototype(&) {    ## no critic (ProhibitSubroutinePrototypes)
    my ($code) = @_;
    return 'no error' if eval { $code->(); 1 };
    return ref $@ ? $@->status : "a plain error: $@";
}

# The rest reach a mapping through libgomp alone, as a kernel would.

sub _gomp {
    my ( $name, $arguments, $result, @values ) = @_;
    state $ffi = FFI::Platypus->new( api => 2, lib => 'libgomp.so.1' );
    return $ffi->function( $name => $arguments => $result )->call(@values);
}

sub is_present {
    my ( $address, $device ) = @_;
    return _gomp( omp_target_is_present => [qw(opaque int)] => 'int', $address, $device );
}

# What GCC emits for `target data use_device_ptr(address)`.
sub _translate {
    my ( $address, $device ) = @_;
    die "address $address is not on device $device" if !is_present( $address, $device );
    my ( @addresses, $use_device_ptr );
    ( $addresses[0], $use_device_ptr ) = ( $address, 14 );
    _gomp( GOMP_target_data_ext => [qw(int size_t uint64[] size_t[] ushort[])] => 'void',
        $device, 1, \@addresses, [0], [$use_device_ptr] );
    _gomp( GOMP_target_end_data => [] => 'void' );
    return $addresses[0];
}

sub _copy {
    my ( $to, $to_device, $from, $from_device, $bytes ) = @_;
    my $host = _gomp( omp_get_initial_device => [] => 'int' );
    _gomp( omp_target_memcpy => [qw(opaque opaque size_t size_t size_t int int)] => 'int',
        $to, $from, $bytes, 0, 0, $to_device // $host, $from_device // $host )
        and die 'omp_target_memcpy failed';
    return;
}

sub peek_device {
    my ( $address, $device, $bytes ) = @_;
    vec( my $copy = q{}, $bytes - 1, 8 ) = 0;
    _copy( ( scalar_to_buffer $copy )[0], undef, _translate( $address, $device ), $device, $bytes );
    return $copy;
}

sub poke_device {
    my ( $address, $device, $contents ) = @_;
    my ( $from, $bytes ) = scalar_to_buffer $contents;
    _copy( _translate( $address, $device ), $device, $from, undef, $bytes );
    return;
}

1;
