/* Enter, update and exit, beside the bare directives on the same bytes. */
#include "harness.h"
#include "random.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    PAGE = 4096,
    OTHERS = 100000,
    OTHER_SIZE = 64,
    MILLION = 1000000
};

/*
 * Ours and the baseline share these bytes where they can, and otherwise lie alike in their pages.
 */
static unsigned char *arena, *host, *twin;
static size_t size;
static devmem_buffer *buffer;

static void bare_enter(unsigned char *bytes, size_t count)
{
    (void)bytes, (void)count;
#pragma omp target enter data map(to : bytes [0:count]) device(0)
}

static void bare_exit(unsigned char *bytes, size_t count)
{
    (void)bytes, (void)count;
#pragma omp target exit data map(from : bytes [0:count]) device(0)
}

/* The speed of a copy depends on where its two ends lie within their pages. */
static void realign(size_t sample)
{
    host = arena + sample * 1136 % PAGE;
    twin = host + PAGE;
    MUST(devmem_buffer_destroy(buffer));
    MUST(devmem_buffer_wrap(host, size, 1, 0, &buffer));
}

static void cycle(size_t repeats)
{
    while (repeats--) {
        MUST(devmem_enter(buffer, 0, DEVMEM_TO));
        MUST(devmem_exit(buffer, 0, DEVMEM_FROM));
    }
}

static void bare_cycle(size_t repeats)
{
    while (repeats--) {
        bare_enter(host, size);
        bare_exit(host, size);
    }
}

static void compare_cycles(const char *name, size_t bytes, size_t repeats, size_t samples,
                           double at_most)
{
    size = bytes;
    bench_compare(name, (struct bench_work){cycle, bare_cycle, realign, repeats, samples}, at_most);
}

static void realign_and_map(size_t sample)
{
    if (omp_target_is_present(twin, 0)) {
        bare_exit(twin, size);
    }
    realign(sample);
    MUST(devmem_enter(buffer, 0, DEVMEM_TO));
    bare_enter(twin, size);
}

static void update(size_t repeats)
{
    while (repeats--) {
        MUST(devmem_update(buffer, 0, DEVMEM_TO));
    }
}

static void bare_update(size_t repeats)
{
    while (repeats--) {
#pragma omp target update to(twin [0:size]) device(0)
    }
}

static void compare_updates(void)
{
    size = 64;
    bench_compare("update to, 64 B",
                  (struct bench_work){update, bare_update, realign_and_map, 10000, 201}, 3.5);
    bare_exit(twin, size);
    realign(0);
}

struct crowd {
    unsigned char *bytes;
    devmem_buffer **buffers;
    size_t count;
};

static struct crowd allocate_crowd(size_t count)
{
    const struct crowd crowd = {calloc(count, OTHER_SIZE), calloc(count, sizeof(void *)), count};
    if (!crowd.bytes || !crowd.buffers) {
        bench_fail("out of memory");
    }
    return crowd;
}

static void map_member(struct crowd crowd, size_t index)
{
    MUST(devmem_buffer_wrap(crowd.bytes + index * OTHER_SIZE, OTHER_SIZE, 1, 0,
                            &crowd.buffers[index]));
    MUST(devmem_enter(crowd.buffers[index], 0, DEVMEM_ALLOC));
}

static void free_crowd(struct crowd crowd)
{
    for (size_t index = 0; index < crowd.count; index++) {
        MUST(devmem_buffer_destroy(crowd.buffers[index]));
    }
    free(crowd.buffers);
    free(crowd.bytes);
}

/* Every second member stays mapped; the others are cycled, in a random order. */
static struct crowd others;
static uint64_t our_random, bare_random;

static void scattered_cycle(size_t repeats)
{
    while (repeats--) {
        devmem_buffer *member = others.buffers[2 * random_below(&our_random, OTHERS)];
        MUST(devmem_enter(member, 0, DEVMEM_TO));
        MUST(devmem_exit(member, 0, DEVMEM_FROM));
    }
}

static void bare_scattered_cycle(size_t repeats)
{
    while (repeats--) {
        unsigned char *member = others.bytes + 2 * random_below(&bare_random, OTHERS) * OTHER_SIZE;
        bare_enter(member, OTHER_SIZE);
        bare_exit(member, OTHER_SIZE);
    }
}

