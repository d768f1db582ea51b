# Tracked buffers: accesses, the bytes that they move, and eviction.
use Test2::V0;
use lib 't/lib';
use TestDevmem;

use Config;
use Devmem emulate => 2, emulate_memory => '64M';
use Time::HiRes qw(time);

sub tracked { return Devmem::Buffer->from_bytes( @_, tracked => 1 ) }

# The bytes that go to and come from device 0.
sub moved {
    my ($code) = @_;
    my $before = Devmem->device(0)->stats;
    $code->();
    my $after = Devmem->device(0)->stats;
    return [ map { $after->{$_} - $before->{$_} } qw(bytes_to_device bytes_from_device) ];
}

sub write_on_device {
    my ( $buffer, $contents ) = @_;
    return $buffer->access( 'write', 0, length $contents,
        on => 0, sub { poke_device( $buffer->address, 0, $contents ) } );
}

subtest 'constructors' => sub {
    my ( $string, $plain ) = ( 'abcd', Devmem::Buffer->new(4) );
    ok $_->is_tracked
        for tracked('a'), tracked('ab')->slice(1), Devmem::Buffer->new( 4, tracked => 1 ),
        Devmem::Buffer->wrap( \$string, tracked => 1, read_only => 1 ),
        Devmem::Buffer->wrap_address( $plain->address, 4, tracked => 1 );
    ok !$plain->is_tracked;
    is status_of { Devmem::Buffer->wrap( \$string, tracked => 1 ) }, 'UNSUPPORTED';
    is status_of { my $access = $plain->access('read') }, 'UNSUPPORTED';
    is status_of { tracked('a')->enter('to') },           'UNSUPPORTED';
};

subtest 'only stale bytes move' => sub {
    my $buffer = tracked('abcdefgh');
    my $peek   = sub { peek_device( $buffer->address, 0, 8 ) };
    is moved( sub { is $buffer->access( 'read', on => 0, $peek ), 'abcdefgh' } ), [ 8, 0 ];
    is moved( sub { write_on_device( $buffer, 'XYZ' ) } ),                        [ 0, 0 ];
    is [ $buffer->stale_bytes, $buffer->stale_bytes(2), $buffer->stale_bytes( on => 1 ) ], [ 3, 1, 8 ];
    is moved( sub { is $buffer->read( 1, 4 ), 'YZde' } ), [ 0, 2 ];
    $buffer->write( 6, '12' );
    is moved( sub { is $buffer->access( 'read', on => 0, $peek ), 'XYZdef12' } ), [ 2, 0 ];
    is moved( sub { $buffer->evict } ),                                           [ 0, 1 ];
    is [ $buffer->stale_bytes, $buffer->stale_bytes( on => 0 ) ],                 [ 0, 8 ];
    is moved( sub { Devmem::Queue->new->prefetch( $buffer, 0, 6 )->wait } ), [ 6, 0 ];
    is moved( sub { is $buffer->access( 'read', on => 0, $peek ), 'XYZdef12' } ),  [ 2, 0 ];
};

subtest 'blocks and objects' => sub {
    my $buffer = tracked('abcd');
    is [ $buffer->access( 'read', sub { ( 1, wantarray ) } ) ], [ 1, T() ];
    is scalar $buffer->access( 'read', sub { wantarray } ),     F();
    my $kept;
    is dies { $buffer->access( 'write', sub { $kept = shift; die "stop\n" } ) }, "stop\n";
    is [ $kept->is_open, status_of { $kept->address } ], [ F(), 'HANDLE' ];
    {
        my $access = $buffer->access( 'read_write', on => 0, offset => 1, bytes => 2 );
        is [ $access->address, $access->place, $access->size ], [ $buffer->device_pointer( 0, 1 ), 0, 2 ];
        is status_of { $buffer->read },  'BUSY';
        is status_of { $buffer->evict }, 'BUSY';
        is status_of { $access->read },  'UNSUPPORTED';
    }
    is $buffer->read, 'abcd';
    is status_of { $buffer->access('read'); 1 }, 'ARGUMENT', 'it would end at once';
    is status_of { $buffer->access( 'to', sub { } ) },      'ARGUMENT';
    is status_of { $buffer->access( 'read', 5, sub { } ) }, 'RANGE';
};

subtest 'reading and writing in a host access' => sub {
    my $buffer = tracked('abcdefgh');
    write_on_device( $buffer, 'ABCDEFGH' );
    my $access = $buffer->access( 'read_write', 2, 4 );
    is $access->write( 1, 'x' )->read, 'CxEF';
    $buffer->slice(4)->write( 0, 'y' );
    is [ $buffer->read( 2, 4 ), $access->read( 2, 1 ), $buffer->read(6) ], [qw(CxyF y GH)];
    is status_of { $access->write( 3, 'zz' ) },      'RANGE';
    is status_of { $buffer->write( 5, 'zz' ) },      'BUSY';
    is status_of { $buffer->read( 2, 4, on => 0 ) }, 'BUSY';
    $access->end for 1, 2;
    is $buffer->read( on => 0 ), 'ABCxyFGH';
    $access = $buffer->access('read');
    is $buffer->read, $access->read;
    is status_of { $access->write( 0, 'z' ) }, 'DIRECTION';
    is status_of { $buffer->write( 0, 'z' ) }, 'BUSY';
};

