/*
 * A run is a row of neighbours that are offered or free. A block in use is in no bin, so its bin's
 * number can mark it as offered, and its links can join the first and last offers of its run.
 */
#include "memory/victims.h"

#include "base/host_memory.h"

#include <assert.h>

static const uint32_t OFFERED = UINT32_MAX;

static bool is_offered(const struct dm_block *block)
{
    return block && !block->is_free && block->bin == OFFERED;
}

static size_t length_of(const struct dm_block *first, const struct dm_block *last)
{
    const struct dm_slab *slab = first->slab;
    return ((last->address - first->address) >> slab->arena->heap.spread) + last->size;
}

/* Joins the block to the runs on both sides, and gives the ends of the result. */
static void join_run(struct dm_block *block, struct dm_block **first, struct dm_block **last)
{
    /* No two free blocks are neighbours. */
    struct dm_block *before = block->before;
    struct dm_block *after = block->after;
    before = before && before->is_free ? before->before : before;
    after = after && after->is_free ? after->after : after;
    struct dm_block *first_offer = is_offered(before) ? before->previous : block;
    struct dm_block *last_offer = is_offered(after) ? after->next : block;
    block->bin = OFFERED;
    first_offer->next = last_offer;
    last_offer->previous = first_offer;
    *first =
        first_offer->before && first_offer->before->is_free ? first_offer->before : first_offer;
    *last = last_offer->after && last_offer->after->is_free ? last_offer->after : last_offer;
}

/* Keeps as much of a run as the request needs. */
static void choose_run(struct dm_victims *victims, const struct dm_block *first,
                       const struct dm_block *last)
{
    const size_t needed = victims->shortage.block_size;
    while (first != last && length_of(first->after, last) >= needed && !first->is_free) {
        first = first->after;
    }
    while (first != last && length_of(first, last->before) >= needed) {
        last = last->before;
    }
    victims->first = first;
    victims->last = last;
    victims->shortage.has_block = true;
    for (const struct dm_block *block = first; block != last->after; block = block->after) {
        victims->bytes_in_run += block->is_free ? 0 : block->size;
    }
}

static bool block_will_do(const struct dm_victims *victims)
{
    return victims->shortage.has_block && victims->offered_bytes >= victims->shortage.over_limit;
}

bool dm_victims_offer(struct dm_victims *victims, struct dm_block *block, size_t bytes)
{
    const struct dm_shortage *shortage = &victims->shortage;
    victims->offered_bytes += block ? block->size : bytes;
    if (block) {
        assert(!block->is_free && !is_offered(block));
        struct dm_block *first = NULL;
        struct dm_block *last = NULL;
        join_run(block, &first, &last);
        if (shortage->block_size > 0 && !shortage->has_block &&
            length_of(first, last) >= shortage->block_size) {
            choose_run(victims, first, last);
        }
        struct dm_slab *slab = block->slab;
        slab->is_offered = !first->before && !last->after;
        bytes = slab->is_offered ? slab->size : 0;
    }
    victims->whole_slab_bytes += bytes;
    return block_will_do(victims) || victims->whole_slab_bytes >= shortage->slab_bytes;
}

bool dm_victims_include(struct dm_victims *victims, const struct dm_block *block, size_t bytes)
{
    if (!block_will_do(victims)) {
        return !block || ((const struct dm_slab *)block->slab)->is_offered;
    }
    if (block && victims->first && block->slab == victims->first->slab &&
        block->address >= victims->first->address && block->address <= victims->last->address) {
        return true;
    }
    size_t *over_limit = &victims->shortage.over_limit;
    const bool is_needed = *over_limit > victims->bytes_in_run;
    *over_limit -= is_needed ? dm_min(block ? block->size : bytes, *over_limit) : 0;
    return is_needed;
}

void dm_victims_withdraw(struct dm_block *block)
{
    if (block) {
        block->bin = 0;
        ((struct dm_slab *)block->slab)->is_offered = false;
    }
}
