#include "interop/dlpack_devices.h"

#include "base/error.h"
#include "devices/registry.h"

#include <stdlib.h>

/* HIP and OpenMP both number AMD's GPUs in the order that the HSA runtime lists them. */
static devmem_status rocm_number(const struct dm_device *device, int32_t *out)
{
    if (getenv("HIP_VISIBLE_DEVICES")) {
        return dm_fail(DEVMEM_ERR_UNSUPPORTED,
                       "HIP_VISIBLE_DEVICES makes HIP's device numbers differ from OpenMP's; "
                       "choose GPUs with ROCR_VISIBLE_DEVICES instead");
    }
    *out = 0;
    for (int id = 0; id < device->id; id++) {
        struct dm_device *earlier = NULL;
        const devmem_status status = dm_device_get(id, &earlier);
        if (status != DEVMEM_OK) {
            return status;
        }
        *out += earlier->info.dlpack_type == DM_DL_ROCM;
    }
    return DEVMEM_OK;
}

static int32_t type_of(const struct dm_device *device)
{
    return device->own_memory ? device->info.dlpack_type : DM_DL_CPU;
}

static devmem_status number_of(const struct dm_device *device, int32_t *out)
{
    *out = device->info.dlpack_id;
    return type_of(device) == DM_DL_ROCM ? rocm_number(device, out) : DEVMEM_OK;
}

devmem_status dm_dl_name_device(const struct dm_device *device, const struct dm_host_bytes *memory,
                                struct dm_dl_device *out)
{
    if (device && device->own_memory) {
        out->type = type_of(device);
        return number_of(device, &out->id);
    }
    /* Pinned bytes are not called kDLCUDAHost, which PyTorch would refuse. */
    out->type = memory->kind == DM_HOST_MANAGED && type_of(memory->unified_with) == DM_DL_CUDA
                    ? DM_DL_CUDA_MANAGED
                    : DM_DL_CPU;
    out->id = 0;
    return DEVMEM_OK;
}

/* DEVMEM_ERR_NO_DEVICE if there is no such id. */
static devmem_status has_name(int id, struct dm_dl_device name, bool *out)
{
    struct dm_device *device = NULL;
    devmem_status status = dm_device_get(id, &device);
    if (status == DEVMEM_OK && type_of(device) == name.type) {
        int32_t number = 0;
        status = number_of(device, &number);
        *out = status == DEVMEM_OK && number == name.id;
    }
    return status;
}

/* Looking at a GPU makes a context on it, so the likeliest id goes first. */
static devmem_status find_device(struct dm_dl_device name, int *out)
{
    const struct dm_error earlier = dm_error_save();
    bool found = false;
    *out = name.id;
    devmem_status status = has_name(*out, name, &found);
    status = status == DEVMEM_ERR_NO_DEVICE ? DEVMEM_OK : status;
    for (int id = 0; status == DEVMEM_OK && !found; id++) {
        *out = id;
        status = has_name(id, name, &found);
    }
    if (found) {
        dm_error_restore(&earlier);
    } else if (status == DEVMEM_ERR_NO_DEVICE) {
        dm_error_set(status,
                     "the tensor is on %s device %d, which is none of OpenMP's devices; copy it to "
                     "the host first, or see `devmem info`",
                     name.type == DM_DL_CUDA   ? "CUDA"
                     : name.type == DM_DL_ROCM ? "ROCm"
                                               : "extension",
                     name.id);
    }
    return status;
}

devmem_status dm_dl_find_place(struct dm_dl_device name, int *out)
{
    switch (name.type) {
    case DM_DL_CPU:
    case DM_DL_CUDA_HOST:
    case DM_DL_ROCM_HOST:
    case DM_DL_CUDA_MANAGED:
        *out = DEVMEM_PLACE_HOST;
        return DEVMEM_OK;
    case DM_DL_CUDA:
    case DM_DL_ROCM:
    case DM_DL_EXTENSION:
        return find_device(name, out);
    default:
        return dm_fail(DEVMEM_ERR_UNSUPPORTED,
                       "the tensor's device type is %d, which OpenMP cannot reach; copy it to the "
                       "host first",
                       name.type);
    }
}
