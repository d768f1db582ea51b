#!/bin/sh
# Runs this build's programs on a newer libgomp, unpacked from a later Debian suite.
#   libgomp.sh fetch FOLDER MAJOR PATCHELF SUITE
#   libgomp.sh run   FOLDER MAJOR PATCHELF BUILD_FOLDER COMMAND...
# Status 77 means that this libgomp is not to be had.
set -eu
export LC_ALL=C
action=$1 folder=$2 major=$3 patchelf=$4
shift 4
lib=$folder/lib

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

skip() {
    echo "skipped: libgomp $major: $*" | tee "$folder/skipped"
    exit 77
}

# The machine's own mirror, with lists of our own and none of its hooks. apt checks the signatures.
configure_apt() {
    command -v apt-get >/dev/null || skip "there is no apt-get to fetch it with"
    codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    # shellcheck disable=SC2016 # apt expands it
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $codename" | sed 1q)
    [ -n "$mirror" ] || skip "apt knows no mirror for $codename"
    mkdir -p lists/partial cache parts
    : >status
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $1 main" >sources.list
    cat >apt.conf <<END
Dir::Etc::SourceList "$PWD/sources.list";
Dir::Etc::SourceParts "$PWD/parts";
Dir::State::Lists "$PWD/lists";
Dir::State::Status "$PWD/status";
Dir::Cache "$PWD/cache";
Acquire::Languages "none";
#clear APT::Update;
END
}

fetch() {
    suite=$1
    rm -rf "$folder/skipped" "$folder/apt"
    [ ! -f "$folder/version" ] || return 0
    mkdir -p "$folder/apt"
    cd "$folder/apt"
    trap 'rm -rf "$folder/apt"' EXIT
    [ -x "$patchelf" ] || skip "patchelf is not installed"
    configure_apt "$suite"
    apt-get -c apt.conf -q --error-on=any update || skip "the lists of $suite cannot be fetched"
    # It needs a newer C library than this system's.
    apt-get -c apt.conf -q download libgomp1 libgomp-plugin-nvptx1 libgomp-plugin-amdgcn1 libc6 \
        libgcc-s1 || skip "the packages of $suite cannot be fetched"
    version=$(dpkg-deb -f libgomp1_*.deb Version)
    [ "${version%%.*}" = "$major" ] || skip "$suite now has version $version"
    for package in *.deb; do
        dpkg-deb -x "$package" root
    done
    rm -rf "$lib"
    mv "$(dirname "$(find root -name libgomp.so.1)")" "$lib"
    # As on a real system, a stand-in plugin in LD_LIBRARY_PATH must come before libgomp's own.
    mkdir "$lib/plugins"
    mv "$lib"/libgomp-plugin-* "$lib/plugins"
    # shellcheck disable=SC2016 # the loader expands it
    "$patchelf" --set-rpath '$ORIGIN/plugins' "$lib/libgomp.so.1"
    echo "$version" >"$folder/version"
}

# Tests start themselves again, so each program is given the new loader for good, in a copy.
convert() {
    cp "$1" "$2"
    "$patchelf" --set-interpreter "$(echo "$lib"/ld-linux*.so.*)" "$2"
    "$patchelf" --force-rpath --set-rpath "$lib:$("$patchelf" --print-rpath "$1")" "$2"
    # A library that brings libgomp in would look for it along its own path, not the program's.
    "$patchelf" --print-needed "$1" | grep -q '^libgomp\.' || "$patchelf" --add-needed libgomp.so.1 "$2"
    loaded=$(LD_TRACE_LOADED_OBJECTS=1 "$2" | sed -n 's/^.libgomp\.so\.1 => \(.*\) (0x.*/\1/p')
    [ "$loaded" = "$lib/libgomp.so.1" ] || fail "$1 loads '$loaded', not libgomp $major"
}

is_program() {
    "$patchelf" --print-interpreter "$1" >/dev/null 2>&1
}

convert_folder() {
    mkdir "$2"
    for file in "$1"/*; do
        if is_program "$file"; then
            convert "$file" "$2/$(basename "$file")"
        fi
    done
}

run() {
    build=$1
    shift
    [ ! -f "$folder/skipped" ] || { cat "$folder/skipped" && exit 77; }
    version=$(cat "$folder/version")
    [ "${version%%.*}" = "$major" ] || fail "$folder holds libgomp $version, not $major"
    copies=$(mktemp -d "$folder/run.XXXXXX")
    trap 'rm -rf "$copies"' EXIT
    trap 'exit 1' HUP INT TERM
    converted=
    for argument; do
        shift
        case $argument in
        "$build"/examples)
            converted=$copies/examples
            [ -d "$converted" ] || convert_folder "$argument" "$converted"
            argument=$converted
            ;;
        "$build"/*)
            if is_program "$argument"; then
                converted=$copies/$(basename "$argument")
                convert "$argument" "$converted"
                argument=$converted
            fi
            ;;
        esac
        set -- "$@" "$argument"
    done
    [ -n "$converted" ] || fail "the command names no program of this build"
    echo "libgomp $version"
    "$@"
}

case $action in
fetch) fetch "$@" ;;
run) run "$@" ;;
*) fail "the action is '$action', but must be fetch or run" ;;
esac
