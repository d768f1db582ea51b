package Devmem::Kernel::Directives;

# Learns from a function's preprocessed source where it uses each pointer, and on which device.
# A prototype does not say whether C wants a host address or a device address, or whether the
# function maps the array itself. A pointer is followed into local copies of it, and into the
# source's other functions. Private to the distribution.
#
# `describe` adds this to the prototype:
#   device            { parameter => $index } or { number => $id } if its regions name one device,
#                     {} if they use the default device, and undef if there is no telling
# and these to each pointer parameter:
#   is_device_ptr     it takes a device address
#   is_host_only      no target region can reach it
#   maps_itself       the function's own clauses move the array to the device and its results back
#   may_map           the function, or code that it calls, may have a map clause for it
#   must_be_entered   a region would certainly use it with no mapping
#   is_read_on_host   host code may read it too
#   may_stay_on_host  a region that writes it may run on the host, or the host handles its own copy
#   is_followed       every use of it has been found
#   conflict          why the host's uses and the regions' cannot both be right, if they cannot

use 5.020;
use warnings;

use List::Util qw(any first min uniq);

use Devmem::Kernel::Source qw(
    $BRACKETS $DATA_REGION $LOOP $PARENTHESES $REGION calls_in clauses directives_in map_types reachable
);

our $VERSION = '0.2.0';

# Functions that use a pointer on the host and keep no copy of it. A 1 means that the first is written.
my %LIBC_WRITES = (
    ( map { $_ => 1 } qw(bzero fread memcpy memmove memset qsort snprintf sprintf strcat strcpy strncpy) ),
    ( map { $_ => 0 } qw(atof atoi fopen fprintf fputs fwrite memchr memcmp printf puts strchr strcmp strlen strncmp) ),
);

# What stands for a region in the code that the host runs.
my $MARK = '@;';

# ---- One pointer in one function ----

sub _pattern_of { return qr/(?<![\w.])(?<!->)(?:@{[ join q{|}, map {quotemeta} @_ ]})\b/ }

# A use of one of the pointer's elements, as opposed to a use of its address.
sub _element_of {
    my ($names) = @_;
    my $indexed = qr/$names \s* (?: (?: $BRACKETS \s* )+ | -> \s* \w+ )/x;
    my $step    = qr/(?: \s* (?: [+][+] | -- ) \s* )?+/x;

    # After any other word, a star declares a pointer or multiplies.
    my $star    = qr/(?: \A | [^\w\]\s] | \b (?: return | else | do ) ) \s* \K [*] \s*/x;
    my $starred = qr/$star (?: $step $names (?! \s* \[ ) $step | (?= [(] \s* $names \s* [-+)] ) $PARENTHESES )/x;
    return qr/(?: (?<![^&]&) (?<!\A&) $indexed | $starred ) (?: \s* [.] \w+ )*/x;
}

sub _assigns {
    my ( $code, $element ) = @_;
    return $code =~ /$element [\s)]* (?: (?: [-+*\/%&|^] | << | >> )? = (?!=) | [+][+] | -- )/x
        || any { $code =~ /(?: [+][+] | -- ) [\s(]* \Q$_\E/x } _matches( $code, $element );
}

sub _matches {
    my ( $code, $pattern ) = @_;
    my @found;
    push @found, substr $code, $-[0], $+[0] - $-[0] while $code =~ /$pattern/g;
    return @found;
}

sub _has_address {
    my ( $code, $names ) = @_;
    return $code =~ s/${\ _element_of($names) }//gr =~ $names;
}

# The pattern of a pointer's name, and of the names of the local pointers that are set from it.
sub _with_copies {
    my ( $function, $name ) = @_;
    my %is_pointer = map { $_ => 1 } "$function->{heading} $function->{body}" =~ /[*] (?: \s | const\b | \w*restrict\w* )* (\w+) \s* [)]? \s* [=,;)\[]/gx;
    my @settings;
    while ( $function->{body} =~ /(?<![.>]) \b (\w+) \s* (?: [)] \s* \[ [^]]* \] \s* )? = (?!=) (?= ( (?: [^;,()] | $PARENTHESES )* ) )/gx ) {
        push @settings, [ $1, $2 ] if $is_pointer{$1};
    }
    my @names = ($name);
    while (1) {
        my $names = _pattern_of(@names);
        my @all   = uniq @names, map { $_->[0] } grep { _has_address( $_->[1], $names ) } @settings;
        return $names if @all == @names;
        @names = @all;
    }
    return;
}

