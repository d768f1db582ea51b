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
    PREREQ_PM        => { %FFI, 'List::Util' => '1.45' },    # for uniq, which Perl 5.20's own lacks
    TEST_REQUIRES    => { 'Test2::V0' => 0 },
    META_MERGE       => {
        'meta-spec' => { version   => 2 },
        no_index    => { directory => [qw(examples libdevmem)] },
        prereqs     => {
            configure => { requires => { %FFI, 'ExtUtils::MakeMaker' => '6.64' } },
            runtime   => { suggests => { 'Inline::C' => 0, PDL => '2.081' } },
        },
    },
);

# The tarball has the C source, which `make` builds unless the system has a library that will do.
sub configure_tarball {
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

    $arguments{BUILD_REQUIRES} = { Devmem::Install::Bundled::prerequisites() } if !$library;
    $arguments{clean}          = { FILES => '_build' };

    # What an earlier choice built would otherwise count as up to date.
    remove_tree( '_build', 'blib' );
    return share_rules($library);
}

sub quoted { my ($text) = @_; return MM->quote_literal( $text, { allow_variables => 0 } ) }

# The rules that fill the share folder. The record is written last, so a failed build is tried again.
# A file in INST_ARCHAUTODIR has `make install` put the modules and the share folder together in the
# tree for this architecture. CC and LDFLAGS are spelled out, as the Makefile sets them to Perl's own.
sub share_rules {
    my ($library) = @_;
    my $build = q{};
    if ( !$library ) {
        $library = 'lib/libdevmem.so.0';
        $build   = sprintf "\tCC=%s LDFLAGS=%s \$(FULLPERLRUN) -Iinc -MDevmem::Install::Bundled -e %s %s\n",
            map( { quoted($_) } Devmem::Install::Bundled::compiler(), $ENV{LDFLAGS} // q{} ),
            q{'Devmem::Install::Bundled::build(@ARGV)'}, 'libdevmem _build "$(DEVMEM_SHARE)"';
    }
    return <<'MAKE' . $build . "\tprintf %s " . quoted($library) . qq{ >"\$@"\n};
DEVMEM_SHARE = $(INST_LIB)/auto/share/dist/Devmem

pure_all :: $(DEVMEM_SHARE)/library-path

$(DEVMEM_SHARE)/library-path :
	$(NOECHO) $(MKPATH) "$(DEVMEM_SHARE)" "$(INST_ARCHAUTODIR)"
	$(NOECHO) $(ECHO) "The files of this architecture are in auto/share/dist/Devmem." >"$(INST_ARCHAUTODIR)/Devmem.txt"
MAKE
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
