/* Copies and fills under the checker. */
#include "plugin/checker/blocks.h"
#include "plugin/checker/exact/exact.h"
#include "plugin/checker/findings.h"
#include "plugin/checker/host_heap.h"
#include "plugin/checker/signals.h"

#include <string.h>

static bool begin(struct dm_finding *finding, enum dm_kind kind, const struct dm_device_copy *copy)
{
    const void *site = dm_call_site();
    finding->kind = kind;
    if (!dm_is_new(kind, site, NULL)) {
        return false;
    }
    dm_say(finding, "the %s of %zu bytes at ", copy->from || !copy->to ? "copy" : "fill",
           copy->bytes);
    dm_say_place(finding, "the copy", site);
    return true;
}

static void report_outside(const struct dm_device_copy *copy, const unsigned char *address,
                           const struct dm_checked *block)
{
    struct dm_finding finding = {0};
    if (!begin(&finding, block->is_live ? DM_OUT_OF_BOUNDS : DM_USE_AFTER_UNMAP, copy)) {
        return;
    }
    dm_say(&finding, " begins at byte %td of ", address - block->start);
    dm_say_block(&finding, block);
    if (block->is_live) {
        dm_say(&finding,
               " and reaches outside it, so it is skipped; correct its offset or its size");
    } else {
        dm_say(&finding, ", which ended at ");
        dm_say_place(&finding, "ended here", block->end_site);
        dm_say(&finding, ", so it is skipped; keep the memory until its last use");
    }
    dm_send(&finding);
}

/* Gives false if the copy must not be made. `*out` stays NULL for memory that is not in a block. */
static bool check_device_end(const struct dm_device_copy *copy, const unsigned char *address,
                             struct dm_checked **out)
{
    struct dm_checked *block = dm_block_near(address);
    struct dm_finding finding = {0};
    if (dm_check_allocated_from(address) < copy->bytes) {
        if (block) {
            report_outside(copy, address, block);
        } else if (!dm_arena_holds(address) && dm_is_in_library()) {
            return true; /* libdevmem can be told that any memory is an emulated device's */
        } else if (begin(&finding, DM_BAD_COPY, copy)) {
            dm_say(&finding, " is skipped: its device address is ");
            dm_say_host_memory(&finding, address);
            dm_say(&finding, "; check the order of its pointers and of its device numbers");
            dm_send(&finding);
        }
        return false;
    }
    if (block && block->kind != DM_UNIFIED && block->device != copy->device &&
        begin(&finding, DM_WRONG_DEVICE, copy)) {
        dm_say(&finding, " names device %d for ", copy->device);
        dm_say_block(&finding, block);
        dm_say(&finding, "; give that device's number");
        dm_send(&finding);
    }
    *out = block;
    return true;
}

static _Noreturn void stop_before(struct dm_finding *finding, const char *remedy)
{
    dm_say(finding, "; %s. The program ends before the copy", remedy);
    dm_send(finding);
    dm_stop();
}

/* A mapping's host bytes were measured when it was made, but may have been freed since. */
static bool check_host_end(const struct dm_device_copy *copy, const unsigned char *host,
                           const struct dm_checked *block, bool is_mirror)
{
    struct dm_finding finding = {0};
    const struct dm_checked *on_device = dm_block_near(host);
    if (on_device && !(on_device->kind == DM_UNIFIED && on_device->is_live)) {
        if (begin(&finding, DM_BAD_COPY, copy)) {
            dm_say(&finding, " is skipped: its host address is in ");
            dm_say_block(&finding, on_device);
            dm_say(&finding, "; check the order of its pointers and of its device numbers");
            dm_send(&finding);
        }
        return false;
    }
    if (is_mirror && dm_block_has_lost_host(block) && begin(&finding, DM_BAD_COPY, copy)) {
        dm_say(&finding, " uses the host's side of ");
        dm_say_block(&finding, block);
        dm_say(&finding, ", which has been freed");
        stop_before(&finding, "end the mapping before that");
    }
    const struct dm_allocation allocation =
        is_mirror || !block ? (struct dm_allocation){0} : dm_heap_find(host, copy->bytes);
    if (allocation.start && host + copy->bytes > allocation.start + allocation.bytes &&
        begin(&finding, DM_MAP_OVERRUN, copy)) {
        dm_say(&finding, " begins at ");
        dm_say_host_memory(&finding, host);
        dm_say(&finding, ", and so runs past their end");
        stop_before(&finding, "correct its size");
    }
    return true;
}

