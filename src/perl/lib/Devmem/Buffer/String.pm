package Devmem::Buffer::String;

# A buffer on a Perl string, or a slice of one. It checks before each use that the string has not
# moved.

use 5.020;
use warnings;

use parent 'Devmem::Buffer';

use Devmem::Buffer::Common qw(HANDLE RECORD);
use Devmem::Lifetime;
use Devmem::Namespace;
use Devmem::Pin;

our $VERSION = '0.2.0';

sub _wrap_string {
    my ( $class, $string, %option ) = @_;
    # Any allocation may evict it, with no chance to check that the string is still in its place.
    if ( $option{tracked} && !$option{read_only} ) {
        Devmem::Error->throw( UNSUPPORTED =>
                'a wrapped string can be tracked only with read_only => 1; use from_bytes' );
    }
    my ( $address, $bytes, $unpin ) = Devmem::Pin::pin( $string, $option{read_only} );
    my $self = $class->_wrap_pinned( $address, $bytes, \%option, $unpin );
    $self->[RECORD]{string} = [ $string, $address ];
    return $self;
}

sub _need_in_place { return _need_record_in_place( $_[0][RECORD] ) }

sub _need_record_in_place {
    my ($record) = @_;
    return if !$record || Devmem::Pin::is_in_place( @{ Devmem::Lifetime::root($record)->{string} } );
    Devmem::Error->throw( HANDLE => 'the wrapped string has been upgraded to UTF-8, which moves its '
            . 'bytes; destroy this buffer, and wrap the string again' );
}

sub _clone_class { return 'Devmem::Buffer' }

sub _handle_for_access { $_[0]->_need_in_place; return $_[0][HANDLE] }
sub enter              { $_[0]->_need_in_place; return shift->SUPER::enter(@_) }
sub update             { $_[0]->_need_in_place; return shift->SUPER::update(@_) }

sub _handle_for_exit {
    $_[0]->_need_in_place if ( $_[1] // q{} ) =~ /from/i;
    return $_[0][HANDLE];
}

sub exit {
    $_[0]->_handle_for_exit( $_[1] );
    return shift->SUPER::exit(@_);
}

Devmem::Namespace::hide_helpers(__PACKAGE__);

1;
