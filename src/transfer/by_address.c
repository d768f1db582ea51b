/* Mapping, syncing and unmapping one range by its address. */
#include "transfer/by_address.h"

#include "base/log.h"
#include "base/object_file.h"
#include "base/trace_sites.h"
#include "buffer/borrowing.h"
#include "buffer/creation.h"
#include "buffer/matrix.h"
#include "buffer/overlaps.h"
#include "buffer/trace.h"
#include "devices/emulation.h"
#include "devices/loss.h"
#include "devices/plugin_link.h"
#include "devices/runtime.h"
#include "memory/loans.h"
#include "memory/pinned.h"
#include "memory/room.h"
#include "transfer/copy.h"

#include <devmem/map.h>

devmem_status dm_span_check_call(enum dm_action action, devmem_direction direction, int id,
                                 struct dm_device **out)
{
    struct dm_device *device = NULL;
    devmem_status status = dm_check_direction(action, direction);
    if (status == DEVMEM_OK) {
        status = dm_call_is_nested() ? dm_fail_nested() : dm_device_get(id, &device);
    }
    if (status == DEVMEM_OK) {
        status = dm_device_check_not_lost(device);
    }
    *out = status == DEVMEM_OK && device->own_memory ? device : NULL;
    return status;
}

/* The events are those of a directive, since a directive may make the same mapping's other ones. */
static void trace(const char *name, const struct dm_span *span, uint64_t start)
{
    if (dm_tracing()) {
        dm_trace_file_write(&(struct dm_trace_event){
            .name = name,
            .start = start,
            .end = start ? dm_trace_now() : 0,
            .device = span->device->id,
            .call = dm_this_call.function,
            .buffer = (uintptr_t)span->host,
            .address = start ? (uintptr_t)dm_counted_translate(span->device, span->host) : 0,
            .hash = start ? dm_trace_hash(span->host, span->bytes) : 0,
            .bytes = span->bytes,
            .site = dm_trace_caller(),
            .directive = true,
            .borrowed = !start});
    }
}

static enum dm_presence look_up(struct dm_span *span)
{
    return dm_look_up_range(span->device, span->host, span->bytes, &span->address);
}

static devmem_status fail_overlap(const struct dm_span *span)
{
    return dm_fail(
        DEVMEM_ERR_OVERLAP,
        "some of the %zu bytes at %p are mapped on device %d, but they are not all in one "
        "mapping, and a mapping cannot grow; map the whole range first, or only the rest",
        span->bytes, (void *)span->host, span->device->id);
}

/* The driver refuses a range that is partly pinned, and only devmem's own copies go round that. */
static bool suits_directive(const struct dm_span *span)
{
    return !dm_crosses_pinned_edge(span->host, span->bytes);
}

/* Only the GPU plugin can tell of a directive's failed copy. Without it the runtime exits. */
static devmem_status enter(const struct dm_span *span, bool uploads)
{
    devmem_status status = DEVMEM_OK;
    dm_directive_failure = &status;
    const bool is_whole = dm_counted_enter(span->device, span->host, span->bytes, uploads);
    dm_directive_failure = NULL;
    if (is_whole && status != DEVMEM_OK) {
        dm_counted_exit(span->device, span->host, span->bytes, DEVMEM_RELEASE);
    }
    return is_whole ? status : fail_overlap(span);
}

static devmem_status make_mapping(struct dm_span span, bool uploads)
{
    struct dm_offer offer;
    devmem_status status = dm_offer_begin(span.device, span.bytes, &offer);
    if (status != DEVMEM_OK) {
        return status;
    }
    const bool is_checked = dm_is_checked(span.device->id);
    const bool copies_later = uploads && !suits_directive(&span);
    const uint64_t start = dm_trace_begin();
    if (is_checked) {
        dm_emulator.expect(span.host, span.bytes, NULL);
    }
    status = enter(&span, uploads && !copies_later);
    if (is_checked) {
        dm_emulator.expect(NULL, 0, NULL);
    }
    dm_offer_end(&offer);
    if (status != DEVMEM_OK) {
        return status;
    }
    trace("map", &span, 0);
    if (copies_later) {
        look_up(&span);
        status = dm_span_sync(&span, DEVMEM_TO);
    } else if (uploads) {
        dm_device_count_copy(span.device, DM_UPLOAD, span.bytes);
        trace("upload", &span, start);
    }
    if (status != DEVMEM_OK) {
        dm_span_unmap(&span, DEVMEM_RELEASE);
    }
    return status;
}

