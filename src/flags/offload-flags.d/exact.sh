# shellcheck shell=sh disable=SC2154,SC2034 # It shares its variables with offload-flags.
# The part of offload-flags that finds the flags for the checker's exact mode.

# The specs turn on ThreadSanitizer's instrumentation, and the checker supplies what that calls.
refuse_own_sanitizer() {
    found=
    for argument; do
        for sanitizer in address hwaddress kernel-address thread leak; do
            case ${argument%%=*},${argument#*=}, in
            -fsanitize,"$sanitizer",* | -fsanitize,*,"$sanitizer",*) found=$sanitizer ;;
            -fno-sanitize,all, | "-fno-sanitize,$found,") found= ;;
            esac
        done
    done
    [ -z "$found" ] ||
        die 1 "the exact mode instruments every access itself, so it cannot go with" \
            "-fsanitize=$found. Make them two builds."
}

find_exact_flags() {
    folder=$check_dir
    if [ -z "$folder" ]; then
        folder=$(cd "$(dirname "$0")" && pwd -P)
        for file in "$folder/exact.specs" "$folder/libdevmem_exact.a"; do
            [ -f "$file" ] ||
                die 1 "the exact mode needs $file, which is installed with a devmem that GCC built."
        done
    fi
    write_keep_files "$@"
    {
        emit compile -fopenmp -foffload=disable -g "-specs=$folder/exact.specs"
        emit link -fopenmp -foffload=disable "-specs=$folder/exact.specs" "-L$folder"
        emit_keep_flags
        emit library -lm
    } >"$scratch/flags"
    [ -n "$check_dir" ] || link_probe "$@" ||
        die_with_log "$1 cannot link a program for the exact mode with these flags."
    emit target none
    emit summary "none (the checker's exact mode): run the program under devmem run --check"
    cat "$scratch/flags"
}
