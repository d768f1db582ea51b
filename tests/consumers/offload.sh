#!/bin/sh
# Kernel flags: devmem_enable_offload and the offload-flags script.
# shellcheck source-path=SCRIPTDIR source=common.sh
. "$(dirname "$0")/common.sh"

devmem=$prefix/$BINDIR/devmem

offload_flags() {
    "$prefix/$LIBDIR/devmem/offload-flags" --work-dir 'work dir' "$@"
}

# with_report REPORT COMMAND...: runs the command with the flags in a report of the script.
with_report() {
    report=$1
    shift
    while read -r key value; do
        case $key in compile | link | library) set -- "$@" "$value" ;; esac
    done <"$report"
    "$@"
}

# link_kernel REPORT ARGUMENT...
link_kernel() {
    report=$1
    shift
    succeeds with_report "$report" "$CC" "$@"
}

# runs_on_devices PROGRAM...: on the emulator and, if GCC can make an image, on the stand-in driver.
# The programs of project/languages fail unless their kernels ran on a device and were right.
runs_on_devices() {
    for program; do
        succeeds "$devmem" run -- "$program"
        has_offload_compiler || continue
        succeeds env "LD_LIBRARY_PATH=$STANDIN_CUDA" OMP_TARGET_OFFLOAD=mandatory "$program"
    done
}

# has_stack_protector FILE, as a condition.
has_stack_protector() {
    succeeds nm "$1"
    log_matches __stack_chk_fail
}

test_every_kind_of_target() {
    need_offload_compiler
    # The build folder's path, which the link flags hold, has awkward characters.
    mkdir "it's here" && cd "it's here"
    configure
    build all
    log_lacks warning
    set -- build/direct build/via_static build/libkernel_shared.so build/libkernel_module.so
    has_image "$@"
    has_no_text_relocation "$@"
    succeeds readelf -d build/direct
    log_has 'Flags:[A-Z_ ]* PIE'
}

test_fortran_alone() {
    need_fortran
    project=$project/languages
    configure -DLANGUAGES=Fortran
    build all
    runs_on_devices build/app

    # Flags of the user's own reach Fortran too, whatever they are.
    configure -DDEVMEM_OFFLOAD_FLAGS=-O1
    succeeds grep -h -e '-c .*kernel.f90' build/compile_commands.json
    log_has ' -fopenmp -O1 '
}

test_cxx_alone() {
    need_cxx
    project=$project/languages
    configure -DLANGUAGES=CXX -DCMAKE_BUILD_TYPE=Debug
    build all
    runs_on_devices build/app
}

# Each language is probed with its own flags, also when its sources are added after the call.
test_mixed_languages() {
    need_fortran
    project=$project/languages
    configure '-DLANGUAGES=C;Fortran'
    [ "$(grep -c 'offload target' log)" = 1 ] || fail "the choice should be printed once"
    build all
    runs_on_devices build/app

    has_offload_compiler || return 0
    configure -DCMAKE_Fortran_FLAGS=--coverage
    log_has 'offload target: none \(GPU code cannot be built with --coverage\)'
    build all
    has_no_image build/app
    succeeds "$devmem" run -- build/app

    refuses try_configure -DFORTRAN_ID=LLVMFlang
    log_has 'kernel.f90 has a target directive. Fortran with OpenMP needs gfortran'
}

# The kernels of kernel.f90, with stop and array intrinsics, are linked by the tests above.
test_fortran_print() {
    need_fortran
    need_offload_compiler
    printf '%s\n' "!\$omp target" "print *, 'from a kernel', 1, 2.0" "!\$omp end target" end >print.f90
    "$devmem" flags --no-devmem --work-dir work "$FC" >flags.txt 2>log
    if ! "$FC" print.f90 @flags.txt >>log 2>&1; then
        log_has 'cannot build print, write or read into a kernel.*print them on the host'
        # That message cannot be put into the link if the work directory's path has a space.
        succeeds offload_flags "$FC"
        log_has 'note This GCC cannot build print'
    fi
    offload_flags --target none "$FC" >flags
    succeeds with_report flags "$FC" print.f90 -o print
    succeeds "$devmem" run -- ./print
    log_has 'from a kernel'
}

