/* The little that the stand-in reads of an image's PTX text. */
#ifndef STANDIN_CUDA_PTX_H
#define STANDIN_CUDA_PTX_H

#include <stdbool.h>
#include <stddef.h>

bool ptx_has_kernel(const char *ptx, const char *name);

/* Whether the kernel's only instruction is `ret`. */
bool ptx_kernel_is_empty(const char *ptx, const char *name);

/* 0 if the text defines no such variable in global memory. */
size_t ptx_variable_bytes(const char *ptx, const char *name);

#endif
