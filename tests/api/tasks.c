/* Queues that complete detached tasks, in each of the ways that a program can wait for those. */
#include "fixture.h"

#include <devmem/map.h>
#include <devmem/queue.h>

#include <omp.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    CHUNKS = 6,
    CHUNK = 4096,
    COUNT = CHUNKS * CHUNK,
    ROUNDS = 20
};

static int array[COUNT];
static devmem_buffer *buffer;
static devmem_queue *queue;
static atomic_int failures;

static void copy_chunk(devmem_direction direction, const int *chunk, omp_event_handle_t done)
{
    const size_t offset = (size_t)(chunk - array) * sizeof *chunk;
    failures += devmem_queue_update_range(queue, buffer, direction, offset,
                                          CHUNK * sizeof *chunk) != DEVMEM_OK;
    failures += devmem_queue_fulfill(queue, done) != DEVMEM_OK;
}

static void add_to_chunks(void)
{
    for (int *chunk = array; chunk < array + COUNT; chunk += CHUNK) {
        omp_event_handle_t uploaded = 0;
        omp_event_handle_t downloaded = 0;
#pragma omp task depend(out : chunk[0]) detach(uploaded)
        copy_chunk(DEVMEM_TO, chunk, uploaded);
#pragma omp target device(0) depend(inout : chunk[0]) nowait
        for (int index = 0; index < CHUNK; index++) {
            chunk[index] += 1;
        }
#pragma omp task depend(inout : chunk[0]) detach(downloaded)
        copy_chunk(DEVMEM_FROM, chunk, downloaded);
    }
}

static void begin(void)
{
    need_own_memory();
    alarm(120); /* the faults in question are hangs */
    assert_ok(devmem_map(array, sizeof array, 0, DEVMEM_ALLOC));
    assert_ok(devmem_buffer_borrow(array, COUNT, sizeof *array, 0, 0, &buffer));
    assert_ok(devmem_queue_create(0, &queue));
}

static void end(void)
{
    assert_int_equal(failures, 0);
    assert_ok(devmem_queue_destroy(queue));
    assert_ok(devmem_buffer_destroy(buffer));
    assert_ok(devmem_unmap(array, sizeof array, 0, DEVMEM_RELEASE));
}

static void depend_orders_kernels_and_copies(void **state)
{
    (void)state;
    begin();
    for (int round = 0; round < 3 * 3 * ROUNDS; round++) {
        const int wait = round / 3 % 3; /* by the barrier alone, by taskwait, or by taskgroup */
        for (int index = 0; index < COUNT; index++) {
            array[index] = round + index;
        }
#pragma omp parallel num_threads(1 + round % 3)
#pragma omp single
        if (wait == 2) {
#pragma omp taskgroup
            add_to_chunks();
        } else {
            add_to_chunks();
            if (wait == 1) {
#pragma omp taskwait
            }
        }
        for (int index = 0; index < COUNT; index++) {
            require(array[index] == round + index + 1);
        }
    }
    end();
}

/* A `target nowait` gives the initial thread a team, though it is in no parallel region. */
static void depend_orders_them_outside_a_parallel_region(void **state)
{
    (void)state;
    begin();
#pragma omp target device(0) nowait
    {
    }
    for (int round = 0; round < ROUNDS; round++) {
        for (int index = 0; index < COUNT; index++) {
            array[index] = round + index;
        }
        add_to_chunks();
#pragma omp taskwait
        for (int index = 0; index < COUNT; index++) {
            require(array[index] == round + index + 1);
        }
    }
    end();
}

static atomic_bool has_run_other_task;

static void wait_for_other_task(void *context, devmem_status status)
{
    (void)context, (void)status;
    while (!has_run_other_task) {
        usleep(100);
    }
}

/* The only thread must go on to another task while the event is outstanding, or this never ends. */
static void no_thread_waits_for_the_queue(void **state)
{
    (void)state;
    begin();
    bool was_after = false;
    assert_ok(devmem_queue_call(queue, wait_for_other_task, NULL));
#pragma omp parallel num_threads(1)
    {
        omp_event_handle_t done = 0;

#pragma omp task depend(out : array[0]) detach(done)
        {
            copy_chunk(DEVMEM_TO, array, done);
#pragma omp task
            has_run_other_task = true;
        }
#pragma omp task depend(in : array[0]) shared(was_after)
        was_after = has_run_other_task;
    }
    assert_true(was_after);
    end();
}

static void a_refused_call_still_ends_its_task(void **state)
{
    (void)state;
    devmem_status status = DEVMEM_OK;
#pragma omp parallel num_threads(2)
#pragma omp single
    {
        omp_event_handle_t done = 0;
#pragma omp task detach(done) shared(status)
        status = devmem_queue_fulfill(NULL, done);
    }
    assert_status(status, DEVMEM_ERR_HANDLE);
}

int main(void)
{
    fixture_start();
    const struct CMUnitTest tasks[] = {
        DEVICE_TEST(depend_orders_kernels_and_copies),
        DEVICE_TEST(no_thread_waits_for_the_queue),
        DEVICE_TEST(a_refused_call_still_ends_its_task),
        DEVICE_TEST(depend_orders_them_outside_a_parallel_region),
    };
    return cmocka_run_group_tests(tasks, NULL, NULL) != 0;
}
