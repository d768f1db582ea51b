#!/bin/sh
# The installed command, from a prefix that has moved: usage, info, flags and doctor.
# shellcheck source-path=SCRIPTDIR source=common.sh
. "$(dirname "$0")/common.sh"

devmem=$prefix/$BINDIR/devmem
unset DEVMEM_EMULATE DEVMEM_LOG DEVMEM_TRACE DEVMEM_CHECK OMP_DEFAULT_DEVICE CUDA_VISIBLE_DEVICES
unset LD_LIBRARY_PATH LD_PRELOAD

# doctor STATUS [VARIABLE=VALUE...] "$devmem" doctor...: on the stand-in driver, with the folder
# "lib" ahead of it, and with no compiler to try.
doctor() {
    wanted=$1
    shift
    exits "$wanted" env CC=no-compiler "LD_LIBRARY_PATH=$PWD/lib:$STANDIN_CUDA" "$@"
}

# finds FINDING REMEDY: a problem or warning, and the remedy on the line after it.
finds() {
    grep -E -A1 -e "^(problem|warning): .*$1" log | grep -Eq -e "^ +remedy: .*$2" ||
        { cat log && fail "no finding '$1' with the remedy '$2'"; }
}

need_plugin() {
    [ -f "$("$CC" -print-file-name=libgomp-plugin-nvptx.so.1)" ] || skip "libgomp has no nvptx plugin"
}

# library SONAME SOURCE [FLAG...] builds lib/SONAME.
library() {
    name=$1
    mkdir -p lib
    printf '%s\n' "$2" >library.c
    shift 2
    succeeds "$CC" -shared -fPIC -o "lib/$name" "-Wl,-soname,$name" library.c "$@"
}

# program FLAG... builds "app", which has a kernel, and leaves the file "ran" if it is ever loaded.
program() {
    cat >app.c <<'EOF'
#include <stdio.h>
__attribute__((constructor)) static void mark(void) { fopen("ran", "w"); }
int main(void)
{
    int x = 0;
#pragma omp target map(x)
    x++;
    return x != 1;
}
EOF
    succeeds "$CC" -o app app.c -Wl,--no-as-needed "$@"
}

test_usage() {
    exits 0 "$devmem" --version
    log_has "^devmem $VERSION \$"
    exits 2 "$devmem"
    exits 2 "$devmem" nonsense
    log_has "unknown command 'nonsense'"
    exits 2 "$devmem" doctor one two
    exits 2 "$devmem" flags --arch
    log_has '--arch needs a value'
    if "$devmem" --version >/dev/full 2>log; then
        fail "a failed write went unnoticed"
    fi
    log_has 'cannot write'
}

# Every command and option of --help is in the man page.
test_help() {
    sed 's/\\-/-/g' "$prefix/$MANDIR/man1/devmem.1" >manual
    commands=$("$devmem" --help | sed -n '/^  help /d; s/^  \([a-z][a-z]*\)  .*/\1/p')
    [ -n "$commands" ] || fail "--help lists no command"
    for command in $commands; do
        exits 2 "$devmem" "$command" --no-such-option
        exits 0 "$devmem" help "$command"
        log_has "[Uu]sage: devmem $command"
        grep -qx "\.SS $command" manual || fail "the man page lacks $command"
        grep -Eo -e '--[a-z][-a-z]+' log >options || true
        while read -r option; do
            grep -q -e "$option" manual || fail "the man page lacks $command $option"
        done <options
    done
}

test_info() {
    exits 0 env DEVMEM_EMULATE=2 DEVMEM_EMULATE_MEMORY=64M "$devmem" info
    log_has 'moved prefix/.*libdevmem.* OpenMP runtime: /[^ ]*libgomp[^ ]* \(libgomp\)'
    log_has 'Device 1: devmem emulated device 1 Module EMULATED Memory 64.0 MiB free of 64.0 MiB'
    exits 0 env OMP_TARGET_OFFLOAD=disabled "$devmem" info
    log_has 'no offload device.* Module HOST .*shared with the host'
    exits 1 env OMP_TARGET_OFFLOAD=mandatory "LD_LIBRARY_PATH=$STANDIN_CUDA" \
        STANDIN_CUDA_DEVICES=0 "$devmem" info
    log_has 'there is no device'
}

