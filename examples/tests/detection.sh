#!/bin/sh
# detection.sh PROGRAM_DIR STANDIN_CUDA_DIR NVPTX_PLUGIN OFFLOAD_TARGET
# What the examples make of each kind of machine. The paths are absolute.
programs=$1
standin=$2
plugin=$3
image=$4
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=/dev/null
. "$here/common.sh"

exits 0 env DEVMEM_EMULATE=2 DEVMEM_EMULATE_MEMORY=64M "$programs/devices"
has out '^0 +EMULATED +.+ of 64 MiB free$'
has out '^1 +EMULATED '
exits 77 env DEVMEM_EMULATE=1 "$programs/devices" --gpu
exits 77 env DEVMEM_EMULATE=1 "$programs/two_devices"
has err 'needs two devices and found 1'
exits 77 env DEVMEM_EMULATE=1 "$programs/heat"
has err 'needs two devices and found 1'
exits 2 "$programs/devices" --no-such-option

unset DEVMEM_EMULATE OMP_TARGET_OFFLOAD
export LD_LIBRARY_PATH="$standin${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"

# No GPU: the GPU tests are skipped, and the examples still work, on the host.
export STANDIN_CUDA_DEVICES=0
exits 77 "$programs/devices" --gpu
is_empty out
is_empty err
exits 77 sh "$here/on_gpu.sh" "$programs" true
for example in map_compute_update alloc_only partial_update double_buffering; do
    exits 0 "$programs/$example"
done
exits 0 "$programs/histogram" "$programs/histogram"
has out '^Device .*\(HOST\)$'

if [ ! -f "$plugin" ] || [ "$image" = none ]; then
    echo "Skipped the rest: it needs libgomp's nvptx plugin, and kernels with an image."
    exit 77
fi

export STANDIN_CUDA_DEVICES=1
exits 0 sh "$here/on_gpu.sh" "$programs" true
exits 0 "$programs/histogram" "$programs/histogram"
has out '^Device .*\(NVIDIA_GPU\)$'

# A GPU that rejects the image: the GPU tests fail, and histogram prints no counts.
export STANDIN_CUDA_FAIL=cuModuleLoadData:200
exits 1 sh "$here/on_gpu.sh" "$programs" true
has err 'kernels do not run on it'
exits 1 "$programs/histogram" "$programs/histogram"
is_empty out
