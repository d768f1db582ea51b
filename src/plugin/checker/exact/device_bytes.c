/* The states of the devices' bytes, and what kernels and copies make of them and of the host's. */
#include "plugin/checker/blocks.h"
#include "plugin/checker/exact/exact.h"
#include "plugin/checker/exact/host_bytes.h"
#include "plugin/checker/exact/races.h"
#include "plugin/checker/signals.h"
#include "plugin/checker/verdicts.h"

#include <string.h>

enum {
    OF_THE_KERNEL = DM_BYTE_SEEN | DM_BYTE_READ | DM_BYTE_WRITTEN | DM_BYTE_ATOMIC,
    IN_USE = DM_HOST_BEING_WRITTEN | DM_HOST_BEING_USED,
};

void dm_exact_block_begin(struct dm_checked *block)
{
    block->is_exact = dm_is_exact;
    if (!dm_is_exact) {
        return;
    }
    /* Managed memory looks as if the kernel had seen it all, and so only its bounds are checked. */
    const int state = block->kind == DM_UNIFIED    ? DM_BYTE_MAPPED | DM_BYTE_FILLED | OF_THE_KERNEL
                      : block->kind == DM_VARIABLE ? DM_BYTE_MAPPED | DM_BYTE_FILLED
                                                   : DM_BYTE_MAPPED;
    unsigned char *states = dm_states_at(block->start);
    memset(dm_states_at(block->pages), 0, (size_t)(block->start - block->pages));
    memset(states, block->members.count ? 0 : state, block->bytes);
    memset(states + block->bytes, 0, (size_t)(block->pages_end - block->start) - block->bytes);
    for (unsigned index = 0; index < block->members.count; index++) {
        const size_t start = block->members.parts[index].start;
        memset(states + start, state, block->members.parts[index].end - start);
    }
    if (block->host && !block->synced) {
        dm_mirror_sync(block, 0, block->bytes);
    }
}

void dm_exact_block_end(const struct dm_checked *block)
{
    if (!block->is_exact) {
        return;
    }
    if (!dm_is_in_library()) {
        dm_races_check(&(struct dm_use){DM_BY_UNMAPPING, block->start, block->bytes, true,
                                        block->end_site, false});
    }
    dm_races_forget(block->start, block->bytes);
    if (block->host) {
        dm_remember_mapping(block);
    }
}

/* The same bytes of a mapping, in each of the places where something is known about them. */
struct bytes {
    size_t count;
    unsigned char *restrict states;
    const unsigned char *restrict device;
    const unsigned char *restrict host;
    unsigned char *restrict synced;
    unsigned char *restrict host_states;
    unsigned char *restrict host_values;
};

/* Its count is 0 if the block has no host bytes that can be compared. */
static struct bytes bytes_of(const struct dm_checked *block, size_t offset, size_t count)
{
    if (!block->host || !block->synced || block->known > 0 || block->known_end < block->bytes) {
        return (struct bytes){0};
    }
    const struct dm_host_states host = dm_host_states(block->host + offset, count);
    return (struct bytes){host.states ? host.count : 0,
                          dm_states_at(block->start + offset),
                          dm_open_address(block->start + offset),
                          block->host + offset,
                          block->synced + offset,
                          host.states,
                          host.values};
}

/* It has no branch, so that the loop round it works on vectors. */
static inline unsigned char was_stale_read(const struct bytes *bytes, size_t i)
{
    const unsigned char is_newer_on_host =
        (bytes->host[i] != bytes->synced[i]) | ((bytes->host_states[i] & DM_HOST_NEWER) != 0);
    const unsigned char may_differ =
        ((bytes->states[i] & DM_BYTE_WRITTEN) != 0) | (bytes->host[i] != bytes->device[i]);
    const unsigned char has_old_value = DM_BYTE_READ | DM_BYTE_FILLED;
    return ((bytes->states[i] & has_old_value) == has_old_value) & is_newer_on_host & may_differ;
}

/* The device's write supersedes whatever the host had done to those bytes. */
static void note_written(struct bytes bytes, unsigned char written_bit)
{
#pragma omp simd
    for (size_t i = 0; i < bytes.count; i++) {
        const unsigned char is_written = bytes.states[i] & written_bit ? UINT8_MAX : 0;
        const unsigned char value = bytes.host[i];
        const unsigned char stale = value != bytes.device[i] ? DM_HOST_STALE : 0;
        bytes.host_states[i] =
            (bytes.host_states[i] & (~is_written | IN_USE)) | (stale & is_written);
        bytes.host_values[i] = (bytes.host_values[i] & ~is_written) | (value & is_written);
        bytes.synced[i] = (bytes.synced[i] & ~is_written) | (value & is_written);
    }
}

struct examination {
    struct dm_checked *block;
    size_t offset, end;
    unsigned char uses;
    struct dm_change stale;
};

