package Devmem::Kernel::Call;

# Calls a kernel: checks each argument, and leaves the arrays to Devmem::Kernel::Arrays. Private to
# the distribution.

use 5.020;
use warnings;

use FFI::Platypus::Buffer qw(scalar_to_pointer);
use Scalar::Util          qw(blessed);

use Devmem::Check qw(bytes_of refuse);
use Devmem::FFI   qw(default_device);
use Devmem::Kernel::Arrays;
use Devmem::Kernel::ResidentCall;
use Devmem::Kernel::Signature qw(describe_value);
use Devmem::Resident;

our $VERSION = '0.2.0';

# The Perl number in an ndarray of one element, or the ndarray if it has no such number.
sub _number_in {
    my ( $ndarray, $what ) = @_;
    return $ndarray if $ndarray->isnull || $ndarray->nelem != 1;
    require Devmem::PDL;
    Devmem::Resident::_fetch_origins($ndarray);
    refuse("$what is a bad value") if $ndarray->badflag && $ndarray->isbad->sclr;
    return $ndarray->type->real ? $ndarray->sclr : [ $ndarray->re->sclr, $ndarray->im->sclr ];
}

sub _checked_value {
    my ( $signature, $parameter, $given ) = @_;
    my $value = $given;
    if ( $parameter->{is_number} && blessed $given ) {
        $value = _number_in( $given, $signature->argument_name($parameter) ) if $given->isa('PDL');
        $value = $given->id if $given->isa('Devmem::Device');
    }
    $value = 0 if $parameter->{is_bool} && defined $value && !ref $value && $value eq q{};
    return $value if $parameter->{accepts}->($value);
    return refuse( $signature->argument_name($parameter)
            . " must be $parameter->{wants}, but is "
            . describe_value( ref $value ? $given : $value ) );
}

sub _is_array_for {
    my ( $parameter, $value ) = @_;
    return $parameter->{takes_arrays} && blessed $value && ( $value->isa('PDL') || $value->isa('Devmem::Buffer') );
}

sub _device {
    my ( $signature, $values ) = @_;
    my $named = $signature->{device} // {};
    return defined $named->{parameter} ? $values->[ $named->{parameter} ] : $named->{number} // default_device();
}

sub _call {
    my ( $signature, $function, @given ) = @_;
    my @parameters = @{ $signature->{parameters} };
    if ( @given != @parameters ) {
        refuse( sprintf '%s(%s) takes %d argument%s, but was given %d',
            $signature->{name}, join( ', ', map { $_->{label} } @parameters ),
            scalar @parameters, @parameters == 1 ? q{} : 's', scalar @given );
    }

    # @given keeps the buffers, ndarrays and strings alive during the call.
    my ( @values, @array_parameters );
    for my $parameter (@parameters) {
        my $index = $parameter->{index};
        if ( _is_array_for( $parameter, $given[$index] ) ) {
            push @array_parameters, $parameter;
            next;
        }
        $values[$index] = _checked_value( $signature, $parameter, $given[$index] );
        if ( $parameter->{is_device_ptr} && $parameter->{takes_arrays} ) {
            $signature->check_stored_type( $parameter, $Devmem::Pipeline::TYPE_AT{ $values[$index] }, 'a chunk' );
        }
        next if !$parameter->{takes_string};
        $given[$index]  = bytes_of( \"$given[$index]", $signature->argument_name($parameter) );
        $values[$index] = scalar_to_pointer( ${ $given[$index] } );
    }
    return $function->(@values) if !@array_parameters;

    my $arrays = Devmem::Kernel::Arrays->new( $signature, _device( $signature, \@values ) );
    $arrays->add( $_, $given[ $_->{index} ] ) for @array_parameters;
    $arrays->send_to_device( \@values );
    my @result = $function->(@values);
    $arrays->bring_back;
    return wantarray ? @result : $result[0];
}

# A code reference that checks its arguments, and calls the C function at an address.
sub wrap {
    my ( $signature, $address ) = @_;
    my $function = $signature->bare_function($address);
    my $general  = sub { _call( $signature, $function, @_ ) };
    return Devmem::Kernel::ResidentCall::in_front_of( $general, $signature, $function );
}

1;
