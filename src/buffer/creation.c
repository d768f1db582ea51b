#include "buffer/creation.h"

#include "base/host_memory.h"
#include "base/log.h"
#include "buffer/index.h"
#include "buffer/mapping.h"
#include "buffer/overlaps.h"
#include "buffer/policy.h"
#include "buffer/trace.h"
#include "memory/pool.h"

#include <devmem/copy.h>

#include <string.h>

static struct dm_handle_table table;
const struct dm_handle_kind dm_buffers = {&table, sizeof(struct dm_buffer), 'b', DM_RANK_BUFFER};

static const struct dm_policy *policy;

void dm_buffer_offer_policy(const struct dm_policy *offered)
{
    policy = offered;
}

/* Those that only a plain host buffer can have. */
static unsigned host_flags(void)
{
    return DEVMEM_PINNED | policy->flag;
}

unsigned dm_flags_at(int place, unsigned flags)
{
    return DEVMEM_MANAGED |
           (place == DEVMEM_PLACE_HOST && !(flags & DEVMEM_MANAGED) ? host_flags() : 0);
}

devmem_status dm_home_for(int place, unsigned flags, struct dm_device **out)
{
    if (place == DEVMEM_PLACE_HOST && (flags & DEVMEM_MANAGED)) {
        return dm_default_device_get(out);
    }
    return dm_place_get(place, out);
}

