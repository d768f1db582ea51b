/* What the gcn plugin needs only for kernels. It makes a queue even if it never launches one. */
#include "hsa/api.h"

#include <stdio.h>
#include <stdlib.h>

STANDIN_EXPORT hsa_status_t hsa_queue_create(hsa_agent_t agent, uint32_t size, uint32_t type,
                                             void (*on_error)(hsa_status_t, void *, void *),
                                             void *data, uint32_t private_bytes,
                                             uint32_t group_bytes, void **queue)
{
    static uint64_t unused_queue[8];
    (void)agent, (void)size, (void)type, (void)on_error, (void)data;
    (void)private_bytes, (void)group_bytes;
    *queue = unused_queue;
    return HSA_STATUS_SUCCESS;
}

STANDIN_EXPORT hsa_status_t hsa_queue_destroy(void *queue)
{
    return queue ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR_INVALID_ARGUMENT;
}

/* The plugin gives up if one of these is missing. */
#define NO_KERNELS(name)                                                                           \
    STANDIN_EXPORT void name(void)                                                                 \
    {                                                                                              \
        fputs(#name ": the stand-in HSA runtime runs no kernels\n", stderr);                       \
        abort();                                                                                   \
    }

NO_KERNELS(hsa_code_object_deserialize)
NO_KERNELS(hsa_executable_create)
NO_KERNELS(hsa_executable_destroy)
NO_KERNELS(hsa_executable_freeze)
NO_KERNELS(hsa_executable_get_symbol)
NO_KERNELS(hsa_executable_global_variable_define)
NO_KERNELS(hsa_executable_iterate_symbols)
NO_KERNELS(hsa_executable_load_code_object)
NO_KERNELS(hsa_executable_symbol_get_info)
NO_KERNELS(hsa_queue_add_write_index_release)
NO_KERNELS(hsa_queue_load_read_index_acquire)
NO_KERNELS(hsa_queue_load_read_index_relaxed)
NO_KERNELS(hsa_queue_load_write_index_relaxed)
NO_KERNELS(hsa_signal_load_acquire)
NO_KERNELS(hsa_signal_store_relaxed)
NO_KERNELS(hsa_signal_store_release)
NO_KERNELS(hsa_signal_wait_acquire)
