# Mapping by address and borrowed buffers, on emulated devices, alone and beside compiled directives.
use Test2::V0;
use lib 't/lib';
use TestDevmem;

use Devmem emulate => 2, emulate_memory => '16M';
use Devmem::Kernel;
use FFI::Platypus::Buffer qw(buffer_to_scalar scalar_to_buffer);
use FFI::Platypus::Memory qw(calloc free memcpy);
use File::Spec;
use File::Temp;

my $cache = File::Temp->newdir;
local $ENV{DEVMEM_CACHE} = "$cache";

# Not device 0, so that a call which ignored its device would fail.
my $device = Devmem->device(1);

sub poke_host {
    my ( $address, $contents ) = @_;
    my ( $source, $bytes ) = scalar_to_buffer($contents);
    memcpy( $address, $source, $bytes );
    return $address;
}

# The address of a copy of the string, in C's memory.
my @allocated;

sub c_memory {
    my ($contents) = @_;
    push @allocated, calloc( length $contents, 1 );
    return poke_host( $allocated[-1], $contents );
}

# The first 8 bytes on the host, and on the device.
sub both_sides {
    my ($address) = @_;
    return [ buffer_to_scalar( $address, 8 ), is_present( $address, 1 ) ? peek_device( $address, 1, 8 ) : undef ];
}

sub refused {
    my ( $code, $status, $words ) = @_;
    my $context = context();
    my $error   = dies( sub { $code->() } );
    like ref $error ? [ $error->status, $error->message, $error->file ] : [$error],
        [ $status, $words, __FILE__ ], "$status: $words";
    $context->release;
    return;
}

my $SOURCE = <<'C';
#include <stddef.h>
struct text { size_t n; char *v; };
void advance(char *x, size_t n)
{
#pragma omp target map(tofrom : x[0 : n]) device(1)
    for (size_t i = 0; i < n; i++)
        x[i]++;
}
void enter_data(char *x, size_t n)
{
#pragma omp target enter data map(to : x[0 : n]) device(1)
}
void exit_data(char *x, size_t n)
{
#pragma omp target exit data map(from : x[0 : n]) device(1)
}
void advance_member(struct text *text, size_t n)
{
#pragma omp target device(1)
    for (size_t i = 0; i < n && i < text->n; i++)
        text->v[i]++;
}
C

sub kernels {
    my (@names) = @_;
    skip_all 'gcc is not installed' if !grep { -x "$_/gcc" } File::Spec->path;
    return map { Devmem::Kernel->compile( source => $SOURCE, function => $_, args => [qw(opaque size_t)] ) } @names;
}

subtest 'map, sync and unmap' => sub {
    my $x = c_memory('abcdefgh');
    ref_is $device->map( $x, 8, 'to' ), $device;
    is [ both_sides($x), Devmem->device(0)->is_present($x) ], [ [qw(abcdefgh abcdefgh)], F() ];
    poke_device( $x, 1, 'ABCDEFGH' );
    ref_is $device->sync( $x + 1, 2, 'from' ), $device;
    is both_sides($x), [qw(aBCdefgh ABCDEFGH)];
    $device->sync( $x + 6, 2, 'to' );
    is both_sides($x), [qw(aBCdefgh ABCDEFgh)];
    ref_is $device->unmap( $x, 8, 'from' ), $device;
    is both_sides($x), [ 'ABCDEFgh', undef ];

    $device->map( $x, 8, 'alloc' );
    isnt peek_device( $x, 1, 8 ), 'ABCDEFgh', 'alloc uploads nothing';
    $device->unmap( $x, 8, 'release' );
    is both_sides($x), [ 'ABCDEFgh', undef ], 'release downloads nothing';
    $device->map( $x, 0, 'to' );
    is both_sides($x), [ 'ABCDEFgh', undef ], 'an empty range does nothing';
};

