# Slices, adopted memory and enter_onto: buffers that share bytes, and what keeps those alive.
use Test2::V0;
use lib 't/lib';
use TestDevmem;

use Devmem emulate => 2;
use FFI::Platypus::Memory qw(strdup free);

my @released;

sub wrapped {
    my ($text) = @_;
    return Devmem::Buffer->wrap_address( strdup($text), length $text,
        on_release => sub { push @released, $text; free $_[0] } );
}

# The memory is another buffer's, which lives until the release.
sub adopted {
    my ( $text, $id ) = @_;
    my $owner = Devmem::Buffer->from_bytes( $text, on => $id );
    return Devmem::Buffer->adopt( $owner->address($id), length $text,
        on => $id, on_release => sub { push @released, $_[0] == $owner->address($id) && $owner->read } );
}

sub released { return [ splice @released ] }

subtest 'slices' => sub {
    for my $place ( 'host', 1 ) {
        my $parent = Devmem::Buffer->from_bytes( 'abcdefgh', element_size => 2, on => $place );
        my $slice  = $parent->slice( 2, name => 'tail' );
        my $inner  = $slice->slice( offset => 1, bytes => 2 )->fill('X');
        is [ map { $slice->$_ } qw(place count name read) ], [ $place, 3, 'tail', 'cXXfgh' ];
        is [ $inner->element_size, $inner->address($place) - $parent->address($place) ], [ 1, 3 ];
        is status_of { $slice->slice( 1, 6 ) }, 'RANGE';
        is status_of { $slice->slice(-1) },     'ARGUMENT';
        is status_of { $slice->resize(1) },     'UNSUPPORTED';
        is status_of { $parent->resize(1) },    'BUSY';
        is status_of { $parent->slice( name => "\0" ) }, 'ARGUMENT';
        undef $_ for $slice, $inner;
        is $parent->resize(2)->read, 'abcX';
    }
};

subtest 'a slice shares the mapping' => sub {
    my $parent = Devmem::Buffer->from_bytes('abcdefgh')->enter('to');
    poke_device( $parent->address, 0, 'ABCDEFGH' );
    $parent->slice( 2, 2 )->update('from');
    is $parent->read, 'abCDefgh';
    my $slice = $parent->slice(6);
    is status_of { $slice->exit('from') }, 'RANGE';
    $parent->destroy;
    is $slice->update('from')->read, 'GH';
};

subtest 'a slice keeps wrapped memory' => sub {
    for my $end ( sub { undef $_[0] }, sub { $_[0]->destroy } ) {
        my $parent = wrapped('abcdef');
        my $slice  = $parent->slice(1)->slice(1)->enter('to');
        $end->($parent);
        is [ released(), $slice->read, $slice->read( on => 0 ) ], [ [], 'cdef', 'cdef' ];
        if ($parent) {
            is status_of { $parent->$_ }, 'HANDLE', $_ for qw(size read slice clone place address);
            like dies { $parent->update('to') } . q{}, qr/has been destroyed/;
        }
        $end->($slice);
        is released(), ['abcdef'];
    }
};

subtest 'a slice of a string' => sub {
    my $string = "\xe9" x 1000;
    my $slice  = Devmem::Buffer->wrap( \$string )->slice( 1, 2 )->enter('to');
    $slice->write( 0, 'ab', on => 0 )->update('from');
    is substr( $string, 0, 4 ), "\xe9ab\xe9";
    like dies { $string .= 'y' }, qr/read-only/;

    my ( $clone, $storage ) = map { $slice->clone( on => $_ ) } 'host', 1;
    utf8::upgrade($string);
    my @uses = (
        ['read'], ['clone'], ['address'], [ address => 'host' ], [ write => 0, 'x' ], [ fill => 'x' ],
        [ enter => 'to', 1 ], [ update => 'from' ], [ exit => 'from' ], [ enter_onto => $storage, 'to' ],
        [ copy_from      => $clone ],
        [ copy_rect_from => $clone, extent => [1] ],
        [ update_rect    => 'to',   extent => [1] ],
    );
    for my $use (@uses) {
        my ( $method, @arguments ) = @{$use};
        like dies { $slice->$method(@arguments) } . q{}, qr/upgraded/, "$method sees that it has moved";
    }
    is status_of { $clone->copy_from($slice) },                      'HANDLE';
    is status_of { $clone->copy_rect_from( $slice, extent => [1] ) }, 'HANDLE';
    is $clone->read, 'ab', 'a clone is independent';
    $slice->destroy;
    ok lives { $string .= 'y' };
};

