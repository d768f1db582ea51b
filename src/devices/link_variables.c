#include "devices/link_variables.h"

#include "base/host_memory.h"
#include "base/lock.h"
#include "base/object_file.h"

enum {
    MOST = 64
};

/* The objects' files are read again only when others have been loaded or unloaded. */
static struct dm_lock lock = {.rank = DM_RANK_DRIVER};
static uint64_t known_changes;
static struct range {
    uintptr_t start, end;
} ranges[MOST];
static size_t range_count;

static void add(uintptr_t start, uintptr_t end)
{
    if (range_count < MOST) {
        ranges[range_count++] = (struct range){start, end};
    } else {
        struct range *last = &ranges[MOST - 1];
        *last = (struct range){dm_min(last->start, start), dm_max(last->end, end)};
    }
}

static int add_those_of(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    struct dm_object_file file;
    if (dm_object_file_open(object, &file)) {
        size_t count = 0;
        const struct dm_declaration *table = dm_object_file_declarations(&file, &count);
        dm_object_file_close(&file);
        for (size_t index = 0; index < count; index++) {
            const uintptr_t start = (uintptr_t)table[index].address;
            if (dm_is_declared_link(&table[index])) {
                add(start, start + dm_declared_size(&table[index]));
            }
        }
    }
    return false;
}

static int count_changes(struct dl_phdr_info *object, size_t size, void *changes)
{
    (void)size;
    *(uint64_t *)changes = object->dlpi_adds + object->dlpi_subs;
    return true;
}

bool dm_may_be_link_variable(const void *address)
{
    uint64_t changes = 0;
    dl_iterate_phdr(count_changes, &changes);
    dm_lock(&lock);
    if (changes != known_changes) {
        known_changes = changes;
        range_count = 0;
        dl_iterate_phdr(add_those_of, NULL);
    }
    bool may = false;
    for (size_t index = 0; index < range_count && !may; index++) {
        may = ranges[index].start <= (uintptr_t)address && (uintptr_t)address < ranges[index].end;
    }
    dm_unlock(&lock);
    return may;
}