subtest 'only the first map and the last unmap copy' => sub {
    my $x = c_memory('abcdefgh');
    $device->map( $x, 8, 'tofrom' );
    poke_host( $x, '12345678' );
    $device->map( $x + 2, 4, 'to' )->unmap( $x, 8, 'from' );
    is both_sides($x), [qw(12345678 abcdefgh)];
    $device->unmap( $x, 8, 'tofrom' );
    is both_sides($x), [ 'abcdefgh', undef ];

    $device->map( $x, 8, 'to' ) for 1 .. 3;
    poke_device( $x, 1, 'ABCDEFGH' );
    $device->unmap( $x, 8, 'delete' );
    is both_sides($x), [ 'abcdefgh', undef ], 'delete ends it at once';
};

subtest 'what a buffer has entered is not counted' => sub {
    my $buffer = Devmem::Buffer->from_bytes('abcdefgh')->enter( 'to', 1 );
    my $x      = $buffer->address;
    poke_device( $x, 1, 'ABCDEFGH' );
    $device->map( $x, 8, 'to' )->unmap( $x, 8, 'from' )->sync( $x, 2, 'from' );
    is both_sides($x), [qw(ABcdefgh ABCDEFGH)];
    refused sub { $device->unmap( $x, 8, 'delete' ) }, UNSUPPORTED => qr/buffer's window/;
};

subtest 'directives share the counts' => sub {
    my ( $advance, $enter_data, $exit_data ) = kernels(qw(advance enter_data exit_data));
    my $x = c_memory('aaaaaaaa');
    $advance->( $x, 8 );
    is both_sides($x), [ 'bbbbbbbb', undef ], 'alone, the kernel copies both ways';
    $device->map( $x, 8, 'to' );
    $advance->( $x, 8 ) for 1, 2;
    is both_sides($x), [qw(bbbbbbbb dddddddd)], 'inside a map, it copies nothing';
    $exit_data->( $x, 8 );
    is both_sides($x), [ 'dddddddd', undef ], 'a directive ends what map began';

    $enter_data->( $x, 8 ) for 1, 2;
    $advance->( $x, 8 );
    $device->unmap( $x, 8, 'from' );
    is both_sides($x), [qw(dddddddd eeeeeeee)], 'one of its two references is left';
    $device->unmap( $x, 8, 'from' );
    is both_sides($x), [ 'eeeeeeee', undef ], 'unmap ends what a directive began';

    $enter_data->( $x, 8 );
    my $buffer = Devmem::Buffer->borrow( $x, 8, on => 1 )->fill( 'x', 4, on => 1 );
    $advance->( $x, 8 );
    $exit_data->( $x, 8 );
    is [ both_sides($x), $buffer->is_mapped(1) ], [ [ 'ffffyyyy', undef ], F() ], 'borrow adds no reference';
};

subtest 'attach and detach' => sub {
    my ( $data, $other ) = map { c_memory($_) } 'abcdefgh', 'ABCDEFGH';
    my $struct    = c_memory( pack 'Q2', 8, $data );
    my $pointer   = $struct + 8;
    my $on_device = sub { unpack 'Q', peek_device( $pointer, 1, 8 ) };
    refused sub { $device->attach($pointer) }, NOT_MAPPED => qr/not itself mapped/;
    $device->map( $struct, 16, 'to' );
    refused sub { $device->attach($pointer) }, NOT_MAPPED => qr/points to .* not mapped/;
    refused sub { $device->detach($pointer) }, NOT_MAPPED => qr/not attached/;

    $device->map( $_, 8, 'to' ) for $data, $other;
    my $target = Devmem::Buffer->borrow( $data, 8, on => 1 )->address(1);
    ref_is $device->attach($pointer)->attach($pointer), $device;
    is $on_device->(), $target;
    $device->sync( $struct, 16, $_ ) for qw(to from);
    is [ unpack( 'Q', buffer_to_scalar( $pointer, 8 ) ), $on_device->() ], [ $data, $target ], 'a sync keeps both';

    poke_host( $pointer, pack 'Q', $other );
    refused sub { $device->attach($pointer) }, BUSY => qr/attached to other data/;
    poke_host( $pointer, pack 'Q', $data );
    ref_is $device->detach($pointer), $device;
    is $on_device->(), $target, 'attachments are counted';
    $device->detach($pointer);
    is $on_device->(), $data;
    $device->unmap( $_, 8, 'release' ) for $struct, $data, $other;
};

