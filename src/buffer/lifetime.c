/* What keeps a buffer alive, and its end. */
#include "base/host_memory.h"
#include "base/log.h"
#include "buffer/index.h"
#include "buffer/mapping.h"
#include "buffer/pending.h"
#include "buffer/tracking.h"

devmem_status dm_view_lock(const devmem_buffer *handle, struct dm_view *out)
{
    struct dm_buffer *buffer = NULL;
    const devmem_status status = dm_buffer_lock(handle, &buffer);
    if (status != DEVMEM_OK) {
        return status;
    }
    *out = dm_view_of(buffer);
    if (buffer->parent) {
        dm_lock(&buffer->parent->slot.lock);
        dm_buffer_unlock(buffer);
    }
    return DEVMEM_OK;
}

devmem_status dm_view_use(const devmem_buffer *handle, uint64_t use, struct dm_view *out)
{
    const devmem_status status = dm_view_lock(handle, out);
    if (status == DEVMEM_OK) {
        atomic_fetch_add(&out->buffer->uses, use);
        dm_buffer_unlock(out->buffer);
    }
    return status;
}

static void free_slot(struct dm_buffer *buffer)
{
    buffer->parent = NULL;
    buffer->release = NULL;
    buffer->context = NULL;
    buffer->imported = false;
    dm_handle_free(&dm_buffers, &buffer->slot);
}

static void call_release(struct dm_deferred *farewell)
{
    struct dm_buffer *buffer = (void *)((char *)farewell - offsetof(struct dm_buffer, farewell));
    buffer->release(buffer->device_only ? buffer->first_mapping.address : buffer->host,
                    buffer->context);
    dm_call_begin(__func__);
    free_slot(buffer);
    dm_call_end(DEVMEM_OK);
}

DM_INLINE void end(struct dm_buffer *buffer)
{
    if (buffer->tracked) {
        dm_tracking.stop(buffer);
    }
    dm_mappings_destroy(buffer);
    dm_log(DEVMEM_LOG_INFO, "destroyed %s", dm_buffer_describe(buffer).text);
    if (dm_tracing()) {
        dm_trace_buffer("destroy", buffer);
    }
    if (buffer->awaited) {
        buffer->awaited = false;
        dm_failure_drop(buffer->failure);
        buffer->failure = NULL;
    }
    if (buffer->is_bare) {
        dm_handle_free(&dm_buffers, &buffer->slot);
        return;
    }
    dm_host_bytes_free(&buffer->memory);
    if (buffer->name) {
        dm_buffer_swap_name(buffer, NULL);
    }
    if (buffer->release) {
        dm_call_defer(&buffer->farewell, call_release);
        return;
    }
    free_slot(buffer);
}

void dm_buffer_end(struct dm_buffer *buffer)
{
    /* A call that came through a slice may still be between this lock and a mapping's. */
    dm_lock(&buffer->slot.lock);
    dm_buffer_unlock(buffer);
    end(buffer);
}

void dm_buffer_let_go(struct dm_buffer *buffer, uint64_t use)
{
    if (atomic_fetch_sub(&buffer->uses, use) == use) {
        dm_buffer_end(buffer);
    }
}

devmem_status devmem_buffer_set_release(devmem_buffer *buffer, devmem_release_fn release,
                                        void *context)
{
    dm_call_begin(__func__);
    struct dm_buffer *found = NULL;
    devmem_status status = dm_buffer_lock(buffer, &found);
    if (status == DEVMEM_OK) {
        if (found->imported) {
            status = dm_fail(DEVMEM_ERR_UNSUPPORTED,
                             "it was imported, and its tensor's deleter is its release callback");
        } else if (found->foreign) {
            found->release = release;
            found->context = context;
        } else {
            status = dm_fail(DEVMEM_ERR_UNSUPPORTED,
                             "a release callback is for adopted or wrapped memory");
        }
        dm_buffer_unlock(found);
    }
    return dm_buffer_call_end(buffer, status);
}

/* The caller may free such memory as soon as the destroy returns, so nothing may outlive that. */
DM_INLINE bool is_only_lent(const struct dm_buffer *buffer)
{
    return buffer->foreign && !buffer->release;
}

DM_INLINE devmem_status destroy(const devmem_buffer *handle)
{
    struct dm_buffer *buffer = NULL;
    const devmem_status status = dm_buffer_lock(handle, &buffer);
    if (status != DEVMEM_OK) {
        return status;
    }
    if (buffer->device_only) {
        __builtin_prefetch(buffer->first_mapping.block, 1);
    }
    const uint64_t uses = buffer->uses;
    const uint64_t holds = uses % DM_USE_PIN;
    if (holds > 0 && is_only_lent(buffer)) {
        dm_buffer_unlock(buffer);
        return dm_fail(DEVMEM_ERR_BUSY,
                       "%zu slice(s), access(es), export(s) or mapping(s) still use its memory; "
                       "end them first, or give it a release callback",
                       (size_t)holds);
    }
    struct dm_buffer *parent = buffer->is_bare ? NULL : buffer->parent;
    dm_handle_revoke(&buffer->slot);
    dm_index_remove(buffer);
    dm_buffer_unlock(buffer);
    if (dm_likely(uses == DM_USE_OWNER && buffer->is_bare)) {
        end(buffer);
    } else {
        /* A call that has only a mapping locked may yet queue work. */
        dm_mappings_quiesce(buffer);
        if (is_only_lent(buffer)) {
            dm_buffer_drain(buffer);
        }
        while (is_only_lent(buffer) && buffer->uses != DM_USE_OWNER) {
            dm_give_way();
        }
        dm_buffer_let_go(buffer, DM_USE_OWNER);
    }
    if (parent) {
        dm_buffer_let_go(parent, DM_USE_HOLD);
    }
    return DEVMEM_OK;
}

devmem_status devmem_buffer_destroy(devmem_buffer *buffer)
{
    if (!buffer) {
        return DEVMEM_OK;
    }
    dm_call_begin(__func__);
    return dm_buffer_call_end(buffer, destroy(buffer));
}