subtest 'adopted memory' => sub {
    my $buffer = adopted( 'abcd', 1 );
    is [ $buffer->place, $buffer->read ], [ 1, 'abcd' ];
    is status_of { $buffer->resize(2) }, 'UNSUPPORTED';
    is status_of { Devmem::Buffer->adopt( $buffer->address(1), 4, @{$_} ) }, 'ARGUMENT'
        for [], [ on => 1, on_release => 1 ], [ on => 1, name => "\0", on_release => sub { fail } ];
    is( Devmem::Buffer->adopt( $buffer->address(1), 1, 2, on => 1 )->read, 'ab' );
    my $slice = $buffer->slice(2);
    $buffer->destroy;
    $slice->write( 0, 'CD' );
    is released(), [];
    undef $slice;
    is released(), ['abCD'];
};

subtest 'entering onto storage' => sub {
    my $storage = Devmem::Buffer->from_bytes( '123456', on => 1 );
    my $buffer  = Devmem::Buffer->from_bytes('abcd')->enter_onto( $storage->slice(2), 'alloc' );
    is peek_device( $buffer->address, 1, 4 ), '3456';
    is status_of { $_->resize(9) }, 'BUSY' for $buffer, $storage;
    is status_of { $buffer->enter_onto( $storage, 'to' ) }, 'ALREADY_MAPPED';
    is $buffer->exit( 'from', 1 )->read, '3456';
    $buffer->enter_onto( $storage, 'to' )->exit( 'release', 1 );
    is $storage->resize(3)->read, '345';

    is status_of { $buffer->enter_onto( $storage, 'to' ) },   'RANGE';
    is status_of { $buffer->enter_onto( $storage, 'from' ) }, 'DIRECTION';
    is status_of { $buffer->enter_onto( @{$_} ) }, 'ARGUMENT'
        for [$storage], [ 'to', $storage ], [ $buffer->clone, 'to' ];
};

subtest 'a mapping keeps adopted storage' => sub {
    my %end = (
        'an exit'                 => sub { $_[0]->exit('from') },
        'an exit by name'         => sub { $_[0]->exit( 'release', on => 0 ) },
        'an exit through a slice' => sub { $_[0]->slice->exit('release') },
        'the end of the buffer'   => sub { $_[0]->destroy },
    );
    for my $way ( sort keys %end ) {
        my ( $buffer, $storage ) = ( Devmem::Buffer->from_bytes('abcd'), adopted( '.....', 0 ) );
        $buffer->slice(1)->enter_onto( $storage->slice(2), 'to' );
        $storage->destroy;
        $buffer->enter( 'to', 1 )->exit( 'release', 1 );
        is status_of { $buffer->slice(2)->exit('release') }, 'RANGE';
        is [ released(), $buffer->read( 1, on => 0 ) ], [ [], 'bcd' ];
        $end{$way}->($buffer);
        is released(), ['..bcd'], "until $way";
    }
    my $buffer = Devmem::Buffer->new(4);
    is status_of { $buffer->enter_onto( adopted( 'ab', 0 ), 'to' ) }, 'RANGE';
    is released(), ['ab'], 'a refusal keeps nothing';
};

subtest 'a slice that C code made' => sub {
    my ( $buffer, $handle ) = ( wrapped('abcd'), 0 );
    is Devmem::FFI::devmem_buffer_slice( $buffer->handle, 0, 2, \$handle ), 0;
    undef $buffer;
    is released(), [], 'keeps the memory from being freed';
    is Devmem::FFI::devmem_buffer_destroy($handle), 0;
};

is( Devmem->device($_)->stats->{in_use}, 0, "nothing is left on device $_" ) for 0, 1;

done_testing;
