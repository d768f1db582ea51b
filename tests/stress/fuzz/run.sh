#!/bin/sh
# Usage: run.sh settings|trace|program BUILD [OPTION...]
# Builds one libFuzzer target in BUILD/fuzz, makes its seeds, and runs it with libFuzzer's OPTIONs.
# An input that fails is left there: BUILD/fuzz/NAME/target FILE runs it again.
set -eu
name=$1
build=$(cd "$2" && pwd)
shift 2
here=$(cd "$(dirname "$0")" && pwd)
src=$here/../../../src
clang=${CLANG:-clang-19}

if [ ! -f "$("$clang" -print-file-name="libclang_rt.fuzzer-$(uname -m).a" 2>/dev/null)" ]; then
    echo "skipped: needs $clang and its libFuzzer (Debian: clang-19, libclang-rt-19-dev)"
    exit 77
fi
mkdir -p "$build/fuzz/$name"
cd "$build/fuzz/$name"
rm -rf corpus
mkdir corpus

compile() {
    "$clang" -std=c11 -D_GNU_SOURCE -g -O1 -fsanitize=fuzzer,address,undefined \
        -fno-sanitize-recover=all -I"$src" -I"$src/../include" -o target "$here/$name.c" "$@"
}

settings() {
    compile "$src/base/parse.c" "$src/base/text.c"
    for value in ' On' off 4096 '1.5 GiB' 1e9 1.5E+09 2.5e3k '12.5 %' 12GB/s '100Gb / sec'; do
        printf %s "$value" >"corpus/${value%/*}"
    done
    longest=256
}

# The seeds are the first events of real traces.
trace() {
    compile "$src"/cli/report_*.c "$src/cli/elf_file.c" "$src/cli/source_lines.c" -ldw -lelf -lyajl
    for program in waste thrift bare; do
        DEVMEM_EMULATE=1 DEVMEM_TRACE=whole.json "$build/tests/traced" $program
        awk 'NR <= 24 || /"name":"end"|^]}/' whole.json >corpus/$program
        "$build/bin/devmem" report corpus/$program >/dev/null
    done
    sed s/1048576/1000000000000000000/ corpus/thrift >corpus/vast
    longest=6000
}

# library NAME SOURCE OPTION...: a seed of a few kilobytes.
library() {
    file=corpus/$1 source=$2
    shift 2
    echo "$source" | "$clang" -xc - -o "$file" -shared -fPIC -s -nostdlib \
        -Wl,--no-as-needed,-z,noseparate-code,-z,norelro "$@"
}

# shellcheck disable=SC2016 # $ORIGIN is the loader's
program() {
    compile -include "$here/program_files.h" -Dmain=command_main -DINCLUDE_FROM_LIBRARY='""' \
        "$src"/cli/*.c "$src/base/mpi_rank.c" "$src/base/parse.c" "$src/plugin/checker/suppressions.c" \
        -L"$build/lib" -ldevmem -Wl,-rpath,"$build/lib" -ldw -lelf -lyajl
    library runtime 'char a[] = "GOMP_OFFLOAD_version";' -Wl,-soname,libgomp.so.1
    library gcc 'void GOMP_target_ext(void), GOMP_offload_register(void); char a[] = ".target sm_";
        void f(void) { GOMP_target_ext(); GOMP_offload_register(); }' \
        -Wl,corpus/runtime,-lc,-rpath,'$ORIGIN/lib:/opt'
    library llvm 'void __tgt_target_kernel(void); void f(void) { __tgt_target_kernel(); }' \
        -Wl,corpus/runtime,--disable-new-dtags,-rpath,'${ORIGIN}'
    library tables 'void GOMP_offload_register(void); void f(void) { GOMP_offload_register(); }
        static const char ptx[99] = "// BEGIN PREAMBLE .target sm_", gcn[99] = "\177ELF\2\1\1\100";
        static const void *module[] = {ptx, 0}, *image[] = {0, gcn}, *kernels[4] = {"_init_array"};
        const void *nvidia[] = {module, (void *)1, 0, 0, 0, (void *)1};
        const void *amd[] = {image, (void *)1, kernels, (void *)1};'
    library static '__attribute__((section(".gnu.offload_funcs"))) char a[] = "GOMP_SPINCOUNT";'
    longest=16384
}

"$name"
echo "fuzzing $name, with seed ${DEVMEM_TEST_SEED:-1}"
exec ./target -dict="$here/$name.dict" -max_len="$longest" -timeout=20 -verbosity=0 \
    -seed="${DEVMEM_TEST_SEED:-1}" -print_final_stats=1 -artifact_prefix="$PWD/" "$@" corpus
