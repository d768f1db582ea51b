#!/bin/sh
# The example module, built outside the tree against the installed devmem, under the API suite.
# shellcheck source-path=SCRIPTDIR source=common.sh
. "$(dirname "$0")/common.sh"

# passes_suite SETTING...: the suite must find the installed library, and THREADED as device 0.
passes_suite() {
    succeeds env LD_PRELOAD="$module" DEVMEM_TEST_MODULE=THREADED "$@" "$API_SUITE"
    log_has 'device 0: OpenMP device 0, with threads'
    log_has 'OK \] pinned_buffers_come_from_a_pool_with_a_budget'
    log_lacks 'portable path'
}

test_api_suite() {
    cp -R "$SOURCE_DIR/examples/module" source
    project=$PWD/source
    configure -DCMAKE_BUILD_TYPE=Release
    build all
    module=./build/libthreaded_module.so
    has_no_undefined_symbol $module
    for name in $(env | sed -n 's/^\(DEVMEM_[A-Z_]*\)=.*/\1/p'); do
        unset "$name"
    done

    export LD_LIBRARY_PATH="$prefix/$LIBDIR:$STANDIN_PLUGIN"
    succeeds ldd "$API_SUITE"
    grep -qF "$prefix/$LIBDIR/libdevmem.so" log || fail "the suite would not load the installed devmem"
    passes_suite
    passes_suite DEVMEM_POOL=off
    passes_suite DEVMEM_FAST_PATH=off

    # Here device 1 is another module's.
    export DEVMEM_EMULATE=2 DEVMEM_EMULATE_MEMORY=256M
    passes_suite
    succeeds env LD_PRELOAD=$module "$prefix/$BINDIR/devmem" info
    log_has 'Module THREADED .* Module EMULATED'
}

run_case "$1"
