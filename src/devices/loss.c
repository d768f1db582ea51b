#include "devices/loss.h"

#include "devices/cuda_context.h"
#include "devices/registry.h"

static atomic_int faults[DM_DEVICES_MAX]; /* each device's first lasting CUresult, or 0 */
static atomic_bool has_any_fault;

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

static int fault_of(const struct dm_device *device)
{
    return (unsigned)device->id < DM_DEVICES_MAX ? faults[device->id] : 0;
}

/*
 * The fault may have ended the process's other NVIDIA GPUs too. They are still tried, as their
 * bytes may be within reach, but only by calls that can fail softly.
 */
static void avoid_directives(void)
{
    for (int id = 0; id < DM_DEVICES_MAX; id++) {
        struct dm_device *device = dm_registry[id];
        if (device && device->hardware == &dm_module_nvidia_gpu) {
            device->avoids_directives = true;
        }
    }
}

bool dm_loss_note(const struct dm_device *device, int result)
{
    if (!lasts(result)) {
        return false;
    }
    has_any_fault = true;
    avoid_directives();
    int none = 0;
    if ((unsigned)device->id < DM_DEVICES_MAX) {
        atomic_compare_exchange_strong(&faults[device->id], &none, result);
    }
    return true;
}

bool dm_any_device_is_lost(void)
{
    return has_any_fault;
}

bool dm_device_is_lost(const struct dm_device *device)
{
    return fault_of(device) != 0;
}

void dm_loss_explain(const struct dm_device *device)
{
    dm_error_append("Device %d is lost for this process, with the bytes on it, and only a new "
                    "process can use it again",
                    device->id);
}

devmem_status dm_device_check_not_lost(const struct dm_device *device)
{
    const int fault = fault_of(device);
    if (fault == 0) {
        return DEVMEM_OK;
    }
    dm_error_set(DEVMEM_ERR_DEVICE, "the NVIDIA driver has reported a fault (error %d: %s)", fault,
                 dm_cuda_error_text(fault));
    dm_loss_explain(device);
    return DEVMEM_ERR_DEVICE;
}

bool dm_device_proves_lost(const struct dm_device *device)
{
    return dm_device_is_lost(device) ||
           (device->hardware == &dm_module_nvidia_gpu && dm_cuda.cuStreamQuery &&
            dm_loss_note(device, DM_CUDA_IN(dm_cuda_context(device),
                                            dm_cuda.cuStreamQuery(DM_CU_STREAM_LEGACY))));
}
