#include "base/handles.h"

#include "base/error.h"
#include "base/host_memory.h"

#include <assert.h>

static struct dm_slot *unused_slot(const struct dm_handle_kind *kind)
{
    assert(kind->tag > 0 && kind->tag < 128 && kind->object_size >= sizeof(struct dm_slot));
    struct dm_handle_table *table = kind->table;
    if (table->used == DM_HANDLES_MAX) {
        return NULL;
    }
    if (table->used % DM_HANDLE_CHUNK_SLOTS == 0) {
        const size_t number = table->used / DM_HANDLE_CHUNK_SLOTS;
        unsigned char *chunk = dm_alloc_aligned(DM_HANDLE_CHUNK_SLOTS * kind->object_size, true,
                                                &table->allocations[number]);
        if (!chunk) {
            return NULL;
        }
        atomic_store_explicit(&table->chunks[number], chunk, memory_order_release);
    }
    struct dm_slot *slot = dm_handle_slot(kind, table->used);
    slot->lock.rank = kind->rank;
    slot->handle = kind->tag << DM_HANDLE_TAG_SHIFT | table->used++;
    return slot;
}

struct dm_slot *dm_handle_allocate(const struct dm_handle_kind *kind)
{
    struct dm_handle_table *table = kind->table;
    struct dm_slot *slot = NULL;
    dm_lock(&table->lock);
    if (table->first_free) {
        slot = dm_handle_slot(kind, table->first_free - 1);
        table->first_free = slot->next_free;
    } else {
        slot = unused_slot(kind);
    }
    dm_unlock(&table->lock);
    assert(!slot || slot->valid_as == 0);
    return slot;
}

void dm_handle_free(const struct dm_handle_kind *kind, struct dm_slot *slot)
{
    assert(slot->valid_as == 0);
    assert(slot == dm_handle_slot(kind, slot->handle % DM_HANDLES_MAX));
    /* A slot that has used up its generations is retired, so that no handle ever comes back. */
    if (!dm_handle_renew(kind, slot)) {
        return;
    }
    struct dm_handle_table *table = kind->table;
    dm_lock(&table->lock);
    slot->next_free = table->first_free;
    table->first_free = (uint32_t)(slot->handle % DM_HANDLES_MAX) + 1;
    dm_unlock(&table->lock);
}

void dm_handle_report_bad(const struct dm_handle_kind *kind, const void *handle, const char *noun)
{
    if (!handle) {
        dm_error_set(DEVMEM_ERR_HANDLE, "the %s is NULL", noun);
    } else if (dm_handle_has_tag(kind, handle)) {
        dm_error_set(DEVMEM_ERR_HANDLE, "%s %p has been destroyed or ended", noun, handle);
    } else {
        dm_error_set(DEVMEM_ERR_HANDLE, "%p is no %s handle that devmem gave out", handle, noun);
    }
}

devmem_status dm_handle_lock_or_fail(const struct dm_handle_kind *kind, const void *handle,
                                     const char *noun, struct dm_slot **out)
{
    if (dm_call_is_nested()) {
        return dm_fail_nested();
    }
    *out = dm_handle_lock(kind, handle);
    if (!*out) {
        dm_handle_report_bad(kind, handle, noun);
        return DEVMEM_ERR_HANDLE;
    }
    return DEVMEM_OK;
}
