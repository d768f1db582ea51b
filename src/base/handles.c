#include "base/handles.h"

#include "base/host_memory.h"

static struct dm_slot *unused_slot(const struct dm_handle_kind *kind)
{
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
    return slot;
}

void dm_handle_free(const struct dm_handle_kind *kind, struct dm_slot *slot)
{
    /* A slot that has used up its generations is retired, so that no handle ever comes back. */
    slot->handle += DM_HANDLES_MAX;
    if (!dm_handle_has_tag(kind, (void *)slot->handle)) {
        return;
    }
    struct dm_handle_table *table = kind->table;
    dm_lock(&table->lock);
    slot->next_free = table->first_free;
    table->first_free = (uint32_t)(slot->handle % DM_HANDLES_MAX) + 1;
    dm_unlock(&table->lock);
}
