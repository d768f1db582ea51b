/* Mapping by address, structs, borrowed handles, and a queue's callbacks. */
#include "scenarios.h"

#include <devmem/map.h>

#include <omp.h>

static unsigned char data[SIZE];
static unsigned char other[SIZE];

static bool is_present(const void *host)
{
    return omp_target_is_present(host, 0);
}

static void require_pattern(const unsigned char *bytes, unsigned seed)
{
    for (size_t index = 0; index < SIZE; index++) {
        child_require(bytes[index] == pattern_at(seed, index));
    }
}

void ranges_by_address(void)
{
    devmem_buffer *borrowed = NULL;
    fill_pattern(data, SIZE, 1);
    ATTEMPT(NULL, HOST, devmem_map(data, SIZE, 0, DEVMEM_TO))
    {
        child_require(!is_present(data));
    }
    TRY(devmem_map(data + KIB, KIB, 0, DEVMEM_TO));
    fill_pattern(data, SIZE, 2);
    TRY(devmem_sync(data, SIZE, 0, DEVMEM_FROM));
    require_pattern(data, 1);

    MAKE(borrowed, devmem_buffer_borrow(data, SIZE, 1, 0, 0, &borrowed));
    fill_pattern(data, SIZE, 3);
    TRY(devmem_update(borrowed, 0, DEVMEM_TO));
    DESTROY(borrowed);

    TRY(devmem_unmap(data, SIZE, 0, DEVMEM_FROM));
    child_require(is_present(data));
    fill_pattern(data, SIZE, 4);
    TRY(devmem_sync(data, SIZE, 0, DEVMEM_FROM));
    require_pattern(data, 3);
    TRY(devmem_unmap(data, SIZE, 0, DEVMEM_RELEASE));
    child_require(!is_present(data));
}

void structs_by_address(void)
{
    static struct {
        unsigned char *first, *second;
    } pair = {data, other};
    const devmem_member members[] = {DEVMEM_MEMBER(pair.first, SIZE),
                                     DEVMEM_MEMBER(pair.second, SIZE)};
    fill_pattern(data, SIZE, 1);
    fill_pattern(other, SIZE, 2);
    ATTEMPT(NULL, HOST, devmem_map_struct(&pair, sizeof pair, members, 2, 0, DEVMEM_TO))
    {
        child_require(!is_present(&pair) && !is_present(data) && !is_present(other));
    }
    TRY(devmem_attach(&pair.first, 0));
    TRY(devmem_detach(&pair.first, 0));
    fill_pattern(other, SIZE, 3);
    ATTEMPT(NULL, HOST, devmem_sync_struct(&pair, sizeof pair, members, 2, 0, DEVMEM_FROM))
    {
        child_require(pair.first == data && pair.second == other);
    }
    child_require(pair.first == data && pair.second == other);
    require_pattern(other, 2);
    ATTEMPT(NULL, HOST, devmem_unmap_struct(&pair, sizeof pair, members, 2, 0, DEVMEM_RELEASE))
    {
        child_require(is_present(&pair) && is_present(data) && is_present(other));
    }
    child_require(!is_present(&pair) && !is_present(data) && !is_present(other));
}

static void count_call(void *calls, devmem_status status)
{
    (void)status;
    ++*(int *)calls;
}

/* It gives the status only once the task has ended, which a lost event would prevent. */
static devmem_status run_detached_task(devmem_queue *queue)
{
    devmem_status status = DEVMEM_OK;
#pragma omp parallel num_threads(1) shared(status)
    {
        omp_event_handle_t event = 0;
#pragma omp task detach(event) shared(status)
        status = PART(devmem_queue_fulfill(queue, event));
#pragma omp taskwait
    }
    return status;
}

void notifications(void)
{
    devmem_queue *queue = NULL;
    int calls = 0;
    int accepted = 0;
    child_require(!devmem_queue_create(0, &queue));
    ATTEMPT(NULL, HOST, then_wait(queue, devmem_queue_call(queue, count_call, &calls)))
    {
        accepted += step_was_accepted();
    }
    child_require(calls == accepted + 1);
    TRY(then_wait(queue, run_detached_task(queue)));
    TRY(devmem_queue_destroy(queue));
}
