# shellcheck shell=sh disable=SC2154,SC2034 # It shares its variables with offload-flags.
# The part of offload-flags that identifies the compiler, and checks that it suits libdevmem's runtime.

# Unless --runtime was given, sets $library to the libdevmem that is installed with this script, and
# $runtime to the OpenMP runtime that it was built for.
find_runtime() {
    library=
    case $runtime in
    libgomp | libomptarget | any) ;;
    '')
        runtime=any
        for file in "$(dirname "$0")"/../libdevmem.so.*; do
            [ ! -f "$file" ] || library=$file runtime=libgomp
        done
        [ -z "$library" ] || ! grep -q __tgt_target_data_begin "$library" || runtime=libomptarget
        ;;
    *) die 2 "the runtime is '$runtime', but must be libgomp, libomptarget or any." ;;
    esac
}

# identify_compiler COMMAND...: sets $compiler to the name that the preprocessed probe reports.
identify_compiler() {
    "$@" -w -E -o "$scratch/probe.i" "$probe" >"$scratch/log" 2>&1 ||
        die_with_log "$1 does not accept these flags."
    compiler=$(sed -n 's/^int devmem_compiler_is_\([a-z]*\);$/\1/p' "$scratch/probe.i" | sed 1q)
}

# check_runtime COMMAND...: refuses a compiler whose kernels would use another runtime.
check_runtime() {
    apart="Kernels on another OpenMP runtime would not see devmem's mappings: use"
    case $runtime,$compiler in
    libgomp,gcc | libomptarget,clang | libomptarget,intel | any,*) ;;
    libgomp,*)
        die 1 "$1 is not GCC 12 or newer, and this devmem was built for GCC's libgomp." \
            "$apart GCC, or build devmem with $1."
        ;;
    *)
        die 1 "$1 is not Clang 19 or newer, and this devmem was built for LLVM's libomptarget." \
            "$apart Clang, or build devmem with $1."
        ;;
    esac
}

note_openacc() {
    for argument; do
        if [ "$argument" = -fopenacc ]; then
            emit note "OpenACC is not checked: devmem run --check sees only OpenMP's target constructs."
            return
        fi
    done
}
