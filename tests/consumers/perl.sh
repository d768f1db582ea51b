#!/bin/sh
# The Perl distribution, packed, unpacked and installed as its users would.
# shellcheck disable=SC2030,SC2031 # a variable that is set in a subshell is meant to end with it
# shellcheck source=tests/consumers/common.sh
. "$(dirname "$0")/common.sh"

unset DEVMEM_LIBRARY PERL5LIB PERL_MM_OPT PERL_CPANM_OPT PKG_CONFIG_PATH LD_LIBRARY_PATH \
    ALIEN_INSTALL_TYPE ALIEN_INSTALL_NETWORK

name=Devmem-$VERSION
# What the case "tarball" leaves.
tarball=$SCRATCH_DIR/perl.tarball/$name.tar.gz
# One of these loads Devmem with an empty PATH, and so without pkg-config.
some_tests='t/process.t t/device.t'
archname=$(perl -MConfig -e 'print $Config{archname}')

need_modules() {
    need make
    for module in 'FFI::Platypus 2' FFI::CheckLib Test2::V0; do
        perl -e "use $module ()" 2>/dev/null || skip "$module is not installed"
    done
}

need_no_system_library() {
    if perl -I "$SOURCE_DIR/src/perl/lib" -MDevmem::Library -e 'Devmem::Library::find()' 2>/dev/null; then
        skip "this machine has devmem installed"
    fi
}

# cpanm_installs FOLDER TEST_FILES: with an empty mirror, so that nothing is fetched.
cpanm_installs() {
    need cpanm
    need_modules
    succeeds env PERL_CPANM_HOME="$PWD/cpanm" cpanm --verbose --mirror "file://$PWD/no-mirror" \
        --mirror-only --local-lib "$1" --test-args "TEST_FILES='$2'" "$tarball"
    log_has 'Result: PASS'
    rm -rf cpanm
}

# loads_from MODULES FOLDER: Devmem loads a library under the folder, and its emulator works.
loads_from() {
    # shellcheck disable=SC2016 # Perl's own variables
    succeeds perl -I "$1" -MDevmem=emulate,1 -e 'index( Devmem->library_path, shift ) == 0 or die;
        my $b = Devmem::Buffer->from_bytes("a")->enter("to");
        $b->write( 0, "b" )->exit("from")->read eq "a" or die' "$(realpath "$2")"
}

enter_tarball() {
    need_modules
    need_no_system_library
    tar xzf "$tarball"
    cd "$name"
}

# stops_configuring PATTERN [NAME=VALUE...]
stops_configuring() {
    pattern=$1
    shift
    rm -f Makefile
    refuses env "$@" perl Makefile.PL INSTALL_BASE="$PWD/modules"
    log_has "$pattern"
    [ ! -e Makefile ] || fail "a Makefile was written"
}

test_tarball() {
    need_modules
    # What a build and an editor leave behind must stay out.
    mkdir checkout
    for entry in CMakeLists.txt LICENSE cmake docs include src; do
        cp -R "$SOURCE_DIR/$entry" checkout
    done
    (cd checkout/src/perl && touch lib/Devmem.pm~ t/.a.swp ../base/a.o &&
        succeeds perl Makefile.PL && succeeds make dist)
    mv "checkout/src/perl/$name.tar.gz" .

    tar xzf "$tarball"
    (cd "$name" && find . -type f | sed 's|^\./||' | sort) >packed
    awk '{ print $1 }' "$name/MANIFEST" | sort | diff - packed || fail "MANIFEST is wrong"
    if grep -E '~$|\.(swp|o)$|^(Makefile|MYMETA.*|log)$' packed; then
        fail "these are not sources"
    fi
    {
        echo README
        (cd "$SOURCE_DIR/src/perl" && find examples lib t -type f | grep -E '\.(pm|pod|pl|t|txt)$')
        grep -rhoE 'docs/[a-z-]+\.md' "$name/lib" "$name/README"
    } | sort -u | comm -23 - packed >missing
    [ ! -s missing ] || fail "the tarball lacks $(cat missing)"
    # shellcheck disable=SC2016 # Perl's own variables
    succeeds perl -MCPAN::Meta -e 'my $meta = CPAN::Meta->load_file( shift, { lazy_validation => 0 } );
        print $meta->version, " ", join " ", sort keys %{ $meta->prereqs->{configure}{requires} }' \
        "$name/META.json"
    log_has "^v$VERSION ExtUtils::MakeMaker FFI::CheckLib FFI::Platypus$"
}

