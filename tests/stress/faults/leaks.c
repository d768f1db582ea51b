/* The check for what a scenario has left behind. */
#include "state.h"

#include "base/handles.h"
#include "driver.h"
#include "injection.h"

#include <devmem/pipeline.h>
#include <devmem/queue.h>

#include <unistd.h>

/* More of each than any scenario has at once. */
enum {
    HANDLES = 48,
    QUEUES = 6
};

/* Freed slots are used first, so a higher one means that a lower one was never given back. */
static void require_among_first(const void *handle, size_t count)
{
    child_require(handle && (uintptr_t)handle % DM_HANDLES_MAX < count);
}

static void require_no_handle(void)
{
    devmem_queue *queues[QUEUES];
    for (size_t index = 0; index < QUEUES; index++) {
        devmem_queue_create(0, &queues[index]);
        require_among_first(queues[index], QUEUES);
    }
    devmem_buffer *buffers[HANDLES];
    devmem_access *accesses[HANDLES];
    devmem_event *events[HANDLES];
    devmem_pipeline *pipelines[HANDLES];
    for (size_t index = 0; index < HANDLES; index++) {
        devmem_buffer_create(1, 1, DEVMEM_TRACKED, &buffers[index]);
        require_among_first(buffers[index], HANDLES);
        devmem_access_begin(buffers[index], HOST, DEVMEM_READ, 0, 1, &accesses[index]);
        require_among_first(accesses[index], HANDLES);
        devmem_queue_record(queues[0], &events[index]);
        require_among_first(events[index], HANDLES);
        devmem_pipeline_create(0, &pipelines[index]);
        require_among_first(pipelines[index], HANDLES);
    }
    for (size_t index = 0; index < HANDLES; index++) {
        child_require(
            !devmem_access_end(accesses[index]) && !devmem_buffer_destroy(buffers[index]) &&
            !devmem_event_destroy(events[index]) && !devmem_pipeline_destroy(pipelines[index]) &&
            !devmem_queue_destroy(index < QUEUES ? queues[index] : NULL));
    }
}

static void require_nothing_in_the_driver(const struct driver *driver)
{
    struct standin_cuda_live live;
    driver->live(&live);
    child_require(driver->violations() == 0);
    child_require(live.streams == 0);
    child_require(live.registrations == 0);
    child_require(live.managed == holdings.refused_unified_frees);
    child_require(live.events <= DEVICES); /* each keeps one */
}

struct remains require_no_leak(void)
{
    while (holdings.running_threads > 0) { /* one that never ends meets the run's deadline */
        usleep(100);
    }
    require_no_handle();
    const char *module = getenv("DEVMEM_TEST_MODULE");
    struct remains remains = {0};
    for (int device = 0; device < DEVICES; device++) {
        devmem_pool_stats pool = {.struct_size = sizeof pool};
        devmem_device_properties properties = {.struct_size = sizeof properties};
        child_require(!devmem_pool_trim(device, 0) && !devmem_pool_get_stats(device, &pool));
        child_require(pool.in_use == 0 && pool.reserved == 0 && pool.mappings == 0);
        child_require(!devmem_device_get_properties(device, &properties));
        child_require(module && strcmp(devmem_device_module(device), module) == 0);
        remains.free_memory[device] = properties.free_memory;
    }
    devmem_pinned_stats pinned = {.struct_size = sizeof pinned};
    child_require(!devmem_pinned_trim() && !devmem_pinned_get_stats(&pinned));
    child_require(pinned.in_use == 0 && pinned.reserved == 0);
    child_require(holdings.host_mappings == 0);
    child_require(holdings.device_blocks == 0);
    child_require(holdings.unjoined_threads == 0);
    if (standin_driver()) {
        require_nothing_in_the_driver(standin_driver());
    }
    remains.host_blocks = holdings.host_blocks;
    return remains;
}
