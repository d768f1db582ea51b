/*
 * Counting the memory that cannot be evicted. A hold lasts from before the call that takes the
 * memory until the call that gives it up has returned, though queued work may use it for longer.
 */
#include "contention.h"

enum {
    BLOCKS_MAX = 2
};

static atomic_uint held_blocks;
static atomic_size_t begun, ended;

/* Under an exact limit a hold is alone, so the call that takes its memory must succeed. */
static unsigned weight_of(unsigned blocks)
{
    return this_round.room == AMPLE ? blocks : BLOCKS_MAX;
}

bool begin_hold(unsigned blocks)
{
    unsigned held = held_blocks;
    if (this_round.room == EXACT || held + weight_of(blocks) > BLOCKS_MAX ||
        !atomic_compare_exchange_strong(&held_blocks, &held, held + weight_of(blocks))) {
        return false;
    }
    begun++;
    return true;
}

void end_hold(unsigned blocks)
{
    ended++;
    held_blocks -= weight_of(blocks);
}

size_t count_ended_holds(void)
{
    return ended;
}

bool hold_overlapped_call(void)
{
    return begun != me->holds_ended;
}
