package Devmem::Kernel::Signature;

# Decides what each argument of a kernel must be, from the C prototype and from `args`, and checks
# that those two agree. Private to the distribution; Devmem::Kernel has the rules.
#
# A parameter is what Devmem::Kernel::Prototypes and ::Directives know of it, and:
#   label      for messages
#   ffi_type   the type that FFI::Platypus passes
#   wants      what a plain Perl value must be, in words
#   accepts    the test for that
#   least, most       for an integer
#   element_type      for a pointer, the name that PDL has for its elements, if it has one
#   declared          its entry in `args`, if that was given
#   index, takes_arrays, takes_string, is_number, is_bool

use 5.020;
use warnings;

use Exporter qw(import);
use FFI::Platypus 2.00;
use List::Util   qw(max);
use Scalar::Util qw(blessed looks_like_number);

use Devmem::Check qw(refuse shown shown_ndarray);
use Devmem::Types;

our $VERSION   = '0.2.0';
our @EXPORT_OK = qw(describe_value);

# This module's own types for `args`. They are two because a kernel that took a device address for
# a host one, or the reverse, would crash.
my %BUFFER_TYPE = ( buffer => 'a Devmem::Buffer', device_buffer => 'a device-only Devmem::Buffer' );

my %INTEGER = map { $_ => 1 } qw(int uint bool);

my %FFI_FLOAT = (
    float   => 'float',
    double  => 'double',
    ldouble => 'longdouble',
    cfloat  => 'complex_float',
    cdouble => 'complex_double',
);

# No memory is mapped this low, so such a number is a count in the wrong position.
my $LOWEST_ADDRESS = 65_536;

sub describe_value {
    my ($value) = @_;
    return ref $value ? 'a reference to ' . ref $value : shown($value) if !blessed $value;
    return 'an ndarray (' . shown_ndarray($value) . ')'                if $value->isa('PDL');
    return 'a device-only buffer, which has the type device_buffer'
        if $value->isa('Devmem::Buffer') && $value->place ne 'host';
    return 'an object of ' . ref $value;
}

# ---- Rules for plain values ----

sub _is_number {
    my ($value) = @_;
    return !ref $value && looks_like_number($value);
}

sub _limits {
    my ($type) = @_;
    return ( 0, 1 ) if $type->{kind} eq 'bool';
    my $signed = $type->{kind} eq 'int';
    my $most   = ~0 >> ( 8 * ( length( pack 'J', 0 ) - $type->{size} ) + ( $signed ? 1 : 0 ) );
    return ( $signed ? -$most - 1 : 0, $most );
}

sub _integer_rule {
    my ( $least, $most ) = @_;

    # Just past the 64-bit limits a value is a float that compares equal to them, but has no digits.
    my $accepts = sub {
        my ($value) = @_;
        return
               _is_number($value)
            && $value == int $value
            && $value >= $least
            && $value <= $most
            && int( $value + 0 ) =~ /\A-?\d+\z/;
    };
    my $wants = "a whole number from $least to $most";
    return ( is_number => 1, least => $least, most => $most, wants => $wants, accepts => $accepts );
}

sub _is_address {
    state $accepts = { _integer_rule( 0, ~0 ) }->{accepts};
    return $accepts->(@_);
}

