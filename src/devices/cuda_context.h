/*
 * Driver calls run in the context that the OpenMP runtime allocates in. No OpenMP call may come
 * between a push and its pop: the runtime would adopt the wrong context.
 */
#ifndef DM_DEVICES_CUDA_CONTEXT_H
#define DM_DEVICES_CUDA_CONTEXT_H

#include "base/error.h"
#include "devices/cuda_driver.h"
#include "devices/device.h"

static inline void *dm_cuda_context(const struct dm_device *device)
{
    return (void *)device->driver;
}

/* Gives `result`. */
static inline int dm_cuda_pop(int result)
{
    void *context = NULL;
    dm_cuda.cuCtxPopCurrent_v2(&context);
    return result;
}

/* Evaluates a CUresult in a context. One that cannot be pushed gives DM_CUDA_NO_CONTEXT. */
enum {
    DM_CUDA_NO_CONTEXT = 201
};
#define DM_CUDA_IN(context, expression)                                                            \
    (dm_cuda.cuCtxPushCurrent_v2(context) == DM_CUDA_SUCCESS ? dm_cuda_pop(expression)             \
                                                             : DM_CUDA_NO_CONTEXT)

/* For giving something back, which any context will do for if its own cannot be pushed. */
#define DM_CUDA_RELEASE(device, expression)                                                        \
    (void)(dm_cuda.cuCtxPushCurrent_v2(dm_cuda_context(device)) == DM_CUDA_SUCCESS                 \
               ? dm_cuda_pop(expression)                                                           \
               : (expression))

/* `doing` completes "the NVIDIA driver failed to". */
static inline devmem_status dm_cuda_status(const struct dm_device *device, int result,
                                           const char *doing)
{
    return result == DM_CUDA_SUCCESS
               ? DEVMEM_OK
               : dm_fail(DEVMEM_ERR_DEVICE,
                         "the NVIDIA driver failed to %s on device %d (error %d: %s)", doing,
                         device->id, result, dm_cuda_error_text(result));
}

#define DM_CUDA_DO(device, doing, expression)                                                      \
    dm_cuda_status(device, DM_CUDA_IN(dm_cuda_context(device), expression), doing)

#endif
