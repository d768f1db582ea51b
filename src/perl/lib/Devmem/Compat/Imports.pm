package Devmem::Compat::Imports;

# What each `use Task::MemManager...` line does.

use 5.020;
use warnings;

use Devmem::Compat::Allocators ();
use Devmem::Compat::Devices    ();
use Devmem::Compat::PDLView    ();
use Devmem::Compat::Report     qw(caution);
use Devmem::Compat::Views      ();

my %INSTALL = (
    allocator => \&install_allocators,
    view      => \&install_view_modules,
    device    => \&Devmem::Compat::Devices::install_device_modules,
);

sub core {
    my ( $class, @pairs ) = @_;
    while ( my ( $key, $value ) = splice @pairs, 0, 2 ) {
        my $install = $INSTALL{ lc( $key // q{} ) };
        next if !$install || !$value;
        if ( ref $value && ref $value ne 'ARRAY' ) {
            caution("$key takes a name or an array reference of names, not $value");
            next;
        }
        $install->( $class, ref $value ? @{$value} : $value );
    }
    return;
}

sub install_allocators {
    my ( undef, @names ) = @_;
    return Devmem::Compat::Allocators::install(@names);
}

sub install_view_modules {
    my ( undef, @names ) = @_;
    Devmem::Compat::PDLView::load_pdl();
    return Devmem::Compat::Views::install(@names);
}

sub pdl_view {
    Devmem::Compat::PDLView::load_pdl();
    return;
}

1;
