/* devmem names the symbols that cuda.h would. The types are checked in cuda_header_types.c. */
#if __has_include(<cuda.h>) /* Linters read this file even where it is not built. */

#include "devices/nvidia/driver.h"

#include <cuda.h>
#include <stdio.h>

/*
 * cuda.h renames each superseded symbol by a macro, which makes its name longer. The optional
 * functions are left out, since one of them is superseded on purpose. *
 */
#define EXPANDED(name) #name
#define NOT_SUPERSEDED(name, ...)                                                                  \
    _Static_assert(sizeof #name == sizeof EXPANDED(name), #name " is superseded");

DM_CUDA_BASIC_FUNCTIONS(NOT_SUPERSEDED)
DM_CUDA_FAST_FUNCTIONS(NOT_SUPERSEDED)
DM_CUDA_PLUGIN_FUNCTIONS(NOT_SUPERSEDED)

int main(void)
{
    /* Pointers cannot be compared at compile time. */
    const void *legacy = CU_STREAM_LEGACY;
    if (legacy != DM_CU_STREAM_LEGACY) {
        fputs("CU_STREAM_LEGACY differs\n", stderr);
        return 1;
    }
    return 0;
}

#endif
