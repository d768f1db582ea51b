package Devmem::Error;

use 5.020;
use warnings;

use overload q{""} => \&_as_string, bool => sub { 1 }, fallback => 1;

our $VERSION = '0.2.0';

sub throw {
    my ( $class, $status, $message ) = @_;
    my $level = 0;
    $level++ while caller( $level + 1 ) && ( caller $level )[0] =~ /\ADevmem(?:::|\z)/;
    my ( undef, $file, $line ) = caller $level;
    die bless { status => $status, message => $message, file => $file, line => $line }, $class;
}

sub status  { return $_[0]{status} }
sub message { return $_[0]{message} }
sub file    { return $_[0]{file} }
sub line    { return $_[0]{line} }

sub _as_string {
    my ($self) = @_;
    return "$self->{message} at $self->{file} line $self->{line}.\n";
}

1;

__END__

=head1 NAME

Devmem::Error - the exception that Devmem's methods die with

=head1 SYNOPSIS

    use Devmem;

    Devmem->device(0)->set_limit('1M');
    my $buffer = Devmem::Buffer->new( 2**21 );
    eval { $buffer->enter('to'); 1 } or do {
        die $@ unless ref $@ && $@->status eq 'DEVICE_MEMORY';
        print "working in smaller pieces\n";    # prints working in smaller pieces
    };

=head1 DESCRIPTION

Used as a string, an error gives its message, followed by the file and the line of your call.

=head1 METHODS

=over

=item status

Returns the name of the C status without its C<DEVMEM_ERR_> prefix, such as C<RANGE>, C<NOT_MAPPED> or
C<DEVICE_MEMORY>. L<Devmem::Kernel> adds one status of its own, C<COMPILE>.

=item message, file, line

Return the message, and the file and the line of the call that failed.

=item Devmem::Error->throw($status, $message)

Dies with a new error.

=back

=cut
