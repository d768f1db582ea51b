package Devmem::Types;

# The names that PDL and DLPack have for each type of element. Private to the distribution. It does
# not load PDL.

use 5.020;
use warnings;

our $VERSION = '0.2.0';

# By PDL's name: the size in bytes, and the kind of number. A kind and a number of bits make
# DLPack's name, except that DLPack has no long double.
my %TYPE = (
    sbyte     => [ 1,  'int' ],
    byte      => [ 1,  'uint' ],
    short     => [ 2,  'int' ],
    ushort    => [ 2,  'uint' ],
    long      => [ 4,  'int' ],
    ulong     => [ 4,  'uint' ],
    longlong  => [ 8,  'int' ],
    ulonglong => [ 8,  'uint' ],
    float     => [ 4,  'float' ],
    double    => [ 8,  'float' ],
    ldouble   => [ 16, 'float' ],
    cfloat    => [ 8,  'complex' ],
    cdouble   => [ 16, 'complex' ],
    cldouble  => [ 32, 'complex' ],
);
my %NAME_OF = map { ( "@{ $TYPE{$_} }" => $_ ) } keys %TYPE;

# PDL has two names for a signed number of 64 bits. This gives the one that the table uses.
sub plain_name { return $_[0] eq 'indx' ? 'longlong' : $_[0] }

sub size_of { return $TYPE{ plain_name( $_[0] ) }[0] }

# PDL's name for a kind of number of a size in bytes, or undef if it has none.
sub name_of {
    my ( $kind, $size ) = @_;
    return $NAME_OF{ "$size " . ( $kind eq 'bool' ? 'uint' : $kind ) };
}

sub to_dlpack {
    my ($name) = @_;
    my ( $size, $kind ) = @{ $TYPE{ plain_name($name) } };
    return $name =~ /ldouble/ ? undef : $kind . 8 * $size;
}

sub from_dlpack {
    my ($type) = @_;
    my ( $kind, $bits ) = ( $type eq 'bool' ? 'bool8' : $type ) =~ /\A([a-z]+)([0-9]+)\z/;
    my $name = defined $kind ? name_of( $kind, $bits / 8 ) : undef;
    return ( $name // q{} ) =~ /ldouble/ ? undef : $name;
}

1;
