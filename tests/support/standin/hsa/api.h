/* What the stand-in's files share. Numbers and layouts are those of hsa.h and hsa_ext_amd.h. */
#ifndef STANDIN_HSA_API_H
#define STANDIN_HSA_API_H

#include "standin_hsa.h"

#include <pthread.h>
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

typedef struct {
    uint64_t handle;
} hsa_signal_t;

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

/* It guards the counters, and is held for all the calls below. */
extern pthread_mutex_t lock;
extern struct standin_hsa_counters counters;

/* Releases the lock, and gives `status`. */
hsa_status_t unlock(hsa_status_t status);

/* Reports a forbidden call, and gives its status. */
hsa_status_t refuse(const char *function, const char *why);

/* Whether the range lies in one allocation of that GPU. */
bool is_on_gpu(const void *start, size_t bytes, hsa_agent_t agent);

/* Whether an asynchronous copy has yet to read or write some of the range. */
bool is_being_copied(const void *start, size_t bytes);

#endif
