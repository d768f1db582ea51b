#!/bin/sh
# The installed command's options and environment, in the ways that people get them wrong or vary them.
# shellcheck source-path=SCRIPTDIR source=common.sh
. "$(dirname "$0")/common.sh"

devmem=$prefix/$BINDIR/devmem
unset DEVMEM_EMULATE DEVMEM_LOG DEVMEM_TRACE DEVMEM_CHECK DEVMEM_CACHE XDG_CACHE_HOME
unset OMP_DEFAULT_DEVICE CUDA_VISIBLE_DEVICES LD_LIBRARY_PATH LD_PRELOAD

# copy_installation FOLDER sets `copy` to its command, and `private` to its folder of helpers.
copy_installation() {
    cp -R "$prefix" "$1"
    copy=$PWD/$1/$BINDIR/devmem private=$PWD/$1/$LIBDIR/devmem
}

# answers LINE...: the copy's script for finding flags prints these lines, and tries no compiler.
answers() {
    printf '%s\n' "$@" >answer
    printf '#!/bin/sh\ncat "%s/answer"\n' "$PWD" >"$private/offload-flags"
}

doctor() {
    wanted=$1
    shift
    exits "$wanted" env CC=no-compiler "LD_LIBRARY_PATH=$STANDIN_CUDA" "$@"
}

test_help_forms() {
    exits 0 "$devmem" -h
    mv log usage
    exits 0 "$devmem" help --help
    cmp log usage || fail "there are two different lists of commands"
    exits 2 "$devmem" help run flags
    log_has "unexpected argument 'flags'"
    exits 2 "$devmem" --verbose
    log_has "unknown option '--verbose'"
}

test_run_arguments() {
    for count in 2x 65 ''; do
        exits 2 "$devmem" run --devices "$count" -- true
        log_has "devices takes a number from 1 to 64, not \"$count\""
    done
    for option in trace sarif suppressions; do
        exits 2 "$devmem" run "--$option=" -- true
        log_has "$option takes a file's name"
    done
    exits 2 "$devmem" run --check
    log_has 'name a program to run'
    : >plain-file
    exits 126 "$devmem" run -- ./plain-file
    exits 126 "$devmem" run --check -- ./plain-file
    log_has 'cannot run ./plain-file: Permission denied'

    exits 0 "$devmem" run --gpu --trace "$PWD/%p/trace.json" -- printenv DEVMEM_TRACE
    log_has "^$PWD/%p/trace.json "
    exits 1 "$devmem" run --gpu --trace absent/trace.json -- true
    log_has 'cannot write in .*/absent'
}

test_run_preloading() {
    copy_installation plain
    exits 0 env LD_PRELOAD= "$copy" run -- printenv LD_PRELOAD
    log_has '^[^:]*emulator.so $'
    exits 0 env LD_PRELOAD=libm.so.6 "$copy" run -- printenv LD_PRELOAD
    log_has '^libm.so.6:[^:]*emulator.so $'
    rm "$private/emulator.so" "$private/gpu_preload.so"
    exits 1 "$copy" run -- true
    log_has 'emulator.so: No such file'
    exits 1 "$copy" run --gpu -- true
    log_has 'gpu_preload.so: No such file'
    exits 0 env DEVMEM_EMULATE=1 OMP_TARGET_OFFLOAD=disabled "$copy" info
    log_has 'the emulator cannot be loaded .* belongs in the folder'

    cp "$("$CC" -print-file-name=libgomp.so.1)" "$private/emulator.so"
    exits 0 env DEVMEM_EMULATE=1 OMP_TARGET_OFFLOAD=disabled "$copy" info
    log_has 'emulator.so belongs to another version'

    copy_installation 'a;b'
    exits 1 "$copy" run -- true
    log_has 'takes no path with a colon or a semicolon'
}

test_run_failures() {
    [ -f "$("$CC" -print-file-name=libgomp-plugin-nvptx.so.1)" ] || skip "libgomp has no nvptx plugin"
    export LD_LIBRARY_PATH="$STANDIN_CUDA"
    exits 3 "$devmem" run --gpu -- sh -c '"$@"; exit 3' sh "$devmem" info
    log_has 'no kernel ran on a GPU before the program failed'
    exits 3 env STANDIN_CUDA_DEVICES=0 "$devmem" run --gpu -- sh -c '"$@"; exit 3' sh "$devmem" info
    log_lacks 'before the program failed'
}

# The program signals the command, as a batch system would, and must get that signal itself.
test_run_signals() {
    cat >app <<'END'
#!/bin/sh
trap 'exit 9' USR1
kill -USR1 $PPID
for try in $(seq 100); do sleep 0.1; done
END
    chmod +x app
    exits 9 "$devmem" run --check -- ./app
    exits 9 "$devmem" run --gpu -- ./app
}

