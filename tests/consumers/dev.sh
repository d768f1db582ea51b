#!/bin/sh
# Which packages ./dev installs. It runs on a made-up system, whose apt only keeps lists in files.
# shellcheck source-path=SCRIPTDIR source=common.sh
. "$(dirname "$0")/common.sh"

# program NAME: makes a program of the shell code on standard input.
program() {
    { echo '#!/bin/sh' && cat; } >"bin/$1"
    chmod +x "bin/$1"
}

# system VERSION ABSENT...: a bare system whose own GCC has that version, and whose apt offers every
# package but those. Only the programs in bin are on its PATH.
system() {
    rm -rf bin tree lists
    mkdir bin tree
    cp -R "$SOURCE_DIR/dev" "$SOURCE_DIR/.ci" tree
    for tool in awk dirname env grep mkdir nproc rm sed sort tr; do
        ln -s "$(command -v $tool)" bin
    done
    echo "$1" >version
    shift
    printf '%s\n' "$@" >absent
    : >installed
    : >calls

    echo 'echo 0' | program id
    program ctest </dev/null
    program cmake <<'EOF'
echo "cmake CC=$CC CXX=$CXX FC=$FC" >>../calls
EOF
    program dpkg-query <<'EOF'
case $* in
*libgomp1) sed 's/$/.2.0-1/' ../version ;;
*) sed 's/^/installed /' ../installed ;;
esac
EOF
    program dpkg-deb <<'EOF'
[ -f "$2" ] && mkdir "$3"
EOF
    program apt-cache <<'EOF'
[ -f ../lists ] || exit 0
case $1 in
policy) grep -qxF "$2" ../absent || echo '  Candidate: 1.0' ;;
pkgnames) printf '%s\n' gcc-13 gcc-12-base gcc-9 gcc-12 gcc-11 | grep -vxF -f ../absent ;;
esac
EOF
    program apt-get <<'EOF'
case $1 in
indextargets) [ ! -f ../lists ] || echo 'Identifier: Packages' ;;
update) : >../lists && echo update >>../calls ;;
download) : >"$3.deb" ;;
install)
    ! printf '%s\n' "$@" | grep -xF -f ../absent || exit 100
    printf '%s\n' "$@" | sed -e 1d -e '/^-/d' >>../installed
    echo install >>../calls
    ;;
esac
EOF
    program cc <<'EOF'
case ${0##*/} in
cc) grep -qx build-essential ../installed && read -r version <../version ;;
*) grep -qx "${0##*/}" ../installed && version=${0##*-} ;;
esac || exit 127
case ${0##*/} in
clang*) printf '#define %s\n' '__clang__ 1' "__clang_major__ $version" '__GNUC__ 4' ;;
*) echo "#define __GNUC__ $version" ;;
esac
EOF
    for compiler in gcc-12 gcc-13 clang-20; do
        ln -s cc bin/$compiler
    done
}

# dev [NAME=VALUE...] tree/dev ARGUMENT...
dev() {
    env -i PATH="$PWD/bin" "$@"
}

installed() {
    for package; do
        grep -qxF "$package" installed || { cat log && fail "$package was not installed"; }
    done
}

none_installed_like() {
    ! grep -E -e "$1" installed || fail "these should not have been installed"
}

test_bare_system() {
    for version in 12 14; do
        system $version
        succeeds dev tree/dev test --all
        installed build-essential cmake "gcc-$version-offload-nvptx" "g++-$version" \
            "gfortran-$version" libgomp-plugin-nvptx1
        [ "$(grep -c update calls)" = 1 ] || fail "the lists should be fetched once"
    done
    none_installed_like -12
}

test_gcn_plugin() {
    system 12
    succeeds dev tree/dev test --all
    installed libgomp-plugin-amdgcn1 gcc-12-offload-amdgcn

    [ ! -e /dev/kfd ] || skip "with an AMD GPU the plugin is always installed"
    system 14
    succeeds dev tree/dev test --all
    none_installed_like amdgcn
    [ -d tree/build/gcn-plugin/14.2.0-1 ] || fail "the plugin was not unpacked"
    succeeds dev tree/dev test
    log_lacks unpacking

    printf '%s\n' libgomp-plugin-amdgcn1 libhsa-runtime64-1 >>installed
    succeeds dev tree/dev test
    log_has 'libgomp-plugin-amdgcn1 ends every offload program'
}

test_package_not_offered() {
    system 13 clang-19 libomp-19-dev
    succeeds dev tree/dev test --all
    log_has 'apt does not offer: clang-19 libomp-19-dev'
    installed gcc-13-offload-amdgcn

    : >calls
    succeeds dev tree/dev test --all
    ! grep -E 'update|install' calls || fail "a second run has nothing to fetch"
}

test_named_compiler() {
    system 14
    succeeds dev CC=gcc-13 tree/dev test
    installed gcc-13 gcc-13-offload-nvptx g++-13 gfortran-13
    none_installed_like -14

    system 14
    succeeds dev CC=clang-20 tree/dev test
    installed clang-20 clang-tools-20 libomp-20-dev
    none_installed_like offload

    refuses dev CC=no-such-cc tree/dev test
    log_has "'no-such-cc' is missing"
}

test_old_compiler() {
    system 11
    succeeds dev tree/dev test
    installed gcc-12 gcc-12-offload-nvptx
    succeeds grep 'cmake CC=gcc-12 CXX=g++-12 FC=gfortran-12' calls

    system 11 gcc-12 gcc-13
    refuses dev tree/dev test
    log_has "older than GCC 12"
}

test_cannot_install() {
    for lack in apt root; do
        system 14
        echo build-essential >installed
        case $lack in
        apt) rm bin/apt-get ;;
        root) echo 'echo 1000' | program id ;;
        esac
        succeeds dev tree/dev test
        log_has "equivalents of: cmake .* gcc-14-offload-nvptx"
        none_installed_like cmake
    done
}

test_fresh_arguments() {
    system 14
    for release in '' 11 ../13; do
        refuses dev tree/dev fresh "$release"
        log_has "fresh takes a Debian release, .* not '$release'"
    done
    refuses dev tree/dev fresh 13 --packages -R api
    log_has 'takes no further arguments'
}

run_case "$1"
