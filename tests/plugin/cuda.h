/* The CUDA driver, real or stand-in, as a program that uses CUDA beside OpenMP would call it. */
#ifndef TESTS_PLUGIN_CUDA_H
#define TESTS_PLUGIN_CUDA_H

#include <stdbool.h>
#include <stdint.h>

/* Calls a driver function that takes up to three words, and gives its result. */
int cuda_call(const char *name, uintptr_t first, uintptr_t second, uintptr_t third);

/* What cudaSetDevice does. Gives the primary context. */
void *cuda_set_device(int gpu);

void *cuda_context_of(const void *device_address);

/* Whether DEVMEM_TEST_MODULE names a stand-in NVIDIA GPU; and the same for AMD. */
bool is_on_standin_cuda(void);
bool is_on_standin_gcn(void);

/* Each skips the test elsewhere. */
void need_standin(void);
void need_nvidia(void);

#endif
