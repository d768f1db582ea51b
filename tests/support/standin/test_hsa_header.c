/* Compiles only if devmem's constants, structure and parameter lists agree with HSA's headers. */
#if __has_include(<hsa/hsa_ext_amd.h>) /* Linters read this file even where it is not built. */

#include "devices/amd/hsa.h"

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

/* Older headers, such as Debian 12's, lack this question. A runtime that old refuses it. */
#ifndef HAS_MEMORY_AVAIL
#define HSA_AMD_AGENT_INFO_MEMORY_AVAIL DM_HSA_AMD_AGENT_INFO_MEMORY_AVAIL
#endif

#define SAME_CONSTANT(name, value) _Static_assert((long)DM_##name == (long)(name), #name);
DM_HSA_CONSTANTS(SAME_CONSTANT)

/* ---- Types: OURS(type) is what devmem writes for one of HSA's ---- */

#define THEIRS(type) type
#define OURS(type) OURS_##type

#define OURS_hsa_status_t int
#define OURS_hsa_agent_info_t int
#define OURS_hsa_region_info_t int
#define OURS_hsa_signal_condition_t int
#define OURS_hsa_wait_state_t int
#define OURS_hsa_signal_value_t int64_t
#define OURS_hsa_agent_t dm_hsa_object
#define OURS_hsa_region_t dm_hsa_object
#define OURS_hsa_signal_t dm_hsa_object
#define OURS_hsa_amd_pointer_info_t struct dm_hsa_pointer_info

/* The same size, and both integers, both pointers or both structures. */
#define ALIKE(a, b)                                                                                \
    (sizeof(__typeof__(a)) == sizeof(__typeof__(b)) &&                                             \
     __builtin_classify_type(a) == __builtin_classify_type(b))
#define SAME_TYPE(type) _Static_assert(ALIKE(*(type *)0, *(OURS(type) *)0), #type) /* NOLINT */

SAME_TYPE(hsa_status_t);
SAME_TYPE(hsa_agent_info_t);
SAME_TYPE(hsa_region_info_t);
SAME_TYPE(hsa_signal_condition_t);
SAME_TYPE(hsa_wait_state_t);
SAME_TYPE(hsa_signal_value_t);
SAME_TYPE(hsa_agent_t);
SAME_TYPE(hsa_region_t);
SAME_TYPE(hsa_signal_t);

#define SAME_FIELD(ours, theirs)                                                                   \
    _Static_assert(                                                                                \
        offsetof(struct dm_hsa_pointer_info, ours) == offsetof(hsa_amd_pointer_info_t, theirs) &&  \
            ALIKE(((struct dm_hsa_pointer_info *)0)->ours, ((hsa_amd_pointer_info_t *)0)->theirs), \
        #theirs)

SAME_FIELD(size, size);
SAME_FIELD(type, type);
SAME_FIELD(agent_base, agentBaseAddress);
SAME_FIELD(host_base, hostBaseAddress);
SAME_FIELD(bytes, sizeInBytes);
SAME_FIELD(user_data, userData);
SAME_FIELD(owner, agentOwner);

/* ---- Functions: each signature must be HSA's with its types, and devmem's with ours ---- */

/* clang-format off */
#define TYPE_hsa_status_string(T) T(hsa_status_t) (*)(T(hsa_status_t), const char **)
#define TYPE_hsa_memory_copy(T) T(hsa_status_t) (*)(void *, const void *, size_t)
#define TYPE_hsa_agent_get_info(T) T(hsa_status_t) (*)(T(hsa_agent_t), T(hsa_agent_info_t), void *)
#define TYPE_hsa_agent_iterate_regions(T)                                                          \
    T(hsa_status_t) (*)(T(hsa_agent_t), T(hsa_status_t) (*)(T(hsa_region_t), void *), void *)
#define TYPE_hsa_region_get_info(T)                                                                \
    T(hsa_status_t) (*)(T(hsa_region_t), T(hsa_region_info_t), void *)
#define TYPE_hsa_amd_pointer_info(T)                                                               \
    T(hsa_status_t) (*)(const void *, T(hsa_amd_pointer_info_t) *, void *(*)(size_t), uint32_t *,  \
                        T(hsa_agent_t) **)
#define TYPE_hsa_amd_memory_lock(T)                                                                \
    T(hsa_status_t) (*)(void *, size_t, T(hsa_agent_t) *, int, void **)
#define TYPE_hsa_amd_memory_unlock(T) T(hsa_status_t) (*)(void *)
#define TYPE_hsa_amd_memory_async_copy(T)                                                          \
    T(hsa_status_t) (*)(void *, T(hsa_agent_t), const void *, T(hsa_agent_t), size_t, uint32_t,    \
                        const T(hsa_signal_t) *, T(hsa_signal_t))
#define TYPE_hsa_signal_create(T)                                                                  \
    T(hsa_status_t) (*)(T(hsa_signal_value_t), uint32_t, const T(hsa_agent_t) *, T(hsa_signal_t) *)
#define TYPE_hsa_signal_destroy(T) T(hsa_status_t) (*)(T(hsa_signal_t))
#define TYPE_hsa_signal_store_screlease(T) void (*)(T(hsa_signal_t), T(hsa_signal_value_t))
#define TYPE_hsa_signal_wait_scacquire(T)                                                          \
    T(hsa_signal_value_t) (*)(T(hsa_signal_t), T(hsa_signal_condition_t), T(hsa_signal_value_t),   \
                              uint64_t, T(hsa_wait_state_t))

#define SAME_FUNCTION(result, name, ...)                                                           \
    _Static_assert(__builtin_types_compatible_p(__typeof__(&(name)), TYPE_##name(THEIRS)) &&       \
                   __builtin_types_compatible_p(__typeof__(dm_hsa.name), TYPE_##name(OURS)), #name);
DM_HSA_BASIC_FUNCTIONS(SAME_FUNCTION)
DM_HSA_FAST_FUNCTIONS(SAME_FUNCTION)
/* clang-format on */

#endif

/* The checks are all made by the compiler. */
int main(void)
{
    return 0;
}
