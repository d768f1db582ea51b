package Devmem;

use 5.020;
use warnings;

use Devmem::Buffer;
use Devmem::Check qw(byte_limit byte_rate byte_size host_memory options refuse whole);
use Devmem::Device;
use Devmem::FFI qw(:all);
use Devmem::Log;
use Devmem::Namespace;
use Devmem::Pipeline;
use Devmem::Queue;
use Devmem::Resident;

our $VERSION = '0.2.0';

my @SETTINGS = qw(
    emulate emulate_check emulate_link emulate_memory emulate_poison fast_path log on_log pinned_limit
    plugin trace
);

sub import {
    my ( $class, @pairs ) = @_;
    return $class->configure(@pairs);
}

sub _set_link {
    my ($link) = @_;
    refuse('emulate_link must be a hash reference') if ref $link ne 'HASH';
    my %link = ( bandwidth => 0, latency_us => 0, options( 'emulate_link', [ %{$link} ], qw(bandwidth latency_us) ) );
    devmem_emulate_set_link( byte_rate( $link{bandwidth}, 'bandwidth' ), whole( $link{latency_us}, 'latency_us' ) )
        and fail();
    return;
}

sub _set_trace {
    my ($path) = @_;
    return devmem_trace_stop()                 if !defined $path;
    refuse('a path cannot contain a NUL byte') if $path =~ /\0/xms;
    devmem_trace_start("$path") and fail();
    return;
}

sub configure {
    my ( undef, @pairs ) = @_;
    my %option = options( 'Devmem', \@pairs, @SETTINGS );
    Devmem::Log::set_callback( $option{on_log} ) if exists $option{on_log};
    Devmem::Log::set_level( $option{log} )       if exists $option{log};
    _set_link( $option{emulate_link} )           if exists $option{emulate_link};
    _set_trace( $option{trace} )                 if exists $option{trace};
    if ( exists $option{emulate_poison} ) {
        devmem_emulate_set_poison( $option{emulate_poison} ? 1 : 0 ) and fail();
    }
    if ( exists $option{fast_path} ) {
        devmem_fast_path_set_enabled( $option{fast_path} ? 1 : 0 ) and fail();
    }
    if ( exists $option{plugin} ) {
        devmem_plugin_set_enabled( $option{plugin} ? 1 : 0 ) and fail();
    }
    if ( exists $option{emulate_check} ) {
        devmem_emulate_set_check( $option{emulate_check} ? 1 : 0 ) and fail();
    }
    if ( exists $option{emulate_memory} ) {
        devmem_emulate_set_memory( byte_size( $option{emulate_memory}, 'emulate_memory', \&host_memory ) ) and fail();
    }
    if ( exists $option{emulate} ) {
        my $count = whole( $option{emulate}, 'emulate' );
        refuse("cannot emulate $count devices") if $count > Devmem::Check::INT_MAX;
        $count and devmem_emulate($count) and fail();
    }
    if ( exists $option{pinned_limit} ) {
        devmem_pinned_set_limit( byte_limit( $option{pinned_limit}, 'pinned_limit', \&host_memory ) ) and fail();
    }
    return;
}

sub pinned_stats {
    return statistics( [qw(in_use reserved limit registrations refusals)], \&devmem_pinned_get_stats );
}

sub pinned_trim {
    devmem_pinned_trim() and fail();
    return;
}

sub version      { return devmem_version() }
sub library_path { return Devmem::FFI::library_path() }
sub device_count { return devmem_device_count() }
sub devices      { return map { Devmem::Device->_new($_) } 0 .. devmem_device_count() - 1 }

sub device {
    my ( undef, @id ) = @_;
    refuse('device takes one id') if @id > 1;
    return Devmem::Device->_new( @id ? @id : 0 );
}

Devmem::Namespace::hide_helpers(__PACKAGE__);

1;

__END__

=head1 NAME

Devmem - device memory for OpenMP offload kernels

=head1 SYNOPSIS

    use Devmem;    # or, with no GPU: use Devmem emulate => 1;
    use Devmem::Kernel;

    my $twice = Devmem::Kernel->compile(
        source => q{
            void twice(double *x, int n) {
                #pragma omp target teams distribute parallel for simd
                for (int i = 0; i < n; i++) x[i] *= 2;
            }
        },
    );

    my $buffer = Devmem::Buffer->from_bytes( pack 'd*', 1 .. 5 );
    $buffer->enter('to');
    $twice->( $buffer, 5 );
    $buffer->exit('from');
    print join( ' ', unpack 'd*', $buffer->read ), "\n";    # prints 2 4 6 8 10

=head1 DESCRIPTION

Devmem is the Perl binding of libdevmem, which moves buffers between the host and OpenMP devices.
If you use PDL, begin with L<Devmem::Tutorial>.

Loading Devmem needs no compiler. It loads all of the following modules except Devmem::Kernel and
Devmem::Compat. All other packages are private, and so are names that begin with an underscore.

=over

=item L<Devmem::Buffer>

Host and device-only buffers; enter, update and exit; slices and copies; strings and PDL ndarrays.

=item L<Devmem::Resident>

Keeping ndarrays on the device between kernel calls.

=item L<Devmem::Access>

Tracked buffers, whose bytes move as they are needed and are evicted when a device is full.

=item L<Devmem::Device>

Devices, their pools and their statistics; mapping by address, beside C code's own directives.

=item L<Devmem::Queue>, L<Devmem::Event>

Copies that run in the background.

=item L<Devmem::Pipeline>

Streaming buffers through devices in chunks.

=item L<Devmem::Tensor>

Sharing bytes with other libraries through DLPack.

=item L<Devmem::Kernel>

Kernels from C source, which take ndarrays and buffers, and flags for L<Inline::C>.