devmem_status dm_check_size(size_t count, size_t element_size, size_t *size)
{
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

devmem_status dm_check_new_buffer(size_t count, size_t element_size, unsigned flags,
                                  unsigned known_flags, devmem_buffer **out, size_t *size)
{
    if (!out) {
        return dm_fail_null("out");
    }
    *out = NULL;
    if (flags & ~known_flags & host_flags()) {
        return dm_fail(
            DEVMEM_ERR_ARGUMENT,
            "only a host buffer that is not unified can be pinned or %s (flag bits 0x%x)",
            policy->adjective, flags & ~known_flags);
    }
    if (flags & ~known_flags) {
        return dm_fail(DEVMEM_ERR_ARGUMENT, "the flag bits 0x%x mean nothing to this call",
                       flags & ~known_flags);
    }
    return dm_check_size(count, element_size, size);
}

devmem_status dm_check_memory(const void *address, size_t size, const char *name)
{
    if (!address && size > 0) {
        return dm_fail_null(name);
    }
    if (size > PTRDIFF_MAX || size > UINTPTR_MAX - (uintptr_t)address) {
        return dm_fail(DEVMEM_ERR_ARGUMENT,
                       "%zu bytes at %p reach past the end of memory; was a number negative?", size,
                       address);
    }
    return DEVMEM_OK;
}

/* A buffer with no bytes yet, and with the use that its handle will be. */
static devmem_status allocate(size_t size, size_t element_size, struct dm_buffer **out)
{
    struct dm_buffer *buffer = *out = (struct dm_buffer *)dm_handle_allocate(&dm_buffers);
    if (!buffer) {
        return dm_fail_no_handle("buffers");
    }
    buffer->host = NULL;
    buffer->size = size;
    buffer->element_size = element_size;
    atomic_store_explicit(&buffer->uses, 1, memory_order_relaxed);
    atomic_store_explicit(&buffer->may_have_work, false, memory_order_relaxed);
    /* The atomic members before these may still be read on behalf of the slot's last buffer. */
    memset(&buffer->read_only, 0, sizeof *buffer - offsetof(struct dm_buffer, read_only));
    return DEVMEM_OK;
}

static devmem_status start_policy(struct dm_buffer *buffer, unsigned flags)
{
    const devmem_status status = flags & policy->flag ? policy->start(buffer) : DEVMEM_OK;
    buffer->policy = buffer->policy_state ? policy : NULL;
    return status;
}

static void announce(struct dm_buffer *buffer)
{
    dm_log(DEVMEM_LOG_INFO, "%s %s %s", buffer->foreign ? "wrapped" : "created",
           dm_buffer_describe(buffer).text,
           buffer->device_only
               ? dm_phrase("on device %d", dm_view_of(buffer).buffer->first_mapping.device->id).text
               : dm_phrase("at %p", (void *)buffer->host).text);
    if (dm_tracing()) {
        dm_trace_buffer("create", buffer);
    }
}

devmem_buffer *dm_buffer_publish(struct dm_buffer *buffer)
{
    announce(buffer);
    dm_index_add(buffer);
    return dm_handle_publish(&buffer->slot);
}

static struct dm_mapping *make_device_only(struct dm_buffer *buffer, struct dm_device *device,
                                           void *address)
{
    struct dm_mapping *mapping = dm_mapping_add(buffer, device);
    buffer->device_only = true;
    mapping->storage = DM_DEVICE_ONLY;
    mapping->address = address;
    mapping->window.end = buffer->size;
    return mapping;
}

static devmem_status give_device_bytes(struct dm_buffer *buffer, struct dm_device *device)
{
    struct dm_block *block = NULL;
    const devmem_status status =
        buffer->size > 0 ? dm_pool_allocate(device, buffer->size, &block) : DEVMEM_OK;
    if (status == DEVMEM_OK) {
        make_device_only(buffer, device, block ? (void *)block->address : NULL)->block = block;
    }
    if (block && dm_tracing()) {
        dm_trace_map(&buffer->first_mapping);
    }
    return status;
}

devmem_status dm_buffer_make(struct dm_device *device, size_t size, size_t element_size,
                             unsigned flags, struct dm_buffer **out)
{
    devmem_status status = allocate(size, element_size, out);
    if (status != DEVMEM_OK) {
        return status;
    }
    struct dm_buffer *buffer = *out;
    status = device && !(flags & DEVMEM_MANAGED)
                 ? give_device_bytes(buffer, device)
                 : dm_host_bytes_allocate(size, flags, device, &buffer->memory, &buffer->host);
    if (status == DEVMEM_OK) {
        status = start_policy(buffer, flags);
    }
    if (status != DEVMEM_OK) {
        dm_buffer_let_go(buffer, DM_USE_PLAIN);
    }
    return status;
}

devmem_status dm_buffer_wrap(const struct dm_foreign_memory *memory, size_t count,
                             size_t element_size, unsigned flags, devmem_buffer **out)
{
    struct dm_device *device = NULL;
    struct dm_buffer *buffer = NULL;
    size_t size = 0;
    devmem_status status =
        dm_check_new_buffer(count, element_size, flags,
                            memory->place == DEVMEM_PLACE_HOST ? host_flags() : 0, out, &size);
    if (status == DEVMEM_OK) {
        status = dm_place_get(memory->place, &device);
    }
    if (status == DEVMEM_OK) {
        status = dm_check_memory(memory->address, size, device ? "address" : "host");
    }
    if (status == DEVMEM_OK) {
        status = allocate(size, element_size, &buffer);
    }
    if (status == DEVMEM_OK) {
        buffer->foreign = true;
        buffer->read_only = memory->read_only;
        buffer->is_private = memory->is_private;
        if (device) {
            make_device_only(buffer, device, (void *)memory->address);
        } else {
            buffer->host = (unsigned char *)memory->address;
        }
        if (flags & DEVMEM_PINNED) {
            buffer->memory = dm_host_bytes_pin(buffer->host, size, memory->read_only);
        }
        status = start_policy(buffer, flags);
        if (status == DEVMEM_OK) {
            buffer->imported = memory->deleter != NULL;
            buffer->release = memory->deleter;
            buffer->context = memory->context;
            if (memory->mapped_on) {
                dm_window_borrow(dm_mapping_add(buffer, memory->mapped_on));
            }
            *out = dm_buffer_publish(buffer);
        } else {
            dm_buffer_let_go(buffer, DM_USE_PLAIN);
        }
    }
    return status;
}

static devmem_status wrap(const char *function, struct dm_foreign_memory memory, size_t count,
                          size_t element_size, unsigned flags, devmem_buffer **out)
{
    dm_call_begin(function);
    return dm_call_end(dm_buffer_wrap(&memory, count, element_size, flags, out));
}

devmem_status devmem_buffer_wrap(void *host, size_t count, size_t element_size, unsigned flags,
                                 devmem_buffer **out)
{
    const struct dm_foreign_memory memory = {.place = DEVMEM_PLACE_HOST, .address = host};
    return wrap(__func__, memory, count, element_size, flags, out);
}

devmem_status devmem_buffer_wrap_const(const void *host, size_t count, size_t element_size,
                                       unsigned flags, devmem_buffer **out)
{
    const struct dm_foreign_memory memory = {
        .place = DEVMEM_PLACE_HOST, .address = host, .read_only = true};
    return wrap(__func__, memory, count, element_size, flags, out);
}

devmem_status devmem_buffer_adopt(int device, void *address, size_t count, size_t element_size,
                                  unsigned flags, devmem_buffer **out)
{
    if (device == DEVMEM_PLACE_HOST && out) {
        *out = NULL;
        dm_call_begin(__func__);
        return dm_call_end(dm_fail(DEVMEM_ERR_ARGUMENT,
                                   "the host is no device; use devmem_buffer_wrap for its memory"));
    }
    const struct dm_foreign_memory memory = {.place = device, .address = address};
    return wrap(__func__, memory, count, element_size, flags, out);
}

static devmem_status slice(const devmem_buffer *handle, size_t offset, size_t bytes,
                           devmem_buffer **out)
{
    if (!out) {
        return dm_fail_null("out");
    }
    *out = NULL;
    struct dm_view view;
    devmem_status status = dm_view_use(handle, DM_USE_HOLD, &view);
    if (status != DEVMEM_OK) {
        return status;
    }
    struct dm_buffer *parent = view.buffer;
    struct dm_buffer *buffer = NULL;
    const bool whole_elements = offset % view.element_size == 0 && bytes % view.element_size == 0;
    status = dm_view_check_range(&view, offset, bytes);
    if (status == DEVMEM_OK) {
        status = allocate(bytes, whole_elements ? view.element_size : 1, &buffer);
    }
    if (status != DEVMEM_OK) {
        dm_buffer_let_go(parent, DM_USE_HOLD);
        return status;
    }
    buffer->parent = parent;
    buffer->origin = view.origin + offset;
    buffer->host = parent->host ? parent->host + buffer->origin : NULL;
    buffer->read_only = parent->read_only;
    buffer->device_only = parent->device_only;
    *out = dm_buffer_publish(buffer);
    return DEVMEM_OK;
}

devmem_status devmem_buffer_slice(devmem_buffer *parent, size_t offset, size_t bytes,
                                  devmem_buffer **out)
{
    dm_call_begin(__func__);
    return dm_buffer_call_end(parent, slice(parent, offset, bytes, out));
}
