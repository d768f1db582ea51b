/* Device-only buffers and copies. */
#include "harness.h"
#include "random.h"

#include <devmem/copy.h>

#include <malloc.h>
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LIVE = 10000,
    STEPS = 200000
};

/* Both sides replay the same steps. */
static struct {
    uint32_t victim, size;
} steps[STEPS];
static uint64_t random_state = 1;
static devmem_buffer *buffers[LIVE];
static void *blocks[LIVE];
static size_t sizes[LIVE], live_bytes, peak_live_bytes;

static void draw_steps(size_t sample)
{
    (void)sample;
    for (uint32_t step = 0; step < STEPS; step++) {
        const bool filling = step < LIVE && !sizes[step];
        const uint32_t victim = filling ? step : (uint32_t)random_below(&random_state, LIVE);
        const uint32_t size = (uint32_t)exp2(8 + 10 * (random_next(&random_state) / 0x1p32));
        steps[step].victim = victim;
        steps[step].size = size;
        live_bytes += size - sizes[victim];
        sizes[victim] = size;
        peak_live_bytes = live_bytes > peak_live_bytes ? live_bytes : peak_live_bytes;
    }
}

static void replace_buffers(size_t repeats)
{
    for (size_t step = 0; step < repeats; step++) {
        devmem_buffer **victim = &buffers[steps[step].victim];
        MUST(devmem_buffer_destroy(*victim));
        MUST(devmem_buffer_create_on(0, steps[step].size, 1, DEVMEM_UNINITIALIZED, victim));
    }
}

static void replace_blocks(size_t repeats)
{
    for (size_t step = 0; step < repeats; step++) {
        void **victim = &blocks[steps[step].victim];
        free(*victim);
        *victim = malloc(steps[step].size);
    }
}

static void compare_allocators(void)
{
    bench_compare_whole("destroy + create among 10,000, beside glibc",
                        (struct bench_work){replace_buffers, replace_blocks, draw_steps, STEPS, 21},
                        0.6);
    bench_figure("  reserved over peak live bytes",
                 (double)bench_stats(0).peak_reserved / (double)peak_live_bytes, -1, "", 1.25);
    for (size_t index = 0; index < LIVE; index++) {
        MUST(devmem_buffer_destroy(buffers[index]));
        free(blocks[index]);
    }
}

static devmem_buffer *host, *device;
static void *host_address, *device_address;

static void upload(size_t repeats)
{
    while (repeats--) {
        MUST(devmem_copy(device, 0, 0, host, DEVMEM_PLACE_HOST, 0, 64 * MIB));
    }
}

static void bare_upload(size_t repeats)
{
    while (repeats--) {
        omp_target_memcpy(device_address, host_address, 64 * MIB, 0, 0, 0,
                          omp_get_initial_device());
    }
}

static void compare_copies(void)
{
    MUST(devmem_buffer_create(64 * MIB, 1, 0, &host));
    MUST(devmem_buffer_create_on(0, 64 * MIB, 1, 0, &device));
    MUST(devmem_buffer_address(device, 0, &device_address));
    host_address = memset(devmem_buffer_data(host), 1, 64 * MIB);
    bench_compare("64 MiB host to device, beside omp_target_memcpy",
                  (struct bench_work){upload, bare_upload, NULL, 1, 61}, 1.05);

    const uint64_t before = bench_stats(0).copies_to_device;
    const size_t pitch = 4096;
    MUST(devmem_copy_rect(device, 0, 0, &pitch, host, DEVMEM_PLACE_HOST, 0, &pitch, 2,
                          (size_t[]){pitch, 1000}));
    bench_figure("device copies for a contiguous 1,000-row rectangle",
                 (double)(bench_stats(0).copies_to_device - before), -1, "", 1);
    MUST(devmem_buffer_destroy(host));
    MUST(devmem_buffer_destroy(device));
}

static double peak_resident_mib(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    char line[256];
    while (status && fgets(line, sizeof line, status)) {
        if (strncmp(line, "VmHWM:", 6) == 0) {
            fclose(status);
            return strtod(line + 6, NULL) / 1024;
        }
    }
    bench_fail("cannot read the peak resident size");
}

static void reset_peak(void)
{
    FILE *file = fopen("/proc/self/clear_refs", "w");
    if (!file || fputs("5", file) < 0 || fclose(file) != 0) {
        bench_fail("cannot reset the peak resident size");
    }
}

/* By how much the copy raises the process's peak resident size. */
static void measure_staging(void)
{
    if (devmem_device_count() < 2) {
        puts("staging for 1 GiB between two devices: skipped, as there is one device");
        return;
    }
    devmem_buffer *ends[2];
    for (int id = 0; id < 2; id++) {
        MUST(devmem_buffer_create_on(id, GIB, 1, 0, &ends[id]));
    }
    malloc_trim(0);
    reset_peak();
    const double before = peak_resident_mib();
    MUST(devmem_copy(ends[1], 1, 0, ends[0], 0, 0, GIB));
    bench_figure("staging for 1 GiB between two devices", peak_resident_mib() - before, -1, "MiB",
                 32);
    for (int id = 0; id < 2; id++) {
        MUST(devmem_buffer_destroy(ends[id]));
        MUST(devmem_pool_trim(id, 0));
    }
}

int main(int argc, char **argv)
{
    bench_start("Device-only buffers and copies", argc, argv);
    compare_allocators();
    measure_staging();
    compare_copies();
    return bench_finish();
}
