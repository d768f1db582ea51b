#include "host.h"
#include "work.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static struct host_range *ranges;

static uint64_t *live_count(const struct host_range *range)
{
    return range->kind == HOST_MANAGED ? &driver_live.managed : &driver_live.registrations;
}

void host_add(struct host_range range)
{
    range.next = ranges;
    ranges = driver_allocate(sizeof *ranges);
    *ranges = range;
    ++*live_count(ranges);
}

void *host_allocate(enum host_kind kind, struct context *context, size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) {
        return NULL;
    }
    /* Bounded, so that asking for far too much does not exhaust the host. */
    memset(memory, STANDIN_GARBAGE,
           bytes < STANDIN_DEFAULT_MEMORY ? bytes : STANDIN_DEFAULT_MEMORY);
    host_add((struct host_range){kind, (uintptr_t)memory, bytes, context, .portable = true});
    return memory;
}

struct host_range *host_find(CUdeviceptr address, size_t bytes)
{
    for (struct host_range *range = ranges; range != NULL; range = range->next) {
        if (address >= range->address ? address - range->address < range->bytes
                                      : range->address - address < bytes) {
            return range;
        }
    }
    return NULL;
}

bool host_contains(const struct host_range *range, CUdeviceptr address, size_t bytes)
{
    return address >= range->address && bytes <= range->bytes &&
           address - range->address <= range->bytes - bytes;
}

void host_free(struct host_range *range)
{
    work_finish_memory((void *)range->address, range->bytes);
    if (range->kind != HOST_REGISTERED) {
        munmap((void *)range->address, range->bytes);
    }
    struct host_range **link = &ranges;
    while (*link != range) {
        link = &(*link)->next;
    }
    *link = range->next;
    --*live_count(range);
    free(range);
}

void host_free_context(const struct context *context)
{
    struct host_range *range = ranges;
    while (range != NULL) {
        if (range->context == context) {
            host_free(range);
            range = ranges;
        } else {
            range = range->next;
        }
    }
}
