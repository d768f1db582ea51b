/* Creating, wrapping and destroying buffers. */
#include "base/host_memory.h"
#include "base/log.h"
#include "buffer/mapping.h"

struct dm_handle_table dm_buffer_table;

/* What a new buffer is made of. */
struct contents {
    void *host;
    size_t size, element_size;
    bool wrapped, read_only;
    void *allocation;
};

static devmem_status check_arguments(size_t count, size_t element_size, unsigned flags,
                                     unsigned known_flags, devmem_buffer **out, size_t *size)
{
    if (!out) {
        return dm_fail_null("out");
    }
    *out = NULL;
    if (flags & ~known_flags) {
        return dm_fail(DEVMEM_ERR_ARGUMENT, "the flag bits 0x%x mean nothing to this call",
                       flags & ~known_flags);
    }
    if (element_size == 0) {
        return dm_fail(DEVMEM_ERR_ARGUMENT, "the element size is 0; use 1 for plain bytes");
    }
    if (__builtin_mul_overflow(count, element_size, size)) {
        return dm_fail(DEVMEM_ERR_ARGUMENT,
                       "%zu elements of %zu bytes overflow size_t; was a number negative?", count,
                       element_size);
    }
    return DEVMEM_OK;
}

static devmem_status publish(const struct contents *contents, devmem_buffer **out)
{
    struct dm_buffer *buffer = (struct dm_buffer *)dm_handle_allocate(&dm_buffers);
    if (!buffer) {
        return dm_fail(DEVMEM_ERR_HOST_MEMORY,
                       "no room for another handle: the host is out of memory, or %d buffers exist",
                       DM_HANDLES_MAX);
    }
    buffer->host = contents->host;
    buffer->size = contents->size;
    buffer->element_size = contents->element_size;
    buffer->wrapped = contents->wrapped;
    buffer->read_only = contents->read_only;
    buffer->release = NULL;
    buffer->context = contents->allocation;
    dm_log(DEVMEM_LOG_INFO, "%s %s at %p", buffer->wrapped ? "wrapped" : "created",
           dm_buffer_describe(buffer).text, contents->host);
    *out = dm_handle_publish(&buffer->slot);
    return DEVMEM_OK;
}

static devmem_status create(size_t count, size_t element_size, unsigned flags, devmem_buffer **out)
{
    struct contents contents = {.element_size = element_size};
    devmem_status status =
        check_arguments(count, element_size, flags, DEVMEM_UNINITIALIZED, out, &contents.size);
    if (status != DEVMEM_OK) {
        return status;
    }
    const bool zeroed = !(flags & DEVMEM_UNINITIALIZED);
    contents.host = dm_alloc_aligned(contents.size, zeroed, &contents.allocation);
    if (!contents.allocation) {
        return dm_fail(DEVMEM_ERR_HOST_MEMORY, "the host cannot supply %zu bytes (%s)",
                       contents.size, dm_size(contents.size).text);
    }
    status = publish(&contents, out);
    if (status != DEVMEM_OK) {
        dm_free(contents.allocation);
    }
    return status;
}

devmem_status devmem_buffer_create(size_t count, size_t element_size, unsigned flags,
                                   devmem_buffer **out)
{
    struct dm_call *call = dm_call_begin(__func__);
    return dm_call_end(call, create(count, element_size, flags, out));
}

static devmem_status wrap(const void *host, size_t count, size_t element_size, unsigned flags,
                          bool read_only, devmem_buffer **out)
{
    struct contents contents = {.host = (void *)host,
                                .element_size = element_size,
                                .wrapped = true,
                                .read_only = read_only};
    const devmem_status status =
        check_arguments(count, element_size, flags, 0, out, &contents.size);
    if (status != DEVMEM_OK) {
        return status;
    }
    if (!host && contents.size > 0) {
        return dm_fail_null("host");
    }
    if (contents.size > PTRDIFF_MAX || contents.size > UINTPTR_MAX - (uintptr_t)host) {
        return dm_fail(DEVMEM_ERR_ARGUMENT,
                       "%zu bytes at %p reach past the end of memory; was a number negative?",
                       contents.size, host);
    }
    return publish(&contents, out);
}

devmem_status devmem_buffer_wrap(void *host, size_t count, size_t element_size, unsigned flags,
                                 devmem_buffer **out)
{
    struct dm_call *call = dm_call_begin(__func__);
    return dm_call_end(call, wrap(host, count, element_size, flags, false, out));
}

devmem_status devmem_buffer_wrap_const(const void *host, size_t count, size_t element_size,
                                       unsigned flags, devmem_buffer **out)
{
    struct dm_call *call = dm_call_begin(__func__);
    return dm_call_end(call, wrap(host, count, element_size, flags, true, out));
}

devmem_status devmem_buffer_set_release(devmem_buffer *buffer, devmem_release_fn release,
                                        void *context)
{
    struct dm_call *call = dm_call_begin(__func__);
    struct dm_buffer *found = NULL;
    devmem_status status = dm_buffer_lock(call, buffer, &found);
    if (status == DEVMEM_OK) {
        if (found->wrapped) {
            found->release = release;
            found->context = context;
        } else {
            status = dm_fail(DEVMEM_ERR_UNSUPPORTED,
                             "it frees its own memory; a release callback is for wrapped memory");
        }
        dm_buffer_unlock(found);
    }
    return dm_buffer_call_end(call, buffer, status);
}

devmem_status devmem_buffer_destroy(devmem_buffer *buffer)
{
    if (!buffer) {
        return DEVMEM_OK;
    }
    struct dm_call *call = dm_call_begin(__func__);
    struct dm_buffer *found = NULL;
    const devmem_status status = dm_buffer_lock(call, buffer, &found);
    if (status != DEVMEM_OK) {
        return dm_call_end(call, status);
    }
    dm_handle_revoke(&found->slot);
    dm_buffer_unlock(found);

    dm_mappings_destroy(call, found);
    dm_log(DEVMEM_LOG_INFO, "destroyed %s", dm_buffer_describe(found).text);
    if (found->name) {
        dm_buffer_swap_name(found, NULL);
    }
    const devmem_release_fn release = found->release;
    void *host = found->host;
    void *context = found->context;
    if (!found->wrapped) {
        dm_free(context);
    }
    dm_handle_free(&dm_buffers, &found->slot);
    dm_call_end(call, DEVMEM_OK);
    if (release) {
        release(host, context);
    }
    return DEVMEM_OK;
}
