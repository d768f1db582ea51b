package Devmem::Compat::Records;

# What is known about each buffer. An object is its allocator's scalar, so its state lives here:
#
#   identifier, object   the reference's address, and a weak reference if can_watch allows one
#   start, end           the host addresses; `end` is exclusive
#   size, count, item_size, free, death_stub
#   entries              by device id (Devmem::Compat::Entries)
#   views, anchor        by name, and what they keep alive (Devmem::Compat::Lifetime)

use 5.020;
use warnings;

use Exporter     qw(import);
use Scalar::Util qw(blessed refaddr weaken);

use Devmem::Compat::Ranges ();

our @EXPORT_OK = qw(can_watch record_of);

# Public only so that device_movement can read it without a call.
our %BY_IDENTIFIER;
my @by_address;

sub record_of {
    my ($object) = @_;
    return $BY_IDENTIFIER{ refaddr($object) // 0 };
}

# Whether an object of the class may have a weak reference or be the key of a field hash. With
# CLONE_SKIP, either one makes Perl crash when a thread starts.
sub can_watch {
    my ($class) = @_;
    return !defined $class || !$class->can('CLONE_SKIP');
}

sub overlapping {
    my ( $address, $size ) = @_;
    return Devmem::Compat::Ranges::find( \@by_address, $address, $address + $size );
}

sub add {
    my ( $object, $state ) = @_;
    weaken( $state->{object} = $object ) if can_watch( blessed $object );
    $state->{identifier} = refaddr $object;
    $BY_IDENTIFIER{ $state->{identifier} } = $state;
    Devmem::Compat::Ranges::insert( \@by_address, $state );
    return;
}

sub remove {
    my ($state) = @_;
    my $identifier = $state->{identifier};
    delete $BY_IDENTIFIER{$identifier} if ( $BY_IDENTIFIER{$identifier} // 0 ) == $state;
    Devmem::Compat::Ranges::remove( \@by_address, $state );
    return;
}

# A new thread owns no buffer. Its copies of the objects stay blessed, so that their accessors give
# undef, but must not go on pointing at memory that the parent may free.
sub CLONE {
    for my $object ( grep { defined } map { $_->{object} } values %BY_IDENTIFIER ) {
        ${$object} = undef if !Internals::SvREADONLY( ${$object} );
    }
    %BY_IDENTIFIER = ();
    @by_address    = ();
    return;
}

1;
