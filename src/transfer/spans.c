/* Mapping, finding and syncing one range by its address. */
#include "base/trace_sites.h"
#include "buffer/borrowing.h"
#include "buffer/matrix.h"
#include "buffer/pending.h"
#include "buffer/trace.h"
#include "devices/attachment_records.h"
#include "devices/emulation.h"
#include "devices/loss.h"
#include "devices/plugin_link.h"
#include "devices/runtime.h"
#include "memory/loans.h"
#include "memory/pinned.h"
#include "transfer/by_address.h"
#include "transfer/copy.h"

/* As with a directive, the number of OpenMP's initial device means the host. */
static devmem_status get_device(int id, struct dm_device **out)
{
    struct dm_error earlier;
    dm_error_save_to(&earlier);
    const devmem_status status = dm_device_get(id, out);
    if (status == DEVMEM_ERR_NO_DEVICE && dm_runtime_is_host(id)) {
        dm_error_restore(&earlier);
        return DEVMEM_OK;
    }
    return status == DEVMEM_OK ? dm_device_check_not_lost(*out) : status;
}

devmem_status dm_span_check_call(enum dm_action action, devmem_direction direction, int id,
                                 struct dm_device **out)
{
    struct dm_device *device = NULL;
    devmem_status status = dm_check_direction(action, direction);
    if (status != DEVMEM_OK && action == DM_ENTER && direction == DEVMEM_FROM) {
        dm_error_append("For a result, map with alloc and unmap with from");
    }
    if (status == DEVMEM_OK) {
        status = dm_call_is_nested() ? dm_fail_nested() : get_device(id, &device);
    }
    *out = status == DEVMEM_OK && device && device->own_memory ? device : NULL;
    return status;
}

/* The events are those of a directive, since a directive may make the same mapping's other ones. */
void dm_span_trace(const char *name, const struct dm_span *span, uint64_t start)
{
    if (dm_tracing()) {
        dm_trace_file_write(
            &(struct dm_trace_event){.name = name,
                                     .start = start,
                                     .end = start ? dm_trace_now() : 0,
                                     .device = span->device->id,
                                     .call = dm_this_call.function,
                                     .buffer = (uintptr_t)span->host,
                                     .address = start ? (uintptr_t)span->address : 0,
                                     .hash = start ? dm_trace_hash(span->host, span->bytes) : 0,
                                     .bytes = span->bytes,
                                     .site = dm_trace_caller(),
                                     .directive = true,
                                     .borrowed = !start});
    }
}

devmem_status dm_fail_tracked(const struct dm_device *device, const void *host)
{
    return dm_fail(
        DEVMEM_ERR_UNSUPPORTED,
        "the bytes at %p are on device %d through a tracked buffer, which devmem copies and "
        "evicts by itself; use the address that devmem_access_begin gives",
        host, device->id);
}

