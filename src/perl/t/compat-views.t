# The view methods, third-party views and PDL views.
use 5.020;
use warnings;

use Test2::V0;
use FindBin;
use lib "$FindBin::Bin/lib", "$FindBin::Bin/lib/Compat/plugins";
use TestDevmem;

use Devmem::Compat emulate => 1;
use Task::MemManager Allocator => 'CMalloc', Device => 'NVIDIA_GPU', View => 'Span';

subtest 'the methods' => sub {
    my $buffer  = Task::MemManager->new( 6, 2 );
    my $options = { view_name => 'mine', extra => 1 };
    my $view    = $buffer->create_view( 'Span', $options );
    is $view, { address => $buffer->get_buffer, size => 12, options => exact_ref $options }, 'the protocol';
    ref_is $buffer->get_view('mine'), $view, 'get_view';
    like $buffer->clone_view('mine'), { size => 12, is_clone => 1 }, 'clone_view';
    ref_is $buffer->delete_view('mine'), $view, 'delete_view gives the view, not the clone';
    is [ $buffer->$_('mine'), $buffer->$_, Task::MemManager->$_('mine') ], [ (undef) x 3 ], "$_ of nothing"
        for qw(get_view clone_view delete_view);

    my @views = map { $buffer->create_view('Span') } 1, 2;
    ref_is $buffer->get_view('Span_default'), $views[1], 'the default name, reused';
    is [
        Task::MemManager->create_view('Span'), map { $buffer->create_view( @{$_} ) } [],
        ['Nope'],                              [ Span => { fault => 1 } ]
        ],
        [ (undef) x 4 ], 'a class call, no type, an unloaded type, a failing module';
    is dies { $buffer->create_view( Span => { fault => 'die' } ) }, "Span refuses\n", q{the module's error};
    ref_is $buffer->get_view('Span_default'), $views[1], 'failures replace nothing';
};

subtest 'any view keeps its buffer' => sub {
    my $deaths = 0;
    my $buffer = Task::MemManager->new( 4, 1, { death_stub => sub { $deaths++ }, init_value => 'v' } );
    my $view   = $buffer->create_view('Span');
    $buffer->device_movement( action => 'enter', direction => 'to' );
    undef $buffer;
    is [ $deaths, unpack( 'P4', pack 'J', $view->{address} ), is_present( $view->{address}, 0 ) ],
        [ 0, 'vvvv', 0 ],
        'the host bytes stay, and the mapping goes';
    undef $view;
    is $deaths, 1, 'until the view goes';
    Task::MemManager->new( 4, 1, { death_stub => sub { $deaths++ } } )->create_view('Span');
    is $deaths, 2, 'a view that is only stored keeps nothing';
};

subtest PDL => sub {
    skip_all 'PDL is not installed' if !$INC{'PDL.pm'};
    my $buffer = Task::MemManager->new( 32, 3 );
    my $bytes  = $buffer->create_view('PDL');
    is [ "${\ $bytes->type }", $bytes->dims ], [ 'byte', 96 ], 'the defaults';
    ref_is $buffer->get_view('PDL_default'), $bytes, 'the default name';

    my %size_of = (
        qw(sbyte 1 byte 1 short 2 ushort 2 long 4 ulong 4 indx 8 ulonglong 8 longlong 8),
        qw(float 4 double 8 ldouble 16 cfloat 8 cdouble 16 cldouble 32)
    );
    for my $type ( sort keys %size_of ) {
        $bytes .= 0;
        my $view = $buffer->create_view( PDL => { pdl_type => $type, view_name => $type } );
        $view += 1;
        is [ "${\ $view->type }", $view->dims, !!$bytes->any ], [ $type, 96 / $size_of{$type}, T() ], $type;
    }

    my $grid =
        $buffer->create_view( PDL => { pdl_type => 'ushort', dims => [ 4, 6 ], view_name => 'grid' } );
    $grid .= 0x4141;
    my $clone = $buffer->clone_view('grid');
    $clone .= 0;
    is [ $grid->dims, $buffer->extract_buffer_region( 0, 47 ) ], [ 4, 6, 'A' x 48 ],
        'half the buffer, and a clone';
    $buffer->device_movement( action => 'enter', direction => 'to' );
    poke_device( $buffer->get_buffer, 0, pack 'S', 7 );
    $buffer->device_movement( action => 'exit', direction => 'from' );
    is $buffer->delete_view('grid')->at( 0, 0 ), 7, q{sees the device's results};

    for my $dims ( [5], [192] ) {
        my @result;
        like warning { @result = $buffer->create_view( PDL => { dims => $dims } ) }, qr/do not divide 96/,
            "@{$dims}";
        is \@result, [undef], 'gives undef';
    }
    is status_of { $buffer->create_view( PDL => $_ ) }, 'ARGUMENT', 'a bad type or shape'
        for { pdl_type => 'quad' }
    , map { { dims => $_ } } [ 4, 0 ], [-1], 4;

    # Older versions of PDL refuse the reference itself, and newer ones hand out a read-only scalar.
    ok dies { ${ $bytes->get_dataref } = 'x' x 1000 },           'no other storage';
    ok dies { $buffer->create_view('PDL')->reshape(1000)->sum }, 'no resizing';

    my $direct =
        Task::MemManager::View::PDL::create_view( $buffer->get_buffer, 2, { pdl_type => 'ushort' } );
    is [ Task::MemManager::View::PDL::clone_view($direct)->list ], [7], 'the plug-in functions';

    for my $allocator (qw(PerlAlloc CMalloc)) {
        my $deaths = 0;
        my $slice =
            Task::MemManager->new( 2**22, 1,
            { allocator => $allocator, init_value => 3, death_stub => sub { $deaths++ } } )
            ->create_view('PDL')->slice('-4:-1');
        is [ $deaths, $slice->list ], [ 0, (3) x 4 ], "a slice outlives its view and its $allocator buffer";
        undef $slice;
        is $deaths, 1, 'which then ends';
    }
};

done_testing;