test_cxx_flags() {
    need_cxx
    need_offload_compiler
    offload_flags "$CXX" -O2 -fno-inline >flags
    succeeds with_report flags "$CXX" -O2 -fno-inline "$project/languages/objects.cpp" -o app
    runs_on_devices ./app

    succeeds offload_flags "$CXX" -D_GLIBCXX_ASSERTIONS
    log_has 'note C.. kernels that .* The cause is -D_GLIBCXX_ASSERTIONS.* target nvptx-none'
}

# lacks_unused_function FILE, as a condition.
lacks_unused_function() {
    succeeds nm "$1"
    ! log_matches never_called
}

# The probe is not told of the option, which many projects add elsewhere.
test_gc_sections() {
    offload_flags "$CC" >flags
    set -- "$project/languages/tables.c" -ffunction-sections -fdata-sections -Wl,--gc-sections
    # Flags may come twice, as when a library passes them on to a program that has them too.
    cat flags flags >twice
    link_kernel twice "$@" -o plain
    lacks_unused_function plain || fail "no section was collected"
    link_kernel flags "$@" -O2 -flto -o with_lto
    link_kernel flags "$@" -shared -fPIC -o libtables.so
    succeeds "$CC" ./libtables.so -o with_library
    runs_on_devices ./plain ./with_lto ./with_library

    if command -v ld.gold >/dev/null; then
        link_kernel flags "$@" -fuse-ld=gold -o with_gold
        runs_on_devices ./with_gold
        succeeds offload_flags --target none "$CC" -fuse-ld=gold -Wl,--gc-sections
        log_has 'note This linker cannot keep the table of kernels'
    fi

    offload_flags --check "$CC" >flags
    link_kernel flags "$@" -o exact
    exits 1 "$devmem" run --check -- ./exact
    log_has 'missing-update.* variable "step"'

    # A linker script of the user's takes the place of devmem's.
    "$CC" -fuse-ld=bfd -pie -Wl,--verbose 2>/dev/null | sed -n '/^======/,/^======/{/^======/!p}' >own.ld
    refuses offload_flags --target none "$CC" -fuse-ld=bfd -pie -T own.ld -Wl,--gc-sections
    log_has 'drops the table of kernels.*KEEP'
}

test_lld() {
    need ld.lld
    offload_flags --target none "$CC" >flags
    link_kernel flags "$project/languages/tables.c" -ffunction-sections -Wl,--gc-sections \
        -fuse-ld=lld -o app
    lacks_unused_function app || fail "no section was collected"
    succeeds "$devmem" run -- ./app

    has_offload_compiler || return 0
    refuses offload_flags "$CC" -fuse-ld=lld
    log_has "LLD cannot run GCC's linker plugin.*-fuse-ld=bfd"
}

test_instrumented_functions() {
    need_offload_compiler
    succeeds offload_flags "$CC" -O2 -finstrument-functions
    log_has 'target none .*warning .*without -finstrument-functions, or .*-exclude-file-list='

    # The remedy works.
    set -- -finstrument-functions -finstrument-functions-exclude-file-list=tables.c
    offload_flags --target nvptx-none "$CC" "$@" >flags
    link_kernel flags "$@" "$project/languages/tables.c" -o app
    runs_on_devices ./app

    # A flag that the script does not know is found by leaving each out in turn.
    refuses offload_flags "$CC" -fwrapv -foffload-options=-mno-such-option
    log_has 'The cause is -foffload-options=-mno-such-option: build .* without it'
}

test_two_reductions() {
    need_offload_compiler
    offload_flags "$CC" >flags
    cat >sums.c <<'EOF'
int main(void)
{
    double sum = 0, squares = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum, squares)
    for (int i = 0; i < 4; i++)
        sum += i, squares += i * i;
    return sum != 6 || squares != 14;
}
EOF
    link_kernel flags -O2 -o sums sums.c
    has_image sums
    succeeds env OMP_TARGET_OFFLOAD=disabled ./sums
}

test_new_ptxas() {
    need_offload_compiler
    need ptxas
    set -- -fopenmp -foffload=nvptx-none -foffload-options=-lm -shared -fPIC "$project/kernel.c"
    if "$CC" "$@" -o default.so 2>log; then
        skip "this ptxas accepts GCC's default architecture"
    fi
    log_has gpu-name
    succeeds "$CC" "$@" -o default.so -foffload-options=-Wa,--no-verify
    oldest=$(image_arch default.so)

    configure
    log_has "offload target: nvptx-none, PTX for $oldest and every newer GPU \(checked by ptxas as sm_"
    build direct
    [ "$(image_arch build/direct)" = "$oldest" ] || fail "the image shuts out older GPUs"
}

