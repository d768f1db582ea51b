#!/bin/sh
# The Fortran modules, installed and moved. The programs are those of docs/fortran.md, so each way
# of building also runs a part of the manual.
# shellcheck source-path=SCRIPTDIR source=common.sh
. "$(dirname "$0")/common.sh"

# add_components COMPONENT...: points $prefix at a moved copy that has these too.
add_components() {
    [ "$HAS_FORTRAN" = 1 ] || skip "devmem was built without Fortran"
    cp -R "$prefix" first
    for component; do
        succeeds env DESTDIR="$PWD" "$CMAKE" --install "$BINARY_DIR" --config "$CONFIG" \
            --component "$component" --prefix /first
    done
    prefix="$PWD/moved prefix"
    mv first "$prefix"
    export DEVMEM_CACHE="$PWD/cache" PKG_CONFIG_PATH="$prefix/$LIBDIR/pkgconfig"
    export OMP_WAIT_POLICY=passive
}

# Writes NAME.f90, from the frame of that name and the manual.
fill() {
    frames=$SOURCE_DIR/tests/consumers/docs
    perl "$frames/manual.pl" fill "$frames/$1.f90.in" >"$1.f90"
}

# write_project COMPONENTS TARGET NAME: a project in Fortran alone, which builds that frame.
write_project() {
    fill "$3"
    project=$PWD
    export FC="$GFORTRAN"
    cat >CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.21)
project(app Fortran)
find_package(devmem REQUIRED COMPONENTS $1)
add_executable(app $3.f90)
target_link_libraries(app PRIVATE $2)
END
}

# On separate memory, the row is doubled only if the kernel ran there and the row came back.
runs_first_program() {
    succeeds env DEVMEM_EMULATE=1 DEVMEM_LOG=info "$1"
    log_has 'EMULATED.* 100\.0'
}

runs_halo() {
    succeeds env DEVMEM_EMULATE=1 sh "$SOURCE_DIR/tests/api/mpi/launch.sh" 2 "$1"
    log_has 'rank 1 has its halo'
}

test_flags() {
    add_components devmem_fortran
    fill fortran_first
    eval "set -- $("$prefix/$BINDIR/devmem" flags "$GFORTRAN")"
    succeeds "$GFORTRAN" -O2 fortran_first.f90 -o first "$@"
    runs_first_program ./first
    if has_offload_compiler; then
        has_image first
    fi
    succeeds ldd first
    log_lacks libmpi
}

test_find_package() {
    [ "$HAS_FORTRAN" = 1 ] || skip "devmem was built without Fortran"
    write_project fortran devmem::fortran fortran_first
    echo 'devmem_enable_offload(app)' >>CMakeLists.txt
    refuses try_configure -DDEVMEM_OFFLOAD=none
    log_has 'installed without its Fortran module'
    add_components devmem_fortran
    configure -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON
    build app
    runs_first_program build/app
}

# The installed source takes the place of the compiled module, as for another version of gfortran.
test_pkg_config_and_source() {
    need pkg-config
    add_components devmem_fortran
    fill fortran
    eval "set -- $(pkg-config --variable=moduledir devmem-fortran)"
    modules=$*
    rm "$modules/devmem.mod"
    eval "set -- $(pkg-config --cflags --libs devmem-fortran)"
    succeeds "$GFORTRAN" -std=f2018 -Wall -Wextra -Werror -fopenmp -foffload=disable \
        "$modules/devmem.f90" fortran.f90 -o frame "$@" "-Wl,-rpath,$prefix/$LIBDIR"
    succeeds env DEVMEM_EMULATE=2 ./frame
    log_has ' 6\.0+ +4\.0+ '
}

test_mpi() {
    [ "$HAS_FORTRAN_MPI" = 1 ] || skip "devmem was built without mpi_f08"
    add_components devmem_mpi devmem_fortran devmem_fortran_mpi
    write_project fortran_mpi devmem::fortran_mpi fortran_halo
    configure
    build app
    runs_halo build/app

    eval "set -- $("$prefix/$BINDIR/devmem" flags --target none "$MPIFORT")"
    succeeds "$MPIFORT" fortran_halo.f90 -o halo "$@"
    runs_halo ./halo
    succeeds pkg-config --libs devmem-fortran-mpi
    log_has '-ldevmem_fortran_mpi .*-ldevmem_fortran .*-ldevmem'
}

run_case "$1"
