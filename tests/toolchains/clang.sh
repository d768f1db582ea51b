#!/bin/sh
# devmem built by Clang: its own tests, its consumers, and the mixtures that are refused.
# shellcheck source-path=SCRIPTDIR source=common.sh
. "$(dirname "$0")/common.sh"

clang="clang-19"
need $clang
[ -f "$($clang -print-file-name=libomptarget.so)" ] || skip "$clang has no libomptarget"

# The case `build` leaves these for the others.
tree=$SCRATCH_DIR/clang-build
clang_prefix=$SCRATCH_DIR/clang-prefix
clang_devmem=$clang_prefix/bin/devmem

# configure_library FOLDER OPTION...
configure_library() {
    where=$1
    shift
    "$CMAKE" -S "$SOURCE_DIR" --preset clang -B "$where" -DCMAKE_INSTALL_LIBDIR=lib "$@"
}

configure_alone() {
    rm -rf library
    configure_library "$PWD/library" -DDEVMEM_BUILD_TESTS=OFF -DDEVMEM_BUILD_EXAMPLES=OFF \
        -DDEVMEM_MPI=OFF "$@"
}

# consumer PREFIX COMPILER OPTION...
consumer() {
    package=$1/lib/cmake/devmem compiler=$2
    shift 2
    rm -rf build
    try_configure -Ddevmem_DIR="$package" -DCMAKE_C_COMPILER="$compiler" "$@"
}

test_build() {
    succeeds configure_library "$tree"
    succeeds "$CMAKE" --build "$tree"
    rm -rf "$clang_prefix"
    succeeds "$CMAKE" --install "$tree" --prefix "$clang_prefix"
}

test_suite() {
    # The test `large` shows sizes above 4 GiB on this runtime, so the example need not.
    "$CTEST" --test-dir "$tree" --output-on-failure --no-tests=error --timeout 300 -j 2 -LE gpu \
        -E above_4_gib
    # The runtime's races, which devmem steers round, show in about one run in twenty.
    "$CTEST" --test-dir "$tree" --output-on-failure --no-tests=error --timeout 300 -j 2 \
        -R '^threads.llvm_cpu$' --repeat until-fail:20
}

test_consumers() {
    succeeds consumer "$clang_prefix" $clang
    log_has "offload target: none: kernels run on libomptarget's CPU devices"
    log_lacks Warning
    build all
    for program in direct via_shared via_static; do
        succeeds build/$program
    done
    build_with_flags "$clang_devmem" $clang
    succeeds ./app
}

# The C++ layer's cases and refusals. The case `suite` runs its example.
test_cpp() {
    need clang++-19
    cases=$SOURCE_DIR/tests/cpp
    "$clang_devmem" flags --work-dir work clang++-19 >flags.txt
    succeeds clang++-19 -std=c++20 -Wall -Wextra -Wconversion -Wshadow -pedantic -Werror \
        "$cases/suite/all.cpp" -o cases @flags.txt -ldl
    succeeds env DEVMEM_TEST_MODULE=GENERIC ./cases
    succeeds sh "$cases/refused.sh" clang++-19 -std=c++17 -I "$clang_prefix/include"
}

test_command() {
    succeeds "$clang_devmem" info
    log_has 'Device 3: OpenMP device 3'
    refuses "$clang_devmem" run -- true
    log_has "the emulator needs GCC's libgomp"

    build_with_flags "$clang_devmem" $clang
    refuses env CC=$clang "$clang_devmem" doctor app
    log_has "app has kernels for CPU devices only remedy: .*DEVMEM_OFFLOAD_ARCH.*is LLVM's"
    log_lacks 'libgomp'
    build_with_flags "$devmem" "$CC" --target none
    refuses env CC=$clang "$clang_devmem" doctor app
    log_has "app has kernels for GCC's runtime"
}

test_mixed_compilers() {
    for_gcc="built for GCC's libgomp\. Kernels on another OpenMP runtime would not see"
    for_clang="built for LLVM's libomptarget\. Kernels on another OpenMP runtime would not see"
    refuses "$devmem" flags --work-dir work $clang
    log_has "$for_gcc"
    refuses "$clang_devmem" flags --work-dir work "$CC"
    log_has "$for_clang"
    refuses try_configure -DCMAKE_C_COMPILER=$clang
    log_has "$for_gcc"
    refuses try_configure -DDEVMEM_OFFLOAD_FLAGS=-fopenmp-targets=x86_64-pc-linux-gnu
    log_has "$for_gcc"
    refuses consumer "$clang_prefix" "$CC"
    log_has "$for_clang"
    succeeds "$devmem" flags --work-dir work --no-devmem --target none $clang
    log_has -fopenmp-targets=
}

# Linked by hand, the mixture gets as far as running.
test_mixed_by_hand() {
    "$devmem" flags --work-dir work --no-devmem --target none $clang >flags.txt
    succeeds $clang "$project/main.c" "$project/kernel.c" -o app @flags.txt -I "$SOURCE_DIR/include" \
        -L "$prefix/$LIBDIR" -ldevmem "-Wl,-rpath,$prefix/$LIBDIR"
    DEVMEM_EMULATE=1 ./app >log 2>&1 || true
    log_has 'devmem: warning: libomptarget is loaded too'
}

test_dropped_directives() {
    refuses configure_alone -DDEVMEM_OFFLOAD=auto -DDEVMEM_OFFLOAD_FLAGS=-O2
    log_has "compiles OpenMP's data directives to nothing"
    refuses consumer "$clang_prefix" $clang -DDEVMEM_OFFLOAD_FLAGS=-O2
    log_has "compiles OpenMP's data directives to nothing"
    succeeds configure_alone -DDEVMEM_OFFLOAD=auto \
        -DDEVMEM_OFFLOAD_FLAGS=-fopenmp-targets=x86_64-pc-linux-gnu
}

# Linked and examined. With no GPU, it can only fall back to the host.
test_nvidia() {
    refuses "$clang_devmem" flags --work-dir work --target nvptx-none $clang
    log_has 'builds for exact GPUs'
    refuses "$clang_devmem" flags --work-dir work --arch sm_80 $clang
    log_has 'built for CPU devices, and these kernels are for sm_80'

    need ptxas
    succeeds configure_alone -DDEVMEM_OFFLOAD=nvptx-none -DDEVMEM_OFFLOAD_ARCH=sm_80
    succeeds "$CMAKE" --build library
    build_with_flags library/bin/devmem $clang
    CC=$clang library/bin/devmem doctor app >log || true
    log_has 'app has a device image for a GPU.*nvptx-none, code for sm_80 only'
    for file in app library/lib/libdevmem.so; do
        strings -a $file >log
        log_has 'nvptx64-nvidia-cuda.* sm_80 '
        log_lacks ' x86_64-pc-linux-gnu '
    done
    succeeds env CUDA_VISIBLE_DEVICES=-1 library/bin/devmem info
    log_has 'no offload device.*Module HOST'
}

run_case "$1"
