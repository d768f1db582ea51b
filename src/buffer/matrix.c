/* Enter, update and exit: everything that is checked before a directive may run. */
#include "base/log.h"
#include "buffer/mapping.h"

struct request {
    enum dm_action action;
    devmem_direction direction;
    bool has_range;
    size_t offset, bytes;
};

#define BIT(direction) (1U << (direction))

static const struct {
    const char *name;
    unsigned directions;
    const char *accepted;
} actions[DM_ACTIONS] = {
    [DM_ENTER] = {"enter", BIT(DEVMEM_TO) | BIT(DEVMEM_TOFROM) | BIT(DEVMEM_ALLOC),
                  "to, tofrom or alloc"},
    [DM_UPDATE] = {"update", BIT(DEVMEM_TO) | BIT(DEVMEM_FROM), "to or from"},
    [DM_EXIT] = {"exit",
                 BIT(DEVMEM_FROM) | BIT(DEVMEM_TOFROM) | BIT(DEVMEM_RELEASE) | BIT(DEVMEM_DELETE),
                 "from, tofrom, release or delete"},
};

DM_COLD static struct dm_phrase direction_name(devmem_direction direction)
{
    static const char *const names[] = {"to", "from", "tofrom", "alloc", "release", "delete"};
    return direction >= DEVMEM_TO && direction <= DEVMEM_DELETE
               ? dm_phrase("%s", names[direction - DEVMEM_TO])
               : dm_phrase("%d", (int)direction);
}

static inline enum dm_way way_of(devmem_direction update)
{
    return update == DEVMEM_TO ? DM_UPLOAD : DM_DOWNLOAD;
}

DM_INLINE devmem_status check_direction(const struct request *request)
{
    if ((unsigned)request->direction > DEVMEM_DELETE ||
        !(actions[request->action].directions & BIT(request->direction))) {
        return dm_fail(DEVMEM_ERR_DIRECTION, "%s takes the direction %s, not %s",
                       actions[request->action].name, actions[request->action].accepted,
                       direction_name(request->direction).text);
    }
    return DEVMEM_OK;
}

DM_INLINE devmem_status check_inside_buffer(const struct dm_buffer *buffer,
                                            const struct request *request)
{
    if (request->offset > buffer->size || request->bytes > buffer->size - request->offset) {
        return dm_fail(DEVMEM_ERR_RANGE,
                       "%zu bytes at offset %zu reach past its end; a range is an offset and a "
                       "length, both in bytes",
                       request->bytes, request->offset);
    }
    return DEVMEM_OK;
}

DM_INLINE devmem_status enter(const struct dm_call *call, struct dm_mapping *mapping,
                              struct request *request)
{
    if (!request->has_range) {
        request->bytes = mapping->buffer->size;
    }
    const devmem_status status = check_inside_buffer(mapping->buffer, request);
    if (status != DEVMEM_OK) {
        return status;
    }
    if (mapping->mapped) {
        return dm_fail(DEVMEM_ERR_ALREADY_MAPPED,
                       "it is already mapped on device %d; use devmem_update to send new contents, "
                       "or devmem_exit first",
                       mapping->device->id);
    }
    return dm_mapping_enter(call, mapping, request->direction, request->offset, request->bytes);
}

DM_INLINE devmem_status update_or_exit(const struct dm_call *call, struct dm_mapping *mapping,
                                       struct request *request)
{
    if (mapping->buffer->read_only &&
        (request->direction == DEVMEM_FROM || request->direction == DEVMEM_TOFROM)) {
        return dm_fail(DEVMEM_ERR_DIRECTION,
                       "it is read-only, so nothing can be downloaded into it; exit with release");
    }
    if (!mapping->mapped) {
        return dm_fail_not_mapped(mapping->device);
    }
    const size_t first = dm_mapping_offset(mapping);
    const size_t bytes = dm_mapping_bytes(mapping);
    if (request->has_range) {
        const devmem_status status = check_inside_buffer(mapping->buffer, request);
        if (status != DEVMEM_OK) {
            return status;
        }
        if (request->bytes > 0 &&
            (request->offset < first || request->offset + request->bytes > first + bytes)) {
            return dm_fail(DEVMEM_ERR_RANGE,
                           "%zu bytes at offset %zu are not inside its window on device %d, which "
                           "is %zu bytes at offset %zu; enter a larger range",
                           request->bytes, request->offset, mapping->device->id, bytes, first);
        }
    } else {
        request->offset = first;
        request->bytes = bytes;
    }
    if (request->action == DM_EXIT) {
        return dm_mapping_exit(call, mapping, request->direction);
    }
    if (request->bytes == 0) {
        return DEVMEM_OK;
    }
    return dm_mapping_copy(call, mapping, way_of(request->direction),
                           (unsigned char *)mapping->window.start + (request->offset - first),
                           request->bytes);
}

