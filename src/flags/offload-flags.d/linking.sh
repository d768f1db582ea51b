# shellcheck shell=sh disable=SC2154,SC2034 # It shares its variables with offload-flags.
# The part of offload-flags that tries flags, by compiling and linking with them in a scratch folder.

# Makes $work_dir an absolute path, and refuses one that GCC cannot use.
check_work_dir() {
    case $work_dir in
    '') die 2 "--work-dir is required; see --help." ;;
    /*) ;;
    *) work_dir=$PWD/$work_dir ;;
    esac
    case $work_dir in
    *'
'* | *:*) die 2 "GCC cannot search '$work_dir': its path has a colon or a newline." ;;
    esac
}

# Sets $scratch to a folder of this run's own, which is removed when the script ends.
make_scratch() {
    mkdir -p "$work_dir" || die 1 "cannot make the work directory '$work_dir'."
    scratch=$(mktemp -d "$work_dir/probe.XXXXXX") || die 1 "cannot write in '$work_dir'."
    trap 'rm -rf "$scratch"' EXIT
    # A link that fails leaves some of the compiler's temporary files behind.
    export TMPDIR="$scratch"
    trap 'exit 1' HUP INT TERM
}

# Flags that make the compiler call a support library, which the GPU may not have.
is_instrumentation() {
    case $1 in
    -fsanitize* | --coverage | -coverage | -fprofile-arcs | -fprofile-generate* | -pg | \
        -fcondition-coverage | -finstrument-functions | -finstrument-functions-once) return 0 ;;
    *) return 1 ;;
    esac
}

without_instrumentation() {
    for argument; do
        shift
        is_instrumentation "$argument" || set -- "$@" "$argument"
    done
    "$@"
}

# with_flags 'KEY...' COMMAND...: runs it with those keys' flags from $scratch/flags, so what is
# tested is exactly what is printed.
with_flags() {
    keys=$1
    shift
    while IFS= read -r line; do
        case " $keys " in *" ${line%% *} "*) set -- "$@" "${line#* }" ;; esac
    done <"$scratch/flags"
    "$@" -w >"$scratch/log" 2>&1 </dev/null
}

# Links the kernel in $probe. A user who excludes some code from -finstrument-functions is taken to
# have excluded the kernels, so the probe and its headers are excluded too.
link_probe() {
    case " $* " in
    *' -finstrument-functions-exclude-'*) set -- "$@" -finstrument-functions-exclude-file-list=/ ;;
    esac
    case $probe in *.f90) set -- "$@" -ffree-form -std=gnu ;; esac
    with_flags 'compile link library' "$@" -fPIC -o "$scratch/probe" "$probe"
}

# link_probe_without FLAG COMMAND...
link_probe_without() {
    left_out=$1
    shift
    for argument; do
        shift
        [ "$argument" = "$left_out" ] || set -- "$@" "$argument"
    done
    link_probe "$@"
}

# After a link has failed, prints a sentence that names the flag without which it succeeds, if there
# is such a flag. It leaves the log of the failed link in place.
blame_flag() {
    cp "$scratch/log" "$scratch/first.log"
    for suspect; do
        case $suspect in
        -f*-prefix-map=* | -fopenmp) ;;
        -f* | -D_GLIBCXX_*)
            if link_probe_without "$suspect" "$@"; then
                printf ' The cause is %s: build the files that have kernels without it.' "$suspect"
                break
            fi
            ;;
        esac
    done
    mv -f "$scratch/first.log" "$scratch/log"
}

# share FILE...: moves files from $scratch to a folder of the work directory, and sets $shared_dir.
# It is named by their content and they are renamed into place, so other runs and running links see
# whole files.
share() {
    sum=$(cd "$scratch" && cat "$@" | cksum)
    shared_dir=$work_dir/${1%%.*}-${sum%%[!0-9]*}
    [ -d "$shared_dir" ] || mkdir -p "$shared_dir"
    (cd "$scratch" && mv -f "$@" "$shared_dir/")
}

# compile NAME COMMAND...: makes $scratch/NAME.o from NAME.c.
compile() {
    name=$scratch/$1
    shift
    without_instrumentation with_flags compile "$@" -fno-lto -fPIC -c -o "$name.o" "$name.c" ||
        die_with_log "$1 cannot compile OpenMP code with these flags."
}

texts_in() {
    tr -cs '[:print:]' '\n' <"$1"
}
