/*
 * Large blocks are in a tree. Small ones are in a table by address, which takes no lock, and which
 * forgets a block when another takes its entry. That only loses a check.
 */
#include "plugin/checker/host_heap.h"

#include "base/compiler.h"
#include "base/intervals.h"
#include "plugin/checker/exact/exact.h"
#include "plugin/checker/findings.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    ENTRIES = 1 << 20,
    STEP = 16, /* malloc's alignment */
    /* An entry is an address, then a flag for a block that was freed, then a size. */
    FREED = DM_PAGE,
    ADDRESS_SHIFT = 13,
    MOST_CAPTURES = 50000, /* each takes microseconds */
};

static struct {
    _Atomic(uint64_t) block;
    const void *_Atomic site;
} small[ENTRIES];

struct large {
    struct dm_interval range;
    const void *site;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct dm_intervals large;
static bool is_recording;

static void lock_tree(void)
{
    pthread_mutex_lock(&lock);
}

static void unlock_tree(void)
{
    pthread_mutex_unlock(&lock);
}

/* The tree may have been in the middle of a change. */
static void after_fork_in_child(void)
{
    if (pthread_mutex_trylock(&lock) != 0) {
        large.root = NULL;
        is_recording = false;
    }
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

void dm_heap_record(bool records)
{
    if (records) {
        pthread_atfork(NULL, NULL, after_fork_in_child);
    }
    is_recording = records && dm_owner_of(dlsym(RTLD_DEFAULT, "malloc")) == DM_DEVMEM_CODE;
}

bool dm_heap_is_known(void)
{
    return is_recording;
}

static struct dm_allocation describe(const struct dm_interval *range)
{
    return (struct dm_allocation){(const void *)range->start, range->end - range->start,
                                  DM_CONTAINER(range, struct large, range)->site};
}

static struct dm_allocation find_large(const void *address)
{
    lock_tree();
    const struct dm_interval *range = dm_intervals_first_from(&large, (uintptr_t)address);
    const struct dm_allocation found =
        range && range->start <= (uintptr_t)address ? describe(range) : (struct dm_allocation){0};
    unlock_tree();
    return found;
}

/* Gives the entry of the nearest small block that starts at or before the address, or 0. */
static uint64_t find_small(const void *address, size_t reach, struct dm_allocation *out)
{
    for (size_t back = (uintptr_t)address % STEP; back <= reach; back += STEP) {
        const uintptr_t start = (uintptr_t)address - back;
        const uint64_t entry = small[start / STEP % ENTRIES].block;
        if (entry >> ADDRESS_SHIFT == start && (!(entry & FREED) || back == 0)) {
            if (!(entry & FREED) && back < entry % FREED) {
                *out = (struct dm_allocation){(const void *)start, entry % FREED,
                                              small[start / STEP % ENTRIES].site};
            }
            return entry;
        }
    }
    return 0;
}

struct dm_allocation dm_heap_find(const void *address, size_t bytes)
{
    struct dm_allocation found = {0};
    if (is_recording && address) {
        found = find_large(address);
        if (!found.start) {
            find_small(address, bytes <= STEP ? 0 : DM_PAGE, &found);
        }
    }
    return found;
}

bool dm_heap_was_freed(const void *address, size_t bytes)
{
    struct dm_allocation found = is_recording ? find_large(address) : (struct dm_allocation){0};
    return is_recording && !found.start &&
           (bytes >= DM_PAGE || (find_small(address, 0, &found) & FREED));
}

void dm_heap_visit_large(void (*visit)(struct dm_allocation))
{
    for (const struct dm_interval *range = dm_intervals_first_from(&large, 0); range;
         range = dm_intervals_first_from(&large, range->end)) {
        visit(describe(range));
    }
}

/* A sanitizer has the heap to itself. */
#if !defined __SANITIZE_ADDRESS__ && !defined __SANITIZE_THREAD__

/* dlsym frees its last error message, so this look-up must not wait for the first free. */
static void (*next_free)(void *);

__attribute__((constructor(101))) static void find_free(void)
{
    next_free = DM_NEXT(free);
}

/* C++ and devmem allocate on the program's behalf, several calls away from its own code. */
static const void *site_of(const void *caller, size_t bytes)
{
    static atomic_int captures[2];
    static DM_THREAD_LOCAL bool is_capturing;
    const enum dm_code_owner owner = dm_owner_of(caller);
    if (owner == DM_PROGRAM_CODE) {
        return (const char *)caller - 1;
    }
    atomic_int *count = &captures[bytes >= DM_PAGE];
    if (owner != DM_CXX_LIBRARY_CODE || is_capturing || *count >= MOST_CAPTURES) {
        return NULL;
    }
    ++*count;
    is_capturing = true;
    const void *site = dm_capture_callers();
    is_capturing = false;
    return site;
}

static void *record(void *address, size_t bytes, const void *caller)
{
    if (!is_recording || !address) {
        return address;
    }
    const size_t index = (uintptr_t)address / STEP % ENTRIES;
    const void *site = site_of(caller, bytes);
    struct large *block = bytes >= DM_PAGE ? DM_NEXT(malloc)(sizeof *block) : NULL;
    if (block) {
        *block =
            (struct large){{.start = (uintptr_t)address, .end = (uintptr_t)address + bytes}, site};
        lock_tree();
        dm_intervals_add(&large, &block->range);
        unlock_tree();
    } else if (bytes < DM_PAGE) {
        atomic_store_explicit(&small[index].site, site, memory_order_relaxed);
        atomic_store_explicit(&small[index].block, (uintptr_t)address << ADDRESS_SHIFT | bytes,
                              memory_order_relaxed);
    }
    return address;
}

/* Gives what was known of it. */
static struct dm_allocation forget(void *address)
{
    struct dm_allocation known = {0};
    if (!is_recording || !address) {
        return known;
    }
    const size_t usable = malloc_usable_size(address);
    dm_exact_host_freed(address, usable);
    if (find_small(address, 0, &known)) {
        atomic_store_explicit(&small[(uintptr_t)address / STEP % ENTRIES].block,
                              (uintptr_t)address << ADDRESS_SHIFT | FREED, memory_order_relaxed);
    }
    if (usable >= DM_PAGE) {
        lock_tree();
        struct dm_interval *range = dm_intervals_first_from(&large, (uintptr_t)address);
        if (range && range->start == (uintptr_t)address) {
            known = describe(range);
            dm_intervals_remove(&large, range);
            next_free(range);
        }
        unlock_tree();
    }
    return known;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
void *malloc(size_t bytes)
{
    if (!is_recording) { /* as a last call, so that a leak checker sees who made it */
        return DM_NEXT(malloc)(bytes);
    }
    return record(DM_NEXT(malloc)(bytes), bytes, __builtin_return_address(0));
}

void *calloc(size_t count, size_t size)
{
#if !__GLIBC_PREREQ(2, 34)
    /* dlsym calls calloc there, and copes with its failure. */
    static DM_THREAD_LOCAL volatile bool inside;
    if (inside) {
        return NULL;
    }
    inside = true;
    void *address = DM_NEXT(calloc)(count, size);
    inside = false;
#else
    if (!is_recording) {
        return DM_NEXT(calloc)(count, size);
    }
    void *address = DM_NEXT(calloc)(count, size);
#endif
    return record(address, count * size, __builtin_return_address(0));
}

void *realloc(void *address, size_t bytes)
{
    const struct dm_allocation before = forget(address);
    void *moved = DM_NEXT(realloc)(address, bytes);
    if (!moved && bytes > 0 && before.start) {
        record(address, before.bytes, __builtin_return_address(0));
    }
    return record(moved, bytes, __builtin_return_address(0));
}

void *aligned_alloc(size_t alignment, size_t bytes)
{
    return record(DM_NEXT(aligned_alloc)(alignment, bytes), bytes, __builtin_return_address(0));
}

void *memalign(size_t alignment, size_t bytes)
{
    return record(DM_NEXT(memalign)(alignment, bytes), bytes, __builtin_return_address(0));
}

int posix_memalign(void **out, size_t alignment, size_t bytes)
{
    const int error = DM_NEXT(posix_memalign)(out, alignment, bytes);
    record(error ? NULL : *out, bytes, __builtin_return_address(0));
    return error;
}

void free(void *address)
{
    if (next_free) { /* what is freed before that is kept */
        forget(address);
        next_free(address);
    }
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

#endif
