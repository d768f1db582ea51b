/* Allocations and copies. */
#include "hsa/api.h"

#include <dlfcn.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    HSA_EXT_POINTER_TYPE_UNKNOWN = 0,
    HSA_EXT_POINTER_TYPE_HSA = 1,
    PAGE = 4096,
    GARBAGE_BYTES = 65536 /* Enough to show a missing upload, and trial allocations stay cheap. */
};

typedef struct {
    uint32_t size; /* Set by the caller to the size that it knows. */
    uint32_t type;
    void *agent_base_address;
    void *host_base_address;
    size_t size_in_bytes;
    void *user_data;
    hsa_agent_t agent_owner;
    uint32_t global_flags;
} hsa_amd_pointer_info_t;

struct block {
    uintptr_t start;
    size_t bytes; /* As asked for. */
    int gpu;
};

pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Guards all that follows. */
static void *blocks;                              /* A tree, by address. */
static size_t used[GPUS_MAX];
struct standin_hsa_counters counters;
static int copies_to_skip, copies_to_fail;

/* Ranges that overlap are equal. */
static int compare(const void *left, const void *right)
{
    const struct block *a = left;
    const struct block *b = right;
    return a->start + a->bytes <= b->start ? -1 : b->start + b->bytes <= a->start;
}

static struct block *find(const void *start, size_t bytes)
{
    struct block **node = tfind(&(struct block){(uintptr_t)start, bytes, 0}, &blocks, compare);
    return node ? *node : NULL;
}

static size_t in_pages(size_t bytes)
{
    return (bytes + PAGE - 1) / PAGE * PAGE;
}

hsa_status_t refuse(const char *function, const char *why)
{
    fprintf(stderr, "stand-in HSA runtime: %s: %s\n", function, why);
    counters.violations++;
    return HSA_STATUS_ERROR_INVALID_ARGUMENT;
}

hsa_status_t unlock(hsa_status_t status)
{
    pthread_mutex_unlock(&lock);
    return status;
}

