/* Tracked buffers. */
#include "access_model.h"
#include "harness.h"
#include "random.h"

#include <devmem/access.h>
#include <devmem/copy.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const size_t LARGE = 256 * MIB;
enum {
    RANGES = 1000
};

static devmem_buffer *tracked, *manual;
static unsigned char bare[64];

static void access_range(int place, devmem_access_mode mode, size_t offset, size_t bytes)
{
    devmem_access *access = NULL;
    MUST(devmem_access_begin(tracked, place, mode, offset, bytes, &access));
    MUST(devmem_access_end(access));
}

static void change_one_percent(size_t sample)
{
    for (size_t range = 0; range < RANGES; range++) {
        const size_t offset = range * (LARGE / RANGES) + sample * 4099 % 100000;
        devmem_access *access = NULL;
        MUST(devmem_access_begin(tracked, DEVMEM_PLACE_HOST, DEVMEM_WRITE, offset,
                                 LARGE / 100 / RANGES, &access));
        memset(devmem_access_address(access), 2, LARGE / 100 / RANGES);
        MUST(devmem_access_end(access));
    }
}

static void read_on_device(size_t repeats)
{
    while (repeats--) {
        access_range(0, DEVMEM_READ, 0, LARGE);
    }
}

static void update_whole(size_t repeats)
{
    while (repeats--) {
        MUST(devmem_update(manual, 0, DEVMEM_TO));
    }
}

static void compare_sparse_changes(void)
{
    MUST(devmem_buffer_create(LARGE, 1, DEVMEM_TRACKED, &tracked));
    MUST(devmem_buffer_create(LARGE, 1, 0, &manual));
    memset(devmem_buffer_data(manual), 1, LARGE);
    MUST(devmem_enter(manual, 0, DEVMEM_TO));
    read_on_device(1);
    change_one_percent(0);
    const uint64_t before = bench_stats(0).bytes_to_device;
    read_on_device(1);
    bench_figure("moved after changing 1% of 256 MiB in 1,000 ranges",
                 100.0 * (double)(bench_stats(0).bytes_to_device - before) / (double)LARGE, -1, "%",
                 1.01);
    bench_compare("  its time, beside a whole-buffer update",
                  (struct bench_work){read_on_device, update_whole, change_one_percent, 1, 11}, 0);
    MUST(devmem_buffer_destroy(manual));
    MUST(devmem_buffer_destroy(tracked));
}

static devmem_access_mode mode;

static void begin_and_end(size_t repeats)
{
    while (repeats--) {
        access_range(0, mode, 0, 64);
    }
}

static void bare_update(size_t repeats)
{
    while (repeats--) {
#pragma omp target update to(bare) device(0)
    }
}

static void compare_current_accesses(void)
{
    MUST(devmem_buffer_create(64, 1, DEVMEM_TRACKED, &tracked));
#pragma omp target enter data map(alloc : bare) device(0)
    const struct bench_work work = {begin_and_end, bare_update, NULL, 10000, 201};
    mode = DEVMEM_READ;
    bench_compare("begin + end of current data, beside a bare update", work, 0);
    mode = DEVMEM_READ_WRITE;
    bench_compare("  the same, to read and write", work, 0);
#pragma omp target exit data map(delete : bare) device(0)
    MUST(devmem_buffer_destroy(tracked));
}

/* Every second run of 64 bytes is current on the device. */
struct striped {
    devmem_buffer *buffer;
    size_t ranges;
};

static struct striped few, many;

static struct striped make_striped(size_t ranges)
{
    MUST(devmem_buffer_create(ranges, 128, DEVMEM_TRACKED, &tracked));
    for (size_t range = 0; range < ranges; range++) {
        access_range(0, DEVMEM_WRITE, range * 128, 64);
    }
    return (struct striped){tracked, ranges};
}

static void read_at_random(struct striped striped, size_t repeats)
{
    static uint64_t random = 1;
    tracked = striped.buffer;
    while (repeats--) {
        access_range(0, DEVMEM_READ, random_below(&random, striped.ranges) * 128, 64);
    }
}

static void read_many(size_t repeats)
{
    read_at_random(many, repeats);
}

static void read_few(size_t repeats)
{
    read_at_random(few, repeats);
}

/* Linear growth would give 100, and logarithmic 1.7 before cache misses. */
static void compare_growth(void)
{
    few = make_striped(1000);
    many = make_striped(100000);
    bench_compare("  at random among 100,000 ranges, beside 1,000",
                  (struct bench_work){read_many, read_few, NULL, 50000, 21}, 5);
    MUST(devmem_buffer_destroy(few.buffer));
    MUST(devmem_buffer_destroy(many.buffer));
}

/*
 * The pool is full of small buffers that only the device has current. They were last used in a
 * random order, so the least recently used ones lie far apart, and evicting those makes no room.
 */
static void count_evicted_bytes(void)
{
    enum {
        TILES = 4096
    };
    static devmem_buffer *tiles[TILES];
    const size_t tile_size = LARGE / TILES;
    const size_t request = 4 * MIB;
    MUST(devmem_pool_trim(0, 0));
    MUST(devmem_pool_set_limit(0, LARGE));
    for (size_t index = 0; index < TILES; index++) {
        MUST(devmem_buffer_create(tile_size, 1, DEVMEM_TRACKED | DEVMEM_UNINITIALIZED, &tracked));
        access_range(0, DEVMEM_WRITE, 0, tile_size);
        tiles[index] = tracked;
    }
    uint64_t random = 1;
    for (int use = 0; use < 4 * TILES; use++) {
        tracked = tiles[random_below(&random, TILES)];
        access_range(0, DEVMEM_WRITE, 0, tile_size);
    }
    const uint64_t before = bench_stats(0).bytes_from_device;
    devmem_buffer *newcomer = NULL;
    MUST(devmem_buffer_create_on(0, request, 1, DEVMEM_UNINITIALIZED, &newcomer));
    const uint64_t written_back = bench_stats(0).bytes_from_device - before;
    bench_require(written_back > 0, "the request evicted nothing");
    bench_figure("written back over requested, 4 MiB in a full pool",
                 (double)written_back / (double)request, -1, "", 8);
    MUST(devmem_buffer_destroy(newcomer));
    for (size_t index = 0; index < TILES; index++) {
        MUST(devmem_buffer_destroy(tiles[index]));
    }
    MUST(devmem_pool_set_limit(0, DEVMEM_NO_LIMIT));
}

static struct model_outcome outcome;

static void run_model(size_t steps)
{
    outcome = run_access_model(7, (int)steps, false);
    bench_require(!outcome.fault, outcome.fault);
}

static void compare_with_the_model(void)
{
    const size_t steps = bench_items_within(2 * bench_row_seconds, run_model, 100, 50000);
    run_model(steps);
    char name[64];
    snprintf(name, sizeof name, "bytes beyond the model's minimum, in %zu steps", steps);
    bench_figure(name, (double)llabs((long long)(outcome.moved - outcome.minimum)), -1, "B", 0);
}

int main(int argc, char **argv)
{
    bench_start("Tracked buffers", argc, argv);
    compare_with_the_model();
    compare_sparse_changes();
    compare_current_accesses();
    compare_growth();
    count_evicted_bytes();
    return bench_finish();
}
