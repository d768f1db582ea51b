package Devmem::Lifetime;

# Ends a C buffer when its Perl object and all its views have gone. Private to the distribution.
#
# A record is an unblessed hash, because global destruction takes objects in no order, but leaves
# plain data until they have all gone:
#   handle   the C handle, until it is destroyed
#   users    the object and its views
#   release  code to run once the C buffer is gone

use 5.020;
use warnings;

use Devmem::FFI  qw(devmem_buffer_destroy);
use Scalar::Util qw(refaddr);

our $VERSION = '0.1.0';

my %record_of_scalar;

sub begin {
    my ( $handle, $release ) = @_;
    return { handle => $handle, users => 1, release => $release };
}

sub leave {
    my ($record) = @_;
    return if --$record->{users};
    devmem_buffer_destroy( delete $record->{handle} );
    my $release = delete $record->{release} or return;
    $release->();
    return;
}

# Keeps the buffer until the scalar goes. An ndarray holds its data scalar by no Perl reference, so
# even global destruction cannot take the scalar before the ndarray.
sub keep_for {
    my ( $record, $scalar ) = @_;
    $record->{users}++;
    $record_of_scalar{ refaddr bless $scalar } = $record;    ## no critic (ProhibitOneArgBless)
    return;
}

sub DESTROY {
    my $record = delete $record_of_scalar{ refaddr $_[0] } or return;
    local ( $@, $!, $? );    ## no critic (RequireInitializationForLocalVars)
    leave($record);
    return;
}

# A new thread gets none of its parent's buffers.
sub CLONE_SKIP { return 1 }

sub CLONE {
    %record_of_scalar = ();
    return;
}

1;
