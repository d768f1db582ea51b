#!/bin/sh
# GCC's kernels for AMD GPUs, alone and beside NVIDIA's. They are linked and examined, not run.
# shellcheck source-path=SCRIPTDIR source=common.sh
. "$(dirname "$0")/common.sh"

[ -x "$("$CC" -print-prog-name=accel/amdgcn-amdhsa/mkoffload)" ] ||
    skip "$CC has no amdgcn-amdhsa offload compiler"

# The GPU that the header of a file's AMD image names; empty if there is no image.
amd_arch() {
    offset=$(grep -a -b -o -F "$(printf '\177ELF\002\001\001\100')" "$1" | sed -n '1s/:.*//p')
    [ -n "$offset" ] || return 0
    case $(od -An -tx1 -j $((offset + 48)) -N1 "$1") in
    ' 2c') echo gfx900 ;;
    ' 2f') echo gfx906 ;;
    *) echo other ;;
    esac
}

has_amd_image() {
    wanted=$1
    shift
    for file; do
        [ "$(amd_arch "$file")" = "$wanted" ] || fail "$file has no image for $wanted"
    done
}

test_alone() {
    configure -DDEVMEM_OFFLOAD=amdgcn-amdhsa -DDEVMEM_OFFLOAD_ARCH=gfx906 \
        -DCMAKE_C_FLAGS=-fstack-protector-strong
    log_has 'offload target: amdgcn-amdhsa, code for gfx906 only'
    build all
    log_lacks warning
    set -- build/direct build/via_static build/libkernel_shared.so
    has_amd_image gfx906 "$@"
    has_no_image "$@"
    has_no_text_relocation "$@"
    runs_emulated build/direct build/via_shared
    "$devmem" doctor build/direct >log || true
    log_has 'has a device image for AMD GPUs'
}

test_both() {
    need_offload_compiler
    configure -DDEVMEM_OFFLOAD=nvptx-none,amdgcn-amdhsa -DDEVMEM_OFFLOAD_ARCH=sm_80,gfx900
    build direct
    has_amd_image gfx900 build/direct
    [ "$(image_arch build/direct)" = sm_80 ] || fail "there is no image for sm_80"
    has_no_text_relocation build/direct
    runs_emulated build/direct
    "$devmem" doctor build/direct >log || true
    log_has 'has a device image for NVIDIA and AMD GPUs'
}

test_only_when_asked() {
    need_offload_compiler
    build_with_flags "$devmem" "$CC"
    has_image app
    [ -z "$(amd_arch app)" ] || fail "an AMD image was built unasked"

    build_with_flags "$devmem" "$CC" --arch gfx906
    has_amd_image gfx906 app
    has_no_image app

    build_with_flags "$devmem" "$CC" --target amdgcn-amdhsa
    [ -n "$(amd_arch app)" ] || fail "there is no AMD image"
    succeeds grep 'one architecture only' warnings
}

test_wrong_architectures() {
    refuses "$devmem" flags --work-dir work --target nvptx-none --arch gfx906 "$CC"
    log_has "'gfx906' does not suit the target nvptx-none"
    refuses "$devmem" flags --work-dir work --arch gfx900,gfx906 "$CC"
    log_has 'or one of each'
    refuses "$devmem" flags --work-dir work --arch gfx999 "$CC"
    log_has 'cannot link a kernel for amdgcn-amdhsa \(gfx999\)'
}

run_case "$1"
