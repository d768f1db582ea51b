/* devmem_map(), devmem_sync() and devmem_unmap(). */
#include "transfer/by_address.h"

#include "base/log.h"
#include "buffer/creation.h"
#include "buffer/matrix.h"
#include "memory/room.h"

#include <devmem/map.h>

struct call {
    enum dm_action action;
    devmem_direction direction;
    struct dm_span span;
};

static devmem_status run(void *argument)
{
    struct call *call = argument;
    struct dm_span *span = &call->span;
    span->is_copied = dm_direction_copies(call->direction);
    if (call->action == DM_ENTER) {
        return dm_span_map(span);
    }
    devmem_status status = dm_span_locate(span);
    if (status != DEVMEM_OK || call->action == DM_UPDATE) {
        return status == DEVMEM_OK ? dm_span_sync(span, call->direction, NULL, 0) : status;
    }
    struct dm_unmap unmap = {&span, 1, call->direction == DEVMEM_DELETE, NULL};
    status = dm_unmap_prepare(&unmap);
    if (status == DEVMEM_OK) {
        status = dm_unmap_run(&unmap);
    }
    dm_unmap_discard(&unmap);
    return status;
}

static devmem_status perform(const char *function, enum dm_action action, const void *host,
                             size_t bytes, int id, devmem_direction direction)
{
    dm_call_begin(function);
    struct call call = {action, direction, {.host = (unsigned char *)host, .bytes = bytes}};
    devmem_status status = dm_span_check_call(action, direction, id, &call.span.device);
    if (status == DEVMEM_OK) {
        status = dm_check_memory(host, bytes, "host");
    }
    if (status == DEVMEM_OK && call.span.device && bytes > 0) {
        DM_WITH_ROOM(status, dm_counted_run(call.span.device, run, &call));
    }
    if (status == DEVMEM_OK) {
        dm_log(DEVMEM_LOG_INFO, "%s: %zu bytes at %p, device %d",
               dm_request_describe(&(struct dm_request){.action = action, .direction = direction})
                   .text,
               bytes, host, id);
    }
    return dm_call_end(status);
}

devmem_status devmem_map(const void *host, size_t bytes, int device, devmem_direction direction)
{
    return perform(__func__, DM_ENTER, host, bytes, device, direction);
}

devmem_status devmem_sync(void *host, size_t bytes, int device, devmem_direction direction)
{
    return perform(__func__, DM_UPDATE, host, bytes, device, direction);
}

devmem_status devmem_unmap(void *host, size_t bytes, int device, devmem_direction direction)
{
    return perform(__func__, DM_EXIT, host, bytes, device, direction);
}
