# shellcheck shell=sh disable=SC2154,SC2034 # It shares its variables with offload-flags.
# The part of offload-flags that finds Clang's flags.

# Given no offload target, Clang drops data directives without a word.
check_directives() {
    cat >"$scratch/directive.c" <<'EOF'
void enter(char *bytes)
{
#pragma omp target enter data map(to : bytes[0:1])
}
EOF
    compile directive "$@"
    grep -q __tgt_target_data_begin "$scratch/directive.o" ||
        die 1 "with these flags $1 compiles OpenMP's data directives to nothing, so no data would" \
            "reach a device. It needs -fopenmp with its own runtime, and -fopenmp-targets= or" \
            "--offload-arch=."
}

# libomptarget offers the devices of every image in the process, libdevmem's included, and numbers
# them as the images load. So a kernel is sure to find its device only if the targets are the same.
match_library() {
    [ -n "$library" ] || return 0
    own=$(texts_in "$library" | grep -x -E 'sm_[0-9]+|gfx[0-9a-f]+' | sort -ru | paste -s -d , -)
    if [ "$target" = auto ] && [ -z "$gpus" ]; then
        read_archs "$own"
        gpus=$(gpus_with_arch)
    fi
    asked=$(comma_list "${sm:+sm_$sm}" "$gfx")
    [ "$asked" = "$own" ] ||
        die 1 "devmem was built for ${own:-CPU devices}, and these kernels are for" \
            "${asked:-CPU devices}. Under libomptarget they must match: build devmem with the" \
            "same DEVMEM_OFFLOAD and DEVMEM_OFFLOAD_ARCH."
}

# Clang takes a static library's kernels only into an image that some object has begun. Without this
# empty one, a program whose own files have no OpenMP would link, and abort at its first kernel.
add_empty_image() {
    : >"$scratch/empty.c"
    compile empty "$@"
    empty=$work_dir/empty-$({ "$@" --version && echo "$@" "$built_for"; } | cksum | tr -s ' \t' '--').o
    mv -f "$scratch/empty.o" "$empty"
    { emit link "$empty" && emit file "$empty"; } >>"$scratch/flags"
}

find_clang_flags() {
    [ "$gpus" = "$(gpus_with_arch)" ] ||
        die 1 "$1 builds for exact GPUs: name the architecture of each, such as sm_80 or gfx90a."
    match_library
    runtime_file=$("$@" -print-file-name=libomptarget.so)
    if [ ! -f "$runtime_file" ]; then
        version=$("$@" -dumpversion)
        package="Debian: libomp-${version%%.*}-dev"
        [ "$compiler" = clang ] || package="it is part of Intel's OpenMP runtime"
        die 1 "$1 has no libomptarget, so its directives can reach no device. Install it ($package)."
    fi
    folder=$(cd "$(dirname "$runtime_file")" && pwd -P)
    built_for=$(comma_list "${sm:+sm_$sm}" "$gfx")
    {
        for step in compile link; do
            emit $step -fopenmp
            [ -z "$gpus" ] || emit $step "--offload-arch=$built_for"
            [ -n "$gpus" ] || emit $step "-fopenmp-targets=$("$@" -dumpmachine)"
        done
        # Debian keeps these where neither the driver nor the loader looks.
        [ ! -f "$folder/libomptarget-nvptx-sm_$sm.bc" ] ||
            emit compile "--libomptarget-nvptx-bc-path=$folder"
        [ ! -f "$folder/libomptarget-amdgpu-$gfx.bc" ] ||
            emit compile "--libomptarget-amdgpu-bc-path=$folder"
        emit link "-Wl,-rpath,$folder"
        # LLD otherwise collects the table of kernels, which is found only by its two ends.
        case $* in *-gc-sections*)
            case $* in *-fuse-ld=lld* | *--ld-path=*lld*) emit link -Wl,-z,nostart-stop-gc ;; esac
            ;;
        esac
        emit library -lm
    } >"$scratch/flags"
    check_directives "$@"
    add_empty_image "$@"
    link_probe "$@" ||
        die_with_log "$1 cannot link a kernel for ${built_for:-CPU devices} with these" \
            "flags.$(blame_flag "$@")"

    emit target "${gpus:-none}"
    if [ -n "$gpus" ]; then
        emit arch "$built_for"
        emit summary "$gpus, code for $built_for only"
    else
        emit summary "none: kernels run on libomptarget's CPU devices, never on a GPU"
        [ "$target" = none ] || [ -n "$library" ] ||
            emit warning "These kernels cannot run on a GPU. Name its architecture, such as sm_80."
    fi
    cat "$scratch/flags"
}
