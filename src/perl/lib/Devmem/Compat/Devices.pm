package Devmem::Compat::Devices;

# The device names that the script has imported, and their nine functions each.

use 5.020;
use warnings;

use Exporter ();

use Devmem                   ();
use Devmem::Check            qw(device_id shown whole);
use Devmem::Compat::Mappings ();
use Devmem::Compat::Plugins  ();
use Devmem::Compat::Report   qw(DEBUG caution raise trace);

my %DIRECTIONS_OF = (
    enter  => [qw(to tofrom alloc)],
    exit   => [qw(from tofrom release delete)],
    update => [qw(to from)],
);

# Each has a `name`. A hand-written one also has `functions`, by action and direction.
my %device_named;

sub install_device_modules {
    my ( undef, @names ) = @_;
    for my $name ( 'NVIDIA_GPU', @names ) {
        raise( MODULE => 'a device name must be an identifier, not ' . shown($name) )
            if !Devmem::Compat::Plugins::is_name($name);
        $device_named{$name} //= _install($name);
    }
    return;
}

sub _install {
    my ($name) = @_;
    my $package = "Task::MemManager::Device::$name";
    my %pair_named;
    for my $action ( keys %DIRECTIONS_OF ) {
        $pair_named{"${name}_${action}_${_}_gpu"} = [ $action, $_ ] for @{ $DIRECTIONS_OF{$action} };
    }
    my @nine = sort keys %pair_named;

    my $has_file = Devmem::Compat::Plugins::load($package);
    my $found    = Devmem::Compat::Plugins::functions( $package, @nine );
    if ( $has_file || %{$found} ) {
        my %functions;
        for my $function (@nine) {
            my ( $action, $direction ) = @{ $pair_named{$function} };
            $functions{$action}{$direction} = $found->{$function}
                or caution("$package lacks the function $function");
        }
        trace( 'the device %s is served by %s', $name, $package ) if DEBUG;
        return { name => $name, functions => \%functions };
    }

    Devmem::Compat::Plugins::provide(
        $package,
        import    => \&Exporter::import,
        EXPORT_OK => \@nine,
        map { $_ => _function( @{ $pair_named{$_} } ) } @nine
    );
    trace( 'the device %s is served by devmem', $name ) if DEBUG;
    return { name => $name };
}

sub _function {
    my ( $action, $direction ) = @_;
    return sub {
        my ( $address, $offset, $bytes, $id ) = @_;
        whole( $address, 'address' ) or raise( ARGUMENT => 'the address is NULL' );
        $address += whole( $offset, 'offset' );
        $bytes = whole( $bytes, 'length' );
        $id    = existing_id($id);
        return if !$bytes;
        if ( $action eq 'enter' ) {
            Devmem::Compat::Mappings::enter( $id, $direction, $address, $bytes );
            return;
        }
        my $mapping = Devmem::Compat::Mappings::lookup( $id, $address, $bytes );
        return $action eq 'update'
            ? Devmem::Compat::Mappings::update( $mapping, $direction, $address, $bytes )
            : Devmem::Compat::Mappings::leave( $mapping, $direction, $address, $bytes );
    };
}

sub named {
    my ($name) = @_;
    return $device_named{$name} // raise( MODULE => 'the device '
            . shown($name)
            . ' is not loaded; name it in `use Task::MemManager::Device ...`. Loaded: '
            . ( join( ', ', sort grep { $device_named{$_} } keys %device_named ) || 'none' ) );
}

sub require_pair {
    my ( $action, $direction ) = @_;
    my $directions = $DIRECTIONS_OF{ $action // q{} }
        // raise( ARGUMENT => 'the action must be enter, exit or update, not ' . shown($action) );
    return if defined $direction && grep { $_ eq $direction } @{$directions};
    return raise( DIRECTION => "the action '$action' takes the directions "
            . join( ', ', @{$directions} )
            . ', not '
            . shown($direction) );
}

sub existing_id {
    my ($value) = @_;
    return Devmem->device($value)->id;
}

# A hand-written module may use an OpenMP runtime other than devmem's, whose devices devmem cannot
# see. So its ids are only held against devmem's when devmem has real devices.
sub id_for {
    my ( $device, $value ) = @_;
    my $id = device_id($value);
    return $id if $device->{functions} && ( !$id || _host_only() );
    return existing_id($id);
}

sub _host_only {
    return !Devmem->device_count || Devmem->device(0)->module eq 'HOST';
}

1;
