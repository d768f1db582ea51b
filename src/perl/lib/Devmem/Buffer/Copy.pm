package Devmem::Buffer::Copy;

# The methods of Devmem::Buffer that read, write, fill and copy at a place. They are documented
# there.

use 5.020;
use warnings;

use Devmem::Buffer::Common    qw(need_buffer place_in range_in range_then_options);
use Devmem::Buffer::Rectangle qw(extent_in layout_in);
use Devmem::Check             qw(bytes_of options refuse whole);
use Devmem::FFI               qw(:all);
use Devmem::Namespace;
use FFI::Platypus::Buffer     qw(buffer_to_scalar grow scalar_to_buffer scalar_to_pointer);
use FFI::Platypus::Memory     qw(memcpy);

our $VERSION = '0.2.0';

sub _access {
    my ( $buffer, $option, $place_name ) = @_;
    my $place = place_in( $buffer, $option, $place_name );
    return ( $buffer->_handle_for_access, $place );
}

sub read {
    my ( $self, @rest ) = @_;
    my %option = range_then_options( 'read', \@rest, 'on' );
    my ( $offset, $bytes ) = range_in( $self, @option{qw(offset bytes)} );
    my ( $handle, $place ) = _access( $self, \%option, 'on' );
    if ( my $source = $self->_address_in_host_write( $place, $offset, $bytes ) ) {
        return buffer_to_scalar( $source, $bytes );
    }

    # C writes into the result itself. Perl hands a popped value to the caller with no copy, and
    # chop turns the spare byte into the NUL that ends every Perl string.
    my @result = (q{});
    grow( $result[0], $bytes + 1 );
    chop $result[0];
    devmem_read( $handle, $place, $offset, $bytes, scalar_to_pointer( $result[0] ) ) and fail();
    return pop @result;
}

sub write {
    my ( $self, $offset, undef, @rest ) = @_;
    refuse('write takes an offset and a string') if @_ < 3;
    $offset = whole( $offset, 'the offset' );
    my $contents = bytes_of( \$_[2], 'the contents' );
    my %option   = options( 'write', \@rest, 'on' );
    my ( $address, $bytes ) = scalar_to_buffer( ${$contents} );
    my ( $handle,  $place ) = _access( $self, \%option, 'on' );
    if ( my $target = $self->_address_in_host_write( $place, $offset, $bytes ) ) {
        memcpy( $target, $address, $bytes );
        return $self->_host_changed( $offset, $bytes );
    }
    devmem_write( $handle, $place, $offset, $bytes, $address ) and fail();
    return $self->_host_changed( $offset, $bytes );
}

sub fill {
    my ( $self, undef, @rest ) = @_;
    my $pattern = bytes_of( \$_[1], 'the pattern' );
    my %option  = range_then_options( 'fill', \@rest, 'on' );
    my @range   = range_in( $self, @option{qw(offset bytes)} );
    devmem_fill( _access( $self, \%option, 'on' ), @range, scalar_to_buffer( ${$pattern} ) ) and fail();
    return $self->_host_changed(@range);
}

sub copy_from {
    my ( $self, $source, @rest ) = @_;
    need_buffer( $source, 'the source' );
    my %option = options( 'copy_from', \@rest, qw(on offset from from_offset bytes) );
    my $offset = whole( $option{offset} // 0, 'the offset' );
    my @range  = range_in( $source, @option{qw(from_offset bytes)} );
    devmem_copy( _access( $self, \%option, 'on' ), $offset, _access( $source, \%option, 'from' ), @range )
        and fail();
    return $self->_host_changed( $offset, $range[1] );
}

sub copy_rect_from {
    my ( $self, $source, @rest ) = @_;
    need_buffer( $source, 'the source' );
    my %option =
        options( 'copy_rect_from', \@rest, qw(extent on offset pitches from from_offset from_pitches) );
    devmem_copy_rect(
        _access( $self, \%option, 'on' ),
        layout_in( \%option, qw(offset pitches) ),
        _access( $source, \%option, 'from' ),
        layout_in( \%option, qw(from_offset from_pitches) ),
        extent_in( \%option )
    ) and fail();
    return $self->_host_changed;
}

Devmem::Namespace::hide_helpers(__PACKAGE__);

1;
