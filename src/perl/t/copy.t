# Device-only buffers, and reading, writing and copying between places.
use Test2::V0;
use lib 't/lib';
use TestDevmem;

use Devmem emulate => 2, emulate_memory => '64M';
use List::Util qw(product);

my @PLACES = ( 'host', 0, 1 );

sub buffer { return Devmem::Buffer->from_bytes(@_) }

# How much each of a device's counters grows.
sub growth {
    my ( $id, $code ) = @_;
    my $before = Devmem->device($id)->stats;
    $code->();
    my $after = Devmem->device($id)->stats;
    return { map { $_ => $after->{$_} - $before->{$_} } grep { /bytes|copies/ } keys %{$after} };
}

subtest 'a device-only buffer' => sub {
    my $buffer = Devmem::Buffer->new( 3, 2, on => Devmem->device(1), name => 'table' );
    is [ map { $buffer->$_ } qw(place size count name read) ], [ 1, 6, 3, 'table', "\0" x 6 ];
    is [ $buffer->address(1) % 256, $buffer->is_mapped(1), $buffer->is_mapped(0) ], [ 0, T(), F() ];
    is( Devmem::Buffer->new( 2, on => 0, uninitialized => 1 )->read, "\xff\xff" );
    is( Devmem::Buffer->new( 2, on => 'host' )->place,               'host' );
    is buffer( q{}, on => 0 )->read, q{};
    like growth( 1, sub { is buffer( 'abcd', on => 1 )->read(1), 'bcd' } ),
        { bytes_to_device => 4, bytes_from_device => 3 };

    is status_of { $buffer->address },              'UNSUPPORTED';
    is status_of { $buffer->address('host') },      'UNSUPPORTED';
    is status_of { $buffer->read( on => 'host' ) }, 'UNSUPPORTED';
    is status_of { $buffer->update( 'to', 1 ) },    'UNSUPPORTED';
    is status_of { $buffer->read( on => 0 ) },      'NOT_MAPPED';
    is status_of { Devmem::Buffer->new( 2**27, on => 0 ) }, 'DEVICE_MEMORY';
    is status_of { buffer( 'a', on => $_ ) }, 'NO_DEVICE' for 2, -1, -2**31, 0.5, 'gpu', undef;
};

subtest 'one place of a mapped buffer' => sub {
    my $buffer = buffer('abcdefgh')->enter( 'to', 1 );
    $buffer->write( 1, 'XY', on => 1 )->fill( '12', 4, on => 1 );
    is [ $buffer->read, peek_device( $buffer->address, 1, 8 ) ], [ 'abcdefgh', 'aXYd1212' ];
    poke_device( $buffer->address, 1, 'K' );
    is [ map { $buffer->read( @{$_}, on => 1 ) } [], [6], [ 0, 2 ], [ bytes => 1, offset => 2 ] ],
        [qw(KXYd1212 12 KX Y)];
    is [ map { $buffer->address($_) } 'host', 1 ], [ $buffer->address, $buffer->device_pointer(1) ];
    is $buffer->address( on => 1 ), $buffer->address(1);

    $buffer->enter( 'to', 0, 2, 4 );
    is $buffer->read( 2, 4, on => 0 ), 'cdef';
    is status_of { $buffer->read( on => 0 ) },          'RANGE';
    is status_of { $buffer->write( 1, 'x', on => 0 ) }, 'RANGE';
    is status_of { $buffer->address(0) },               'RANGE';
    is status_of { $buffer->read( 0, 2**50 ) },         'RANGE';
    is status_of { $buffer->read( @{$_} ) }, 'ARGUMENT' for [ 0, 1, 0 ], ['host'], [ device => 0 ], [-1];
    is buffer( 1.5, on => 0 )->write( 0, 2 )->fill( 7, 2 )->read, '2.7', 'a number is its digits';
    is buffer( '1234', on => 0 )->read( 0, 2 ) + 1, 13, 'the result is an ordinary string';
};

subtest 'fill' => sub {
    for my $place (@PLACES) {
        my $buffer = buffer( q{.} x 8, on => $place );
        is $buffer->fill( 'abc', offset => 1, bytes => 6 )->read, '.abcabc.';
        is status_of { $buffer->fill($_) }, 'ARGUMENT' for 'abc', q{}, undef, "\x{263a}", *STDIN;
        is status_of { $buffer->fill( 'a', 1, 8 ) }, 'RANGE';
        is $buffer->fill("\0")->read, "\0" x 8;
    }
    is status_of { Devmem::Buffer->wrap( \'text', read_only => 1 )->fill('x') }, 'DIRECTION';
};

