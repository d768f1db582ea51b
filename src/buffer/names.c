/* What buffers are called, by the user and in messages. */
#include "base/host_memory.h"
#include "base/log.h"
#include "buffer/trace.h"

#include <stdio.h>
#include <string.h>

/* Lets a message read the name of a buffer that its thread has not locked. */
static struct dm_lock names_lock = {.rank = DM_RANK_NAMES};

struct dm_phrase dm_buffer_describe(const struct dm_buffer *buffer)
{
    dm_lock(&names_lock);
    const struct dm_buffer *named = buffer->parent && !buffer->name ? buffer->parent : buffer;
    const struct dm_phrase name =
        named->name ? dm_quote(named->name) : dm_phrase("%p", (void *)named->slot.handle);
    const size_t size = buffer->size;
    dm_unlock(&names_lock);
    return dm_phrase("%sbuffer %s (%zu bytes)", named == buffer ? "" : "a slice of ", name.text,
                     size);
}

void dm_buffer_copy_name(const struct dm_buffer *buffer, char *out, size_t size)
{
    dm_lock(&names_lock);
    snprintf(out, size, "%s", buffer->name ? buffer->name : "");
    dm_unlock(&names_lock);
}

struct dm_phrase dm_buffer_quoted_name(const struct dm_buffer *buffer)
{
    dm_lock(&names_lock);
    const struct dm_phrase name = buffer->name ? dm_quote(buffer->name) : (struct dm_phrase){""};
    dm_unlock(&names_lock);
    return name;
}

void dm_buffer_set_size(struct dm_buffer *buffer, size_t size)
{
    dm_lock(&names_lock);
    buffer->size = size;
    dm_unlock(&names_lock);
}

void dm_buffer_swap_name(struct dm_buffer *buffer, char *name)
{
    dm_lock(&names_lock);
    char *old = buffer->name;
    buffer->name = name;
    dm_unlock(&names_lock);
    dm_free(old);
}

void dm_buffer_add_to_error(const devmem_buffer *handle)
{
    struct dm_buffer *buffer =
        dm_call_is_nested() ? NULL : (struct dm_buffer *)dm_handle_lock(&dm_buffers, handle);
    if (buffer) {
        dm_error_add_subject(dm_buffer_describe(buffer).text);
        dm_buffer_unlock(buffer);
    }
}

devmem_status dm_buffer_call_end(const devmem_buffer *handle, devmem_status status)
{
    if (status != DEVMEM_OK) {
        dm_buffer_add_to_error(handle);
    }
    return dm_call_end(status);
}

static devmem_status set_name(struct dm_buffer *buffer, const char *name)
{
    char *copy = NULL;
    if (name && name[0]) {
        const size_t bytes = strlen(name) + 1;
        copy = dm_malloc(bytes);
        if (!copy) {
            return dm_fail_bookkeeping();
        }
        memcpy(copy, name, bytes);
    }
    dm_log(DEVMEM_LOG_INFO, "named %s %s", dm_buffer_describe(buffer).text,
           dm_quote(copy ? copy : "").text);
    dm_buffer_swap_name(buffer, copy);
    if (dm_tracing()) {
        dm_trace_buffer("name", buffer);
    }
    return DEVMEM_OK;
}

devmem_status devmem_buffer_set_name(devmem_buffer *buffer, const char *name)
{
    dm_call_begin(__func__);
    struct dm_buffer *found = NULL;
    devmem_status status = dm_buffer_lock(buffer, &found);
    if (status == DEVMEM_OK) {
        status = set_name(found, name);
        dm_buffer_unlock(found);
    }
    return dm_buffer_call_end(buffer, status);
}