subtest 'several at once' => sub {
    my ( $x, $y ) = map { tracked($_) } qw(abc def);
    my $copy = sub { $_[1]->write( 0, uc $_[0]->read )->size };
    is( Devmem::Access->begin_all( [ $x, 'read' ], [ $y, 'write' ], $copy ), 3 );
    my @open = Devmem::Access->begin_all( [ $x, 'read', on => 0 ], [ $y, 'read', 1 ] );
    is $open[1]->read, 'BC';
    is status_of { Devmem::Access->begin_all( [ $y, 'write', 0, 1, on => 0 ], [ $x, 'write' ], $copy ) }, 'BUSY';
    is [ $y->stale_bytes, $y->read ], [ 0, 'ABC' ], 'the first did not begin';
    is status_of { Devmem::Access->begin_all( $x, $copy ) }, 'ARGUMENT';
};

subtest 'a working set larger than the limit' => sub {
    my $size    = 2**21;
    my $device  = Devmem->device(0)->trim->set_limit( 2 * $size );
    my $before  = $device->stats->{evictions};
    my @buffers = map { Devmem::Buffer->new( $size, tracked => 1 ) } 0 .. 4;
    is moved( sub { write_on_device( $buffers[$_], $_ x $size ) for 0 .. 4 } ), [ 0, 3 * $size ];
    is $device->stats->{evictions} - $before, 3;
    is [ map { $_->stale_bytes } @buffers ],  [ 0, 0, 0, $size, $size ];
    is status_of { Devmem::Access->begin_all( ( map { [ $_, 'read', on => 0 ] } @buffers ), sub { } ) },
        'DEVICE_MEMORY';
    ok $buffers[$_]->read eq $_ x $size, "buffer $_ is whole" for 0 .. 4;
    $device->set_limit(undef);
};

subtest 'an open access keeps wrapped memory' => sub {
    my ( $memory, $released ) = ( Devmem::Buffer->from_bytes('abcd'), 0 );
    my $buffer = Devmem::Buffer->wrap_address( $memory->address, 4, tracked => 1, on_release => sub { $released++ } );
    my $access = $buffer->slice(1)->access('read');
    $buffer->destroy;
    is [ $access->read, $released ], [ 'bcd', 0 ];
    $access->end;
    is $released, 1;
    $access = Devmem::Buffer->from_bytes( "ab\xe9", tracked => 1 )->access('read_write');
    $access->write( 0, 'X' );
    is $access->read, "Xb\xe9";
};

subtest 'ndarrays' => sub {
    skip_all 'PDL is not installed' if !eval { require PDL::Lite };
    my $x      = PDL->sequence(3);
    my $buffer = Devmem::Buffer->wrap( $x, tracked => 1 );
    my $view   = $buffer->pdl( type => 'double' );
    write_on_device( $buffer, pack 'd', 7 );
    $buffer->access( 'read_write', sub { $view += 1 } );
    is [ $buffer->access( 'read', sub { $x->list } ) ], [ 8, 2, 3 ];
    is [ unpack 'd*', $buffer->read( on => 0 ) ],       [ 8, 2, 3 ];
};

subtest 'the end of a process or a thread' => sub {
    my $start = <<'PERL';
use Devmem emulate => 1;
our $buffer = Devmem::Buffer->from_bytes( 'abcd', tracked => 1 );
our @open = ( $buffer->access( 'read_write', 0, 2 ), $buffer->access( 'write', 2, on => 0 ) );
push @open, \@open;
PERL
    my %code = ( 'global destruction' => q{}, fork => 'fork or exit; wait; die "child: $?" if $?;' );
    $code{threads} = 'require threads; threads->create( sub { 1 } )->join;' if $Config{useithreads};
    is run_perl("$start $code{$_} print \$open[0]->read"), { status => 0, out => 'ab', err => q{} }, $_
        for sort keys %code;
};

subtest 'the link model' => sub {
    for my $link ( { latency_us => 50_000 }, { bandwidth => '80K' } ) {
        Devmem->configure( emulate_link => $link );
        my $start = time;
        tracked( 'x' x 4096 )->access( 'read', on => 0, sub { } );
        cmp_ok time - $start, '>=', 0.045;
    }
    Devmem->configure( emulate_link => {} );
    is status_of { Devmem->configure( emulate_link => $_ ) }, 'ARGUMENT' for 5, { speed => 1 }, { bandwidth => 1 };
};

done_testing;
