#include "buffer/index.h"

#include "devices/registry.h"

#include <devmem/copy.h>

atomic_bool dm_index_is_kept;

static struct dm_lock lock;
static struct dm_span *spans;

void dm_index_add(struct dm_buffer *buffer)
{
    dm_lock(&lock);
    buffer->indexed.start =
        (uintptr_t)(buffer->device_only ? buffer->first_mapping.address : buffer->host);
    buffer->indexed.end = buffer->indexed.start + buffer->size;
    dm_spans_insert(&spans, &buffer->indexed);
    dm_unlock(&lock);
}

void dm_index_remove(struct dm_buffer *buffer)
{
    dm_lock(&lock);
    dm_spans_remove(&spans, &buffer->indexed);
    dm_unlock(&lock);
}

static void start_keeping(void)
{
    dm_calls_pause();
    for (size_t number = 0; !dm_index_is_kept && number < dm_buffer_table.used; number++) {
        struct dm_buffer *buffer = (struct dm_buffer *)dm_handle_slot(&dm_buffers, number);
        if (buffer->slot.valid_as && !buffer->parent) {
            dm_index_add(buffer);
        }
    }
    dm_index_is_kept = true;
    dm_calls_resume();
}

struct search {
    const struct dm_device *device; /* NULL for the host */
    const struct dm_buffer *best;
};

static size_t length(const struct dm_buffer *buffer)
{
    return buffer->indexed.end - buffer->indexed.start;
}

static void consider(struct dm_span *span, void *context)
{
    struct search *search = context;
    const struct dm_buffer *buffer = (void *)((char *)span - offsetof(struct dm_buffer, indexed));
    if (!buffer->is_private &&
        (buffer->device_only ? buffer->first_mapping.device : NULL) == search->device &&
        (!search->best || length(buffer) < length(search->best))) {
        search->best = buffer;
    }
}

static devmem_status find(const struct dm_call *call, uintptr_t address, int place,
                          devmem_buffer **out, size_t *offset)
{
    if (!out) {
        return dm_fail_null("out");
    }
    *out = NULL;
    if (!dm_index_is_kept) {
        return dm_fail(DEVMEM_ERR_BUSY,
                       "the first search cannot be made on a queue's thread or during exit");
    }
    struct dm_device *device = NULL;
    const devmem_status status = dm_place_get(call, place, &device);
    if (status != DEVMEM_OK) {
        return status;
    }
    struct search search = {.device = device};
    dm_lock(&lock);
    dm_spans_visit(spans, address, consider, &search);
    if (search.best) {
        *out = (devmem_buffer *)search.best->slot.handle;
        *offset = address - search.best->indexed.start;
    }
    dm_unlock(&lock);
    return DEVMEM_OK;
}

devmem_status devmem_buffer_find(const void *address, int place, devmem_buffer **out,
                                 size_t *offset)
{
    if (!dm_index_is_kept && dm_can_pause()) {
        start_keeping();
    }
    struct dm_call *call = dm_call_begin(__func__);
    size_t found_at = 0;
    const devmem_status status = find(call, (uintptr_t)address, place, out, &found_at);
    if (offset) {
        *offset = found_at;
    }
    return dm_call_end(call, status);
}