/* Inlined into each caller, which then keeps only its own action's checks. */
DM_INLINE devmem_status perform(const char *function, devmem_buffer *handle, int id,
                                struct request request)
{
    struct dm_call *call = dm_call_begin(function);
    struct dm_device *device = NULL;
    struct dm_mapping *mapping = NULL;
    devmem_status status = check_direction(&request);
    if (status == DEVMEM_OK) {
        status = dm_device_get(call, id, &device);
    }
    if (status == DEVMEM_OK) {
        status = dm_mapping_lock(call, handle, device, request.action == DM_ENTER, &mapping);
    }
    if (status == DEVMEM_OK && !mapping) {
        status = dm_fail_not_mapped(device);
    }
    if (status == DEVMEM_OK) {
        status = request.action == DM_ENTER ? enter(call, mapping, &request)
                                            : update_or_exit(call, mapping, &request);
        if (status == DEVMEM_OK) {
            dm_log(DEVMEM_LOG_INFO, "%s %s: %s, device %d, %zu bytes at offset %zu",
                   actions[request.action].name, direction_name(request.direction).text,
                   dm_buffer_describe(mapping->buffer).text, id, request.bytes, request.offset);
        }
        dm_unlock(&mapping->lock);
    }
    return dm_buffer_call_end(call, handle, status);
}

devmem_status devmem_enter(devmem_buffer *buffer, int device, devmem_direction direction)
{
    return perform(__func__, buffer, device, (struct request){DM_ENTER, direction, false, 0, 0});
}

devmem_status devmem_enter_range(devmem_buffer *buffer, int device, devmem_direction direction,
                                 size_t offset, size_t bytes)
{
    return perform(__func__, buffer, device,
                   (struct request){DM_ENTER, direction, true, offset, bytes});
}

/*
 * The usual update: of a pool block, on the buffer's first device, with nothing to log or refuse.
 * A small one costs the runtime so little that the general path's frame alone would show.
 */
DM_INLINE bool update_plainly(const devmem_buffer *handle, int id, devmem_direction direction,
                              bool has_range, size_t offset, size_t bytes)
{
    struct dm_call *call = dm_call_try_begin();
    if (!call) {
        return false;
    }
    const bool plain = (direction == DEVMEM_TO || direction == DEVMEM_FROM) &&
                       dm_registry_is_running() && !dm_log_wants(DEVMEM_LOG_INFO);
    struct dm_mapping *mapping = dm_likely(plain) ? dm_mapping_lock_first(handle, id) : NULL;
    bool done = false;
    if (dm_likely(mapping)) {
        const size_t window = dm_mapping_bytes(mapping);
        const size_t skip = has_range ? offset - dm_mapping_offset(mapping) : 0;
        done = mapping->block && !mapping->device->directives_may_be_skipped &&
               (direction == DEVMEM_TO || !mapping->buffer->read_only) &&
               (!has_range || (skip < window && bytes > 0 && bytes <= window - skip));
        if (dm_likely(done)) {
            dm_mapping_copy(call, mapping, way_of(direction),
                            (unsigned char *)mapping->window.start + skip,
                            has_range ? bytes : window);
        }
        dm_unlock(&mapping->lock);
    }
    dm_call_end_quietly(call);
    return done;
}

__attribute__((noinline)) static devmem_status update(const char *function, devmem_buffer *handle,
                                                      int id, devmem_direction direction,
                                                      const size_t *range)
{
    return perform(function, handle, id,
                   (struct request){DM_UPDATE, direction, range != NULL, range ? range[0] : 0,
                                    range ? range[1] : 0});
}

devmem_status devmem_update(devmem_buffer *buffer, int device, devmem_direction direction)
{
    return update_plainly(buffer, device, direction, false, 0, 0)
               ? DEVMEM_OK
               : update(__func__, buffer, device, direction, NULL);
}

devmem_status devmem_update_range(devmem_buffer *buffer, int device, devmem_direction direction,
                                  size_t offset, size_t bytes)
{
    return update_plainly(buffer, device, direction, true, offset, bytes)
               ? DEVMEM_OK
               : update(__func__, buffer, device, direction, (const size_t[]){offset, bytes});
}

devmem_status devmem_exit(devmem_buffer *buffer, int device, devmem_direction direction)
{
    return perform(__func__, buffer, device, (struct request){DM_EXIT, direction, false, 0, 0});
}
