#include "devices/cuda_context.h"

#include "devices/loss.h"

static DM_THREAD_LOCAL struct dm_context_scope *innermost;
static DM_THREAD_LOCAL bool keeps_context;

static void *ask_for_current(void)
{
    void *context = NULL;
    return dm_cuda.cuCtxGetCurrent && dm_cuda.cuCtxGetCurrent(&context) == DM_CUDA_SUCCESS ? context
                                                                                           : NULL;
}

void *dm_cuda_callers_context(void)
{
    return innermost ? innermost->callers : ask_for_current();
}

bool dm_cuda_enter(struct dm_context_scope *scope, void *context)
{
    *scope = (struct dm_context_scope){.outer = innermost, .callers = dm_cuda_callers_context()};
    scope->current = innermost ? innermost->current : scope->callers;
    if (scope->current != context) {
        scope->refusal = dm_cuda.cuCtxPushCurrent_v2(context);
        scope->has_pushed = scope->refusal == DM_CUDA_SUCCESS;
        scope->current = scope->has_pushed ? context : scope->current;
    }
    innermost = scope;
    return scope->current == context;
}

int dm_cuda_leave(int result)
{
    const struct dm_context_scope *scope = innermost;
    innermost = scope->outer;
    if (scope->has_pushed) {
        void *context = NULL;
        dm_cuda.cuCtxPopCurrent_v2(&context);
    }
    return scope->refusal == DM_CUDA_SUCCESS ? result : scope->refusal;
}

void dm_context_begin(struct dm_context_scope *scope, const struct dm_device *device)
{
    dm_cuda_enter(scope, dm_cuda_context(device)); /* if that fails, each call inside says so */
}

void dm_context_end(void)
{
    dm_cuda_leave(DM_CUDA_SUCCESS);
}

/* libgomp swaps only the top of a thread's stack of contexts, so this never makes that deeper. */
void dm_context_keep(const struct dm_device *device)
{
    void *context = NULL;
    if (!keeps_context && dm_cuda.cuCtxGetCurrent(&context) == DM_CUDA_SUCCESS) {
        keeps_context =
            context || dm_cuda.cuCtxPushCurrent_v2(dm_cuda_context(device)) == DM_CUDA_SUCCESS;
    }
}

bool dm_cuda_keeps_context(void)
{
    return keeps_context;
}

void dm_cuda_report(const struct dm_device *device, int result, const char *doing)
{
    dm_error_set(DEVMEM_ERR_DEVICE, "the NVIDIA driver failed to %s on device %d (error %d: %s)",
                 doing, device->id, result, dm_cuda_error_text(result));
    if (dm_loss_note(device, result)) {
        dm_loss_explain(device);
    }
}
