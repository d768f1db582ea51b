/*
 * Which tracked buffers are on a device, and evicting them.
 *
 * Eviction only tries its victims' locks, since its own call may hold others. If one is taken, or
 * another call has claimed the victim meanwhile, the request fails, and its call is retried alone.
 */
#include "base/host_memory.h"
#include "base/log.h"
#include "memory/room.h"
#include "tracking/tracker.h"

#include <assert.h>

TAILQ_HEAD(dm_replica_list, dm_replica);

/* A device's replicas that have memory of their own, or are about to get it. */
static struct residents {
    struct dm_replica_list idle; /* least recently used first */
    struct dm_replica_list in_use;
} residents[DM_DEVICES_MAX];

static struct dm_lock lock = {.rank = DM_RANK_RESIDENTS}; /* guards them all */

static size_t size_of(const struct dm_replica *replica)
{
    return dm_round_up(replica->tracker->buffer->size, DM_GRANULE);
}

/* Changes what decides the replica's list, and puts it at the end of that list. */
static void relist(struct dm_replica *replica, size_t accesses, bool is_resident)
{
    const bool has_memory = replica->device && replica->holder == replica && size_of(replica) > 0;
    if (has_memory) {
        dm_lock(&lock);
    }
    replica->accesses = accesses;
    replica->is_resident = is_resident;
    if (!has_memory) {
        return;
    }
    if (replica->list) {
        TAILQ_REMOVE(replica->list, replica, link);
    }
    struct residents *lists = &residents[replica->device->id];
    replica->list = accesses > 0 ? &lists->in_use : is_resident ? &lists->idle : NULL;
    if (replica->list) {
        if (TAILQ_EMPTY(replica->list)) {
            TAILQ_INIT(replica->list);
        }
        TAILQ_INSERT_TAIL(replica->list, replica, link);
    }
    dm_unlock(&lock);
}

void dm_replica_count_access(struct dm_replica *replica, int change)
{
    assert(change > 0 || replica->accesses > 0);
    relist(replica, replica->accesses + (size_t)change, replica->is_resident);
}

void dm_replica_forget(struct dm_replica *replica)
{
    relist(replica, 0, false);
}

/* ---- One replica ---- */

static bool can_leave(const struct dm_replica *replica)
{
    return replica->accesses == 0 && replica->tracker->host_writes == 0;
}

/* The tracker has caught up with the buffer's work. */
static devmem_status evict(struct dm_replica *replica)
{
    devmem_status status = dm_registry_check_usable();
    if (status == DEVMEM_OK) {
        status = dm_write_back(replica);
    }
    if (status != DEVMEM_OK) {
        return status;
    }
    dm_ranges_move(&replica->current, NULL, &replica->tracker->spares);
    relist(replica, 0, false);
    struct dm_mapping *mapping = replica->mapping;
    /* Only a query can have this lock, and that waits for nothing. */
    while (!dm_try_lock(&mapping->lock)) {
        dm_give_way();
    }
    if (dm_mapping_is_mapped(mapping)) {
        dm_mapping_exit(mapping, DEVMEM_DELETE);
    }
    dm_unlock(&mapping->lock);
    dm_pool_of(replica->device)->evictions++;
    dm_log(DEVMEM_LOG_INFO, "evicted %s from device %d",
           dm_buffer_describe(replica->tracker->buffer).text, replica->device->id);
    return DEVMEM_OK;
}

devmem_status dm_evict_on_request(struct dm_replica *replica)
{
    if (!replica || !replica->is_resident) {
        return DEVMEM_OK;
    }
    if (!can_leave(replica)) {
        return dm_fail(DEVMEM_ERR_BUSY, "an open access holds it on device %d",
                       replica->device->id);
    }
    const devmem_status status = dm_tracker_await(replica->tracker);
    return status == DEVMEM_OK ? evict(replica) : status;
}

/* ---- Making room ---- */

struct chosen {
    struct dm_replica *first; /* each is leaving, and its buffer is in use; linked by next_victim */
    bool make_room;
};

static bool may_be_offered(const struct dm_replica *replica, bool waits_for_work)
{
    const struct dm_buffer *buffer = replica->tracker->buffer;
    return !replica->is_leaving && buffer->uses > 0 && (waits_for_work || !buffer->pending);
}

/*
 * Offers the idle replicas to the pool, least recently used first, and keeps those that it needs.
 */
static struct chosen choose_victims(struct dm_pool *pool, struct dm_shortage shortage,
                                    bool waits_for_work)
{
    struct dm_victims choice = {.shortage = shortage};
    struct chosen victims = {0};
    struct dm_replica *offers = NULL;
    struct dm_replica **end = &offers;
    dm_lock(&lock);
    dm_lock(&pool->slabs.lock);
    for (struct dm_replica *replica = TAILQ_FIRST(&residents[pool->device->id].idle);
         replica && !victims.make_room; replica = TAILQ_NEXT(replica, link)) {
        if (may_be_offered(replica, waits_for_work)) {
            victims.make_room = dm_victims_offer(&choice, replica->block, size_of(replica));
            *end = replica;
            end = &replica->next_offer;
        }
    }
    *end = NULL;
    end = &victims.first;
    for (struct dm_replica *replica = offers; victims.make_room && replica;
         replica = replica->next_offer) {
        /* A buffer that has begun to end meanwhile frees its memory by itself. */
        if (dm_victims_include(&choice, replica->block, size_of(replica)) &&
            dm_buffer_try_use(replica->tracker->buffer)) {
            replica->is_leaving = true;
            *end = replica;
            end = &replica->next_victim;
        }
    }
    *end = NULL;
    for (struct dm_replica *replica = offers; replica; replica = replica->next_offer) {
        dm_victims_withdraw(replica->block);
    }
    dm_unlock(&pool->slabs.lock);
    dm_unlock(&lock);
    return victims;
}

