#!/bin/sh
# on_standin.sh TESTS_DIR STANDIN_DIR CASE
# Runs what the benchmarks do on a GPU, on the stand-in driver. It checks no time. The case is one
# of the test_ functions below, and the paths are absolute.
tests=$1
export LD_LIBRARY_PATH="$2" DEVMEM_TEST_ROW_SECONDS=0.001 OMP_WAIT_POLICY=passive
# shellcheck source=/dev/null
. "$(dirname "$0")/../../examples/tests/common.sh"

time=' +[0-9.]+ [num]s'

# The CUDA loop is made to fail in its third row. The other ways must still fill their columns.
test_failing_way() {
    exits 2 env STANDIN_CUDA_FAIL=cuMemsetD32Async:1 "$tests/bench_programs" --gpu
    has err 'cuMemsetD32Async.* gave error 1 '
    has out '^FAILED: the CUDA loop program ended after 2 of 17 rows, with status 2$'
    has out "^empty launch($time){4} "
    has out "^pinned download, 64 KiB($time){3} +none "
}

test_programs() {
    exits 0 "$tests/bench_programs" --gpu
    has out '^STAND-IN DRIVER: no figure here is a GPU'
    [ "$(grep -Ec "($time){4} " out)" = 17 ] || fail "some row lacks a time"
    ! grep -Eq ' (ok|MISSED)$' out || fail "a stand-in's time was held to a target"
}

test_refusals() {
    exits 2 env STANDIN_CUDA_CORRUPT=1 "$tests/bench/programs/program_cuda_loop" counts
    has err 'an array came back wrong'
    exits 2 env OMP_TARGET_OFFLOAD=disabled "$tests/bench/programs/program_directives" times
    has err 'kernels do not run on the GPU'
    exits 2 env DEVMEM_TEST_ROW_SECONDS=soon "$tests/bench_core" --gpu
    has err 'DEVMEM_TEST_ROW_SECONDS must be a number'
    exits 0 env STANDIN_CUDA_DEVICES=0 "$tests/bench_programs" --gpu
    has out 'skipped, as this needs --gpu and an NVIDIA GPU'
}

test_others() {
    for name in queues pipelines core arrays tracking scale; do
        # So short a run may miss a target that is not a time. Any other failure prints its reason.
        "$tests/bench_$name" --gpu >out 2>err || has out 'MISSED$'
        is_empty err
        has out '^STAND-IN DRIVER: no figure here is a GPU'
        has out "($time){2} +[0-9.]+x$"
    done
}

"test_$3"