test_no_ptxas() {
    need_offload_compiler
    mkdir bin
    IFS=:
    for folder in $PATH; do
        # Earlier folders win, as they do on PATH: ln refuses a name that is taken.
        find "$folder/" -mindepth 1 -maxdepth 1 ! -name ptxas -exec ln -s -t bin {} + 2>/dev/null ||
            true
    done
    unset IFS
    (PATH=$PWD/bin && offload_flags "$CC" >flags)
    cp flags log
    log_has 'target nvptx-none .*not checked by ptxas'

    # With the whole PATH back, and so any ptxas that the machine has.
    link_kernel flags -shared -fPIC -o kernel.so "$project/kernel.c"
    has_image kernel.so
}

test_hardening() {
    need_offload_compiler
    need dpkg-buildflags
    DEB_BUILD_MAINT_OPTIONS=hardening=+all
    export DEB_BUILD_MAINT_OPTIONS
    CFLAGS="$(dpkg-buildflags --get CPPFLAGS) $(dpkg-buildflags --get CFLAGS)"
    # dpkg's prefix map names this folder, unquoted.
    CFLAGS=$(printf '%s\n' "$CFLAGS" | sed 's/-ffile-prefix-map=.*=\.//')
    LDFLAGS=$(dpkg-buildflags --get LDFLAGS)
    case $("$CC" -dumpmachine) in x86_64*) CFLAGS="$CFLAGS -fcf-protection" ;; esac
    export CFLAGS LDFLAGS

    configure -DDEVMEM_SOURCE="$SOURCE_DIR"
    for program in direct via_static via_shared; do
        build $program
    done
    has_image build/direct build/via_static build/libkernel_shared.so
    runs_emulated build/direct

    library=build/devmem/lib/libdevmem.so
    for file in $library build/via_static build/via_shared; do
        has_stack_protector "$file" || fail "$file lost the stack protector"
    done
    succeeds nm -D $library
    log_has '__v?[a-z]*printf_chk'
    for file in $library build/direct; do
        succeeds readelf -dl "$file"
        log_has GNU_RELRO
        log_has BIND_NOW
    done
    case $CFLAGS in *-fcf-protection)
        # The host side of a kernel file keeps this one too.
        for file in $library build/libkernel_static.a; do
            succeeds objdump -d "$file"
            log_has '<(devmem_enter|cube_roots)>: [^<]{0,40}endbr64'
        done
        ;;
    esac
}

test_overrides() {
    need_offload_compiler
    configure -DDEVMEM_OFFLOAD=' None'
    log_has 'offload target: none \(as asked\)'
    log_lacks Warning
    build direct
    has_no_image build/direct
    runs_emulated build/direct

    configure -DDEVMEM_OFFLOAD=NVPTX-None -DDEVMEM_OFFLOAD_ARCH=SM_80
    log_has 'PTX for sm_80 '
    build direct
    [ "$(image_arch build/direct)" = sm_80 ] || fail "DEVMEM_OFFLOAD_ARCH was ignored"

    raw='-foffload=nvptx-none -foffload-options="-lm -misa=sm_70 -Wa,--no-verify"'
    configure -DDEVMEM_OFFLOAD_FLAGS="$raw -fno-stack-protector -foffload-options=-fcf-protection=none"
    log_has 'offload target: DEVMEM_OFFLOAD_FLAGS'
    build direct
    [ "$(image_arch build/direct)" = sm_70 ] || fail "DEVMEM_OFFLOAD_FLAGS was ignored"

    refuses try_configure -DDEVMEM_OFFLOAD=gpu
    log_has "DEVMEM_OFFLOAD is 'gpu', but must be auto, none or nvptx-none"
    refuses try_configure -DDEVMEM_OFFLOAD=auto -DDEVMEM_OFFLOAD_FLAGS= -DDEVMEM_OFFLOAD_ARCH=hopper
    log_has "architecture is 'hopper'"

    # A GPU newer than the compiler gets the nearest code that it can run.
    succeeds offload_flags --arch sm_999 "$CC"
    log_has 'arch sm_80 '
}