subtest 'a kernel follows an attached pointer' => sub {
    my ($advance_member) = kernels('advance_member');
    my $data   = c_memory('aaaaaaaa');
    my $struct = c_memory( pack 'Q2', 4, $data );
    $device->map( $struct, 16, 'to' )->map( $data, 8, 'to' )->attach( $struct + 8 );
    $advance_member->( $struct, 8 );
    is both_sides($data), [qw(aaaaaaaa bbbbaaaa)];
    $device->detach( $struct + 8 )->unmap( $data, 8, 'from' )->unmap( $struct, 16, 'release' );
    is both_sides($data), [ 'bbbbaaaa', undef ];
};

subtest 'a borrowed buffer uses the mapping, and follows it' => sub {
    my $x = c_memory('abcdefgh');
    $device->map( $x, 8, 'to' );
    my $buffer = Devmem::Buffer->borrow( $x, 4, 2, on => $device, name => 'field' );
    is [ map { $buffer->$_ } qw(address count element_size name place) ], [ $x, 4, 2, 'field', 'host' ];
    $buffer->write( 0, '12', on => 1 )->slice( 6, 2 )->fill( '.', on => 1 );
    is both_sides($x), [qw(abcdefgh 12cdef..)];
    is $buffer->clone( from => 1, on => 0 )->read, '12cdef..';
    is $buffer->update( 'from', 1, 0, 2 )->read,   '12cdefgh';
    refused sub { $buffer->exit( 'from', 1 ) }, UNSUPPORTED => qr/borrows/;

    $device->unmap( $x, 8, 'release' );
    refused sub { $buffer->update( 'to', 1 ) }, NOT_MAPPED  => qr/field/;
    refused sub { $buffer->enter( 'to', 1 ) },  UNSUPPORTED => qr/borrows/;
    $device->map( $x, 8, 'alloc' );
    $buffer->update( 'to', 1 )->destroy;
    is both_sides($x), [qw(12cdefgh 12cdefgh)], 'the mapping outlasts it';
    $device->unmap( $x, 8, 'release' );

    Devmem->device(0)->map( $x, 8, 'to' );
    is( Devmem::Buffer->borrow( $x, 8, pinned => 1 )->read( on => 0 ), '12cdefgh', 'the default is device 0' );
    Devmem->device(0)->unmap( $x, 8, 'release' );
};

subtest 'queued work comes before an unmap, and before on_release' => sub {
    my ( $x, $queue ) = ( c_memory('abcdefgh'), Devmem::Queue->new(1) );
    my ( $first, $second ) = map { Devmem::Buffer->from_bytes($_) } '12345678', 'ABCD';
    my $unmap = sub { $device->unmap( $_[0], 8, 'from' ) };
    Devmem->configure( emulate_link => { latency_us => 50_000 } );
    $device->map( $x, 8, 'alloc' );
    my $buffer = Devmem::Buffer->borrow( $x, 8, on => 1, on_release => $unmap );
    $queue->copy( $buffer, $first, on => 1 );
    $unmap->($x);
    is both_sides($x), [ '12345678', undef ];

    $device->map( $x, 8, 'to' );
    my $slice = $buffer->slice(4);
    undef $buffer;
    ok $device->is_present($x), 'a slice holds on_release back';
    $queue->copy( $slice, $second, on => 1 );
    undef $slice;
    is both_sides($x), [ '1234ABCD', undef ];
    Devmem->configure( emulate_link => {} );
};