static void compare_with_host(void *argument)
{
    struct examination *page = argument;
    for (size_t offset = page->offset; offset < page->end;) {
        const struct bytes bytes = bytes_of(page->block, offset, page->end - offset);
        unsigned char any = 0;
        if (page->uses & DM_BYTE_READ) {
#pragma omp simd reduction(| : any)
            for (size_t i = 0; i < bytes.count; i++) {
                any |= was_stale_read(&bytes, i);
            }
        }
        for (size_t i = 0; any && i < bytes.count; i++) {
            if (was_stale_read(&bytes, i)) {
                page->stale.first = page->stale.is_found ? page->stale.first : offset + i;
                page->stale.last = offset + i;
                page->stale.is_found = true;
            }
        }
        if (page->uses & DM_BYTE_WRITTEN) {
            note_written(bytes, DM_BYTE_WRITTEN);
        }
        offset = bytes.count ? offset + bytes.count : page->end;
    }
}

/* Where the run of bytes that have the state, or that lack it, ends. */
static size_t end_of_run(const unsigned char *states, size_t first, size_t count, unsigned char bit)
{
    const uint64_t each = UINT64_MAX / UINT8_MAX;
    size_t end = first;
    for (uint64_t word = 0; end + sizeof word <= count; end += sizeof word) {
        memcpy(&word, states + end, sizeof word);
        if ((word & each * bit) != each * (states[first] & bit)) {
            break;
        }
    }
    for (; end < count && (states[end] & bit) == (states[first] & bit); end++) {
    }
    return end;
}

/* Tells of each run of bytes that have the state. `use` begins as all the bytes to look at. */
static bool check_runs(struct dm_use use, const unsigned char *states, unsigned char bit)
{
    const unsigned char *start = use.start;
    const size_t count = use.bytes;
    bool has_race = false;
    for (size_t first = 0, end = 0; first < count; first = end) {
        end = end_of_run(states, first, count, bit);
        use.start = start + first;
        use.bytes = end - first;
        use.is_atomic = use.by == DM_BY_KERNEL && (states[first] & DM_BYTE_ATOMIC);
        has_race |= (states[first] & bit) && dm_races_check(&use);
    }
    return has_race;
}

static void report_stale(const struct dm_checked *block, struct dm_change stale)
{

    if (dm_block_has_lost_host(block) ||
        !dm_is_new(DM_STALE_KERNEL_READ, dm_kernel_site, dm_block_origin(block))) {
        return;
    }
    struct dm_finding finding = {.kind = DM_STALE_KERNEL_READ};
    dm_say_kernel(&finding, NULL);
    dm_say(&finding, " reads an old value, ");
    dm_say_span(&finding, stale.first, stale.last);
    dm_say(&finding, " of ");
    dm_say_block(&finding, block);
    dm_say(&finding, ", since the host has a newer one; use `target update to` first");
    dm_send(&finding);
}

static bool examine_page(struct examination *page)
{
    unsigned char *states = dm_states_at(page->block->start + page->offset);
    const size_t count = page->end - page->offset;
    unsigned char uses = 0;
#pragma omp simd reduction(| : uses)
    for (size_t i = 0; i < count; i++) {
        uses |= states[i];
    }
    page->uses = uses;
    bool has_race = false;
    if (dm_races_are_possible()) {
        struct dm_use use = {
            DM_BY_KERNEL, page->block->start + page->offset, count, false, dm_kernel_site, false};
        has_race = (uses & DM_BYTE_READ) && check_runs(use, states, DM_BYTE_READ);
        use.writes = true;
        has_race |= (uses & DM_BYTE_WRITTEN) && check_runs(use, states, DM_BYTE_WRITTEN);
    }
    dm_try(compare_with_host, page);
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        states[i] = (unsigned char)((states[i] & ~OF_THE_KERNEL) |
                                    (states[i] & DM_BYTE_WRITTEN ? DM_BYTE_NEWER : 0));
    }
    return has_race;
}

bool dm_exact_after_kernel(struct dm_checked *block)
{
    struct examination examination = {.block = block};
    bool has_race = false;
    for (const unsigned char *page = block->pages;
         block->kind != DM_UNIFIED && page < block->pages_end; page += DM_PAGE) {
        unsigned char *is_touched = &dm_arena.touched_pages[dm_arena_offset(page) / DM_PAGE];
        const size_t end = (size_t)(page + DM_PAGE - block->start);
        if (*is_touched) {
            *is_touched = false;
            examination.offset = page < block->start ? 0 : (size_t)(page - block->start);
            examination.end = end < block->bytes ? end : block->bytes;
            has_race |= examine_page(&examination);
        }
    }
    if (examination.stale.is_found && !has_race) {
        report_stale(block, examination.stale);
    }
    return has_race;
}