subtest 'copies and clones between every two places' => sub {
    for my $from (@PLACES) {
        my $source = buffer( 'abcdef', on => $from, element_size => 2 );
        for my $on (@PLACES) {
            my $target = buffer( q{.} x 8, on => $on );
            is $target->copy_from( $source, offset => 5, from_offset => 1, bytes => 2 )->read, '.....bc.';
            is $target->copy_from( $source, from_offset => 3 )->read, 'def..bc.', "from $from to $on";
            my $clone = $source->clone( on => $on, name => 'twin' )->write( 0, 'A' );
            is [ map { $clone->$_ } qw(place count name read) ], [ $on, 3, 'twin', 'Abcdef' ];
        }
        is $source->clone->place, $from;
        ok $source->clone( on => 'host', tracked => 1 )->is_tracked;
        is $source->copy_from( $source, offset => 1, bytes => 5 )->read, 'aabcde', 'overlapping';
    }

    my $mapped = buffer('host')->enter( 'alloc', 0 )->enter( 'alloc', 1 )->write( 0, 'zero', on => 0 );
    $mapped->copy_from( $mapped, from => 0, on => 1 );
    is [ peek_device( $mapped->address, 1, 4 ), $mapped->clone( from => 1 )->read, $mapped->read ],
        [qw(zero zero host)];
    like growth( 0, sub { $mapped->clone( from => 0, on => 0 ) } ),
        { bytes_within_device => 4, copies_within_device => 1, bytes_from_device => 0 };

    is status_of { $mapped->copy_from( buffer('12345') ) },       'RANGE';
    is status_of { $mapped->copy_from( $mapped, offset => ~0 ) }, 'RANGE';
    is status_of { $mapped->copy_from($_) }, 'ARGUMENT' for 'text', undef, [1];
    is status_of { $mapped->copy_from( $mapped, to => 0 ) }, 'ARGUMENT';
};

# Random pitches for an extent, and the offset of each row.
sub random_layout {
    my ( $row, @counts ) = @_;
    my ( $span, @rows, @pitches ) = ( $row, int rand 5 );
    for my $count (@counts) {
        push @pitches, my $pitch = $span + int rand 3;
        @rows = map { my $step = $_ * $pitch; map { $_ + $step } @rows } 0 .. $count - 1;
        $span = $pitch * $count;
    }
    return { pitches => \@pitches, rows => \@rows, size => $rows[-1] + $row };
}

