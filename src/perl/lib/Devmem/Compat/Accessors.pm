package Devmem::Compat::Accessors;

# The methods that read a buffer. Each gives undef for anything but a buffer of this thread.

use 5.020;
use warnings;

## no critic (ProhibitExplicitReturnUndef) the original gives undef in list context too

use FFI::Platypus::Buffer qw(buffer_to_scalar);
use Scalar::Util          qw(looks_like_number);

use Devmem::Compat::Records qw(record_of);

sub _field {
    my ( $object, $field ) = @_;
    my $state = record_of($object) or return undef;
    return $state->{$field};
}

sub get_buffer          { return _field( shift, 'start' ) }
sub get_buffer_size     { return _field( shift, 'size' ) }
sub get_element_size    { return _field( shift, 'item_size' ) }
sub get_num_of_elements { return _field( shift, 'count' ) }

# Both ends are inclusive.
sub extract_buffer_region {
    my ( $object, $from, $to ) = @_;
    my $state = record_of($object) or return undef;
    $from //= 0;
    $to   //= $state->{size} - 1;
    return undef if grep { !looks_like_number($_) } $from, $to;
    my $is_inside = 0 <= $from && $from <= $to && $to < $state->{size};
    return undef if !$is_inside;
    return scalar buffer_to_scalar( $state->{start} + int $from, int($to) - int($from) + 1 );
}

1;
