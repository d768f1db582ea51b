#!/bin/sh
# run_gpu.sh CASE DEVMEM PROGRAM [ARG...]
# Runs one of the test_ functions below. The stand-in CUDA driver is in LD_LIBRARY_PATH.
case=$1
shift
# The kit names its files from its top folder, and the checks run in another.
for argument; do
    shift
    set -- "$@" "$(realpath "$argument")"
done
devmem=$1
shift
LD_LIBRARY_PATH=$(realpath "$LD_LIBRARY_PATH")
# shellcheck source-path=SCRIPTDIR source=../../examples/tests/common.sh
. "$(dirname "$0")/../../examples/tests/common.sh"

export STANDIN_CUDA_REPORT="$PWD/report"

# counted NAME: that line's number in the driver's report of the last run.
counted() {
    awk -v name="$1" '$1 == name { n = $2 } END { print n + 0 }' report
}

# equal WHAT FOUND WANTED
equal() {
    [ "$2" = "$3" ] || fail "$1: $2, not $3"
}

# The program takes a number of steps. Twenty more of them must allocate and free nothing.
test_steps() {
    exits 0 "$@" 5
    has out '^15 5$'
    bare_allocations=$(counted cuMemAlloc_v2)
    [ "$bare_allocations" -ge 20 ] || fail "the bare program made only $bare_allocations allocations"

    exits 0 "$devmem" run --gpu -- "$@" 5
    has out '^15 5$'
    is_empty err
    allocations=$(counted cuMemAlloc_v2) frees=$(counted cuMemFree_v2)
    exits 0 "$devmem" run --gpu --summary -- "$@" 25
    has out '^325 25$'
    equal launches "$(counted cuLaunchKernel)" 50
    equal allocations "$(counted cuMemAlloc_v2)" "$allocations"
    equal frees "$(counted cuMemFree_v2)" "$frees"
    equal "contexts of libgomp's own" "$(counted cuCtxCreate_v2)" 0
    equal violations "$(counted violations)" 0
    has err '^devmem: kernels launched on a GPU: 50$'
    has err "^devmem: launches that reused libgomp's stacks: 48$"
    has err 'no driver call: (7[0-9]|[89][0-9]|1[0-9][0-9]) of '
}

test_openacc() {
    exits 0 "$1"
    has out '^5 10 30$'
    [ "$(counted cuStreamAddCallback)" -gt 0 ] || fail "nothing was freed from a callback"
    work='^cu(Mem|Launch|Stream|Event)'
    grep -E "$work" report >bare
    exits 0 "$devmem" run --gpu --summary -- "$1"
    has out '^5 10 30$'
    has err '^devmem: kernels launched on a GPU: 16$'
    equal violations "$(counted violations)" 0
    equal "contexts of libgomp's own" "$(counted cuCtxCreate_v2)" 1
    grep -E "$work" report | diff bare - >&2 || fail "the driver saw other work than without devmem"
}

test_trace() {
    exits 1 "$devmem" run --gpu --trace missing/trace.json -- "$1" 4
    has err '^devmem: error: --trace cannot write in /.*missing: No such'
    is_empty out
    mkdir folder
    exits 0 "$devmem" run --gpu --trace trace.json -- env -C folder "$1" 4
    has out '^10 4$'
    # events NAME BYTES
    events() {
        grep -c "^{\"name\":\"$1\".*\"bytes\":$2[,}]" trace.json || true
    }
    equal kernels "$(events kernel 0)" 8
    equal uploads "$(events upload 2400000)" 1
    equal downloads "$(events download 2400000)" 1
    equal "downloads of the sum" "$(events download 8)" 4
    equal allocations "$(events allocate '2400[0-9]*')" 5
    equal frees "$(events free '2400[0-9]*')" 5
    exits 0 "$devmem" report trace.json
    has out '2.3 MiB up, 2.3 MiB down, .* kernel launches: 8$'
}

