/* The part of the HSA runtime's API that devmem uses, declared here so that ROCm is not needed. */
#ifndef DM_DEVICES_AMD_HSA_H
#define DM_DEVICES_AMD_HSA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each is the name in hsa.h or hsa_ext_amd.h, then its value. A test compares these lists. */
/* clang-format off */
#define DM_HSA_CONSTANTS(X)                                                                        \
    X(HSA_STATUS_SUCCESS, 0)                                                                       \
    X(HSA_STATUS_ERROR, 0x1000)                                                                    \
    X(HSA_EXT_POINTER_TYPE_HSA, 1)                                                                 \
    X(HSA_AGENT_INFO_DEVICE, 17)                                                                   \
    X(HSA_DEVICE_TYPE_GPU, 1)                                                                      \
    X(HSA_AMD_AGENT_INFO_PRODUCT_NAME, 0xA009)                                                     \
    X(HSA_AMD_AGENT_INFO_MEMORY_AVAIL, 0xA015)                                                     \
    X(HSA_REGION_INFO_SEGMENT, 0)                                                                  \
    X(HSA_REGION_INFO_GLOBAL_FLAGS, 1)                                                             \
    X(HSA_REGION_INFO_SIZE, 2)                                                                     \
    X(HSA_REGION_SEGMENT_GLOBAL, 0)                                                                \
    X(HSA_REGION_GLOBAL_FLAG_COARSE_GRAINED, 4)                                                    \
    X(HSA_SIGNAL_CONDITION_LT, 2)                                                                  \
    X(HSA_WAIT_STATE_BLOCKED, 0)                                                                   \
    X(HSA_WAIT_STATE_ACTIVE, 1)

#define DM_HSA_NAME_CONSTANT(name, value) DM_##name = (value),
enum { DM_HSA_CONSTANTS(DM_HSA_NAME_CONSTANT) };

/* An agent, a region or a signal. */
typedef struct {
    uint64_t handle;
} dm_hsa_object;

/* The start of hsa_amd_pointer_info_t. */
struct dm_hsa_pointer_info {
    uint32_t size;
    int type;
    void *agent_base, *host_base;
    size_t bytes;
    void *user_data;
    dm_hsa_object owner;
};

/*
 * Each is a result, a symbol, and its parameters. An int result is an hsa_status_t. The first list
 * describes a GPU and copies as libgomp does, and the second is the fast path.
 */
#define DM_HSA_BASIC_FUNCTIONS(X)                                                                  \
    X(int, hsa_status_string, int status, const char **text)                                       \
    X(int, hsa_memory_copy, void *to, const void *from, size_t bytes)                              \
    X(int, hsa_amd_pointer_info, const void *address, struct dm_hsa_pointer_info *info,            \
      void *(*allocate)(size_t), uint32_t *agent_count, dm_hsa_object **agents)                    \
    X(int, hsa_agent_get_info, dm_hsa_object agent, int attribute, void *value)                    \
    X(int, hsa_agent_iterate_regions, dm_hsa_object agent, int (*visit)(dm_hsa_object, void *),    \
      void *data)                                                                                  \
    X(int, hsa_region_get_info, dm_hsa_object region, int attribute, void *value)

#define DM_HSA_FAST_FUNCTIONS(X)                                                                   \
    X(int, hsa_amd_memory_lock, void *host, size_t bytes, dm_hsa_object *agents, int agent_count,  \
      void **address_for_agents)                                                                   \
    X(int, hsa_amd_memory_unlock, void *host)                                                      \
    X(int, hsa_amd_memory_async_copy, void *to, dm_hsa_object to_agent, const void *from,          \
      dm_hsa_object from_agent, size_t bytes, uint32_t awaited_count,                              \
      const dm_hsa_object *awaited, dm_hsa_object completion)                                      \
    X(int, hsa_signal_create, int64_t value, uint32_t consumer_count,                              \
      const dm_hsa_object *consumers, dm_hsa_object *signal)                                       \
    X(int, hsa_signal_destroy, dm_hsa_object signal)                                               \
    X(void, hsa_signal_store_screlease, dm_hsa_object signal, int64_t value)                       \
    X(int64_t, hsa_signal_wait_scacquire, dm_hsa_object signal, int condition, int64_t bound,      \
      uint64_t timeout, int wait_state)

#define DM_HSA_DECLARE(result, name, ...) result (*name)(__VA_ARGS__); /* NOLINT: not values */

struct dm_hsa {
    DM_HSA_BASIC_FUNCTIONS(DM_HSA_DECLARE)
    DM_HSA_FAST_FUNCTIONS(DM_HSA_DECLARE)
    const char *missing; /* a function of the fast path that the runtime lacks, or NULL */
};
/* clang-format on */

/* Filled in once dm_hsa_find_runtime() has given true, and constant from then on. */
extern struct dm_hsa dm_hsa;

/* Whether the process has loaded the runtime. Once this is true, it calls the loader no more. */
bool dm_hsa_find_runtime(void);

/* The runtime's words for a status. */
const char *dm_hsa_error_text(int status);

#endif
