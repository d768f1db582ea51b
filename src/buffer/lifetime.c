/* What keeps a buffer alive, and its end. */
#include "base/log.h"
#include "buffer/index.h"
#include "buffer/mapping.h"
#include "buffer/policy.h"
#include "buffer/trace.h"
#include "devices/emulation.h"

#include <assert.h>

devmem_status dm_buffer_lock(const devmem_buffer *handle, struct dm_buffer **out)
{
    return dm_handle_lock_or_fail(&dm_buffers, handle, "buffer", (struct dm_slot **)out);
}

void dm_buffer_add_use(struct dm_buffer *buffer, enum dm_use use)
{
    assert(buffer->uses > 0 && !buffer->parent);
    buffer->uses++;
    if (use != DM_USE_PLAIN) {
        buffer->uses_of[use]++;
    }
}

bool dm_buffer_try_use(struct dm_buffer *buffer)
{
    int uses = buffer->uses;
    while (uses > 0 && !atomic_compare_exchange_weak(&buffer->uses, &uses, uses + 1)) {
    }
    return uses > 0;
}

devmem_status dm_view_use(const devmem_buffer *handle, enum dm_use use, struct dm_view *out)
{
    struct dm_buffer *found = NULL;
    const devmem_status status = dm_buffer_lock(handle, &found);
    if (status == DEVMEM_OK) {
        *out = dm_view_of(found);
        dm_buffer_add_use(out->buffer, use);
        dm_buffer_unlock(found);
    }
    return status;
}

/* Slots are never freed, so the wake-up is safe even if the buffer has ended meanwhile. */
bool dm_buffer_remove_use(struct dm_buffer *buffer, enum dm_use use)
{
    assert(buffer->uses > 0 && (use == DM_USE_PLAIN || buffer->uses_of[use] > 0));
    if (use != DM_USE_PLAIN) {
        buffer->uses_of[use]--;
    }
    const int left = --buffer->uses;
    if (left == 1 && buffer->has_waiting_destroy) {
        dm_wake_all(&buffer->uses);
    }
    return left == 0;
}

static void call_release(struct dm_deferred *release_call)
{
    struct dm_buffer *buffer = DM_CONTAINER(release_call, struct dm_buffer, release_call);
    const devmem_release_fn release = buffer->release;
    void *data = buffer->device_only ? buffer->first_mapping.address : buffer->host;
    void *context = buffer->context;
    dm_call_begin(__func__);
    dm_handle_free(&dm_buffers, &buffer->slot);
    dm_call_end(DEVMEM_OK);
    release(data, context);
}

void dm_buffer_end(struct dm_buffer *buffer)
{
    assert(buffer->uses == 0 && !buffer->pending && !buffer->slot.valid_as);
    dm_emulator_note_wait(buffer);
    if (buffer->policy) {
        buffer->policy->stop(buffer);
    }
    dm_mappings_destroy(buffer);
    dm_log(DEVMEM_LOG_INFO, "destroyed %s", dm_buffer_describe(buffer).text);
    if (dm_tracing()) {
        dm_trace_buffer("destroy", buffer);
    }
    dm_failure_drop(buffer->failure);
    dm_host_bytes_free(&buffer->memory);
    if (buffer->name) {
        dm_buffer_swap_name(buffer, NULL);
    }
    if (buffer->release) {
        dm_call_defer(&buffer->release_call, call_release);
    } else {
        dm_handle_free(&dm_buffers, &buffer->slot);
    }
}

void dm_buffer_let_go(struct dm_buffer *buffer, enum dm_use use)
{
    if (dm_buffer_remove_use(buffer, use)) {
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

/* Calls and queued work end by themselves. This waits for them, and takes the last use off. */
static void outlast_other_uses(struct dm_buffer *buffer)
{
    buffer->has_waiting_destroy = true;
    for (int uses = 1; !atomic_compare_exchange_strong(&buffer->uses, &uses, 0); uses = 1) {
        dm_sleep_while(&buffer->uses, uses, INFINITY);
    }
    buffer->has_waiting_destroy = false;
}

static devmem_status destroy(const devmem_buffer *handle)
{
    struct dm_buffer *buffer = NULL;
    const devmem_status status = dm_buffer_lock(handle, &buffer);
    if (status != DEVMEM_OK) {
        return status;
    }
    /* The caller may free such memory as soon as this returns, so no use may outlast the call. */
    const bool must_end_now = buffer->foreign && !buffer->release;
    const unsigned holds = buffer->uses_of[DM_USE_HOLD];
    if (must_end_now && holds > 0) {
        dm_buffer_unlock(buffer);
        return dm_fail(DEVMEM_ERR_BUSY,
                       "%u slice(s), access(es), export(s) or mapping(s) still use its memory; "
                       "end them first, or give it a release callback",
                       holds);
    }
    struct dm_buffer *parent = buffer->parent;
    dm_handle_revoke(&buffer->slot);
    dm_index_remove(buffer);
    dm_buffer_unlock(buffer);
    if (must_end_now) {
        outlast_other_uses(buffer);
        dm_buffer_end(buffer);
    } else {
        dm_buffer_let_go(buffer, DM_USE_PLAIN);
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
