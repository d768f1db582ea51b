#include "memory/pinned.h"

#include "base/error.h"
#include "base/host_memory.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/text.h"
#include "base/watch.h"
#include "devices/fast_path.h"
#include "devices/registry.h"

#include <devmem/pool.h>

#include <sys/mman.h>
#include <sys/queue.h>
#include <unistd.h>

enum {
    SLAB_STEP = 2 << 20,
    SLAB_LEAST = 16 << 20
};

/* A registration: a slab, or the program's memory. */
struct dm_pin {
    struct dm_interval pages;
    size_t length; /* on the books, which leave out red zones */
    void *base;
    const struct dm_device *device;
    struct dm_block *idle_block; /* covers a slab, while it is idle */
    LIST_ENTRY(dm_pin) idle_link;
};

static struct dm_lock lock; /* guards all this, and is held while the driver pins */
static struct dm_heap heap;
static struct dm_intervals pinned_pages;
static LIST_HEAD(, dm_pin) idle_slabs;
static size_t idle;
static devmem_pinned_stats books;
static bool has_limit;

static void lock_books(void)
{
    dm_lock(&lock);
    if (!has_limit) {
        has_limit = true;
        books.limit = dm_setting_size("DEVMEM_PINNED_LIMIT", 0, dm_host_memory_total() / 4);
    }
}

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

/* In a forked child and during exit the driver is out of reach, and has no pins left. */
static void drop(struct dm_pin *pin)
{
    if (dm_registry_is_running()) {
        dm_host_unregister(pin->device, pin->base);
    }
    dm_intervals_remove(&pinned_pages, &pin->pages);
    books.reserved -= pin->length;
    dm_free(pin);
}

static void mark_busy(struct dm_pin *slab)
{
    LIST_REMOVE(slab, idle_link);
    idle -= slab->length;
}

/* Returns idle slabs until at most `keep` bytes of them are left and `wanted` more would fit. */
static void shed(size_t keep, size_t wanted)
{
    while (idle > keep || (idle > 0 && books.reserved + wanted > books.limit)) {
        struct dm_pin *slab = LIST_FIRST(&idle_slabs);
        void *pages = slab->base; /* NOLINT: mark_busy() unlinks a slab before its free */
        const size_t size = slab->length;
        mark_busy(slab);
        dm_heap_remove(&heap, slab->idle_block);
        drop(slab);
        unmap_slab(pages, size);
    }
}

/* The driver pins whole pages, and its manual leaves open what two pins on one page do. */
static struct dm_pin *add(const struct dm_device *device, void *host, size_t bytes, bool read_only,
                          unsigned spread)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    struct dm_pin *pin = dm_calloc(sizeof *pin);
    if (!pin) {
        return NULL;
    }
    pin->pages.start = (uintptr_t)host / page * page;
    pin->pages.end = dm_round_up((uintptr_t)host + bytes, page);
    pin->length = (pin->pages.end - pin->pages.start) >> spread;
    pin->base = host;
    pin->device = device;
    shed(SIZE_MAX, pin->length);
    if (books.reserved + pin->length <= books.limit &&
        !dm_intervals_insert(&pinned_pages, &pin->pages)) {
        if (dm_host_register(device, host, bytes, read_only)) {
            books.reserved += pin->length;
            books.registrations++;
            return pin;
        }
        dm_intervals_remove(&pinned_pages, &pin->pages);
    }
    dm_free(pin);
    return NULL;
}

static struct dm_block *add_slab(const struct dm_device *device, size_t size)
{
    void *pages = map_slab(size);
    if (!pages) {
        return NULL;
    }
    heap.spread = dm_is_watched;
    struct dm_pin *slab = add(device, pages, size << heap.spread, false, heap.spread);
    struct dm_block *block = slab ? dm_heap_add(&heap, slab, (uintptr_t)pages, size) : NULL;
    if (block) {
        slab->idle_block = block;
        LIST_INSERT_HEAD(&idle_slabs, slab, idle_link);
        idle += size;
        return block;
    }
    if (slab) {
        drop(slab);
    }
    unmap_slab(pages, size);
    return NULL;
}

static struct dm_block *take(const struct dm_device *device, size_t size)
{
    struct dm_block *block = dm_heap_find_exactly(&heap, size);
    const size_t generous = dm_max(dm_round_up(size, SLAB_STEP), SLAB_LEAST);
    if (!block && books.reserved - idle + generous <= books.limit) {
        block = add_slab(device, generous);
    }
    if (!block) {
        block = add_slab(device, dm_round_up(size, (size_t)sysconf(_SC_PAGESIZE)));
    }
    const bool was_idle = block && dm_block_is_whole_slab(block);
    if (!block || !dm_heap_take(&heap, block, size)) {
        return NULL;
    }
    if (was_idle) {
        mark_busy(block->slab);
    }
    books.in_use += size;
    return block;
}

static void note_refusal(const struct dm_device *device, size_t bytes)
{
    books.refusals++;
    dm_log(DEVMEM_LOG_INFO, "%s stay pageable: %s", dm_size(bytes).text,
           device ? "the pinned limit or the driver refused them, or a page of theirs is pinned"
                  : "no device has the fast path");
}

struct dm_block *dm_pinned_allocate(const struct dm_call *call, size_t bytes)
{
    const struct dm_device *device = dm_any_fast_device(call);
    lock_books();
    struct dm_block *block = NULL;
    if (device && bytes <= dm_min(books.limit, SIZE_MAX / 4)) {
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

void dm_pinned_free(struct dm_block *block)
{
    struct dm_pin *slab = block->slab;
    if (dm_is_watched) {
        dm_watch_end((void *)block->address, block->size);
    }
    dm_lock(&lock);
    books.in_use -= block->size;
    block = dm_heap_give_back(&heap, block);
    if (dm_block_is_whole_slab(block)) {
        slab->idle_block = block;
        LIST_INSERT_HEAD(&idle_slabs, slab, idle_link);
        idle += block->size;
        shed(books.limit / 4, 0);
    }
    dm_unlock(&lock);
}

struct dm_pin *dm_pin(const struct dm_call *call, void *host, size_t bytes, bool read_only)
{
    const struct dm_device *device = dm_any_fast_device(call);
    if (device) {
        dm_registry_expect_pinned_edges();
    }
    lock_books();
    struct dm_pin *pin = device && bytes > 0 ? add(device, host, bytes, read_only, 0) : NULL;
    if (pin) {
        books.in_use += pin->length;
    } else {
        note_refusal(device, bytes);
    }
    dm_unlock(&lock);
    return pin;
}

void dm_unpin(struct dm_pin *pin)
{
    dm_lock(&lock);
    books.in_use -= pin->length;
    drop(pin);
    dm_unlock(&lock);
}

devmem_status devmem_pinned_get_stats(devmem_pinned_stats *stats)
{
    struct dm_call *call = dm_call_begin(__func__);
    lock_books();
    const devmem_pinned_stats copy = books;
    dm_unlock(&lock);
    return dm_call_end(call, dm_deliver_struct(stats, &copy, sizeof copy, "stats"));
}

devmem_status devmem_pinned_set_limit(size_t bytes)
{
    struct dm_call *call = dm_call_begin(__func__);
    lock_books();
    books.limit = bytes;
    shed(bytes / 4, 0);
    dm_unlock(&lock);
    return dm_call_end(call, DEVMEM_OK);
}

devmem_status devmem_pinned_trim(void)
{
    struct dm_call *call = dm_call_begin(__func__);
    lock_books();
    shed(0, 0);
    dm_unlock(&lock);
    return dm_call_end(call, DEVMEM_OK);
}
