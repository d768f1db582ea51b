package Devmem::Check;

# Argument checks. Perl would turn 1.7 into 1, and "gpu" into 0. Private to the distribution.

use 5.020;
use warnings;

use Devmem::FFI  qw(:all);
use Exporter     qw(import);
use Scalar::Util qw(looks_like_number);

our $VERSION   = '0.2.0';
our @EXPORT_OK = qw(
    whole byte_size byte_limit byte_rate host_memory timeout device_id place_id options shown
    refuse bytes_of PLACE_HOST access_mode shown_ndarray name_bytes direction_of DIRECTIONS
    EXACT_FLOAT_MAX READ WRITE READ_WRITE
);

use constant { INT_MAX => 2**31 - 1, EXACT_FLOAT_MAX => 2**53, PLACE_HOST => -2**31 };
use constant { NO_LIMIT => ~0, FOREVER => 9**9**9 };
use constant { READ => 1, WRITE => 2, READ_WRITE => 3 };    # the bits of devmem_access_mode
use constant SC_PHYS_PAGES => 85;    # from <unistd.h>; POSIX.pm lacks it
use constant DIRECTIONS => ( to => 1, from => 2, tofrom => 3, alloc => 4, release => 5, delete => 6 );

sub refuse { Devmem::Error->throw( ARGUMENT => $_[0] ) }

sub shown {
    my ($value) = @_;
    return 'undef' if !defined $value;
    return length $value > 60 ? q{'} . substr( $value, 0, 60 ) . q{...'} : "'$value'";
}

# An ndarray's type and dims, such as "float [3,2]".
sub shown_ndarray { return $_[0]->type . ' [' . join( q{,}, $_[0]->dims ) . ']' }

sub _is_whole {
    my ($value) = @_;
    my $text = "$value";
    if ( $text =~ /\A[0-9]+\z/ ) {    # a float prints only 15 digits, so its value is checked too
        return ref $value || length $text < 16
            ? length $text < 16 && $value == int $value
            : $text <= ~0 && ( $text + 0 ) eq $text;
    }
    return looks_like_number($text) && $text >= 0 && $text <= EXACT_FLOAT_MAX && $value == int $value;
}

sub whole {
    my ( $value, $what ) = @_;
    return ref $value ? 0 + "$value" : int $value if defined $value && _is_whole($value);
    return refuse( "$what must be a whole number from 0 up, not " . shown($value) );
}

sub host_memory {
    require POSIX;
    return POSIX::sysconf(SC_PHYS_PAGES) * POSIX::sysconf( POSIX::_SC_PAGESIZE() );
}

# The bytes in a text such as '512M', or undef.
sub _parse_size {
    my ($text) = @_;
    my $bytes = 0;
    return $text =~ /\0/ || devmem_parse_size( "$text", \$bytes ) ? undef : $bytes;
}

sub _is_off { return !defined $_[0] || $_[0] =~ /\A\s*(?:off|no|n|false|disabled|none|unlimited)\s*\z/aai }

# A number of bytes, a size with a unit, such as '512M', or a percentage. The function `$total`
# returns the bytes in 100%, or undef if they are unknown.
sub byte_size {
    my ( $value, $what, $total ) = @_;
    return whole( $value, $what ) if !defined $value || looks_like_number($value);
    my ($percent) = $value =~ /\A\s*([0-9.e+]+)\s*%\s*\z/aai;
    if ( looks_like_number($percent) && $percent <= 100 ) {
        my $bytes = $total->()
            // refuse("$what cannot be a percentage, because the device does not report how much memory it has");
        return int( $bytes * $percent / 100 );
    }
    my $accepted = q{a size, such as 65536, '512M' or '1.5 GiB', or a percentage up to '100%'};
    return _parse_size($value) // refuse( "$what must be $accepted, not " . shown($value) );
}

# The same, or undef or 'off' for no limit.
sub byte_limit {
    my ( $value, @rest ) = @_;
    return _is_off($value) ? NO_LIMIT : byte_size( $value, @rest );
}

# Bytes a second, or 0 for no limit. A capital and a small 'b', as in '100Gb/s', is how bits are written.
sub byte_rate {
    my ( $value, $what ) = @_;
    return whole( $value, $what ) if !defined $value || looks_like_number($value);
    return 0                      if _is_off($value);
    my $bytes = $value =~ m{[KMGT].*b\s*/}s ? undef : _parse_size( $value =~ s{/\s*s(?:ec)?\s*\z}{}aair );
    return $bytes
        // refuse( "$what must be bytes (not bits) a second, such as '12GB/s', or 'off', not " . shown($value) );
}

# The seconds that the arguments of a wait allow.
sub timeout {
    my ( $seconds, @rest ) = @_;
    refuse('wait takes at most a number of seconds') if @rest;
    return FOREVER      if !defined $seconds;
    return 0 + $seconds if looks_like_number($seconds) && $seconds >= 0;
    return refuse( 'the timeout must be a number of seconds from 0 up, not ' . shown($seconds) );
}

# Whole numbers go on to the library, which knows whether they are devices.
sub device_id {
    my ($value) = @_;
    return 0 + "$value" if defined $value && $value =~ /\A-?[0-9]{1,10}\z/ && abs "$value" <= INT_MAX;
    my $last  = checked( \&devmem_device_count ) - 1;
    my $valid = $last ? "the valid ids are 0 to $last" : 'the only valid id is 0';
    Devmem::Error->throw( NO_DEVICE => 'there is no device ' . shown($value) . "; $valid" );
}

sub place_id {
    my ($value) = @_;
    return defined $value && lc $value eq 'host' ? PLACE_HOST : device_id($value);
}

sub direction_of {
    my ($name) = @_;
    state $directions = { (DIRECTIONS) };
    return $directions->{ lc( $name // q{} ) } // Devmem::Error->throw( DIRECTION => shown($name)
            . ' is no direction; they are to, from, tofrom, alloc, release and delete' );
}

sub access_mode {
    my ($name) = @_;
    state $modes = { read => READ, write => WRITE, read_write => READ_WRITE };
    return $modes->{ lc( $name // q{} ) }
        // refuse( shown($name) . ' is no mode; they are read, write and read_write' );
}

# A buffer's name, as C takes it.
sub name_bytes {
    my ($name) = @_;
    $name = defined $name ? "$name" : q{};
    refuse('a name cannot hold a NUL character') if $name =~ /\0/;
    utf8::encode($name);
    return $name;
}

sub options {
    my ( $what, $pairs, @allowed ) = @_;
    return if !@{$pairs};
    my $choices = @allowed ? 'the options are ' . join( ', ', @allowed ) : 'it takes none';
    refuse("$what takes options as name => value pairs; $choices") if @{$pairs} % 2;
    for my $index ( grep { $_ % 2 == 0 } 0 .. $#{$pairs} ) {
        my $name = $pairs->[$index];
        next if defined $name && grep { $_ eq $name } @allowed;
        refuse( "$what has no option " . shown($name) . "; $choices" );
    }
    return @{$pairs};
}

# A reference to the bytes of the string that `$string` refers to; copies only if it must.
sub bytes_of {
    my ( $string, $what ) = @_;
    if ( !defined ${$string} || ref ${$string} || ref $string eq 'GLOB' ) {
        refuse( "$what must be a string of bytes, not " . shown( ${$string} ) );
    }
    my $bytes = ${$string};    # shares its storage, where Perl can
    utf8::downgrade( $bytes, 1 ) or refuse("$what has characters above 255; encode it first");
    Internals::SvREADONLY( $bytes, 1 );    # or asking for its address would end the sharing
    return \$bytes;
}

1;
