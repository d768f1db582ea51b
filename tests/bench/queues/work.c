#include "work.h"

#include <stdio.h>
#include <stdlib.h>

size_t size;
devmem_buffer *buffer;
unsigned char *bare;
devmem_queue *queue;
devmem_direction direction;

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double median_of(double (*measure)(void))
{
    double values[SAMPLES];
    measure(); /* to warm up */
    for (size_t sample = 0; sample < SAMPLES; sample++) {
        values[sample] = measure();
    }
    qsort(values, SAMPLES, sizeof *values, by_value);
    return values[SAMPLES / 2];
}

const char *sized(const char *work)
{
    static char name[2 * NAME_MAX_BYTES];
    snprintf(name, sizeof name, "%s, %zu %s", work, size / (size < MIB ? KIB : MIB),
             size < MIB ? "KiB" : "MiB");
    return name;
}

/* ---- The bytes ------------------------------------------------------------------------------- */

static unsigned seed;

static unsigned char pattern_at(size_t index)
{
    return (unsigned char)((index * UINT64_C(0x9E3779B97F4A7C15) >> 56) + seed);
}

void fill(unsigned char *bytes)
{
    seed++;
    for (size_t index = 0; index < size; index++) {
        bytes[index] = pattern_at(index);
    }
}

void require_pattern(const unsigned char *bytes)
{
    for (size_t index = 0; index < size; index++) {
        require(bytes[index] == pattern_at(index), "the bytes came back wrong");
    }
}

void create_bytes(size_t bytes, unsigned flags)
{
    size = bytes;
    MUST(devmem_buffer_create(size, 1, flags, &buffer));
    bare = malloc(size);
    require(bare, "out of memory");
    fill(bare);
    fill(devmem_buffer_data(buffer));
}

void create_gpu_bytes(size_t bytes, bool pinned)
{
    create_bytes(bytes, pinned ? DEVMEM_PINNED : 0);
    require(devmem_buffer_is_pinned(buffer) == pinned, "the buffer could not be pinned");
}

void map_bytes(void)
{
    MUST(devmem_enter(buffer, 0, DEVMEM_TO));
#pragma omp target enter data map(to : bare [0:size]) device(0)
}

void destroy_bytes(void)
{
#pragma omp target exit data map(delete : bare [0:size]) device(0)
    free(bare);
    MUST(devmem_buffer_destroy(buffer));
}

/* ---- Work through devmem, and through the bare directives ------------------------------------ */

void update(size_t repeats)
{
    while (repeats--) {
        MUST(devmem_update(buffer, 0, direction));
    }
}

void queued_update(size_t repeats)
{
    while (repeats--) {
        MUST(devmem_queue_update(queue, buffer, direction));
        MUST(devmem_queue_wait(queue));
    }
}

void bare_update(size_t repeats)
{
    while (repeats--) {
        if (direction == DEVMEM_TO) { /* NOLINT(bugprone-branch-clone): the pragmas differ */
#pragma omp target update to(bare [0:size]) device(0)
        } else {
#pragma omp target update from(bare [0:size]) device(0)
        }
    }
}

void cycle(size_t repeats)
{
    while (repeats--) {
        MUST(devmem_enter(buffer, 0, DEVMEM_TO));
        MUST(devmem_exit(buffer, 0, DEVMEM_FROM));
    }
}

void queued_cycle(size_t repeats)
{
    while (repeats--) {
        MUST(devmem_queue_enter(queue, buffer, DEVMEM_TO));
        MUST(devmem_queue_exit(queue, buffer, DEVMEM_FROM));
        MUST(devmem_queue_wait(queue));
    }
}

void bare_cycle(size_t repeats)
{
    while (repeats--) {
#pragma omp target enter data map(to : bare [0:size]) device(0)
#pragma omp target exit data map(from : bare [0:size]) device(0)
    }
}

void spin(uint64_t rounds)
{
#pragma omp target device(0)
    {
        volatile uint64_t state = 1;
        for (uint64_t round = 0; round < rounds; round++) {
            state = state * UINT64_C(6364136223846793005) + 1;
        }
    }
}