test_info_json() {
    perl -MJSON::PP -e 1 || skip "Perl's JSON::PP is missing"
    # A quote, a tab, a backslash, a letter in UTF-8 and a byte that is none.
    odd=$(printf 'a"\t\\\303\251\377')
    cp -R "$prefix" "$odd"
    DEVMEM_EMULATE=2 DEVMEM_EMULATE_MEMORY=64M "./$odd/$BINDIR/devmem" info --json >json
    cat >check.pl <<'EOF'
my $info = decode_json(do { local $/; <STDIN> });
$info->{library} =~ m{/a"\t\\\x{e9}\x{fffd}/} or die "the library's path is wrong";
print join(' ', @{$info->{runtime}}{qw(name loads_plugins)},
    map { @$_{qw(id module total_memory)}, $_->{pci_id} // 'null' } @{$info->{devices}});
EOF
    succeeds perl -MJSON::PP check.pl <json
    log_has '^libgomp 1 0 EMULATED 67108864 null 1 EMULATED 67108864 null$'
}

test_flags() {
    export DEVMEM_CACHE="$PWD/the cache"
    "$devmem" flags "$CC" -O2 >flags.txt
    succeeds "$CC" -O2 -o direct "$project/main.c" "$project/kernel.c" @flags.txt
    runs_emulated ./direct
    if has_offload_compiler; then
        has_image direct
        has_no_text_relocation direct
    fi
}

test_flags_in_steps() {
    export DEVMEM_CACHE="$PWD/cache"
    eval "set -- $("$devmem" flags --compile --target none)"
    succeeds "$CC" -Werror -c "$project/main.c" "$project/kernel.c" "$@"
    case $* in *-ldevmem*) fail "--compile gives link flags" ;; esac
    eval "set -- $("$devmem" flags --link --target=none)"
    succeeds "$CC" -o direct main.o kernel.o "$@"
    runs_emulated ./direct
    has_no_image direct

    exits 0 "$devmem" flags --target none --no-devmem
    log_has '^-fopenmp -foffload=disable -specs=.*/keep-tables.specs -L.*/keep-tables-[0-9]+ -lm $'
    exits 0 env "CC=$CC -foffload=disable" "$devmem" flags --no-rpath
    log_has '-foffload=disable .*-ldevmem'
    log_lacks rpath
}

test_flags_failures() {
    export DEVMEM_CACHE="$PWD/cache"
    exits 1 "$devmem" flags ./no-such-compiler
    log_has 'cannot find the compiler'
    log_lacks -ldevmem
    exits 2 "$devmem" flags --target amdgcn
    chmod 777 cache
    exits 1 "$devmem" flags
    log_has 'someone else can write to it'

    cp -R "$prefix" copy
    rm "copy/$LIBDIR/devmem/offload-flags"
    exits 1 "copy/$BINDIR/devmem" flags --work-dir work
    log_has 'cannot run .*offload-flags'
}

test_doctor_healthy() {
    need_plugin
    doctor 0 "$devmem" doctor
    log_has 'device 1 is Stand-in GPU 1 \(NVIDIA_GPU\).* 0 problems, 0 warnings'
    doctor 1 OMP_DEFAULT_DEVICE=2 "$devmem" doctor
    finds 'OMP_DEFAULT_DEVICE=2 is no GPU' 'unset OMP_DEFAULT_DEVICE'
}

test_doctor_variables() {
    doctor 1 'OMP_TARGET_OFFLOAD= Disabled ' "$devmem" doctor
    finds 'OMP_TARGET_OFFLOAD=disabled' 'unset OMP_TARGET_OFFLOAD'
    doctor 1 CUDA_VISIBLE_DEVICES=7 STANDIN_CUDA_DEVICES=0 "$devmem" doctor
    finds 'no GPU with CUDA_VISIBLE_DEVICES=7' 'unset or correct'
    doctor 1 DEVMEM_EMULATE=1 "$devmem" doctor
    finds 'emulated devices take the place' 'unset DEVMEM_EMULATE'
}

# An empty file hides the machine's own library.
test_doctor_no_driver() {
    [ ! -e /dev/kfd ] || skip "this machine has an AMD driver"
    mkdir lib
    : >lib/libcuda.so.1
    doctor 1 "$devmem" doctor
    finds 'no GPU driver' "install the GPU's driver"
}

test_doctor_bad_driver() {
    doctor 1 STANDIN_CUDA_DEVICES=0 "$devmem" doctor
    finds 'finds no GPU$' 'use a GPU node'
    doctor 1 STANDIN_CUDA_INIT_ERROR=803 "$devmem" doctor
    finds 'different versions' reboot
    doctor 1 STANDIN_CUDA_INIT_ERROR=34 "$devmem" doctor
    finds 'is a stub' 'stubs folder'
    doctor 1 STANDIN_CUDA_INIT_ERROR=999 "$devmem" doctor
    finds 'error 999' nvidia-smi
}

test_doctor_no_plugin() {
    mkdir lib
    : >lib/libgomp-plugin-nvptx.so.1
    doctor 1 "$devmem" doctor
    finds 'no libgomp plugin' libgomp-plugin-nvptx1
    library libgomp-plugin-nvptx.so.1 'unsigned GOMP_OFFLOAD_version(void) { return 99; }'
    doctor 1 "$devmem" doctor
    finds 'libgomp offers no device' 'one GCC version'
}

test_doctor_hsa_without_gpu() {
    need_plugin
    library libgomp-plugin-gcn.so.1 'unsigned GOMP_OFFLOAD_version(void) { return 99; }'
    library libhsa-runtime64.so.1 'int hsa_init(void) { return 0x1008; }'
    doctor 1 "$devmem" doctor
    finds 'HSA runtime does not start \(error 0x1008\)' libgomp-plugin-amdgcn1
    doctor 0 HSA_RUNTIME_LIB=none "$devmem" doctor
}

# Like conda's libgomp, this copy lacks the name that a plugin loader looks up.
test_doctor_no_plugin_loader() {
    mkdir conda
    sed 's/GOMP_OFFLOAD_version/GOMP_OFFLOAD_nothing/g' \
        "$("$CC" -print-file-name=libgomp.so.1)" >conda/libgomp.so.1
    doctor 1 "LD_LIBRARY_PATH=$PWD/conda:$STANDIN_CUDA" "$devmem" doctor
    finds 'conda/libgomp.so.1 loads no plugins' LD_PRELOAD

    # Through the program's run path, which the command's own libgomp does not show.
    for tags in enable disable; do
        program -fopenmp -foffload=disable "-Wl,--$tags-new-dtags,-rpath,\$ORIGIN/conda"
        doctor 1 "$devmem" doctor ./app
        finds 'conda/libgomp.so.1 loads no plugins' LD_PRELOAD
    done
    doctor 1 "LD_PRELOAD=$("$CC" -print-file-name=libgomp.so.1)" "$devmem" doctor ./app
    log_has 'can load plugins'

    # The plugin is not blamed as well.
    doctor 1 "LD_LIBRARY_PATH=$PWD/conda:$STANDIN_CUDA" "$devmem" doctor ./app
    log_lacks 'offers no device'
}

test_doctor_no_image() {
    program -fopenmp -foffload=disable
    doctor 1 "$devmem" doctor app
    finds 'app has kernels but no device image' 'devmem flags'
    log_lacks 'two OpenMP runtimes|missing or unreadable'
    program
    doctor 1 "PATH=$PWD:$PATH" sh -c 'cd / && exec "$@"' sh "$devmem" doctor app
    finds 'no kernel and no OpenMP runtime' -fopenmp
    [ ! -e ran ] || fail "the program was run"
}

test_doctor_image() {
    need_offload_compiler
    need_plugin
    "$devmem" flags --no-devmem --work-dir work >flags.txt
    program -s @flags.txt
    doctor 0 "$devmem" doctor ./app
    log_has 'app has a device image for NVIDIA GPUs.* 0 problems, 0 warnings'

    # The program's image does not serve a library's kernels.
    library libkernel.so '#include "kernel.c"' -I "$project" -fopenmp -foffload=disable -lm
    program -Llib -lkernel @flags.txt
    doctor 1 "$devmem" doctor ./app
    finds 'libkernel.so has kernels but no device image' 'devmem flags'
    rm lib/libkernel.so
    doctor 1 "$devmem" doctor ./app
    finds 'needs libkernel.so, which is missing' LD_LIBRARY_PATH
}

# build_tables FILE FLAG...: from tables.c, with an image and without the flags that keep the tables.
build_tables() {
    file=$1
    shift
    succeeds "$CC" "$project/languages/tables.c" -o "$file" -fopenmp -fno-stack-protector -fPIC \
        -foffload-options=-fcf-protection=none -foffload-options=nvptx-none=-Wa,--no-verify "$@"
}

test_doctor_tables() {
    need_offload_compiler
    dropped='Kernels: 0 on the host, 3 in the image. Variables: 0 on the host, 2 in the image'
    for kind in -pie -no-pie -shared; do
        build_tables app -foffload=nvptx-none -s $kind -Wl,--gc-sections
        doctor 1 "$devmem" doctor ./app
        finds "tables in .*/app do not match its image for NVIDIA GPUs.*$dropped" 'gc-sections drops'
        log_lacks 'app has a device image'
    done

    # An object that has lost its offload code still has its entry on the host.
    succeeds "$CC" -c -fPIC -fopenmp "$project/kernel.c"
    succeeds objcopy -R '.gnu.offload_lto*' kernel.o
    build_tables app -foffload=nvptx-none kernel.o -lm
    doctor 1 "$devmem" doctor ./app
    finds 'Kernels: 4 on the host, 3 in the image' 'the same GCC'
}

test_doctor_amd_tables() {
    [ -x "$("$CC" -print-prog-name=accel/amdgcn-amdhsa/mkoffload)" ] ||
        skip "$CC has no amdgcn-amdhsa offload compiler"
    build_tables app -foffload=amdgcn-amdhsa
    doctor 1 OMP_TARGET_OFFLOAD=disabled "$devmem" doctor ./app
    log_has 'app has a device image for AMD GPUs'
    succeeds objcopy --rename-section .gnu.offload_vars=.lost app
    doctor 1 OMP_TARGET_OFFLOAD=disabled "$devmem" doctor ./app
    finds 'AMD GPUs.*Kernels: 3 on the host, 3 in the image. Variables: 0 on the host, 2 in' gc-sections
}

test_doctor_two_runtimes() {
    library libomp.so.5 'int omp_get_num_devices(void) { return 0; }'
    library libsolver.so 'int solver;' -Wl,--no-as-needed lib/libomp.so.5
    program -fopenmp -foffload=disable -Llib -lsolver -Wl,-rpath-link,lib
    doctor 1 "$devmem" doctor ./app
    finds 'two OpenMP runtimes.*libgomp.*libomp.so.5 \(from libsolver.so\)' 'one shared libgomp'

    library libclang_made.so 'void __tgt_target(void); void f(void) { __tgt_target(); }' \
        -Wl,--no-as-needed lib/libomp.so.5
    doctor 1 "$devmem" doctor lib/libclang_made.so
    finds "kernels for LLVM's runtime" GCC
    finds 'libomp.so.5 is not libgomp' GCC
}

test_doctor_static_runtime() {
    archive=$("$CC" -print-file-name=libgomp.a)
    [ -f "$archive" ] || skip "there is no static libgomp"
    need_offload_compiler
    program -fopenmp -foffload=disable "$archive" "$prefix/$LIBDIR/libdevmem.so"
    doctor 1 "LD_LIBRARY_PATH=$prefix/$LIBDIR:$STANDIN_CUDA" "$devmem" doctor ./app
    finds 'two OpenMP runtimes.*/app .*libgomp' 'one shared libgomp'
    finds 'app has kernels but no device image' 'devmem flags'
}

test_doctor_ptxas() {
    need_offload_compiler
    need_plugin
    mkdir bin tmp
    # Like CUDA 13's, it knows nothing older than sm_75.
    cat >bin/ptxas <<'EOF'
#!/bin/sh
case $* in --help) echo "'sm_75','sm_80'" ;; *sm_75*) ;; *) exit 255 ;; esac
EOF
    chmod +x bin/ptxas
    doctor 0 "CC=$CC" "PATH=$PWD/bin:$PATH" "TMPDIR=$PWD/tmp" "$devmem" doctor
    finds "bin/ptxas rejects GCC's default" 'devmem flags'
    rmdir tmp || fail "files were left behind"
    printf '#!/bin/sh\n' >bin/ptxas
    doctor 0 "CC=$CC" "PATH=$PWD/bin:$PATH" "$devmem" doctor
    log_has 'the compiler builds kernels.* 0 warnings'
}

