/*
 * This file compares a mapping's host bytes, its device bytes, and the host bytes as they were when
 * they were last copied.
 */
#include "base/compiler.h"
#include "plugin/checker/blocks.h"
#include "plugin/checker/signals.h"

#include <stdlib.h>
#include <string.h>

static struct dm_intervals mappings;

void dm_mirror_add(struct dm_checked *block)
{
    if (block->host) {
        block->on_host.start = (uintptr_t)block->host;
        block->on_host.end = (uintptr_t)block->host + block->bytes;
        dm_intervals_add(&mappings, &block->on_host);
    }
}

void dm_mirror_remove(struct dm_checked *block)
{
    if (block->host) {
        dm_intervals_remove(&mappings, &block->on_host);
    }
    free(block->synced);
    block->synced = NULL;
}

struct question {
    bool (*test)(struct dm_checked *, const void *);
    const void *argument;
};

static bool passes(const struct dm_interval *interval, const void *argument)
{
    const struct question *question = argument;
    return question->test(DM_CONTAINER(interval, struct dm_checked, on_host), question->argument);
}

struct dm_checked *dm_mirror_find(const void *host, size_t bytes,
                                  bool (*test)(struct dm_checked *, const void *),
                                  const void *argument)
{
    struct dm_interval *found =
        dm_intervals_find(&mappings, (uintptr_t)host, (uintptr_t)host + bytes, passes,
                          &(struct question){test, argument});
    return found ? DM_CONTAINER(found, struct dm_checked, on_host) : NULL;
}

struct search {
    const struct dm_checked *block;
    size_t start, end;
    bool skips_results; /* pages in which the device has changed something */
    struct dm_change change;
};

static void find_change(void *argument)
{
    struct search *search = argument;
    const struct dm_checked *block = search->block;
    const unsigned char *device = dm_open_address(block->start);
    for (size_t at = search->start; at < search->end; at += DM_PAGE) {
        const size_t bytes = search->end - at < DM_PAGE ? search->end - at : DM_PAGE;
        if (memcmp(block->host + at, block->synced + at, bytes) == 0 ||
            (search->skips_results && memcmp(device + at, block->synced + at, bytes) != 0)) {
            continue;
        }
        for (size_t i = at; i < at + bytes; i++) {
            if (block->host[i] != block->synced[i] && block->host[i] != device[i]) {
                search->change.first = search->change.is_found ? search->change.first : i;
                search->change.last = i;
                search->change.is_found = true;
            }
        }
    }
}

/* A program may free the host's bytes and keep the mapping. */
static struct dm_change search_for_change(const struct dm_checked *block, size_t offset,
                                          size_t bytes, bool skips_results)
{
    struct search search = {.block = block,
                            .skips_results = skips_results,
                            .start = offset > block->known ? offset : block->known,
                            .end = offset + bytes < block->known_end ? offset + bytes
                                                                     : block->known_end};
    return block->synced && dm_try(find_change, &search) && search.change.is_found &&
                   !dm_block_has_lost_host(block)
               ? search.change
               : (struct dm_change){0};
}

struct dm_change dm_mirror_host_change(const struct dm_checked *block, size_t offset, size_t bytes)
{
    return search_for_change(block, offset, bytes, false);
}

struct dm_change dm_mirror_lost_change(const struct dm_checked *block, size_t offset, size_t bytes)
{
    return search_for_change(block, offset, bytes, block->has_rival);
}

bool dm_mirror_device_has_changed(const struct dm_checked *block)
{
    return !block->synced || block->known > 0 || block->known_end < block->bytes ||
           memcmp(dm_open_address(block->start), block->synced, block->bytes) != 0;
}

static void remember(void *argument)
{
    const struct search *range = argument;
    memcpy(range->block->synced + range->start, range->block->host + range->start,
           range->end - range->start);
}

void dm_mirror_sync(struct dm_checked *block, size_t offset, size_t bytes)
{
    if (!block->synced) {
        block->synced = malloc(block->bytes);
        if (!block->synced) {
            return;
        }
        block->known = block->known_end = offset;
    }
    /* The known part stays one range, so it takes in any gap. */
    struct search range = {.block = block,
                           .start = offset < block->known_end ? offset : block->known_end,
                           .end = offset + bytes > block->known ? offset + bytes : block->known};
    if (dm_try(remember, &range)) {
        block->known = range.start < block->known ? range.start : block->known;
        block->known_end = range.end > block->known_end ? range.end : block->known_end;
        block->reads_since_copy = 0;
        block->has_rival &= bytes < block->bytes;
    }
}
