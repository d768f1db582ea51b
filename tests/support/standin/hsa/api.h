/* What the stand-in's files share. Numbers and layouts are those of hsa.h and hsa_ext_amd.h. */
#ifndef STANDIN_HSA_API_H
#define STANDIN_HSA_API_H

#include "standin_hsa.h"

#include <stdbool.h>

typedef enum {
    HSA_STATUS_SUCCESS = 0,
    HSA_STATUS_ERROR = 0x1000,
    HSA_STATUS_ERROR_INVALID_ARGUMENT = 0x1001,
    HSA_STATUS_ERROR_INVALID_AGENT = 0x1004,
    HSA_STATUS_ERROR_INVALID_REGION = 0x1005,
    HSA_STATUS_ERROR_OUT_OF_RESOURCES = 0x1008
} hsa_status_t;

enum {
    HSA_REGION_GLOBAL_FLAG_KERNARG = 1,
    HSA_REGION_GLOBAL_FLAG_FINE_GRAINED = 2,
    HSA_REGION_GLOBAL_FLAG_COARSE_GRAINED = 4
};

typedef struct {
    uint64_t handle;
} hsa_agent_t;

typedef struct {
    uint64_t handle;
} hsa_region_t;

enum {
    GPUS_MAX = 8,
    FIRST_AGENT = 0xA6E
};

/* Whether hsa_init has been called. */
bool is_started(void);

/* The GPU whose own memory the region is, or -1. */
int gpu_of_region(hsa_region_t region);

size_t total_memory(void);
size_t free_memory(int gpu);

#endif
