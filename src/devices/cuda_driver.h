/* The part of the CUDA driver API that devmem uses, declared here so that no toolkit is needed. */
#ifndef DM_DEVICES_CUDA_DRIVER_H
#define DM_DEVICES_CUDA_DRIVER_H

#include <stdbool.h>
#include <stddef.h>

enum {
    DM_CUDA_SUCCESS = 0,
    DM_CUDA_ERROR_NO_DEVICE = 100,
    DM_CUDA_POINTER_CONTEXT = 1,
    DM_CUDA_MULTIPROCESSOR_COUNT = 16,
    DM_CUDA_THREADS_PER_MULTIPROCESSOR = 39,
};

struct dm_cuda {
    int (*init)(unsigned flags);
    int (*get_error_string)(int result, const char **text);
    int (*pointer_get_attribute)(void *value, int attribute, unsigned long long address);
    int (*context_push)(void *context);
    int (*context_pop)(void **context);
    int (*context_get_device)(int *gpu);
    int (*device_get_name)(char *name, int capacity, int gpu);
    int (*device_get_attribute)(int *value, int attribute, int gpu);
    int (*memory_get_info)(size_t *free_bytes, size_t *total_bytes);
};

/* The driver if the process has loaded it, else NULL. The registry's lock guards the first call. */
const struct dm_cuda *dm_cuda_driver(void);

/* Loads the driver if need be. NULL if there is none. */
const struct dm_cuda *dm_cuda_load_driver(void);

#endif
