/* Starting the runtime, and its answers about its GPUs and their regions of memory. */
#include "hsa/api.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum {
    HSA_SYSTEM_INFO_VERSION_MAJOR = 0,
    HSA_SYSTEM_INFO_VERSION_MINOR = 1,

    HSA_AGENT_INFO_NAME = 0,
    HSA_AGENT_INFO_VENDOR_NAME = 1,
    HSA_AGENT_INFO_FEATURE = 2,
    HSA_AGENT_INFO_QUEUE_MAX_SIZE = 14,
    HSA_AGENT_INFO_QUEUE_TYPE = 15,
    HSA_AGENT_INFO_DEVICE = 17,
    HSA_AMD_AGENT_INFO_PRODUCT_NAME = 0xA009,
    HSA_AMD_AGENT_INFO_MEMORY_AVAIL = 0xA015,

    HSA_AGENT_FEATURE_KERNEL_DISPATCH = 1,
    HSA_QUEUE_TYPE_MULTI = 0,
    HSA_DEVICE_TYPE_GPU = 1,

    HSA_REGION_INFO_SEGMENT = 0,
    HSA_REGION_INFO_GLOBAL_FLAGS = 1,
    HSA_REGION_INFO_SIZE = 2,

    HSA_REGION_SEGMENT_GLOBAL = 0,
    HSA_REGION_SEGMENT_GROUP = 3
};

enum {
    FIRST_REGION = 0x100,
    REGIONS_PER_GPU = 3,
    OWN_REGION = 1,
    NAME_BYTES = 64
};

/*
 * Only the second is the GPU's own memory. HSA leaves a group region's flags undefined, so the
 * third has flags that mislead a caller who does not look at the segment. *
 */
static struct region {
    uint32_t segment;
    uint32_t flags;
    size_t size;
} regions[REGIONS_PER_GPU] = {
    {HSA_REGION_SEGMENT_GLOBAL,
     HSA_REGION_GLOBAL_FLAG_FINE_GRAINED | HSA_REGION_GLOBAL_FLAG_KERNARG, (size_t)4 << 30},
    {HSA_REGION_SEGMENT_GLOBAL, HSA_REGION_GLOBAL_FLAG_COARSE_GRAINED, (size_t)1 << 30},
    {HSA_REGION_SEGMENT_GROUP, HSA_REGION_GLOBAL_FLAG_COARSE_GRAINED, (size_t)64 << 10},
};

static size_t gpu_count = 1;
static atomic_bool started;

bool is_started(void)
{
    return started;
}

size_t total_memory(void)
{
    return regions[OWN_REGION].size;
}

static bool is_region(hsa_region_t region)
{
    return region.handle - FIRST_REGION < gpu_count * REGIONS_PER_GPU;
}

int gpu_of_region(hsa_region_t region)
{
    const uint64_t index = region.handle - FIRST_REGION;
    return is_region(region) && index % REGIONS_PER_GPU == OWN_REGION
               ? (int)(index / REGIONS_PER_GPU)
               : -1;
}

static void start(void)
{
    gpu_count = standin_setting("STANDIN_HSA_DEVICES", 2, GPUS_MAX);
    regions[OWN_REGION].size = standin_setting("STANDIN_HSA_MEMORY", total_memory(), SIZE_MAX / 2);
    started = true;
}

STANDIN_EXPORT hsa_status_t hsa_init(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return HSA_STATUS_SUCCESS;
}

static hsa_status_t answer(void *out, const void *value, size_t bytes)
{
    if (out == NULL) {
        return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    }
    memcpy(out, value, bytes);
    return HSA_STATUS_SUCCESS;
}

static hsa_status_t answer_number(void *out, uint32_t value)
{
    return answer(out, &value, sizeof value);
}

static hsa_status_t answer_name(void *out, const char *name)
{
    char padded[NAME_BYTES] = "";
    snprintf(padded, sizeof padded, "%s", name);
    return answer(out, padded, sizeof padded);
}

