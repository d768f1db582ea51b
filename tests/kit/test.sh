#!/bin/sh
# test.sh CMAKE KIT_SCRIPT [all]
# Makes a kit, moves it, and runs a quick part of it. The paths are absolute. With `all` it goes on
# to the kit's other options, and to the ways in which a run can fail.
cmake=$1
script=$2
build=$(dirname "$script")
PATH=$(dirname "$cmake"):$PATH
# shellcheck source=/dev/null
. "$(dirname "$0")/../../examples/tests/common.sh"

mkdir precious
exits 1 "$cmake" -D kit=precious -P "$script"
has err 'not a kit'

exits 0 "$cmake" -D kit=made -P "$script"
kit="$PWD/moved elsewhere"
mv made "$kit"

# Nothing leads back to the build, and the runtime is the kit's even with no help from ./run.
exits 1 grep -rlF -e "$build/" -e "$PWD/made" "$kit"
standin=$(dirname "$(find "$kit" -name libcuda.so.1)")
exits 0 env -u DEVMEM_EMULATE -u OMP_TARGET_OFFLOAD LD_DEBUG=libs LD_LIBRARY_PATH="$standin" \
    STANDIN_CUDA_DEVICES=0 "$kit/examples/devices"
for library in libdevmem.so.0 libgomp.so.1 libgomp-plugin-nvptx.so.1; do
    has err "calling init: .*/moved elsewhere/.*/$library"
done
# The command needs nothing of the node's but glibc, and its libraries are hidden from other programs.
exits 0 env -u LD_LIBRARY_PATH ldd "$kit/bin/devmem"
has out 'libyajl.* => .*/moved elsewhere/.*command/'
if grep ' => ' out | grep -Ev '/moved elsewhere/|lib(c|m|dl|rt|pthread|gcc_s)\.so'; then
    fail "the command loads a library that the kit does not bring"
fi
exits 0 env -u LD_LIBRARY_PATH ldd "$kit/lib/devmem/source-lines"
has out 'libdw.* => .*/moved elsewhere/.*command/'
[ ! -e "$kit/runtime/libz.so.1" ] || fail "the kit's libz would replace the node's in every program"
has "$kit/left-out.txt" '^consumer\.package\.install '

# One test for each way of finding a device.
quick='^(api\.(generic|standin_cuda)|kernels\.emulated|startup\.any|example\.(add|detection))$'
exits 0 "$kit/run" --emulated --tests "$quick" --benchmarks none --report 'my report'
has 'my report/report.txt' '^Card +none: EMULATED'
has 'my report/report.txt' '^Runtime .*/moved elsewhere/runtime/libgomp'
has 'my report/report.txt' '^PASSED on the emulated device; no GPU was used'
[ "$(grep -c ' Passed ' 'my report/report.txt')" = 6 ] || fail "not all of the six tests passed"
[ "${3:-}" = all ] || exit 0

# The AMD stand-ins work whether the node has a gcn plugin or not. An empty file hides this one's.
exits 0 "$kit/run" --emulated --tests '^api\.standin_hsa$' --benchmarks none
: >"$kit/runtime/libgomp-plugin-gcn.so.1"
grep -q '^api\.standin_gcn ' "$kit/left-out.txt" ||
    exits 0 "$kit/run" --emulated --tests '^api\.standin_gcn$' --benchmarks none

# The Python checks travel, and pass or say that their package is absent.
exits 0 "$kit/run" --emulated --tests '^(dlpack\.numpy\.emulated|unit\.parse)$' --benchmarks none
has report/test-output.log '^(numpy .* on the host|skipped: this needs the Python package numpy)$'

exits 1 "$kit/run" --emulated --tests no_such_test --benchmarks none
exits 2 "$kit/run" --no-such-option

order=$(grep -Eo '^add_test..{2}(kernels\.gpu|example\.add\.gpu|large\.gpu|example\.add)]' \
    "$kit/CTestTestfile.cmake" | tr -d '[]' | sed 's/.*(//' | paste -s -d ' ')
[ "$order" = 'kernels.gpu example.add.gpu large.gpu example.add' ] || fail "the order is: $order"

# What a GPU would run. The counts need `devmem run --gpu`, and the kit's own copy of the real plugin.
exits 0 "$kit/run" --standin --tests '^(kernels\.gpu|run_gpu\.(c|openacc))$' --benchmarks counts
has report/report.txt '^Card +none: STAND-IN'
has report/report.txt '^PASSED on the stand-in driver; no GPU was used'
has report/report.txt '^kernels\.gpu .* Passed '
has report/report.txt '^run_gpu\.openacc .* Passed '
has report/report.txt '^calls for a launch'
exits 0 env LD_DEBUG=libs LD_LIBRARY_PATH="$standin" "$kit/bin/devmem" run --gpu -- \
    "$kit/tests/bench/programs/program_directives" counts
