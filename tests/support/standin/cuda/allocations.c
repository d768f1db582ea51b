#include "allocations.h"
#include "storage.h"
#include "work.h"

#include <search.h>
#include <stdlib.h>

#define ALIGNMENT ((size_t)256)

static void *tree;

static size_t footprint(size_t bytes)
{
    return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

/* Ranges that overlap are equal. */
static int compare(const void *left, const void *right)
{
    const struct allocation *a = left;
    const struct allocation *b = right;
    if (a->address < b->address) {
        return b->address - a->address < a->bytes ? 0 : -1;
    }
    return a->address - b->address < b->bytes ? 0 : 1;
}

static struct allocation *insert(struct context *context, size_t bytes)
{
    struct block *block = NULL;
    unsigned char *start = storage_take(footprint(bytes), &block);
    if (start == NULL) {
        return NULL;
    }
    struct allocation *added = driver_allocate(sizeof *added);
    *added = (struct allocation){.address = (uintptr_t)start,
                                 .bytes = bytes,
                                 .block = block,
                                 .context = context,
                                 .next = context->allocations,
                                 .link = &context->allocations};
    if (added->next != NULL) {
        added->next->link = &added->next;
    }
    context->allocations = added;
    driver_need(tsearch(added, &tree, compare));
    return added;
}

struct allocation *allocations_add(struct context *context, size_t bytes)
{
    struct gpu *gpu = context->gpu;
    uint64_t available = gpu->capacity - gpu->counters.bytes_allocated;
    /* The first comparison keeps footprint() from overflowing. */
    if (bytes > available || footprint(bytes) > available) {
        return NULL;
    }
    struct allocation *added = insert(context, bytes);
    if (added != NULL) {
        gpu->counters.allocations++;
        gpu->counters.bytes_allocated += footprint(bytes);
        calls_bytes_allocated += bytes;
    }
    return added;
}

struct allocation *allocations_add_variable(struct context *context, size_t bytes)
{
    struct allocation *added = driver_need(insert(context, bytes));
    added->in_module = true;
    return added;
}

struct allocation *allocations_overlapping(CUdeviceptr address, size_t bytes)
{
    const struct allocation range = {.address = address, .bytes = bytes};
    struct allocation *const *node = tfind(&range, &tree, compare);
    return node != NULL ? *node : NULL;
}

struct allocation *allocations_find(CUdeviceptr address, size_t bytes)
{
    struct allocation *found = allocations_overlapping(address, 1);
    return found != NULL && bytes <= found->bytes - (address - found->address) ? found : NULL;
}

void allocations_free(struct allocation *allocation)
{
    work_finish_memory((const void *)allocation->address, allocation->bytes);
    if (!allocation->in_module) {
        struct standin_cuda_counters *counters = &allocation->context->gpu->counters;
        counters->frees++;
        counters->bytes_allocated -= footprint(allocation->bytes);
    }
    tdelete(allocation, &tree, compare);
    *allocation->link = allocation->next;
    if (allocation->next != NULL) {
        allocation->next->link = allocation->link;
    }
    storage_give_back(allocation->block);
    free(allocation);
}

void allocations_free_context(const struct context *context)
{
    while (context->allocations != NULL) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): each free moves the head of the list. */
        allocations_free(context->allocations);
    }
}
