package Devmem::Kernel::Signature;

use 5.020;
use warnings;

use FFI::Platypus 2.00;
use Scalar::Util qw(blessed looks_like_number);

use Devmem::Check qw(refuse shown);

our $VERSION = '0.1.0';

sub _is_buffer {
    my ($value) = @_;
    return blessed $value && $value->isa('Devmem::Buffer');
}

# This module's own types: a rule, and the address that C gets. They are two because a kernel that
# took a device address for a host one, or the reverse, would crash.
my %BUFFER_TYPE = (
    buffer => {
        rule    => ['a Devmem::Buffer', sub { _is_buffer($_[0]) && $_[0]->place eq 'host' }],
        address => sub { $_[0]->address },
    },
    device_buffer => {
        rule    => ['a device-only Devmem::Buffer', sub { _is_buffer($_[0]) && $_[0]->place ne 'host' }],
        address => sub { $_[0]->address($_[0]->place) },
    },
);

sub _is_number {
    my ($value) = @_;
    return !ref $value && looks_like_number($value);
}

sub _describe {
    my ($value) = @_;
    return 'a device-only buffer, which has the type device_buffer'
      if _is_buffer($value) && $value->place ne 'host';
    return 'an object of ' . ref $value if blessed $value;
    return ref $value ? 'a reference to ' . ref $value : shown($value);
}

# Each rule is what an argument must be, in words and as a test.
sub _integer_rule {
    my ($bytes, $signed) = @_;
    my $most  = ~0 >> (8 * (length(pack 'J', 0) - $bytes) + ($signed ? 1 : 0));
    my $least = $signed ? -$most - 1 : 0;

    # Just past the 64-bit limits a value is a float that compares equal to them, but has no digits.
    my $test = sub {
        my ($value) = @_;
        return
             _is_number($value)
          && $value == int $value
          && $value >= $least
          && $value <= $most
          && int($value + 0) =~ /\A-?\d+\z/x;
    };
    return ["a whole number from $least to $most", $test];
}

# Platypus itself turns whatever it is given into 0, NULL or the address of a Perl value.
sub _rule {
    my ($meta) = @_;
    my ($kind, $element) = map { $_ // q{} } @{$meta}{qw(type element_type)};

    return ['an array reference', sub { ref $_[0] eq 'ARRAY' }] if $kind eq 'array';
    if ($kind eq 'pointer') {
        my $test = sub { !defined $_[0] || ref($_[0]) =~ /\A(?:SCALAR|ARRAY)\z/x };
        return ['a scalar reference, an array reference or undef', $test];
    }
    return ['a string or undef', sub { !ref $_[0] }] if $kind eq 'string';
    if ($kind eq 'scalar') {
        return _integer_rule($meta->{size}, $meta->{sign}) if $element eq 'int';
        return ['a number', \&_is_number] if $meta->{ffi_type} =~ /\A(?:float|double)\z/x;
        if ($element eq 'opaque') {
            my $is_address = _integer_rule($meta->{size}, 0)->[1];
            return ['an address or undef', sub { !defined $_[0] || $is_address->($_[0]) }];
        }
    }
    return ['a value of that type', sub { !_is_buffer($_[0]) }];
}

sub _meta {
    my ($ffi, $type, $what) = @_;
    local $@ = q{};
    my $meta = defined $type && !ref $type && eval { $ffi->type_meta($type) };
    return $meta || refuse("$what is " . _describe($type) . ', which is not a type');
}

sub new {
    my ($class, $name, $args, $returns) = @_;
    refuse('args must be a reference to an array of types') if ref $args ne 'ARRAY';
    my $ffi = FFI::Platypus->new(api => 2);
    _meta($ffi, $returns, 'returns');

    my (@types, @rules);
    for my $type (@{$args}) {
        push @types, $type;
        if (my $own = $BUFFER_TYPE{ $type // q{} }) {
            push @rules, $own->{rule};
            next;
        }
        my $what = 'entry ' . @types . ' of args';
        my $meta = _meta($ffi, $type, $what);
        refuse("$what is void; a function with no arguments has args => []")
          if $meta->{type} eq 'scalar' && $meta->{element_type} eq 'void';
        push @rules, _rule($meta);
    }
    my %self = (ffi => $ffi, name => $name, types => \@types, rules => \@rules, returns => $returns);
    return bless \%self, $class;
}

sub wrap {
    my ($self, $address) = @_;
    my ($name, $types, $rules) = @{$self}{qw(name types rules)};
    my @buffers  = grep { $BUFFER_TYPE{ $types->[$_] } } 0 .. $#{$types};
    my @c_types  = map  { $BUFFER_TYPE{$_} ? 'opaque' : $_ } @{$types};
    my $function = $self->{ffi}->function($address, \@c_types, $self->{returns})->sub_ref;

    return sub {
        my @given = @_;
        if (@given != @{$types}) {
            refuse(sprintf '%s(%s) takes %d argument%s, but was given %d',
                $name, join(', ', @{$types}), scalar @{$types}, @{$types} == 1 ? q{} : 's',
                scalar @given);
        }
        for my $i (0 .. $#given) {
            next if $rules->[$i][1]->($given[$i]);
            refuse(sprintf '%s: argument %d (%s) must be %s, but is %s',
                $name, $i + 1, $types->[$i], $rules->[$i][0], _describe($given[$i]));
        }

        # @given keeps the buffers alive during the call.
        my @values = @given;
        $values[$_] = $BUFFER_TYPE{ $types->[$_] }{address}->($given[$_]) for @buffers;
        return $function->(@values);
    };
}

1;

__END__

=head1 NAME

Devmem::Kernel::Signature - checks and converts the arguments of a kernel

=head1 DESCRIPTION

This module is internal. L<Devmem::Kernel/ARGUMENT TYPES> has the rules.

=head1 METHODS

=over

=item new($name, \@argument_types, $return_type)

Throws unless all of them are types.

=item wrap($address)

A code reference that checks its arguments and calls the C function at that address.

=back

=cut