static devmem_status fail_overlap(const struct dm_span *span)
{
    return dm_fail(
        DEVMEM_ERR_OVERLAP,
        "some of the %zu bytes at %p are mapped on device %d, but they are not all in one "
        "mapping, and a mapping cannot grow; map the whole range first, or only the rest",
        span->bytes, (void *)span->host, span->device->id);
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

static devmem_status join(const struct dm_span *span, const struct dm_look_up *found)
{
    return found->has_policy                   ? dm_fail_tracked(span->device, span->host)
           : found->hold.presence != DM_INSIDE ? fail_overlap(span)
           : found->is_window                  ? DEVMEM_OK
                                               : enter(span, span->is_copied);
}

static devmem_status make(struct dm_span *span, bool uploads)
{
    struct dm_device *device = span->device;
    const bool is_checked = dm_is_checked(device->id);
    const uint64_t start = dm_trace_begin();
    dm_forget_attachment_records(device, span->host, span->bytes);
    dm_counted_forget_attached(device);
    if (is_checked) {
        dm_emulator.expect(span->host, span->bytes, NULL);
    }
    const devmem_status status = enter(span, uploads);
    if (is_checked) {
        dm_emulator.expect(NULL, 0, NULL);
    }
    if (status != DEVMEM_OK) {
        return status;
    }
    span->is_new = true;
    span->address = dm_counted_translate(device, span->host);
    dm_span_trace("map", span, 0);
    if (uploads) {
        dm_device_count_copy(device, DM_UPLOAD, span->bytes);
        dm_span_trace("upload", span, start);
    }
    return DEVMEM_OK;
}

/* Another thread may map the bytes while room is found for them, so they are looked up again. */
static devmem_status find_room_and_map(struct dm_span *span, bool uploads)
{
    for (;; dm_give_way()) {
        struct dm_offer offer;
        dm_this_call.acts_as_directive = false; /* slabs and evictions are devmem's own work */
        devmem_status status = dm_offer_begin(span->device, span->bytes, &offer);
        dm_this_call.acts_as_directive = true;
        if (status != DEVMEM_OK) {
            return status;
        }
        struct dm_look_up found;
        const bool has_looked =
            dm_look_up_try_to_begin(span->device, span->host, span->bytes, &found);
        if (has_looked) {
            status = found.hold.presence == DM_ABSENT ? make(span, uploads) : join(span, &found);
            dm_look_up_end(span->device, &found);
        }
        dm_offer_end(&offer);
        if (has_looked) {
            return status;
        }
    }
}

devmem_status dm_span_map(struct dm_span *span)
{
    span->is_new = false;
    const struct dm_look_up found = dm_look_up_begin(span->device, span->host, span->bytes);
    const bool is_absent = found.hold.presence == DM_ABSENT;
    devmem_status status = is_absent ? DEVMEM_OK : join(span, &found);
    dm_look_up_end(span->device, &found);
    if (!is_absent) {
        return status;
    }
    if (span->is_copied) {
        dm_drain_host_range(span->host, span->bytes);
    }
    /*
     * The driver refuses to copy a range that is partly pinned, and only devmem's own copies work
     * round that.
     */
    const bool copies_later = span->is_copied && dm_crosses_pinned_edge(span->host, span->bytes);
    status = find_room_and_map(span, span->is_copied && !copies_later);
    if (span->is_new && copies_later) {
        status = dm_span_sync(span, DEVMEM_TO, NULL, 0);
        if (status != DEVMEM_OK) {
            dm_span_release(span);
        }
    }
    return status;
}

devmem_status dm_span_locate(struct dm_span *span)
{
    const devmem_status status = dm_await_range(span->device, span->host, span->bytes);
    if (status != DEVMEM_OK) {
        return status;
    }
    const struct dm_look_up found = dm_look_up_begin(span->device, span->host, span->bytes);
    dm_look_up_end(span->device, &found);
    if (found.has_policy) {
        return dm_fail_tracked(span->device, span->host);
    }
    span->is_window = found.is_window;
    span->address = found.hold.address;
    span->start = found.hold.start;
    return dm_check_presence(found.is_window && !span->address ? DM_ABSENT : found.hold.presence,
                             span->device, span->host, span->bytes);
}

devmem_status dm_span_sync(const struct dm_span *span, devmem_direction direction,
                           const uintptr_t *pointers, size_t count)
{
    const bool uploads = direction == DEVMEM_TO;
    const struct dm_position here = {.address = dm_on_host(span->host)};
    const struct dm_position there = {.address = dm_on_device(span->device, span->address)};
    struct dm_copy copy = {
        .to = uploads ? there : here, .from = uploads ? here : there, .bytes = span->bytes};
    const uint64_t start = dm_trace_begin();
    devmem_status status =
        dm_counted_find_attached(there.address, span->host, span->bytes, &copy.attached);
    if (status == DEVMEM_OK && count > 0) {
        status = dm_attached_add(&copy.attached, pointers, count);
    }
    if (status != DEVMEM_OK) {
        dm_attached_drop(copy.attached);
        return status;
    }
    status = dm_copy_now(&copy);
    if (status == DEVMEM_OK) {
        dm_span_trace(uploads ? "upload" : "download", span, start);
    }
    return status;
}
