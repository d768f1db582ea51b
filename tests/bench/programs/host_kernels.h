/*
 * The stand-in driver cannot run hand-written PTX. So that the rest of the CUDA loop is tested all
 * the same, the stand-in is given empty kernels, and each launch is followed by its work on the
 * host.
 */
#ifndef BENCH_PROGRAMS_HOST_KERNELS_H
#define BENCH_PROGRAMS_HOST_KERNELS_H

/* Replaces the entries of `cuda` that load, find and launch kernels. */
void use_host_kernels(void);

#endif
