/*
 * Unmapping ranges by their addresses.
 *
 * The runtime's `exit data` downloads one range, and only if it ends the mapping. That is not
 * enough where several ranges share the mapping. And if the mapping has ever had an attached
 * pointer, libgomp 12 downloads all of it instead, a word at a time. So a download has three ways
 * to go.
 */
#include "base/host_memory.h"
#include "base/log.h"
#include "base/object_file.h"
#include "base/trace.h"
#include "buffer/borrowing.h"
#include "buffer/overlaps.h"
#include "devices/attachment_records.h"
#include "devices/plugin_link.h"
#include "devices/runtime.h"
#include "memory/pinned.h"
#include "memory/pool.h"
#include "transfer/by_address.h"
#include "transfer/copy.h"

#include <string.h>

/* Spans that share a mapping, or that may if its start is unknown. */
struct group {
    struct dm_span **spans;
    size_t count;
    struct dm_span *largest; /* of those that are copied, or NULL */
    bool is_one_run;         /* the largest holds all the others that are copied */
};

static bool holds(const struct dm_span *outer, const struct dm_span *inner)
{
    return outer->host <= inner->host && inner->host + inner->bytes <= outer->host + outer->bytes;
}

static bool lie_alike(const struct dm_span *a, const struct dm_span *b)
{
    return (uintptr_t)a->address - (uintptr_t)a->host == (uintptr_t)b->address - (uintptr_t)b->host;
}

static bool may_share_mapping(const struct dm_span *a, const struct dm_span *b)
{
    return a->start == b->start && a->is_window == b->is_window && lie_alike(a, b);
}

/* Struct members that one directive has mapped share one count, so one exit ends them all. */
static void find_shared_counts(const struct dm_unmap *unmap)
{
    struct dm_span *previous = NULL;
    for (size_t index = 0; index < unmap->count; index++) {
        struct dm_span *span = unmap->spans[index];
        if (span->is_window || dm_lent_block_of(span->address)) {
            continue;
        }
        if (previous && previous->start != span->start && lie_alike(previous, span)) {
            previous->may_share_count = span->may_share_count = true;
        }
        previous = span;
    }
}

static struct group group_from(const struct dm_unmap *unmap, size_t first)
{
    struct group group = {unmap->spans + first, 0, NULL, true};
    for (; first + group.count < unmap->count &&
           may_share_mapping(group.spans[0], group.spans[group.count]);
         group.count++) {
        struct dm_span *span = group.spans[group.count];
        if (span->is_copied && (!group.largest || span->bytes > group.largest->bytes)) {
            group.largest = span;
        }
    }
    for (size_t index = 0; index < group.count; index++) {
        group.is_one_run &=
            !group.spans[index]->is_copied || holds(group.largest, group.spans[index]);
    }
    return group;
}

/* ---- Preparing ---- */

/* Handles may borrow any part of the mapping, which the unmap of one part ends for all. */
static devmem_status check_borrowers(const struct dm_span *span, bool deletes)
{
    struct dm_device *device = span->device;
    if (!dm_has_borrowed_windows(device)) {
        return DEVMEM_OK;
    }
    const size_t last = span->bytes - 1;
    const unsigned char *start =
        span->start ? span->start : dm_counted_reach(device, span->host, span->address, -1);
    const size_t bytes =
        (size_t)(dm_counted_reach(device, span->host + last, span->address + last, 1) - start) + 1;
    if (deletes && dm_has_borrowed_exports(device, (uintptr_t)start, bytes)) {
        return dm_fail(DEVMEM_ERR_BUSY,
                       "an exported tensor still uses the mapping of the bytes at %p on device %d; "
                       "delete it first",
                       (void *)span->host, device->id);
    }
    return dm_await_range(device, start, bytes);
}

static devmem_status fail_declared(const struct dm_span *span)
{
    return dm_fail(DEVMEM_ERR_UNSUPPORTED,
                   "the bytes at %p are in a `declare target` variable, which stays on device %d",
                   (void *)span->host, span->device->id);
}

static devmem_status check(const struct dm_span *span, bool deletes)
{
    if (span->is_window) {
        return deletes ? dm_fail(DEVMEM_ERR_UNSUPPORTED,
                                 "the bytes at %p are in a buffer's window on device %d, which "
                                 "only devmem_exit ends",
                                 (void *)span->host, span->device->id)
                       : DEVMEM_OK;
    }
    return deletes && dm_is_always_on_device(span->host, span->bytes)
               ? fail_declared(span)
               : check_borrowers(span, deletes);
}

