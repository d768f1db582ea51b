# shellcheck shell=sh disable=SC2154,SC2034 # It shares its variables with offload-flags.
# The part of offload-flags that finds GCC's flags, for a GPU or for the host.

# The newest architecture among the PTX modules in the linked probe; empty if there is no image.
ptx_arch() {
    grep -a -o '^ *\.target *sm_[0-9][0-9]*' "$scratch/probe" | sort -t _ -k 2n | sed -n '$s/.* //p'
}

# An AMD image is an ELF file inside the program, with the HSA ABI's number (64) in its header.
has_amd_image() {
    grep -q -F "$(printf '\177ELF\002\001\001\100')" "$scratch/probe"
}

# finish_on_host REASON WARNING COMMAND...
finish_on_host() {
    reason=$1 warning=$2
    shift 2
    {
        emit compile -fopenmp -foffload=disable
        emit link -fopenmp -foffload=disable
        emit_keep_flags
        emit library -lm
    } >"$scratch/flags"
    link_probe "$@" || die_with_log "$1 cannot link an OpenMP program with these flags."
    check_tables_kept "$@"
    emit target none
    emit summary "none ($reason): kernels run on the host and on emulated devices, never on a GPU"
    [ -z "$warning" ] || emit warning "$warning"
    cat "$scratch/flags"
    exit 0
}

# write_device_flags ARCH CHECK: ARCH is a number or "default". CHECK is how the assembler has ptxas
# check the PTX: "default" (for the code's own architecture), "off", or an architecture's number.
write_device_flags() {
    {
        # The stack protector is recorded for each function, so no offload option can remove it.
        emit compile -fopenmp "-foffload=$gpus" -fno-stack-protector
        emit link -fopenmp "-foffload=$gpus"
        if wants nvptx-none; then
            options=-foffload-options=nvptx-none=
            emit link "$options-fcf-protection=none" "$options-lm" "$options-latomic"
            [ "$1" = default ] || emit link "$options-march-map=sm_$1"
            case $2 in
            default) ;;
            off) emit link "$options-Wa,--no-verify" ;;
            *) emit link "$options-Wa,-m,sm_$2" ;;
            esac
        fi
        if wants amdgcn-amdhsa; then
            options=-foffload-options=amdgcn-amdhsa=
            emit link "$options-fcf-protection=none" "$options-lm" ${gfx:+"$options-march=$gfx"}
        fi
        if [ -n "$table_dir" ]; then
            emit link "-B$table_dir/"
            emit file "$table_dir/crtoffloadtable.o"
        fi
        emit_keep_flags
        emit library -lm
    } >"$scratch/flags"
}

# The image is PTX, which the driver compiles for whatever GPU it finds; ptxas only checks it. So
# when ptxas has dropped the code's architecture, move the check and not the code: raising the
# architecture would shut out older GPUs. With no ptxas the check is turned off by name, so that
# the flags still work once a CUDA toolkit joins PATH.
checks_to_try() {
    if wants nvptx-none && command -v ptxas >/dev/null; then
        echo default
        # The oldest of the quoted values that --gpu-name allows.
        ptxas --help 2>/dev/null | tr -cs "a-z0-9_'" '\n' |
            sed -n "s/^'sm_\([0-9][0-9]*\)'\$/\1/p" | sort -n | sed 1q
    fi
    echo off
}

# GCC knows no GPU newer than itself, but code for sm_80 runs on all of those.
archs_to_try() {
    echo "${sm:-default}"
    [ "${sm:-0}" -le 80 ] || echo 80
}

# find_device_flags COMMAND...: leaves the first flags that link in $scratch/flags, and sets $check.
find_device_flags() {
    [ -z "$table_dir" ] || set -- "$@" -Wl,-z,text
    for try_arch in $(archs_to_try); do
        for check in $(checks_to_try); do
            write_device_flags "$try_arch" "$check"
            if without_instrumentation link_probe "$@"; then
                return 0
            fi
        done
    done
    return 1
}

