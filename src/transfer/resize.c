/*
 * Resizing. Everything that can fail is done first, beside the old storage, and only then does the
 * buffer change over.
 */
#include <devmem/copy.h>

#include "base/host_memory.h"
#include "base/log.h"
#include "buffer/creation.h"
#include "buffer/index.h"
#include "buffer/overlaps.h"
#include "buffer/pending.h"
#include "buffer/policy.h"
#include "buffer/trace.h"
#include "devices/runtime.h"
#include "memory/room.h"
#include "transfer/copy.h"

#include <string.h>

/* A mapping's next window and storage. */
struct move {
    struct dm_mapping *mapping;
    size_t offset, bytes;
    struct dm_block *block; /* its present one, if that is large enough */
    enum dm_storage storage;
};

struct plan {
    size_t size;
    unsigned char *host;
    struct dm_host_bytes memory;
    struct move *moves;
    size_t move_count;
};

/* In a block that it keeps, until the buffer has changed over. */
static size_t room_needed(const struct move *move)
{
    return dm_max(move->bytes, dm_mapping_bytes(move->mapping));
}

static devmem_status prepare_block(struct move *move)
{
    const struct dm_mapping *mapping = move->mapping;
    struct dm_device *device = mapping->device;
    const size_t kept = dm_min(move->bytes, dm_mapping_bytes(mapping));
    devmem_status status = DEVMEM_OK;
    if (mapping->block && mapping->block->size >= move->bytes) {
        move->block = mapping->block;
        dm_pool_note_resize(dm_pool_of(device), move->block, dm_mapping_bytes(mapping),
                            room_needed(move));
    } else {
        status = dm_pool_allocate(device, move->bytes, &move->block);
    }
    if (status != DEVMEM_OK) {
        return status;
    }
    const struct dm_address to = dm_on_device(device, (void *)move->block->address);
    status = dm_move(to, dm_on_device(device, mapping->address), kept);
    return status == DEVMEM_OK ? dm_fill(dm_address_plus(to, kept), move->bytes - kept, "", 1)
                               : status;
}

static devmem_status prepare(struct plan *plan, struct dm_mapping *mapping)
{
    struct move *move = &plan->moves[plan->move_count++];
    const bool is_whole = dm_mapping_bytes(mapping) == mapping->buffer->size;
    const bool device_only = mapping->storage == DM_DEVICE_ONLY;
    move->mapping = mapping;
    move->offset = dm_min(dm_mapping_offset(mapping), plan->size);
    move->bytes =
        is_whole ? plan->size : dm_min(dm_mapping_bytes(mapping), plan->size - move->offset);
    move->storage = device_only ? DM_DEVICE_ONLY : DM_NO_STORAGE;
    if (mapping->onto) {
        return dm_fail(DEVMEM_ERR_BUSY,
                       "it is mapped onto another buffer's storage on device %d; exit it first",
                       mapping->device->id);
    }
    devmem_status status = dm_registry_check_usable();
    if (status != DEVMEM_OK || move->bytes == 0 || !(device_only || mapping->device->own_memory)) {
        return status;
    }
    const bool unified = plan->memory.unified_with == mapping->device;
    status = unified ? DEVMEM_OK : prepare_block(move);
    if (status == DEVMEM_OK && !device_only) {
        unsigned char *window = plan->host + move->offset;
        status = dm_associate(mapping->device, window, move->bytes,
                              unified ? window : (void *)move->block->address);
        if (status == DEVMEM_OK) {
            move->storage = unified ? DM_UNIFIED : DM_ASSOCIATED;
        }
    }
    return status;
}

static void abandon(struct plan *plan)
{
    for (const struct move *move = plan->moves; move < plan->moves + plan->move_count; move++) {
        struct dm_device *device = move->mapping->device;
        if (move->storage == DM_ASSOCIATED || move->storage == DM_UNIFIED) {
            dm_runtime_disassociate(device, plan->host + move->offset);
        }
        if (move->block && move->block != move->mapping->block) {
            dm_pool_free(dm_pool_of(device), move->block);
        } else if (move->block) {
            dm_pool_note_resize(dm_pool_of(device), move->block, room_needed(move),
                                dm_mapping_bytes(move->mapping));
        }
    }
    dm_host_bytes_free(&plan->memory);
}

static void change_mapping(const struct plan *plan, const struct move *move)
{
    struct dm_mapping *mapping = move->mapping;
    if (move->block && move->block == mapping->block) {
        dm_pool_note_resize(dm_pool_of(mapping->device), move->block, room_needed(move),
                            move->bytes);
        dm_pool_shrink(dm_pool_of(mapping->device), move->block, move->bytes);
        mapping->block = NULL;
    }
    dm_mapping_exit(mapping, DEVMEM_DELETE);
    const uintptr_t start = (uintptr_t)plan->host + move->offset;
    if (move->storage == DM_DEVICE_ONLY) {
        mapping->window.end = move->bytes;
    } else {
        dm_window_add(mapping, start, move->bytes, false);
    }
    mapping->storage = move->storage;
    mapping->block = move->block;
    mapping->address = (unsigned char *)(move->block   ? move->block->address
                                         : move->bytes ? start
                                                       : 0);
}

