package Devmem::Buffer::Common;

# What the parts of Devmem::Buffer share: the object's layout, and the reading of arguments.
# Private to the distribution.

use 5.020;
use warnings;

use Devmem::Check qw(options place_id refuse shown whole);
use Devmem::FFI   qw(devmem_buffer_place fail);
use Exporter      qw(import);
use List::Util    qw(sum0);
use Scalar::Util  qw(blessed);

our $VERSION   = '0.2.0';
our @EXPORT_OK = qw(
    HANDLE RECORD flags_in only_place own_place place_in range_in range_then_options need_buffer
);

# An object is an array of its C handle and its record in Devmem::Lifetime.
use constant { HANDLE => 0, RECORD => 1 };

my %FLAG = ( uninitialized => 1, pinned => 2, managed => 4, tracked => 8 );

sub flags_in {
    my ($option) = @_;
    return sum0 map { $FLAG{$_} } grep { $option->{$_} } keys %FLAG;
}

sub own_place {
    my ($buffer) = @_;
    my $place = 0;
    devmem_buffer_place( $buffer->[HANDLE], \$place ) and fail();
    return $place;
}

# The place that an option names, or without that option the buffer's own.
sub place_in {
    my ( $buffer, $option, $name ) = @_;
    return exists $option->{$name} ? place_id( $option->{$name} ) : own_place($buffer);
}

# The place of a method that takes nothing else, so that `on` may be left out.
sub only_place {
    my ( $what, $given, $default ) = @_;
    return $given->[0] if @{$given} == 1;
    return { on => $default, options( $what, $given, 'on' ) }->{on};
}

# An offset and a length that are inside the buffer. Undefined ones reach its two ends.
sub range_in {
    my ( $buffer, $offset, $bytes ) = @_;
    my $size = $buffer->size;
    $offset = whole( $offset // 0, 'the offset' );
    $bytes  = defined $bytes ? whole( $bytes, 'the length' ) : $offset < $size ? $size - $offset : 0;
    if ( $offset > $size || $bytes > $size - $offset ) {
        Devmem::Error->throw(
            RANGE => "$bytes bytes at offset $offset reach past the end of a buffer of $size bytes" );
    }
    return ( $offset, $bytes );
}

# Gives options, of which `offset` and `bytes` may come first with no names.
sub range_then_options {
    my ( $what, $given, @names ) = @_;
    my @rest = @{$given};
    my @range;
    for my $name (qw(offset bytes)) {
        last if !@rest || ( $rest[0] // q{} ) =~ /\A[[:alpha:]_]/;
        push @range, $name => shift @rest;
    }
    return ( @range, options( $what, \@rest, qw(offset bytes), @names ) );
}

sub need_buffer {
    my ( $value, $what ) = @_;
    return $value if blessed $value && $value->isa('Devmem::Buffer');
    return refuse( "$what must be a Devmem::Buffer, not " . shown($value) );
}

1;
