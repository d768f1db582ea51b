# Constructors, core methods and allocators.
use 5.020;
use warnings;

use Test2::V0;
use FindBin;
use lib "$FindBin::Bin/lib", "$FindBin::Bin/lib/Compat/plugins";
use TestDevmem;

use FFI::Platypus::Buffer qw(buffer_to_scalar);
use FFI::Platypus::Memory qw(malloc strdup);
use List::Util            qw(shuffle);
use Scalar::Util          qw(refaddr);

use Devmem::Compat;
use Task::MemManager Allocator => [qw(CMalloc Logged)];

my $CLASS = 'Task::MemManager';
my $calls = \@Task::MemManager::Logged::CALLS;

for my $allocator (qw(PerlAlloc CMalloc)) {
    subtest "new with $allocator" => sub {
        my $buffer = $CLASS->new( 5, 3, { allocator => $allocator, anything => 1 } );
        is [ map { $buffer->$_ } qw(get_buffer_size get_element_size get_num_of_elements) ], [ 15, 3, 5 ],
            'sizes';
        is ${$buffer}, $allocator eq 'CMalloc' ? $buffer->get_buffer : "\0" x 15, 'the scalar';

        my %byte_for = ( q{} => 0, ZeRo => 0, 0 => 0, 7 => 7, '007' => 7, 300 => 255, A => 65, AB => 65 );
        %byte_for = ( %byte_for, -1 => 45, 1.5 => 49 );
        for my $value ( undef, sort keys %byte_for ) {
            $CLASS->new( 200, 1, { allocator => $allocator, init_value => 9 } );    # leaves a dirty block
            is $CLASS->new( 200, 1, { allocator => $allocator, init_value => $value } )
                ->extract_buffer_region,
                chr( $byte_for{ $value // q{} } ) x 200, 'init_value ' . ( $value // 'undef' );
        }
        is status_of { $CLASS->new( 2**48 - 1, 1, { allocator => $allocator } ) }, 'HOST_MEMORY',
            'out of memory';
    };
}

subtest 'what new refuses' => sub {
    for my $sizes ( [ undef, 1 ], [1] ) {
        my @result;
        like warning { @result = $CLASS->new( @{$sizes} ) }, qr/count and an item size at \Q$0\E/,
            'a warning';
        is \@result, [undef], 'and undef';
    }
    is [ $CLASS->new( 1, 1 )->new( 1, 1 ) ], [undef], 'a call on a buffer';
    is status_of { $CLASS->new( @{$_} ) }, 'ARGUMENT', "(@{$_})"
        for [ 0, 1 ], [ 1, 0 ], [ -1, 1 ], [ -2, -2 ], [ 1.5, 2 ], [ 2**47, 2 ], [ size => 1000, 1 ],
        [ 1, 1, 'x' ];
    ok !$CLASS->can('new_buffer'), 'there is no new_buffer';
    my ( $error, $line ) = ( dies { $CLASS->new( 0, 1 ) }, __LINE__ );
    like "$error", qr/ at \Q$0\E line $line\b/, q{the caller's line};
};

subtest 'subclasses and options' => sub {
    @My::Buffer::ISA = ($CLASS);
    my %options = ( init_value => 1 );
    is ref My::Buffer->new( 1, 1, \%options ), 'My::Buffer', 'the invoking class';
    is \%options, { init_value => 1 }, q{the caller's hash is left alone};
};

subtest q{PerlAlloc's string is the buffer} => sub {
    my @tiny = map { $CLASS->new( $_, 1, { init_value => 'a' } ) } ( 1 .. 9 ) x 3;
    substr ${$_}, 0, 1, 'b' for @tiny;
    is [ map { buffer_to_scalar( $_->get_buffer, 1 ) } @tiny ], [ ('b') x 27 ], 'also when it is tiny';

    my $buffer = $CLASS->new( 2000, 1, { init_value => 'a' } );
    my ( $address, $copy ) = ( $buffer->get_buffer, ${$buffer} );
    vec( ${$buffer}, 1, 8 ) = ord 'z';
    is substr( $copy, 0, 2 ), 'aa', 'a copy of the string is independent';
    ${$buffer} = 'x' x 100_000;
    is [ $buffer->get_buffer, $buffer->extract_buffer_region( 0, 2 ) ], [ $address, 'aza' ],
        'replacing the string neither moves nor frees the bytes';
};

subtest extract_buffer_region => sub {
    my $buffer = $CLASS->consume( \'abcdef', 6, 1, { delayed_gc => 0 } );
    is [ map { $buffer->extract_buffer_region( @{$_} ) } [], [2], [ 1, 3 ], [ 5, 5 ], [ undef, 0 ] ],
        [qw(abcdef cdef bcd f a)], 'both ends are inclusive';
    is [ $buffer->extract_buffer_region( @{$_} ) ], [undef], "(@{$_})"
        for [ 0, 6 ], [ 3, 2 ], [ -1, 2 ], [ 0, -1 ], ['x'], ['nan'];
};

subtest 'consume with PerlAlloc' => sub {
    my $source = 'abcd';
    my $buffer = $CLASS->consume( \$source, 2, 2, { init_value => 'z' } );
    substr ${$buffer}, 0, 1, 'X';
    is [ $source, $buffer->extract_buffer_region ], [qw(abcd Xbcd)],         'copies';
    is $CLASS->get_delayed_gc_objects,              [ refaddr $buffer ],     'is delayed by default';
    is $buffer->get_delayed_gc_objects,             [ refaddr $buffer ],     'which a buffer can tell too';
    is $CLASS->consume( \$source, 3, 1 )->extract_buffer_region, 'abc',      'a prefix';
    is $CLASS->consume( \$source, 6, 1 )->extract_buffer_region, "abcd\0\0", 'a longer length';
    is $CLASS->consume( \"a\0b", 3, 1 )->extract_buffer_region,  "a\0b",     'a NUL';
    utf8::upgrade( my $upgraded = "\xe9" );
    is $CLASS->consume( \$upgraded, 1, 1 )->extract_buffer_region, "\xe9", 'an upgraded string';
    is status_of { $CLASS->consume( $_, 1, 1 ) }, 'ARGUMENT', 'not a scalar reference' for [], 'abc', undef;
    is status_of { $CLASS->consume( \$source, 0, 1 ) }, 'ARGUMENT', 'size 0';
};

subtest 'consume with CMalloc' => sub {
    my $options = { allocator => 'CMalloc', delayed_gc => 0 };
    my $address = my $source = strdup('abcdefgh');
    my $buffer  = $CLASS->consume( \$source, 8, 1, $options );
    is [ $buffer->get_buffer, $source, $buffer->extract_buffer_region ], [ $address, 0, 'abcdefgh' ],
        'takes over';

    my %overlap =
        ( same => [ 0, 8 ], 'first byte' => [ 7, 4 ], 'last byte' => [ -3, 4 ], enclosing => [ -1, 10 ] );
    for my $name ( sort keys %overlap ) {
        my ( $offset, $size ) = @{ $overlap{$name} };
        my $second = $address + $offset;
        is status_of { $CLASS->consume( \$second, $size, 1, $options ) }, 'OVERLAP', $name;
        is $second, $address + $offset, 'and the caller keeps its address';
    }
    is status_of { $CLASS->consume( $_, 1, 1, $options ) }, 'ARGUMENT', 'no address'
        for undef, [], \undef, \'x';
    is status_of { $CLASS->consume( \$source,  1,         1, $options ) }, 'HOST_MEMORY', 'NULL';
    is status_of { $CLASS->consume( \$address, 2**48 - 1, 1, $options ) }, 'ARGUMENT',    'too long';
};

subtest 'the built-in allocators give their memory back' => sub {
    skip_all 'there is no /proc' if !-r '/proc/self/statm';
    my $pages = sub {
        open my $file, '<', '/proc/self/statm' or die "statm: $!";
        my $line = <$file>;
        close $file;
        return ( split q{ }, $line )[0];
    };
    my ( $size, $before ) = ( 2**26, $pages->() );
    for ( 1 .. 8 ) {
        $CLASS->new( $size, 1, { allocator => $_ } ) for qw(PerlAlloc CMalloc);
        $CLASS->consume( \malloc($size), $size, 1, { allocator => 'CMalloc', delayed_gc => 0 } );
    }
    cmp_ok $pages->() - $before, '<', $size / 4096, 'the address space has not grown';
};

subtest 'the built-in allocators, called as their manuals show' => sub {
    for my $package ( map { "${CLASS}::$_" } qw(PerlAlloc CMalloc) ) {
        for my $case ( [ A => 'AAAA' ], [ zero => "\0" x 4 ], [ 66 => 'BBBB' ] ) {
            my $made    = $package->can('malloc')->( 2, 2, $case->[0] );
            my $address = $package->can('get_buffer_address')->($made);
            is [ buffer_to_scalar( $address, 4 ), $package->can('get_buffer_address')->( ${$made} ) ],
                [ $case->[1], $address ], "$package with $case->[0]";
            $package->can('free')->($made);
        }
    }
};

subtest 'a third-party allocator' => sub {
    my $options = { allocator => 'Logged', init_value => 'q', flavour => 'mint' };
    my $buffer  = $CLASS->new( 30, 2, $options );
    my $address = $buffer->get_buffer;
    is $buffer->extract_buffer_region, 'q' x 60, 'its bytes';
    {
        local $Task::MemManager::Logged::ADDRESS = $address;
        is status_of { $CLASS->new( 1, 1, $options ) }, 'OVERLAP', 'a live address';
        local $Task::MemManager::Logged::ADDRESS = 0;
        is status_of { $CLASS->new( 1, 1, $options ) }, 'HOST_MEMORY', 'no address';
    }
    undef $buffer;
    is $calls->[0], [ 'malloc', 30, 2, ord 'q', exact_ref $options ],      q{malloc's arguments};
    is [ grep { $_->[0] eq 'free' } @{$calls} ], [ [ free => $address ] ], 'only the real buffer is freed';
    is dies { $CLASS->new( 1, 1, { %{$options}, fault => 'die' } ) }, "Logged is out of memory\n",
        'its error';
    is status_of { $CLASS->new( 1, 1, { %{$options}, fault => 'nothing' } ) }, 'HOST_MEMORY', 'no scalar';
    is status_of { $CLASS->consume( \'a', 1, 1, $options ) },                  'UNSUPPORTED', 'no consume';
};

subtest 'overlaps among many buffers' => sub {
    my $make = sub {
        local $Task::MemManager::Logged::ADDRESS = 4096 + $_[0];
        return $CLASS->new( $_[1], 1, { allocator => 'Logged' } );
    };
    srand 1;
    my %live   = map { $_ => $make->( $_ * 4, 4 ) } shuffle 0 .. 2999;
    my @doomed = ( ( shuffle 0 .. 2999 )[ 0 .. 999 ], 1000 .. 1999 );
    delete @live{@doomed};
    my @refused = grep {
        my $at = $_ * 4 + 1;
        status_of { $make->( $at, 2 ) } eq 'OVERLAP'
    } 0 .. 3000;
    is "@refused", join( q{ }, sort { $a <=> $b } keys %live ), 'exactly the live ones are in the way';
};

done_testing;