/* `*has_left` is false if another call is in the way. */
static devmem_status evict_victim(struct dm_replica *victim, bool waits_for_work, bool *has_left)
{
    struct dm_tracker *tracker = victim->tracker;
    *has_left = dm_try_lock(&tracker->lock);
    if (!*has_left) {
        return DEVMEM_OK;
    }
    devmem_status status = DEVMEM_OK;
    *has_left = can_leave(victim) && (waits_for_work || !tracker->buffer->pending);
    if (*has_left && victim->is_resident) {
        /* A failure of its pending work is left for the buffer's own next call to report. */
        dm_tracker_catch_up(tracker);
        status = evict(victim);
    }
    dm_unlock(&tracker->lock);
    return status;
}

static size_t total_of(const struct dm_replica_list *list, bool is_programs, size_t *count,
                       struct dm_phrase *first)
{
    size_t bytes = 0;
    for (const struct dm_replica *replica = TAILQ_FIRST(list); replica;
         replica = TAILQ_NEXT(replica, link)) {
        if (replica->is_resident && (replica->programs_accesses > 0) == is_programs) {
            if (count && (*count)++ == 0) {
                *first = dm_buffer_describe(replica->tracker->buffer);
            }
            bytes += size_of(replica);
        }
    }
    return bytes;
}

static void explain_what_stays(struct dm_pool *pool)
{
    const struct residents *lists = &residents[pool->device->id];
    size_t count = 0;
    struct dm_phrase first;
    dm_lock(&lock);
    const size_t idle = total_of(&lists->idle, false, NULL, NULL);
    const size_t accessed = total_of(&lists->in_use, true, &count, &first);
    const size_t own = total_of(&lists->in_use, false, NULL, NULL);
    dm_lock(&pool->slabs.lock);
    const size_t untracked = dm_surplus(pool->buffers.in_use, idle + accessed + own);
    dm_unlock(&pool->slabs.lock);
    dm_unlock(&lock);
    if (idle > 0) {
        dm_error_append("Evicting the %s that can leave would not free enough in one piece",
                        dm_size(idle).text);
    } else {
        dm_error_append("Nothing can be evicted");
    }
    if (count > 0) {
        dm_error_append("%zu tracked buffer(s) with an open access hold %s, among them %s", count,
                        dm_size(accessed).text, first.text);
    }
    if (own > 0) {
        dm_error_append("This call's other buffers hold %s", dm_size(own).text);
    }
    if (untracked > 0) {
        dm_error_append("Manual mappings and device-only buffers hold %s", dm_size(untracked).text);
    }
}

static devmem_status evict_for_room(struct dm_pool *pool, struct dm_shortage shortage,
                                    bool last_try, bool *has_evicted)
{
    const struct chosen victims = choose_victims(pool, shortage, last_try);
    devmem_status status = DEVMEM_OK;
    *has_evicted = victims.make_room;
    for (struct dm_replica *victim = victims.first, *next = NULL; victim; victim = next) {
        if (status == DEVMEM_OK && *has_evicted) {
            status = evict_victim(victim, last_try, has_evicted);
        }
        next = victim->next_victim;
        dm_lock(&lock);
        victim->is_leaving = false;
        dm_unlock(&lock);
        dm_buffer_let_go(victim->tracker->buffer, DM_USE_PLAIN);
    }
    if (status == DEVMEM_OK && last_try && !*has_evicted) {
        explain_what_stays(pool);
    }
    return status;
}

/* With the call alone, a replica that is in use, but not by the program, is one that it needs. */
static size_t measure_call(const struct dm_device *device, size_t bytes)
{
    size_t totals[2] = {0, 0}; /* by whether they are resident */
    dm_lock(&lock);
    for (const struct dm_replica *replica = TAILQ_FIRST(&residents[device->id].in_use); replica;
         replica = TAILQ_NEXT(replica, link)) {
        totals[replica->is_resident] += replica->programs_accesses == 0 ? size_of(replica) : 0;
    }
    dm_unlock(&lock);
    return totals[true] > 0 ? totals[true] + dm_max(totals[false], bytes) : 0;
}

static const struct dm_evictor evictor = {evict_for_room, measure_call};

devmem_status dm_make_resident(struct dm_replica *replica)
{
    assert(replica->accesses > 0 && !replica->is_resident);
    struct dm_mapping *mapping = replica->mapping;
    struct dm_enter whole = {.direction = DEVMEM_ALLOC, .bytes = mapping->buffer->size};
    struct dm_pool *pool = NULL;
    devmem_status status = dm_pool_get(replica->device, &pool);
    if (status != DEVMEM_OK) {
        return status;
    }
    pool->evictor = &evictor;
    dm_lock(&mapping->lock);
    status = dm_mapping_enter(mapping, &whole);
    replica->address = dm_on_device(mapping->device, mapping->address);
    replica->block = mapping->block;
    dm_unlock(&mapping->lock);
    if (status == DEVMEM_OK) {
        relist(replica, replica->accesses, true);
    } else if (status == DEVMEM_ERR_DEVICE_MEMORY && !dm_pool_could_hold(pool, whole.bytes)) {
        return dm_fail(DEVMEM_ERR_DEVICE_MEMORY,
                       "it is larger than device %d and its pool limit allow, and a tracked buffer "
                       "is resident whole; use a pipeline (<devmem/pipeline.h>) or smaller buffers",
                       mapping->device->id);
    }
    return status;
}
