package Devmem::FFI;

# The C functions under their own names, with no checks. Private to the distribution.

use 5.020;
use warnings;

use Devmem::Error;
use Devmem::Library;
use Exporter qw(import);
use FFI::Platypus 2.00;

our $VERSION = '0.2.0';

use constant PENDING => 17;    # from devmem_status

# Each is its result, then its arguments.
my %SIGNATURE;

BEGIN {
    %SIGNATURE = (
        version     => 'string',
        status_name => 'string status',
        last_error  => 'string',
        last_status => 'status',
        clear_error => 'void',
        parse_size  => 'status string size_t*',

        buffer_wrap         => 'status opaque size_t size_t uint handle*',
        buffer_wrap_const   => 'status opaque size_t size_t uint handle*',
        buffer_destroy      => 'status handle',
        buffer_set_name     => 'status handle string',
        buffer_name         => 'string handle',
        buffer_data         => 'address handle',
        buffer_size         => 'size_t handle',
        buffer_count        => 'size_t handle',
        buffer_element_size => 'size_t handle',
        buffer_is_read_only => 'bool handle',
        buffer_is_pinned    => 'bool handle',
        buffer_is_managed   => 'bool handle',

        enter          => 'status handle int int',
        enter_range    => 'status handle int int size_t size_t',
        update         => 'status handle int int',
        update_range   => 'status handle int int size_t size_t',
        exit           => 'status handle int int',
        is_mapped      => 'bool handle int',
        mapped_range   => 'status handle int size_t* size_t*',
        device_pointer => 'status handle int size_t address*',

        map           => 'status opaque size_t int int',
        sync          => 'status opaque size_t int int',
        unmap         => 'status opaque size_t int int',
        attach        => 'status opaque int',
        detach        => 'status opaque int',
        buffer_borrow => 'status opaque size_t size_t int uint handle*',

        buffer_create_on   => 'status int size_t size_t uint handle*',
        buffer_create_from => 'status int opaque size_t size_t uint handle*',
        buffer_clone       => 'status int handle int uint handle*',
        buffer_adopt       => 'status int opaque size_t size_t uint handle*',
        buffer_slice       => 'status handle size_t size_t handle*',
        buffer_resize      => 'status handle size_t',
        enter_onto         => 'status handle handle int',

        buffer_place   => 'status handle int*',
        buffer_address => 'status handle int address*',
        buffer_find    => 'status opaque int handle* size_t*',
        is_present     => 'bool opaque int',

        copy        => 'status handle int size_t handle int size_t size_t',
        write       => 'status handle int size_t size_t opaque',
        read        => 'status handle int size_t size_t opaque',
        fill        => 'status handle int size_t size_t opaque size_t',
        copy_rect   => 'status handle int size_t size_t* handle int size_t size_t* size_t size_t*',
        update_rect => 'status handle int int size_t size_t* size_t size_t*',

        buffer_is_tracked => 'bool handle',
        access_begin      => 'status handle int int size_t size_t handle*',
        access_begin_all  => 'status string size_t opaque',
        access_address    => 'address handle',
        access_end        => 'status handle',
        access_end_all    => 'status opaque size_t',
        stale_bytes       => 'status handle int size_t size_t size_t*',
        evict             => 'status handle int',

        dlpack_device        => 'status handle int int* int*',
        dlpack_export        => 'status handle int int int int size_t opaque opaque address*',
        dlpack_export_legacy => 'status handle int int int int size_t opaque opaque address*',
        dlpack_import        => 'status address uint handle*',
        dlpack_import_legacy => 'status address uint handle*',

        device_count          => 'int',
        device_bind           => 'status int string',
        device_module         => 'string int',
        device_name           => 'string int',
        device_has_own_memory => 'bool int',
        device_get_properties => 'status int opaque',
        device_cuda_context   => 'status int address*',
        fast_path_set_enabled => 'status bool',
        plugin_set_enabled    => 'status bool',

        emulate            => 'status int',
        emulate_set_memory => 'status size_t',
        emulate_set_poison => 'status bool',
        emulate_set_check  => 'status bool',
        emulate_set_link   => 'status size_t size_t',

        log_set_level           => 'status int',
        log_set_thread_callback => 'void log_fn opaque',

        trace_start => 'status string',
        trace_stop  => 'void',

        pool_get_stats      => 'status int uint64[]',
        pool_available      => 'status int size_t*',
        pool_set_limit      => 'status int size_t',
        pool_set_idle_limit => 'status int size_t',
        pool_set_headroom   => 'status int size_t',
        pool_set_enabled    => 'status int bool',
        pool_trim           => 'status int size_t',

        pinned_get_stats => 'status uint64[]',
        pinned_set_limit => 'status size_t',
        pinned_trim      => 'status',

        queue_create       => 'status int handle*',
        queue_destroy      => 'status handle',
        queue_wait_for     => 'status handle double',
        queue_is_done      => 'bool handle',
        queue_enter        => 'status handle handle int',
        queue_enter_range  => 'status handle handle int size_t size_t',
        queue_update       => 'status handle handle int',
        queue_update_range => 'status handle handle int size_t size_t',
        queue_exit         => 'status handle handle int',
        queue_copy         => 'status handle handle int size_t handle int size_t size_t',
        queue_prefetch     => 'status handle handle int size_t size_t',
        queue_record       => 'status handle handle*',
        queue_wait_event   => 'status handle handle',
        queue_cuda_stream  => 'status handle address*',

        event_wait_for => 'status handle double',
        event_is_done  => 'bool handle',
        event_destroy  => 'status handle',

        pipeline_create         => 'status size_t handle*',
        pipeline_destroy        => 'status handle',
        pipeline_add_buffer     => 'status handle handle int size_t',
        pipeline_add_device     => 'status handle int',
        pipeline_set_halo       => 'status handle size_t size_t',
        pipeline_set_chunk_size => 'status handle size_t',
        pipeline_start          => 'status handle',
        pipeline_next           => 'status handle int uint64[]',
        pipeline_done           => 'status handle int status',
        pipeline_finish         => 'status handle',
        pipeline_cancel         => 'status handle',
        pipeline_get_report     => 'status handle uint64[]',
        pipeline_chunk_finished => 'bool handle size_t',
    );
}