test_doctor_compiler() {
    set -- OMP_TARGET_OFFLOAD=disabled "$devmem" doctor
    doctor 1 "CC=$CC -foffload=disable" "$@"
    finds 'makes no device image' 'out of CC'
    doctor 1 "CC=$CC -fno-such-flag" "$@"
    finds 'kernels cannot be built here' 'GCC 12'
}

# The stand-in for ldconfig lists the library under a longer name, for a particular processor and for
# another kind of machine, before the entry that the loader would take.
test_doctor_loader_cache() {
    library libcached.so 'void __tgt_target(void); void f(void) { __tgt_target(); }'
    program -fopenmp -foffload=disable -Llib -lcached -Wl,--allow-shlib-undefined
    mv lib 'in cache'
    cp 'in cache/libcached.so' wrong.so
    mkdir bin
    printf '\t%s\n' "libcached.so.1 (libc6) => $PWD/wrong.so" \
        "libcached.so (libc6, hwcap: \"newer\") => $PWD/wrong.so" "libcached.so (ELF) => $PWD/app.c" \
        "libcached.so (libc6) => $PWD/in cache/libcached.so" >listing
    printf '#!/bin/sh\ncat listing\n' >bin/ldconfig
    chmod +x bin/ldconfig
    doctor 1 "PATH=$PWD/bin:$PATH" "$devmem" doctor ./app
    log_has "in cache/libcached.so has kernels for LLVM's"

    # The system's ldconfig is found even if it is not on PATH, and does not know the library.
    doctor 1 PATH=/absent "$devmem" doctor ./app
    log_has 'needs libcached.so, which is missing'
    log_lacks ldconfig
}

