/* Making the program's memory unreachable in the kernels' process. */
#include "plugin/checker/host_heap.h"
#include "plugin/checker/process.h"
#include "plugin/emulator/plugin.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    EARLY_HEAP = 16 << 20, /* the most that libraries are expected to use as they start */
    LARGEST_CACHED = 1032, /* glibc keeps freed blocks up to this size apart, by size */
    SIZE_STEP = 16,
    CLOSED = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
};

static unsigned char *retired_end;

/* Takes, and never frees, all that malloc has to give from just below the address. */
static void use_up_heap(const unsigned char *end)
{
    for (ptrdiff_t size = LARGEST_CACHED; size > 0; size -= SIZE_STEP) {
        static void *volatile taken;
        do {
            taken = malloc((size_t)size);
        } while (taken && (uintptr_t)end - (uintptr_t)taken - 1 < EARLY_HEAP);
    }
}

void dm_isolation_retire_heap(void)
{
    retired_end = dm_page_end(sbrk(0));
    use_up_heap(retired_end);
}

/*
 * The system puts a new mapping in the highest gap that it fits. So the program's will be in the
 * gaps that it has now, or just below its lowest, and this takes all of those.
 */
void dm_isolation_reserve_addresses(void)
{
    void *below = MAP_FAILED;
    size_t bytes = (size_t)1 << 42;
    for (; (below = mmap(NULL, bytes, PROT_NONE, CLOSED, -1, 0)) == MAP_FAILED && bytes > DM_PAGE;
         bytes /= 4) {
    }
    /* Where addresses are limited, the kernels need most of what is left. */
    if (bytes < (size_t)1 << 42 && below != MAP_FAILED) {
        munmap(below, bytes - bytes / 4);
        below = (unsigned char *)below + (bytes - bytes / 4);
    }
    for (bytes /= 8; below != MAP_FAILED && bytes >= DM_PAGE;) {
        void *gap = mmap(NULL, bytes, PROT_NONE, CLOSED, -1, 0);
        if (gap == MAP_FAILED || (uintptr_t)gap < (uintptr_t)below) {
            munmap(gap, bytes);
            bytes /= 2;
        }
    }
}

static void hide(unsigned char *start, const unsigned char *end)
{
    if (start < end) {
        (void)mmap(start, (size_t)(end - start), PROT_NONE, CLOSED | MAP_FIXED, -1, 0);
    }
}

static void hide_allocation(struct dm_allocation allocation)
{
    if (allocation.site) {
        hide(dm_page_end(allocation.start), dm_page_start(allocation.start + allocation.bytes));
    }
}

/* The environment and the program's name are on the first stack, and libc may want them. */
static void move_environment(void)
{
    size_t count = 0;
    for (; environ && environ[count]; count++) {
    }
    char **moved = calloc(count + 1, sizeof *moved);
    for (size_t index = 0; moved && index < count; index++) {
        moved[index] = strdup(environ[index]);
    }
    environ = moved;
    program_invocation_name = strdup(program_invocation_name);
    program_invocation_short_name = strdup(program_invocation_short_name);
}

static void find_first_stack(unsigned char **start, unsigned char **end)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char line[512];
    while (maps && fgets(line, sizeof line, maps)) {
        if (strstr(line, " [stack]\n")) {
            char *rest = NULL;
            *start = (unsigned char *)strtoull(line, &rest, 16);
            *end = (unsigned char *)strtoull(rest + 1, NULL, 16);
        }
    }
    if (maps) {
        fclose(maps);
    }
}

void dm_isolation_hide_host(bool is_early)
{
    /* With the heap unable to grow, malloc goes on in mappings of its own. */
    unsigned char *heap_end = dm_page_end(sbrk(0));
    (void)mmap(heap_end, DM_PAGE, PROT_NONE, CLOSED | MAP_FIXED_NOREPLACE, -1, 0);
    if (is_early) {
        use_up_heap(heap_end);
    }
    move_environment();
    unsigned char *stack = NULL;
    unsigned char *stack_end = NULL;
    find_first_stack(&stack, &stack_end);
    hide(stack, stack_end);
    if (is_early) {
        hide(retired_end, heap_end);
    } else {
        dm_heap_visit_large(hide_allocation);
    }
}
