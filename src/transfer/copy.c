/* Copies, reads, writes and fills of one range, and new buffers made by copying. */
#include <devmem/copy.h>

#include "base/log.h"
#include "buffer/creation.h"
#include "transfer/endpoint.h"

devmem_status devmem_copy(devmem_buffer *dst, int dst_place, size_t dst_offset, devmem_buffer *src,
                          int src_place, size_t src_offset, size_t bytes)
{
    dm_call_begin(__func__);
    struct dm_endpoint target = {.handle = dst, .place = dst_place, .is_written = true};
    struct dm_endpoint source = {.handle = src, .place = src_place};
    struct dm_address to = {0};
    struct dm_address from = {0};
    devmem_status status = dm_endpoints_open(&target, &source);
    if (status == DEVMEM_OK) {
        status = dm_endpoint_claim(&target, dst_offset, bytes, &to);
    }
    if (status == DEVMEM_OK) {
        status = dm_endpoint_claim(&source, src_offset, bytes, &from);
    }
    if (status == DEVMEM_OK) {
        status = dm_endpoints_prepare(&target, &to, &source, &from);
    }
    if (status == DEVMEM_OK) {
        dm_log(DEVMEM_LOG_INFO, "copy: %zu bytes from %s to %s", bytes,
               dm_endpoint_describe(&source).text, dm_endpoint_describe(&target).text);
        status = dm_move_traced(to, dm_spot_in(&target.view, dst_offset), from,
                                dm_spot_in(&source.view, src_offset), bytes);
    }
    return dm_call_end(dm_endpoints_close(&target, &source, status));
}

enum operation {
    READ,
    WRITE,
    FILL
};

/* `memory` is the caller's: `memory_size` bytes to read into, to write, or to repeat. */
static devmem_status operate(const char *function, enum operation operation, devmem_buffer *handle,
                             int place, size_t offset, size_t bytes, const void *memory,
                             size_t memory_size)
{
    static const char *const names[][2] = {
        [READ] = {"read", "dst"}, [WRITE] = {"write", "src"}, [FILL] = {"fill", "pattern"}};
    dm_call_begin(function);
    struct dm_endpoint end = {.handle = handle, .place = place, .is_written = operation != READ};
    struct dm_address address = {0};
    devmem_status status = dm_endpoints_open(&end, NULL);
    if (status == DEVMEM_OK) {
        status = dm_endpoint_claim(&end, offset, bytes, &address);
    }
    if (status == DEVMEM_OK) {
        status = dm_check_memory(memory, memory_size, names[operation][1]);
    }
    if (status == DEVMEM_OK && operation == FILL && (memory_size == 0 || bytes % memory_size)) {
        status = dm_fail(DEVMEM_ERR_ARGUMENT, "%zu bytes are no whole number of %zu-byte patterns",
                         bytes, memory_size);
    }
    if (status == DEVMEM_OK) {
        status = dm_endpoint_prepare(&end, &address);
    }
    if (status == DEVMEM_OK) {
        dm_log(DEVMEM_LOG_INFO, "%s: %zu bytes at offset %zu of %s", names[operation][0], bytes,
               offset, dm_endpoint_describe(&end).text);
        const uint64_t start = dm_trace_begin();
        status = operation == FILL    ? dm_fill(address, bytes, memory, memory_size)
                 : operation == WRITE ? dm_move(address, dm_on_host(memory), bytes)
                                      : dm_move(dm_on_host(memory), address, bytes);
        if (start && status == DEVMEM_OK) {
            const struct dm_address host = dm_on_host(operation == FILL ? NULL : memory);
            const struct dm_spot spot = dm_spot_in(&end.view, offset);
            dm_trace_copy(start, &(struct dm_traced_copy){operation == READ ? host : address,
                                                          operation == READ ? address : host, spot,
                                                          spot, bytes, 0, false});
        }
    }
    return dm_call_end(dm_endpoints_close(&end, NULL, status));
}

devmem_status devmem_write(devmem_buffer *buffer, int place, size_t offset, size_t bytes,
                           const void *src)
{
    return operate(__func__, WRITE, buffer, place, offset, bytes, src, bytes);
}

devmem_status devmem_read(devmem_buffer *buffer, int place, size_t offset, size_t bytes, void *dst)
{
    return operate(__func__, READ, buffer, place, offset, bytes, dst, bytes);
}

devmem_status devmem_fill(devmem_buffer *buffer, int place, size_t offset, size_t bytes,
                          const void *pattern, size_t pattern_size)
{
    return operate(__func__, FILL, buffer, place, offset, bytes, pattern, pattern_size);
}

static devmem_status create_copy(struct dm_device *device, struct dm_address from,
                                 struct dm_spot source, size_t size, size_t element_size,
                                 unsigned flags, devmem_buffer **out)
{
    struct dm_buffer *buffer = NULL;
    devmem_status status =
        dm_buffer_make(device, size, element_size, flags | DEVMEM_UNINITIALIZED, &buffer);
    if (status != DEVMEM_OK) {
        return status;
    }
    status =
        dm_move_traced(device && buffer->device_only ? dm_on_device(buffer->first_mapping.device,
                                                                    buffer->first_mapping.address)
                                                     : dm_on_host(buffer->host),
                       (struct dm_spot){buffer, 0}, from, source, size);
    if (status == DEVMEM_OK) {
        *out = dm_buffer_publish(buffer);
    } else {
        dm_buffer_let_go(buffer, DM_USE_OWNER);
    }
    return status;
}

devmem_status devmem_buffer_create_from(int place, const void *data, size_t count,
                                        size_t element_size, unsigned flags, devmem_buffer **out)
{
    dm_call_begin(__func__);
    struct dm_device *device = NULL;
    size_t size = 0;
    devmem_status status =
        dm_check_new_buffer(count, element_size, flags, dm_flags_at(place, flags), out, &size);
    if (status == DEVMEM_OK) {
        status = dm_check_memory(data, size, "data");
    }
    if (status == DEVMEM_OK) {
        status = dm_home_for(place, flags, &device);
    }
    if (status == DEVMEM_OK) {
        status = create_copy(device, dm_on_host(data), (struct dm_spot){0}, size, element_size,
                             flags, out);
    }
    return dm_call_end(status);
}

devmem_status devmem_buffer_clone(int place, devmem_buffer *source, int source_place,
                                  unsigned flags, devmem_buffer **out)
{
    dm_call_begin(__func__);
    struct dm_device *device = NULL;
    struct dm_endpoint end = {.handle = source, .place = source_place};
    struct dm_address from = {0};
    size_t unused = 0;
    devmem_status status =
        dm_check_new_buffer(0, 1, flags, dm_flags_at(place, flags), out, &unused);
    if (status == DEVMEM_OK) {
        status = dm_home_for(place, flags, &device);
    }
    if (status == DEVMEM_OK) {
        status = dm_endpoints_open(&end, NULL);
    }
    if (status == DEVMEM_OK) {
        status = dm_endpoint_locate(&end, 0, end.view.size, &from);
    }
    if (status == DEVMEM_OK) {
        status = create_copy(device, from, dm_spot_in(&end.view, 0), end.view.size,
                             end.view.element_size, flags, out);
    }
    return dm_call_end(dm_endpoints_close(&end, NULL, status));
}