test_doctor_control_characters() {
    program -fopenmp -foffload=disable
    succeeds "$CC" -shared -fPIC -xc /dev/null -o odd.so "-Wl,-soname,$(printf 'a\033\302\233\377z')"
    succeeds "$CC" -fopenmp -foffload=disable app.c -o app -Wl,--no-as-needed ./odd.so
    doctor 1 "$devmem" doctor ./app
    log_has 'needs a[?][?][?][?]z, which is missing'
}

# unreadable FILE REASON
unreadable() {
    doctor 1 "$devmem" doctor "$1"
    log_has "cannot examine $1: .*$2"
}

test_doctor_foreign_files() {
    program -fopenmp -foffload=disable
    unreadable ./absent 'No such file'
    unreadable app.c 'not an ELF'
    : >empty
    unreadable empty 'is empty'
    mkfifo fifo
    unreadable ./fifo 'not a regular file'
    unreadable . 'not a regular file'
    printf '#!/bin/sh\n: >ran\n' >script
    chmod +x script
    unreadable script 'is a script'
    succeeds "$CC" -c app.c
    unreadable app.o 'not a linked program'
    for bytes in 4 63 64 500 4096 9000; do
        head -c $bytes app >part
        unreadable part truncated
    done
    cp app other
    printf '\002\000' | dd of=other bs=1 seek=18 conv=notrunc 2>/dev/null
    unreadable other 'another kind of machine'
    [ ! -e ran ] || fail "a file was run"
}

