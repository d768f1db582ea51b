package Devmem::Kernel::Prototypes;

# Reads the prototypes of a compiled kernel library from its debugging information, as readelf
# prints it. The compiler has then resolved every macro and typedef. Private to the distribution.
#
# A prototype is a hash of `parameters`, `returns` and `is_variadic`. A parameter is a type with a
# `name`. A type is a hash:
#   text      as C writes it
#   kind      int, uint, bool, float, complex, pointer, void or other
#   size      in bytes, for a number
#   is_const, is_char
#   element   for a pointer, the type that it points to. For a pointer to rows, that of their elements.

use 5.020;
use warnings;

our $VERSION = '0.2.0';

# By the number of the DWARF encoding.
my %KIND = ( 2 => 'bool', 3 => 'complex', 4 => 'float', 5 => 'int', 6 => 'int', 7 => 'uint', 8 => 'uint' );

my %KEYWORD = ( structure_type => 'struct', union_type => 'union', enumeration_type => 'enum' );

# The entries of the dump by their offsets, each with its tag, its attributes and its children.
sub _entries {
    my ($dump) = @_;
    my ( %entry_at, @open );
    for my $line ( split /\n/, $dump ) {
        if ( my ( $depth, $offset, $tag ) = $line =~ /\A\s*<(\d+)><(\w+)>:.*[(]DW_TAG_(\w+)[)]/ ) {
            my $entry = $entry_at{$offset} = { tag => $tag, children => [] };
            push @{ $open[ $depth - 1 ]{children} }, $entry if $depth;
            splice @open, $depth, scalar @open, $entry;
        }
        elsif ( my ( $attribute, $value ) = $line =~ /\A\s*<\w+>\s+DW_AT_(\w+)\s*:\s*(.*)/ ) {
            $open[-1]{$attribute} = $value =~ s/\A(?:[(][^)]*[)]:?\s*)+//r;    # without its form
        }
    }
    return \%entry_at;
}

# The type that an entry refers to.
sub _type_of {
    my ( $entry_at, $user ) = @_;
    my ($offset) = ( $user->{type} // q{} ) =~ /<0x(\w+)>/ or return { text => 'void', kind => 'void' };
    my $entry = $entry_at->{$offset} // return { text => 'an unknown type', kind => 'other' };
    my ( $tag, $name ) = @{$entry}{qw(tag name)};
    if ( $tag eq 'base_type' ) {
        my $kind = $name =~ /Float128|__float128/ ? undef : $KIND{ $entry->{encoding} =~ s/\D.*//r };
        return { text => $name, kind => $kind // 'other', size => 0 + $entry->{byte_size}, is_char => $name eq 'char' };
    }
    return { text => 'a function', kind => 'other' } if $tag eq 'subroutine_type';

    my $inner = _type_of( $entry_at, $entry );
    if ( $KEYWORD{$tag} ) {
        return { $tag eq 'enumeration_type' ? %{$inner} : ( kind => 'other' ), text => "$KEYWORD{$tag} " . ( $name // '{...}' ) };
    }
    return { text => "$inner->{text} *", kind => 'pointer', size => 8, element => $inner } if $tag eq 'pointer_type';
    return { %{$inner}, text => $name } if $tag eq 'typedef';
    if ( $tag eq 'const_type' && $inner->{kind} ne 'pointer' && !$inner->{is_const} ) {
        return { %{$inner}, text => "const $inner->{text}", is_const => 1 };
    }
    return $inner;    # an array, or a qualifier that changes nothing here
}

sub _prototype {
    my ( $entry_at, $function ) = @_;
    my @children = @{ $function->{children} };
    return {
        returns     => _type_of( $entry_at, $function ),
        is_variadic => scalar( grep { $_->{tag} eq 'unspecified_parameters' } @children ),
        parameters  => [
            map  { +{ %{ _type_of( $entry_at, $_ ) }, name => $_->{name} // q{} } }
            grep { $_->{tag} eq 'formal_parameter' } @children
        ],
    };
}

# The prototypes of the functions that the library defines and exports, by name.
sub from_dump {
    my ($dump) = @_;
    my $entry_at = _entries($dump);
    return {
        map  { $_->{name} => _prototype( $entry_at, $_ ) }
        grep { $_->{tag} eq 'subprogram' && $_->{name} && $_->{external} && !$_->{declaration} } values %{$entry_at}
    };
}

1;
