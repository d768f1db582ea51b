package Task::MemManager::Device::BY_HAND;

# A hand-written device module. Each function logs its call, then makes the libgomp call that GCC
# emits for its plain OpenMP directive.

use 5.020;
use warnings;

use FFI::Platypus 2.00;
use Symbol qw(qualify_to_ref);

our @CALLS;

my %MAP_KIND  = ( alloc => 0, to => 1, from => 2, tofrom => 3, delete => 7, release => 23 );
my $EXIT_DATA = 2;
my $ffi       = FFI::Platypus->new( api => 2, lib => 'libgomp.so.1' );

for my $pair (
    qw(enter_to enter_tofrom enter_alloc update_to update_from),
    qw(exit_from exit_tofrom exit_release exit_delete)
    )
{
    my ( $action, $direction ) = split /_/, $pair;
    my $kind = $MAP_KIND{ $direction ne 'tofrom' ? $direction : $action eq 'enter' ? 'to' : 'from' };
    my $directive =
        $ffi->function( $action eq 'update' ? 'GOMP_target_update_ext' : 'GOMP_target_enter_exit_data',
        [qw(int size_t uint64[] size_t[] ushort[] uint opaque)], 'void' )->sub_ref;
    *{ qualify_to_ref("BY_HAND_${pair}_gpu") } = sub {
        my ( $address, $offset, $bytes, $id ) = @_;
        push @CALLS, [ $pair, @_ ];
        my $flags = $action eq 'exit' ? $EXIT_DATA : 0;
        $directive->( $id, 1, [ $address + $offset ], [$bytes], [$kind], $flags, undef );
        return;
    };
}

1;