static void compare_among_others(void)
{
    others = allocate_crowd((size_t)2 * OTHERS);
    for (size_t index = 0; index < others.count; index++) {
        map_member(others, index);
        if (index % 2 == 0) {
            MUST(devmem_exit(others.buffers[index], 0, DEVMEM_DELETE));
        }
    }
    compare_cycles("enter + exit, 64 B, 100,000 others mapped", 64, 5000, 101, 2.5);
    bare_random = 1; /* so that neither finds the other's path in the cache */
    bench_compare("  the same, a random buffer each time",
                  (struct bench_work){scattered_cycle, bare_scattered_cycle, NULL, 5000, 61}, 2.5);
    free_crowd(others);
}

static void count_warm_allocations(void)
{
    enum {
        LIVE = 8,
        CYCLES = 10000
    };
    uint64_t before = 0;
    for (int pass = 0; pass < 2; pass++) { /* the first warms the pool */
        devmem_buffer *live[LIVE] = {0};
        uint64_t random = 1;
        before = bench_stats(0).device_allocations;
        for (size_t round = 0; round < CYCLES + LIVE; round++) {
            devmem_buffer **slot = &live[round % LIVE];
            MUST(devmem_buffer_destroy(*slot));
            if (round < CYCLES) {
                MUST(devmem_buffer_wrap(arena + round % LIVE * 8 * MIB, random_size(&random, 6, 23),
                                        1, 0, slot));
                MUST(devmem_enter(*slot, 0, DEVMEM_ALLOC));
            }
        }
    }
    bench_figure("device allocations, 10,000 warm cycles, 64 B-8 MiB",
                 (double)(bench_stats(0).device_allocations - before), -1, "", 0);
}

static void compare_pinned_cycles(void)
{
    static const size_t sizes[] = {64 * KIB, MIB, 16 * MIB, 64 * MIB};
    for (size_t at = 0; at < COUNT_OF(sizes); at++) {
        size = sizes[at];
        host = arena;
        MUST(devmem_buffer_destroy(buffer));
        MUST(devmem_buffer_create(size, 1, DEVMEM_PINNED, &buffer));
        bench_require(devmem_buffer_is_pinned(buffer), "the buffer could not be pinned");
        char name[64];
        snprintf(name, sizeof name, "pinned enter + exit beside pageable, %zu KiB", size / KIB);
        bench_compare(name, (struct bench_work){cycle, bare_cycle, NULL, 256, 31}, 0.5);
    }
}

/* The heap's growth, less the runtime's own table and the emulated device's memory. */
static void measure_heap(void)
{
    const struct crowd crowd = allocate_crowd(MILLION);
    const size_t reserved = bench_stats(0).reserved;
    size_t start = bench_heap_in_use();
    for (size_t index = 0; index < MILLION; index++) {
        omp_target_associate_ptr(crowd.bytes + index * OTHER_SIZE, arena, OTHER_SIZE, 0, 0);
    }
    const size_t runtime = bench_heap_in_use() - start;
    for (size_t index = 0; index < MILLION; index++) {
        omp_target_disassociate_ptr(crowd.bytes + index * OTHER_SIZE, 0);
    }
    start = bench_heap_in_use();
    for (size_t index = 0; index < MILLION; index++) {
        map_member(crowd, index);
    }
    const size_t device = bench_stats(0).reserved - reserved;
    const size_t own = bench_heap_in_use() - start - runtime - device;
    bench_figure("own heap per mapped buffer, at a million", (double)own / MILLION, -1, "B", 600);
    free_crowd(crowd);
    MUST(devmem_pool_trim(0, 0));
}

int main(int argc, char **argv)
{
    /* The GPU plugin would speed up the baseline too. bench_programs measures what it adds. */
    MUST(devmem_plugin_set_enabled(false));
    bench_start("Enter, update and exit beside the bare directives", argc, argv);
    arena = aligned_alloc(PAGE, 64 * MIB + PAGE);
    if (!arena) {
        bench_fail("out of memory");
    }
    memset(arena, 1, 64 * MIB + PAGE);
    if (!bench_on_gpu) { /* There the driver's use of the heap would count too. */
        measure_heap();  /* first, while there is no handle slot to reuse */
    }
    compare_cycles("enter to + exit from, 64 B", 64, 5000, 201, 2.5);
    compare_cycles("enter to + exit from, 1 MiB", MIB, 20, 201, 1.1);
    /* The emulator maps fresh pages for each bare enter, and a GPU has no such cost to save. */
    compare_cycles("enter to + exit from, 64 MiB", 64 * MIB, 1, 31, bench_on_gpu ? 1.03 : 0.5);
    if (strcmp(devmem_device_module(0), "NVIDIA_GPU") == 0) {
        compare_pinned_cycles();
    }
    compare_updates();
    compare_among_others();
    count_warm_allocations();
    MUST(devmem_buffer_destroy(buffer));
    free(arena);
    return bench_finish();
}
