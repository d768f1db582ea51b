#include "work.h"

#include <stdio.h>

size_t size;
devmem_buffer *buffer;
devmem_queue *queue;
devmem_direction direction;

double median_of(double (*measure)(void))
{
    double values[SAMPLES];
    measure(); /* to warm up */
    const double deadline = bench_now() + bench_row_seconds / 2;
    size_t count = 0;
    while (count < SAMPLES && (count < 3 || bench_now() < deadline)) {
        values[count++] = measure();
    }
    return bench_median(values, count);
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
        bench_require(bytes[index] == pattern_at(index), "the bytes came back wrong");
    }
}

void create_bytes(size_t bytes, unsigned flags)
{
    size = bytes;
    MUST(devmem_buffer_create(size, 1, flags, &buffer));
    fill(devmem_buffer_data(buffer));
}

void create_gpu_bytes(size_t bytes, bool pinned)
{
    create_bytes(bytes, pinned ? DEVMEM_PINNED : 0);
    bench_require(devmem_buffer_is_pinned(buffer) == pinned, "the buffer could not be pinned");
}

void require_fast_path(void)
{
    devmem_device_properties properties = {.struct_size = sizeof properties};
    MUST(devmem_device_get_properties(0, &properties));
    bench_require(properties.has_fast_path, "device 0 does not have the NVIDIA fast path");
}

void destroy_bytes(void)
{
    MUST(devmem_buffer_destroy(buffer));
}

/* ---- Work through devmem --------------------------------------------------------------------- */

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
