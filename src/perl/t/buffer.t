use Test2::V0;
use lib 't/lib';
use TestDevmem;

use Devmem emulate => 2, emulate_memory => '64M';
use FFI::Platypus::Memory qw(malloc free);
use Storable              qw(dclone);

subtest 'a new buffer' => sub {
    my $buffer = Devmem::Buffer->new( 10, 8, name => "caf\x{e9} \x{263a}" );
    is [ map { $buffer->$_ } qw(size count element_size name) ], [ 80, 10, 8, "caf\x{e9} \x{263a}" ];
    is $buffer->read, "\0" x 80;
    is $buffer->address % 64, 0;
    is( Devmem::Buffer->new( 1e3, name => 'n' )->size, 1000 );
    is( Devmem::Buffer->new(0)->enter('to')->update('from')->exit('from')->read, q{} );
};

subtest 'reading and writing' => sub {
    my $buffer = Devmem::Buffer->from_bytes( 'abcdefgh', element_size => 2 );
    is $buffer->count, 4;
    is $buffer->write( 2, "X\0" )->read, "abX\0efgh";
    is [ $buffer->read(6), $buffer->read( 1, 2 ), $buffer->read(8) ], [ 'gh', 'bX', q{} ];
    utf8::upgrade( my $upgraded = "\xe9" );
    is $buffer->write( 0, $upgraded )->read( 0, 2 ), "\xe9b", 'characters, not their encoding';
    is status_of { $buffer->read( 7, 2 ) },          'RANGE';
    is status_of { $buffer->read(9) },               'RANGE';
    is status_of { $buffer->read( 1, ~0 ) },         'RANGE';
    is status_of { $buffer->write( 7, 'xy' ) },      'RANGE';
    is status_of { $buffer->write( 0, $_ ) },        'ARGUMENT' for "\x{263a}", undef, [];
    is status_of { $buffer->write('xy') },           'ARGUMENT';
    is $buffer->read, "\xe9bX\0efgh", 'refused writes changed nothing';
    is status_of { Devmem::Buffer->from_bytes( 'abc', element_size => 2 ) }, 'ARGUMENT';
};

subtest 'the matrix' => sub {
    for my $enter (qw(to tofrom alloc)) {
        for my $exit (qw(from tofrom release delete)) {
            my $buffer = Devmem::Buffer->from_bytes('host')->enter( $enter, 1 );
            is peek_device( $buffer->address, 1, 4 ), $enter eq 'alloc' ? "\xff" x 4 : 'host', $enter;
            poke_device( $buffer->address, 1, 'kern' );
            is $buffer->exit( $exit, 1 )->read, $exit =~ /from/ ? 'kern' : 'host', $exit;
            ok !$buffer->is_mapped(1);
        }
    }
};

subtest 'ranges, by position and by name' => sub {
    my $buffer = Devmem::Buffer->from_bytes('abcdefgh')->enter( 'TO', offset => 2 );
    is [ $buffer->mapped_range ], [ 2, 6 ];
    is $buffer->device_pointer( 0, 5 ) - $buffer->device_pointer( offset => 2 ), 3;
    poke_device( $buffer->address + 2, 0, 'CDEFGH' );
    is $buffer->update( 'from', 0, 3, 1 )->read, 'abcDefgh';
    is $buffer->update( 'from', bytes => 2, offset => 6, on => Devmem->device )->read, 'abcDefGH';
    $buffer->update( 'to', 0, 4 );
    is peek_device( $buffer->address + 2, 0, 6 ), 'CDefGH';
    is $buffer->update('from')->read,             'abCDefGH';
    is status_of { $buffer->update( 'to', 0, 0, 3 ) }, 'RANGE';
    is status_of { $buffer->exit( 'from', 0, 2, 2 ) }, 'ARGUMENT';
};