static enum dm_download_by choose_download(const struct group *group)
{
    const struct dm_span *largest = group->largest;
    struct dm_device *device = largest->device;
    for (size_t index = 0; index < group->count; index++) {
        const struct dm_span *span = group->spans[index];
        /* The driver would refuse the directive's copy of a range that is partly pinned. */
        if (span->may_share_count ||
            (span->is_copied && dm_crosses_pinned_edge(span->host, span->bytes))) {
            return DM_BY_SAVED_COPY;
        }
    }
    if (group->count > 1 && !largest->start) {
        return DM_BY_SAVED_COPY;
    }
    if (device->can_ask_for_attached) {
        return group->is_one_run && !dm_may_have_attached(device, largest->host) ? DM_BY_DIRECTIVE
                                                                                 : DM_BY_OVERRIDE;
    }
    if (DM_LIBOMPTARGET) {
        return DM_BY_DIRECTIVE;
    }
    /* With no plugin to ask through, only devmem's own attachments are known. */
    const size_t last = largest->bytes - 1;
    const unsigned char *start = largest->start ? largest->start : largest->host;
    const unsigned char *end =
        dm_counted_reach(device, largest->host + last, largest->address + last, 1);
    return group->is_one_run && !dm_has_attachment_records(device, start, (size_t)(end - start) + 1)
               ? DM_BY_DIRECTIVE
               : DM_BY_SAVED_COPY;
}

static devmem_status prepare_download(struct dm_span *span)
{
    const struct dm_address there = dm_on_device(span->device, span->address);
    const devmem_status status =
        dm_counted_find_attached(there, span->host, span->bytes, &span->attached);
    if (status != DEVMEM_OK || span->download_by != DM_BY_SAVED_COPY) {
        return status;
    }
    span->saved = dm_malloc(span->bytes);
    return span->saved ? dm_move(dm_on_host(span->saved), there, span->bytes)
                       : dm_fail_bookkeeping();
}

static devmem_status prepare_group(struct dm_unmap *unmap, const struct group *group)
{
    devmem_status status = DEVMEM_OK;
    for (size_t index = 0; index < group->count && status == DEVMEM_OK; index++) {
        unmap->at_fault = group->spans[index];
        status = check(group->spans[index], unmap->deletes);
    }
    if (status != DEVMEM_OK || !group->largest || group->largest->is_window) {
        return status;
    }
    const enum dm_download_by way = choose_download(group);
    const struct dm_span *previous = NULL;
    for (size_t index = 0; index < group->count && status == DEVMEM_OK; index++) {
        struct dm_span *span = group->spans[index];
        unmap->at_fault = span;
        span->download_by = way;
        span->is_copied &= !(previous && holds(previous, span));
        previous = span->is_copied ? span : previous;
        status = span->is_copied && way != DM_BY_DIRECTIVE ? prepare_download(span) : DEVMEM_OK;
    }
    return status;
}

devmem_status dm_unmap_prepare(struct dm_unmap *unmap)
{
    devmem_status status = DEVMEM_OK;
    find_shared_counts(unmap);
    for (size_t first = 0; first < unmap->count && status == DEVMEM_OK;) {
        const struct group group = group_from(unmap, first);
        status = prepare_group(unmap, &group);
        first += group.count;
    }
    return status;
}

void dm_unmap_discard(const struct dm_unmap *unmap)
{
    for (size_t index = 0; index < unmap->count; index++) {
        struct dm_span *span = unmap->spans[index];
        dm_attached_drop(span->attached);
        dm_free(span->saved);
        span->attached = NULL;
        span->saved = NULL;
    }
}

/* ---- Running ---- */

/* Copies the span's bytes, but not its attached pointers, to the host. */
static bool copy_pieces(const struct dm_span *span, const unsigned char *from, dm_piece_fn *copy,
                        void *context)
{
    const uintptr_t host = (uintptr_t)span->host;
    bool is_done = true;
    size_t bytes = 0;
    for (uintptr_t at = host;
         is_done && dm_next_run_between(span->attached, &at, host + span->bytes, &bytes);
         at += bytes) {
        is_done = copy(context, (void *)at, from + (at - host), bytes);
    }
    return is_done;
}

static bool copy_on_host(void *unused, void *to, const void *from, size_t bytes)
{
    (void)unused;
    memcpy(to, from, bytes);
    return true;
}

struct override {
    struct dm_download_override base;
    struct group rest; /* the first download copies all of it, and the others find it empty */
};

