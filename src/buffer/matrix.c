#include "buffer/matrix.h"

#include "buffer/policy.h"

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

static struct dm_phrase direction_name(devmem_direction direction)
{
    static const char *const names[] = {"to", "from", "tofrom", "alloc", "release", "delete"};
    return direction >= DEVMEM_TO && direction <= DEVMEM_DELETE
               ? dm_phrase("%s", names[direction - DEVMEM_TO])
               : dm_phrase("%d", (int)direction);
}

struct dm_phrase dm_request_describe(const struct dm_request *request)
{
    return dm_phrase("%s %s", actions[request->action].name,
                     direction_name(request->direction).text);
}

devmem_status dm_check_direction(enum dm_action action, devmem_direction direction)
{
    if ((unsigned)direction > DEVMEM_DELETE || !(actions[action].directions & BIT(direction))) {
        return dm_fail(DEVMEM_ERR_DIRECTION, "%s takes the direction %s, not %s",
                       actions[action].name, actions[action].accepted,
                       direction_name(direction).text);
    }
    return DEVMEM_OK;
}

static devmem_status check_enter(const struct dm_mapping *mapping, const struct dm_view *view,
                                 struct dm_request *request)
{
    if (!request->has_range) {
        request->bytes = view->size;
    }
    const devmem_status status = dm_view_check_range(view, request->offset, request->bytes);
    if (status != DEVMEM_OK) {
        return status;
    }
    if (dm_mapping_is_mapped(mapping)) {
        return dm_fail(DEVMEM_ERR_ALREADY_MAPPED,
                       "it is already mapped on device %d%s; use devmem_update to send new "
                       "contents, or devmem_exit first",
                       mapping->device->id,
                       view->size < view->buffer->size ? ", where all slices share one mapping"
                                                       : "");
    }
    if (request->onto && request->onto->size < request->bytes) {
        return dm_fail(DEVMEM_ERR_RANGE, "the storage has only %zu bytes", request->onto->size);
    }
    return DEVMEM_OK;
}

static devmem_status check_update(const struct dm_mapping *mapping, const struct dm_view *view,
                                  struct dm_request *request)
{
    /* An update through a slice that lies outside the window must not pass for one that worked. */
    if (!request->has_range && request->bytes == 0 && dm_mapping_bytes(mapping) > 0) {
        request->offset = 0;
        request->bytes = view->size;
    }
    return dm_mapping_check_range(mapping, view, request->offset, request->bytes);
}

static devmem_status check_exit(const struct dm_mapping *mapping, const struct dm_request *request)
{
    if (request->bytes != dm_mapping_bytes(mapping)) {
        return dm_fail(DEVMEM_ERR_RANGE,
                       "it covers only %zu of the %zu bytes that are mapped on device %d, and an "
                       "exit takes them all; exit through the parent",
                       request->bytes, dm_mapping_bytes(mapping), mapping->device->id);
    }
    const unsigned exports = mapping->exports;
    if (exports > 0) {
        return dm_fail(DEVMEM_ERR_BUSY,
                       "%u exported tensor(s) still use its bytes on device %d; delete them first, "
                       "or download with devmem_update",
                       exports, mapping->device->id);
    }
    return DEVMEM_OK;
}

devmem_status dm_check_request(const struct dm_locked_mapping *locked, struct dm_request *request)
{
    const struct dm_view *view = &locked->view;
    const struct dm_mapping *mapping = locked->mapping;
    if (view->buffer->policy) {
        return dm_fail_has_policy(view->buffer);
    }
    if (view->buffer->device_only) {
        return dm_fail_device_only();
    }
    if (mapping && mapping->borrows && request->action != DM_UPDATE) {
        return dm_fail(DEVMEM_ERR_UNSUPPORTED,
                       "it borrows its mapping on device %d, so it cannot be entered or exited "
                       "there; use devmem_map, devmem_unmap or a directive",
                       mapping->device->id);
    }
    if (request->action == DM_ENTER) {
        return check_enter(mapping, view, request);
    }
    if (!dm_mapping_is_mapped(mapping)) {
        return dm_fail_not_mapped(view, locked->device);
    }
    if (view->buffer->read_only &&
        (request->direction == DEVMEM_FROM || request->direction == DEVMEM_TOFROM)) {
        return dm_fail(DEVMEM_ERR_DIRECTION,
                       "it is read-only, so nothing can be downloaded into it; exit with release");
    }
    if (!request->has_range) {
        dm_mapping_clip(mapping, view, &request->offset, &request->bytes);
    }
    return request->action == DM_EXIT ? check_exit(mapping, request)
                                      : check_update(mapping, view, request);
}