test_same_prefix() {
    cp -R "$prefix" both
    cpanm_installs "$PWD/both" "$some_tests"
    log_has "Devmem: using .*/both/$LIBDIR/libdevmem.so.0 "
    [ -z "$(find both -ipath '*/Task*')" ] || fail "a file is installed in the Task:: namespace"
    mv both moved
    loads_from moved/lib/perl5 moved
}

test_pkg_config() {
    need pkg-config
    need_no_system_library
    (export PKG_CONFIG_PATH="$prefix/$LIBDIR/pkgconfig" && cpanm_installs "$PWD/modules" "$some_tests")
    loads_from modules/lib/perl5 "$prefix"
}

# This case is slow, since it builds the library.
test_bundled() {
    need_no_system_library
    (export CMAKE_BUILD_TYPE=None ALIEN_INSTALL_NETWORK=0 &&
        cpanm_installs "$PWD/first" "$some_tests")
    log_has 'building the bundled libdevmem'
    log_lacks 'Built target devmem_(cli|mpi|fortran)'
    # cpanm runs make three times: to build, to test and to install.
    [ "$(grep -c 'Build files have been written' log)" = 1 ] || fail "the library should be built once"
    [ -f "first/lib/perl5/$archname/Devmem.pm" ] || fail "it is not in the architecture's tree"
    [ "$(find first -name 'libdevmem.so*' | wc -l)" = 1 ] || fail "there should be one copy of the library"

    mv first 'moved modules'
    modules="$PWD/moved modules/lib/perl5/$archname"
    (export LD_LIBRARY_PATH="$prefix/$LIBDIR" && loads_from "$modules" "$modules")
    (export DEVMEM_LIBRARY="$prefix/$LIBDIR" && loads_from "$modules" "$prefix")
    succeeds env DEVMEM_EMULATE=1 DEVMEM_CACHE="$PWD/cache" perl -I "$modules" \
        "$SOURCE_DIR/src/perl/examples/map_compute_update.pl"
}

test_choice() {
    enter_tarball
    mkdir -p modules/lib old
    echo 'const char *devmem_version(void) { return "0.0.9"; }' >old/version.c
    succeeds "$CC" -shared -fPIC old/version.c -o modules/lib/libdevmem.so.0
    # This one has every function, by way of the real library.
    succeeds "$CC" -shared -fPIC old/version.c -o old/libdevmem.so.0.0.9 -Wl,--no-as-needed \
        -L "$prefix/$LIBDIR" -ldevmem "-Wl,-rpath,$prefix/$LIBDIR"

    stops_configuring 'modules/lib/libdevmem.so.0 will not do: .* has no devmem_.*ALIEN_INSTALL_TYPE is system' \
        ALIEN_INSTALL_TYPE=system
    stops_configuring 'DEVMEM_LIBRARY names .* it is version 0.0.9' DEVMEM_LIBRARY=old/libdevmem.so.0.0.9
    stops_configuring "ALIEN_INSTALL_TYPE is 'shared'" ALIEN_INSTALL_TYPE=shared

    # The search goes on past a library that will not do.
    export LD_LIBRARY_PATH="$prefix/$LIBDIR"
    succeeds perl Makefile.PL INSTALL_BASE="$PWD/modules"
    succeeds make install
    (unset LD_LIBRARY_PATH && loads_from modules/lib/perl5 "$prefix")

    succeeds env ALIEN_INSTALL_TYPE=share CC="$CC -DCHOSEN" perl Makefile.PL
    refuses grep Alien:: MYMETA.json
    succeeds make -n
    log_has "CC='[^']* -DCHOSEN' .*Bundled::build"
}

