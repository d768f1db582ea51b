#include "memory/pinned.h"

#include "base/error.h"
#include "base/host_memory.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/text.h"
#include "base/watch.h"
#include "devices/fast_path.h"
#include "devices/registry.h"
#include "memory/slabs.h"

#include <devmem/pool.h>

#include <sys/mman.h>
#include <unistd.h>

enum {
    SLAB_STEP = 2 << 20,
    SLAB_LEAST = 16 << 20
};

/* A registration: a slab, or the program's memory. */
struct dm_pin {
    struct dm_interval pages;
    void *base;
    size_t bytes;
    const struct dm_device *device;
};

static devmem_status obtain(struct dm_slab_pool *unused, struct dm_slab *slab);
static void release(struct dm_slab_pool *unused, const struct dm_slab *slab);

/* It guards all this, the pool too, and is held while the driver pins. */
static struct dm_lock lock = {.rank = DM_RANK_PINNED};
static const struct dm_provider provider = {obtain, release};
static struct dm_slab_pool pool = {
    .provider = &provider,
    .provider_lock.rank = DM_RANK_PROVIDER,
    .idle_limit = SIZE_MAX,
    .idle_slabs = TAILQ_HEAD_INITIALIZER(pool.idle_slabs),
};
static struct dm_account pooled;
static struct dm_arena arena;
static const struct dm_device *pinning_device; /* whose driver pins the next slab */
static struct dm_intervals pinned_pages;
static atomic_size_t pinned_in_place;
static size_t limit;
static uint64_t registrations, refusals;

/* The GPU plugin pins memory outside any call, where a fork does not wait for it. */
__attribute__((constructor)) static void prepare_pinned(void)
{
    arena.account = &pooled;
    arena.heap.spread = dm_is_watched;
    dm_calls_hold_across_fork(&lock);
}

static void lock_books(void)
{
    static bool has_limit;
    dm_lock(&lock);
    if (!has_limit) {
        has_limit = true;
        limit = dm_setting_host_limit("DEVMEM_PINNED_LIMIT", dm_host_memory_total() / 4);
    }
}

/* ---- Registrations ---- */

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static struct dm_interval pages_of(const void *host, size_t bytes)
{
    return (struct dm_interval){.start = (uintptr_t)host / page_size() * page_size(),
                                .end = dm_round_up((uintptr_t)host + bytes, page_size())};
}

/* The driver pins whole pages, and its manual leaves open what two pins on one page do. */
static struct dm_pin *add_pin(const struct dm_device *device, void *host, size_t bytes,
                              bool read_only)
{
    struct dm_pin *pin = dm_malloc(sizeof *pin);
    if (!pin) {
        return NULL;
    }
    *pin = (struct dm_pin){pages_of(host, bytes), host, bytes, device};
    if (!dm_intervals_insert(&pinned_pages, &pin->pages)) {
        if (dm_host_register(device, host, bytes, read_only)) {
            registrations++;
            return pin;
        }
        dm_intervals_remove(&pinned_pages, &pin->pages);
    }
    dm_free(pin);
    return NULL;
}

/* In a forked child and during exit the driver is out of reach, and has no pins left. */
static void drop_pin(struct dm_pin *pin)
{
    if (dm_registry_phase != DM_FORKED && dm_registry_phase != DM_EXITING) {
        dm_host_unregister(pin->device, pin->base);
    }
    dm_intervals_remove(&pinned_pages, &pin->pages);
    dm_free(pin);
}

/* ---- The provider ---- */

static void *map_slab(size_t size)
{
    if (dm_is_watched) {
        return dm_watch_map(2 * size);
    }
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) {
        return NULL;
    }
    madvise(pages, size, MADV_HUGEPAGE);
    return pages;
}

static void unmap_slab(void *pages, size_t size)
{
    if (dm_is_watched) {
        dm_watch_unmap(pages, 2 * size);
    } else {
        munmap(pages, size);
    }
}

static devmem_status obtain(struct dm_slab_pool *unused, struct dm_slab *slab)
{
    (void)unused;
    void *pages = map_slab(slab->size);
    if (!pages) {
        return DEVMEM_ERR_HOST_MEMORY;
    }
    slab->addresses.start = (uintptr_t)pages;
    slab->allocation = add_pin(pinning_device, pages, slab->size << arena.heap.spread, false);
    if (!slab->allocation) {
        unmap_slab(pages, slab->size);
        return DEVMEM_ERR_HOST_MEMORY;
    }
    return DEVMEM_OK;
}

static void release(struct dm_slab_pool *unused, const struct dm_slab *slab)
{
    (void)unused;
    drop_pin(slab->allocation);
    unmap_slab((void *)slab->addresses.start, slab->size);
}

/* ---- The budget, which leaves out red zones ---- */

static size_t reserved(void)
{
    return pooled.reserved + pinned_in_place;
}

static bool is_in_the_way(const struct dm_slab_pool *slabs, const struct dm_slab *slab,
                          size_t wanted)
{
    (void)slabs, (void)slab;
    return reserved() + wanted > limit;
}

static bool is_beyond(const struct dm_slab_pool *slabs, const struct dm_slab *slab, size_t keep)
{
    return slabs->idle > keep || is_in_the_way(slabs, slab, 0);
}

/* Whether `bytes` more are within the limit, once idle slabs have made way. */
static bool make_room(size_t bytes)
{
    dm_slabs_shed(&pool, is_in_the_way, bytes);
    return reserved() + bytes <= limit;
}

