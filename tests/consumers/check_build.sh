#!/bin/sh
# Building for the checker: the exact mode's flags, from the command and from CMake, and OpenACC.
# shellcheck source-path=SCRIPTDIR source=common.sh
. "$(dirname "$0")/common.sh"

devmem=$prefix/$BINDIR/devmem
unset LD_LIBRARY_PATH LD_PRELOAD

write_sources() {
    cat >kernel.c <<'EOF'
int total;
int main(void)
{
#pragma omp target map(total)
    total++;
    return total != 1;
}
EOF
    sed 's/main/in_cxx/; s/total/sum/' kernel.c >kernel.cpp
    cat >kernel.f90 <<'EOF'
subroutine in_fortran(total)
  integer :: total
  !$omp target map(total)
  total = total + 1
  !$omp end target
end subroutine
EOF
    cat kernel.f90 - >main.f90 <<'EOF'
integer :: total = 0
call in_fortran(total)
if (total /= 1) error stop
end
EOF
}

# write_project LANGUAGES SOURCES: the programs "checked" and "plain", whose kernels are these.
write_project() {
    write_sources
    cat >CMakeLists.txt <<EOF
cmake_minimum_required(VERSION 3.21)
project(consumer $1)
if(DEVMEM_SOURCE)
    add_subdirectory("\${DEVMEM_SOURCE}" devmem)
else()
    find_package(devmem REQUIRED)
endif()
add_executable(checked $2)
devmem_enable_offload(checked CHECK)
add_executable(plain $2)
devmem_enable_offload(plain \${WORD})
EOF
    project=$PWD
}

is_instrumented() {
    for object; do
        succeeds nm -u "$object"
        log_has GOMP_target_ext
        log_has __tsan_write4
    done
}

is_plain() {
    for object; do
        succeeds nm -u "$object"
        log_has GOMP_target_ext
        log_lacks __tsan_
    done
}

flags() {
    "$devmem" flags --work-dir work "$@"
}

test_flags() {
    folder=$(cd "$prefix/$LIBDIR/devmem" && pwd -P)
    eval "set -- $(flags --check --no-devmem --compile "$CC")"
    [ "$*" = "-fopenmp -foffload=disable -g -specs=$folder/exact.specs" ] || fail "to compile: $*"
    eval "set -- $(flags --check --no-devmem --link "$CC")"
    keep=$(echo "$PWD"/work/keep-tables-*)
    set -- "$*" "-specs=$folder/exact.specs -L$folder -specs=$keep/keep-tables.specs -L$keep"
    [ "$1" = "-fopenmp -foffload=disable $2 -lm" ] || fail "to link: $1"
    succeeds flags --check "$CC" -fsanitize=undefined
    log_has '^-I.* -ldevmem -lm $'
}

test_flags_build_each_language() {
    need_cxx
    need_fortran
    write_sources
    cp kernel.c main.cpp
    for pair in "$CC:kernel.c" "$CXX:main.cpp" "$FC:main.f90"; do
        compiler=${pair%:*}
        flags --check --compile "$compiler" -O1 >compile
        flags --check --link "$compiler" -O1 >linking
        succeeds "$compiler" -O1 -c "${pair##*:}" -o app.o @compile
        is_instrumented app.o
        # Makefiles give the compile flags to the link too.
        succeeds "$compiler" @compile app.o -o app @linking
        succeeds "$devmem" run --check -- ./app
    done
}

test_flags_refusals() {
    exits 2 flags --check --target nvptx-none "$CC"
    log_has 'cannot go with --target'
    exits 2 flags --arch sm_80 --check "$CC"
    log_has 'cannot go with --arch'
    exits 1 flags --check "$CC" -fsanitize=undefined,address
    log_has 'cannot go with -fsanitize=address'
    exits 1 flags --check "$CC" -fsanitize=thread -O2
    log_has 'cannot go with -fsanitize=thread'
    # A compiler is known by its macros, and only its preprocessor has run by then.
    exits 1 flags --check --no-devmem "$CC" -D__clang__ -D__clang_major__=19
    log_has 'the exact mode needs GCC'
    cp -R "$prefix" partial
    rm -f "partial/$LIBDIR/devmem/exact.specs"
    exits 1 "partial/$BINDIR/devmem" flags --work-dir work --check "$CC"
    log_has 'needs .*exact.specs'
}

test_cmake_three_languages() {
    need_cxx
    need_fortran
    write_project 'C CXX Fortran' 'kernel.c kernel.cpp kernel.f90'
    configure -DDEVMEM_OFFLOAD=none
    build all
    for source in c cpp f90; do
        is_instrumented build/CMakeFiles/checked.dir/kernel.$source.o
        is_plain build/CMakeFiles/plain.dir/kernel.$source.o
    done
    succeeds "$devmem" run --check -- build/checked

    configure -DDEVMEM_CHECK=ON -DDEVMEM_OFFLOAD=nvptx-none -DDEVMEM_OFFLOAD_ARCH=sm_80
    build plain
    is_instrumented build/CMakeFiles/plain.dir/kernel.*.o
    has_no_image build/plain
}

test_cmake_fortran_only() {
    need_fortran
    write_project Fortran main.f90
    configure '-DCMAKE_Fortran_FLAGS=-std=f2008 -ffree-line-length-none -Werror'
    build all
    is_instrumented build/CMakeFiles/checked.dir/main.f90.o
    is_plain build/CMakeFiles/plain.dir/main.f90.o
    ! has_offload_compiler || has_image build/plain
    succeeds "$devmem" run --check -- build/checked
}

# Nothing has been built when the flags are chosen, so the target must wait for the mode's library.
test_cmake_subdirectory() {
    write_project C kernel.c
    configure -DDEVMEM_SOURCE="$SOURCE_DIR" -DDEVMEM_MPI=OFF -DDEVMEM_CHECK=ON
    build plain
    is_instrumented build/CMakeFiles/plain.dir/kernel.c.o
}

test_cmake_refusals() {
    write_project C kernel.c
    refuses try_configure -DWORD=CHEK
    log_has 'Only CHECK may follow'
    refuses try_configure -DWORD= -DCMAKE_C_FLAGS=-fsanitize=address
    log_has 'cannot go with -fsanitize=address'
}

test_openacc() {
    succeeds flags --target none "$CC" -fopenacc
    log_has 'warning: OpenACC is not checked'
    succeeds flags --target none "$CC"
    log_lacks OpenACC

    write_sources
    sed 's/omp target map/acc parallel copy/' kernel.c >acc.c
    succeeds "$CC" -fopenacc -foffload=disable acc.c -o acc
    succeeds "$CC" -fopenmp -foffload=disable kernel.c -o omp
    # The status depends on whether this machine has a GPU.
    env CC=no-compiler "$devmem" doctor ./acc >log 2>&1 || true
    log_has 'warning: [^:]*/acc has OpenACC code, and OpenACC is not checked'
    log_lacks 'have no kernel'
    env CC=no-compiler "$devmem" doctor ./omp >log 2>&1 || true
    log_has 'omp has kernels'
    log_lacks OpenACC
}

run_case "$1"
