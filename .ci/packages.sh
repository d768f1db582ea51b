# shellcheck shell=sh
# How ./dev installs packages. The names are Debian's, which other apt systems share.

# Prints the packages that are installed, and the names that they provide, one on each line.
installed_packages() {
    dpkg-query -W -f '${db:Status-Status} ${Package} ${Provides}\n' 2>/dev/null |
        sed -n 's/^installed //p' | tr -s ', ' '\n'
}

# is_offered PACKAGE, as a condition.
is_offered() {
    LC_ALL=C apt-cache policy "$1" 2>/dev/null | grep -q 'Candidate: [0-9]'
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

can_install() {
    command -v apt-get >/dev/null && { [ "$(id -u)" = 0 ] || command -v sudo >/dev/null; }
}

lists_are_fresh=
update_lists() {
    # One unreachable source need not stop the installation.
    [ -n "$lists_are_fresh" ] || as_root apt-get update -qq || true
    lists_are_fresh=yes
}

# A new system has no lists, and so seems to offer nothing.
need_lists() {
    [ -n "$(apt-get indextargets 'Identifier: Packages')" ] || update_lists
}

# need 'PACKAGE...': installs those that are missing. One that cannot be had is named and left out,
# since the system may have it under another name, and the tests that lack it are skipped.
need() {
    installed=$(installed_packages)
    missing='' offered='' absent=''
    for package in $1; do
        printf '%s\n' "$installed" | grep -qxF "$package" || missing="$missing $package"
    done
    [ -n "$missing" ] || return 0
    if ! can_install; then
        echo "dev: installing takes apt-get, and root or sudo. Make sure that you have your" \
            "system's equivalents of:$missing" >&2
        return 0
    fi

    need_lists
    for package in $missing; do
        if is_offered "$package"; then
            offered="$offered $package"
        else
            absent="$absent $package"
        fi
    done
    [ -z "$absent" ] || echo "dev: going on without these, which apt does not offer:$absent" >&2
    [ -n "$offered" ] || return 0

    echo "dev: installing$offered"
    update_lists
    # shellcheck disable=SC2086 # the list is meant to split
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $offered
    rm -f build/*/build.ninja # so that CMake looks again
}

# Prints the value of one of the compiler's own macros, or nothing.
compiler_macro() {
    ${CC:-cc} -dM -E -x c /dev/null 2>/dev/null | sed -n "s/^#define $1 //p"
}

# Where the system's own GCC is older than 12, sets CC to the oldest one on offer that will do.
replace_old_gcc() {
    can_install || return 0
    need_lists
    newer=$(apt-cache pkgnames gcc- | sed -n 's/^gcc-\([0-9][0-9]\)$/\1/p' | sort -n |
        awk '$1 >= 12 { print; exit }')
    [ -n "$newer" ] || return 0
    echo "dev: using gcc-$newer, since cc is older than GCC 12"
    need "gcc-$newer"
    export CC="gcc-$newer"
}

# Installs a C compiler if there is none. Sets $gcc or $clang to its major version, and the other to
# nothing.
need_compiler() {
    need build-essential
    case ${CC:-} in
    gcc-[0-9][0-9] | clang-[0-9][0-9]) need "$CC" ;;
    '') [ "$(compiler_macro __clang__)" ] || [ "0$(compiler_macro __GNUC__)" -ge 12 ] || replace_old_gcc ;;
    esac
    gcc=$(compiler_macro __GNUC__) clang=$(compiler_macro __clang_major__)
    [ -z "$clang" ] || gcc=
    if [ "${gcc:-0}" -lt 12 ] && [ "${clang:-0}" -lt 19 ]; then
        echo "dev: '${CC:-cc}' is missing, or is older than GCC 12 or Clang 19. Name another in CC." >&2
        exit 1
    fi
    # Kernels in the three languages must come from one GCC.
    case ${CC:-} in gcc-[0-9][0-9]) export CXX="${CXX:-g++-$gcc}" FC="${FC:-gfortran-$gcc}" ;; esac
}

# From libgomp 14 on, its gcn plugin ends every OpenMP offload program on a machine that has the HSA
# runtime but no AMD GPU. Open MPI's packages can bring that runtime.
gcn_plugin_is_harmless() {
    libgomp=$(dpkg-query -W -f '${Version}' libgomp1 2>/dev/null) || true
    [ -e /dev/kfd ] || [ "0${libgomp%%[!0-9]*}" -lt 14 ]
}

# The tests run the gcn plugin on a stand-in HSA runtime. Where installing it could break the user's
# own programs, it is only unpacked, in a folder where the build looks for it.
need_gcn_plugin() {
    package=libgomp-plugin-amdgcn1 folder=build/gcn-plugin
    if gcn_plugin_is_harmless; then
        need $package
    elif installed_packages | grep -qx $package; then
        ! installed_packages | grep -q '^libhsa-runtime64' ||
            echo "dev: with no AMD GPU, $package ends every offload program here. Remove it." >&2
    elif [ ! -d "$folder/$libgomp" ]; then
        echo "dev: unpacking $package in $folder"
        rm -rf $folder build/*/build.ninja
        mkdir -p $folder
        (cd $folder && apt-get download -qq $package && dpkg-deb -x ./*.deb "$libgomp") ||
            echo "dev: going on without $package" >&2
    fi
}

# A test compares devmem's declarations with HSA's headers. Their package depends on the runtime,
# which does the harm that is described above, so it is only ever unpacked.
need_hsa_headers() {
    package=libhsa-runtime-dev folder=build/hsa-headers
    if [ ! -d $folder/package ] && command -v apt-get >/dev/null && is_offered $package; then
        echo "dev: unpacking $package in $folder"
        rm -rf $folder build/*/build.ninja
        mkdir -p $folder
        (cd $folder && apt-get download -qq $package && dpkg-deb -x ./*.deb package) ||
            echo "dev: going on without $package" >&2
    fi
}

need_gcn_compiler() {
    if gcn_plugin_is_harmless; then
        need "gcc-$gcc-offload-amdgcn"
    else
        echo "dev: not installing gcc-$gcc-offload-amdgcn, whose plugin needs an AMD GPU here" >&2
    fi
}
