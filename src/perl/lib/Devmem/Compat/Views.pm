package Devmem::Compat::Views;

# The view types that the script has imported, and the buffer's four view methods.

use 5.020;
use warnings;

## no critic (ProhibitExplicitReturnUndef) the original gives undef in list context too

use Hash::Util::FieldHash qw(fieldhash);
use Scalar::Util          qw(blessed);

use Devmem::Check             qw(shown);
use Devmem::Compat::Arguments qw(option_hash);
use Devmem::Compat::Lifetime  ();
use Devmem::Compat::Plugins   ();
use Devmem::Compat::Records   qw(can_watch record_of);
use Devmem::Compat::Report    qw(DEBUG caution trace);

my %type_named;

# By view, for as long as the view lives. A PDL view holds its anchor itself.
fieldhash my %anchor_of;

sub install {
    my (@names) = @_;
    for my $name ( grep { Devmem::Compat::Plugins::is_name($_) } @names ) {
        next if $type_named{$name};
        $type_named{$name} = Devmem::Compat::Plugins::protocol( "Task::MemManager::View::$name",
            [qw(create_view clone_view)] );
        trace( 'loaded the view type %s', $name ) if DEBUG && $type_named{$name};
    }
    return;
}

sub _nothing {
    my ($reason) = @_;
    caution($reason) if DEBUG;
    return undef;
}

sub create_view {
    my ( $object, $name, $options ) = @_;
    my $state = record_of($object) or return _nothing('create_view needs a buffer');
    my $type  = $type_named{ $name // q{} }
        or return _nothing( 'the view type ' . shown($name) . ' is not loaded' );
    $options = option_hash($options);

    my ( $address, $size ) = @{$state}{qw(start size)};
    my $view = $type->{create_view}->( $address, $size, $options )
        // return _nothing("the view type '$name' made no view");
    $anchor_of{$view} = Devmem::Compat::Lifetime::anchor($state)
        if ref $view && can_watch( blessed $view );
    $state->{views}{ $options->{view_name} // "${name}_default" } = { view => $view, type => $type };
    return $view;
}

sub _stored {
    my ( $object, $name ) = @_;
    my $state = record_of($object) or return _nothing('only a buffer has views');
    return ( defined $name && $state->{views}{$name} )
        || _nothing( 'the buffer has no view named ' . shown($name) );
}

sub get_view {
    my ( $object, $name ) = @_;
    my $stored = _stored( $object, $name ) or return undef;
    return $stored->{view};
}

sub clone_view {
    my ( $object, $name ) = @_;
    my $stored = _stored( $object, $name ) or return undef;
    return scalar $stored->{type}{clone_view}->( $stored->{view} );
}

sub delete_view {
    my ( $object, $name ) = @_;
    my $stored = _stored( $object, $name ) or return undef;
    delete record_of($object)->{views}{$name};
    return $stored->{view};
}

1;
