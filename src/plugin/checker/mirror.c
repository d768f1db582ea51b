/* Comparing a mapping's host bytes, its device bytes, and the host's as they were when last copied. */
#include "plugin/checker/blocks.h"
#include "plugin/checker/signals.h"

#include <stdlib.h>
#include <string.h>

struct search {
    const struct dm_checked *block;
    size_t start, end;
    struct dm_change change;
};

static void find_change(void *argument)
{
    struct search *search = argument;
    const struct dm_checked *block = search->block;
    const unsigned char *device = dm_open_address(block->start);
    for (size_t at = search->start; at < search->end; at += DM_PAGE) {
        const size_t bytes = search->end - at < DM_PAGE ? search->end - at : DM_PAGE;
        if (memcmp(block->host + at, block->synced + at, bytes) == 0) {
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
struct dm_change dm_mirror_host_change(const struct dm_checked *block, size_t offset, size_t bytes)
{
    struct search search = {.block = block,
                            .start = offset > block->known ? offset : block->known,
                            .end = offset + bytes < block->known_end ? offset + bytes
                                                                     : block->known_end};
    return block->synced && dm_try(find_change, &search) && search.change.is_found &&
                   !dm_block_has_lost_host(block)
               ? search.change
               : (struct dm_change){0};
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
    }
}
