#!/bin/sh
# The MPI layer, which is installed beside the rest as a component of its own.
# shellcheck source-path=SCRIPTDIR source=common.sh
. "$(dirname "$0")/common.sh"

# Points $prefix at a moved copy that has the layer too.
add_layer() {
    [ "$HAS_MPI" = 1 ] || skip "devmem was built without MPI"
    cp -R "$prefix" first
    succeeds env DESTDIR="$PWD" "$CMAKE" --install "$BINARY_DIR" --config "$CONFIG" \
        --component devmem_mpi --prefix /first
    prefix="$PWD/moved prefix"
    mv first "$prefix"
}

test_absent() {
    refuses try_configure -DCOMPONENTS=mpi
    log_has 'installed without its MPI layer'
    refuses try_configure -DCOMPONENTS=cuda
    log_has 'has no component cuda'
    configure -DDEVMEM_OFFLOAD=none '-DCOMPONENTS=OPTIONAL_COMPONENTS;mpi'
}

test_find_package() {
    add_layer
    configure -DDEVMEM_OFFLOAD=none -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON
    refuses try_configure -DCOMPONENTS=mpi
    log_has 'needs MPI, which was not found'
    configure -DCMAKE_DISABLE_FIND_PACKAGE_MPI=OFF
    build ranks
    runs_on_two_ranks build/ranks
}

test_cxx_only() {
    need_cxx
    add_layer
    configure -DDEVMEM_OFFLOAD=none -DLANGUAGE=CXX -DCOMPONENTS=mpi
    build ranks
    runs_on_two_ranks build/ranks
}

test_pkg_config() {
    need pkg-config
    add_layer
    eval "set -- $(PKG_CONFIG_PATH=$prefix/$LIBDIR/pkgconfig pkg-config --cflags --libs devmem-mpi)"
    succeeds "$MPICC" -o ranks "$project/ranks.c" "$@" "-Wl,-rpath,$prefix/$LIBDIR"
    runs_on_two_ranks ./ranks
}

test_header() {
    need_cxx
    add_layer
    # MPI's own headers are not held to these warnings.
    # shellcheck disable=SC2046 # the flags are meant to split
    compiles_alone devmem/mpi.h -I "$prefix/$INCLUDEDIR" \
        $("$MPICC" -show | tr ' ' '\n' | sed -n 's/^-I/-isystem/p')
}

run_case "$1"
