# Ordinary PDL work round devmem: saving, children, slices, memory-mapped files, types and dims.
use Test2::V0 qw(!float);
use Test2::Require::Module 'PDL';
use File::Temp;
use Storable qw(dclone freeze thaw);
use lib 't/lib';
use TestDevmem;

use Devmem emulate => 1;
use PDL::Lite;
use PDL::IO::FastRaw;
use PDL::IO::FlexRaw;
use PDL::IO::Storable;

my $folder = File::Temp->newdir;

sub numbers { return PDL->sequence(@_) + 1 }

sub saves {
    my ( $ndarray, $name ) = @_;
    writefraw( $ndarray, "$folder/raw" );
    my $header = writeflex( "$folder/flex", $ndarray );
    my @loaded = ( readfraw("$folder/raw"), readflex( "$folder/flex", $header ), thaw( freeze($ndarray) ) );
    return is [ map { $_->unpdl } @loaded ], [ ( $ndarray->unpdl ) x 3 ], $name;
}

subtest 'saving' => sub {
    for my $count ( 1, 4, 5, 1000 ) {
        my $x      = numbers($count);
        my $buffer = Devmem::Buffer->wrap($x)->enter('to');
        saves( $x, "$count elements, while wrapped" );
        poke_device( $buffer->address, 0, pack 'd', 42 );
        $buffer->exit('from');
        saves( $x,           'after a download' );
        saves( $buffer->pdl, 'a view' );
        $buffer->destroy;
        is $x->at(0), 42, 'the result stays';
        is dclone($x)->at(0), 42, 'and can be saved afterwards';

        $x->reshape( $count + 100 );
        is [ $x->nelem, $x->at(0) ], [ $count + 100, 42 ], 'the ndarray can grow again';
        $x->set_datatype( PDL::float()->enum );
        is $x->at(0), 42, 'and change its type';
    }

    my $x = numbers(100);
    Devmem::Pipeline->new( inputs => [$x] )->run( sub { } );
    saves( $x, 'after a pipeline' );
    is status_of { Devmem::Buffer->wrap( $x, name => "\0" ) }, 'ARGUMENT';
    ok lives { $x->reshape(200) }, 'a wrap that fails holds nothing';

    my ( $buffer, $child ) = ( Devmem::Buffer->wrap($x), $x->slice('0') );
    ok dies { $x->reshape(1000) }, 'a reshape is refused meanwhile';
    ok lives { $buffer->fill("\0") }, 'which does not harm the buffer';

    my $bytes = Devmem::Buffer->from_bytes('abcd')->pdl->get_dataref;
    is ${$bytes}, 'abcd', q{a view's bytes outlive the view};
};

my %CHILD = (
    slice     => sub { $_[0]->slice('0:1,:')->make_physical },
    row       => sub { $_[0]->slice(':,(0)') },
    flat      => sub { $_[0]->flat },
    transpose => sub { $_[0]->transpose->flat },
    where     => sub { $_[0]->where( $_[0] > 0 ) },
    index     => sub { $_[0]->flat->index( PDL->pdl( 0, 5 ) ) },
);

# Each puts 42 in the first element of a buffer that is entered, or else tracked.
my $FORTY_TWO = pack 'd', 42;
my %CHANGE    = (
    update      => sub { $_[0]->update('from') },
    range       => sub { $_[0]->update( 'from', 0, 0, 8 ) },
    exit        => sub { $_[0]->exit('tofrom') },
    slice       => sub { $_[0]->slice( 0, 8 )->update('from') },
    update_rect => sub { $_[0]->update_rect( 'from', extent => [8] ) },
    write       => sub { $_[0]->write( 0, $FORTY_TWO ) },
    fill        => sub { $_[0]->fill( $FORTY_TWO, 0, 8 ) },
    copy_from   => sub { $_[0]->copy_from( $_[0], from => 0 ) },
    queue       => sub { Devmem::Queue->new->update( $_[0], 'from' )->wait },
    queue_exit  => sub { Devmem::Queue->new->exit( $_[0], 'from' )->record->wait },
    queue_copy  => sub { Devmem::Queue->new->copy( $_[0], $_[0], from => 0 )->destroy },
    sync        => sub { Devmem->device->sync( $_[0]->address, 8, 'from' ) },
);

sub children_of {
    my ($parent) = @_;
    my %child = map { $_ => $CHILD{$_}->($parent) } keys %CHILD;
    $_->sum for values %child;
    return \%child;
}

sub first_values {
    my ($children) = @_;
    return { map { $_ => ( $children->{$_}->list )[0] } keys %{$children} };
}

my %ALL_NEW = map { $_ => 42 } keys %CHILD;

subtest 'children that were made earlier' => sub {
    for my $change ( sort keys %CHANGE ) {
        my $x        = numbers( 3, 4 );
        my $buffer   = Devmem::Buffer->wrap($x)->enter('to');
        my @children = map { children_of($_) } $x, $buffer->pdl;
        poke_device( $buffer->address, 0, $FORTY_TWO );
        $CHANGE{$change}->($buffer);
        is [ map { first_values($_) } @children ], [ ( \%ALL_NEW ) x 2 ], "$change: of the ndarray, and of a view";
        $children[0]{flat}->set( 1, 100 );
        is [ $x->slice('0:1,(0)')->list ], [ 42, 100 ], 'a write through one keeps the result';
    }

    my $x        = numbers( 3, 4 );
    my $tracked  = Devmem::Buffer->wrap( $x, tracked => 1 );
    my $children = children_of($x);
    $tracked->access( 'read_write', on => 0, sub { poke_device( $tracked->address, 0, $FORTY_TWO ) } );
    is $tracked->access( 'read', sub { first_values($children) } ), \%ALL_NEW, 'a host access';

    $x        = numbers( 3, 4 );
    $children = children_of($x);
    Devmem::Pipeline->new( in_place => [$x] )
        ->run( sub { Devmem::Buffer->adopt( $_[0]{in_place}[0], 8, on => 0 )->write( 0, $FORTY_TWO ) } );
    is first_values($children), \%ALL_NEW, 'a pipeline';

    $x = numbers( 3, 4 );
    my $queue  = Devmem::Queue->new;
    my $buffer = Devmem::Buffer->wrap($x)->enter('to');
    $children = children_of($x);
    poke_device( $buffer->address, 0, $FORTY_TWO );
    Devmem->configure( emulate_link => { latency_us => 50_000 } );
    my $event = $queue->update( $buffer, 'from' )->record;
    $_->sum for values %{$children};
    $event->wait;
    Devmem->configure( emulate_link => {} );
    is first_values($children), \%ALL_NEW, 'children that were read while the copy was on its way';
};

subtest 'contiguous slices and views are wrapped in place' => sub {
    my %first_of = (
        'rows'              => [ sub { $_[0]->slice(':,1:2') },                 4 ],
        'part of a row'     => [ sub { $_[0]->slice('1:2,(2)') },               9 ],
        'a slice of flat'   => [ sub { $_[0]->flat->slice('5:9') },             5 ],
        'flat of a slice'   => [ sub { $_[0]->slice(':,2:3')->flat },           8 ],
        'transposed twice'  => [ sub { $_[0]->transpose->transpose },           0 ],
        'a row, by two steps' => [ sub { $_[0]->slice('-1:0,-1:0')->transpose->slice('(1),-2:0') }, 9 ],
        'one element'       => [ sub { $_[0]->slice('(3),(1)') },               7 ],
        'a row of a view'   => [ sub { Devmem::Buffer->wrap( $_[0] )->pdl->slice(':,1') }, 4 ],
        'a whole view'      => [ sub { Devmem::Buffer->wrap( $_[0] )->pdl },    0 ],
    );
    for my $name ( sort keys %first_of ) {
        my ( $make, $first ) = @{ $first_of{$name} };
        my $x      = PDL->sequence( 4, 4 );
        my $part   = $make->($x);
        my $buffer = Devmem::Buffer->wrap($part)->enter('to');
        is [ $buffer->count, unpack 'd', peek_device( $buffer->address, 0, 8 ) ], [ $part->nelem, $first ], $name;
        poke_device( $buffer->address, 0, $FORTY_TWO );
        $buffer->exit('from');
        is [ ( $x->list )[$first], ( $part->list )[0] ], [ 42, 42 ], 'both see a download';
    }
    my $x = PDL->sequence( 4, 4 );
    like dies { Devmem::Buffer->wrap($_) }, qr/not contiguous/, 'gaps are refused'
        for $x->slice('1:2,:'), $x->transpose, $x->slice('-1:0'), $x->dummy( 0, 2 ), $x->where( $x > 3 );

    my $column = $x->slice('(1),:');
    Devmem::Pipeline->new( in_place => [$column] )
        ->run( sub { Devmem::Buffer->adopt( $_[0]{in_place}[0], 16, on => 0 )->write( 8, $FORTY_TWO ) } );
    is [ $x->slice('(1),:')->list ], [ 1, 42, 9, 13 ], 'but a pipeline takes them';
};

subtest 'memory-mapped ndarrays' => sub {
    skip_all 'File::Map is not installed' if !eval { require File::Map };
    writefraw( numbers(1000), "$folder/mapped" );
    {
        my $x      = mapfraw("$folder/mapped");
        my $buffer = Devmem::Buffer->wrap( $x->slice('10:19') )->enter('to');
        poke_device( $buffer->address, 0, $FORTY_TWO );
        undef $x;
        $buffer->exit('from');
    }
    is readfraw("$folder/mapped")->at(10), 42, 'a download reaches the file';

    my $fixed = mapfraw( "$folder/mapped", { ReadOnly => 1 } );
    my $sum   = 0;
    Devmem::Pipeline->new( inputs => [$fixed], chunk_size => 300 )->run(
        sub {
            my ($chunk) = @_;
            $sum += $_ for unpack 'd*', Devmem::Buffer->adopt( $chunk->{inputs}[0], 8 * $chunk->{count}, on => 0 )->read;
        }
    );
    is $sum, 500_500 - 11 + 42, 'a pipeline streams a read-only one';
    is status_of { Devmem::Buffer->wrap($fixed)->enter('to')->exit('from') }, 'DIRECTION', 'a download is refused';
    is status_of { Devmem::Pipeline->new( outputs => [$_] )->run( sub { } ) }, 'DIRECTION', 'and so is an output'
        for $fixed, $fixed->slice('0:-1:2');

    my $header = writeflex( "$folder/two", map { PDL->pdl( PDL::byte(), ($_) x 64 ) } 1, 10 );
    $_->{Type} = PDL::byte()->enum for @{$header};
    my ( undef, $second ) = mapflex( "$folder/two", $header );
    is( Devmem::Buffer->wrap($second)->read, chr(10) x 64, 'the second array of a flex file' );
};

subtest 'type and dims' => sub {
    my $x      = PDL->sequence( PDL::float(), 3, 2 );
    my $buffer = Devmem::Buffer->wrap($x);
    my $info   = \&Devmem::Check::shown_ndarray;
    my $tensor = $buffer->clone( on => 0 )->to_dlpack;
    is [ $tensor->type, $tensor->shape ], [ 'float32', 2, 3 ], 'a tensor has them, outermost first';
    my $back = Devmem::Buffer->from_dlpack($tensor)->clone( on => 'host' );
    is [ $info->( $_->pdl ), $_->pdl->unpdl ], [ 'float [3,2]', $x->unpdl ], 'kept'
        for $buffer, $buffer->slice, $buffer->clone, $back;
    is $info->( $buffer->slice( 4, 8 )->pdl ),     'float [2]',   'a slice keeps the type';
    is $info->( $buffer->slice( 1, 8 )->pdl ),     'byte [8]',    'unless it cuts an element';
    is $info->( $buffer->clone->resize(7)->pdl ),  'float [7]',   'and so does a resize';
    is $info->( $buffer->pdl( dims => [ 4, 6 ] ) ), 'byte [4,6]', 'with any option, the default is bytes';
    is $info->( $buffer->pdl( type => 'byte' ) ),  'byte [24]',   'another type';
    is [ $buffer->to_dlpack( type => 'uint8' )->shape, $buffer->to_dlpack( shape => [24] )->type ], [ 24, 'uint8' ],
        'and so for a tensor';

    my $gappy = PDL->sequence( PDL::long(), 4 );
    $gappy->badvalue(-9);
    $gappy->setbadat(1);
    my $copy = Devmem::Buffer->wrap($gappy)->clone;
    is [ unpack 'l*', $copy->read ], [ 0, -9, 2, 3 ], 'a bad element travels as the bad value';
    is [ $copy->pdl->nbad->sclr, $copy->pdl->sum->sclr ], [ 1, 5 ], 'and a view knows it as bad';
    ok !$copy->pdl( type => 'float' )->badflag, 'unless it has another type';
};

done_testing;
