/* Contexts, and each thread's stack of them. */
#include "allocations.h"
#include "handles.h"
#include "host.h"
#include "module.h"
#include "work.h"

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

CUresult context_check(const struct context *context)
{
    for (const struct context *known = contexts; known != NULL; known = known->next) {
        if (known == context) {
            return known->destroyed
                       ? calls_refuse(CUDA_ERROR_CONTEXT_IS_DESTROYED, "a destroyed context")
                       : CUDA_SUCCESS;
        }
    }
    return calls_refuse(CUDA_ERROR_INVALID_CONTEXT, "no context, or not a context");
}

CUresult context_current(struct context **context)
{
    *context = current();
    return context_check(*context);
}

struct context *context_create(struct gpu *gpu)
{
    struct context *context = driver_allocate(sizeof *context);
    *context =
        (struct context){.gpu = gpu, .limits = {1 << 10, 1 << 20, 8 << 20}, .next = contexts};
    context->legacy = work_add_stream(context, STREAM_LEGACY);
    contexts = context;
    return context;
}

CUresult cuCtxCreate_v2(CUcontext *out, unsigned flags, CUdevice device)
{
    ENTER();
    struct gpu *gpu = NULL;
    TRY(driver_find_gpu(device, &gpu));
    REQUIRE(out != NULL && flags <= CU_CTX_FLAGS_MASK);
    if (depth == MAX_DEPTH) {
        return calls_refuse(CUDA_ERROR_OUT_OF_MEMORY, "too many pushes without a pop");
    }
    *out = stack[depth++] = context_create(gpu);
    return CUDA_SUCCESS;
}

/* Ends the context's access to its peers, and theirs to it. */
static void forget_peers(const struct context *context)
{
    for (struct context *owner = contexts; owner != NULL; owner = owner->next) {
        struct peer **link = &owner->peers;
        while (*link != NULL) {
            struct peer *peer = *link;
            if (owner == context || peer->context == context) {
                *link = peer->next;
                free(peer);
            } else {
                link = &peer->next;
            }
        }
    }
}

void context_destroy(struct context *context)
{
    context->destroyed = true;
    work_finish_context(context);
    handles_destroy_context(context);
    module_unload_context(context);
    host_free_context(context);
    allocations_free_context(context);
    forget_peers(context);
}

CUresult cuCtxDestroy_v2(CUcontext context)
{
    ENTER_DESPITE_LASTING_ERROR();
    TRY(context_check(context));
    if (context == context->gpu->primary) {
        return calls_refuse(CUDA_ERROR_INVALID_CONTEXT, "the primary context");
    }
    context_destroy(context);
    if (current() == context) {
        depth--;
    }
    return CUDA_SUCCESS;
}

/* A primary context may be current even while it is not active. */
static CUresult check_for_stack(const struct context *context)
{
    for (const struct context *known = contexts; known != NULL; known = known->next) {
        if (known == context && known == known->gpu->primary) {
            return CUDA_SUCCESS;
        }
    }
    return context_check(context);
}

/* Replaces the top of the stack, or with NULL pops it. */
CUresult cuCtxSetCurrent(CUcontext context)
{
    ENTER_DESPITE_LASTING_ERROR();
    if (context != NULL) {
        TRY(check_for_stack(context));
    }
    if (depth > 0) {
        depth--;
    }
    if (context != NULL) {
        stack[depth++] = context;
    }
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context)
{
    ENTER_DESPITE_LASTING_ERROR();
    TRY(check_for_stack(context));
    if (depth == MAX_DEPTH) {
        return calls_refuse(CUDA_ERROR_OUT_OF_MEMORY, "too many pushes without a pop");
    }
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *out)
{
    ENTER_DESPITE_LASTING_ERROR();
    if (depth == 0) {
        return calls_refuse(CUDA_ERROR_INVALID_CONTEXT, "a pop without a push");
    }
    if (out != NULL) {
        *out = current();
    }
    depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *out)
{
    ENTER_DESPITE_LASTING_ERROR();
    REQUIRE(out != NULL);
    *out = current();
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    ENTER_DESPITE_LASTING_ERROR();
    /* This is how libgomp asks whether a thread has a context, so it is no violation. */
    if (current() == NULL) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    TRY(context_check(current()));
    REQUIRE(device != NULL);
    *device = current()->gpu->ordinal;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void)
{
    ENTER_CONTEXT(context);
    work_wait_context(context);
    return calls_lasting_error;
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    ENTER_CONTEXT(context);
    REQUIRE(limit < CU_LIMIT_COUNT);
    context->limits[limit] = value;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit)
{
    ENTER_CONTEXT(context);
    REQUIRE(value != NULL && limit < CU_LIMIT_COUNT);
    *value = context->limits[limit];
    return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
    ENTER_CONTEXT(context);
    TRY(context_check(peer));
    REQUIRE(flags == 0);
    if (peer == context) {
        return calls_refuse(CUDA_ERROR_INVALID_CONTEXT, "a context is not its own peer");
    }
    if (peer->gpu == context->gpu) {
        return calls_refuse(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, "a GPU is not its own peer");
    }
    for (const struct peer *known = context->peers; known != NULL; known = known->next) {
        if (known->context == peer) {
            return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
        }
    }
    struct peer *added = driver_allocate(sizeof *added);
    *added = (struct peer){peer, context->peers};
    context->peers = added;
    return CUDA_SUCCESS;
}
