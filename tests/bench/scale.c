/* What an item costs in a crowd, against its cost in a crowd a tenth as large. */
#include "harness.h"

#include "../stress/scale/crowds.h"

#include <devmem/copy.h>

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* Quadratic work would give 10. Trees and the caches' misses take some of the way from 1. */
static const double TIME_GROWTH = 2.5;
static const double FIND_GROWTH = 3;
static const double MEMORY_GROWTH = 1.2;

static const struct crowd *crowd;
static size_t peak;

static void run_large(size_t items)
{
    crowd->run(items);
}

static void run_ten_small(size_t items)
{
    for (int run = 0; run < 10; run++) {
        crowd->run(items / 10);
    }
}

static void find_among_sliding_windows(size_t count)
{
    double *array = malloc(2 * count * sizeof *array);
    devmem_buffer **windows = calloc(2 * count, sizeof(void *));
    bench_require(array && windows, "out of memory");
    for (size_t first = 0; first < count; first++) {
        MUST(devmem_buffer_wrap(array + first, count, sizeof *array, 0, &windows[first]));
        /* A byte of each element has a buffer too, which no search below will find. */
        MUST(devmem_buffer_wrap((char *)(array + first) + 1, 1, 1, 0, &windows[count + first]));
    }
    for (size_t element = 0; element < 2 * count - 1; element += 2) {
        devmem_buffer *found = NULL;
        MUST(devmem_buffer_find(array + element, DEVMEM_PLACE_HOST, &found, NULL));
        bench_require(found, "an address inside a window was not found");
    }
    for (size_t first = 0; first < 2 * count; first++) {
        MUST(devmem_buffer_destroy(windows[first]));
    }
    free(windows);
    free(array);
}

static void compare_growth(size_t samples, double at_most)
{
    const size_t count = bench_items_within(bench_row_seconds / 4, run_large, 1000, crowd->count);
    char name[64];
    snprintf(name, sizeof name, "%zu %s", count, crowd->name);
    bench_compare_whole(name, (struct bench_work){run_large, run_ten_small, NULL, count, samples},
                        at_most);
}

static void note_peak(void)
{
    peak = bench_heap_in_use();
}

/* In a fresh process, since handle tables and pools keep what an earlier crowd took. */
static double bytes_each(size_t items)
{
    int ends[2];
    double bytes = 0;
    if (pipe(ends) != 0) {
        bench_fail("no pipe");
    }
    const pid_t child = fork();
    if (child == 0) {
        MUST(devmem_emulate(1));
        bench_stats(0);
        const size_t before = bench_heap_in_use();
        crowd_at_peak = note_peak;
        crowd->run(items);
        bytes = (double)(peak - before) / (double)items;
        _exit(write(ends[1], &bytes, sizeof bytes) != sizeof bytes);
    }
    close(ends[1]);
    if (child < 0 || read(ends[0], &bytes, sizeof bytes) != sizeof bytes) {
        bench_fail("a crowd's memory could not be measured");
    }
    close(ends[0]);
    waitpid(child, NULL, 0);
    return bytes;
}

int main(int argc, char **argv)
{
    /*
     * This comes before the process uses a device, after which its children could not. A GPU is
     * spared it: the host's records are the same there, and each child would have to open it.
     */
    double large[16] = {0};
    double small[16] = {0};
    for (crowd = crowds; crowd->name && argc == 1; crowd++) {
        large[crowd - crowds] = bytes_each(crowd->count);
        small[crowd - crowds] = bytes_each(crowd->count / 10);
    }
    bench_start("The cost of each item; the baseline has a tenth as many", argc, argv);
    static const struct crowd windows = {"finds among as many overlapping wraps",
                                         find_among_sliding_windows, 20000};
    crowd = &windows;
    compare_growth(15, FIND_GROWTH);
    for (crowd = crowds; crowd->name; crowd++) {
        compare_growth(3, TIME_GROWTH);
        if (!bench_on_gpu) {
            bench_figure("  host memory, at the full size", large[crowd - crowds],
                         small[crowd - crowds], "B", MEMORY_GROWTH * small[crowd - crowds]);
        }
    }
    return bench_finish();
}