# Each offset and size of the header and the dynamic table in turn is made huge.
test_doctor_damaged_files() {
    program -fopenmp -foffload=disable
    dynamic=$(readelf -lW app | awk '$1 == "DYNAMIC" { print $2 }')
    for offset in 32 40 56 $(seq $((dynamic + 8)) 16 $((dynamic + 220))); do
        cp app damaged
        printf '\377\377\377\377\377\377\377\377' |
            dd of=damaged bs=1 seek="$offset" conv=notrunc 2>/dev/null
        doctor 1 OMP_TARGET_OFFLOAD=disabled "$devmem" doctor damaged
        log_has 'truncated or damaged|[0-9] problem'
    done
}

test_run_and_trace_bare_directives() {
    cat >bare.c <<'END'
#include <omp.h>
int main(void)
{
    static int on_host[100000] = {1};
#pragma omp target map(tofrom : on_host)
    on_host[0] = omp_is_initial_device();
    return on_host[0];
}
END
    succeeds "$CC" -fopenmp -foffload=disable bare.c -o bare
    exits 1 env OMP_TARGET_OFFLOAD=disabled ./bare
    exits 0 "$devmem" run --trace trace.json -- ./bare
    exits 0 "$devmem" report trace.json
    log_has '390.6 KiB up, 390.6 KiB down.*kernel launches: 1'
    exits 0 "$devmem" run --devices 3 -- "$devmem" info
    log_has 'emulated device 2'
}