test_info_on_a_gpu() {
    [ -f "$("$CC" -print-file-name=libgomp-plugin-nvptx.so.1)" ] || skip "libgomp has no nvptx plugin"
    exits 0 env "LD_LIBRARY_PATH=$STANDIN_CUDA" "$devmem" info
    log_has 'Device 1: Stand-in GPU 1 Module NVIDIA_GPU Memory .* of 80.0 GiB Compute capability 9.0'
    log_has 'PCI id [0-9a-fA-F:.]+ Fast path yes GPU plugin yes Managed memory yes'
    exits 0 env "LD_LIBRARY_PATH=$STANDIN_CUDA" DEVMEM_PLUGIN=off "$devmem" info --json
    log_has '"compute_capability": "9.0", "pci_id": "[^"]+",.* "has_plugin": false'
}

test_info_on_other_devices() {
    exits 0 env "LD_LIBRARY_PATH=$STANDIN_PLUGIN" "$devmem" info
    log_has 'Module GENERIC Memory not reported Fast path no .* Managed memory no'
    exits 0 env "LD_LIBRARY_PATH=$STANDIN_PLUGIN" "$devmem" info --json
    log_has '"free_memory": null, "total_memory": null, "compute_capability": null'
    exits 0 env DEVMEM_EMULATE=1 DEVMEM_EMULATE_MEMORY=2048T "$devmem" info
    log_has 'of 2048.0 TiB'
    exits 0 env DEVMEM_CHECK=1 OMP_TARGET_OFFLOAD=disabled "$devmem" info
    log_has 'DEVMEM_CHECK needs an emulated device'

    # Like conda's libgomp, this copy lacks the name that a plugin loader looks up.
    mkdir conda
    sed 's/GOMP_OFFLOAD_version/GOMP_OFFLOAD_nothing/g' \
        "$("$CC" -print-file-name=libgomp.so.1)" >conda/libgomp.so.1
    exits 0 env "LD_LIBRARY_PATH=$PWD/conda" DEVMEM_EMULATE=1 "$devmem" info
    log_has 'there is no emulated device: .*conda/libgomp.* \(libgomp, loads no libgomp plugins\)'
}

# The counts of `devmem run --gpu` are shared through a name that other machines inherit too.
test_foreign_counts() {
    # shellcheck disable=SC2016 # the program expands it
    exits 0 "$devmem" run --gpu -- sh -c 'tr "\0-\377" x <"$DEVMEM_RUN_COUNTS" >same-size'
    echo other >other-size
    cat same-size other-size >before
    for file in same-size other-size absent .; do
        exits 0 env "DEVMEM_RUN_COUNTS=$file" DEVMEM_EMULATE=1 "$devmem" info
    done
    cat same-size other-size | cmp - before || fail "a file that is not devmem's was changed"
}

test_flags_cache() {
    copy_installation copy
    answers 'target none'
    exits 0 env DEVMEM_CACHE= "XDG_CACHE_HOME=$PWD/xdg" "HOME=$PWD/home" "$copy" flags
    [ -d xdg/devmem/flags ] || fail "XDG_CACHE_HOME was not used"
    [ ! -e home ] || fail "HOME was used"
    exits 0 env XDG_CACHE_HOME=relative "HOME=$PWD/home" "$copy" flags
    [ -d home/.cache/devmem/flags ] || fail "HOME was not used"
    exits 1 env HOME=relative "$copy" flags
    exits 1 env -u HOME "$copy" flags
    log_has 'HOME is not set'
    exits 1 env "DEVMEM_CACHE=$PWD/answer/cache" "$copy" flags
    log_has 'cannot use .*/answer/cache: Not a directory'
    ln -s nowhere dangling
    exits 1 env "DEVMEM_CACHE=$PWD/dangling" "$copy" flags
    log_has 'cannot use .*/dangling: No such file'
    chmod 777 xdg/devmem/flags
    exits 1 env "XDG_CACHE_HOME=$PWD/xdg" "$copy" flags
    log_has 'devmem/flags: someone else can write'
}