has err 'calling init: .*/moved elsewhere/.*runtime/libgomp-plugin-nvptx\.so\.1'

# The stated glibc is the newest that any file asks for, and a node with an older one is told so.
newest=$(find "$kit" -type f -exec readelf -V {} + 2>/dev/null |
    sed -n 's/.*Name: GLIBC_\([0-9][0-9.]*\) .*/\1/p' | sort -V | tail -n 1)
has "$kit/about.txt" "^Needs +glibc $newest or newer$"
sed -i.true 's/glibc [0-9.]*/glibc 2.100/' "$kit/about.txt"
exits 1 "$kit/run" --emulated
has report/report.txt '^FAILED: the kit needs glibc 2\.100 or newer'
mv "$kit/about.txt.true" "$kit/about.txt"

# The stand-in driver hides any real GPU from here on.
export LD_LIBRARY_PATH="$standin" STANDIN_CUDA_DEVICES=0
exits 1 env DEVMEM_EMULATE=1 "$kit/run"
has report/report.txt '^FAILED: there is no GPU'
exits 1 env STANDIN_CUDA_DEVICES=1 STANDIN_CUDA_FAIL=cuLaunchKernel:1 "$kit/run"
has report/report.txt '^FAILED: there is a GPU, but kernels did not run on it'

# pretend PROGRAM COMMANDS
pretend() {
    printf '#!/bin/sh\n%s\n' "$2" >"$kit/$1"
    chmod +x "$kit/$1"
}

# A fault in the plugin fails the run, but does not end it.
# shellcheck disable=SC2016 # the pretended program expands it
pretend examples/devices '[ "${1:-} ${DEVMEM_PLUGIN:-}" != "--gpu " ]'
exits 1 "$kit/run" --tests '^unit\.parse$' --benchmarks none
has report/report.txt '^FAILED: the first kernel ended with status 1'
has report/report.txt '^unit\.parse .* Passed '

# A GPU that passes the probe and is then gone. Only the want of a second one, or of a Python
# package, is excused.
pretend examples/devices 'exit 0'
pretend examples/two_devices 'echo "this needs two devices"; exit 77'
pretend scripts/tests/api/dlpack/python.sh 'echo "this needs the Python package cupy"; exit 77'
exits 1 "$kit/run" --benchmarks none \
    --tests '^(kernels\.gpu|example\.two_devices\.gpu|dlpack\.cupy\.gpu|unit\.parse)$'
has report/report.txt '^dlpack\.cupy\.gpu .*Skipped'
has report/report.txt '^FAILED: GPU tests were skipped: kernels\.gpu$'

pretend tests/unit/unit_parse 'exit 1'
exits 1 "$kit/run" --tests '^unit\.parse$' --benchmarks none
has report/report.txt '^FAILED: some tests failed'

pretend tests/bench_pretend 'echo "given $*: MISSED"; exit 1'
exits 3 "$kit/run" --tests none --benchmarks pretend
has report/report.txt '^given --gpu: MISSED'
pretend tests/bench_pretend 'exit 1'
exits 1 "$kit/run" --tests none --benchmarks pretend

# What hangs is ended, with its children, and leaves time for what follows it.
pretend tests/bench_programs 'echo "a first figure"; sleep 600 & wait'
pretend tests/unit/unit_parse 'sleep 600'
pretend tests/unit/unit_heap 'exit 0'
exits 1 "$kit/run" --emulated --tests '^unit\.heap$' --benchmarks programs --seconds 18
has report/report.txt '^a first figure$'
has report/report.txt '^FAILED: bench_programs ran out of time'
has report/report.txt '^unit\.heap .* Passed '
exits 1 "$kit/run" --emulated --tests '^unit\.parse$' --benchmarks none --seconds 18
has report/report.txt '^unit\.parse .*Timeout'
pretend tests/api 'sleep 600'
exits 1 "$kit/run" --tests '^api\.gpu' --benchmarks none --seconds 18
has report/report.txt '^No result for: .*api\.gpu_unpooled$'
has report/report.txt '^FAILED: the tests ran out of time$'

# Figures reach the report as they are printed, and a signal still leaves a verdict.
rm -r report
"$kit/run" --emulated --tests none --benchmarks programs >out 2>err &
until grep -qs '^a first figure$' report/report.txt; do
    kill -0 $! || fail "the run ended before its first figure"
    sleep 0.1
done
kill $!
exits 1 wait $!
has report/report.txt '^FAILED: the run was cut off by a signal'
