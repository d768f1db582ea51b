package Devmem::Log;

# The log's level, and this interpreter's callback. Private to the distribution.

use 5.020;
use warnings;

use Devmem::Check qw(refuse shown);
use Devmem::FFI   qw(:all);

our $VERSION = '0.2.0';

my @LEVELS = qw(off error warning info debug);

my $callback;
my $registration;    # takes the closure back from C before this interpreter ends

sub set_level {
    my ($name)  = @_;
    my ($level) = grep { $LEVELS[$_] eq lc( $name // q{} ) } 0 .. $#LEVELS;
    refuse( shown($name) . ' is no log level; they are ' . join ', ', @LEVELS ) if !defined $level;
    devmem_log_set_level($level) and fail();
    return;
}

sub _deliver {
    my ( $level, $message ) = @_;
    my $current = $callback or return;
    utf8::decode($message);
    local $@ = q{};
    eval { $current->( $LEVELS[$level], $message ); 1 } or warn "Devmem's log callback died: $@";
    return;
}

sub set_callback {
    my ($code) = @_;
    refuse('the log callback must be a code reference, or undef')
        if defined $code && ref $code ne 'CODE';
    if ( $code && $INC{'threads.pm'} ) {
        Devmem::Error->throw( UNSUPPORTED => 'a log callback cannot be used with ithreads' );
    }
    $callback = $code;

    # One closure serves for good, since a callback may replace itself while it runs.
    $registration //= bless { closure => Devmem::FFI::closure( \&_deliver ) }, __PACKAGE__;
    devmem_log_set_thread_callback( $code && $registration->{closure}, undef );
    $registration->{closure}->sticky if $code && !$registration->{is_sticky}++;
    return;
}

sub DESTROY {
    devmem_log_set_thread_callback( undef, undef );
    return;
}

sub CLONE_SKIP { return 1 }

# A thread's destructors run on the system thread that joins it, so they would call the joiner's
# closure in the wrong interpreter. CLONE runs on the parent's system thread.
sub CLONE {
    warn "Devmem: a thread has started, so the log goes to standard error again\n" if $callback;
    devmem_log_set_thread_callback( undef, undef );
    ( $callback, $registration ) = ();
    return;
}

1;