# A call that is inlined from devmem's headers gets the program's line, also in a parallel region.
test_report_inlined_calls() {
    need_cxx
    cat >inlined.cpp <<'END'
#include <devmem.hpp>
#include <vector>
__attribute__((flatten)) int main()
{
#pragma omp parallel num_threads(1)
    {
        std::vector<double> values(1000);
        devmem::mapped guard(values, DEVMEM_TO);
    }
}
END
    for form in -g -gsplit-dwarf; do
        succeeds "$CXX" -std=c++17 -O2 -g $form -fopenmp -foffload=disable inlined.cpp -o inlined \
            -I "$prefix/$INCLUDEDIR" -L "$prefix/$LIBDIR" -ldevmem "-Wl,-rpath,$prefix/$LIBDIR"
        exits 0 "$devmem" run --trace trace.json -- ./inlined
        exits 0 "$devmem" report trace.json
        log_has ' inlined\.cpp:8 \(7\.8 KiB\)'
    done
}

test_checker_names_the_buffer() {
    cat >named.c <<'END'
#include <devmem.h>
int main(void)
{
    devmem_buffer *buffer;
    if (devmem_buffer_create(1000, sizeof(int), 0, &buffer) ||
        devmem_buffer_set_name(buffer, "pressure") || devmem_enter(buffer, 0, DEVMEM_ALLOC))
        return 2;
    int *values = devmem_buffer_data(buffer);
#pragma omp target
    values[1] = values[0];
    return devmem_buffer_destroy(buffer);
}
END
    succeeds "$CC" -fopenmp -foffload=disable named.c -o named -I "$prefix/$INCLUDEDIR" \
        -L "$prefix/$LIBDIR" -ldevmem "-Wl,-rpath,$prefix/$LIBDIR"
    exits 0 "$devmem" run -- ./named
    exits 1 "$devmem" run --check -- ./named
    log_has 'devmem: error: .*pressure'
}

# A value of OFF stands for a library that CMake has not found.
test_left_out_without_its_libraries() {
    set -- "$CMAKE" -S "$SOURCE_DIR" -B build -DDEVMEM_YAJL_LIBRARY=OFF -DDEVMEM_BUILD_EXAMPLES=OFF \
        -DDEVMEM_FORTRAN=OFF -DDEVMEM_MPI=OFF
    succeeds "$@"
    log_has 'the devmem command is left out.*: libyajl-dev .*the tests are left out'
    succeeds grep -q libdevmem.so build/cmake_install.cmake
    refuses "$@" -DDEVMEM_BUILD_TESTS=ON
    log_has 'The tests run the devmem command'
    refuses "$@" -DDEVMEM_BUILD_TESTS=OFF -DDEVMEM_BUILD_COMMAND=ON
    log_has 'The devmem command needs .*: libyajl-dev\.'
}

run_case "$1"