subtest 'errors' => sub {
    my $buffer = Devmem::Buffer->new( 8, name => 'grid' );
    my ( $error, $line ) = ( dies { $buffer->update('to') }, __LINE__ );
    is [ $error->status, $error->file, $error->line ], [ 'NOT_MAPPED', __FILE__, $line ];
    like "$error", qr/\Adevmem_update: buffer "grid".* at \Q${\__FILE__}\E line $line[.]\n\z/;
    is status_of { $buffer->enter($_) }, 'DIRECTION' for 'from', 'up', 1, undef;
    is status_of { $buffer->enter },     'DIRECTION';
    is status_of { $buffer->update($_) }, 'DIRECTION' for 'alloc', 'up', 1, undef;
    for my $method (qw(enter update)) {
        for my $id ( 7, -5, 1.7, 0.5, 'gpu', q{}, 2**32, "0\n" ) {
            $error = dies { $buffer->$method( 'to', $id ) };
            is $error->status, 'NO_DEVICE';
            like "$error", qr/no device '?\Q$id\E'?; the valid ids are 0 to 1/;
        }
        is status_of { $buffer->$method( 'to', undef ) }, 'NO_DEVICE';
    }
    like dies { $buffer->enter( 'to', deviceid => 1 ) } . q{}, qr/no option 'deviceid'.* on,/;
    for my $bad ( -1, 1.5, 'ten', undef, q{}, 9**9**9, 'nan', 1e30, '18446744073709551616', [], 3 + 1e-15 ) {
        is status_of { Devmem::Buffer->new($bad) },         'ARGUMENT', 'count ' . ( $bad // 'undef' );
        is status_of { $buffer->enter( 'to', 0, $bad, 1 ) }, 'ARGUMENT';
    }
    ok !$buffer->is_mapped && !$buffer->is_mapped(1);
    is status_of { Devmem::Buffer->new( -2, -2 ) },          'ARGUMENT';
    is status_of { Devmem::Buffer->new( 1, nmae => 'x' ) },  'ARGUMENT';
    is status_of { Devmem::Buffer->new( 2**50 ) },           'HOST_MEMORY';
    is status_of { dclone [$buffer] },                       'ARGUMENT';
    $buffer->destroy;
    $buffer->destroy;
    is status_of { $buffer->$_ }, 'HANDLE', $_ for qw(size address name read is_mapped);
};

subtest 'a full device can be caught' => sub {
    my $large = Devmem::Buffer->new( 100 * 2**20 );
    is status_of { $large->enter('to') }, 'DEVICE_MEMORY';
    my $small = Devmem::Buffer->from_bytes('fits')->enter('to');
    is peek_device( $small->address, 0, 4 ), 'fits';
};

subtest 'a wrapped string' => sub {
    my $string  = 'x' x 2000;
    my $sibling = $string;
    my $buffer  = Devmem::Buffer->wrap( \$string )->enter('to');
    my $second  = Devmem::Buffer->wrap( \$string, element_size => 4 );
    my $later   = $string;
    poke_device( $buffer->address, 0, 'new' );
    $buffer->update('from');
    is [ map { substr $_, 0, 4 } $string, $sibling, $later ], [qw(newx xxxx xxxx)];
    is status_of { $second->enter('to') }, 'OVERLAP';
    undef $buffer;
    like dies { $string .= 'y' }, qr/read-only/;
    undef $second;
    ok lives { $string .= 'y' };

    is status_of { Devmem::Buffer->wrap( \$string, element_size => 2 ) }, 'ARGUMENT';
    ok lives { $string .= 'y' }, 'a refusal leaves it writable';
    my ( $undefined, $wide ) = ( undef, "\x{263a}" );
    is status_of { Devmem::Buffer->wrap($_) }, 'ARGUMENT'
        for 'plain', [], \$undefined, \$wide, \'constant', \substr $string, 1;

    my $constant = Devmem::Buffer->wrap( \'constant', read_only => 1 )->enter('to');
    is peek_device( $constant->address, 0, 8 ), 'constant';
    is status_of { $constant->update('from') }, 'DIRECTION';
    is status_of { $constant->write( 0, 'C' ) }, 'DIRECTION';

    $buffer = do { my $gone = 'kept' x 100; Devmem::Buffer->wrap( \$gone ) };
    is $buffer->read( 396, 4 ), 'kept';
};

subtest 'a string that has moved is not touched' => sub {
    my $string = "\xe9" x 1000;
    my $buffer = Devmem::Buffer->wrap( \$string )->enter('to');
    utf8::upgrade($string);
    is status_of { $buffer->update('from') }, 'HANDLE';
    is status_of { $buffer->exit('from') },   'HANDLE';
    is status_of { $buffer->read },           'HANDLE';
    ok !$buffer->exit('release')->is_mapped;
};

subtest 'a wrapped address' => sub {
    my $address = malloc 16;
    my @released;
    my $release = sub { push @released, [ $_[0], is_present( $_[0], 0 ) ]; free $_[0] };
    is status_of { Devmem::Buffer->wrap_address( $address, 16, name => "\0", on_release => $release ) },
        'ARGUMENT';
    my $buffer = Devmem::Buffer->wrap_address( $address, 4, 4, on_release => $release )->enter('to');
    is [ $buffer->address, $buffer->size, @released ], [ $address, 16 ];
    undef $buffer;
    is \@released, [ [ $address, 0 ] ];
};

is( Devmem->device($_)->stats->{in_use}, 0, "nothing is left on device $_" ) for 0, 1;

done_testing;
