/* Copies under the checker, and what they tell about the host's side of a mapping. */
#include "plugin/emulator/check.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Comparing a large mapping costs as much as a kernel, so a long run of kernels is sampled. */
enum {
    ALWAYS_COMPARED_BYTES = 64 << 10,
    FIRST_READS = 4,
    READ_INTERVAL = 16,
};

struct change {
    const struct dm_checked *block;
    size_t start, end; /* where to look */
    size_t first, last;
    bool found;
};

/* Finds host bytes that differ both from their last copy and from the device's. */
static void find_change(void *argument)
{
    struct change *change = argument;
    const struct dm_checked *block = change->block;
    for (size_t at = change->start; at < change->end; at += DM_PAGE) {
        const size_t bytes = change->end - at < DM_PAGE ? change->end - at : DM_PAGE;
        if (memcmp(block->host + at, block->shadow + at, bytes) == 0) {
            continue;
        }
        dm_block_protect(block, dm_block_page(block, block->start + at),
                         dm_block_page(block, block->start + at + bytes - 1) + 1, PROT_READ);
        for (size_t i = at; i < at + bytes; i++) {
            if (block->host[i] != block->shadow[i] && block->host[i] != block->start[i]) {
                change->first = change->found ? change->first : i;
                change->last = i;
                change->found = true;
            }
        }
    }
}

static struct change host_change(const struct dm_checked *block, size_t start, size_t end)
{
    struct change change = {.block = block,
                            .start = start > block->known ? start : block->known,
                            .end = end < block->known_end ? end : block->known_end};
    /* A program may free the host's bytes and keep the mapping. */
    return dm_check_try(find_change, &change) ? change : (struct change){0};
}

void dm_check_staleness(struct dm_checked *block, const void *kernel)
{
    const unsigned reads = block->reads_since_copy++;
    if (block->bytes > ALWAYS_COMPARED_BYTES && reads >= FIRST_READS && reads % READ_INTERVAL) {
        return;
    }
    const struct change change = host_change(block, 0, block->bytes);
    if (change.found && dm_finding_is_new("missing-update", kernel)) {
        dm_finding(false, "missing-update",
                   "kernel %s reads %s, but the host has changed bytes %zu to %zu since they were "
                   "copied; update them `to` the device first",
                   dm_describe_code(kernel).text, dm_describe_block(block).text, change.first,
                   change.last);
    }
}

struct copy {
    unsigned char *to;
    const unsigned char *from; /* NULL to fill with `value` */
    size_t bytes;
    int value;
};

static void move(void *argument)
{
    const struct copy *copy = argument;
    if (copy->from) {
        memmove(copy->to, copy->from, copy->bytes);
    } else {
        memset(copy->to, copy->value, copy->bytes);
    }
}

static void remember(struct dm_checked *block, size_t start, size_t end)
{
    if (!block->shadow) {
        block->shadow = malloc(block->bytes);
        if (!block->shadow) {
            return;
        }
        block->known = block->known_end = start;
    }
    /* The known part stays one range, so it takes in any gap. */
    start = start < block->known_end ? start : block->known_end;
    end = end > block->known ? end : block->known;
    struct copy copy = {block->shadow + start, block->host + start, end - start, 0};
    if (dm_check_try(move, &copy)) {
        block->known = start < block->known ? start : block->known;
        block->known_end = end > block->known_end ? end : block->known_end;
        block->reads_since_copy = 0;
    }
}

static void check_download(const struct dm_checked *block, size_t offset, size_t bytes)
{
    const struct change change = host_change(block, offset, offset + bytes);
    const void *site = change.found ? dm_call_site() : NULL;
    if (change.found && dm_finding_is_new("host-overwritten", site)) {
        dm_finding(false, "host-overwritten",
                   "the download at %s overwrites bytes %zu to %zu of %s, which the host has "
                   "changed since they were copied",
                   dm_describe_code(site).text, change.first, change.last,
                   dm_describe_block(block).text);
    }
}

/* One end of a copy. It has no block if it is in host memory. */
struct end {
    struct dm_checked *block;
    size_t offset, page, page_end;
};

static bool locate(const unsigned char *address, size_t bytes, struct end *end)
{
    struct dm_checked *block = dm_block_near(address);
    *end = (struct end){0};
    if (!block) {
        return true;
    }
    const size_t offset = (size_t)(address - block->start);
    if (offset > block->bytes || bytes > block->bytes - offset) {
        const void *site = dm_call_site();
        if (dm_finding_is_new("out-of-bounds", site)) {
            dm_finding(true, "out-of-bounds",
                       "the copy at %s, of %zu bytes at byte %td, reaches outside %s, and is "
                       "skipped",
                       dm_describe_code(site).text, bytes, address - block->start,
                       dm_describe_block(block).text);
        }
        return false;
    }
    *end = (struct end){block, offset, dm_block_page(block, address),
                        dm_block_page(block, address + bytes - 1) + 1};
    return true;
}

static void protect(const struct end *end, int protection)
{
    if (end->block) {
        dm_block_protect(end->block, end->page, end->page_end, protection);
    }
}

static void mark_filled(const struct end *end)
{
    memset(end->block->filled + end->page, true, end->page_end - end->page);
}

static bool is_mirror(const struct end *end, const unsigned char *host)
{
    return end->block && end->block->host && end->block->host + end->offset == host;
}

static void run(struct copy *copy)
{
    struct end to;
    struct end from;
    if (!locate(copy->to, copy->bytes, &to) || !locate(copy->from, copy->bytes, &from)) {
        return;
    }
    if (is_mirror(&from, copy->to)) {
        check_download(from.block, from.offset, copy->bytes);
    }
    protect(&from, PROT_READ);
    protect(&to, PROT_READ | PROT_WRITE);
    const bool copied = dm_check_try(move, copy);
    protect(&from, PROT_NONE);
    protect(&to, PROT_NONE);
    if (!copied) {
        dm_finding(true, "bad-copy",
                   "the copy at %s, of %zu bytes from %p to %p, runs into memory that is not there",
                   dm_describe_code(dm_call_site()).text, copy->bytes, (const void *)copy->from,
                   (void *)copy->to);
        abort();
    }
    if (to.block) {
        mark_filled(&to);
    }
    if (from.block) {
        from.block->unsaved = NULL;
    }
    const struct end *mirror = is_mirror(&to, copy->from) ? &to : &from;
    if (mirror == &to || is_mirror(&from, copy->to)) {
        remember(mirror->block, mirror->offset, mirror->offset + copy->bytes);
    }
}

static void run_locked(struct copy copy)
{
    if (copy.bytes > 0) {
        dm_blocks_lock();
        run(&copy);
        dm_blocks_unlock();
    }
}

void dm_check_copy(void *to, const void *from, size_t bytes)
{
    run_locked((struct copy){to, from, bytes, 0});
}

void dm_check_fill(void *address, int value, size_t bytes)
{
    run_locked((struct copy){address, NULL, bytes, value});
}
