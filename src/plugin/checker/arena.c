#include "plugin/checker/arena.h"

#include "base/compiler.h"
#include "base/output.h"
#include "plugin/checker/blocks.h"
#include "plugin/checker/process.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct dm_arena dm_arena;

static DM_THREAD_LOCAL bool is_own_fork;
static DM_THREAD_LOCAL unsigned char *childs_copy;

/* The size of the one mapping that holds all parts. If it has a `base`, this also places them. */
static size_t lay_out(size_t size, unsigned char *base, struct dm_arena *arena)
{
    const size_t pages = size / DM_PAGE;
    const size_t granules = size / DM_GRANULE;
    const size_t owners = 2 * size + 2 * pages;
    const size_t blocks = owners + granules * sizeof(uint32_t);
    const size_t shared = blocks + granules * sizeof(struct dm_checked);
    if (base) {
        arena->size = size;
        arena->cell_zone = size / 64;
        arena->open = base;
        arena->states = base + size;
        arena->page_flags = base + 2 * size;
        arena->touched_pages = base + 2 * size + pages;
        arena->owners = (void *)(base + owners);
        arena->blocks = (void *)(base + blocks);
        arena->shared = (void *)(base + shared);
    }
    return shared + sizeof(struct dm_shared);
}

static unsigned char *map_parts(size_t size)
{
    void *base = mmap(NULL, lay_out(size, NULL, NULL), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (base == MAP_FAILED) {
        return NULL;
    }
    madvise(base, lay_out(size, NULL, NULL), MADV_DONTDUMP);
    return base;
}

static void close_all(void)
{
    mprotect(dm_arena.start + dm_arena.cell_zone, dm_arena.size - dm_arena.cell_zone, PROT_NONE);
}

static void copy_for_child(const struct dm_arena *copy)
{
    const struct dm_shared *shared = dm_arena.shared;
    memcpy(copy->shared, shared, offsetof(struct dm_shared, running));
    memcpy(copy->open, dm_arena.open, shared->cells_used);
    memcpy(copy->blocks, dm_arena.blocks, shared->block_count * sizeof *copy->blocks);
    const size_t first = dm_arena.cell_zone / DM_GRANULE;
    memcpy(copy->owners + first, dm_arena.owners + first,
           (shared->used / DM_GRANULE - first) * sizeof *copy->owners);
    for (uint32_t index = 0; index < shared->block_count; index++) {
        const struct dm_checked *block = &dm_arena.blocks[index];
        const size_t offset = dm_arena_offset(block->pages);
        const size_t bytes = block->is_live ? (size_t)(block->pages_end - block->pages) : 0;
        copy->blocks[index].touched = false;
        memcpy(copy->open + offset, dm_arena.open + offset, bytes);
        memcpy(copy->states + offset, dm_arena.states + offset, block->is_exact ? bytes : 0);
        memcpy(copy->page_flags + offset / DM_PAGE, dm_arena.page_flags + offset / DM_PAGE,
               bytes / DM_PAGE);
    }
}

static void before_fork(void)
{
    childs_copy = is_own_fork ? NULL : map_parts(dm_arena.size);
    if (childs_copy) {
        struct dm_arena copy;
        lay_out(dm_arena.size, childs_copy, &copy);
        dm_blocks_lock();
        copy_for_child(&copy);
        dm_blocks_unlock();
    }
}

static void after_fork_in_parent(void)
{
    if (childs_copy) {
        munmap(childs_copy, lay_out(dm_arena.size, NULL, NULL));
    }
}

static void after_fork_in_child(void)
{
    if (is_own_fork) {
        return;
    }
    const int flags = MREMAP_MAYMOVE | MREMAP_FIXED;
    const size_t bytes = lay_out(dm_arena.size, NULL, NULL);
    if (!childs_copy || mremap(childs_copy, bytes, bytes, flags, dm_arena.open) == MAP_FAILED ||
        mremap(dm_arena.open, 0, dm_arena.size, flags, dm_arena.start) == MAP_FAILED) {
        dm_print("devmem: warning: there is no memory for a forked child's copy of the emulated "
                 "devices, so it shares its parent's\n");
    }
    close_all();
    dm_blocks_after_fork();
    dm_processes_disconnect();
}

pid_t dm_arena_fork(void)
{
    is_own_fork = true;
    const pid_t child = fork();
    is_own_fork = false;
    return child;
}

/* It takes only addresses. Where those are limited, it makes do with fewer. */
bool dm_arena_create(void)
{
    for (size_t size = (size_t)1 << 40; !dm_arena.start && size >= (size_t)1 << 28; size /= 2) {
        unsigned char *base = map_parts(size);
        void *second = base ? mremap(base, 0, size, MREMAP_MAYMOVE) : MAP_FAILED;
        if (second != MAP_FAILED) {
            lay_out(size, base, &dm_arena);
            dm_arena.start = second;
            dm_arena.shared->used = dm_arena.cell_zone;
            close_all();
            pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
        } else if (base) {
            munmap(base, lay_out(size, NULL, NULL));
        }
    }
    return dm_arena.start != NULL;
}

void dm_arena_discard(const unsigned char *address, size_t bytes)
{
    madvise(dm_open_address(address), bytes, MADV_REMOVE);
    madvise(dm_states_at(address), bytes, MADV_REMOVE);
}

unsigned char *dm_check_reach(const void *address)
{
    return dm_arena_holds(address) ? dm_open_address(address) : (unsigned char *)address;
}