subtest 'rectangles agree with a plain loop' => sub {
    srand 1;
    for my $round ( 0 .. 71 ) {
        my @extent = map { 1 + int rand 4 } 0 .. $round % 4;
        my ( $to, $from ) = map { random_layout(@extent) } 1, 2;
        my $bytes    = pack 'C*', map { 1 + rand 255 } 1 .. $from->{size};
        my $expected = "\0" x $to->{size};
        substr $expected, $to->{rows}[$_], $extent[0], substr $bytes, $from->{rows}[$_], $extent[0]
            for 0 .. product( @extent[ 1 .. $#extent ] ) - 1;

        my $target = Devmem::Buffer->new( $to->{size}, on => $PLACES[ $round % 3 ] );
        $target->copy_rect_from(
            buffer( $bytes, on => $PLACES[ $round / 3 % 3 ] ),
            extent       => \@extent,
            offset       => $to->{rows}[0],
            pitches      => $to->{pitches},
            from_offset  => $from->{rows}[0],
            from_pitches => $from->{pitches},
        );
        is $target->read, $expected, "extent @extent";
    }
};

subtest 'rectangular updates' => sub {
    my $grid   = buffer('abcdefghijkl')->enter( 'alloc', 1 )->fill( q{.}, on => 1 );
    my @middle = ( extent => [ 2, 2 ], pitches => [4], on => 1 );
    $grid->update_rect( 'to', @middle, offset => 5 );
    is peek_device( $grid->address, 1, 12 ), '.....fg..jk.';
    is $grid->update_rect( 'from', @middle )->read, '..cd.fghijkl';
    is buffer('1234')->copy_rect_from( $grid, from => 1, from_offset => 5, from_pitches => [4],
        extent => [ 2, 2 ] )->read, 'fgjk', 'a side with no pitches has no gaps';
    like growth( 1, sub { $grid->update_rect( 'to', extent => [ 4, 3 ], on => 1 ) } ),
        { copies_to_device => 1, bytes_to_device => 12 }, 'contiguous rows are one copy';

    is status_of { $grid->update_rect( 'to', @middle, extent => $_ ) }, 'ARGUMENT'
        for undef, 4, [], [2], [ 2, 2, 2 ], [ 2, -1 ];
    is status_of { $grid->update_rect( 'to', @middle, pitches => $_ ) }, 'ARGUMENT' for [], [1], [4.5], 4;
    is status_of { $grid->update_rect( 'to', extent => [ (1) x 9 ], on => 1 ) }, 'ARGUMENT';
    is status_of { $grid->update_rect( 'to', @middle, offset => 7 ) },      'RANGE';
    is status_of { $grid->update_rect( 'to', @middle, pitches => [~0] ) },  'RANGE';
    is status_of { $grid->update_rect( 'to', @middle, on => 'host' ) }, 'NO_DEVICE';
    is status_of { $grid->update_rect( 'to', extent => [1] ) },             'NOT_MAPPED';
    is status_of { $grid->update_rect( 'alloc', @middle ) },                'DIRECTION';
};

subtest 'resize' => sub {
    my $buffer = buffer( 'abcd', element_size => 2 )->enter('to')->write( 0, 'AB', on => 0 );
    $buffer->resize(3);
    is [ $buffer->read, peek_device( $buffer->address, 0, 6 ) ], [ "abcd\0\0", "ABcd\0\0" ];
    is $buffer->resize(1)->exit('from')->read, 'AB';
    is buffer( 'ab', on => 1 )->resize(3)->read, "ab\0";
    is status_of { $buffer->resize( @{$_} ) }, 'ARGUMENT' for [], [-1], [1.5], [ 1, 2 ];
    is status_of { Devmem::Buffer->wrap( \( my $string = 'ab' ) )->resize(1) }, 'UNSUPPORTED';
};

subtest 'finding an address' => sub {
    my ( $host, $device ) = map { Devmem::Buffer->new( 100, on => $_ ) } 'host', 1;
    my ( $address, $slice ) = ( $host->address, $host->slice( 0, 10 ) );
    is [ Devmem::Buffer->find( $address + 7 ) ], [ exact_ref($host), 7 ];
    ref_is scalar Devmem::Buffer->find( $device->address(1) + 99, on => 1 ), $device;
    is [ Devmem::Buffer->find( @{$_} ) ], [] for [ $address + 100 ], [0], [ $device->address(1), on => 0 ];
    is status_of { Devmem::Buffer->find('here') }, 'ARGUMENT';

    $slice->enter( 'to', 1 );
    is [ map { Devmem->device(1)->is_present( $address + $_ ) } 0, 9, 50 ], [ T(), T(), F() ];
    ok !Devmem->device(0)->is_present($address);
    undef $host;
    is [ Devmem::Buffer->find($address) ], [], 'being findable keeps no object alive';
};

subtest 'a large read is held once' => sub {
    skip_all 'needs /proc' if !-r '/proc/self/status';
    my $run = run_perl( <<'PERL' );
use Devmem emulate => 1;
sub mib { open my $file, '<', '/proc/self/status'; ( map { /^$_[0]:\s*(\d+)/ } <$file> )[0] / 1024 }
my $buffer = Devmem::Buffer->new( 2**26, on => 0 )->fill('ab');
my $before = mib('VmRSS');
my $bytes  = $buffer->read;
printf '%s %.0f ', substr( $bytes, -2 ), ( mib('VmHWM') - $before ) / 64;
$buffer->write( 0, $bytes );
undef $bytes;
printf '%.0f %.0f', map { abs( mib($_) - $before ) / 64 } qw(VmHWM VmRSS);
PERL
    is $run, { status => 0, out => 'ab 1 1 0', err => q{} };
};

is( Devmem->device($_)->stats->{in_use}, 0, "nothing is left on device $_" ) for 0, 1;

done_testing;
