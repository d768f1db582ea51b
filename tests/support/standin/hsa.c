/* A stand-in for AMD's libhsa-runtime64.so.1 that only answers questions: every pointer belongs to
 * its one GPU. Numbers and layouts are those of ROCm's hsa.h and hsa_ext_amd.h. */
#include "standin.h"

#include <stdint.h>
#include <string.h>

typedef enum {
    HSA_STATUS_SUCCESS = 0,
    HSA_STATUS_ERROR_INVALID_ARGUMENT = 0x1001,
    HSA_STATUS_ERROR_INVALID_AGENT = 0x1004,
    HSA_STATUS_ERROR_INVALID_REGION = 0x1005
} hsa_status_t;

enum {
    HSA_EXT_POINTER_TYPE_HSA = 1,
    HSA_DEVICE_TYPE_GPU = 1,

    HSA_AGENT_INFO_DEVICE = 17,
    HSA_AMD_AGENT_INFO_PRODUCT_NAME = 0xA009,
    HSA_AMD_AGENT_INFO_MEMORY_AVAIL = 0xA015,

    HSA_REGION_INFO_SEGMENT = 0,
    HSA_REGION_INFO_GLOBAL_FLAGS = 1,
    HSA_REGION_INFO_SIZE = 2,

    HSA_REGION_SEGMENT_GLOBAL = 0,
    HSA_REGION_SEGMENT_GROUP = 3,

    HSA_REGION_GLOBAL_FLAG_FINE_GRAINED = 2,
    HSA_REGION_GLOBAL_FLAG_COARSE_GRAINED = 4
};

typedef struct {
    uint64_t handle;
} hsa_agent_t;

typedef struct {
    uint64_t handle;
} hsa_region_t;

typedef struct {
    uint32_t size; /* Set by the caller to the size that it knows. */
    uint32_t type;
    void *agent_base_address;
    void *host_base_address;
    size_t size_in_bytes;
    void *user_data;
    hsa_agent_t agent_owner;
    uint32_t global_flags;
} hsa_amd_pointer_info_t;

enum {
    GPU_AGENT = 0xA6E,
    FIRST_REGION = 0x100,
    REGION_COUNT = 3
};

/* Only the second is the GPU's own memory. HSA leaves a group region's flags undefined, so the
 * third has flags that mislead a caller who does not look at the segment. */
static const struct region {
    uint32_t segment;
    uint32_t flags;
    size_t size;
} regions[REGION_COUNT] = {
    {HSA_REGION_SEGMENT_GLOBAL, HSA_REGION_GLOBAL_FLAG_FINE_GRAINED, (size_t)4 << 30},
    {HSA_REGION_SEGMENT_GLOBAL, HSA_REGION_GLOBAL_FLAG_COARSE_GRAINED, (size_t)1 << 30},
    {HSA_REGION_SEGMENT_GROUP, HSA_REGION_GLOBAL_FLAG_COARSE_GRAINED, (size_t)64 << 10},
};

static hsa_status_t answer(void *out, const void *value, size_t bytes)
{
    if (out == NULL) {
        return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    }
    memcpy(out, value, bytes);
    return HSA_STATUS_SUCCESS;
}

STANDIN_EXPORT hsa_status_t hsa_amd_pointer_info(const void *pointer, hsa_amd_pointer_info_t *info,
                                                 void *(*allocate)(size_t), uint32_t *agent_count,
                                                 hsa_agent_t **agents)
{
    /* The list of agents with access is not implemented, so asking for it fails. */
    if (pointer == NULL || info == NULL ||
        (allocate != NULL && agent_count != NULL && agents != NULL)) {
        return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    }
    hsa_amd_pointer_info_t known = {
        .size = info->size < sizeof known ? info->size : (uint32_t)sizeof known,
        .type = HSA_EXT_POINTER_TYPE_HSA,
        .agent_base_address = (void *)pointer,
        .size_in_bytes = 1,
        .agent_owner = {GPU_AGENT},
        .global_flags = HSA_REGION_GLOBAL_FLAG_COARSE_GRAINED,
    };
    return answer(info, &known, known.size);
}

STANDIN_EXPORT hsa_status_t hsa_agent_get_info(hsa_agent_t agent, int attribute, void *value)
{
    static const uint32_t device_type = HSA_DEVICE_TYPE_GPU;
    static const char name[64] = "Stand-in AMD GPU";

    if (agent.handle != GPU_AGENT) {
        return HSA_STATUS_ERROR_INVALID_AGENT;
    }
    switch (attribute) {
    case HSA_AGENT_INFO_DEVICE:
        return answer(value, &device_type, sizeof device_type);
    case HSA_AMD_AGENT_INFO_PRODUCT_NAME:
        return answer(value, name, sizeof name);
    case HSA_AMD_AGENT_INFO_MEMORY_AVAIL:
        return answer(value, &(uint64_t){standin_plugin_available()}, sizeof(uint64_t));
    default:
        return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    }
}

STANDIN_EXPORT hsa_status_t hsa_agent_iterate_regions(hsa_agent_t agent,
                                                      hsa_status_t (*visit)(hsa_region_t, void *),
                                                      void *data)
{
    if (agent.handle != GPU_AGENT) {
        return HSA_STATUS_ERROR_INVALID_AGENT;
    }
    if (visit == NULL) {
        return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    }
    hsa_status_t status = HSA_STATUS_SUCCESS;
    for (uint64_t i = 0; i < REGION_COUNT && status == HSA_STATUS_SUCCESS; i++) {
        status = visit((hsa_region_t){FIRST_REGION + i}, data);
    }
    return status;
}

STANDIN_EXPORT hsa_status_t hsa_region_get_info(hsa_region_t region, int attribute, void *value)
{
    if (region.handle < FIRST_REGION || region.handle >= FIRST_REGION + REGION_COUNT) {
        return HSA_STATUS_ERROR_INVALID_REGION;
    }
    const struct region *found = &regions[region.handle - FIRST_REGION];
    switch (attribute) {
    case HSA_REGION_INFO_SEGMENT:
        return answer(value, &found->segment, sizeof found->segment);
    case HSA_REGION_INFO_GLOBAL_FLAGS:
        return answer(value, &found->flags, sizeof found->flags);
    case HSA_REGION_INFO_SIZE:
        return answer(value, &found->size, sizeof found->size);
    default:
        return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    }
}