our @EXPORT_OK   = ( qw(fail checked finished statistics quick_update default_device), map { "devmem_$_" } keys %SIGNATURE );
our %EXPORT_TAGS = ( all => \@EXPORT_OK );

my $path = Devmem::Library::find();
my $ffi  = FFI::Platypus->new( api => 2, lib => $path );
$ffi->type( int                         => 'status' );
$ffi->type( sint64                      => 'handle' );    # never negative, and faster than uint64
$ffi->type( uint64                      => 'address' );
$ffi->type( '(int,string,opaque)->void' => 'log_fn' );

for my $name ( sort keys %SIGNATURE ) {
    my ( $result, @arguments ) = split q{ }, $SIGNATURE{$name};
    my $function = $ffi->find_symbol("devmem_$name")
        // die "Devmem: $path does not load, or has no devmem_$name; "
        . "Devmem $VERSION needs libdevmem $VERSION or later.\n";
    $ffi->attach( [ $function => "devmem_$name" ] => \@arguments => $result );
}

# devmem_update with its result read as a pointer, so that a success is undef and Perl makes no
# scalar for it. Only the low 32 bits of any other result are the status.
$ffi->attach( [ devmem_update => 'quick_update' ] => [qw(handle int int)] => 'opaque' );

# The OpenMP runtime is the one that libdevmem links.
$ffi->attach( [ omp_get_default_device => 'default_device' ] => [] => 'int' );

sub library_path { return $path }

sub closure { return $ffi->closure(@_) }

# Calls the C function at an address, which takes one pointer and gives nothing.
sub call_with_pointer {
    my ( $function, $pointer ) = @_;
    return $ffi->function( $function => ['opaque'] => 'void' )->call($pointer);
}

# Throws this thread's last error.
sub fail {
    my $message = devmem_last_error();
    utf8::decode($message);
    Devmem::Error->throw( devmem_status_name( devmem_last_status() ) =~ s/\ADEVMEM_ERR_//r,
        $message );
}

# Calls a getter whose failure looks like an answer.
sub checked {
    my ( $getter, @arguments ) = @_;
    devmem_clear_error();
    my $answer = $getter->(@arguments);
    fail() if !$answer && devmem_last_status();
    return $answer;
}

# Turns the status of a wait into whether the work finished in time.
sub finished {
    my ($status) = @_;
    fail() if $status && $status != PENDING;
    return !$status;
}

# Reads a struct that has its own size, and then the named fields. Every field is 64 bits wide.
sub statistics {
    my ( $names, $getter, @arguments ) = @_;
    my @fields = ( 8 * ( 1 + @{$names} ), (0) x @{$names} );
    $getter->( @arguments, \@fields ) and fail();
    my %stats;
    @stats{ @{$names} } = @fields[ 1 .. $#fields ];
    $stats{$_} = undef for grep { /limit\z/ && $stats{$_} == ~0 } @{$names};
    return \%stats;
}

1;
