package Devmem::Compat::InlineFlags;

# Completes the flags of Inline::C builds that use OpenMP. A plain -fopenmp is often not enough for
# kernels: CUDA 13's ptxas, for one, refuses the architecture that GCC 12 compiles for.

use 5.020;
use warnings;

use Config;
use List::Util qw(any pairs);

use Devmem::Compat::Plugins ();

# Inline passes the settings of every build through its method check_config, before it looks for an
# earlier build. The method keeps Inline's own settings, and returns those for the language.
sub install {
    return if !Devmem::Compat::Plugins::load('Inline');
    my $check_config = Inline->can('check_config') or return;
    no warnings qw(once redefine);    ## no critic (ProhibitNoWarnings) the method is wrapped
    *Inline::check_config = sub {
        my ( $build, @given ) = @_;
        my @settings = $build->$check_config(@given);

        # Inline joins the values of a repeated setting, so the script's own have the last word.
        return ( _added_settings( $build, @settings ), @settings );
    };
    return;
}

sub _added_settings {
    my ( $build, @settings ) = @_;

    # A build with a VERSION is part of an installed module, and is not made again.
    return if $build->{API}{language_id} ne 'C' || $build->{CONFIG}{VERSION};
    local $build->{API}{language} = 'C';
    push @settings, $build->with_configs;

    my @compile = _words( \@settings, qw(CC CCFLAGS CCFLAGSEX OPTIMIZE) );
    return if !any { $_ eq '-fopenmp' } @compile;
    my @link = _words( \@settings, qw(LD LDDLFLAGS) );
    return if _is_from_devmem(@link);
    my @offload = grep { /\A-foffload(?:-options)?=/ } @compile, @link;
    my $target  = _target(@offload) // return;

    # The compiler is the last word that is not a flag, as in "ccache gcc -m64".
    my @command  = grep { !/\A-/ } _words( [ CC => $Config{cc}, @settings ], 'CC' );
    my %complete = _inline_config( compiler => $command[-1], target => $target, flags => \@offload )
        or return;

    # Inline builds again only when the source changes. So the source gains a last line that does
    # nothing in C or in XS, but differs for other tools or flags, as inline_config's directory does.
    my ($identity) = $complete{DIRECTORY} =~ /(\w+)\z/;
    $build->{API}{code} .= "\n\n#undef DEVMEM_FLAGS_$identity\n";
    return %complete{qw(OPTIMIZE LDDLFLAGS)};
}

# The words of the named settings, each of which is a string or an array of them.
sub _words {
    my ( $settings, @names ) = @_;
    my %is_wanted = map { $_ => 1 } @names;
    my @values    = map { $_->[1] } grep { $is_wanted{ $_->[0] } } pairs @{$settings};
    require Text::ParseWords;
    return map { Text::ParseWords::shellwords($_) } grep { defined } map { ref eq 'ARRAY' ? @{$_} : $_ } @values;
}

# Whether these link flags came from Devmem::Kernel, which always gives the two that are sought here.
sub _is_from_devmem {
    my @link = @_;
    return ( any { $_ eq '-Wl,-z,nodelete' } @link ) && any { /\A-foffload=\w/ } @link;
}

# The target for inline_config that agrees with the script's offload flags, or undef if they are for
# a GPU other than NVIDIA's. A value that starts with a dash, as in -foffload=-lm, names no target.
sub _target {
    my @flags = @_;
    return if any { /amdgcn|=(?:gfx|fiji)/ } @flags;
    my @named = map { /\A-foffload=(\w[^=]*)/ } @flags;
    return 'auto' if !@named || any { $_ eq 'disable' } @named;
    return        if any { !/\Anvptx(?:-none)?\z/ } @named;
    return 'nvptx-none';
}

# The script's flags may work as they are, so a failure to find others must not stop it.
sub _inline_config {
    my @options = @_;
    local $@ = q{};
    local $SIG{__DIE__} = undef;
    my @settings = eval { require Devmem::Kernel; Devmem::Kernel->inline_config(@options) };
    warn "Devmem::Compat: Inline::C gets only the script's own flags, so its kernels may not run "
        . "on a GPU: @{[ $@ =~ s/\s+\z//r ]}\n"
        if !@settings;
    return @settings;
}

1;
