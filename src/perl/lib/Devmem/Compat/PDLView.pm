package Devmem::Compat::PDLView;

# The PDL view type.

use 5.020;
use warnings;

use List::Util qw(product);

use Devmem::Buffer            ();
use Devmem::Check             qw(shown whole);
use Devmem::Compat::Arguments qw(option_hash);
use Devmem::Compat::Lifetime  ();
use Devmem::Compat::Plugins   ();
use Devmem::Compat::Records   ();
use Devmem::Compat::Report    qw(caution raise);

# Whether PDL is installed. Scripts call its methods on views without loading it themselves.
sub load_pdl {
    state $is_loaded = Devmem::Compat::Plugins::load('PDL') && do { PDL->import; 1 };
    return $is_loaded;
}

sub create_view {
    my ( $address, $size, $options ) = @_;
    load_pdl() or raise( UNSUPPORTED => 'a PDL view needs PDL, which is not installed' );
    require Devmem::PDL;
    $options = option_hash($options);

    my $type      = $options->{pdl_type} // 'byte';
    my $type_size = Devmem::PDL::type_size("$type");
    my $given     = $options->{dims} // [ int( whole( $size, 'size' ) / $type_size ) ];
    raise( ARGUMENT => 'dims must be an array reference, not ' . shown($given) )
        if ref $given ne 'ARRAY';
    my @dims  = map { whole( $_, 'a dimension' ) } @{$given};
    my $bytes = product( $type_size, @dims )
        or raise( ARGUMENT => "a $type view of $size bytes has the dims (@dims); none may be 0" );

    if ( $bytes > $size || $size % $bytes ) {
        caution("a $type view with the dims (@dims) has $bytes bytes, which do not divide $size");
        return undef;    ## no critic (ProhibitExplicitReturnUndef) as the original does
    }

    # A slice keeps the ndarray's data alive but not its Perl object, so the data holds the anchor.
    my $state  = Devmem::Compat::Records::overlapping( $address, $size );
    my $anchor = $state && Devmem::Compat::Lifetime::anchor($state);
    return Devmem::Buffer->wrap_address( $address, $size, 1, on_release => sub { undef $anchor } )
        ->pdl( type => "$type", dims => \@dims );
}

sub clone_view {
    my ($view) = @_;
    return $view->copy;
}

1;
