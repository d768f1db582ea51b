/*
 * Copies that overlap kernels, in the order that OpenMP's `depend` gives them.
 *
 * An array is mapped by a directive, and worked on in chunks. For each chunk one task puts its
 * upload on a queue, a kernel depends on that task, and another task puts the download on a second
 * queue. A copy's task is detached: it counts as finished when the queue says so, and no thread
 * waits for that.
 */
#include <devmem/map.h>
#include <devmem/queue.h>

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    CHUNKS = 8,
    CHUNK = 1 << 16,
    COUNT = CHUNKS * CHUNK
};

static void check(devmem_status status)
{
    if (status != DEVMEM_OK) {
        fprintf(stderr, "%s\n", devmem_last_error());
        exit(EXIT_FAILURE);
    }
}

static void copy_chunk(devmem_queue *queue, devmem_buffer *buffer, devmem_direction direction,
                       size_t first, omp_event_handle_t done)
{
    check(devmem_queue_update_range(queue, buffer, direction, first * sizeof(double),
                                    CHUNK * sizeof(double)));
    check(devmem_queue_fulfill(queue, done));
}

static void square_all(double *values, devmem_buffer *buffer, devmem_queue *in, devmem_queue *out)
{
#pragma omp parallel num_threads(2)
#pragma omp single
    for (size_t first = 0; first < COUNT; first += CHUNK) {
        double *chunk = values + first;
        omp_event_handle_t uploaded = 0;
        omp_event_handle_t downloaded = 0;

#pragma omp task depend(out : chunk[0]) detach(uploaded)
        copy_chunk(in, buffer, DEVMEM_TO, first, uploaded);

/* GCC would hold this thread up at a `target nowait`, so the kernel gets a task of its own. */
#pragma omp task depend(inout : chunk[0])
#pragma omp target teams distribute parallel for simd device(0)
        for (int index = 0; index < CHUNK; index++) {
            chunk[index] *= chunk[index];
        }

#pragma omp task depend(inout : chunk[0]) detach(downloaded)
        copy_chunk(out, buffer, DEVMEM_FROM, first, downloaded);
    }
}

int main(void)
{
    static double array[COUNT];
    double *values = array;
    for (int index = 0; index < COUNT; index++) {
        values[index] = index % 1000;
    }

#pragma omp target data map(alloc : values[:COUNT]) device(0)
    {
        devmem_buffer *buffer = NULL;
        devmem_queue *in = NULL;
        devmem_queue *out = NULL;
        check(devmem_buffer_borrow(values, COUNT, sizeof *values, 0, DEVMEM_PINNED, &buffer));
        check(devmem_queue_create(0, &in));
        check(devmem_queue_create(0, &out));
        square_all(values, buffer, in, out);
        check(devmem_queue_destroy(in)); /* which reports any copy that has failed */
        check(devmem_queue_destroy(out));
        check(devmem_buffer_destroy(buffer));
    }

    int right = 0;
    for (int index = 0; index < COUNT; index++) {
        right += values[index] == (index % 1000) * (index % 1000);
    }
    printf("%d of %d squares are right\n", right, COUNT);
    return right == COUNT ? EXIT_SUCCESS : EXIT_FAILURE;
}
