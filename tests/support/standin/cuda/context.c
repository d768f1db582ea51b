/* Contexts, and each thread's stack of them. */
#include "allocations.h"
#include "driver.h"

#include <stdlib.h>

/* Shallow, so that a push with no matching pop soon fails. */
enum {
    MAX_DEPTH = 32
};

static struct context *contexts;
static _Thread_local struct context *stack[MAX_DEPTH];
static _Thread_local int depth;

static struct context *current(void)
{
    return depth > 0 ? stack[depth - 1] : NULL;
}

static CUresult check(const struct context *context)
{
    for (const struct context *known = contexts; known != NULL; known = known->next) {
        if (known == context) {
            return known->destroyed ? CUDA_ERROR_CONTEXT_IS_DESTROYED : CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_INVALID_CONTEXT;
}

/* Like driver_enter(), for a context that the caller names. */
static CUresult enter_checked(const struct context *context)
{
    CUresult result = driver_enter();
    if (result != CUDA_SUCCESS) {
        return result;
    }
    result = check(context);
    return result == CUDA_SUCCESS ? result : driver_leave(result);
}

CUresult driver_enter_context(struct context **context)
{
    if (context != NULL) {
        *context = current();
    }
    return enter_checked(current());
}

CUresult cuCtxCreate_v2(CUcontext *out, unsigned flags, CUdevice device)
{
    (void)flags; /* They choose how a thread waits, and nothing here waits. */
    struct gpu *gpu = NULL;
    CUresult result = driver_enter_gpu(device, &gpu);
    if (result != CUDA_SUCCESS) {
        return result;
    }
    if (out == NULL) {
        return driver_leave(CUDA_ERROR_INVALID_VALUE);
    }
    struct context *context = depth < MAX_DEPTH ? malloc(sizeof *context) : NULL;
    if (context == NULL) {
        return driver_leave(CUDA_ERROR_OUT_OF_MEMORY);
    }
    *context = (struct context){.gpu = gpu, .next = contexts};
    contexts = context;
    stack[depth++] = context;
    *out = context;
    return driver_leave(CUDA_SUCCESS);
}

CUresult cuCtxDestroy_v2(CUcontext context)
{
    CUresult result = enter_checked(context);
    if (result != CUDA_SUCCESS) {
        return result;
    }
    allocations_free_context(context);
    context->destroyed = true;
    if (current() == context) {
        depth--;
    }
    return driver_leave(CUDA_SUCCESS);
}

CUresult cuCtxPushCurrent_v2(CUcontext context)
{
    CUresult result = enter_checked(context);
    if (result != CUDA_SUCCESS) {
        return result;
    }
    if (depth == MAX_DEPTH) {
        return driver_leave(CUDA_ERROR_OUT_OF_MEMORY);
    }
    stack[depth++] = context;
    return driver_leave(CUDA_SUCCESS);
}

CUresult cuCtxPopCurrent_v2(CUcontext *out)
{
    CUresult result = driver_enter();
    if (result != CUDA_SUCCESS) {
        return result;
    }
    if (depth == 0) {
        return driver_leave(CUDA_ERROR_INVALID_CONTEXT);
    }
    if (out != NULL) {
        *out = current();
    }
    depth--;
    return driver_leave(CUDA_SUCCESS);
}

CUresult cuCtxGetCurrent(CUcontext *out)
{
    CUresult result = driver_enter();
    if (result != CUDA_SUCCESS) {
        return result;
    }
    if (out == NULL) {
        return driver_leave(CUDA_ERROR_INVALID_VALUE);
    }
    *out = current();
    return driver_leave(CUDA_SUCCESS);
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    struct context *context = NULL;
    CUresult result = driver_enter_context(&context);
    if (result != CUDA_SUCCESS) {
        return result;
    }
    if (device == NULL) {
        return driver_leave(CUDA_ERROR_INVALID_VALUE);
    }
    *device = context->gpu->ordinal;
    return driver_leave(CUDA_SUCCESS);
}