=item L<Devmem::Compat>

Running scripts that were written for Task::MemManager.

=back

=head1 GENERAL RULES

These rules hold for every class except L<Devmem::Compat>, unless a method says otherwise.

=over

=item Arguments

Arguments come in this order: buffers, a direction or mode, a device, an offset and a length, and then
options as C<< name => value >> pairs. The option C<on> names the device or place where a method acts,
and C<from> names the place of a source. A I<place> is a device or C<'host'>. Offsets and lengths are in
bytes. A I<size> in a setting may also be a string such as C<'512M'> or C<'1.5 GiB'>.

A size may also be a percentage, such as C<'50%'>. In the methods of L<Devmem::Device> it is a share of
that device's memory, and elsewhere it is a share of the host's memory. A limit may be C<'off'> for no
limit, and a bandwidth may be written as C<'12GB/s'>.

=item Results

A method that changes its object returns it, so that calls can be chained.

=item Errors

A method that fails dies with a L<Devmem::Error>. This manual writes the error's status in capitals, as
in "dies with C<RANGE>". A full device, a bad range and calls in the wrong order all cause such errors.
So does an unknown option, or a number that is fractional, negative or not a number at all.

=item After a failure

No contents and no mapping have changed, and every object is still usable. Only a C<DEVICE> error can
leave the destination of a copy partly written.

=item Ownership

An object is destroyed when its last reference goes, or earlier if you call its C<destroy> or C<end>
method. Objects may be destroyed in any order, because each one keeps alive whatever it uses. An address
or a C handle that a method returns keeps nothing alive.

=back

=head1 CLASS METHODS

=over

=item use Devmem %options

=item configure(%options)

Changes settings for the whole process. If one option is refused, other options in the same call may
already have taken effect.

=over

=item emulate => $count

Uses C<$count> emulated devices, which have their own memory and run kernels on the host's cores
(C<devmem_emulate>). A count of 0 changes nothing. Set this before the process's first device call.

=item emulate_check => $on

Sets whether emulated devices report mapping mistakes on standard error (C<devmem_emulate_set_check>).

=item emulate_memory => $size

Sets how much memory each emulated device has, such as C<'512M'> (C<devmem_emulate_set_memory>).

=item emulate_link => { bandwidth => $size, latency_us => $microseconds }

Slows down the copies to and from an emulated device, to model a real link (C<devmem_emulate_set_link>).
Each copy takes the latency, plus its size divided by the bandwidth. The bandwidth is a size per second,
such as C<'12G'>. If either value is 0 or left out, that part of the delay is off.

=item emulate_poison => $on

Sets whether newly allocated memory on emulated devices is filled with 0xFF bytes
(C<devmem_emulate_set_poison>).

=item fast_path => $on

Sets whether Devmem calls the CUDA driver directly for NVIDIA GPUs, as it does by default
(C<devmem_fast_path_set_enabled>). Changing this after the first device call dies with C<BUSY>.

=item plugin => $on

Sets whether devmem's GPU plugin pools the memory of kernel launches, as it does by default
(C<devmem_plugin_set_enabled>). Changing this after the first device call dies with C<BUSY>.

=item pinned_limit => $size

Limits the host memory that is pinned (C<devmem_pinned_set_limit>). A buffer that would exceed the limit
stays pageable. The default is a quarter of the host's memory, and undef removes the limit.

=item trace => $path

Records allocations, mappings and copies in that file, for C<devmem report> (C<devmem_trace_start>). A
path of undef stops the trace (C<devmem_trace_stop>).

=item log => $level

Sets the log level to C<off>, C<error>, C<warning>, C<info> or C<debug> (C<devmem_log_set_level>).

=item on_log => sub { my ($level, $message) = @_; ... }

Sends the log's lines to this code instead of standard error (C<devmem_log_set_thread_callback>).
Passing undef restores standard error. Lines that a queue's own thread logs still go to standard error.
In a program that uses ithreads, this option dies with C<UNSUPPORTED>.

=back

=item device_count

Returns the number of usable devices (C<devmem_device_count>). If there is no offload device it returns
1, and id 0 is the host.

=item device($id = 0), devices

C<device> returns the L<Devmem::Device> with that id, and C<devices> returns all of them.

=item pinned_stats

Returns a hash reference of statistics on pinned memory (C<devmem_pinned_get_stats>). C<in_use>,
C<reserved> and C<limit> are in bytes, and C<limit> is undef if there is none. C<registrations> counts
the times that memory was pinned, and C<refusals> the times that it could not be.

=item pinned_trim

Unpins and frees idle pinned memory (C<devmem_pinned_trim>).

=item version, library_path

Return the version and the path of the libdevmem that was loaded.

=back

=head1 ENVIRONMENT

C<DEVMEM_LIBRARY> names the libdevmem file, or the folder that contains it. If it is not set, Devmem
loads the library that was chosen or built when Devmem's tarball was installed. If there is none, Devmem
looks under the prefix where it is itself installed, then where the system's loader looks, and last asks
C<pkg-config>.

The library's own variables, such as C<DEVMEM_EMULATE> and C<DEVMEM_LOG>, work as they do for C
programs.

=head1 THREADS AND FORK

A buffer, access, queue or event belongs to the thread that created it. A new ithread inherits none of
these objects from its parent, and none of the parent's PDL views of buffers. It can create its own.

If a process forks after it has used a device, the child keeps the host bytes of its buffers, but its
device calls die with C<FORKED>. On a GPU such a child should end with C<POSIX::_exit>, and must not use
pinned or managed bytes. C<fork> first waits for the work of every queue.
L<Devmem::Tutorial/FORKED WORKERS> shows how each worker can use a device.

=head1 LICENSE

MIT.

=cut