static void note_refusal(const struct dm_device *device, size_t bytes)
{
    refusals++;
    dm_log(DEVMEM_LOG_INFO, "%s stay pageable: %s", dm_size(bytes).text,
           device ? "the pinned limit or the driver refused them, or a page of theirs is pinned"
                  : "no device has the fast path");
}

/* ---- Blocks ---- */

static struct dm_block *add_slab(size_t slab_size, size_t size)
{
    struct dm_block *block = NULL;
    if (make_room(slab_size)) {
        dm_slabs_grow(&pool, &arena, slab_size, size, &block);
    }
    return block;
}

static struct dm_block *take(const struct dm_device *device, size_t size)
{
    struct dm_block *block = dm_heap_find_exactly(&arena.heap, size);
    if (block) {
        return dm_slabs_take(&pool, block, size) ? block : NULL;
    }
    pinning_device = device;
    const size_t generous = dm_max(dm_round_up(size, SLAB_STEP), SLAB_LEAST);
    if (reserved() - pool.idle + generous <= limit) {
        block = add_slab(generous, size);
    }
    return block ? block : add_slab(dm_round_up(size, page_size()), size);
}

struct dm_block *dm_pinned_allocate_with(const struct dm_device *device, size_t bytes)
{
    lock_books();
    struct dm_block *block = NULL;
    if (device && bytes <= dm_min(limit, SIZE_MAX / 4)) {
        block = take(device, dm_round_up(dm_max(bytes, 1), DM_GRANULE));
    }
    if (!block) {
        note_refusal(device, bytes);
    } else if (dm_is_watched) {
        dm_watch_begin((void *)block->address, bytes);
    }
    dm_unlock(&lock);
    return block;
}

struct dm_block *dm_pinned_allocate(size_t bytes)
{
    return dm_pinned_allocate_with(dm_any_pinning_device(), bytes);
}

void dm_pinned_free(struct dm_block *block)
{
    if (dm_is_watched) {
        dm_watch_end((void *)block->address, block->size);
    }
    dm_lock(&lock);
    const struct dm_slab *slab = block->slab;
    pooled.in_use -= block->size;
    dm_slabs_give_back(&pool, block);
    if (slab->idle_block) {
        dm_slabs_shed(&pool, is_beyond, limit / 4);
    }
    dm_unlock(&lock);
}

/* ---- The program's own memory ---- */

struct dm_pin *dm_pin(void *host, size_t bytes, bool read_only)
{
    const struct dm_device *device = dm_any_pinning_device();
    const struct dm_interval pages = pages_of(host, bytes);
    lock_books();
    struct dm_pin *pin = device && bytes > 0 && make_room(pages.end - pages.start)
                             ? add_pin(device, host, bytes, read_only)
                             : NULL;
    if (pin) {
        pinned_in_place += pages.end - pages.start;
    } else {
        note_refusal(device, bytes);
    }
    dm_unlock(&lock);
    return pin;
}

void dm_unpin(struct dm_pin *pin)
{
    dm_lock(&lock);
    pinned_in_place -= pin->pages.end - pin->pages.start;
    drop_pin(pin);
    dm_unlock(&lock);
}

static bool has_edge_inside(const struct dm_interval *pages, const void *context)
{
    const struct dm_pin *pin = (const struct dm_pin *)pages;
    const struct dm_interval *range = context;
    return range->start < (uintptr_t)pin->base || range->end > (uintptr_t)pin->base + pin->bytes;
}

bool dm_crosses_pinned_edge(const void *host, size_t bytes)
{
    if (pinned_in_place == 0) {
        return false;
    }
    const struct dm_interval range = {.start = (uintptr_t)host, .end = (uintptr_t)host + bytes};
    dm_lock(&lock);
    const bool crosses =
        dm_intervals_find(&pinned_pages, range.start, range.end, has_edge_inside, &range);
    dm_unlock(&lock);
    return crosses;
}

/* A driver may pin by the byte or by the page, so both kinds of edge count. */
size_t dm_bytes_before_pinned_edge(const void *host, size_t bytes)
{
    const uintptr_t start = (uintptr_t)host;
    dm_lock(&lock);
    const struct dm_interval *pages = dm_intervals_first_from(&pinned_pages, start);
    if (pages) {
        const struct dm_pin *pin = (const struct dm_pin *)pages;
        const uintptr_t edges[] = {pages->start, (uintptr_t)pin->base,
                                   (uintptr_t)pin->base + pin->bytes, pages->end};
        for (size_t index = 0; index < sizeof edges / sizeof *edges; index++) {
            bytes = edges[index] > start ? dm_min(bytes, edges[index] - start) : bytes;
        }
    }
    dm_unlock(&lock);
    return bytes;
}

/* ---- The public calls ---- */

devmem_status devmem_pinned_get_stats(devmem_pinned_stats *stats)
{
    dm_call_begin(__func__);
    lock_books();
    const devmem_pinned_stats all = {.in_use = pooled.in_use + pinned_in_place,
                                     .reserved = reserved(),
                                     .limit = limit,
                                     .registrations = registrations,
                                     .refusals = refusals};
    dm_unlock(&lock);
    return dm_call_end(dm_deliver_struct(stats, &all, sizeof all, "stats"));
}

devmem_status devmem_pinned_set_limit(size_t bytes)
{
    dm_call_begin(__func__);
    lock_books();
    limit = bytes;
    dm_slabs_shed(&pool, is_beyond, bytes / 4);
    dm_unlock(&lock);
    return dm_call_end(DEVMEM_OK);
}

devmem_status devmem_pinned_trim(void)
{
    dm_call_begin(__func__);
    lock_books();
    dm_slabs_shed(&pool, is_beyond, 0);
    dm_unlock(&lock);
    return dm_call_end(DEVMEM_OK);
}