test_flags_printing() {
    export DEVMEM_CACHE="$PWD/cache"
    copy_installation 'café,1'
    answers 'targets other' 'target none' 'compile -fopenmp' 'link -fopenmp' 'warning it is old'
    exits 0 env -u CC "$copy" flags --target nvptx-none
    log_has 'warning: it is old -I[^ ]*/café,1/.* -fopenmp -L[^ ]* -Xlinker -rpath=[^ ]*/café,1/'

    rm -rf "$private/fortran"
    exits 0 "$copy" flags gfortran
    log_has 'installed without its Fortran module'
    log_lacks -ldevmem_fortran
    mkdir "$private/fortran"
    : >"$private/fortran/devmem.mod"
    for compiler in f95 ftn 'ccache /usr/bin/gfortran-12' mpif90; do
        # shellcheck disable=SC2086 # it may be two words
        exits 0 "$copy" flags $compiler
        log_has '-I[^ ]*/devmem/fortran .*--as-needed -ldevmem_fortran -Wl,--pop-state -ldevmem'
    done
    : >"$private/fortran/devmem_mpi.mod"
    exits 0 "$copy" flags mpifort
    log_has '-ldevmem_fortran_mpi -ldevmem_fortran '

    rm "café,1/$INCLUDEDIR/devmem.h"
    exits 1 "$copy" flags
    rm -r "café,1/${INCLUDEDIR:?}"
    exits 1 "$copy" flags
    log_has 'cannot find the devmem.h'
    exits 0 "$copy" flags --link

    answers 'compile -fopenmp'
    exits 1 "$copy" flags --link
    # shellcheck disable=SC2016 # the script expands it
    printf '#!/bin/sh\necho target none\nkill -KILL $$\n' >"$private/offload-flags"
    exits 1 "$copy" flags --link
}

test_doctor_surroundings() {
    set -- OMP_TARGET_OFFLOAD=disabled
    doctor 1 "$@" "TMPDIR=$PWD/absent" "$devmem" doctor
    log_has 'the compiler: cannot make .*/absent/'
    doctor 1 'OMP_TARGET_OFFLOAD=disabled for now' OMP_DEFAULT_DEVICE=0 DEVMEM_EMULATE=1 "$devmem" doctor
    log_lacks 'problem: OMP_'

    copy_installation copy
    answers
    doctor 1 "$@" TMPDIR= "$copy" doctor
    log_has 'script gave no answer'
    answers 'offload-flags: it is too old'
    printf 'exit 1\n' >>"$private/offload-flags"
    doctor 1 "$@" "$copy" doctor
    log_has 'kernels cannot be built here: it is too old remedy'
    answers 'target none' 'warning install the offload compiler'
    doctor 1 "$@" "$copy" doctor
    log_has 'makes no device image: none remedy: install the offload compiler'
}

test_doctor_finding_files() {
    echo 'int omp_get_num_devices(void); int main(void) { return omp_get_num_devices(); }' >app.c
    mkdir bin lib decoy
    succeeds "$CC" -shared -fPIC -xc /dev/null -o lib/libfirst.so
    succeeds "$CC" -shared -fPIC -xc /dev/null -o lib/libsecond.so -Wl,-soname,libsecond.so
    # shellcheck disable=SC2016 # the loader expands it
    succeeds "$CC" app.c -o bin/-app -fopenmp -foffload=disable -Wl,--no-as-needed \
        "$PWD/lib/libfirst.so" lib/libsecond.so '-Wl,-rpath,${ORIGIN}/../lib'
    : >decoy/-app
    doctor 2 "$devmem" doctor -app
    doctor 1 OMP_TARGET_OFFLOAD=disabled "PATH=$PWD/decoy::$PWD/bin:$PATH" "$devmem" doctor -- -app
    log_has 'warning: [^ ]*.*/bin/-app and its libraries have no kernel remedy'
    log_lacks 'missing or unreadable'
    doctor 1 env -u PATH "$devmem" doctor -- -app
    log_has 'cannot examine -app: No such file'

    # Python's wheels rename libgomp, and a library whose name only begins alike is no runtime.
    succeeds "$CC" -shared -fPIC -xc /dev/null -o wheel.so -Wl,-soname,libgomp-a34b3233.so.1
    succeeds "$CC" -shared -fPIC -xc /dev/null -o other.so -Wl,-soname,libgomplete.so.1
    doctor 1 "$devmem" doctor ./wheel.so
    log_has 'wheel.so loads no plugins'
    doctor 1 "$devmem" doctor ./other.so
    log_has 'no kernel and no OpenMP runtime'

    for change in 4:1 5:2 54:7 56:0; do # the class, the byte order, and the table of segments
        cp bin/-app changed
        printf '%b' "\\00${change#*:}" | dd of=changed bs=1 seek="${change%:*}" conv=notrunc 2>/dev/null
        doctor 1 "$devmem" doctor ./changed
        log_has 'cannot examine ./changed: .*(another kind of machine|damaged)'
    done
    printf x >short
    doctor 1 "$devmem" doctor ./short
    log_has 'not an ELF'
}

run_case "$1"
