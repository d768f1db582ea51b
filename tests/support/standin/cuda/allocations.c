/* Addresses only ever rise. So a use after free always fails, and appending keeps the table sorted
 * for binary search. A freed entry stays in the table until the table is next full. */
#include "allocations.h"
#include "work.h"

#include <stdlib.h>
#include <string.h>

#define ALIGNMENT ((size_t)256)

static struct allocation *table;
static size_t used;
static size_t room;
static CUdeviceptr next_address = FIRST_ADDRESS;

static size_t footprint(size_t bytes)
{
    return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

/* Drops freed entries and leaves the table half empty, which keeps appends O(1) on average. */
static bool make_room(void)
{
    size_t live = 0;
    for (size_t i = 0; i < used; i++) {
        if (table[i].storage != NULL) {
            table[live++] = table[i];
        }
    }
    used = live;

    size_t wanted = 2 * live + 64;
    struct allocation *resized = realloc(table, wanted * sizeof *table);
    if (resized == NULL) {
        return false;
    }
    table = resized;
    room = wanted;
    return true;
}

struct allocation *allocations_add(struct context *context, size_t bytes)
{
    struct gpu *gpu = context->gpu;
    uint64_t available = gpu->capacity - gpu->counters.bytes_allocated;
    /* The first comparison keeps footprint() from overflowing. */
    if (bytes > available || footprint(bytes) > available) {
        return NULL;
    }
    if (used == room && !make_room()) {
        return NULL;
    }
    unsigned char *storage = malloc(bytes);
    if (storage == NULL) {
        return NULL;
    }
    memset(storage, STANDIN_GARBAGE, bytes);

    struct allocation *allocation = &table[used++];
    *allocation = (struct allocation){next_address, bytes, storage, context};
    next_address += footprint(bytes);
    gpu->counters.allocations++;
    gpu->counters.bytes_allocated += footprint(bytes);
    return allocation;
}

struct allocation *allocations_find(CUdeviceptr address, size_t bytes)
{
    size_t low = 0;
    size_t high = used;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        struct allocation *entry = &table[middle];
        if (address < entry->address) {
            high = middle;
        } else if (address - entry->address >= entry->bytes) {
            low = middle + 1;
        } else {
            bool fits = bytes <= entry->bytes - (address - entry->address);
            return fits && entry->storage != NULL ? entry : NULL;
        }
    }
    return NULL;
}

void allocations_free(struct allocation *allocation)
{
    struct standin_cuda_counters *counters = &allocation->context->gpu->counters;
    work_finish_memory(allocation->storage, allocation->bytes);
    counters->frees++;
    counters->bytes_allocated -= footprint(allocation->bytes);
    free(allocation->storage);
    allocation->storage = NULL;
}

void allocations_free_context(const struct context *context)
{
    for (size_t i = 0; i < used; i++) {
        if (table[i].storage != NULL && table[i].context == context) {
            allocations_free(&table[i]);
        }
    }
}
