/* AMD_GPU. Questions go to the HSA runtime, if the OpenMP runtime has loaded it. */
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

static struct {
    bool found;
    int (*pointer_info)(const void *address, struct pointer_info *info, void *(*allocate)(size_t),
                        uint32_t *agent_count, struct hsa_object **agents);
    int (*agent_info)(struct hsa_object agent, int attribute, void *value);
    int (*each_region)(struct hsa_object agent, int (*visit)(struct hsa_object, void *), void *);
    int (*region_info)(struct hsa_object region, int attribute, void *value);
} hsa;

static bool find_hsa(void)
{
    void *library = hsa.found ? NULL : dlopen("libhsa-runtime64.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (library) {
        hsa.found = dm_find_function(library, "hsa_amd_pointer_info", &hsa.pointer_info) &&
                    dm_find_function(library, "hsa_agent_get_info", &hsa.agent_info) &&
                    dm_find_function(library, "hsa_agent_iterate_regions", &hsa.each_region) &&
                    dm_find_function(library, "hsa_region_get_info", &hsa.region_info);
    }
    return hsa.found;
}

static bool recognise(struct dm_device *device, void *probe)
{
    struct pointer_info info = {.size = sizeof info};
    int kind = 0;
    if (!probe || !find_hsa() || hsa.pointer_info(probe, &info, NULL, NULL, NULL) != HSA_SUCCESS ||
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

const struct dm_module dm_module_amd_gpu = {
    .name = "AMD_GPU",
    .directives = DM_DIRECTIVES,
    .recognise = recognise,
    .query_memory = query_memory,
};
