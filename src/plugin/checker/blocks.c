#include "plugin/checker/blocks.h"

#include "base/compiler.h"
#include "plugin/checker/exact/exact.h"
#include "plugin/checker/findings.h"
#include "plugin/checker/host_heap.h"
#include "plugin/checker/signals.h"

#include <dlfcn.h>
#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    MAPPING_ALIGNMENT = 16,
    SCALAR_BYTES = 8,
};

DM_MUTEX(blocks_lock)
DM_MUTEX(kernel_lock)
static DM_THREAD_LOCAL struct dm_expected expected;

void dm_blocks_lock(void)
{
    pthread_mutex_lock(&blocks_lock);
}

void dm_blocks_unlock(void)
{
    pthread_mutex_unlock(&blocks_lock);
}

void dm_kernel_lock(void)
{
    pthread_mutex_lock(&kernel_lock);
}

void dm_kernel_unlock(void)
{
    pthread_mutex_unlock(&kernel_lock);
}

static void open_to_host(struct dm_checked *block)
{
    block->is_open_to_host = true;
    mprotect(block->pages, (size_t)(block->pages_end - block->pages), PROT_READ | PROT_WRITE);
}

/* What the child has inherited is its parent's to unmap, and so has no site to report. */
void dm_blocks_after_fork(void)
{
    for (uint32_t index = 0; index < dm_arena.shared->block_count; index++) {
        struct dm_checked *block = &dm_arena.blocks[index];
        block->site = NULL;
        if (block->is_live && block->is_open_to_host) {
            open_to_host(block);
        }
    }
}

void dm_expect(const struct dm_expected *next)
{
    expected = next ? *next : (struct dm_expected){0};
}

void dm_check_expect_buffer(void *host, size_t bytes, const char *name)
{
    free(expected.name);
    expected = (struct dm_expected){.host = host,
                                    .bytes = bytes,
                                    .alignment = sizeof(void *), /* the least that libgomp uses */
                                    .name = name && name[0] ? strdup(name) : NULL};
}

unsigned char dm_fresh_byte(void)
{
    return dm_state->poison ? DM_EMULATOR_POISON : 0;
}

void dm_block_mark_filled(const unsigned char *start, size_t bytes)
{
    memset(dm_page_flags_at(start), DM_PAGE_FILLED,
           (size_t)(dm_page_end(start + bytes) - dm_page_start(start)) / DM_PAGE);
}

bool dm_block_has_lost_host(const struct dm_checked *block)
{
    return block->was_on_heap && dm_heap_was_freed(block->host, block->bytes);
}

/* The bytes end `slack` before the guard. The caller holds the lock. */
static struct dm_checked *create(enum dm_block_kind kind, int device, size_t bytes, size_t slack)
{
    struct dm_checked *block = dm_slot_take(bytes + slack);
    if (!block) {
        return NULL;
    }
    free(block->name);
    memset(&block->start, 0, sizeof *block - offsetof(struct dm_checked, start));
    block->start = block->pages_end - slack - bytes;
    block->bytes = block->charged = bytes;
    block->device = device;
    block->kind = kind;
    block->is_live = true;
    block->serial++;
    memset(dm_open_address(block->pages), DM_CANARY, (size_t)(block->start - block->pages));
    memset(dm_open_address(block->start + bytes), DM_CANARY, slack);
    memset(dm_page_flags_at(block->pages), 0, (size_t)(block->pages_end - block->pages) / DM_PAGE);
    return block;
}

static size_t slack_for(size_t bytes, size_t alignment)
{
    return (alignment - bytes % alignment) % alignment;
}

static struct dm_extent target_alloc; /* the code of omp_target_alloc */

