package Devmem::Kernel::Directives;

# Learns from a function's preprocessed source where it uses each pointer, and on which device.
# A prototype does not say whether C wants a host address or a device address, or whether the
# function maps the array itself. Private to the distribution.
#
# `describe` adds these to the prototype:
#   device            { parameter => $index } or { number => $id } if its regions name one device,
#                     {} if they use the default device, and undef if there is no telling
# and these to each pointer parameter:
#   is_device_ptr     it is in such a clause, so it takes a device address
#   is_host_only      no target region can reach it
#   maps_itself       the function's own clauses move the array to the device and its results back
#   must_be_entered   a region would certainly use it with no mapping
#   may_map           the function, or code that it calls, may have a map clause for it
#   host_assigns      the function assigns through it outside its regions
#   host_may_assign   the same, or it cannot be ruled out

use 5.020;
use warnings;

use List::Util qw(any first uniq);

our $VERSION = '0.1.0';

my $PARENTHESES = qr/( [(] (?: [^()]++  | (?-1) )*+ [)] )/x;
my $BRACES      = qr/( [{] (?: [^{}]++  | (?-1) )*+ [}] )/x;
my $BRACKETS    = qr/( \[  (?: [^][]++ | (?-1) )*+ \]  )/x;
my $STATEMENT   = qr/
    (?<statement> \s* (?: [#] [^\n]* \n \s* )*
        (?: $BRACES
          | (?: for | while | switch ) \s* $PARENTHESES (?&statement)
          | if \s* $PARENTHESES (?&statement) (?: \s* else \b (?&statement) )?
          | do \b (?&statement) [^;]* ;
          | [^;]* ; ) )/x;

my $DIRECTIVE = qr/^ [ \t]* [#]pragma \s+ omp \s+ target \b/xm;
my $REGION    = qr/$DIRECTIVE (?! \s+ (?: data | enter | exit | update ) \b ) [^\n]* \n $STATEMENT/x;

# Calls that use a pointer on the host, and keep no copy of it.
my $LIBC_CALL = qr/\b (?: mem | str | f?printf | sn?printf | f?puts | fread | fwrite | qsort ) \w* \s* $PARENTHESES/x;

# The bodies of the source's functions by name, without the text of their strings.
sub bodies {
    my ($source) = @_;
    $source =~ s/"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'/0/g;
    my %body_of;
    while ( $source =~ /\b(?<name>\w+) \s* $PARENTHESES \s* (?<body>$BRACES)/gx ) {
        $body_of{ $+{name} } = $+{body};
    }
    return \%body_of;
}

# The text of a function, and of every function of the source that it can call.
sub _reachable {
    my ( $body_of, $name ) = @_;
    my ( %seen, $text );
    my @waiting = ($name);
    while ( defined( my $next = shift @waiting ) ) {
        next if $seen{$next}++;
        $text .= "$body_of->{$next}\n";
        push @waiting, grep { $body_of->{$_} } $body_of->{$next} =~ /(\w+)/g;
    }
    return $text;
}

sub _directives { return join "\n", $_[0] =~ /($DIRECTIVE[^\n]*)/g }

# What stands between the parentheses of each clause of this name.
sub _clauses {
    my ( $directives, $name ) = @_;
    return map { substr $_, 1, -1 } $directives =~ /\b$name\s*$PARENTHESES/g;
}

# By the name of an array, the map types that it is given. A section of no length maps nothing.
sub _map_types {
    my ($directives) = @_;
    my %types_of;
    for my $clause ( _clauses( $directives, 'map' ) ) {
        my $type = $clause =~ s/\A[\w\s,]*?(\w+)\s*:// ? $1 : 'tofrom';
        $clause =~ s/\[[^][]*:\s*0\s*\]//g;
        $clause =~ s/$BRACKETS/[]/g;
        $types_of{$_} .= " $type" for $clause =~ /(\w+)\s*\[\]/g, $clause =~ /[*]\s*(\w+)/g;
    }
    return \%types_of;
}

sub _device {
    my ( $prototype, $body, $reachable ) = @_;
    my $named_in = sub { return map { s/\Adevice_num\s*:|\s+//gr } _clauses( _directives( $_[0] ), 'device' ) };
    my @named    = $named_in->($reachable);
    return if $reachable =~ /\bomp_set_default_device\b/;
    return {} if !@named;
    return    if uniq(@named) > 1;
    return { number => $named[0] } if $named[0] =~ /\A[0-9]+\z/;
    my @parameters = @{ $prototype->{parameters} };
    my $index      = first { $parameters[$_]{name} eq $named[0] && $parameters[$_]{kind} =~ /\Au?int\z/ } keys @parameters;
    return if !defined $index || $body =~ /\b$named[0]\s*(?:[-+*%]?=(?!=)|[+][+]|--)/;
    return { parameter => $index };
}

sub _describe_pointer {
    my ( $pointer, $function ) = @_;
    my $name = qr/(?<![\w.])(?<!->)\Q$pointer->{name}\E\b/;
    my $host = $function->{host};

    # What is left when the plain uses of elements are taken out is passed on, or copied.
    my $element = qr/(?<!&) (?: $name \s* (?: $BRACKETS \s* )+ | $name \s* -> \s* \w+ | (?<![\w)\]]) \s* [*] \s* $name )/x;
    my $escapes = ( $host =~ s/$LIBC_CALL//gr =~ s/$element//gr ) =~ $name;
    my $assigns = $host =~ /$element (?: [.] \w+ )? \s* (?: (?: [-+*\/%&|^] | << | >> )? = (?!=) | [+][+] | -- )/x;

    my $in_region = $function->{regions} =~ $name;
    my $types     = $function->{map_types}{ $pointer->{name} } // q{};
    my $is_const  = $pointer->{element}{is_const};
    my $is_passed = $escapes && $function->{may_offload};
    $pointer->{is_device_ptr} = any { $_ =~ $name } _clauses( $function->{directives}, '(?:is_device_ptr|has_device_addr)' );
    $pointer->{is_host_only}  = !$in_region && !$is_passed && $function->{directives} !~ $name;
    $pointer->{maps_itself}   = $types =~ ( $is_const ? qr/to/ : qr/from/ ) ? 1 : 0;
    $pointer->{may_map}       = $types ne q{} || ( $escapes && $function->{may_map} );
    $pointer->{must_be_entered} = ( $in_region || $is_passed ) && !$pointer->{may_map} && !$function->{is_conditional};
    $pointer->{host_assigns}    = $assigns;
    $pointer->{host_may_assign} = $assigns || $escapes || $function->{is_conditional} || any { $_ =~ $name } $host =~ /($LIBC_CALL)/g;
    return;
}

# `$has_other_code` says that the library also links code whose source is not here.
sub describe {
    my ( $prototype, $name, $body_of, $has_other_code ) = @_;
    my @pointers = grep { $_->{kind} eq 'pointer' } @{ $prototype->{parameters} };
    my $body     = $body_of->{$name};
    if ( !defined $body ) {
        @{$_}{qw(may_map host_may_assign)} = ( 1, 1 ) for @pointers;
        return;
    }
    my $reachable = _reachable( $body_of, $name );
    my $all       = _directives($reachable);
    my $regions   = q{};
    my $host      = $body =~ s/($REGION)/$regions .= "$1\n"; ';'/ger =~ s/^[ \t]*[#][^\n]*//gmr;
    my %function  = (
        host           => $host,
        regions        => $regions,
        directives     => _directives($body),
        map_types      => _map_types( _directives($body) ),
        may_offload    => $has_other_code || length $all,
        may_map        => $has_other_code || scalar %{ _map_types($all) },
        is_conditional => scalar( $all =~ /\bif\s*[(]/ ),
    );
    _describe_pointer( $_, \%function ) for @pointers;
    $prototype->{device} = _device( $prototype, $body, $reachable );
    return;
}

1;
