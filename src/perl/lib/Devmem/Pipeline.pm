package Devmem::Pipeline;

# The object is only a description. Each run makes a C pipeline of it, so that strings are pinned
# for no longer than that, and pulls the chunks, so that C never calls Perl.

use 5.020;
use warnings;

use Devmem::Buffer;
use Devmem::Check qw(device_id options refuse shown whole);
use Devmem::FFI   qw(:all);
use Devmem::Namespace;
use Devmem::Resident;
use List::Util    qw(uniq);
use Scalar::Util  qw(blessed reftype);
use overload ();

our $VERSION = '0.2.0';

use constant { ANY_DEVICE => 1 - 2**31, OK => 0 };

my @ROLES     = qw(inputs outputs in_place);
my %DIRECTION = ( inputs => 1, outputs => 2, in_place => 3 );

# By device address, the PDL types of the chunks that kernels are working on, for them to check.
our %TYPE_AT;

# devmem_chunk: its size, these fields, `data`, `device` and a reserved int.
my @CHUNK_FIELDS = qw(index first count halo_before halo_after);
my $CHUNK_LAYOUT = 'Q7 l2';
my $CHUNK_SIZE   = length pack $CHUNK_LAYOUT;

# ---- The description ----

sub _list {
    my ( $value, $what ) = @_;
    return          if !defined $value;
    return @{$value} if ref $value eq 'ARRAY';
    return refuse( "$what must be an array reference, not " . shown($value) );
}

sub _array {
    my ( $role, $given ) = @_;
    my ( $data, @size )  = ref $given eq 'ARRAY' ? @{$given} : $given;
    my $is_array = blessed $data ? $data->isa('Devmem::Buffer') || $data->isa('PDL') : ref $data eq 'SCALAR';
    refuse( "each of $role must be a buffer, an ndarray or a reference to a string, not " . shown($data) )
        if !$is_array;
    refuse("a pair in $role must be [array, element size]") if @size > 1;
    my $size = @size ? whole( @size, 'an element size' ) : undef;
    refuse('an element size must be at least 1') if defined $size && !$size;
    return { role => $role, data => $data, element_size => $size };
}