devmem_status dm_span_map(const struct dm_span *span, bool uploads)
{
    struct dm_span found = *span;
    const enum dm_presence presence = look_up(&found);
    return presence == DM_ABSENT   ? make_mapping(found, uploads)
           : presence == DM_INSIDE ? enter(span, uploads)
                                   : fail_overlap(span);
}

devmem_status dm_span_locate(struct dm_span *span)
{
    const devmem_status status = dm_await_range(span->device, span->host, span->bytes);
    return status == DEVMEM_OK
               ? dm_check_presence(look_up(span), span->device, span->host, span->bytes)
               : status;
}

devmem_status dm_span_sync(const struct dm_span *span, devmem_direction direction)
{
    const bool uploads = direction == DEVMEM_TO;
    const struct dm_position here = {.address = dm_on_host(span->host)};
    const struct dm_position there = {.address = dm_on_device(span->device, span->address)};
    struct dm_copy copy = {
        .to = uploads ? there : here, .from = uploads ? here : there, .bytes = span->bytes};
    const uint64_t start = dm_trace_begin();
    devmem_status status =
        dm_counted_find_attached(there.address, span->host, span->bytes, &copy.attached);
    if (status == DEVMEM_OK) {
        status = dm_copy_now(&copy);
    }
    if (status == DEVMEM_OK) {
        trace(uploads ? "upload" : "download", span, start);
    }
    return status;
}

/* libgomp 12 leaves the wrong words out of a download that does not begin with its mapping. */
static devmem_status check_download(const struct dm_span *span)
{
    struct dm_device *device = span->device;
    const char *obstacle = suits_directive(span) ? NULL : "cross the edge of pinned memory";
    if (device->can_ask_for_attached && dm_may_have_attached(device, span->host) &&
        !dm_counted_begins_at(device, span->host, span->host, span->bytes)) {
        obstacle = "begin in the middle of a mapping that has had attached pointers";
    }
    return obstacle ? dm_fail(DEVMEM_ERR_UNSUPPORTED,
                              "the %zu bytes at %p %s, so the runtime cannot download them; use "
                              "devmem_sync, and then unmap with DEVMEM_RELEASE",
                              span->bytes, (void *)span->host, obstacle)
                    : DEVMEM_OK;
}

devmem_status dm_span_check_unmap(const struct dm_span *span, devmem_direction direction)
{
    if (direction == DEVMEM_DELETE && dm_is_in_window(span->device, (uintptr_t)span->host)) {
        return dm_fail(
            DEVMEM_ERR_UNSUPPORTED,
            "the bytes at %p are in a buffer's window on device %d, which only devmem_exit ends",
            (void *)span->host, span->device->id);
    }
    return dm_direction_copies(direction) ? check_download(span) : DEVMEM_OK;
}

devmem_status dm_span_unmap(const struct dm_span *span, devmem_direction direction)
{
    struct dm_device *device = span->device;
    devmem_status status = DEVMEM_OK;
    const uint64_t start = dm_trace_begin();
    dm_directive_failure = &status;
    dm_counted_exit(device, span->host, span->bytes, direction);
    dm_directive_failure = NULL;
    if (dm_runtime_is_present(device, span->host)) {
        return direction == DEVMEM_DELETE && dm_is_declared_target(span->host, span->bytes)
                   ? dm_fail(DEVMEM_ERR_UNSUPPORTED,
                             "the bytes at %p are in a `declare target` variable, which stays on "
                             "device %d",
                             (void *)span->host, device->id)
                   : status;
    }
    if (dm_direction_copies(direction) && status == DEVMEM_OK) {
        dm_device_count_copy(device, DM_DOWNLOAD, span->bytes);
        trace("download", span, start);
    }
    trace("unmap", span, 0);
    struct dm_pool *pool = dm_pool_of(device); /* NULL if only directives have used the device */
    if (pool) {
        dm_pool_shed_excess(pool);
    }
    return status;
}

/* ---- The calls ---- */

struct call {
    enum dm_action action;
    devmem_direction direction;
    struct dm_span span;
};

static devmem_status run(void *argument)
{
    struct call *call = argument;
    if (call->action == DM_ENTER) {
        return dm_span_map(&call->span, dm_direction_copies(call->direction));
    }
    devmem_status status = dm_span_locate(&call->span);
    if (status != DEVMEM_OK || call->action == DM_UPDATE) {
        return status == DEVMEM_OK ? dm_span_sync(&call->span, call->direction) : status;
    }
    status = dm_span_check_unmap(&call->span, call->direction);
    return status == DEVMEM_OK ? dm_span_unmap(&call->span, call->direction) : status;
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
        DM_WITH_ROOM(status, dm_counted_run(run, &call));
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
