package Devmem::Kernel::Source;

# Finds the parts of preprocessed C that Devmem::Kernel::Directives asks about: functions, target
# regions, clauses and calls. Private to the distribution.

use 5.020;
use warnings;

use Exporter qw(import);

our $VERSION   = '0.2.0';
our @EXPORT_OK = qw(
    $BRACKETS $DATA_REGION $LOOP $PARENTHESES $REGION
    calls_in clauses directives_in functions_in map_types reachable
);

## no critic (ProhibitPackageVars) they are exported patterns
our $PARENTHESES = qr/( [(] (?: [^()]++ | (?-1) )*+ [)] )/x;
our $BRACKETS    = qr/( \[  (?: [^][]++ | (?-1) )*+ \]  )/x;
my $BRACES    = qr/( [{] (?: [^{}]++ | (?-1) )*+ [}] )/x;
my $STATEMENT = qr/
    (?<statement> \s* (?: [#] [^\n]* \n \s* )*
        (?: $BRACES
          | (?: for | while | switch ) \s* $PARENTHESES (?&statement)
          | if \s* $PARENTHESES (?&statement) (?: \s* else \b (?&statement) )?
          | do \b (?&statement) [^;]* ;
          | [^;]* ; ) )/x;
my $DIRECTIVE = qr/^ [ \t]* [#]pragma \s+ omp \s+ target \b/xm;

our $REGION      = qr/$DIRECTIVE (?! \s+ (?: data | enter | exit | update ) \b ) [^\n]* \n $STATEMENT/x;
our $DATA_REGION = qr/$DIRECTIVE \s+ data \b [^\n]* \n $STATEMENT/x;
our $LOOP        = qr/\b (?= (?: for | while | do ) \b ) $STATEMENT/x;
## use critic

# The items of a list in parentheses, such as a call's arguments.
sub _items {
    my ($list) = @_;
    my @items = (q{});
    for my $piece ( substr( $list, 1, -1 ) =~ /( [(] (?: [^()]++ | (?1) )*+ [)] | [^(,]+ | , )/gx ) {
        $piece eq q{,} ? push @items, q{} : ( $items[-1] .= $piece );
    }
    return @items;
}

# Takes out what would hide a use of an element, or look like one: casts to pointer types, the
# parentheses that those leave round a name, and the stars of a declaration's later pointers.
sub _plain_body {
    my ($body) = @_;
    $body =~ s/[(] [\w\s]+ (?: [*] \s* (?: const | \w*restrict\w* )? \s* )+ [)]/ /gx;
    $body =~ s/(?<![\w\]]) [(] \s* (\w+) \s* [)] (?= \s* (?: \[ | -> ) )/ $1/gx;
    my $declaration = qr/(?<=[;{}(\n]) \s* (?! (?: return | else | do ) \b ) (?: \w+ [\s*]+ )+ \w+ \s* [=,\[] [^;]*/x;
    $body =~ s/($declaration)/my $text = $1; $text =~ s{,[\s*]*[*](?=[\s\w]+(?:=(?!=)|\z))}{, type *}gr/ge;
    return $body;
}

# The source's functions by name. Each has its `body`, without strings or sizeof, the `heading` that
# declares its parameters, and their `names`.
sub functions_in {
    my ($source) = @_;
    $source =~ s/"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'/0/g;
    $source =~ s/\bsizeof \s* (?: $PARENTHESES | [*\s]* \w+ (?: \s* $BRACKETS )* )/1/gx;
    my %function_of;
    while ( $source =~ /\b(?<name>\w+) \s* (?<heading>$PARENTHESES) \s* (?<body>$BRACES)/gx ) {
        my ( $name, $heading, $body ) = @+{qw(name heading body)};
        my @names = map { s/$BRACKETS//gr =~ /(\w+)\W*\z/ ? $1 : q{} } _items($heading);
        $function_of{$name} = { heading => $heading, body => _plain_body($body), names => \@names };
    }
    return \%function_of;
}

# The text of a function, and of every function of the source that it can call.
sub reachable {
    my ( $function_of, $name ) = @_;
    my ( %seen, $text );
    my @waiting = ($name);
    while ( defined( my $next = shift @waiting ) ) {
        next if $seen{$next}++;
        $text .= "$function_of->{$next}{body}\n";
        push @waiting, grep { $function_of->{$_} } $function_of->{$next}{body} =~ /(\w+)/g;
    }
    return $text;
}

# The calls in some code, those inside others' arguments too. Each has the function's `name`, its
# `arguments`, and its `start` and `end` in the code.
sub calls_in {
    my ($code) = @_;
    my @calls;
    while ( $code =~ /\b(\w+) (?= \s* $PARENTHESES )/gx ) {
        my %call = ( name => $1, start => $-[1], end => $+[2] );
        my $list = $2;
        push @calls, { %call, arguments => [ _items($list) ] };
    }
    return @calls;
}

# The target directives of some code, one on each line.
sub directives_in { return join "\n", $_[0] =~ /($DIRECTIVE[^\n]*)/g }

# What stands between the parentheses of each clause whose name matches.
sub clauses {
    my ( $directives, $name ) = @_;
    return map { substr $_, 1, -1 } $directives =~ /\b(?:$name)\s*$PARENTHESES/g;
}

# The map types that these directives give to an array of one of these names. A section of no length
# maps nothing.
sub map_types {
    my ( $directives, $names ) = @_;
    my @types;
    for my $clause ( clauses( $directives, 'map' ) ) {
        my $type = $clause =~ s/\A[\w\s,]*?(\w+)\s*:// ? $1 : 'tofrom';
        $clause =~ s/\[[^][]*:\s*0\s*\]//g;
        $clause =~ s/$BRACKETS/[]/g;
        push @types, $type if $clause =~ /$names\s*\[\]|[*]\s*$names/;
    }
    return @types;
}

1;
