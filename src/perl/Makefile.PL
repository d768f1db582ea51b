use 5.020;
use warnings;

use ExtUtils::MakeMaker 6.64;
use File::Path qw(remove_tree);
use lib 'inc';

my %FFI = ( 'FFI::CheckLib' => '0.25', 'FFI::Platypus' => '2.00' );

my %arguments = (
    NAME             => 'Devmem',
    DISTNAME         => 'Devmem',
    VERSION_FROM     => 'lib/Devmem.pm',
    ABSTRACT_FROM    => 'lib/Devmem.pm',
    AUTHOR           => 'The devmem developers',
    LICENSE          => 'mit',
    MIN_PERL_VERSION => '5.020',
    NORECURS         => 1,
    PREREQ_PM        => {%FFI},
    TEST_REQUIRES    => { 'Test2::V0' => 0 },
    META_MERGE       => {
        'meta-spec' => { version   => 2 },
        no_index    => { directory => [qw(examples libdevmem)] },
        prereqs     => {
            configure => {
                requires => {
                    %FFI,
                    'Alien::Build::MM'    => '2.40',
                    'Capture::Tiny'       => 0,
                    'ExtUtils::MakeMaker' => '6.64',
                    'File::Which'         => 0,
                    'Path::Tiny'          => 0,
                },
            },
            runtime => { suggests => { 'Inline::C' => 0, PDL => '2.081' } },
        },
    },
);

# The tarball has the C source. Alien::Build builds it unless the system has a library that will do.
sub configure_tarball {
    eval { require Alien::Build::MM; Alien::Build::MM->VERSION('2.40') }
        or die "Devmem: installing the tarball needs Alien::Build 2.40 or later, which cpanm would fetch.\n$@";
    require Devmem::Install::Bundled;
    require Devmem::Install::System;

    my $wanted = $ENV{ALIEN_INSTALL_TYPE} || 'default';
    die "Devmem: ALIEN_INSTALL_TYPE is '$wanted', but must be system, share or default.\n"
        if $wanted !~ /\A(?:system|share|default)\z/;
    my ( $library, $why_not ) =
        $wanted eq 'share' ? ( undef, "ALIEN_INSTALL_TYPE is share.\n" ) : Devmem::Install::System::find();
    if ( !$library ) {
        my @faults =
            $wanted eq 'system' ? "ALIEN_INSTALL_TYPE is system.\n" : Devmem::Install::Bundled::faults('libdevmem');
        die "Devmem: cannot use a libdevmem of the system's. $why_not",
            "Devmem: cannot build the bundled one either. @faults"
            if @faults;
    }
    print $library ? "Devmem: using $library\n" : "Devmem: building the bundled libdevmem. $why_not";

    # What an earlier choice built would otherwise count as up to date.
    remove_tree( '_alien', 'blib/lib/auto/share' );
    my $alien = Alien::Build::MM->new;
    $alien->build->install_prop->{system_library} = $library;
    $alien->build->install_prop->{env}{CC} = Devmem::Install::Bundled::compiler();
    %arguments = $alien->mm_args(%arguments);
    delete $arguments{PREREQ_PM}{'Alien::Build'};    # The installed modules do not load it.
    return $alien->mm_postamble;
}

# A checkout installs only the modules, which look for the library each time that they are loaded.
# The tests run before that, from another folder, so they are told where it is.
# A checkout has no MANIFEST, since `make dist` gathers files from the whole project.
sub configure_checkout {
    no warnings 'once';    ## no critic (ProhibitNoWarnings)
    *MY::dist_core = sub { "dist :\n\tsh ../../cmake/package/perl.sh tarball . \$(VERSION)\n" };
    warn "Devmem: ALIEN_INSTALL_TYPE is share, but only the tarball from `make dist` builds the library.\n"
        if ( $ENV{ALIEN_INSTALL_TYPE} // q{} ) eq 'share';

    require Devmem::Install::System;
    my ( $library, $why_not ) = eval { Devmem::Install::System::find() };
    if ( !$library ) {
        warn 'Devmem: the modules will not load until the C library is installed. ', $why_not // $@;
        return q{};
    }
    print "Devmem: using $library\n";
    return 'export DEVMEM_LIBRARY ?= ' . ( $library =~ s/\$/\$\$/gr =~ s/#/\\#/gr ) . "\n";
}

my $postamble = -d 'libdevmem' ? configure_tarball() : configure_checkout();
sub MY::postamble { return $postamble }

WriteMakefile(%arguments);