static void commit(struct dm_buffer *buffer, const struct plan *plan)
{
    dm_log(DEVMEM_LOG_INFO, "resized %s to %zu bytes", dm_buffer_describe(buffer).text, plan->size);
    dm_index_remove(buffer);
    if (plan->host) {
        memcpy(plan->host, buffer->host, dm_min(plan->size, buffer->size));
    }
    for (size_t index = 0; index < plan->move_count; index++) {
        change_mapping(plan, &plan->moves[index]);
    }
    dm_host_bytes_free(&buffer->memory);
    buffer->memory = plan->memory;
    buffer->host = plan->host;
    dm_buffer_set_size(buffer, plan->size);
    for (size_t index = 0; index < plan->move_count && dm_tracing(); index++) {
        dm_trace_map(plan->moves[index].mapping);
    }
    dm_index_add(buffer);
}

/* The buffer and all its `records` are locked. */
static devmem_status change_size(struct dm_buffer *buffer, size_t size, size_t records)
{
    struct plan plan = {.size = size, .moves = dm_calloc(records * sizeof *plan.moves)};
    if (!plan.moves) {
        return dm_fail_bookkeeping();
    }
    devmem_status status = DEVMEM_OK;
    if (!buffer->device_only) {
        const struct dm_host_bytes *old = &buffer->memory;
        const unsigned flags = old->flags | (size > buffer->size ? 0 : DEVMEM_UNINITIALIZED);
        status = old->unified_with ? dm_registry_check_usable() : DEVMEM_OK;
        if (status == DEVMEM_OK) {
            status =
                dm_host_bytes_allocate(size, flags, old->unified_with, &plan.memory, &plan.host);
        }
    }
    for (struct dm_mapping *mapping = &buffer->first_mapping; mapping && status == DEVMEM_OK;
         mapping = mapping->next) {
        if (dm_registry_is_running()) {
            dm_mapping_reconcile(mapping);
        }
        if (dm_mapping_is_mapped(mapping)) {
            status = prepare(&plan, mapping);
        }
    }
    if (status == DEVMEM_OK) {
        commit(buffer, &plan);
    } else {
        abandon(&plan);
    }
    dm_free(plan.moves);
    return status;
}

static bool is_unused(struct dm_buffer *buffer, devmem_status *status)
{
    if (buffer->policy) {
        dm_buffer_drain(buffer); /* the policy looks for a failure */
    } else {
        *status = dm_buffer_await(buffer);
    }
    /* In this order, since a call through a slice adds its use before the slice can end. */
    if (*status == DEVMEM_OK &&
        (buffer->uses_of[DM_USE_HOLD] > 0 || buffer->uses_of[DM_USE_WORK] > 0)) {
        *status = dm_fail(DEVMEM_ERR_BUSY,
                          "a slice, an access, an export, a mapping on its storage or another "
                          "call is using it; end that first");
    }
    return *status == DEVMEM_OK;
}

static devmem_status resize(struct dm_buffer *buffer, size_t count)
{
    if (buffer->foreign || buffer->parent) {
        return dm_fail(DEVMEM_ERR_UNSUPPORTED,
                       "%s, so it cannot be resized; devmem_buffer_clone makes a copy that can",
                       buffer->parent ? "it is a slice" : "its memory is not devmem's");
    }
    size_t size = 0;
    devmem_status status = dm_check_size(count, buffer->element_size, &size);
    if (status != DEVMEM_OK) {
        return status;
    }
    /*
     * Only a copy locks two of the buffer's mappings, so after this check any order will do. It is
     * made again because a call that had locked one may have queued work.
     */
    if (!is_unused(buffer, &status)) {
        return status;
    }
    const size_t old_size = buffer->size;
    if (buffer->policy && size != old_size) {
        status = buffer->policy->before_resize(buffer);
    }
    if (status != DEVMEM_OK) {
        return status;
    }
    size_t records = 0;
    struct dm_mapping *first = buffer->first_mapping.device ? &buffer->first_mapping : NULL;
    for (struct dm_mapping *mapping = first; mapping; mapping = mapping->next) {
        dm_lock(&mapping->lock);
        records++;
    }
    if (is_unused(buffer, &status) && size != old_size) {
        status = change_size(buffer, size, dm_max(records, 1));
    }
    for (struct dm_mapping *mapping = first; mapping; mapping = mapping->next) {
        dm_unlock(&mapping->lock);
    }
    if (buffer->policy && buffer->size != old_size) {
        buffer->policy->after_resize(buffer);
    }
    return status;
}

static devmem_status lock_and_resize(const devmem_buffer *handle, size_t count)
{
    struct dm_buffer *buffer = NULL;
    devmem_status status = dm_buffer_lock(handle, &buffer);
    if (status == DEVMEM_OK) {
        status = resize(buffer, count);
        dm_buffer_unlock(buffer);
    }
    return status;
}

devmem_status devmem_buffer_resize(devmem_buffer *buffer, size_t count)
{
    dm_call_begin(__func__);
    devmem_status status = DEVMEM_OK;
    DM_WITH_ROOM(status, lock_and_resize(buffer, count));
    return dm_buffer_call_end(buffer, status);
}
