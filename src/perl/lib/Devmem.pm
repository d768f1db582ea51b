package Devmem;

use 5.020;
use warnings;

use Devmem::Buffer;
use Devmem::Check qw(byte_limit byte_size options refuse whole);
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
    devmem_emulate_set_link( byte_size( $link{bandwidth}, 'bandwidth' ), whole( $link{latency_us}, 'latency_us' ) )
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
        devmem_emulate_set_memory( byte_size( $option{emulate_memory}, 'emulate_memory' ) ) and fail();
    }
    if ( exists $option{emulate} ) {
        my $count = whole( $option{emulate}, 'emulate' );
        refuse("cannot emulate $count devices") if $count > Devmem::Check::INT_MAX;
        $count and devmem_emulate($count) and fail();
    }
    if ( exists $option{pinned_limit} ) {
        devmem_pinned_set_limit( byte_limit( $option{pinned_limit}, 'pinned_limit' ) ) and fail();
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

Loading Devmem needs no compiler, and loads all of these but the last two. Other packages, and names that
begin with an underscore, are private.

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

These hold for every class but L<Devmem::Compat>, unless a method says otherwise.

=over

=item Arguments

The order is: buffers, a direction or mode, a device, an offset and a length, and then options as
C<< name => value >> pairs. The option C<on> names the device or place where a method acts, and C<from>
that of a source. Offsets and lengths are in bytes. A I<size> in a setting may also be a string such as
C<'512M'> or C<'1.5 GiB'>.

=item Results

A method that changes its object returns it, so that calls can be chained.

=item Errors

A method that fails dies with a L<Devmem::Error>, whose status the manual gives in capitals. A full
device, a bad range and a wrong call order are such errors. So is an unknown option, or a number that
is fractional, negative or no number.

=item After a failure

No contents and no mapping have changed, and every object is still usable. Only C<DEVICE> can leave
the destination of a copy partly written.

=item Ownership

An object ends with its last reference, or earlier with C<destroy> or C<end>, and objects may end in
any order: each keeps alive what it uses. An address or a C handle is only lent, and keeps nothing
alive.

=back

=head1 CLASS METHODS

=over

=item use Devmem %options

=item configure(%options)

Changes settings of the whole process. If one is refused, others in the same call may have been made.

=over

=item emulate => $count

Uses emulated devices, which have their own memory and run kernels on the host's cores; 0 changes
nothing (C<devmem_emulate>). It must come before the process's first device call.

=item emulate_check => $on

Whether emulated devices report mapping mistakes on standard error (C<devmem_emulate_set_check>).

=item emulate_memory => $size

Each emulated device's capacity, such as C<'512M'> (C<devmem_emulate_set_memory>).

=item emulate_link => { bandwidth => $size, latency_us => $microseconds }

Makes each copy to or from an emulated device take the latency, and its bytes' time at a bandwidth per
second such as C<'12G'> (C<devmem_emulate_set_link>). A part that is 0 or left out is off.

=item emulate_poison => $on

Whether fresh emulated memory is filled with 0xFF (C<devmem_emulate_set_poison>).

=item fast_path => $on

Whether NVIDIA GPUs use the CUDA driver directly, as they do by default (C<devmem_fast_path_set_enabled>). A
change after the first device call is C<BUSY>.

=item plugin => $on

Whether the GPU plugin pools the memory of kernel launches, as it does by default
(C<devmem_plugin_set_enabled>). A change after the first device call is C<BUSY>.

=item pinned_limit => $size

Caps the host memory that is pinned, beyond which buffers stay pageable; undef removes the cap
(C<devmem_pinned_set_limit>). The default is a quarter of the host's memory.

=item trace => $path

Records allocations, mappings and copies in that file, for C<devmem report> (C<devmem_trace_start>);
undef ends the trace (C<devmem_trace_stop>).

=item log => $level

C<off>, C<error>, C<warning>, C<info> or C<debug> (C<devmem_log_set_level>).

=item on_log => sub { my ($level, $message) = @_; ... }

Receives the log's lines in place of standard error; undef undoes that
(C<devmem_log_set_thread_callback>). It is C<UNSUPPORTED> in a program that uses ithreads. Lines from
a queue's own thread still go to standard error.

=back

=item device_count

The number of device ids that work (C<devmem_device_count>). With no device it is 1, and id 0 is the
host.

=item device($id = 0), devices

One L<Devmem::Device>, or all of them.

=item pinned_stats

A hash reference (C<devmem_pinned_get_stats>) with the bytes of pinned memory that are C<in_use> and
C<reserved>, their C<limit> or undef, and the counts of C<registrations> and C<refusals>.

=item pinned_trim

Unpins and frees idle pinned memory (C<devmem_pinned_trim>).

=item version, library_path

The version and the file of the libdevmem that was loaded.

=back

=head1 ENVIRONMENT

C<DEVMEM_LIBRARY> names libdevmem, or its folder. Without it Devmem loads the library that was chosen
or built when its tarball was installed. Failing that it looks under the prefix that it is itself
installed in, then where the system's loader looks, then asks C<pkg-config>. The library's own
variables, such as C<DEVMEM_EMULATE> and C<DEVMEM_LOG>, work as they do for C programs.

=head1 THREADS AND FORK

A buffer, access, queue or event belongs to the thread that made it. A new ithread gets none of its
parent's, nor its views, and can make its own.

A child that is forked after a device was used keeps its buffers' host bytes, and gets C<FORKED> from
device calls. On a GPU it should end with C<POSIX::_exit>, and must not use pinned or managed bytes.
C<fork> first waits for the work of every queue. L<Devmem::Tutorial/FORKED WORKERS> shows workers that
each use a device.

=head1 LICENSE

MIT.

=cut
