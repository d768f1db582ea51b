#include "devices/nvidia/context.h"

#include "devices/loss.h"
#include "devices/registry.h"

static DM_THREAD_LOCAL struct dm_cuda_scope *innermost;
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

bool dm_cuda_enter(struct dm_cuda_scope *scope, void *context)
{
    *scope = (struct dm_cuda_scope){.outer = innermost, .callers = dm_cuda_callers_context()};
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
    const struct dm_cuda_scope *scope = innermost;
    innermost = scope->outer;
    if (scope->has_pushed) {
        void *context = NULL;
        dm_cuda.cuCtxPopCurrent_v2(&context);
    }
    return scope->refusal == DM_CUDA_SUCCESS ? result : scope->refusal;
}

/* Only the outermost pair of these is a scope. */
static DM_THREAD_LOCAL struct dm_cuda_scope outermost_calls;
static DM_THREAD_LOCAL unsigned calls_depth;

void dm_cuda_begin_calls(const devmem_module_device *device)
{
    if (calls_depth++ == 0) { /* if this fails, each call inside says so */
        dm_cuda_enter(&outermost_calls, dm_cuda_context(device));
    }
}

void dm_cuda_end_calls(const devmem_module_device *device)
{
    (void)device;
    if (--calls_depth == 0) {
        dm_cuda_leave(DM_CUDA_SUCCESS);
    }
}

/* libgomp swaps only the top of a thread's stack of contexts, so this never makes that deeper. */
void dm_cuda_adopt_thread(const devmem_module_device *device)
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

/* ---- Errors ---- */

static atomic_int faults[DM_DEVICES_MAX]; /* each device's first lasting CUresult, or 0 */

/* These are numbers because older versions of cuda.h lack some of the names. */
static bool lasts(int result)
{
    switch (result) {
    case 214: /* ECC_UNCORRECTABLE */
    case 220: /* NVLINK_UNCORRECTABLE */
    case 226: /* CONTAINED */
    case 700: /* ILLEGAL_ADDRESS */
    case 702: /* LAUNCH_TIMEOUT */
    case 710: /* ASSERT */
    case 714: /* HARDWARE_STACK_ERROR */
    case 715: /* ILLEGAL_INSTRUCTION */
    case 716: /* MISALIGNED_ADDRESS */
    case 717: /* INVALID_ADDRESS_SPACE */
    case 718: /* INVALID_PC */
    case 719: /* LAUNCH_FAILED */
    case 721: /* TENSOR_MEMORY_LEAK */
    case 810: /* MPS_CLIENT_TERMINATED */
    case 911: /* EXTERNAL_DEVICE */
        return true;
    default:
        return false;
    }
}

static bool note_if_lasting(int id, int result)
{
    int none = 0;
    if (lasts(result)) {
        atomic_compare_exchange_strong(&faults[id], &none, result);
    }
    return lasts(result);
}

void dm_cuda_report(const devmem_module_device *device, int result, const char *doing)
{
    dm_error_set(DEVMEM_ERR_DEVICE, "the NVIDIA driver failed to %s on device %d (error %d: %s)",
                 doing, device->id, result, dm_cuda_error_text(result));
    if (note_if_lasting(device->id, result)) {
        dm_loss_note(&dm_module_nvidia_gpu, device->id);
    }
}

devmem_status dm_cuda_check_health(const devmem_module_device *device)
{
    if (!faults[device->id] && dm_cuda.cuStreamQuery) {
        note_if_lasting(device->id, DM_CUDA_IN(dm_cuda_context(device),
                                               dm_cuda.cuStreamQuery(DM_CU_STREAM_LEGACY)));
    }
    const int fault = faults[device->id];
    return fault
               ? dm_fail(DEVMEM_ERR_DEVICE, "the NVIDIA driver has reported a fault (error %d: %s)",
                         fault, dm_cuda_error_text(fault))
               : DEVMEM_OK;
}
