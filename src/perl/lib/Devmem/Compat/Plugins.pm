package Devmem::Compat::Plugins;

# Finds other people's modules in the Task::MemManager namespace, and supplies ours without files.

use 5.020;
use warnings;

use Symbol qw(qualify_to_ref);

use Devmem::Compat::Report qw(caution);

sub file_of {
    my ($package) = @_;
    return "$package.pm" =~ s{::}{/}gr;
}

# Whether $name can be the end of a package name, and so of a path.
sub is_name {
    my ($name) = @_;
    return defined $name && $name =~ /\A\w+(?:::\w+)*\z/a;
}

# Whether $package has a file, which is then loaded. Dies if that file does not compile.
sub load {
    my ($package) = @_;
    my $file = file_of($package);
    local $@ = q{};
    local $SIG{__DIE__} = undef;
    return 1 if eval { require $file; 1 };
    return 0 if $@ =~ /\ACan't locate \Q$file\E in \@INC/;
    die $@;
}

# Those of the named functions that $package has, by name.
sub functions {
    my ( $package, @names ) = @_;
    return { map { $_ => $package->can($_) } grep { $package->can($_) } @names };
}

# The functions of an allocator or a view, or nothing if it is unusable. Only a module that exists
# draws a warning.
sub protocol {
    my ( $package, $required, @optional ) = @_;
    local $@ = q{};
    my $has_file = eval { load($package) };
    return caution("$package is not used, since it does not load: $@") if !defined $has_file;

    my $functions = functions( $package, @{$required}, @optional );
    my @missing   = grep { !$functions->{$_} } @{$required};
    return $functions if !@missing;
    return            if !$has_file && !%{$functions};
    return caution( "$package is not used, since it lacks " . join ' and ', @missing );
}

# Fills $package with functions and references to variables, and marks it as loaded, so that
# `require` never looks for a file.
sub provide {
    my ( $package, %symbols ) = @_;
    *{ qualify_to_ref( $_, $package ) } = $symbols{$_} for keys %symbols;
    $INC{ file_of($package) } = __FILE__;    ## no critic (RequireLocalizedPunctuationVars)
    return;
}

1;
