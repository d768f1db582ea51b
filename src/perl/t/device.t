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
    is status_of { $device->set_limit($_) }, 'ARGUMENT' for '101%', '-5%', '1,5%', '%', '1.2.3%', 'on';
    is status_of { $device->set_headroom('off') }, 'ARGUMENT';
    my $total = $device->properties->{total_memory};
    like $device->set_limit('50%')->set_idle_limit(' 12.5 %')->set_headroom('1.5e3K')->stats,
        { limit => $total / 2, idle_limit => $total / 8, headroom => 1500 * 1024 };
    like $device->set_limit(' Off')->set_idle_limit('1.5e9 B')->stats, { limit => U(), idle_limit => 1.5e9 };
    {
        my $unknown = mock 'Devmem::Device' => ( override => [ properties => sub { {} } ] );
        like dies { $device->set_limit('50%') }, qr/does not report how much memory/;
    }
    $device->set_headroom('1.5M');
    is status_of { $device->set_limit( @{$_} ) }, 'ARGUMENT' for [], [ 4, 'G' ];
    $device->set_limit(undef)->set_pool_enabled(0);
    $buffer->enter( 'to', 1 );
    is $device->stats->{reserved}, 1024;
};

subtest 'percentages of the host, and bandwidths' => sub {
    my $quarter = Devmem->pinned_stats->{limit};
    Devmem->configure( pinned_limit => 'off' );
    is( Devmem->pinned_stats->{limit}, undef );
    Devmem->configure( pinned_limit => '25%' );
    is( Devmem->pinned_stats->{limit}, $quarter );
    is [ map { Devmem::Check::byte_rate( $_, 'it' ) } '12GB/s', '12 gib / sec', '12G', '1e9/s', 'off' ],
        [ ( 12 * 2**30 ) x 3, 1e9, 0 ];
    like dies { Devmem->configure( emulate_link => { bandwidth => $_ } ) }, qr/bytes [(]not bits[)] a second/
        for '100Gb/s', '50%', '1G/h';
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
