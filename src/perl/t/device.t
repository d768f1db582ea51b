use Test2::V0;
use lib 't/lib';
use TestDevmem;

use Devmem emulate => 2, emulate_memory => '64 MiB';

is( Devmem->device_count, 2 );
is( Devmem->version,      Devmem->VERSION );
is [ map { [ $_ + 0, $_->name, $_->module, $_->has_own_memory ] } Devmem->devices ],
    [ map { [ $_, "devmem emulated device $_", 'EMULATED', T() ] } 0, 1 ];
is status_of { Devmem->device($_) }, 'NO_DEVICE' for 2, 0.5, undef;

my $device = Devmem->device(1);
is $device->available, 2**26 - 2**20, 'all but the headroom is available';
is $device->bind('generic')->module,    'GENERIC';
is status_of { $device->bind('host') }, 'MODULE';

subtest 'the pool' => sub {
    my $buffer = Devmem::Buffer->new(1000)->enter( 'to', $device )->update( 'from', 1, 0, 10 );
    $buffer->update( 'from', 1, 0, 20 );
    is $device->stats,
        {
        in_use             => 1024,
        peak_in_use        => 1024,
        reserved           => 2**21,
        peak_reserved      => 2**21,
        largest_free_block => 2**21 - 1024,
        limit              => undef,
        idle_limit         => 2**24,
        headroom           => 2**20,
        mappings           => 1,
        device_allocations => 1,
        device_frees       => 0,
        bytes_to_device    => 1000,
        bytes_from_device  => 30,
        copies_to_device   => 1,
        copies_from_device => 2,

        bytes_within_device  => 0,
        copies_within_device => 0,
        evictions            => 0,
        };
    $buffer->exit( 'release', 1 );
    is $device->trim->stats->{reserved}, 0;
    like $device->set_limit(512)->set_idle_limit('1k')->set_headroom('1.5M')->stats,
        { limit => 512, idle_limit => 1024, headroom => 1.5 * 2**20 };
    is status_of { $buffer->enter( 'to', 1 ) }, 'DEVICE_MEMORY';
    is status_of { $device->set_limit($_) }, 'ARGUMENT' for -1, 1.5, 'lots', '1,5G';
    is status_of { $device->set_limit( @{$_} ) }, 'ARGUMENT' for [], [ 4, 'G' ];
    $device->set_limit(undef)->set_pool_enabled(0);
    $buffer->enter( 'to', 1 );
    is $device->stats->{reserved}, 1024;
};

subtest 'settings' => sub {
    is status_of { Devmem->configure( emulate => 3 ) },      'BUSY';
    is status_of { Devmem->configure( emulate => $_ ) },     'ARGUMENT' for 1.5, 65, 2**32 + 2;
    is status_of { Devmem->configure( emulated => 2 ) },     'ARGUMENT';
    is status_of { Devmem->configure( log => 'verbose' ) },  'ARGUMENT';
};

subtest 'the log' => sub {
    my @lines;
    Devmem->configure( on_log => sub { push @lines, "@_" } );
    Devmem->configure( log => 'info' );
    Devmem::Buffer->new(4)->enter('to');
    like \@lines, [ qr/\Ainfo created/, qr/\Ainfo enter to/, qr/unmapped/, qr/destroyed/, DNE ];

    Devmem->configure( on_log => sub { die "oops\n" } );
    like warnings { is status_of { Devmem->device(9) }, 'NO_DEVICE' }, [qr/callback died: oops/];
    Devmem->configure( log => 'warning' );
    Devmem->configure( on_log => undef );
};

done_testing;
