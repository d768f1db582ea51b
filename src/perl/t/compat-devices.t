# device_movement, the per-device functions and hand-written device modules.
use 5.020;
use warnings;

use Test2::V0;
use FindBin;
use lib "$FindBin::Bin/lib", "$FindBin::Bin/lib/Compat/plugins";
use TestDevmem;

use Devmem::Compat emulate => 2, emulate_memory => '16M';
use Task::MemManager::Device qw(AMD_GPU BY_HAND);
use Task::MemManager::Device::AMD_GPU
    qw(AMD_GPU_enter_to_gpu AMD_GPU_update_from_gpu AMD_GPU_exit_from_gpu);
use Task::MemManager::Device::AMD_GPU qw(AMD_GPU_exit_delete_gpu);

sub filled { return Task::MemManager->new( shift // 4, 1, { init_value => 'h' } ) }
sub stats  { return Devmem->device(0)->stats }

sub move {
    my ( $buffer, $action, $direction, @rest ) = @_;
    return $buffer->device_movement( action => $action, direction => $direction, @rest );
}

# The first four bytes on the host and on the device.
sub both {
    my ( $buffer, $id ) = ( @_, 0 );
    my $address = $buffer->get_buffer;
    return join q{ }, $buffer->extract_buffer_region( 0, 3 ),
        is_present( $address, $id ) ? peek_device( $address, $id, 4 ) =~ tr/\xff/?/r : 'unmapped';
}

my %AFTER = (
    'enter to'     => 'hhhh hhhh',
    'enter tofrom' => 'hhhh hhhh',
    'enter alloc'  => 'hhhh ????',
    'update to'    => 'hhhh hhhh',
    'update from'  => 'dddd dddd',
    'exit from'    => 'dddd unmapped',
    'exit tofrom'  => 'dddd unmapped',
    'exit release' => 'hhhh unmapped',
    'exit delete'  => 'hhhh unmapped',
);
my %CALL = (
    'the method'          => sub { move( @_, device_id => 1 ) },
    'a hand-written one'  => sub { move( @_, device_id => 1, device => 'BY_HAND' ) },
    'per-device function' => sub {
        my ( $buffer, $action, $direction ) = @_;
        return Task::MemManager::Device::NVIDIA_GPU->can("NVIDIA_GPU_${action}_${direction}_gpu")
            ->( $buffer->get_buffer, 0, 4, 1 );
    },
);
for my $way ( sort keys %CALL ) {
    subtest "the nine pairs: $way" => sub {
        for my $pair ( sort keys %AFTER ) {
            my $buffer = filled();
            if ( $pair !~ /enter/ ) {
                $CALL{$way}->( $buffer, qw(enter tofrom) );
                poke_device( $buffer->get_buffer, 1, 'dddd' );
            }
            is [ $CALL{$way}->( $buffer, split q{ }, $pair ), both( $buffer, 1 ) ], [ $AFTER{$pair} ],
                $pair;
            my $address = $buffer->get_buffer;
            undef $buffer;
            ok !is_present( $address, 1 ), 'no mapping survives the buffer';
        }
    };
}

subtest 'two devices' => sub {
    my $buffer = filled();
    move( $buffer, qw(enter to) );
    move( $buffer, qw(enter to), device_id => 1, device => 'AMD_GPU' );
    poke_device( $buffer->get_buffer, 1, 'one!' );
    is $buffer->extract_buffer_region, 'hhhh', 'extract_buffer_region never reads a device';
    move( $buffer, qw(update from), device_id => 1, device => 'AMD_GPU' );
    is [ both( $buffer, 0 ), both( $buffer, 1 ) ], [ 'one! hhhh', 'one! one!' ], 'each has its copy';
};

subtest ranges => sub {
    my $buffer = filled(4000);
    move( $buffer, qw(enter to) );
    poke_device( $buffer->get_buffer, 0, 'd' x 4000 );
    my $before = stats()->{bytes_from_device};
    move( $buffer, qw(update from), start => 1000, end => 2000 );
    move( $buffer, qw(update from), start => 4000 );
    is stats()->{bytes_from_device} - $before, 1000, 'end is an offset, and an empty range moves nothing';
    move( $buffer, qw(update from), start => 3990 );
    move( $buffer, qw(exit from),   end   => 5 );
    is $buffer->extract_buffer_region, 'd' x 5 . 'h' x 995 . 'd' x 1000 . 'h' x 1990 . 'd' x 10,
        'only those bytes';
    ok !is_present( $buffer->get_buffer + 100, 0 ), 'a partial exit removes the whole mapping';

    move( $buffer, qw(enter to), start => 2000, end => 3000 );
    is [ map { is_present( $buffer->get_buffer + $_, 0 ) } 1990, 2000, 3010 ], [ 0, 1, 0 ], 'a window';
    substr ${$buffer}, 2000, 3, 'abc';
    move( $buffer, qw(update to), start => 2001, end => 2002 );
    is peek_device( $buffer->get_buffer + 2000, 0, 3 ), 'hbh',
        'offsets count from the buffer, not the window';
    is status_of { move( $buffer, @{$_} ) }, 'RANGE', "@{$_}"
        for [qw(update to)], [qw(exit from)], [qw(update to start 1999 end 2001)],
        [qw(update to start 2000 end 3001)];
    move( $buffer, qw(exit release) );
    is stats()->{mappings}, 0, 'a release needs no range';

    is status_of { move( $buffer, qw(enter to), @{$_} ) }, 'RANGE', "enter @{$_}"
        for [ end => 4001 ], [ start => 4001 ], [ start => 1000, end => 500 ];
    move( $buffer, qw(enter to), end => 0 );
    is status_of { move( $buffer, qw(enter to) ) }, 'ALREADY_MAPPED',  'an empty range counts as entered';
    is status_of { move( $buffer, qw(exit from end 0) ) }, 'no error', 'and can exit';
};

subtest 'bad arguments, on a mapped buffer' => sub {
    my $buffer = filled();
    move( $buffer, qw(enter to) );
    my $copies = stats()->{copies_to_device};
    my @cases  = (
        [ [ device_id => 7 ],        NO_DEVICE => qr/7.*0 to 1/ ],
        [ [ device_id => -5 ],       NO_DEVICE => qr/-5.*0 to 1/ ],
        [ [ device_id => -1 ],       NO_DEVICE => qr/-1.*0 to 1/ ],
        [ [ device_id => 1.7 ],      NO_DEVICE => qr/1[.]7.*0 to 1/ ],
        [ [ device_id => 'gpu' ],    NO_DEVICE => qr/gpu.*0 to 1/ ],
        [ [ deviceid  => 0 ],        ARGUMENT  => qr/'deviceid'.*device_id/ ],
        [ [ device    => 'TPU' ],    MODULE    => qr/'TPU'.*NVIDIA_GPU/ ],
        [ [ action    => 'move' ],   ARGUMENT  => qr/enter, exit or update, not 'move'/ ],
        [ [ action    => undef ],    ARGUMENT  => qr/action/ ],
        [ [ direction => 'tofrom' ], DIRECTION => qr/to, from, not 'tofrom'/ ],
        [ [ direction => undef ],    DIRECTION => qr/not undef/ ],
        [ [ action    => 'exit' ],   DIRECTION => qr/not 'to'/ ],
        [ [qw(action enter direction from)], DIRECTION => qr/not 'from'/ ],
        [ ['start'],                         ARGUMENT  => qr/pairs/ ],
        map { ( [ [ start => $_ ], ARGUMENT => qr/start/ ], [ [ end => $_ ], ARGUMENT => qr/end/ ] ) } -1,
        1.5,
        'x',
        q{},
    );
    for my $case (@cases) {
        my ( $pairs, $status, $message ) = @{$case};
        my $error;
        is warnings {
            $error = dies { move( $buffer, qw(update to), @{$pairs} ) }
        }, [], 'no warning';
        like [ $error->status, $error->message, $error->file ], [ $status, $message, $0 ], $error->message;
    }
    is status_of { $buffer->device_movement( { action => 'update', direction => 'to' } ) }, 'ARGUMENT',
        'a hash';
    is status_of { move( 'Task::MemManager', qw(enter to) ) }, 'HANDLE', 'a class';
    is stats()->{copies_to_device},                            $copies,  'nothing has moved';
};

subtest 'states' => sub {
    my $buffer = filled();
    is status_of { move( $buffer, $_, 'from' ) }, 'NOT_MAPPED', "$_ while unmapped" for qw(update exit);
    move( $buffer, qw(enter to) );
    like dies { move( $buffer, qw(enter to) ) }->message, qr/already mapped.*update/, 'entering twice';
    move( $buffer, qw(exit release) );
    substr ${$buffer}, 0, 1, 'X';
    move( $buffer, qw(enter to) );
    is both($buffer), 'Xhhh Xhhh', 'entering after an exit';
    undef $buffer;

    for my $byte (qw(a b c)) {
        my $next = Task::MemManager->new( 4, 1, { init_value => $byte } );
        move( $next, qw(enter to) );
        is peek_device( $next->get_buffer, 0, 4 ), $byte x 4, q{a buffer in a dead one's place};
    }
};

subtest 'a repeated update' => sub {
    my $buffer = filled(64);
    move( $buffer, qw(enter alloc) );
    for my $byte (qw(a b)) {
        substr ${$buffer}, 0, 64, $byte x 64;
        move( $buffer, qw(update to), start => $_, end => $_ + 1 ) for 0 .. 63;
        is peek_device( $buffer->get_buffer, 0, 64 ), $byte x 64, 'moves the bytes each time';
    }
    move( $buffer, qw(exit delete) );
    is status_of { move( $buffer, qw(update to start 0 end 1) ) }, 'NOT_MAPPED', 'but not after an exit';
    move( $buffer, qw(enter to start 8) );
    is status_of { move( $buffer, qw(update to start 0 end 1) ) }, 'RANGE', 'or outside a new window';

    substr ${$buffer}, 0, 64, 'c' x 64;
    move( $buffer, qw(update to start 9 end 10) );
    move( $buffer, qw(update to end 12 start 11) );
    my @bad = ( -1, 9.5, 'x', '9x', q{}, 'nan', 'inf', [] );
    is status_of { move( $buffer, qw(update to), @{$_} ) }, 'ARGUMENT', "@{$_}"
        for map { ( [ start => $_, end => 12 ], [ start => 8, end => $_ ] ) } @bad;
    is status_of { move( $buffer, qw(update to), start => $_->[0], end => $_->[1] ) }, 'RANGE', "@{$_}"
        for [ 7, 9 ], [ 9, 65 ], [ 10, 9 ];
    move( $buffer, qw(update to), start => 13, end => undef );
    is peek_device( $buffer->get_buffer + 8, 0, 8 ), 'bcbcbccc', 'each range is checked on its own';
};

subtest 'a device id has one name at a time' => sub {
    my @buffers = ( filled(), filled() );
    my $other   = sub { move( filled(), qw(enter to), device => 'AMD_GPU' ) };
    move( $_, qw(enter to) ) for @buffers;
    is status_of { move( $buffers[0], qw(update to), device => 'AMD_GPU' ) }, 'MODULE', 'for updates too';
    move( $buffers[0], qw(exit delete) );
    like dies { $other->() }->message, qr/in use as NVIDIA_GPU/, 'while a buffer is left';
    move( $buffers[1], qw(exit delete) );
    ok lives { $other->() },                        'the claim lapses with the last exit';
    ok lives { move( $buffers[0], qw(enter to) ) }, 'or destruction';
};

subtest 'a full device' => sub {
    my $buffer = filled( 2**25 );
    is status_of { move( $buffer, qw(enter alloc) ) }, 'DEVICE_MEMORY', 'is caught';
    move( $buffer, qw(enter to), end => 4, device => 'AMD_GPU' );
    is both($buffer), 'hhhh hhhh', 'and leaves no trace';
};

subtest 'per-device functions' => sub {
    my $buffer  = filled(8);
    my $address = $buffer->get_buffer;
    AMD_GPU_enter_to_gpu( $address, 0, 4, 0 );
    poke_device( $address, 0, 'dddd' );
    AMD_GPU_enter_to_gpu( $address, 1, 2, 0 );
    AMD_GPU_exit_from_gpu( $address, 0, 4, 0 );
    is both($buffer), 'hhhh dddd', 'count references';
    AMD_GPU_update_from_gpu( $address, 1, 2, 0 );
    is both($buffer), 'hddh dddd', 'take an offset and a length';
    is status_of { AMD_GPU_enter_to_gpu( $address, 2, 4, 0 ) }, 'OVERLAP', 'refuse a partial overlap';
    is status_of { AMD_GPU_update_from_gpu( $address, 2, 4, 0 ) }, 'RANGE',
        'and a range beyond the mapping';
    is status_of { AMD_GPU_update_from_gpu( $address, 4, 4, 0 ) }, 'NOT_MAPPED', 'and unmapped bytes';
    is status_of { AMD_GPU_enter_to_gpu( $address, 0, 4, 7 ) }, 'NO_DEVICE', 'and a bad id';
    is status_of { AMD_GPU_enter_to_gpu( 0,        0, 4, 0 ) }, 'ARGUMENT',  'and NULL';
    move( $buffer, qw(exit from end 4) );
    is both($buffer), 'dddd unmapped', 'the method sees their mappings';

    move( $buffer, qw(enter to) );
    AMD_GPU_enter_to_gpu( $address, 0, 8, 0 );
    AMD_GPU_exit_delete_gpu( $address, 0, 8, 0 );
    is status_of { move( $buffer, qw(update to) ) }, 'NOT_MAPPED',
        q{they see the method's, and delete ignores the count};
    AMD_GPU_enter_to_gpu( $address, $_, 4, 0 ) for 0, 4;
    is stats()->{mappings}, 2, 'two parts of one buffer';
    undef $buffer;
    is stats()->{mappings}, 0, 'both go with it';

    my $foreign = Devmem::Buffer->from_bytes('abcd');
    AMD_GPU_enter_to_gpu( $foreign->address, 0, 4, 0 );
    poke_device( $foreign->address, 0, 'Z' );
    AMD_GPU_exit_from_gpu( $foreign->address, 0, 4, 0 );
    is $foreign->read, 'Zbcd', 'any address works';
};

subtest 'a hand-written module' => sub {
    my $calls = \@Task::MemManager::Device::BY_HAND::CALLS;
    @{$calls} = ();
    my $buffer  = filled(100);
    my $address = $buffer->get_buffer;
    my @by_hand = ( device => 'BY_HAND' );
    is status_of { move( $buffer, qw(update to), @by_hand ) }, 'NOT_MAPPED',
        'is not asked to update nothing';
    is status_of { move( $buffer, qw(enter to), @by_hand, device_id => 7 ) }, 'NO_DEVICE',
        'or to use a bad id';
    move( $buffer, qw(enter to start 10),         @by_hand );
    move( $buffer, qw(update to start 20 end 50), @by_hand );
    is stats()->{in_use}, 0, 'uses no pool';
    move( $buffer, qw(exit release end 5), @by_hand );
    move( $buffer, qw(enter to end 8),     @by_hand );
    undef $buffer;
    is $calls,
        [
        [ 'enter_to',     $address, 10, 90, 0 ],
        [ 'update_to',    $address, 20, 30, 0 ],
        [ 'exit_release', $address, 10, 90, 0 ],
        [ 'enter_to',     $address, 0,  8,  0 ],
        [ 'exit_delete',  $address, 0,  8,  0 ],
        ],
        'gets an address, an offset, a length and an id';

    is warns { Task::MemManager::Device->import('SPARSE') }, 7, 'each missing function warns';
    $buffer = filled();
    move( $buffer, qw(enter to device SPARSE) );
    is status_of { move( $buffer, qw(update to device SPARSE) ) }, 'UNSUPPORTED', 'and cannot be used';
    undef $buffer;
    no warnings 'once';    ## no critic (ProhibitNoWarnings)
    is \@Task::MemManager::Device::SPARSE::CALLS, [ 'enter to', 'exit release' ], 'the others can';
};

done_testing;
