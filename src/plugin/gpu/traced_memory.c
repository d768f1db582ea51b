/* Allocations in a trace. A free has only an address, so each one's size is kept until then. */
#include "base/host_memory.h"
#include "plugin/gpu/gpu.h"
#include "plugin/trace_events.h"

void dm_gpu_trace_allocation(struct dm_gpu *gpu, void *address, size_t bytes)
{
    struct dm_interval *record = bytes > 0 ? dm_malloc(sizeof *record) : NULL;
    if (!record) {
        return;
    }
    *record = (struct dm_interval){.start = (uintptr_t)address, .end = (uintptr_t)address + bytes};
    dm_lock(&gpu->traced_lock);
    /* A record that is in the way is of memory that was freed while no trace was on. */
    for (struct dm_interval *old = NULL; (old = dm_intervals_insert(&gpu->traced, record));) {
        dm_intervals_remove(&gpu->traced, old);
        dm_free(old);
    }
    dm_unlock(&gpu->traced_lock);
    dm_trace_directive_memory("allocate", gpu->id, address, bytes);
}

void dm_gpu_trace_free(struct dm_gpu *gpu, void *address)
{
    dm_lock(&gpu->traced_lock);
    struct dm_interval *record = dm_intervals_first_from(&gpu->traced, (uintptr_t)address);
    record = record && record->start == (uintptr_t)address ? record : NULL;
    if (record) {
        dm_intervals_remove(&gpu->traced, record);
    }
    dm_unlock(&gpu->traced_lock);
    if (record) {
        dm_trace_directive_memory("free", gpu->id, address, record->end - record->start);
        dm_free(record);
    }
}