test_warnings() {
    program=$1 without_image=$2
    exits 0 env STANDIN_CUDA_DEVICES=0 "$devmem" run --gpu --summary -- "$program" 2
    has out '^3 2$'
    has err '^devmem: warning: OpenMP found no GPU, so any kernels ran on the host'
    equal "lines of warning" "$(wc -l <err)" 1

    exits 0 "$devmem" run --gpu -- "$without_image" 2
    has err '^devmem: warning: there is a GPU, but no kernel ran on it.*devmem doctor /'

    exits 0 env OMP_TARGET_OFFLOAD=disabled "$devmem" run --gpu -- "$program" 2
    has err '^devmem: warning: no kernel ran on a GPU: .*OMP_TARGET_OFFLOAD is disabled'

    exits 0 env DEVMEM_PLUGIN=' Off ' "$devmem" run --gpu -- "$program" 2
    has out '^3 2$'
    has err '^devmem: warning: the program ran without the GPU plugin'
    equal "contexts of libgomp's own" "$(counted cuCtxCreate_v2)" 1

    exits 0 env DEVMEM_PLUGIN=maybe "$devmem" run --gpu -- "$program" 2
    has err 'DEVMEM_PLUGIN="maybe" is ignored: it takes on or off'
    equal "lines of error" "$(wc -l <err)" 1

    exits 1 env STANDIN_CUDA_FAIL=cuMemcpyHtoD_v2:999 "$devmem" run --gpu -- "$program" 2
    has err '^devmem: warning: no kernel ran on a GPU before the program failed'

    exits 0 "$devmem" run --gpu -- true
    has err '^devmem: warning: no kernel ran on a GPU through devmem: true never loaded'

    # A driver that refuses the primary context leaves libgomp to make its own.
    exits 0 env STANDIN_CUDA_FAIL=cuDevicePrimaryCtxRetain:999 "$devmem" run --gpu -- "$program" 2
    has out '^3 2$'

    # The plugin cannot describe this GPU, so it passes every call on.
    exits 0 env STANDIN_CUDA_FAIL=cuDeviceGetPCIBusId:2 "$devmem" run --gpu -- "$program" 2
    has out '^3 2$'
    has err '^devmem: warning: the GPU plugin leaves device 0 alone'
    equal "lines of warning" "$(wc -l <err)" 1

    for option in --check --devices=2 --memory=1G; do
        exits 2 "$devmem" run --gpu $option -- "$program" 2
        has err "${option%=*} is for emulated devices"
    done
    exits 2 "$devmem" run --summary -- "$program" 2
    has err 'needs --gpu'
    exits 127 "$devmem" run --gpu -- ./missing
    equal "lines of error" "$(wc -l <err)" 1
}

# shellcheck disable=SC2016 # the inner shells expand these
test_processes() {
    exits 3 env DEVMEM_EMULATE=1 "$devmem" run --gpu --summary -- sh -c '"$0" 1 && "$0" 2; exit 3' "$1"
    has err '^devmem: kernels launched on a GPU: 6$'
    exits 143 sh -c '"$@" || exit' sh "$devmem" run --gpu -- sh -c '"$0" 1; kill $$' "$1"
    exits 0 "$devmem" run --gpu --summary -- "$devmem" run --gpu -- "$1" 2
    has err '^devmem: kernels launched on a GPU: 4$'

    # Any signal that the command gets is the program's to handle.
    for signal in USR1 PIPE RTMIN; do
        exits 7 "$devmem" run --gpu -- sh -c \
            'trap "exit 7" $0; kill -s $0 $PPID; for _ in $(seq 600); do sleep 0.1; done' $signal
    done

    # It says that there is no GPU while the program still runs.
    exits 0 env STANDIN_CUDA_DEVICES=0 "$devmem" run --gpu -- sh -c \
        '"$0" 1; for _ in $(seq 600); do grep -q "are running" err && exit; sleep 0.1; done; exit 1' "$1"
    equal "lines of warning" "$(wc -l <err)" 1

    # libgomp ties the process that loads it to one core, and the program must not inherit that.
    grep Cpus_allowed_list /proc/self/status >cpus
    exits 0 env OMP_PROC_BIND=true "$devmem" run --gpu -- sh -c 'grep Cpus_allowed_list /proc/self/status'
    diff cpus out >&2 || fail "the program has fewer cores"
}

# The program of `./dev demo`, which links libdevmem, on two megabytes of real files: programs.
test_demo() {
    for _ in $(seq 1 8); do cat "$1" "$devmem"; done | head -c 2000003 >file
    od -An -v -tu1 file | awk '{ for (i = 1; i <= NF; i++) n[$i]++ }
        END { for (v = 0; v < 256; v++) print v, n[v] + 0 }' >expected
    for limit in none 256K; do # the limit makes it take the file in many chunks
        export DEVMEM_POOL_LIMIT=$limit
        exits 0 "$devmem" run --gpu --summary -- "$1" --all file
        diff expected out >&2 || fail "wrong counts with a limit of $limit"
        has err '^Device +0: Stand-in GPU 0'
        launches=$(counted cuLaunchKernel)
        has err "^devmem: kernels launched on a GPU: $launches$"
        equal violations "$(counted violations)" 0
        equal "contexts of libgomp's own" "$(counted cuCtxCreate_v2)" 0
    done
    [ "$launches" -ge 16 ] || fail "only $launches launches"
    allocations=$(counted cuMemAlloc_v2)
    cat file file >twice
    exits 0 "$1" --all twice
    equal "allocations for twice the launches" "$(counted cuMemAlloc_v2)" "$allocations"
}

"test_$case" "$@"
