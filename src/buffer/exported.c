#include "buffer/exported.h"

#include "base/host_memory.h"

struct marks {
    struct dm_interval key; /* the first byte of the mapping's record */
    size_t count;
};

static struct dm_lock lock; /* taken last */
static struct dm_intervals table;

static struct marks *find(const struct dm_mapping *mapping)
{
    struct dm_interval *key = dm_intervals_first_from(&table, (uintptr_t)mapping);
    return key && key->start == (uintptr_t)mapping ? (struct marks *)key : NULL;
}

devmem_status dm_mapping_mark_exported(const struct dm_mapping *mapping)
{
    dm_lock(&lock);
    struct marks *marks = find(mapping);
    if (!marks && (marks = dm_calloc(sizeof *marks))) {
        marks->key.start = (uintptr_t)mapping;
        marks->key.end = marks->key.start + 1;
        dm_intervals_insert(&table, &marks->key);
    }
    if (marks) {
        marks->count++;
    }
    dm_unlock(&lock);
    return marks ? DEVMEM_OK : dm_fail_bookkeeping();
}

void dm_mapping_unmark_exported(const struct dm_mapping *mapping)
{
    dm_lock(&lock);
    struct marks *marks = find(mapping);
    if (marks && --marks->count == 0) {
        dm_intervals_remove(&table, &marks->key);
        dm_free(marks);
    }
    dm_unlock(&lock);
}

devmem_status dm_mapping_check_unexported_slowly(const struct dm_mapping *mapping)
{
    dm_lock(&lock);
    const struct marks *marks = find(mapping);
    const size_t count = marks ? marks->count : 0;
    dm_unlock(&lock);
    return count == 0 ? DEVMEM_OK
                      : dm_fail(DEVMEM_ERR_BUSY,
                                "%zu exported tensor(s) still use its bytes on device %d; delete "
                                "them first, or download with devmem_update",
                                count, mapping->device->id);
}