# give_up CAUSE REASON WARNING COMMAND...: fails if the GPU targets are required.
give_up() {
    [ "$target" = auto ] || die 1 "$gpus is required, but $1"
    shift
    finish_on_host "$@"
}

check_gcc_can_offload() {
    # No later flag undoes this one.
    for argument; do
        [ "$argument" != -foffload=disable ] ||
            give_up "the flags have $argument." "the flags have $argument" "" "$@"
    done
    for gpu in nvptx-none amdgcn-amdhsa; do
        # The driver prints the name back unchanged when it cannot find the program.
        mkoffload=accel/$gpu/mkoffload
        if wants $gpu && [ "$("$@" -print-prog-name=$mkoffload)" = $mkoffload ]; then
            version=$("$@" -dumpversion)
            remedy="Install GCC's $gpu offload compiler (Debian: gcc-${version%%.*}-offload-${gpu%-*})."
            give_up "$1 has no offload compiler for $gpu. $remedy" "no offload compiler" \
                "These kernels cannot run on a GPU. $remedy" "$@"
        fi
    done
}

# die_without_image NAME COMMAND...
die_without_image() {
    advice="Check the flags."
    case " $linker $* " in
    *' LLD '* | *' -fuse-ld=lld '*)
        advice="LLD cannot run GCC's linker plugin, which makes the image: link with -fuse-ld=bfd."
        ;;
    esac
    die 1 "$2 linked a kernel, but left out the $1. $advice"
}

# Sets $built_for and $summary from the images in the linked probe.
describe_gcc_images() {
    built_for='' summary=''
    if wants nvptx-none; then
        built_for=$(ptx_arch)
        [ -n "$built_for" ] || die_without_image PTX "$@"
        case $check in
        default) checked="checked by ptxas" ;;
        off) checked="not checked by ptxas" ;;
        *) checked="checked by ptxas as sm_$check" ;;
        esac
        summary="nvptx-none, PTX for $built_for and every newer GPU ($checked)"
    fi
    if wants amdgcn-amdhsa; then
        has_amd_image || die_without_image "AMD image" "$@"
        built_for=$(comma_list "$built_for" "${gfx:-default}")
        summary="${summary:+$summary; }amdgcn-amdhsa, code for ${gfx:-its default GPU} only"
    fi
}

report_gcc_images() {
    emit target "$gpus"
    emit arch "$built_for"
    emit summary "$summary, no stack protector"
    ! wants amdgcn-amdhsa || [ -n "$gfx" ] ||
        emit warning "AMD code runs on one architecture only: name yours, such as gfx906."
    [ -n "$table_dir" ] ||
        emit warning "objcopy could not patch crtoffloadtable.o, so expect a text relocation."
    cat "$scratch/flags"
}

find_gcc_flags() {
    write_keep_files "$@"
    [ "$target" != none ] || finish_on_host "as asked" "" "$@"
    gpus=${gpus:-nvptx-none}
    check_gcc_can_offload "$@"
    patch_offload_table "$@"
    find_device_flags "$@" ||
        die_with_log "$1 cannot link a kernel for $gpus${gfx:+ ($gfx)} with these flags.$(
            without_instrumentation blame_flag "$@"
        )" "The target 'none' builds kernels for the host and emulated devices only."
    describe_gcc_images "$@"
    check_tables_kept "$@"

    instrumentation=
    for argument; do
        if is_instrumentation "$argument"; then
            instrumentation=${instrumentation:+$instrumentation }$argument
        fi
    done
    if [ -n "$instrumentation" ] && ! link_probe "$@"; then
        reason="GPU code cannot be built with $instrumentation"
        remedy="To run kernels on a GPU, build without $instrumentation"
        case $instrumentation in -finstrument-functions | -finstrument-functions-once)
            remedy="$remedy, or list the files of the kernels and of all that they call in"
            remedy="$remedy -finstrument-functions-exclude-file-list="
            ;;
        esac
        give_up "$reason. $remedy." "$reason" "$remedy." "$@"
    fi
    add_language_flags "$@"
    report_gcc_images
}