/* Any other host bytes in a copy to or from a mapping are libgomp's own, and soon reused. */
static bool is_programs(const struct dm_checked *block, const unsigned char *address,
                        const unsigned char *host)
{
    return block && (block->kind == DM_RAW ||
                     (block->host && block->host + (address - block->start) == host));
}

/* libdevmem orders its own copies. A download that changes nothing cannot spoil a read. */
bool dm_exact_before_copy(const struct dm_device_copy *copy, const struct dm_checked *to,
                          const struct dm_checked *from)
{
    if (!dm_is_exact || dm_is_in_library() || !dm_races_are_possible()) {
        return false;
    }
    struct dm_use use = {
        .by = DM_BY_COPY, .start = copy->from, .bytes = copy->bytes, .site = dm_call_site()};
    bool has_race =
        (from || (copy->from && is_programs(to, copy->to, copy->from))) && dm_races_check(&use);
    if (!to && !is_programs(from, copy->from, copy->to)) {
        return has_race;
    }
    use.start = copy->to;
    use.writes = to || !from->is_exact || !from->host;
    has_race |= dm_races_check(&use);
    if (!use.writes) {
        use.writes = true;
        has_race |= check_runs(use, dm_states_at(copy->from), DM_BYTE_NEWER);
    }
    return has_race;
}

static void note_download(const struct dm_device_copy *copy, const struct dm_checked *from)
{
    const unsigned char fresh = dm_fresh_byte();
    unsigned char *states = dm_states_at(copy->from);
    const unsigned char *values = dm_open_address(copy->from);
    unsigned char all = DM_BYTE_FILLED;
    const bool is_mirror = from->host && from->host + (copy->from - from->start) == copy->to;
#pragma omp simd reduction(& : all)
    for (size_t i = 0; i < copy->bytes; i++) {
        all &= states[i];
        states[i] &= is_mirror ? (unsigned char)~DM_BYTE_NEWER : UINT8_MAX;
    }
    for (size_t done = 0; !all && done < copy->bytes;) {
        const struct dm_host_states host = dm_host_states(copy->to + done, copy->bytes - done);
        for (size_t i = 0; host.states && i < host.count; i++) {
            if (!(states[done + i] & DM_BYTE_FILLED) && values[done + i] == fresh) {
                host.states[i] |= DM_HOST_GARBAGE;
                host.values[i] = fresh;
            }
        }
        done += host.count;
    }
}

static void note_write_on_device(void *argument)
{
    const struct examination *range = argument;
    for (size_t offset = range->offset; offset < range->end;) {
        const struct bytes bytes = bytes_of(range->block, offset, range->end - offset);
        note_written(bytes, DM_BYTE_FILLED);
        offset = bytes.count ? offset + bytes.count : range->end;
    }
}

static void note_filled(const struct dm_device_copy *copy, const struct dm_checked *from)
{
    unsigned char *states = dm_states_at(copy->to);
    const unsigned char newer = copy->from && !copy->from_device ? 0 : DM_BYTE_NEWER;
    if (from && from->is_exact && from != dm_block_near(copy->to)) {
        const unsigned char *source = dm_states_at(copy->from);
#pragma omp simd
        for (size_t i = 0; i < copy->bytes; i++) {
            states[i] = states[i] ? (states[i] & (UINT8_MAX ^ DM_BYTE_FILLED)) | newer |
                                        (source[i] & DM_BYTE_FILLED)
                                  : 0;
        }
        return;
    }
#pragma omp simd
    for (size_t i = 0; i < copy->bytes; i++) {
        states[i] =
            states[i] ? (states[i] & (UINT8_MAX ^ DM_BYTE_NEWER)) | DM_BYTE_FILLED | newer : 0;
    }
}

void dm_exact_after_copy(const struct dm_device_copy *copy, struct dm_checked *to,
                         const struct dm_checked *from)
{
    if (dm_is_exact && !copy->to_device) {
        dm_host_states_clear(copy->to, copy->bytes,
                             DM_HOST_STALE | DM_HOST_GARBAGE | DM_HOST_NEWER);
        if (from && from->is_exact && from->kind != DM_UNIFIED) {
            note_download(copy, from);
        }
    }
    if (!to || !to->is_exact || to->kind == DM_UNIFIED) {
        return;
    }
    note_filled(copy, from);
    const size_t offset = (size_t)(copy->to - to->start);
    if (to->host && copy->from && !copy->from_device) {
        dm_host_states_clear(to->host + offset, copy->bytes, DM_HOST_STALE | DM_HOST_NEWER);
    } else if (to->host) {
        to->writer = dm_call_site();
        dm_try(note_write_on_device,
               &(struct examination){.block = to, .offset = offset, .end = offset + copy->bytes});
    }
}