__attribute__((constructor)) static void find_target_alloc(void)
{
    void *start = dlsym(RTLD_NEXT, "omp_target_alloc");
    Dl_info info;
    ElfW(Sym) *symbol = NULL;
    if (start && dladdr1(start, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol) {
        target_alloc = (struct dm_extent){(uintptr_t)start, (uintptr_t)start + symbol->st_size};
    }
}

/*
 * libgomp asks for room to align a mapping, and leaves it unused at an aligned address. A struct's
 * members keep their place within the struct's alignment. This gives the address for libgomp.
 */
static unsigned char *create_mapping(int device, size_t asked, struct dm_checked **out)
{
    const size_t lead = expected.members ? expected.members->offset % expected.alignment : 0;
    const size_t bytes = expected.bytes;
    const size_t alignment = expected.alignment > MAPPING_ALIGNMENT || bytes < MAPPING_ALIGNMENT
                                 ? expected.alignment
                                 : MAPPING_ALIGNMENT;
    struct dm_checked *block = *out =
        create(DM_MAPPING, device, bytes, slack_for(lead + bytes, alignment));
    if (!block) {
        return NULL;
    }
    block->charged = asked;
    block->members = expected.members ? *expected.members : (struct dm_members){0};
    return block->start - lead;
}

static bool is_the_expected_mapping(size_t asked)
{
    const size_t lead = expected.members ? expected.members->offset % expected.alignment : 0;
    return expected.bytes && expected.alignment <= DM_PAGE &&
           asked == lead + expected.bytes + expected.alignment - 1;
}

static void describe(struct dm_checked *block, bool is_expected, const void *site)
{
    block->site = block->kind == DM_PACKED ? NULL : site;
    if (is_expected) {
        block->host = block->bytes == expected.bytes ? expected.host : NULL;
        block->was_on_heap = block->host && dm_heap_find(block->host, block->bytes).start;
        block->name = expected.name ? strdup(expected.name) : NULL;
        block->clause = expected.clause;
        dm_mirror_add(block);
    }
    memset(dm_open_address(block->start), dm_fresh_byte(), block->bytes);
    dm_exact_block_begin(block);
}

void *dm_check_allocate(int device, size_t bytes, const void *caller)
{
    const bool is_raw = dm_extent_holds(target_alloc, caller);
    const bool is_mapping = !is_raw && is_the_expected_mapping(bytes);
    const void *site = is_raw || is_mapping ? dm_call_site() : NULL;
    struct dm_checked *block = NULL;
    dm_blocks_lock();
    unsigned char *address = is_mapping ? create_mapping(device, bytes, &block)
                             : is_raw   ? NULL
                                        : dm_cell_take(bytes);
    if (!address && !is_mapping) {
        block = create(is_raw ? DM_RAW : DM_PACKED, device, bytes,
                       slack_for(bytes, is_raw ? DM_EMULATOR_ALIGNMENT : MAPPING_ALIGNMENT));
        address = block ? block->start : NULL;
    }
    if (block) {
        describe(block,
                 is_mapping ||
                     (is_raw && expected.bytes && bytes - expected.bytes < DM_EMULATOR_ALIGNMENT),
                 site);
    }
    dm_blocks_unlock();
    if (block) {
        dm_signals_take();
    }
    return address;
}

/*
 * The block has the same offset in its pages as the variable has, so that a kernel's process can
 * map those pages in the variable's place.
 */
void *dm_check_allocate_variable(int device, const struct dm_variable *variable)
{
    const struct dm_static *symbol = dm_static_at(variable->host);
    dm_blocks_lock();
    struct dm_checked *block =
        create(DM_VARIABLE, device, variable->bytes,
               slack_for((uintptr_t)variable->host + variable->bytes, DM_PAGE));
    if (block) {
        memset(dm_open_address(block->start), 0, block->bytes);
        block->host = variable->host;
        dm_mirror_add(block);
        block->name = symbol ? dm_quote_symbol(symbol->name) : NULL;
        block->synced = malloc(block->bytes);
        if (block->synced) {
            memcpy(block->synced, variable->initial, block->bytes);
            block->known_end = block->bytes;
        }
        dm_block_mark_filled(block->start, block->bytes);
        dm_exact_block_begin(block);
    }
    dm_blocks_unlock();
    return block ? block->start : NULL;
}

void *dm_check_allocate_unified(size_t bytes)
{
    const void *site = dm_call_site();
    dm_blocks_lock();
    struct dm_checked *block =
        create(DM_UNIFIED, 0, bytes, slack_for(bytes, DM_EMULATOR_ALIGNMENT));
    if (block) {
        block->site = site;
        dm_block_mark_filled(block->start, bytes);
        dm_exact_block_begin(block);
        open_to_host(block);
    }
    dm_blocks_unlock();
    return block ? block->start : NULL;
}

size_t dm_check_allocated_from(const void *address)
{
    const struct dm_checked *block = dm_block_near(address);
    return block && block->is_live && dm_block_holds(block, address)
               ? (size_t)(block->start + block->bytes - (const unsigned char *)address)
               : dm_cell_room(address);
}

/* A scalar that a kernel has used for scratch is common and harmless, but not a reduction's. */
static void check_results(const struct dm_checked *block)
{
    if (!block->host || !block->is_unsaved || (block->bytes <= SCALAR_BYTES && !block->has_sum) ||
        !dm_mirror_device_has_changed(block) ||
        !dm_is_new(DM_RESULTS_DROPPED, block->writer, dm_block_origin(block))) {
        return;
    }
    struct dm_finding finding = {.kind = DM_RESULTS_DROPPED};
    dm_say(&finding, "the kernel at ");
    dm_say_place(&finding, "the kernel", block->writer);
    dm_say(&finding, " wrote to ");
    dm_say_block(&finding, block);
    dm_say(&finding, ", which ends");
    if (block->end_site != block->site) {
        dm_say(&finding, " at ");
        dm_say_place(&finding, "unmapped here", block->end_site);
    }
    dm_say(&finding, " with nothing copied back; use `from` if the host needs the results");
    dm_send(&finding);
}

static bool starts_at(const struct dm_checked *block, const unsigned char *address)
{
    const size_t lead = (size_t)(block->start - address);
    return (block->is_live || block->is_abandoned) &&
           (lead == 0 || (block->members.count && lead <= block->members.offset));
}

static void end(struct dm_checked *block, const void *site)
{
    block->end_site = site;
    check_results(block);
    dm_exact_block_end(block);
    if (block->is_open_to_host) {
        mprotect(block->pages, (size_t)(block->pages_end - block->pages), PROT_NONE);
    }
    dm_mirror_remove(block);
    block->is_live = false;
}

size_t dm_check_free(void *address)
{
    struct dm_checked *block = dm_block_near(address);
    const void *site = block ? dm_call_site() : NULL;
    dm_blocks_lock();
    const bool waits = block && block->touched; /* only the kernel's end takes it off its list */
    if (waits) {
        dm_blocks_unlock();
        dm_kernel_lock();
        dm_blocks_lock();
    }
    size_t bytes = dm_cell_give_back(address);
    if (block && starts_at(block, address)) {
        if (block->is_live) {
            end(block, site);
        }
        block->is_abandoned = false;
        bytes = block->charged;
        dm_slot_give_back(block);
    }
    dm_blocks_unlock();
    if (waits) {
        dm_kernel_unlock();
    }
    return bytes;
}

static bool is_struct_on(struct dm_checked *block, const void *device)
{
    return block->members.count > 0 && block->device == *(const int *)device && !block->touched;
}

/* The block is found first, since another thread could map the struct anew after the question. */
void dm_block_end_if_unmapped(int device, const void *host)
{
    const void *site = dm_call_site();
    dm_blocks_lock();
    struct dm_checked *block = dm_mirror_find(host, 1, is_struct_on, &device);
    const unsigned long serial = block ? block->serial : 0;
    dm_blocks_unlock();
    if (!block || omp_target_is_present(block->host, device)) {
        return;
    }
    dm_blocks_lock();
    if (block->is_live && block->serial == serial && !block->touched) {
        end(block, site);
        block->is_abandoned = true;
        dm_arena_discard(block->pages, block->kept_bytes);
    }
    dm_blocks_unlock();
}
