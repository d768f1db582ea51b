package Devmem::Compat;

use 5.020;
use warnings;

use Devmem                       ();
use Devmem::Compat::Accessors    ();
use Devmem::Compat::Allocators   ();
use Devmem::Compat::CMalloc      ();
use Devmem::Compat::Constructors ();
use Devmem::Compat::Devices      ();
use Devmem::Compat::Imports      ();
use Devmem::Compat::InlineFlags  ();
use Devmem::Compat::Lifetime     ();
use Devmem::Compat::Movement     ();
use Devmem::Compat::PDLView      ();
use Devmem::Compat::PerlAlloc    ();
use Devmem::Compat::Plugins      ();
use Devmem::Compat::Report       qw(raise);
use Devmem::Compat::Views        ();
use Devmem::Namespace;

our $VERSION = '0.2.0';

sub _from {
    my ( $module, @names ) = @_;
    return %{ Devmem::Compat::Plugins::functions( "Devmem::Compat::$module", @names ) };
}

my @ALLOCATOR = qw(malloc free get_buffer_address consume);

my %SYMBOLS_OF = (
    'Task::MemManager' => {
        VERSION                => \( my $core_version = '0.10' ),
        import                 => \&Devmem::Compat::Imports::core,
        DESTROY                => \&Devmem::Compat::Lifetime::destroy,
        get_delayed_gc_objects => \&Devmem::Compat::Lifetime::delayed_identifiers,
        _from( Constructors => qw(new consume) ),
        _from( Accessors    => qw(get_buffer get_buffer_size get_element_size) ),
        _from( Accessors    => qw(get_num_of_elements extract_buffer_region) ),
        _from( Movement     => qw(device_movement) ),
        _from( Views        => qw(create_view get_view clone_view delete_view) ),
    },
    'Task::MemManager::PerlAlloc' =>
        { VERSION => \( my $perl_version = '0.10' ), _from( PerlAlloc => @ALLOCATOR ) },
    'Task::MemManager::CMalloc' =>
        { VERSION => \( my $c_version = '0.04' ), _from( CMalloc => @ALLOCATOR ) },
    'Task::MemManager::Device' => {
        VERSION => \( my $device_version = '0.02' ),
        import  => \&Devmem::Compat::Devices::install_device_modules,
        _from( Devices => 'install_device_modules' ),
    },
    'Task::MemManager::View' => {
        VERSION => \( my $view_version = '0.04' ),
        import  => \&Devmem::Compat::Imports::install_view_modules,
        _from( Imports => 'install_view_modules' ),
    },
    'Task::MemManager::View::PDL' => {
        VERSION => \( my $pdl_version = '0.02' ),
        import  => \&Devmem::Compat::Imports::pdl_view,
        _from( PDLView => qw(create_view clone_view) ),
    },
);

for my $package ( sort keys %SYMBOLS_OF ) {
    raise( BUSY => "$package is already loaded; load Devmem::Compat before it" )
        if $INC{ Devmem::Compat::Plugins::file_of($package) };
}
Devmem::Compat::Plugins::provide( $_, %{ $SYMBOLS_OF{$_} } ) for keys %SYMBOLS_OF;
Devmem::Compat::Allocators::install('PerlAlloc');
Devmem::Compat::Views::install('PDL');
Devmem::Compat::InlineFlags::install();

sub import {
    my ( undef, @settings ) = @_;
    return Devmem->import(@settings);
}

Devmem::Namespace::hide_helpers(__PACKAGE__);

1;

__END__

=head1 NAME

Devmem::Compat - run Task::MemManager scripts on devmem

=head1 SYNOPSIS

    perl -MDevmem::Compat script.pl
    perl -MDevmem::Compat=emulate,2 script.pl     # on two emulated devices

or, in the script:

    use Devmem::Compat;
    use Task::MemManager Device => 'NVIDIA_GPU', View => 'PDL';

    my $buffer = Task::MemManager->new( 1000, 8 );
    my $x      = $buffer->create_view( 'PDL', { pdl_type => 'double' } );
    $x .= 21;
    $buffer->device_movement( action => 'enter', direction => 'to' );
    # ... run a kernel on $buffer->get_buffer ...
    $buffer->device_movement( action => 'exit', direction => 'from' );
    print $x->at(0), "\n";    # prints 21

=head1 DESCRIPTION

This module lets scripts that were written for Task::MemManager run on devmem. It supplies
Task::MemManager, its C<::Device>, C<::View> and C<::View::PDL> extensions, and its C<::PerlAlloc> and
C<::CMalloc> allocators. It needs no compiler and installs no file under those names. Load it before
those modules, and it takes the place of any that are installed. It takes the same import options as
L<Devmem>.

Errors are L<Devmem::Error> objects, which stringify to ordinary messages. F<docs/task-memmanager.md> in
the devmem sources lists every difference from the original modules.

=head1 IMPORTS

    use Task::MemManager Allocator => 'CMalloc', Device => ['AMD_GPU'], View => 'PDL';
    use Task::MemManager::Device qw(AMD_GPU);
    use Task::MemManager::View qw(PDL);