# The code that the host runs, with a mark in place of each region.
sub _host_code { return $_[0] =~ s/$REGION/$MARK/gr =~ s/^[ \t]*[#][^\n]*//gmr }

# Where the host's code may first come after a region: behind the first, at a loop round one, or at
# a label.
sub _start_of_late_code {
    my ( $function_of, $host ) = @_;
    my @launches = grep { $function_of->{ $_->{name} } && reachable( $function_of, $_->{name} ) =~ $REGION } calls_in($host);
    my @ends     = map  { $_->{end} } @launches;
    push @ends, $+[0] while $host =~ /$MARK/g;
    my @starts = ( @ends, @ends && $host =~ /\bgoto\b/ && $host =~ /[;{}]\s*\w+\s*:/ ? $-[0] : () );
    while ( $host =~ /$LOOP/g ) {
        my ( $start, $end ) = ( $-[0], $+[0] );
        push @starts, $start if any { $start < $_ && $_ <= $end } @ends;
    }
    return min @starts, length $host;
}

sub _note_directives {
    my ( $facts, $body, $names ) = @_;
    my $directives = directives_in($body);
    my $is_in      = sub { any { $_ =~ $names } clauses( $directives, $_[0] ) };
    $facts->{"map_$_"} = 1 for map_types( $directives, $names );
    $facts->{entered}    ||= map_types( join( "\n", $directives =~ /^(.*\benter\s+data\b.*)/gm ), $names );
    $facts->{device_ptr} ||= $is_in->('is_device_ptr|has_device_addr');
    $facts->{translated} ||= $is_in->('use_device_ptr|use_device_addr');
    $facts->{"update_$_"} ||= $is_in->($_) for qw(to from);
    $facts->{in_directive} ||= $directives =~ $names;

    my $element = _element_of($names);
    for my $region ( grep { $_ =~ $names } _matches( $body, $REGION ) ) {
        my ( $directive, $code ) = split /\n/, $region, 2;
        $facts->{in_region} = 1;
        $facts->{region_writes} ||= _assigns( $code, $element ) || _has_address( $code, $names );
        $facts->{conditional}   ||= any { !/\A\s*(?:parallel|simd)\s*:/ } clauses( $directive, 'if' );
    }
    return;
}

# The body without the regions and data regions that map the array.
sub _unmapped_code {
    my ( $body, $names ) = @_;
    for my $construct ( $DATA_REGION, $REGION ) {
        $body =~ s/($construct)/my $text = $1; map_types( $text =~ s{\n.*}{}sr, $names ) ? ';' : $text/ge;
    }
    return $body;
}

# Adds what a function does with one of its pointers to `$facts`. `$is_late` says that a region may
# have run before the call, and `$is_mapped` that the caller has mapped the array.
sub _follow {
    my ( $facts, $function_of, $callee, $name, $is_late, $is_mapped ) = @_;
    return if $facts->{visited}{"$callee $name $is_late $is_mapped"}++;
    my $function = $function_of->{$callee};
    my $names    = _with_copies( $function, $name );
    my $element  = _element_of($names);
    my $unmapped = $is_mapped ? q{} : _unmapped_code( $function->{body}, $names );
    _note_directives( $facts, $function->{body}, $names );
    $facts->{unmapped} ||= any { $_ =~ $names } _matches( $unmapped, $REGION );

    my $host = _host_code( $function->{body} );
    my $late = $is_late ? 0 : _start_of_late_code( $function_of, $host );
    $facts->{host_reads}  ||= $host =~ $element;
    $facts->{late_reads}  ||= substr( $host, $late ) =~ $element;
    $facts->{host_writes} ||= _assigns( $host, $element );

    my $rest = $host;
    for my $call ( calls_in($host) ) {
        my $other = $function_of->{ $call->{name} };
        next if !$other && !exists $LIBC_WRITES{ $call->{name} };
        my $text = substr $host, $call->{start}, $call->{end} - $call->{start};
        for my $index ( grep { _has_address( $call->{arguments}[$_], $names ) } keys @{ $call->{arguments} } ) {
            my $is_after = $call->{start} >= $late ? 1 : 0;
            if ($other) {
                my $is_inside = index( _host_code($unmapped), $text ) < 0 ? 1 : 0;
                _follow( $facts, $function_of, $call->{name}, $other->{names}[$index] || next, $is_after, $is_inside );
                next;
            }
            $facts->{host_reads} = 1;
            $facts->{late_reads}  ||= $is_after;
            $facts->{host_writes} ||= $index == 0 && $LIBC_WRITES{ $call->{name} };
        }
        substr $rest, $call->{start}, length $text, q{ } x length $text;
    }

    # An address that is not just tested, or copied to a local pointer, goes where it cannot be followed.
    $rest =~ s/$names \s* (?: [)] \s* $BRACKETS \s* )? [-+]? = (?!=) (?: [^;,()] | $PARENTHESES )*//gx;
    $rest =~ s/(?: ! | [=!]= | && | [|][|] | \bif \s* [(] | [*] ) \s* $names (?! \s* (?: \[ | -> ) )//gx;
    $rest =~ s/$names \s* (?: [=!]= | && | [|][|] | [?] )//gx;
    $facts->{escapes} ||= _has_address( $rest, $names );
    return;
}

# ---- Conclusions ----

sub _conflict {
    my ($facts) = @_;
    return if !$facts->{in_region};
    return 'is written outside the target regions, which would not see that' if $facts->{host_writes} && !$facts->{update_to};
    return 'is read on the host after a target region has written it'
        if $facts->{late_reads} && $facts->{region_writes} && !$facts->{update_from};
    return;
}

sub _describe_pointer {
    my ( $pointer, $facts, $may_offload, $may_map ) = @_;
    my $is_const   = $pointer->{element}{is_const};
    my $is_passed  = $facts->{escapes} && $may_offload;
    my $is_covered = !$facts->{unmapped} || $facts->{entered};
    my $is_moved   = $facts->{map_tofrom} || $facts->{ $is_const || !$facts->{region_writes} ? 'map_to' : 'map_from' };
    $pointer->{is_device_ptr}   = $facts->{device_ptr} && !$facts->{translated};
    $pointer->{is_host_only}    = !$facts->{in_region} && !$facts->{in_directive} && !$is_passed;
    $pointer->{maps_itself}     = $is_covered && $is_moved && !$pointer->{is_device_ptr};
    $pointer->{may_map}         = $is_covered && ( any { /\Amap_/ } keys %{$facts} ) || $is_passed && $may_map;
    $pointer->{must_be_entered} = ( !$is_covered || $facts->{translated} ) && !$pointer->{may_map} && !$facts->{conditional};
    $pointer->{is_read_on_host} = $facts->{host_reads} || $facts->{conditional};
    $pointer->{is_followed}     = !$facts->{escapes} && !$facts->{conditional};
    $pointer->{conflict}        = _conflict($facts);
    $pointer->{may_stay_on_host} = !$is_const && ( $facts->{conditional} || $pointer->{maps_itself} && $facts->{host_reads} );
    return;
}

sub _device {
    my ( $prototype, $body, $reachable ) = @_;
    my @named = uniq map { s/\Adevice_num\s*:|\s+//gr } clauses( directives_in($reachable), 'device' );
    return if @named > 1 || $reachable =~ /\bomp_set_default_device\b/;
    return {} if !@named;
    return { number => $named[0] } if $named[0] =~ /\A[0-9]+\z/;
    my @parameters = @{ $prototype->{parameters} };
    my $index = first { $parameters[$_]{name} eq $named[0] && $parameters[$_]{kind} =~ /\Au?int\z/ } keys @parameters;
    return if !defined $index || $body =~ /\b$named[0]\s*(?:[-+*%]?=(?!=)|[+][+]|--)/;
    return { parameter => $index };
}

# `$has_other_code` says that the library also links code whose source is not here.
sub describe {
    my ( $prototype, $name, $function_of, $has_other_code ) = @_;
    my @pointers = grep { $_->{kind} eq 'pointer' } @{ $prototype->{parameters} };
    if ( !$function_of->{$name} ) {
        $_->{may_map} = 1 for @pointers;
        return;
    }
    my $reachable   = reachable( $function_of, $name );
    my $directives  = directives_in($reachable);
    my $may_offload = $has_other_code || length $directives;
    my $may_map     = $has_other_code || map_types( $directives, qr/\w+/ );
    for my $pointer (@pointers) {
        my %facts;
        _follow( \%facts, $function_of, $name, $pointer->{name}, 0, 0 ) if length $pointer->{name};
        _describe_pointer( $pointer, \%facts, $may_offload, $may_map );
    }
    $prototype->{device} = _device( $prototype, $function_of->{$name}{body}, $reachable );
    return;
}

1;