static void check_overwrite(const struct dm_device_copy *copy, const struct dm_checked *block)
{
    const struct dm_change change =
        dm_mirror_lost_change(block, (size_t)(copy->from - block->start), copy->bytes);
    const void *site = change.is_found ? dm_call_site() : NULL;
    if (!change.is_found || !dm_is_new(DM_HOST_OVERWRITTEN, site, dm_block_origin(block))) {
        return;
    }
    struct dm_finding finding = {.kind = DM_HOST_OVERWRITTEN};
    dm_say(&finding, "the download at ");
    dm_say_place(&finding, "the download", site);
    dm_say(&finding, " overwrites what the host has changed, ");
    dm_say_span(&finding, change.first, change.last);
    dm_say(&finding, ", in ");
    dm_say_block(&finding, block);
    dm_say(&finding, "; use `target update to` after that change, or copy less back");
    dm_send(&finding);
}

static void move(void *argument)
{
    const struct dm_device_copy *copy = argument;
    if (copy->from) {
        memmove(dm_check_reach(copy->to), dm_check_reach(copy->from), copy->bytes);
    } else {
        memset(dm_check_reach(copy->to), copy->value, copy->bytes);
    }
}

static bool is_mirror(const struct dm_checked *block, const unsigned char *address,
                      const unsigned char *host)
{
    return block && block->host && block->host + (address - block->start) == host;
}

static bool note_rival(struct dm_checked *block, const void *downloaded)
{
    block->has_rival |= block != downloaded;
    return false;
}

static bool run(const struct dm_device_copy *copy)
{
    struct dm_checked *to = NULL;
    struct dm_checked *from = NULL;
    if ((copy->to_device && !check_device_end(copy, copy->to, &to)) ||
        (copy->from_device && !check_device_end(copy, copy->from, &from))) {
        return false;
    }
    const bool uploads = copy->from && !copy->from_device;
    const bool downloads_mirror = !copy->to_device && is_mirror(from, copy->from, copy->to);
    if ((uploads && !check_host_end(copy, copy->from, to, is_mirror(to, copy->to, copy->from))) ||
        (!copy->to_device && !check_host_end(copy, copy->to, from, downloads_mirror))) {
        return false;
    }
    const bool has_race = dm_exact_before_copy(copy, to, from);
    if (downloads_mirror && !has_race) {
        check_overwrite(copy, from);
    }
    struct dm_finding finding = {0};
    if (!dm_try(move, (void *)copy)) {
        begin(&finding, DM_BAD_COPY, copy);
        dm_say(&finding,
               ", from %p to %p, runs into host memory that is not there; correct its size",
               (const void *)copy->from, (void *)copy->to);
        dm_send(&finding);
        dm_stop();
    }
    if (to) {
        dm_block_mark_filled(copy->to, copy->bytes);
    }
    if (from) {
        from->is_unsaved = false;
    }
    /* libgomp and devmem may upload a mapping's bytes, or a pointer for it, from a buffer of
     * theirs. */
    if (uploads && to && to->host) {
        dm_mirror_sync(to, (size_t)(copy->to - to->start), copy->bytes);
    } else if (downloads_mirror) {
        dm_mirror_sync(from, (size_t)(copy->from - from->start), copy->bytes);
        dm_mirror_find(copy->to, copy->bytes, note_rival, from);
    }
    dm_exact_after_copy(copy, to, from);
    return true;
}

void dm_check_null_copy(size_t bytes, bool is_destination)
{
    struct dm_finding finding = {0};
    if (begin(&finding, DM_BAD_COPY, &(struct dm_device_copy){.bytes = bytes})) {
        dm_say(&finding, " is skipped: its %s is NULL; allocate that first",
               is_destination ? "destination" : "source");
        dm_send(&finding);
    }
}

bool dm_check_copy(const struct dm_device_copy *copy)
{
    if (dm_block_near(copy->to) || dm_block_near(copy->from)) {
        dm_signals_take();
    }
    dm_blocks_lock();
    const bool is_done = run(copy);
    dm_blocks_unlock();
    return is_done;
}