Keys may have any letter case, and each import adds to the earlier ones. C<PerlAlloc> and C<PDL> are
always loaded, and importing any device also loads C<NVIDIA_GPU>. A device name is only a label: it is
C<device_id> that picks the hardware. To load devices or views at run time, call the class method
C<install_device_modules> or C<install_view_modules> of the matching extension.

=head1 CONSTRUCTORS

=head2 new

    Task::MemManager->new( $count, $item_size, \%options )

=over

=item C<allocator>

The name of a loaded allocator. The default is C<PerlAlloc>.

=item C<init_value>

The byte to fill the buffer with. It is a number, a character, or C<zero>, which is the default. A
number above 255 counts as 255.

=item C<delayed_gc>

If true, the buffer lives until global destruction.

=item C<death_stub>

A code reference that is called once, after the buffer is unmapped and before its memory is freed. It
receives a hash reference with the keys C<buffer_address>, C<buffer_size>, C<element_size>,
C<num_of_elements> and C<identifier>.

=back

The allocator receives the whole hash of options, including any other keys.

=head2 consume

    Task::MemManager->consume( \$source, $count, $item_size, \%options )

Creates a buffer from existing data. With C<PerlAlloc> it copies the bytes of C<$source>. With
C<CMalloc>, C<$source> holds an address from C<malloc>; the buffer takes over that memory, and sets
C<$source> to 0. C<delayed_gc> defaults to true.

=head1 METHODS

=head2 get_buffer, get_buffer_size, get_element_size, get_num_of_elements

These return the host address, the size in bytes, the item size and the number of items. Kernels take
the host address too.

=head2 extract_buffer_region

    $buffer->extract_buffer_region( $first, $last )

Returns a copy of the host bytes from C<$first> to C<$last>, both included, or undef if they are not
inside the buffer.

=head2 get_delayed_gc_objects

Returns an array reference of the identifiers (reference addresses) of the C<delayed_gc> buffers.

=head2 device_movement

    $buffer->device_movement( action => 'update', direction => 'to', start => 1000, end => 2000 )

    action   direction
    enter    to, tofrom, alloc
    update   to, from
    exit     from, tofrom, release, delete

Maps, updates or unmaps the buffer, with one of the pairs above. C<device> defaults to C<NVIDIA_GPU> and
C<device_id> to 0. C<start> and C<end> are byte offsets, and C<end> is exclusive. By default they cover
the whole buffer. An exit copies back only its range, but removes the whole mapping.

=head2 create_view, get_view, clone_view, delete_view

    $buffer->create_view( 'PDL', { view_name => 'x', pdl_type => 'float', dims => [ 10, 10 ] } )
    $buffer->get_view('x')

A view shares the buffer's host bytes and keeps them alive. Its name defaults to its type followed by
C<_default>. The size of a PDL view must divide the size of the buffer. C<clone_view> returns an
independent copy.

=head1 KERNELS IN INLINE::C

A plain C<-fopenmp> is often not enough to build a kernel. For example, with CUDA 13's C<ptxas> on
C<PATH>, GCC 12 fails on C<sm_35>. So this module loads L<Inline>, if it is installed, and watches for
L<Inline::C> builds that compile with C<-fopenmp>. It puts the flags of L<Devmem::Kernel/inline_config>
ahead of each such build's own flags. The code is built again when the tools or the added flags change.

The script keeps its own compiler, build directory and C<-foffload> flags. A build that names a GPU
other than NVIDIA's is left alone. If no working flags are found, this module warns, and the build uses
only the script's flags.

To ask for the flags yourself, with or without this module, put this line in place of the script's
C<ccflags>, C<lddlflags> and C<optimize>:

    use Devmem::Kernel; use Inline C => Config => Devmem::Kernel->inline_config(flags => ['-O3']);

=head1 PLUG-INS

When an import names a plug-in, it is loaded from C<@INC>. A plug-in provides plain functions, not
methods.

=over

=item Task::MemManager::I<NAME>

An allocator provides C<malloc($count, $item_size, $byte, \%options)>, which returns a scalar reference,
C<get_buffer_address($scalar)> and C<free($address)>. It may also provide
C<consume(\$source, $bytes, \%options)>.

=item Task::MemManager::View::I<NAME>

A view type provides C<create_view($address, $bytes, \%options)> and C<clone_view($view)>.

=item Task::MemManager::Device::I<NAME>

A device provides C<NAME_action_direction_gpu($address, $offset, $bytes, $device_id)> for each of the
nine pairs listed under L</device_movement>. These functions are called directly, and devmem's pool is
not used. If there is no such module, devmem supplies the package itself, and exports the nine functions
on request.

=back

=head1 ENVIRONMENT

If C<DEBUG> is true when this module is loaded, the module traces its work to standard output. C<DEBUG>
also makes a constructor die when it is called on a buffer or consumes an empty string, and makes the
view methods warn when they return undef.

=head1 SEE ALSO

L<Devmem> and L<Devmem::Buffer>, for new code.

=cut
