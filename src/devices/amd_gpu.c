/* AMD_GPU. Questions and copies go to the HSA runtime, if the OpenMP runtime has loaded it. */
#include "devices/amd_gpu.h"

#include "base/error.h"
#include "base/host_memory.h"
#include "devices/directives.h"
#include "devices/symbols.h"

#include <stdio.h>

/* From the HSA ABI, whose agents and regions are structs of one 64-bit handle. */
enum {
    HSA_SUCCESS = 0,
    POINTER_TYPE_HSA = 1,
    AGENT_DEVICE = 17,
    AGENT_DEVICE_GPU = 1,
    AGENT_PRODUCT_NAME = 0xA009,
    AGENT_NAME_BYTES = 64,
    AGENT_MEMORY_AVAILABLE = 0xA015,
    REGION_SEGMENT = 0,
    REGION_SEGMENT_GLOBAL = 0,
    REGION_FLAGS = 1,
    REGION_COARSE_GRAINED = 4,
    REGION_SIZE = 2,
};

struct hsa_object {
    uint64_t handle;
};

struct pointer_info {
    uint32_t size;
    int type;
    void *agent_base, *host_base;
    size_t bytes;
    void *user_data;
    struct hsa_object owner;
};

/* Constant once dm_hsa_find_runtime() has given true. */
static struct hsa {
    int (*status_text)(int status, const char **text);
    int (*copy)(void *to, const void *from, size_t bytes);
    int (*pointer_info)(const void *address, struct pointer_info *info, void *(*allocate)(size_t),
                        uint32_t *agent_count, struct hsa_object **agents);
    int (*agent_info)(struct hsa_object agent, int attribute, void *value);
    int (*each_region)(struct hsa_object agent, int (*visit)(struct hsa_object, void *), void *);
    int (*region_info)(struct hsa_object region, int attribute, void *value);
} hsa;

bool dm_hsa_find_runtime(void)
{
    static atomic_bool found;
    static struct dm_lock lock;
    /* The look-ups stay outside the lock, since they wait for any thread that loads a library. */
    void *library = found ? NULL : dlopen("libhsa-runtime64.so.1", RTLD_LAZY | RTLD_NOLOAD);
    struct hsa functions;
    if (library && dm_find_function(library, "hsa_status_string", &functions.status_text) &&
        dm_find_function(library, "hsa_memory_copy", &functions.copy) &&
        dm_find_function(library, "hsa_amd_pointer_info", &functions.pointer_info) &&
        dm_find_function(library, "hsa_agent_get_info", &functions.agent_info) &&
        dm_find_function(library, "hsa_agent_iterate_regions", &functions.each_region) &&
        dm_find_function(library, "hsa_region_get_info", &functions.region_info)) {
        dm_lock(&lock);
        if (!found) {
            hsa = functions;
            found = true;
        }
        dm_unlock(&lock);
    }
    return found;
}

static bool recognise(struct dm_device *device, void *probe)
{
    struct pointer_info info = {.size = sizeof info};
    int kind = 0;
    if (!probe || !dm_hsa_find_runtime() ||
        hsa.pointer_info(probe, &info, NULL, NULL, NULL) != HSA_SUCCESS ||
        info.type != POINTER_TYPE_HSA ||
        hsa.agent_info(info.owner, AGENT_DEVICE, &kind) != HSA_SUCCESS ||
        kind != AGENT_DEVICE_GPU) {
        return false;
    }
    char name[AGENT_NAME_BYTES + 1] = "";
    hsa.agent_info(info.owner, AGENT_PRODUCT_NAME, name);
    snprintf(device->name, sizeof device->name, "%s", name[0] ? name : "AMD GPU");
    device->driver = info.owner.handle;
    device->headroom = (size_t)256 << 20;
    return true;
}

/* The GPU's own memory is its first coarse-grained global region. */
static int note_own_memory(struct hsa_object region, void *total_bytes)
{
    int segment = -1;
    uint32_t flags = 0;
    hsa.region_info(region, REGION_SEGMENT, &segment);
    if (segment == REGION_SEGMENT_GLOBAL && *(size_t *)total_bytes == 0 &&
        hsa.region_info(region, REGION_FLAGS, &flags) == HSA_SUCCESS &&
        (flags & REGION_COARSE_GRAINED)) {
        hsa.region_info(region, REGION_SIZE, total_bytes);
    }
    return HSA_SUCCESS;
}

static bool query_memory(const struct dm_device *device, size_t *free_bytes, size_t *total_bytes)
{
    const struct hsa_object agent = {device->driver};
    *total_bytes = 0;
    return hsa.each_region(agent, note_own_memory, total_bytes) == HSA_SUCCESS &&
           *total_bytes > 0 &&
           hsa.agent_info(agent, AGENT_MEMORY_AVAILABLE, free_bytes) == HSA_SUCCESS;
}

/* The runtime may refuse a source in read-only pages, but takes a copy of it. */
static int upload_a_copy(unsigned char *to, const unsigned char *from, size_t bytes, int refusal)
{
    const size_t step = dm_min(bytes, (size_t)8 << 20);
    void *writable = dm_malloc(step);
    int status = writable ? HSA_SUCCESS : refusal;
    for (size_t done = 0; done < bytes && status == HSA_SUCCESS; done += step) {
        const size_t length = dm_min(step, bytes - done);
        status = hsa.copy(to + done, memcpy(writable, from + done, length), length);
    }
    dm_free(writable);
    return status;
}

static devmem_status checked_copy(const struct dm_device *device, enum dm_way way, void *to,
                                  const void *from, size_t bytes)
{
    int status = bytes > 0 ? hsa.copy(to, from, bytes) : HSA_SUCCESS;
    if (status != HSA_SUCCESS && way == DM_UPLOAD) {
        status = upload_a_copy(to, from, bytes, status);
    }
    if (status == HSA_SUCCESS) {
        return DEVMEM_OK;
    }
    const char *text = NULL;
    hsa.status_text(status, &text);
    return dm_fail(DEVMEM_ERR_DEVICE,
                   "the HSA runtime failed to copy %zu bytes %s device %d (error %#x: %s)", bytes,
                   dm_way_preposition(way), device->id, (unsigned)status, text ? text : "unknown");
}

const struct dm_module dm_module_amd_gpu = {
    .name = "AMD_GPU",
    .directives = DM_DIRECTIVES,
    .recognise = recognise,
    .checked_copy = checked_copy,
    .query_memory = query_memory,
};