subtest 'bad arguments' => sub {
    my $x      = c_memory( 'abcdefgh' x 2 );
    my $borrow = sub { Devmem::Buffer->borrow(@_) };
    refused sub { $device->$_( $x, 8, 'from' ) }, NOT_MAPPED => qr/8 bytes .* not mapped on device 1/ for qw(sync unmap);
    refused sub { $borrow->( $x, 8, on => 1, on_release => sub { fail 'released' } ) }, NOT_MAPPED => qr/device 1/;

    $device->map( $x, 8, 'to' );
    poke_device( $x, 1, 'ABCDEFGH' );
    for my $method (qw(map sync unmap)) {
        my $way = $method eq 'map' ? 'to' : 'from';
        refused sub { $device->$method( $x, $way ) },          ARGUMENT  => qr/\A$method takes an address, a length/;
        refused sub { $device->$method( $x, 8, $way, 0 ) },    ARGUMENT  => qr/\A$method takes an address, a length/;
        refused sub { $device->$method( $_, 8, $way ) },       ARGUMENT  => qr/the address must/ for undef, 'text', \'text';
        refused sub { $device->$method( $x, $_, $way ) },      ARGUMENT  => qr/the length must/  for undef, -1,     1.5;
        refused sub { $device->$method( 0, 8, $way ) },        ARGUMENT  => qr/NULL/;
        refused sub { $device->$method( $x, ~0, $way ) },      ARGUMENT  => qr/past the end of memory/;
        refused sub { $device->$method( $x, 8, 'sideways' ) }, DIRECTION => qr/'sideways' is no direction/;
    }
    refused sub { $device->map( $x, 8, 'from' ) },    DIRECTION => qr/from/i;
    refused sub { $device->sync( $x, 8, 'tofrom' ) }, DIRECTION => qr/tofrom/i;
    refused sub { $device->unmap( $x, 8, 'alloc' ) }, DIRECTION => qr/alloc/i;
    refused sub { $device->map( $x, 16, 'to' ) },     OVERLAP   => qr/cannot grow/;
    refused sub { $device->$_( $x, 16, 'from' ) },    RANGE     => qr/not all in one mapping/ for qw(sync unmap);

    for my $method (qw(attach detach)) {
        refused sub { $device->$method( $x, $x ) }, ARGUMENT => qr/\A$method takes the address of one pointer/;
        refused sub { $device->$method(undef) },    ARGUMENT => qr/the pointer's address must/;
        refused sub { $device->$method(0) },        ARGUMENT => qr/NULL/;
        refused sub { $device->$method( $x + 1 ) }, ARGUMENT => qr/not aligned/;
    }

    refused sub { $borrow->( $x, 9, on => 1 ) },         RANGE     => qr/9 bytes/;
    refused sub { $borrow->( $x, 8, on => $_ ) },        NO_DEVICE => qr/no device/ for 2, 'host', undef;
    refused sub { $borrow->( \'text', 4 ) },             ARGUMENT  => qr/the address must/;
    refused sub { $borrow->($x) },                       ARGUMENT  => qr/the count must/;
    refused sub { $borrow->( $x, 8, tracked => 1 ) },    ARGUMENT  => qr/no option 'tracked'/;
    refused sub { $borrow->( $x, 8, on_release => 1 ) }, ARGUMENT  => qr/code reference/;

    my $large = c_memory( "\0" x 2**25 );
    refused sub { $device->map( $large, 2**25, 'to' ) }, DEVICE_MEMORY => qr/device 1/;

    is both_sides($x), [qw(abcdefgh ABCDEFGH)], 'nothing was copied';
    $device->unmap( $x, 8, 'from' );
    is both_sides($x), [ 'ABCDEFGH', undef ], 'and no count changed';
};

is [ map { $_->stats->{in_use} } Devmem->devices ], [ 0, 0 ], 'all device memory is back';
free($_) for @allocated;

done_testing;
