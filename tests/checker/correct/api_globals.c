/* `declare target` variables and managed memory, through devmem's own calls. */
#include "../cases.h"

#include <devmem.h>
#include <devmem/copy.h>
#include <devmem/map.h>
#include <devmem/queue.h>

/* NOLINTBEGIN: the code is written as applications write it */
enum {
    N = 1000
};

#pragma omp declare target
static double table[N];
#pragma omp end declare target

static double linked[N];
#pragma omp declare target link(linked)

#pragma omp declare target
static void double_table(int i)
{
    table[i] *= 2;
}

static void double_linked(int i)
{
    linked[i] *= 2;
}
#pragma omp end declare target

static void double_on_device(bool is_linked)
{
#pragma omp target teams distribute parallel for device(0) map(alloc : linked)
    for (int i = 0; i < N; i++) {
        is_linked ? double_linked(i) : double_table(i);
    }
}

static bool round_trip(double *variable)
{
    devmem_buffer *buffer = NULL;
    fill(variable, N, 3);
    bool right = devmem_buffer_wrap(variable, N, sizeof *variable, 0, &buffer) == DEVMEM_OK &&
                 devmem_enter(buffer, 0, DEVMEM_TO) == DEVMEM_OK;
    double_on_device(variable == linked);
    right &= devmem_update(buffer, 0, DEVMEM_FROM) == DEVMEM_OK && total(variable, N) == 6 * N;
    double_on_device(variable == linked);
    right &= devmem_exit(buffer, 0, DEVMEM_FROM) == DEVMEM_OK && total(variable, N) == 12 * N;
    return devmem_buffer_destroy(buffer) == DEVMEM_OK && right && !devmem_last_error()[0];
}

/* case entered: correct */
/* A wrap of a declared array is entered, and a kernel reaches the array by its name. */
static bool entered(void)
{
    return round_trip(table);
}

/* case entered_link: correct */
/* The same for a link variable, which has no place on the device until then. */
static bool entered_link(void)
{
    return round_trip(linked);
}

/* case not_brought_back: correct unchecked */
/* The host's copy keeps its values if the exit copies nothing. */
static bool not_brought_back(void)
{
    devmem_buffer *buffer = NULL;
    fill(table, N, 3);
    bool right = devmem_buffer_wrap(table, N, sizeof *table, 0, &buffer) == DEVMEM_OK &&
                 devmem_enter(buffer, 0, DEVMEM_TO) == DEVMEM_OK;
    double_on_device(false);
    right &= devmem_exit(buffer, 0, DEVMEM_DELETE) == DEVMEM_OK && total(table, N) == 3 * N;
#pragma omp target update from(table) device(0)
    return devmem_buffer_destroy(buffer) == DEVMEM_OK && right && total(table, N) == 6 * N;
}

/* case queued: correct */
/* A queue makes the copies. */
static bool queued(void)
{
    devmem_buffer *buffer = NULL;
    devmem_queue *queue = NULL;
    fill(table, N, 3);
    bool right = devmem_buffer_wrap(table, N, sizeof *table, 0, &buffer) == DEVMEM_OK &&
                 devmem_queue_create(0, &queue) == DEVMEM_OK &&
                 devmem_queue_enter(queue, buffer, DEVMEM_TO) == DEVMEM_OK &&
                 devmem_queue_wait(queue) == DEVMEM_OK;
    double_on_device(false);
    right &= devmem_queue_exit(queue, buffer, DEVMEM_FROM) == DEVMEM_OK &&
             devmem_queue_destroy(queue) == DEVMEM_OK && total(table, N) == 6 * N;
    return devmem_buffer_destroy(buffer) == DEVMEM_OK && right;
}

/* case by_address: correct */
/* A declared array cannot be deleted, so a list that has one is refused whole. A link array can. */
static bool by_address(void)
{
    const devmem_member both[] = {DEVMEM_ARRAY(linked, N, 0), DEVMEM_ARRAY(table, N, 0)};
    fill(table, N, 3);
    fill(linked, N, 5);
    bool right = devmem_map_struct(NULL, 0, both, 2, 0, DEVMEM_TO) == DEVMEM_OK &&
                 devmem_sync(table, sizeof table, 0, DEVMEM_TO) == DEVMEM_OK;
    double_on_device(false);
    double_on_device(true);
    right &= devmem_unmap_struct(NULL, 0, both, 2, 0, DEVMEM_DELETE) == DEVMEM_ERR_UNSUPPORTED &&
             devmem_sync_struct(NULL, 0, both, 2, 0, DEVMEM_FROM) == DEVMEM_OK &&
             devmem_unmap(linked, sizeof linked, 0, DEVMEM_DELETE) == DEVMEM_OK &&
             devmem_sync(linked, sizeof linked, 0, DEVMEM_TO) == DEVMEM_ERR_NOT_MAPPED;
    return right && total(table, N) == 6 * N && total(linked, N) == 10 * N;
}

/* case managed: correct */
/* The host and a kernel use managed memory at one address, with no copy. */
static bool managed(void)
{
    devmem_buffer *buffer = NULL;
    if (devmem_buffer_create(N, sizeof(double), DEVMEM_MANAGED, &buffer) != DEVMEM_OK) {
        return false;
    }
    double *values = devmem_buffer_data(buffer);
    for (int step = 0; step < 3; step++) {
        values[step] += 1;
#pragma omp target teams distribute parallel for device(0) is_device_ptr(values)
        for (int i = 0; i < N; i++) {
            values[i] += 1;
        }
    }
    const bool right = total(values, N) == 3 * N + 3;
    return devmem_buffer_destroy(buffer) == DEVMEM_OK && right;
}

int main(int argc, char **argv)
{
    static const struct correct cases[] = {
        CASE(entered), CASE(entered_link), CASE(not_brought_back),
        CASE(queued),  CASE(by_address),   CASE(managed),
    };
    return run_correct(argc, argv, cases, COUNT(cases));
}
/* NOLINTEND */
