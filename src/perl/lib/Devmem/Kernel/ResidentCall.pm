package Devmem::Kernel::ResidentCall;

# The quick way to call a kernel with whole resident ndarrays and plain numbers. A time loop passes
# those, and its kernels may take only microseconds. Every other call, and every error, is left to
# Devmem::Kernel::Call. Private to the distribution.
#
# Perl's loops would cost more than all the rest, so each kernel gets code of its own, with a few
# lines for each argument. Only numbers and PDL's type names are written into that code.

use 5.020;
use warnings;

use List::Util   qw(all max min);
use Scalar::Util qw(looks_like_number);

use Devmem::Check qw(EXACT_FLOAT_MAX READ READ_WRITE);
use Devmem::FFI   qw(:all);
use Devmem::Resident;

our $VERSION = '0.2.0';

sub _is_plain_array {
    my ($parameter) = @_;
    return $parameter->{takes_arrays} && $parameter->{element_type} && !$parameter->{is_host_only}
        && !$parameter->{is_read_on_host};
}

sub _number_check {
    my ($parameter) = @_;
    my $value       = "\$_[$parameter->{index}]";
    my $check       = "ref $value || !looks_like_number($value)";
    if ( defined $parameter->{least} ) {
        my @limits = ( max( $parameter->{least}, -EXACT_FLOAT_MAX ), min( $parameter->{most}, EXACT_FLOAT_MAX ) );
        $check .= sprintf ' || %1$s != int %1$s || %1$s < %2$d || %1$s > %3$d', $value, @limits;
    }
    return "return &{\$general} if $check;\n";
}

# Finds the argument's entry in Devmem::Resident. The same ndarray twice needs one merged access.
sub _array_check {
    my ( $parameter, @earlier ) = @_;
    my $index    = $parameter->{index};
    my $repeated = join q{}, map { " || \$entry$index == \$entry$_->{index}" } @earlier;
    return <<"PERL";
my \$entry$index = ref \$_[$index] eq 'PDL' && \$Devmem::Resident::ENTRY_OF{ \${ \$_[$index] } } or return &{\$general};
return &{\$general} if \$entry${index}->{type} ne '$parameter->{element_type}' $repeated
    || Devmem::PDL::Struct::has_seen_change( \$entry${index}->{change} );
PERL
}

sub _code {
    my ( $signature, @arrays ) = @_;
    my @parameters = @{ $signature->{parameters} };
    my $named      = $signature->{device} // {};
    my $device     = defined $named->{parameter} ? "\$_[$named->{parameter}]" : defined $named->{number} ? 0 + $named->{number} : 'default_device()';
    my ( $count, $accesses ) = ( scalar @parameters, scalar @arrays );
    my ( $checks, $written, @requests ) = ( join( q{}, map { _number_check($_) } grep { $_->{is_number} } @parameters ), q{} );
    my @values = map { "\$_[$_]" } keys @parameters;
    while ( my ( $position, $array ) = each @arrays ) {
        my ( $entry, $is_const ) = ( "\$entry$array->{index}", $array->{element}{is_const} );
        $checks  .= _array_check( $array, @arrays[ 0 .. $position - 1 ] );
        $written .= "${entry}->{is_ahead} = 1;" if !$is_const;
        push @requests, "${entry}->{handle}, \$device, " . ( $is_const ? READ : READ_WRITE ) . ", ${entry}->{size}";
        $values[ $array->{index} ] =
            $array->{is_device_ptr} ? "devmem_access_address( unpack 'x[Q$position] Q', \$handles )" : "${entry}->{address}";
    }
    my $result = $signature->{returns} eq 'void' ? q{} : '$result';
    local $" = ', ';

    # The kernel and the end share a statement, so that no signal handler can die between them.
    return <<"PERL";
my \$handles = pack 'x[Q$accesses]';
sub {
    return &{\$general} if \@_ != $count;
    $checks
    my \$device = $device;
    my \$open   = unpack 'Q', pack 'P', \$handles;
    devmem_access_begin_all( pack( '@{[ 'Qiix8Q' x $accesses ]}', @requests ), $accesses, \$open ) and return &{\$general};
    $written
    my \$result;
    \$result = \$function->(@values), devmem_access_end_all( \$open, $accesses );
    return $result;
}
PERL
}

# Code that makes such calls itself and passes all others to `$general`, or else just `$general`.
sub in_front_of {
    my ( $general, $signature, $function ) = @_;
    my @parameters = @{ $signature->{parameters} };
    my @arrays     = grep { _is_plain_array($_) } @parameters;
    return $general if !@arrays || !all { $_->{is_number} || _is_plain_array($_) } @parameters;
    local $@ = q{};
    return eval( _code( $signature, @arrays ) ) // die $@;    ## no critic (ProhibitStringyEval) see above
}

1;