/* The plugin is not linked in, since libgomp would then find it under the nvptx plugin's name. */
static size_t ask_standin_plugin(void)
{
    void *plugin = dlopen("libgomp-plugin-nvptx.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void *address = plugin ? dlsym(plugin, "standin_plugin_available") : NULL;
    size_t (*available)(void) = NULL;
    memcpy(&available, &address, sizeof address);
    return available ? available() : 0;
}

size_t free_memory(int gpu)
{
    if (!is_started()) {
        return ask_standin_plugin();
    }
    pthread_mutex_lock(&lock);
    const size_t bytes = total_memory() - used[gpu];
    pthread_mutex_unlock(&lock);
    return bytes;
}

STANDIN_EXPORT hsa_status_t hsa_memory_allocate(hsa_region_t region, size_t bytes, void **out)
{
    const int gpu = gpu_of_region(region);
    pthread_mutex_lock(&lock);
    if (gpu < 0 || bytes == 0 || out == NULL) {
        return unlock(refuse(__func__, "it needs a GPU's own region, a size and a pointer"));
    }
    if (bytes > total_memory() || in_pages(bytes) > total_memory() - used[gpu]) {
        return unlock(HSA_STATUS_ERROR_OUT_OF_RESOURCES);
    }
    void *memory = aligned_alloc(PAGE, in_pages(bytes));
    struct block *block = malloc(sizeof *block);
    if (block) {
        *block = (struct block){(uintptr_t)memory, bytes, gpu};
    }
    if (!memory || !block || !tsearch(block, &blocks, compare)) {
        free(memory);
        free(block);
        return unlock(HSA_STATUS_ERROR_OUT_OF_RESOURCES);
    }
    used[gpu] += in_pages(bytes);
    counters.bytes_allocated += in_pages(bytes);
    counters.allocations++;
    *out = memset(memory, STANDIN_GARBAGE, bytes < GARBAGE_BYTES ? bytes : GARBAGE_BYTES);
    return unlock(HSA_STATUS_SUCCESS);
}

STANDIN_EXPORT hsa_status_t hsa_memory_assign_agent(void *memory, hsa_agent_t agent, int access)
{
    (void)access;
    pthread_mutex_lock(&lock);
    const struct block *block = find(memory, 1);
    return unlock(block && agent.handle == FIRST_AGENT + (uint64_t)block->gpu
                      ? HSA_STATUS_SUCCESS
                      : refuse(__func__, "the memory is not that GPU's"));
}

STANDIN_EXPORT hsa_status_t hsa_memory_free(void *memory)
{
    pthread_mutex_lock(&lock);
    if (memory == NULL) {
        return unlock(HSA_STATUS_SUCCESS);
    }
    struct block *block = find(memory, 1);
    if (!block || block->start != (uintptr_t)memory) {
        return unlock(refuse(__func__, "no allocation starts there"));
    }
    if (is_being_copied(memory, block->bytes)) {
        return unlock(refuse(__func__, "a copy still uses the memory"));
    }
    tdelete(block, &blocks, compare);
    used[block->gpu] -= in_pages(block->bytes);
    counters.bytes_allocated -= in_pages(block->bytes);
    counters.frees++;
    free(block);
    free(memory);
    return unlock(HSA_STATUS_SUCCESS);
}

static bool crosses_an_edge(const void *start, size_t bytes)
{
    const struct block *block = find(start, bytes);
    return block && ((uintptr_t)start < block->start ||
                     (uintptr_t)start + bytes > block->start + block->bytes);
}

bool is_on_gpu(const void *start, size_t bytes, hsa_agent_t agent)
{
    if (!is_started()) { /* It does not see the stand-in plugin's allocations. */
        return agent.handle == FIRST_AGENT;
    }
    const struct block *block = find(start, bytes);
    return block && !crosses_an_edge(start, bytes) &&
           agent.handle == FIRST_AGENT + (uint64_t)block->gpu;
}

static hsa_status_t admit_copy(const void *to, const void *from, size_t bytes)
{
    static const char function[] = "hsa_memory_copy";
    if (to == NULL || from == NULL) {
        return refuse(function, "an address is NULL");
    }
    if (crosses_an_edge(to, bytes) || crosses_an_edge(from, bytes)) {
        return refuse(function, "a range crosses the edge of an allocation");
    }
    if (bytes > 0 && compare(&(struct block){(uintptr_t)to, bytes, 0},
                             &(struct block){(uintptr_t)from, bytes, 0}) == 0) {
        return refuse(function, "the ranges overlap");
    }
    if (copies_to_skip > 0) {
        copies_to_skip--;
    } else if (copies_to_fail > 0) {
        copies_to_fail--;
        return HSA_STATUS_ERROR;
    }
    counters.copies++;
    return HSA_STATUS_SUCCESS;
}

STANDIN_EXPORT hsa_status_t hsa_memory_copy(void *to, const void *from, size_t bytes)
{
    pthread_mutex_lock(&lock);
    const hsa_status_t status = unlock(admit_copy(to, from, bytes));
    if (status == HSA_STATUS_SUCCESS) {
        memcpy(to, from, bytes);
    }
    return status;
}

STANDIN_EXPORT hsa_status_t hsa_amd_pointer_info(const void *pointer, hsa_amd_pointer_info_t *info,
                                                 void *(*allocate)(size_t), uint32_t *agent_count,
                                                 hsa_agent_t **agents)
{
    /* The list of agents with access is not implemented, so asking for it fails. */
    if (pointer == NULL || info == NULL ||
        (allocate != NULL && agent_count != NULL && agents != NULL)) {
        return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    }
    hsa_amd_pointer_info_t known = {
        .size = info->size < sizeof known ? info->size : (uint32_t)sizeof known,
        .type = HSA_EXT_POINTER_TYPE_UNKNOWN,
    };
    const struct block of_standin_plugin = {(uintptr_t)pointer, 1, 0};
    pthread_mutex_lock(&lock);
    const struct block *block = is_started() ? find(pointer, 1) : &of_standin_plugin;
    if (block) {
        known.type = HSA_EXT_POINTER_TYPE_HSA;
        known.agent_base_address = (void *)block->start;
        known.size_in_bytes = block->bytes;
        known.agent_owner.handle = FIRST_AGENT + (uint64_t)block->gpu;
        known.global_flags = HSA_REGION_GLOBAL_FLAG_COARSE_GRAINED;
    }
    memcpy(info, &known, known.size);
    return unlock(HSA_STATUS_SUCCESS);
}

void standin_hsa_get_counters(struct standin_hsa_counters *out)
{
    pthread_mutex_lock(&lock);
    *out = counters;
    pthread_mutex_unlock(&lock);
}

void standin_hsa_fail_copies(int skip, int count)
{
    pthread_mutex_lock(&lock);
    copies_to_skip = skip;
    copies_to_fail = count;
    pthread_mutex_unlock(&lock);
}
