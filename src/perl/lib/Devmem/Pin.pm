package Devmem::Pin;

# Holds a Perl string's bytes still, so that C can keep their address. Private to the distribution.

use 5.020;
use warnings;

use Devmem::Check         qw(refuse);
use FFI::Platypus::Buffer qw(scalar_to_buffer);
use Scalar::Util          qw(readonly refaddr);

our $VERSION = '0.2.0';

my %pins;    # by the scalar's address: [the scalar, how many times it is pinned]

sub make_private {
    my ($string) = @_;
    refuse('a tied string has no storage to wrap; use from_bytes') if tied ${$string};
    refuse('cannot wrap undef or a reference') if !defined ${$string} || ref ${$string};
    utf8::downgrade( ${$string}, 1 )
        or refuse('the string has characters above 255; encode it first');

    # Any write separates it from the strings that share its bytes copy-on-write.
    if ( length ${$string} ) {
        vec( ${$string}, 0, 8 ) = vec ${$string}, 0, 8;
    }
    return;
}

# Gives the address, the size, and code that undoes the pin.
sub pin {
    my ( $string, $read_only ) = @_;
    my $key = refaddr $string;
    if ( !$pins{$key} && readonly ${$string} ) {
        refuse('the string is a constant; wrap it with read_only => 1, or use from_bytes')
            if !$read_only;
        refuse('a constant must be a string of bytes to be wrapped; use from_bytes')
            if !defined ${$string} || ref ${$string} || utf8::is_utf8( ${$string} );
        return ( scalar_to_buffer( ${$string} ), sub { undef $string } );
    }
    if ( !$pins{$key} ) {
        make_private($string);
        Internals::SvREADONLY( ${$string}, 1 );
        $pins{$key} = [ $string, 0 ];
    }
    $pins{$key}[1]++;
    my $unpin = sub {
        return if --$pins{$key}[1];
        delete $pins{$key};
        Internals::SvREADONLY( ${$string}, 0 );
    };
    return ( scalar_to_buffer( ${$string} ), $unpin );
}

# utf8::upgrade moves even a read-only string.
sub is_in_place {
    my ( $string, $address ) = @_;
    return !utf8::is_utf8( ${$string} ) && ( scalar_to_buffer( ${$string} ) )[0] == $address;
}

# A new thread has copies of the strings, and none of the buffers.
sub CLONE {
    Internals::SvREADONLY( ${ $_->[0] }, 0 ) for values %pins;
    %pins = ();
    return;
}

1;