static bool download_group(struct dm_download_override *self, dm_piece_fn *download, void *context)
{
    struct group *rest = &DM_CONTAINER(self, struct override, base)->rest;
    bool is_done = true;
    for (; rest->count > 0; rest->spans++, rest->count--) {
        const struct dm_span *span = *rest->spans;
        is_done &= !span->is_copied || copy_pieces(span, span->address, download, context);
    }
    return is_done;
}

/* A delete, or a list that names some bytes too often, may have ended the mapping already. */
static void exit_if_present(const struct dm_span *span, devmem_direction direction)
{
    if (dm_counted_is_present(span->device, span->host)) {
        dm_counted_exit(span->device, span->host, span->bytes, direction);
    }
}

static void note_end(const struct dm_span *span)
{
    struct dm_device *device = span->device;
    dm_span_trace("unmap", span, 0);
    dm_forget_attachment_records(device, span->host, span->bytes);
    if (dm_has_borrowed_exports(device, (uintptr_t)span->host, span->bytes)) {
        dm_log(DEVMEM_LOG_WARNING,
               "%s has ended the mapping of the bytes at %p on device %d, which an exported tensor "
               "still uses; delete the tensor first",
               dm_this_call.function, (void *)span->host, device->id);
    }
    struct dm_pool *pool = dm_pool_of(device); /* NULL if only directives have used the device */
    if (pool) {
        dm_this_call.acts_as_directive = false;
        dm_pool_shed_excess(pool);
        dm_this_call.acts_as_directive = true;
    }
}

/* Any of the group's exits may be the one that ends the mapping, so each is ready to download. */
static devmem_status exit_group(const struct group *group, bool deletes)
{
    const struct dm_span *largest = group->largest;
    const bool downloads = largest && largest->download_by != DM_BY_SAVED_COPY;
    struct override override = {{download_group}, *group};
    devmem_status status = DEVMEM_OK;
    dm_download_override =
        downloads && largest->download_by == DM_BY_OVERRIDE ? &override.base : NULL;
    dm_directive_failure = &status;
    for (size_t index = 0; index < group->count; index++) {
        exit_if_present(downloads ? largest : group->spans[index], downloads ? DEVMEM_FROM
                                                                   : deletes ? DEVMEM_DELETE
                                                                             : DEVMEM_RELEASE);
    }
    dm_directive_failure = NULL;
    dm_download_override = NULL;
    return status;
}

static void record_download(const struct dm_span *span, uint64_t start)
{
    if (span->is_copied && !dm_counted_is_present(span->device, span->host)) {
        if (!span->saved) {
            dm_device_count_copy(span->device, DM_DOWNLOAD, span->bytes);
        }
        dm_span_trace("download", span, start);
    }
}

/* This follows all the exits, since a later span's may end this one's mapping too. */
static devmem_status finish(const struct dm_span *span, bool deletes)
{
    if (dm_counted_is_present(span->device, span->host)) {
        return deletes ? fail_declared(span) : DEVMEM_OK;
    }
    if (span->saved) {
        copy_pieces(span, span->saved, copy_on_host, NULL);
        record_download(span, dm_trace_begin());
    }
    note_end(span);
    return DEVMEM_OK;
}

devmem_status dm_unmap_run(struct dm_unmap *unmap)
{
    devmem_status last = DEVMEM_OK;
    for (size_t first = 0; first < unmap->count;) {
        const struct group group = group_from(unmap, first);
        const uint64_t start = dm_trace_begin();
        const devmem_status status =
            group.spans[0]->is_window ? DEVMEM_OK : exit_group(&group, unmap->deletes);
        if (status != DEVMEM_OK) {
            last = status;
            unmap->at_fault = group.largest;
        }
        for (size_t index = 0; index < group.count && status == DEVMEM_OK; index++) {
            if (!group.spans[index]->saved) {
                record_download(group.spans[index], start);
            }
        }
        first += group.count;
    }
    for (size_t index = 0; index < unmap->count; index++) {
        const devmem_status status = finish(unmap->spans[index], unmap->deletes);
        if (status != DEVMEM_OK) {
            last = status;
            unmap->at_fault = unmap->spans[index];
        }
    }
    return last;
}

void dm_span_release(const struct dm_span *span)
{
    if (dm_look_for_window(span->device, (uintptr_t)span->host, span->bytes).presence ==
        DM_ABSENT) {
        exit_if_present(span, DEVMEM_RELEASE);
    }
    if (!dm_counted_is_present(span->device, span->host)) {
        note_end(span);
    }
}
