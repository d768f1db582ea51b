/* What OpenMP's routines tell a kernel's host version about where it runs. */
#ifndef STANDIN_CUDA_IDENTITY_H
#define STANDIN_CUDA_IDENTITY_H

#include "object.h"

/* Looks libgomp's functions up. Call it without the driver's lock, before the others. */
void identity_prepare(void);

/*
 * Makes omp_is_initial_device and omp_get_device_num give a GPU's answers in the object's kernels.
 */
void identity_redirect(const struct object *object);

/* Marks this thread, and those that it starts, as a kernel's. Needs no lock. */
void identity_become_kernel(int gpu, unsigned thread_limit);

/* Whether this thread belongs to a kernel. */
bool identity_in_kernel(void);

#endif
