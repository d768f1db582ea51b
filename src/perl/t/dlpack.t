# DLPack tensors: their fields, and who keeps the bytes.
use Test2::V0;
use lib 't/lib';
use TestDevmem;

use Devmem emulate => 1;
use FFI::Platypus::Buffer qw(scalar_to_pointer);
use Scalar::Util          qw(readonly);

my ( $CPU, $EXTENSION ) = ( 1, 12 );

for my $legacy ( 0, 1 ) {
    subtest "a round trip on the device, legacy => $legacy" => sub {
        my $buffer = Devmem::Buffer->from_bytes( pack 'f*', 1 .. 6 )->enter('to');
        my $tensor = $buffer->to_dlpack( type => 'float32', shape => [ 2, 3 ], on => 0, legacy => $legacy );
        is [ $tensor->type, [ $tensor->shape ], [ $tensor->strides ], [ $tensor->dlpack_device ],
            $tensor->is_read_only ],
            [ 'float32', [ 2, 3 ], [ 3, 1 ], [ $EXTENSION, 0 ], F ], 'its fields';
        is [ $buffer->dlpack_device( on => 0 ), $buffer->dlpack_device ], [ $EXTENSION, 0, $CPU, 0 ], 'devices';
        is status_of { $buffer->exit('from') }, 'BUSY', 'the mapping stays';

        my $back = Devmem::Buffer->from_dlpack( $tensor, name => 'back' );
        is [ $back->place, $back->count, $back->name ], [ 0, 6, 'back' ], 'the buffer';
        is status_of { $tensor->shape }, 'HANDLE', 'has taken the tensor over';
        $back->write( 0, 'DLPk' );
        is peek_device( $buffer->address, 0, 4 ), 'DLPk', 'and shares its bytes';
        undef $back;
        is $buffer->exit('from')->read( 0, 4 ), 'DLPk', 'its end calls the deleter';

        $tensor = $buffer->to_dlpack( legacy => $legacy );
        is [ $tensor->type, $tensor->shape ], [ 'uint8', 24 ], 'the default is all its bytes';
        is status_of { $buffer->resize(1) }, 'BUSY', 'which stay in place';
        undef $tensor;
        is $buffer->resize(1)->size, 1, 'until the object goes';
    };
}

subtest 'wrapped memory outlives its buffer' => sub {
    my $string = 'abcd';
    my $tensor = Devmem::Buffer->wrap( \$string )->to_dlpack;
    ok readonly $string, 'a tensor holds it';
    my $back = Devmem::Buffer->from_dlpack($tensor);
    ok readonly $string, 'and so does an import';
    undef $back;
    ok !readonly $string, 'until that ends';

    my $address = Devmem::Buffer->wrap( \$string )->to_dlpack->hand_over;
    Devmem::Buffer->new(1);
    ok readonly $string, 'a consumer holds it';
    Devmem::Tensor->adopt($address)->destroy;
    Devmem::Buffer->new(1);
    ok !readonly $string, 'and it is released some time after the deleter';
};

subtest 'modes' => sub {
    my $constant = Devmem::Buffer->wrap( \'abcd', read_only => 1 );
    ok( Devmem::Buffer->from_dlpack( $constant->to_dlpack )->is_read_only, 'read-only goes both ways' );
    is status_of { $constant->to_dlpack( legacy => 1 ) }, 'DIRECTION', 'but not in a legacy tensor';

    my $tracked = Devmem::Buffer->from_bytes( 'abcd', tracked => 1 );
    my $tensor  = $tracked->to_dlpack( on => 0 );
    is peek_device( $tracked->address, 0, 4 ), 'abcd', 'a tracked buffer is fetched';
    poke_device( $tracked->address, 0, 'wxyz' );
    is status_of { $tracked->evict }, 'BUSY', 'and stays';
    $tensor->destroy;
    is $tracked->read, 'wxyz', 'the consumer\'s writes come back';
};

subtest 'a foreign tensor' => sub {
    my ( $data, $shape ) = ( pack( 's*', 0 .. 6 ), pack 'q*', 2, 3 );
    my @tensor = ( scalar_to_pointer($data), $CPU, 0, 2, 0, 16, 1, scalar_to_pointer($shape), 0, 2 );
    my $struct = pack 'L L x24 Q l l l C C S Q Q Q', 1, 0, @tensor;
    my $tensor = Devmem::Tensor->adopt( scalar_to_pointer($struct) );
    is [ $tensor->type, $tensor->strides ], [ 'int16', 3, 1 ], 'with no strides';
    my $buffer = Devmem::Buffer->from_dlpack( $tensor, tracked => 1 );
    is [ unpack 's*', $buffer->read( on => 0 ) ], [ 1 .. 6 ], 'an offset, and no deleter';

    my $future = pack 'L x76', 2;
    $tensor = Devmem::Tensor->adopt( scalar_to_pointer($future) );
    is status_of { $tensor->shape },                         'UNSUPPORTED', 'a later version is not read';
    is status_of { Devmem::Buffer->from_dlpack($tensor) }, 'UNSUPPORTED', 'or imported';
    $tensor->destroy;
};

subtest 'refusals' => sub {
    my $buffer = Devmem::Buffer->new(12);
    for my $bad (
        [ type  => 'double' ],
        [ type  => 'float64' ],
        [ type  => 'int4' ],
        [ shape => 3 ],
        [ shape => [-1] ],
        [ shape => [2], strides => [] ],
        [ mode  => 'to' ],
        )
    {
        is status_of { $buffer->to_dlpack( @{$bad} ) }, 'ARGUMENT', "a bad $bad->[-2]";
    }
    is status_of { $buffer->to_dlpack( shape => [13] ) },  'RANGE',    'too large a shape';
    is status_of { Devmem::Buffer->from_dlpack(4096) },    'ARGUMENT', 'a bare address';
    is status_of { Devmem::Tensor->adopt(0) },             'ARGUMENT', 'a null one';

    my $tensor = $buffer->to_dlpack( shape => [2], strides => [2] );
    is status_of { Devmem::Buffer->from_dlpack($tensor) }, 'UNSUPPORTED', 'gaps';
    is [ $tensor->strides ], [2], 'the tensor is still the caller\'s';
    $tensor = $buffer->to_dlpack;
    is status_of { Devmem::Buffer->from_dlpack( $tensor, name => "\0" ) }, 'ARGUMENT', 'a bad name';
    is [ $tensor->shape ], [12], 'loses no tensor either';
    $buffer->destroy;
    is status_of { $buffer->to_dlpack( shape => [1] ) }, 'HANDLE', 'a destroyed buffer';
};

done_testing;
