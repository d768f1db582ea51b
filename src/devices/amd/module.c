/* AMD_GPU. Questions and copies go to the HSA runtime, if the OpenMP runtime has loaded it. */
#include "devices/amd/amd.h"

#include "base/error.h"
#include "base/host_memory.h"
#include "devices/runtime.h"

#include <stdio.h>
#include <string.h>

enum {
    AGENT_NAME_BYTES = 64,
    DLPACK_ROCM = 10
};

static devmem_status recognise(devmem_module_device *device, void *probe)
{
    struct dm_hsa_pointer_info info = {.size = sizeof info};
    int kind = 0;
    if (!probe || !dm_hsa_find_runtime() ||
        dm_hsa.hsa_amd_pointer_info(probe, &info, NULL, NULL, NULL) != DM_HSA_STATUS_SUCCESS ||
        info.type != DM_HSA_EXT_POINTER_TYPE_HSA ||
        dm_hsa.hsa_agent_get_info(info.owner, DM_HSA_AGENT_INFO_DEVICE, &kind) !=
            DM_HSA_STATUS_SUCCESS ||
        kind != DM_HSA_DEVICE_TYPE_GPU) {
        return DEVMEM_ERR_UNSUPPORTED;
    }
    char name[AGENT_NAME_BYTES + 1] = "";
    dm_hsa.hsa_agent_get_info(info.owner, DM_HSA_AMD_AGENT_INFO_PRODUCT_NAME, name);
    snprintf(device->name, sizeof device->name, "%s", name[0] ? name : "AMD GPU");
    device->state = (void *)(uintptr_t)info.owner.handle;
    device->headroom = (size_t)256 << 20;
    device->dlpack_type = DLPACK_ROCM;
    return DEVMEM_OK;
}

/* The GPU's own memory is its first coarse-grained global region. */
static int note_own_memory(dm_hsa_object region, void *total_bytes)
{
    int segment = -1;
    uint32_t flags = 0;
    dm_hsa.hsa_region_get_info(region, DM_HSA_REGION_INFO_SEGMENT, &segment);
    if (segment == DM_HSA_REGION_SEGMENT_GLOBAL && *(size_t *)total_bytes == 0 &&
        dm_hsa.hsa_region_get_info(region, DM_HSA_REGION_INFO_GLOBAL_FLAGS, &flags) ==
            DM_HSA_STATUS_SUCCESS &&
        (flags & DM_HSA_REGION_GLOBAL_FLAG_COARSE_GRAINED)) {
        dm_hsa.hsa_region_get_info(region, DM_HSA_REGION_INFO_SIZE, total_bytes);
    }
    return DM_HSA_STATUS_SUCCESS;
}

static bool query_memory(const devmem_module_device *device, size_t *free_bytes,
                         size_t *total_bytes)
{
    const dm_hsa_object agent = dm_hsa_agent(device);
    *total_bytes = 0;
    return dm_hsa.hsa_agent_iterate_regions(agent, note_own_memory, total_bytes) ==
               DM_HSA_STATUS_SUCCESS &&
           *total_bytes > 0 &&
           dm_hsa.hsa_agent_get_info(agent, DM_HSA_AMD_AGENT_INFO_MEMORY_AVAIL, free_bytes) ==
               DM_HSA_STATUS_SUCCESS;
}

/* The runtime may refuse a source in read-only pages, but takes a copy of it. */
static int upload_a_copy(unsigned char *to, const unsigned char *from, size_t bytes, int refusal)
{
    const size_t step = dm_min(bytes, (size_t)8 << 20);
    void *writable = dm_malloc(step);
    int status = writable ? DM_HSA_STATUS_SUCCESS : refusal;
    for (size_t done = 0; done < bytes && status == DM_HSA_STATUS_SUCCESS; done += step) {
        const size_t length = dm_min(step, bytes - done);
        status = dm_hsa.hsa_memory_copy(to + done, memcpy(writable, from + done, length), length);
    }
    dm_free(writable);
    return status;
}

devmem_status dm_hsa_fail_copy(const devmem_module_device *device, enum dm_way way, size_t bytes,
                               int status)
{
    return dm_fail(
        DEVMEM_ERR_DEVICE, "the HSA runtime failed to copy %zu bytes %s device %d (error %#x: %s)",
        bytes, dm_way_preposition(way), device->id, (unsigned)status, dm_hsa_error_text(status));
}

/* This copies as libgomp's gcn plugin does, but reports a failure, which that plugin does not. */
static devmem_status copy(const devmem_module_device *device, devmem_module_address to,
                          devmem_module_address from, size_t bytes)
{
    int status = dm_hsa.hsa_memory_copy(to.pointer, from.pointer, bytes);
    if (status != DM_HSA_STATUS_SUCCESS && !from.device) {
        status = upload_a_copy(to.pointer, from.pointer, bytes, status);
    }
    return status == DM_HSA_STATUS_SUCCESS
               ? DEVMEM_OK
               : dm_hsa_fail_copy(device, dm_hsa_way(to, from), bytes, status);
}

const devmem_module dm_module_amd_gpu = {
    .struct_size = sizeof(devmem_module),
    .name = "AMD_GPU",
    .recognise = recognise,
    .query_memory = query_memory,
    .copy = DM_LIBOMPTARGET ? NULL : copy,
    .pin = dm_hsa_pin,
    .unpin = dm_hsa_unpin,
    .stream_create = dm_hsa_stream_create,
    .stream_destroy = dm_hsa_stream_destroy,
    .stream_copy = dm_hsa_stream_copy,
    .stream_wait = dm_hsa_stream_wait,
    .event_record = dm_hsa_event_record,
    .event_wait = dm_hsa_event_wait,
    .event_destroy = dm_hsa_event_destroy,
};

const char *dm_diagnose_amd(void)
{
    if (access("/dev/kfd", F_OK) != 0) {
        return NULL;
    }
    return DM_LIBOMPTARGET
               ? "there is an AMD GPU driver, but libomptarget offers no device; check the HSA "
                 "runtime, your access to /dev/kfd, and devmem's DEVMEM_OFFLOAD_ARCH"
               : "there is an AMD GPU driver, but libgomp offers no device; install libgomp's gcn "
                 "plugin and the HSA runtime, and check your access to /dev/kfd";
}
