package Devmem::Compat::Constructors;

# Task::MemManager's new and consume.

use 5.020;
use warnings;

## no critic (ProhibitExplicitReturnUndef) the original gives undef in list context too

use Scalar::Util qw(reftype);

use Devmem::Check              qw(whole);
use Devmem::Compat::Allocators ();
use Devmem::Compat::Arguments  qw(buffer_size fill_byte option_hash);
use Devmem::Compat::Lifetime   ();
use Devmem::Compat::PerlAlloc  ();
use Devmem::Compat::Records    qw(can_watch);
use Devmem::Compat::Report     qw(DEBUG caution raise trace);

sub new {
    my ( $class, $count, $item_size, $options ) = @_;
    my $order = _order( 'new', $class, $count, $item_size, $options ) or return undef;
    my $byte  = fill_byte( $order->{options}{init_value} );
    my $made  = $order->{allocator}{malloc}->( $count, $item_size, $byte, $order->{options} );
    return _adopt( $class, $made, $order, 0 );
}

sub consume {
    my ( $class, $source, $count, $item_size, $options ) = @_;
    my $order   = _order( 'consume', $class, $count, $item_size, $options ) or return undef;
    my $consume = $order->{allocator}{consume}
        // raise( UNSUPPORTED => "the allocator '$order->{name}' has no consume function" );
    my $made = $consume->( $source, $order->{size}, $order->{options} );
    return _adopt( $class, $made, $order, 1 );
}

# What the call asks for, checked, or nothing if it must give undef.
sub _order {
    my ( $method, $class, $count, $item_size, $options ) = @_;
    if ( ref $class ) {
        raise( ARGUMENT => "$method is a class method, but was called on a buffer" ) if DEBUG;
        return;
    }
    return caution("$method needs a count and an item size")
        if !defined $count || !defined $item_size;

    $options = option_hash($options);
    my $name      = $options->{allocator} // 'PerlAlloc';
    my $allocator = Devmem::Compat::Allocators::named($name);
    $allocator = Devmem::Compat::PerlAlloc::unwatched() if $name eq 'PerlAlloc' && !can_watch($class);
    return {
        name      => $name,
        allocator => $allocator,
        size      => buffer_size( $count, $item_size ),
        count     => $count,
        item_size => $item_size,
        options   => $options,
    };
}

# Turns the allocator's scalar into the object.
sub _adopt {
    my ( $class, $made,      $order, $delayed_by_default ) = @_;
    my ( $name,  $allocator, $size,  $options )            = @{$order}{qw(name allocator size options)};
    raise( HOST_MEMORY => "the allocator '$name' gave no scalar reference for $size bytes" )
        if ( reftype($made) // q{} ) !~ /\A(?:SCALAR|REF)\z/;

    my $address = $allocator->{get_buffer_address}->( ${$made} );
    $address = whole( $address || 0, "the address from the allocator '$name'" );
    Devmem::Compat::Lifetime::require_unused( $address, $size );

    my $object = bless $made, $class;
    Devmem::Compat::Records::add(
        $object,
        {
            start      => $address,
            end        => $address + $size,
            size       => $size,
            count      => $order->{count},
            item_size  => $order->{item_size},
            free       => $allocator->{free},
            death_stub => $options->{death_stub},
        }
    );
    Devmem::Compat::Lifetime::delay($object) if $options->{delayed_gc} // $delayed_by_default;
    trace( '%s gave %d bytes at 0x%x', $name, $size, $address ) if DEBUG;
    return $object;
}

1;