STANDIN_EXPORT hsa_status_t hsa_status_string(hsa_status_t status, const char **text)
{
    const char *words = status == HSA_STATUS_SUCCESS                  ? "no error"
                        : status == HSA_STATUS_ERROR_OUT_OF_RESOURCES ? "out of resources"
                        : status == HSA_STATUS_ERROR                  ? "a generic error"
                                                                      : "an invalid argument";
    return answer(text, &words, sizeof words);
}

STANDIN_EXPORT hsa_status_t hsa_system_get_info(int attribute, void *value)
{
    return attribute == HSA_SYSTEM_INFO_VERSION_MAJOR || attribute == HSA_SYSTEM_INFO_VERSION_MINOR
               ? answer(value, &(uint16_t){1}, sizeof(uint16_t))
               : HSA_STATUS_ERROR_INVALID_ARGUMENT;
}

STANDIN_EXPORT hsa_status_t hsa_iterate_agents(hsa_status_t (*visit)(hsa_agent_t, void *),
                                               void *data)
{
    hsa_status_t status = HSA_STATUS_SUCCESS;
    for (uint64_t gpu = 0; gpu < gpu_count && status == HSA_STATUS_SUCCESS; gpu++) {
        status = visit((hsa_agent_t){FIRST_AGENT + gpu}, data);
    }
    return status;
}

STANDIN_EXPORT hsa_status_t hsa_agent_get_info(hsa_agent_t agent, int attribute, void *value)
{
    const uint64_t gpu = agent.handle - FIRST_AGENT;
    if (gpu >= gpu_count) {
        return HSA_STATUS_ERROR_INVALID_AGENT;
    }
    switch (attribute) {
    case HSA_AGENT_INFO_NAME:
        return answer_name(value, "gfx906"); /* Every libgomp from 12 on knows it. */
    case HSA_AGENT_INFO_VENDOR_NAME:
        return answer_name(value, "AMD");
    case HSA_AMD_AGENT_INFO_PRODUCT_NAME:
        return answer_name(value, "Stand-in AMD GPU");
    case HSA_AGENT_INFO_FEATURE:
        return answer_number(value, HSA_AGENT_FEATURE_KERNEL_DISPATCH);
    case HSA_AGENT_INFO_QUEUE_MAX_SIZE:
        return answer_number(value, 4096);
    case HSA_AGENT_INFO_QUEUE_TYPE:
        return answer_number(value, HSA_QUEUE_TYPE_MULTI);
    case HSA_AGENT_INFO_DEVICE:
        return answer_number(value, HSA_DEVICE_TYPE_GPU);
    case HSA_AMD_AGENT_INFO_MEMORY_AVAIL:
        return answer(value, &(uint64_t){free_memory((int)gpu)}, sizeof(uint64_t));
    default:
        return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    }
}

STANDIN_EXPORT hsa_status_t hsa_agent_iterate_regions(hsa_agent_t agent,
                                                      hsa_status_t (*visit)(hsa_region_t, void *),
                                                      void *data)
{
    const uint64_t gpu = agent.handle - FIRST_AGENT;
    if (gpu >= gpu_count) {
        return HSA_STATUS_ERROR_INVALID_AGENT;
    }
    if (visit == NULL) {
        return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    }
    hsa_status_t status = HSA_STATUS_SUCCESS;
    for (uint64_t i = 0; i < REGIONS_PER_GPU && status == HSA_STATUS_SUCCESS; i++) {
        status = visit((hsa_region_t){FIRST_REGION + gpu * REGIONS_PER_GPU + i}, data);
    }
    return status;
}

STANDIN_EXPORT hsa_status_t hsa_region_get_info(hsa_region_t region, int attribute, void *value)
{
    if (!is_region(region)) {
        return HSA_STATUS_ERROR_INVALID_REGION;
    }
    const struct region *found = &regions[(region.handle - FIRST_REGION) % REGIONS_PER_GPU];
    switch (attribute) {
    case HSA_REGION_INFO_SEGMENT:
        return answer_number(value, found->segment);
    case HSA_REGION_INFO_GLOBAL_FLAGS:
        return answer_number(value, found->flags);
    case HSA_REGION_INFO_SIZE:
        return answer(value, &found->size, sizeof found->size);
    default:
        return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    }
}
