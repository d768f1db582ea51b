#include "base/watch.h"

#include <sys/mman.h>
#include <unistd.h>

/* Its requests are a few instructions that do nothing outside Valgrind. */
#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#define TELL_MEMCHECK(request) VALGRIND_##request
#else
#define TELL_MEMCHECK(request) (void)0
#endif

/* Null unless the program has ASan's runtime. NOLINTBEGIN(bugprone-reserved-identifier) */
__attribute__((weak)) void __asan_poison_memory_region(const volatile void *address, size_t bytes);
__attribute__((weak)) void __asan_unpoison_memory_region(const volatile void *address,
                                                         size_t bytes);
/* NOLINTEND(bugprone-reserved-identifier) */

bool dm_is_watched;

__attribute__((constructor(101))) static void find_watcher(void)
{
    dm_is_watched = __asan_poison_memory_region && __asan_unpoison_memory_region;
#ifdef VALGRIND_MAKE_MEM_DEFINED
    /* Valgrind's other tools, such as its profilers, do not answer this. */
    dm_is_watched |= VALGRIND_MAKE_MEM_DEFINED(&dm_is_watched, sizeof dm_is_watched) != 0;
#endif
}

static void poison(void *address, size_t bytes)
{
    if (__asan_poison_memory_region) {
        __asan_poison_memory_region(address, bytes);
    }
}

static void unpoison(void *address, size_t bytes)
{
    if (__asan_unpoison_memory_region) {
        __asan_unpoison_memory_region(address, bytes);
    }
}

void dm_watch_forbid(void *address, size_t bytes)
{
    poison(address, bytes);
    TELL_MEMCHECK(MAKE_MEM_NOACCESS(address, bytes));
}

void dm_watch_define(void *address, size_t bytes)
{
    (void)address, (void)bytes;
    TELL_MEMCHECK(MAKE_MEM_DEFINED(address, bytes));
}

void *dm_watch_map(size_t bytes)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *start = mmap(NULL, page + bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) {
        return NULL;
    }
    dm_watch_forbid(start, page + bytes);
    return start + page;
}

void dm_watch_unmap(void *pages, size_t bytes)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *start = (char *)pages - page;
    unpoison(start, page + bytes); /* ASan would hold it against the pages' next owner */
    munmap(start, page + bytes);
}

void dm_watch_begin(void *block, size_t bytes)
{
    unpoison(block, bytes);
    TELL_MEMCHECK(MALLOCLIKE_BLOCK(block, bytes, 0, false));
}

void dm_watch_resize(void *block, size_t before, size_t after)
{
    poison(block, before);
    unpoison(block, after);
    TELL_MEMCHECK(RESIZEINPLACE_BLOCK(block, before, after, 0));
}

void dm_watch_end(void *block, size_t bytes)
{
    poison(block, bytes);
    TELL_MEMCHECK(FREELIKE_BLOCK(block, 0));
}