test_missing_tools() {
    enter_tarball
    stops_configuring 'There is no libdevmem under .*needs GCC 12 .*cannot run no-such-cc' CC=no-such-cc
    stops_configuring 'this compiler is too old' CC="$CC -U__clang__ -U__GNUC__ -D__GNUC__=11"

    mkdir bin
    for tool in perl make sh as ld chmod cp touch; do
        ln -s "$(command -v $tool)" bin
    done
    ln -s /bin/true bin
    printf '#!/bin/sh\necho cmake version 3.16.3; exit 1\n' >old-cmake
    chmod +x old-cmake
    cp old-cmake bin/cmake
    stops_configuring 'needs CMake 3\.[0-9]+ or newer, but .* is version 3\.16\.3' PATH="$PWD/bin"

    # With no cmake at all, the one from Alien::cmake3 is run.
    rm bin/cmake
    mkdir -p standin/Alien
    if ! perl -MAlien::cmake3 -e 1 2>/dev/null; then
        stops_configuring 'There is no cmake on PATH' PATH="$PWD/bin" ALIEN_INSTALL_NETWORK=0
    fi
    echo "package Alien::cmake3 1; sub exe { \$ENV{STANDIN_CMAKE} } 1" >standin/Alien/cmake3.pm
    succeeds env PATH="$PWD/bin" perl Makefile.PL
    succeeds grep Alien::cmake3 MYMETA.json
    refuses env PATH="$PWD/bin" PERL5LIB="$PWD/standin" STANDIN_CMAKE="$PWD/old-cmake" make
    log_has 'cmake version 3\.16\.3 .*this failed: .*old-cmake -S'
}

# A checkout's modules look for the library when they are loaded.
test_checkout() {
    need_modules
    cp -R "$SOURCE_DIR/src/perl" source
    cp -R "$prefix" both
    (cd source && succeeds perl Makefile.PL PREFIX="$PWD/../both" &&
        succeeds make test TEST_FILES=t/device.t && succeeds make install)
    loads_from "$(dirname "$(find both -name Devmem.pm)")" both

    need_no_system_library
    need pkg-config
    (cd source && succeeds perl Makefile.PL INSTALL_BASE="$PWD/../modules" &&
        log_has 'will not load until the C library is installed' && succeeds make install)
    refuses perl -I modules/lib/perl5 -MDevmem -e 1
    log_has "cannot find libdevmem.*DEVMEM_LIBRARY"
    (export LD_LIBRARY_PATH="$prefix/$LIBDIR" && loads_from modules/lib/perl5 "$prefix")
    export PKG_CONFIG_PATH="$prefix/$LIBDIR/pkgconfig"
    loads_from modules/lib/perl5 "$prefix"
    (cd source && succeeds perl Makefile.PL && succeeds make test TEST_FILES=t/process.t)
}

test_deb() {
    need dpkg-deb
    need_modules
    perl -V:usevendorprefix | grep -q define || skip "this perl has no folders for a vendor's modules"
    succeeds sh "$SOURCE_DIR/cmake/package/perl.sh" deb . "$VERSION" 'A test <test@example.invalid>'
    succeeds dpkg-deb --field "libdevmem-perl_${VERSION}_all.deb" Depends
    log_has "^devmem \(>= $VERSION\), .*libffi-platypus-perl"
    succeeds dpkg-deb --extract "libdevmem-perl_${VERSION}_all.deb" root
    [ "$(echo root/* root/usr/*)" = "root/usr root/usr/share" ] || fail "it has files outside /usr/share"
    (cd "$SOURCE_DIR/src/perl/lib" && grep -rl --include='*.pm' --include='*.pod' '^=head1 NAME' Devmem*) >pages
    while read -r page; do
        succeeds ls "root/usr/share/perl5/$page" \
            "root/usr/share/man/man3/$(echo "${page%.*}" | sed 's|/|::|g').3pm.gz"
    done <pages
    succeeds ls root/usr/share/doc/libdevmem-perl/copyright \
        root/usr/share/doc/libdevmem-perl/docs/task-memmanager.md

    # This is where the package devmem has the library.
    mkdir root/usr/lib
    cp -R "$prefix/$LIBDIR" "root/usr/lib/$("$CC" -print-multiarch)"
    loads_from root/usr/share/perl5 root
}

run_case "$@"