sub _halo {
    my ($halo) = @_;
    my @widths = ref $halo eq 'ARRAY' ? @{$halo} : ( $halo // 0 ) x 2;
    refuse('halo must be a number of elements, or [before, after]') if @widths != 2;
    return [ map { whole( $_, 'the halo' ) } @widths ];
}

sub new {
    my ( $class, @pairs ) = @_;
    my %option = options( 'Devmem::Pipeline->new', \@pairs, @ROLES, qw(chunk_size count devices halo) );
    my @arrays;
    for my $role (@ROLES) {
        push @arrays, map { _array( $role, $_ ) } _list( $option{$role}, $role );
    }
    refuse('a pipeline needs at least one array in inputs, outputs or in_place') if !@arrays;
    my @devices = map { device_id($_) } _list( $option{devices}, 'devices' );
    refuse('devices must name at least one device') if $option{devices} && !@devices;
    return bless {
        arrays     => \@arrays,
        devices    => \@devices,
        halo       => _halo( $option{halo} ),
        chunk_size => whole( $option{chunk_size} // 0, 'chunk_size' ),
        count      => defined $option{count} ? whole( $option{count}, 'count' ) : undef,
    }, $class;
}

# ---- The C pipeline ----

# A handle of the run's own, which a callback cannot destroy. A slice with gaps is streamed through a
# copy, which `_close` assigns to it. An output that is not overwritten thereby keeps its values.
sub _buffer_of {
    my ( $self, $array ) = @_;
    my $data     = $array->{data};
    my $is_input = $array->{role} eq 'inputs';
    return $data->slice if blessed $data && $data->isa('Devmem::Buffer');
    if ( blessed $data ) {
        require Devmem::PDL;
        Devmem::Resident::_fetch_origins($data);
        if ( !( () = Devmem::PDL::locate($data) ) ) {
            Devmem::PDL::need_writable( $data, "an ndarray in $array->{role}" ) if !$is_input;
            $data = $data->copy;
            push @{ $self->{copies} }, [ $array->{data}, $data ] if !$is_input;
        }
    }
    return Devmem::Buffer->wrap( $data, read_only => $is_input );
}

sub _outputs_changed {
    my ($self) = @_;
    my @arrays = @{ $self->{arrays} };
    $self->{buffers}[$_]->_host_changed for grep { $arrays[$_]{role} ne 'inputs' } keys @arrays;
    return;
}

sub _common_count {
    my ( $buffers, $sizes ) = @_;
    my @counts =
        map { ( Devmem::Buffer->_elements_in( $buffers->[$_]->size, $sizes->[$_] ) )[0] } 0 .. $#{$buffers};
    return $counts[0] if uniq(@counts) == 1;
    return refuse( 'the arrays have different numbers of elements ('
            . join( ', ', @counts )
            . '); give each string its element size as [\$string, $size], or give a count' );
}

sub _open {
    my ($self)  = @_;
    my @arrays  = @{ $self->{arrays} };
    my $buffers = $self->{buffers} = [ map { $self->_buffer_of($_) } @arrays ];
    my @sizes   = map { $arrays[$_]{element_size} // $buffers->[$_]->element_size } 0 .. $#arrays;
    my $count   = $self->{count} // _common_count( $buffers, \@sizes );
    my $handle  = 0;
    devmem_pipeline_create( $count, \$handle ) and fail();
    $self->{handle} = $handle;
    for my $index ( 0 .. $#arrays ) {
        devmem_pipeline_add_buffer( $handle, $buffers->[$index]->_handle_for_access,
            $DIRECTION{ $arrays[$index]{role} }, $sizes[$index] )
            and fail();
    }
    devmem_pipeline_add_device( $handle, $_ ) and fail() for @{ $self->{devices} };
    devmem_pipeline_set_halo( $handle, @{ $self->{halo} } )        and fail();
    devmem_pipeline_set_chunk_size( $handle, $self->{chunk_size} ) and fail();
    return $count;
}

# The C pipeline goes first, as it waits for the copies on those buffers.
sub _close {
    my ($self) = @_;
    devmem_pipeline_destroy( delete $self->{handle} ) if $self->{handle};
    my $copies = delete $self->{copies};
    if ( $self->{buffers} && ${^GLOBAL_PHASE} ne 'DESTRUCT' ) {
        $self->_outputs_changed;
        $_->[0] .= $_->[1] for @{ $copies // [] };
    }
    delete $self->{buffers};
    return;
}

sub DESTROY {
    local ( $@, $!, $? );    ## no critic (RequireInitializationForLocalVars)
    _close( $_[0] );
    return;
}

sub CLONE_SKIP { return 1 }

sub STORABLE_freeze { return refuse('a pipeline cannot be stored or cloned') }

sub _counts {
    my ($self) = @_;
    return statistics( [qw(chunk_size chunks finished_chunks finished_elements)],
        \&devmem_pipeline_get_report, $self->{handle} );
}

sub report {
    my ($self) = @_;
    my $handle = $self->{handle} or return $self->{report};
    my $report = $self->_counts;
    $report->{unfinished} = [ grep { !devmem_pipeline_chunk_finished( $handle, $_ ) } 0 .. $report->{chunks} - 1 ];
    return $report;
}

# ---- Running ----

sub _next_chunk {
    my ($self) = @_;
    my @words = ( $CHUNK_SIZE, (0) x ( $CHUNK_SIZE / 8 - 1 ) );
    devmem_pipeline_next( $self->{handle}, ANY_DEVICE, \@words ) and fail();
    my %chunk = map { $_ => [] } @ROLES;
    ( undef, @chunk{@CHUNK_FIELDS}, my $data, $chunk{device} ) = unpack $CHUNK_LAYOUT, pack 'Q*', @words;
    return if !$chunk{count};
    my @addresses = unpack 'Q*', unpack 'P' . 8 * @{ $self->{arrays} }, pack 'Q', $data;
    push @{ $chunk{ $_->{role} } }, shift @addresses for @{ $self->{arrays} };
    return \%chunk;
}

sub _need_code {
    my ( $code, $what ) = @_;
    return if ( reftype($code) // q{} ) eq 'CODE' || ( blessed $code && overload::Method( $code, '&{}' ) );
    return refuse( "$what must be a code reference, not " . shown($code) );
}

sub _pull {
    my ( $self, $kernel, $progress ) = @_;
    my $total = $self->_open;
    my $heard = 0;
    my $tell  = sub {
        my $finished = $progress ? $self->_counts->{finished_elements} : 0;
        return if $finished == $heard;
        $heard = $finished;
        $self->_outputs_changed;
        return $progress->( $finished, 0 + $total );
    };
    devmem_pipeline_start( $self->{handle} ) and fail();
    $self->{is_started} = 1;
    while ( my $chunk = $self->_next_chunk ) {
        my $device = $chunk->{device};
        my @addresses = map { @{ $chunk->{$_} } } @ROLES;
        local @TYPE_AT{@addresses} = map { $_->_shape->{type} } @{ $self->{buffers} };
        $kernel->($chunk);
        devmem_pipeline_done( $self->{handle}, $device, OK ) and fail();
        $tell->();
    }
    $self->{is_started} = 0;
    devmem_pipeline_finish( $self->{handle} ) and fail();
    $tell->();
    return;
}

sub run {
    my ( $self, $kernel, @pairs ) = @_;
    my %option = options( 'run', \@pairs, 'progress' );
    _need_code( $kernel, 'the kernel' );
    _need_code( $option{progress}, 'progress' ) if defined $option{progress};
    Devmem::Error->throw( BUSY => 'the pipeline is running already' ) if $self->{handle};

    local $@ = q{};
    my $succeeded = eval { $self->_pull( $kernel, $option{progress} ); 1 };
    my $error     = $@;

    # After a die, this lets the downloads of the earlier chunks arrive.
    devmem_pipeline_finish( $self->{handle} ) if delete $self->{is_started};
    $self->{report} = $self->{handle} && $self->report;
    $self->_close;
    die $error if !$succeeded;
    return $self;
}

sub cancel {
    my ($self) = @_;
    devmem_pipeline_cancel( $self->{handle} ) and fail() if $self->{handle};
    return $self;
}

Devmem::Namespace::hide_helpers(__PACKAGE__);

1;

__END__

=head1 NAME

Devmem::Pipeline - run a kernel over data of any size, a chunk at a time

=head1 SYNOPSIS

    use Devmem;
    use Devmem::Kernel;

    my $square = Devmem::Kernel->compile(
        function => 'square',
        args     => [qw(opaque opaque size_t int)],
        source   => <<'C');
    #include <stddef.h>
    void square(const double *x, double *y, size_t n, int id)
    {
    #pragma omp target teams distribute parallel for simd device(id) is_device_ptr(x, y)
        for (size_t i = 0; i < n; i++)
            y[i] = x[i] * x[i];
    }
    C

    my $x = pack 'd*', 1 .. 1_000_000;
    my $y = Devmem::Buffer->new( 1_000_000, 8 );
    Devmem::Pipeline->new( inputs => [ [ \$x, 8 ] ], outputs => [$y] )->run(
        sub {
            my ($chunk) = @_;
            $square->( $chunk->{inputs}[0], $chunk->{outputs}[0], @{$chunk}{qw(count device)} );
        },
        progress => sub { warn "$_[0] of $_[1]\n" },
    );
    print unpack( 'd', $y->read( 8 * 999, 8 ) ), "\n";    # prints 1000000

=head1 DESCRIPTION

A pipeline cuts host arrays into chunks, and passes each chunk through a device. While your code works
on one chunk, the next chunk is uploaded and the previous one is downloaded.

Callbacks run on the thread that calls C<run>. With several devices the copies therefore overlap, but
the kernels run one at a time, each on a device whose chunk has arrived.

During a run, do not change the inputs, or use the outputs of unfinished chunks. The pipeline's strings
are read-only during a run, and you must not call C<utf8::upgrade> on them, because it can move them.

=head1 METHODS

=over

=item new(%options)

Creates a pipeline. It only describes the work, and touches no data.

=over

=item inputs, outputs, in_place => \@arrays

The arrays that the kernel reads, writes, or both reads and writes. Each array is a L<Devmem::Buffer>
with host bytes, an ndarray or a reference to a string. To set an array's element size, give the pair
C<[$array, $element_size]>. Otherwise a buffer or an ndarray has its own element size, and a string has
elements of one byte.

An output must have its full length already. An ndarray may be memory-mapped, a view or any slice. A
slice with gaps is streamed through a copy.

=item count => $elements

The number of elements to work on. Without this option, all the arrays must have the same number.

=item halo => $elements, or [$before, $after]

The number of extra input elements that each chunk gets before and after its own. With a halo no output
may overlap an input, and so no array may be C<in_place>. Such an overlap dies with C<OVERLAP>.

=item chunk_size => $elements

The number of elements in a chunk. By default each run chooses it from the memory that is available.

=item devices => \@devices

The devices that share the chunks, as ids or L<Devmem::Device> objects. The default is device 0.

=back

=item run($kernel, progress => $code)

Calls C<< $kernel->($chunk) >> for each chunk (C<devmem_pipeline_start>, C<devmem_pipeline_next>,
C<devmem_pipeline_done>, C<devmem_pipeline_finish>), and returns the pipeline. C<$chunk> is a hash:

    index                       the chunk's number, from 0
    first, count                its elements in the whole arrays
    halo_before, halo_after     the halo that it has, which is narrower near the ends
    device                      the id for device(...)
    inputs, outputs, in_place   [the device address of element `first` of each array]

The addresses are for use in C<is_device_ptr>, and are valid until C<$kernel> returns. The kernel must
write every element of an output. C<< $code->($finished, $total) >> is called when more elements have
arrived back on the host. The return values of both callbacks are ignored.

If either callback dies, the chunks that were already computed are downloaded, the device memory is
freed, and C<run> dies with the same error. Each run starts again from the first chunk.

=item cancel

Stops the run in progress, if any, after the current chunk (C<devmem_pipeline_cancel>). Call it from a
callback or a signal handler. Unless that chunk was the last, C<run> dies with C<CANCELLED>.

=item report

Returns a hash reference that describes the current run, or the latest one if there was one
(C<devmem_pipeline_get_report>, C<devmem_pipeline_chunk_finished>). Its keys are C<chunk_size>,
C<chunks>, C<finished_chunks>, C<finished_elements> and C<unfinished>. C<unfinished> lists the numbers
of the chunks whose outputs have not arrived on the host.

=back

=cut
