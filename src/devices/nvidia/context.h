/*
 * Driver calls run in the context that the OpenMP runtime allocates in, which is pushed unless it
 * is current already. No OpenMP call may come between an enter and its leave: the runtime would
 * adopt the wrong context, or change the current one unseen.
 */
#ifndef DM_DEVICES_NVIDIA_CONTEXT_H
#define DM_DEVICES_NVIDIA_CONTEXT_H

#include "base/error.h"
#include "devices/nvidia/nvidia.h"

static inline void *dm_cuda_context(const devmem_module_device *device)
{
    return dm_cuda_gpu(device)->context;
}

struct dm_cuda_scope {
    struct dm_cuda_scope *outer;
    void *callers, *current;
    int refusal;
    bool has_pushed;
};

/* Whether the context is now current. Leave the scope either way. Scopes nest. */
bool dm_cuda_enter(struct dm_cuda_scope *scope, void *context);

/* Ends the innermost scope. Gives `result`, or the reason that its context could not be pushed. */
int dm_cuda_leave(int result);

/* What the thread has current outside all scopes, or NULL. */
void *dm_cuda_callers_context(void);

/* Whether dm_cuda_adopt_thread() has worked on this thread. */
bool dm_cuda_keeps_context(void);

/* Evaluates a CUresult in a context. */
#define DM_CUDA_IN(context, expression)                                                            \
    dm_cuda_leave(dm_cuda_enter(&(struct dm_cuda_scope){0}, context) ? (expression)                \
                                                                     : DM_CUDA_SUCCESS)

/* For giving something back, which any context will do for if its own cannot be pushed. */
#define DM_CUDA_RELEASE(device, expression)                                                        \
    (void)dm_cuda_leave(                                                                           \
        (dm_cuda_enter(&(struct dm_cuda_scope){0}, dm_cuda_context(device)), (expression)))

void dm_cuda_report(const devmem_module_device *device, int result, const char *doing);

/* `doing` completes "the NVIDIA driver failed to". An error that lasts marks the device as lost. */
static inline devmem_status dm_cuda_status(const devmem_module_device *device, int result,
                                           const char *doing)
{
    if (result == DM_CUDA_SUCCESS) {
        return DEVMEM_OK;
    }
    dm_cuda_report(device, result, doing);
    return DEVMEM_ERR_DEVICE;
}

#define DM_CUDA_DO(device, doing, expression)                                                      \
    dm_cuda_status(device, DM_CUDA_IN(dm_cuda_context(device), expression), doing)

#endif