test_probe_cache() {
    need_offload_compiler
    configure
    [ "$(grep -c 'probing kernel flags' log)" = 1 ] || fail "four like targets need one probe"
    [ "$(grep -c 'offload target' log)" = 1 ] || fail "the choice should be printed once"
    configure
    log_lacks probing
    log_has 'offload target: nvptx-none'

    configure -DCMAKE_C_FLAGS=-O1
    log_has probing
    rm -r build/CMakeFiles/devmem-offload/table-*
    configure
    log_has probing
}

test_instrumentation() {
    need_offload_compiler
    configure -DEXTRA_OPTIONS=--coverage
    log_has 'offload target: none \(GPU code cannot be built with --coverage\)'
    log_has 'Warning.*build without --coverage'
    build direct
    has_no_image build/direct
    runs_emulated build/direct

    succeeds offload_flags "$CC" -fsanitize=undefined
    log_has 'target none .*warning .*-fsanitize=undefined'
    refuses offload_flags --target nvptx-none "$CC" -fsanitize=undefined
    log_has 'required, but GPU code cannot be built with -fsanitize=undefined'
}

# Makes a copy of the GCC installation that lacks the offload compiler's files, and uses it. A
# driver that has been moved looks for its parts relative to itself.
remove_offload_compiler() {
    driver=$(readlink -f "$CC")
    root=$(dirname "$(dirname "$driver")")
    mkdir -p gcc/bin
    cp "$driver" gcc/bin/gcc
    for part in "$("$CC" -print-prog-name=cc1)" "$("$CC" -print-libgcc-file-name)"; do
        folder=$(cd "$(dirname "$part")" && pwd -P)
        copy=gcc/${folder#"$root"/}
        if [ ! -d "$copy" ]; then
            mkdir -p "$copy"
            find "$folder" -mindepth 1 -maxdepth 1 ! -name accel -exec ln -s -t "$copy" {} +
        fi
    done
    CC=$PWD/gcc/bin/gcc
    "$CC" -fopenmp -foffload=disable -shared -fPIC "$project/kernel.c" ||
        skip "this GCC cannot be moved"
    refuses "$CC" -fopenmp -foffload=nvptx-none -shared -fPIC "$project/kernel.c"
    log_has 'could not find accel/nvptx-none/mkoffload'
}

test_no_offload_compiler() {
    if has_offload_compiler; then
        remove_offload_compiler
    fi
    configure -DDEVMEM_SOURCE="$SOURCE_DIR"
    log_has 'offload target: none \(no offload compiler\)'
    log_has 'Warning.*cannot run on a GPU\. Install'
    build all
    has_no_image build/direct
    runs_emulated build/direct build/via_shared build/via_static

    refuses try_configure -DDEVMEM_OFFLOAD=nvptx-none
    log_has 'nvptx-none is required, but .* has no offload compiler'
}

test_concurrent_runs() {
    need_offload_compiler
    jobs=
    for run in 1 2 3; do
        (
            offload_flags "$CC" -shared >flags$run
            mkdir $run && cd $run
            link_kernel ../flags$run -shared -fPIC -o kernel.so "$project/kernel.c"
            has_image kernel.so
            has_no_text_relocation kernel.so
        ) &
        jobs="$jobs $!"
    done
    for job in $jobs; do
        wait "$job" || fail "a run failed"
    done
    succeeds cmp flags1 flags2
    [ "$(find 'work dir' -type f | wc -l)" = "$(grep -c '^file ' flags1)" ] ||
        fail "scratch files were left behind"
}

test_script_arguments() {
    refuses offload_flags
    log_has 'name a compiler'
    refuses offload_flags --target amdgcn "$CC"
    log_has "target is 'amdgcn', but must be"
    refuses offload_flags --arch
    log_has '--arch needs a value'
    refuses offload_flags ./no-such-compiler
    log_has "cannot find the compiler './no-such-compiler'"
    refuses offload_flags "$CC" -fno-such-flag
    log_has 'does not accept these flags.*-fno-such-flag'
    refuses offload_flags "$CC" -lno-such-library
    log_has 'cannot link.*-lno-such-library'

    succeeds offload_flags "$CC" -foffload=disable
    log_has 'target none .*link -foffload=disable'
    refuses offload_flags --target=nvptx-none "$CC" -foffload=disable
    log_has 'required, but the flags have -foffload=disable'
}

run_case "$1"
