#!/bin/sh
# on_gpu.sh PROGRAM_DIR COMMAND...
# Runs the command on a real GPU. Exits with 77 if there is none, and fails if there is one that
# kernels do not reach.
programs=$1
shift
unset DEVMEM_EMULATE

"$programs/devices" --gpu
case $? in
0)
    OMP_TARGET_OFFLOAD=mandatory exec "$@"
    ;;
77)
    echo "Skipped: device 0 is not a GPU."
    exit 77
    ;;
*)
    echo "Device 0 is a GPU, but kernels do not run on it. Do the examples have an image for it?" >&2
    exit 1
    ;;
esac