# Platypus itself turns whatever it is given into 0, NULL or the address of a Perl value.
sub _rule {
    my ($type) = @_;
    my ( $kind, $passed_as ) = ( $type->{kind}, $type->{passed_as} // q{} );
    return _integer_rule( _limits($type) ) if $INTEGER{$kind};
    return ( is_number => 1, wants => 'a number', accepts => \&_is_number ) if $kind eq 'float' && $type->{size} <= 8;
    return ( wants => 'an array reference', accepts => sub { ref $_[0] eq 'ARRAY' } ) if $passed_as eq 'array';
    return ( wants => 'a string or undef',  accepts => sub { !ref $_[0] } )           if $passed_as eq 'string';
    return ( wants => 'an address or undef', accepts => sub { !defined $_[0] || _is_address( $_[0] ) } )
        if $passed_as eq 'opaque';
    if ( $passed_as eq 'pointer' ) {
        my $accepts = sub { !defined $_[0] || ref( $_[0] ) =~ /\A(?:SCALAR|ARRAY)\z/ };
        return ( wants => 'a scalar reference, an array reference or undef', accepts => $accepts );
    }
    if ( $kind eq 'float' || $kind eq 'complex' ) {
        my $accepts = sub { _is_number( $_[0] ) || ref( $_[0] ) =~ /\A(?:ARRAY|Math::.*)\z/ };
        return ( is_number => 1, wants => 'a number', accepts => $accepts );
    }
    return ( wants => 'a value of that type', accepts => sub { !blessed $_[0] || !$_[0]->isa('Devmem::Buffer') } );
}

# ---- Types from `args` and `returns` ----

# A type of Platypus in the terms of Devmem::Kernel::Prototypes.
sub _declared_type {
    my ( $ffi, $name, $what ) = @_;
    local $@ = q{};
    my $meta = defined $name && !ref $name && eval { $ffi->type_meta($name) }
        or refuse( "$what is " . describe_value($name) . ', which is not a type' );
    my ( $form, $of ) = map { $_ // q{} } @{$meta}{qw(type element_type)};
    my $kind = $of eq 'int' ? ( $meta->{sign} ? 'int' : 'uint' ) : $of =~ /\A(?:float|void)\z/ ? $of : 'other';
    my $size = $form eq 'scalar' ? $meta->{size} : $meta->{element_size};
    $kind = 'complex' if $kind eq 'float' && $name =~ /complex/;
    return { kind => 'pointer', size => 8, passed_as => 'opaque' } if $form eq 'scalar' && $of eq 'opaque';
    return { kind => $kind, size => $size }                        if $form eq 'scalar';
    return { kind => 'other' }                                     if $form !~ /\A(?:array|pointer|string)\z/;
    my $element = $form eq 'string' ? { kind => 'int', size => 1 } : { kind => $kind, size => $size };
    return { kind => 'pointer', size => 8, passed_as => $form, element => $element };
}

# Whether C reads the same bits that Platypus writes. An integer may differ in its sign, and may
# stand for an address of its size.
sub _agree {
    my ( $declared, $actual ) = @_;
    my @kinds = map { $_->{kind} =~ s/\A(?:uint|bool|pointer)\z/int/r } $declared, $actual;
    return 1 if $kinds[0] eq 'other';
    return 0 if $kinds[0] ne $kinds[1] || ( $declared->{size} // 0 ) != ( $actual->{size} // 0 );
    my ( $ours, $theirs ) = map { $_->{element} } $declared, $actual;
    return !$ours || !$theirs || $theirs->{kind} =~ /void|other/ || $theirs->{size} == 1 || _agree( $ours, $theirs );
}

# One integer type can stand for another, since the value is checked and then passed as C wants it.
sub _are_integers { return $INTEGER{ $_[0]{kind} } && $INTEGER{ $_[1]{kind} } }

sub _as_declared {
    my ( $self, $name, $actual, $what ) = @_;
    my $own      = $BUFFER_TYPE{ $name // q{} };
    my $declared = $own ? { kind => 'pointer', size => 8 } : _declared_type( $self->{ffi}, $name, $what );
    refuse("$what is void; a function with no arguments has args => []") if $declared->{kind} eq 'void';
    if ( $actual && !_are_integers( $declared, $actual ) && !_agree( $declared, $actual ) ) {
        refuse(   "$what is '$name', but in the source that argument of $self->{name} is '"
                . _declaration($actual)
                . q{'. Correct args, or leave it out} );
    }
    my %parameter = ( may_map => 1, element => { kind => 'void' } );
    %parameter = ( %{$actual}, element => $actual->{element} // $parameter{element} ) if $actual;
    @parameter{qw(declared label ffi_type)} = ( $name, $name, $own ? 'opaque' : $name );
    if ($own) {
        $parameter{is_device_ptr} = $name eq 'device_buffer';
        return { %parameter, takes_arrays => 1, wants => $own, accepts => sub { 0 } };
    }
    my %rule = _rule($declared);
    if ( defined $rule{least} && $actual && $INTEGER{ $actual->{kind} } ) {
        $parameter{ffi_type} = $self->_ffi_type( $actual, $what );
        my ( $least, $most ) = _limits($actual);
        %rule = _integer_rule( max( $least, $rule{least} ), $most < $rule{most} ? $most : $rule{most} );
    }
    return { %parameter, %rule };
}

# ---- Types from the prototype ----

sub _declaration { return "$_[0]{text} $_[0]{name}" =~ s/[*][ ](?=\w*\z)/*/r }

sub _ffi_type {
    my ( $self, $type, $what ) = @_;
    my $kind = $type->{kind};
    return 'void'                                                     if $kind eq 'void';
    return $type->{element}{is_char} && $type->{element}{is_const} ? 'string' : 'opaque' if $kind eq 'pointer';
    return ( $kind eq 'int' ? 'sint' : 'uint' ) . 8 * $type->{size} if $INTEGER{$kind} && $type->{size} <= 8;
    my $float = $kind ne 'other' && $FFI_FLOAT{ Devmem::Types::name_of( $kind, $type->{size} ) // q{} };
    return $float || refuse( "$what of $self->{name} is '$type->{text}', which cannot be passed by value; "
            . 'use a pointer, or numbers' );
}

sub _as_written {
    my ( $self, $actual, $what ) = @_;
    my %parameter = ( %{$actual}, label => _declaration($actual), ffi_type => $self->_ffi_type( $actual, $what ) );
    return { %parameter, _rule($actual) } if $actual->{kind} ne 'pointer';

    my @rule = ( wants => 'an ndarray or a Devmem::Buffer', accepts => sub { 0 } );
    if ( $actual->{is_device_ptr} ) {
        my $accepts = sub { _is_address( $_[0] ) && $_[0] >= $LOWEST_ADDRESS };
        @rule = ( wants => 'an ndarray, a Devmem::Buffer or a device address', accepts => $accepts );
    }
    elsif ( $parameter{ffi_type} eq 'string' && $actual->{is_host_only} ) {
        @rule = ( wants => 'a string, an ndarray or a Devmem::Buffer', accepts => sub { defined $_[0] && !ref $_[0] } );
        $parameter{takes_string} = 1;
    }
    return { %parameter, @rule, ffi_type => 'opaque', takes_arrays => 1 };
}

sub _result {
    my ( $self, $returns, $prototype ) = @_;
    if ( !defined $returns ) {
        return $prototype ? $self->_ffi_type( $prototype->{returns}, 'the result' ) : 'void';
    }
    my $declared = _declared_type( $self->{ffi}, $returns, 'returns' );
    return $self->_ffi_type( $prototype->{returns}, 'the result' ) if $prototype && _are_integers( $declared, $prototype->{returns} );
    return $returns if !$prototype || $declared->{kind} eq 'void' || _agree( $declared, $prototype->{returns} );
    return refuse( "returns is '$returns', but in the source $self->{name} returns "
            . "'$prototype->{returns}{text}'. Correct returns, or leave it out" );
}

# `$prototype` is undef if the library was stripped of it.
sub new {
    my ( $class, $name, $prototype, $args, $returns ) = @_;
    my $self   = bless { ffi => FFI::Platypus->new( api => 2 ), name => $name }, $class;
    my @actual = $prototype ? @{ $prototype->{parameters} } : ();
    refuse('args must be a reference to an array of types') if defined $args && ref $args ne 'ARRAY';
    $args //= [] if !$prototype;

    my @parameters =
        $args
        ? map { $self->_as_declared( $args->[$_], $actual[$_], 'entry ' . ( $_ + 1 ) . ' of args' ) } keys @{$args}
        : map { $self->_as_written( $actual[$_], 'argument ' . ( $_ + 1 ) ) } keys @actual;
    if ( $prototype && ( $prototype->{is_variadic} ? @parameters < @actual : @parameters != @actual ) ) {
        refuse( sprintf 'args has %d entries, but the source has %s(%s). Correct args, or leave it out',
            scalar @parameters, $name, join( ', ', map { _declaration($_) } @actual ) || 'void' );
    }
    while ( my ( $index, $parameter ) = each @parameters ) {
        my $element = $parameter->{element} // {};
        $parameter->{index}        = $index;
        $parameter->{is_bool}      = ( $parameter->{kind} // q{} ) eq 'bool';
        $parameter->{element_type} = $element->{size} && Devmem::Types::name_of( @{$element}{qw(kind size)} );
    }
    $self->{parameters} = \@parameters;
    $self->{returns}    = $self->_result( $returns, $prototype );
    $self->{device}     = $prototype && $prototype->{device};
    return $self;
}

# The C function at an address, as a code reference that checks nothing.
sub bare_function {
    my ( $self, $address ) = @_;
    my @types = map { $_->{ffi_type} } @{ $self->{parameters} };
    return $self->{ffi}->function( $address, \@types, $self->{returns} )->sub_ref;
}

# Throws unless a pointer can take elements of this PDL type.
sub check_type {
    my ( $self, $parameter, $type, $what ) = @_;
    my $element = $parameter->{element};
    my $wanted  = $parameter->{element_type};
    return if $element->{kind} eq 'void' || Devmem::Types::plain_name($type) eq ( $wanted // q{} );
    return if $element->{is_char} && $type =~ /\As?byte\z/;
    my $text = $element->{text} =~ s/\Aconst //r;
    refuse( $self->argument_name($parameter) . " points to $text, for which PDL has no type; pass a buffer, which may wrap the ndarray" )
        if !$wanted;
    return refuse( $self->argument_name($parameter)
            . " must have the PDL type $wanted, for C's $text, but is $what of the type $type" );
}

# The same for a buffer or a chunk, which may have no type. Bytes stand for any, and so does `args`.
sub check_stored_type {
    my ( $self, $parameter, $type, $what ) = @_;
    return if ( $type // 'byte' ) eq 'byte' || !$parameter->{element_type} || defined $parameter->{declared};
    return $self->check_type( $parameter, $type, $what );
}

# How messages name an argument.
sub argument_name {
    my ( $self, $parameter ) = @_;
    return sprintf '%s: argument %d (%s)', $self->{name}, $parameter->{index} + 1, $parameter->{label};
}

1;
