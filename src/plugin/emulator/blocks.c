/* Device memory under the checker. */
#include "plugin/emulator/check.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MAPPING_ALIGNMENT = 16,
    ARGUMENT_BYTES = 256,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *tree;
static _Atomic(pid_t) owner;

static _Thread_local struct {
    void *host;
    size_t bytes, alignment;
    char name[96];
} expected;

void dm_blocks_lock(void)
{
    pthread_mutex_lock(&lock);
}

void dm_blocks_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void dm_check_expect(void *host, size_t bytes, const char *name)
{
    expected.host = host;
    expected.bytes = bytes;
    expected.alignment = sizeof(void *); /* the least that libgomp uses */
    snprintf(expected.name, sizeof expected.name, "%s", name ? name : "");
}

void dm_check_expect_alignment(size_t alignment)
{
    expected.alignment = alignment > expected.alignment ? alignment : expected.alignment;
}

bool dm_check_is_expecting(void)
{
    return expected.bytes > 0;
}

static int compare(const void *left, const void *right)
{
    const struct dm_checked *key = left;
    const struct dm_checked *block = right;
    const uintptr_t address = (uintptr_t)key->pages;
    return (address >= (uintptr_t)block->pages_end + DM_GUARD) -
           (address < (uintptr_t)block->pages - DM_GUARD);
}

struct dm_checked *dm_block_near(const void *address)
{
    const struct dm_checked key = {.pages = (unsigned char *)address};
    struct dm_checked **found = tfind(&key, &tree, compare);
    return found ? *found : NULL;
}

size_t dm_block_page(const struct dm_checked *block, const void *address)
{
    return (size_t)((const unsigned char *)address - block->pages) / DM_PAGE;
}

bool dm_block_protect(const struct dm_checked *block, size_t page, size_t end, int protection)
{
    return mprotect(block->pages + page * DM_PAGE, (end - page) * DM_PAGE, protection) == 0;
}

static uintptr_t target_alloc, target_alloc_end;

__attribute__((constructor)) static void find_target_alloc(void)
{
    void *function = dlsym(RTLD_NEXT, "omp_target_alloc");
    Dl_info info;
    ElfW(Sym) *symbol = NULL;
    if (function && dladdr1(function, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol) {
        target_alloc = (uintptr_t)function;
        target_alloc_end = target_alloc + symbol->st_size;
    }
}

/* The bytes end as near to the guard as their alignment allows. */
static struct dm_checked *create(size_t bytes, size_t alignment)
{
    const size_t padded = (bytes + alignment - 1) & ~(alignment - 1);
    const size_t count = padded / DM_PAGE + (padded % DM_PAGE || !padded);
    const size_t span = count * DM_PAGE + 2 * (size_t)DM_GUARD;
    struct dm_checked *block = calloc(1, sizeof *block + count);
    unsigned char *base = mmap(NULL, span, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block && base != MAP_FAILED) {
        block->pages = base + DM_GUARD;
        block->pages_end = block->pages + count * DM_PAGE;
        block->start = block->pages_end - (padded ? padded : alignment);
        block->bytes = bytes;
        madvise(block->pages, count * DM_PAGE, MADV_HUGEPAGE); /* fewer entries to protect */
        if (dm_block_protect(block, 0, count, PROT_READ | PROT_WRITE)) {
            memset(block->pages, DM_CANARY, DM_PAGE);
            memset(block->pages_end - DM_PAGE, DM_CANARY, DM_PAGE);
            memset(block->start, dm_state->poison ? DM_EMULATOR_POISON : 0, bytes);
            dm_block_protect(block, 0, count, PROT_NONE);
            return block;
        }
    }
    if (base != MAP_FAILED) {
        munmap(base, span);
    }
    free(block);
    return NULL;
}

static void destroy(struct dm_checked *block)
{
    munmap(block->pages - DM_GUARD, (size_t)(block->pages_end - block->pages + 2L * DM_GUARD));
    free(block->shadow);
    free(block);
}

static bool is_target_alloc(const void *caller)
{
    return (uintptr_t)caller >= target_alloc && (uintptr_t)caller < target_alloc_end;
}

/* Each launch allocates its arguments, and guarding those would double its cost. */
bool dm_check_wants(size_t bytes, const void *caller)
{
    return bytes > ARGUMENT_BYTES || expected.bytes || is_target_alloc(caller);
}

void *dm_check_allocate(int device, size_t bytes, const void *caller)
{
    const bool raw = is_target_alloc(caller);
    /* libgomp adds room for aligning a mapping, and leaves it unused at an aligned address. */
    const bool exact = !raw && expected.bytes && expected.alignment <= DM_PAGE &&
                       bytes == expected.bytes + expected.alignment - 1;
    size_t alignment = raw ? DM_EMULATOR_ALIGNMENT : MAPPING_ALIGNMENT;
    if (exact && expected.alignment > alignment) {
        alignment = expected.alignment;
    }
    struct dm_checked *block = create(exact ? expected.bytes : bytes, alignment);
    if (!block) {
        return NULL;
    }
    block->charged = bytes;
    block->device = device;
    if (exact || (raw && expected.bytes && bytes - expected.bytes < DM_EMULATOR_ALIGNMENT)) {
        block->host = exact || bytes == expected.bytes ? expected.host : NULL;
        memcpy(block->name, expected.name, sizeof block->name);
    }
    block->site = exact || raw ? dm_call_site() : NULL;
    owner = getpid();
    dm_blocks_lock();
    const bool added = tsearch(block, &tree, compare);
    dm_blocks_unlock();
    if (!added) {
        destroy(block);
        return NULL;
    }
    return block->start;
}

size_t dm_check_free(void *address)
{
    dm_blocks_lock();
    struct dm_checked *block = dm_block_near(address);
    while (block && block->touched) {
        /* The running kernel's list holds it, and only that kernel's end can take it off. */
        dm_blocks_unlock();
        dm_check_kernel_begin(NULL);
        dm_check_kernel_end();
        dm_blocks_lock();
        block = dm_block_near(address);
    }
    if (block) {
        tdelete(block, &tree, compare);
    }
    dm_blocks_unlock();
    if (!block) {
        return SIZE_MAX;
    }
    if (block->host && block->unsaved && dm_finding_is_new("results-dropped", block->unsaved)) {
        dm_finding(false, "results-dropped",
                   "kernel %s wrote to %s, which is unmapped at %s with nothing copied back; "
                   "use `from` if the host needs the results",
                   dm_describe_code(block->unsaved).text, dm_describe_block(block).text,
                   dm_describe_code(dm_call_site()).text);
    }
    const size_t charged = block->charged;
    destroy(block);
    return charged;
}

static void report_leak(const void *node, VISIT visit, void *device)
{
    const struct dm_checked *block = *(struct dm_checked *const *)node;
    if ((visit == postorder || visit == leaf) && block->device == *(int *)device &&
        (block->host || block->name[0]) && dm_finding_is_new("left-mapped", block->site)) {
        dm_finding(false, "left-mapped", "%s is still mapped at exit",
                   dm_describe_block(block).text);
    }
}

void dm_check_leaks(int device)
{
    if (owner == getpid()) { /* a forked child's mappings are its parent's */
        dm_blocks_lock();
        twalk_r(tree, report_leak, &device);
        dm_blocks_unlock();
    }
}
