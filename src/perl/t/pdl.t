use Test2::V0 qw(!float);
use Test2::Require::Module 'PDL';
use lib 't/lib';
use TestDevmem;

use Devmem emulate => 1;
use PDL::Lite;

my %SIZE = (
    sbyte   => 1,  byte   => 1, short     => 2, ushort   => 2,  long     => 4,
    ulong   => 4,  indx   => 8, ulonglong => 8, longlong => 8,  float    => 4,
    ldouble => 16, double => 8, cfloat    => 8, cdouble  => 16, cldouble => 32,
);

for my $type ( sort keys %SIZE ) {
    my $buffer = Devmem::Buffer->new(96);
    my $view   = $buffer->pdl( type => $type );
    is [ $view->type . q{}, $view->dims ], [ $type, 96 / $SIZE{$type} ], "a $type view";
    $view .= 7;
    $buffer->enter('to');
    $view->slice('1:2') .= 0;
    is $buffer->read( $SIZE{$type}, 1 ), "\0";
    ok !( $view == 7 )->all;
    $buffer->exit('from');
    ok( ( $view == 7 )->all, 'sees a download' );
}

subtest 'shapes' => sub {
    my $buffer = Devmem::Buffer->from_bytes( pack 'l*', 0 .. 9 );
    is $buffer->pdl( type => 'long', dims => [ 2, 2 ], offset => 8 )->unpdl, [ [ 2, 3 ], [ 4, 5 ] ];
    is $buffer->pdl( type => PDL::long(), dims => [] , offset => 36 )->sclr, 9;
    is $buffer->pdl( offset => 40 )->nelem, 0;
    is status_of { $buffer->pdl( type => 'long', dims => [11] ) },      'RANGE';
    is status_of { $buffer->pdl( dims => [ 2**32, 2**32 ] ) },          'RANGE';
    is status_of { $buffer->pdl( type => 'cdouble' ) },                 'ARGUMENT';
    is status_of { $buffer->pdl( type => 'int' ) },                     'ARGUMENT';
    is status_of { $buffer->pdl( dims => $_ ) },                        'ARGUMENT' for 4, [-1], [1.5];
    is status_of { $buffer->pdl( type => 'long', dims => [1], offset => 1 ) }, 'ARGUMENT';
    is status_of { Devmem::Buffer->wrap( \'text', read_only => 1 )->pdl }, 'DIRECTION';
};

subtest 'a view keeps its buffer alive' => sub {
    my $released = 0;
    my $owner    = Devmem::Buffer->from_bytes( pack 'd*', 1 .. 4 );
    my $buffer = Devmem::Buffer->wrap_address( $owner->address, 32, on_release => sub { $released++ } );
    my $view   = $buffer->pdl( type => 'double' );
    is status_of { $buffer->destroy }, 'BUSY';
    $view->sethdr( {} );
    my $slice = $view->slice('2:3');
    undef $buffer;
    undef $view;
    is [ $released, $slice->list ], [ 0, 3, 4 ];
    undef $slice;
    is $released, 1;

    $view = Devmem::Buffer->new( 2**24 )->write( 5, 'A' )->pdl;
    is $view->at(5), ord 'A';
};

subtest 'a wrapped ndarray' => sub {
    for my $count ( 1, 4, 1000 ) {
        my $ndarray = PDL->sequence( PDL::double(), $count );
        my $copy    = ${ $ndarray->get_dataref };
        my $buffer  = Devmem::Buffer->wrap($ndarray);
        is [ $buffer->count, $buffer->element_size ], [ $count, 8 ];
        $ndarray += 1;
        $buffer->enter('to');
        is unpack( 'd', peek_device( $buffer->address, 0, 8 ) ), 1;
        poke_device( $buffer->address, 0, pack 'd', 42 );
        $buffer->exit('from');
        is [ $ndarray->at(0), unpack 'd', $copy ], [ 42, 0 ];
        is( Devmem::Buffer->wrap($ndarray)->address, $buffer->address, 'again' );
        ok dies { $ndarray->reshape( $count + 100 ) }, 'its storage cannot move';
        undef $ndarray;
        is unpack( 'd', $buffer->read ), 42, 'and outlives it';
    }
    is( Devmem::Buffer->wrap( PDL->zeroes(0) )->size, 0 );
    is status_of { Devmem::Buffer->wrap($_) }, 'ARGUMENT'
        for PDL->sequence(9)->slice('1:5:2'), PDL->null;
};

subtest 'views, slices and resizing' => sub {
    my $buffer = Devmem::Buffer->from_bytes( pack( 'l*', 1 .. 4 ), element_size => 4 );
    my $view   = $buffer->pdl;
    is status_of { $buffer->resize(8) }, 'BUSY';
    ok lives { $buffer->slice(4)->destroy }, q{a slice can end under its parent's view};

    my $slice = $buffer->slice(4)->slice(4);
    $view = $slice->pdl( type => 'long' );
    is status_of { $_->destroy }, 'BUSY' for $buffer, $slice;
    undef $slice;
    is status_of { $buffer->resize(8) }, 'BUSY';
    is status_of { $buffer->destroy },   'BUSY';
    $view += 10;
    undef $view;
    is [ $buffer->resize(5)->pdl( type => 'long' )->list ], [ 1, 2, 13, 14, 0 ];
    is status_of { $_->pdl }, 'UNSUPPORTED' for map { Devmem::Buffer->new( $_, on => 0 ) } 0, 8;

    $buffer = Devmem::Buffer->wrap( PDL->sequence( PDL::double(), 2**20 ) );
    $slice  = $buffer->slice( 80, 16 );
    $buffer->destroy;
    $view = $slice->pdl( type => 'double' );
    undef $slice;
    is [ $view->list ], [ 10, 11 ], 'a view of a slice keeps a wrapped ndarray';
};

done_testing;
