#!/bin/sh
# The Perl distribution, packed, unpacked and installed as its users would.
# shellcheck source=tests/consumers/common.sh
. "$(dirname "$0")/common.sh"

unset DEVMEM_LIBRARY PERL5LIB PERL_MM_OPT PKG_CONFIG_PATH LD_LIBRARY_PATH

install_distribution() {
    need make
    perl -e 'use FFI::Platypus 2; use FFI::CheckLib' || skip "FFI::Platypus is not installed"
    cp -R "$SOURCE_DIR/src/perl" source
    (cd source && succeeds perl Makefile.PL && succeeds make distcheck &&
        log_lacks "Not in MANIFEST|No such file" && succeeds make dist)
    tar xzf "source/Devmem-$VERSION.tar.gz"
    (cd "Devmem-$VERSION" && succeeds perl Makefile.PL INSTALL_BASE="$1" && succeeds make install)
    PERL5LIB=$1/lib/perl5
    export PERL5LIB
}

# Succeeds if Devmem loads a library under the given folder, and its emulator works.
loads_from() {
    # shellcheck disable=SC2016 # Perl's own variables
    succeeds perl -MDevmem=emulate,1 -e 'index( Devmem->library_path, shift ) == 0 or die;
        my $b = Devmem::Buffer->from_bytes("a")->enter("to");
        $b->write( 0, "b" )->exit("from")->read eq "a" or die' "$(realpath "$1")"
}

test_same_prefix() {
    cp -R "$prefix" both
    install_distribution "$PWD/both"
    loads_from both
    [ -z "$(find both -ipath '*/Task*')" ] || fail "a file is installed in the Task:: namespace"
}

test_other_prefix() {
    install_distribution "$PWD/modules"
    if ! perl -MDevmem -e 1 2>log; then # unless this machine has devmem installed
        log_has "cannot find libdevmem.*DEVMEM_LIBRARY"
        (export PKG_CONFIG_PATH="$prefix/$LIBDIR/pkgconfig" && loads_from "$prefix")
    fi
    (export LD_LIBRARY_PATH="$prefix/$LIBDIR" && loads_from "$prefix")
}

run_case "$@"
