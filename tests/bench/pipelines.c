/* Pipelines: data larger than the device, and copies hidden behind the kernel. */
#include "harness.h"
#include "spin.h"

#include <devmem/copy.h>
#include <devmem/pipeline.h>

#include <string.h>
#include <unistd.h>

static const size_t DEVICE_MEMORY = 16 * MIB;
static const size_t HALO = 2;

static const size_t OVERLAP_BYTES = 256 * MIB;
static const size_t OVERLAP_CHUNK = 16 * MIB;
static const size_t LINK_BANDWIDTH = GIB;
static const size_t LINK_LATENCY_US = 10;

/* ---- Ten times the device's memory ---- */

static devmem_status add_neighbours(const devmem_chunk *chunk, void *context)
{
    (void)context;
    const uint32_t *in = chunk->data[0];
    uint32_t *out = chunk->data[1];
    const ptrdiff_t count = (ptrdiff_t)chunk->count;
    const ptrdiff_t low = -(ptrdiff_t)chunk->halo_before;
    const ptrdiff_t end = count + (ptrdiff_t)chunk->halo_after;
#pragma omp target teams distribute parallel for simd device(chunk->device) is_device_ptr(in, out)
    for (ptrdiff_t at = 0; at < count; at++) {
        out[at] = (at - 1 >= low ? in[at - 1] : 0) + (at + 1 < end ? in[at + 1] : 0);
    }
    return DEVMEM_OK;
}

static void larger_than_the_device(void)
{
    const size_t bytes = 10 * DEVICE_MEMORY;
    const size_t count = bytes / sizeof(uint32_t);
    devmem_buffer *input = NULL;
    devmem_buffer *output = NULL;
    devmem_pipeline *pipeline = NULL;
    MUST(devmem_buffer_create(count, sizeof(uint32_t), 0, &input));
    MUST(devmem_buffer_create(count, sizeof(uint32_t), 0, &output));
    uint32_t *in = devmem_buffer_data(input);
    const uint32_t *out = devmem_buffer_data(output);
    for (size_t at = 0; at < count; at++) {
        in[at] = (uint32_t)(at * 2654435761U);
    }
    MUST(devmem_pool_set_limit(0, DEVICE_MEMORY));
    MUST(devmem_pipeline_create(count, &pipeline));
    MUST(devmem_pipeline_add_buffer(pipeline, input, DEVMEM_TO, 0));
    MUST(devmem_pipeline_add_buffer(pipeline, output, DEVMEM_FROM, 0));
    MUST(devmem_pipeline_set_halo(pipeline, HALO / 2, HALO / 2));
    MUST(devmem_pipeline_run(pipeline, add_neighbours, NULL, NULL));

    devmem_pipeline_report report = {.struct_size = sizeof report};
    MUST(devmem_pipeline_get_report(pipeline, &report));
    size_t wrong = 0;
    for (size_t at = 0; at < count; at++) {
        wrong += out[at] != (at > 0 ? in[at - 1] : 0) + (at + 1 < count ? in[at + 1] : 0);
    }
    const devmem_pool_stats stats = bench_stats(0);
    const size_t halos = (report.chunks - 1) * HALO * sizeof *in;
    bench_figure("160 MiB each way through 16 MiB: wrong elements", (double)wrong, -1, "", 0);
    bench_figure("  device memory at the peak", (double)stats.peak_reserved / (double)MIB, -1,
                 "MiB", (double)DEVICE_MEMORY / (double)MIB);
    bench_figure("  uploaded beyond once and the halos",
                 (double)(stats.bytes_to_device - bytes - halos), -1, "B", 0);
    bench_figure("  downloaded beyond once", (double)(stats.bytes_from_device - bytes), -1, "B", 0);
    MUST(devmem_pipeline_destroy(pipeline));
    MUST(devmem_buffer_destroy(input));
    MUST(devmem_buffer_destroy(output));
    MUST(devmem_pool_set_limit(0, DEVMEM_NO_LIMIT));
}

/* ---- Overlap ---- */

static bool modelled;
static size_t effort; /* the kernel's: microseconds if it is modelled, and otherwise rounds */
static devmem_buffer *data;
static devmem_buffer *serial_chunk;
static devmem_pipeline *overlapped;

/*
 * A modelled kernel is a real launch and then a sleep, since a GPU's would take no host core from
 * the copies.
 */
static void kernel(void)
{
    if (modelled) {
        launch_on_one_thread();
        usleep((useconds_t)effort);
    } else {
        spin(effort);
    }
}

static devmem_status run_kernel(const devmem_chunk *chunk, void *context)
{
    (void)chunk, (void)context;
    kernel();
    return DEVMEM_OK;
}

static void run_pipeline(size_t repeats)
{
    for (size_t round = 0; round < repeats; round++) {
        MUST(devmem_pipeline_run(overlapped, run_kernel, NULL, NULL));
    }
}

/* Gives the share of the time that the kernels took. */
static double one_step_at_a_time(size_t bytes)
{
    const double start = bench_now();
    double in_kernels = 0;
    for (size_t at = 0; at < bytes; at += OVERLAP_CHUNK) {
        MUST(devmem_copy(serial_chunk, 0, 0, data, DEVMEM_PLACE_HOST, at, OVERLAP_CHUNK));
        in_kernels -= bench_now();
        kernel();
        in_kernels += bench_now();
        MUST(devmem_copy(data, DEVMEM_PLACE_HOST, at, serial_chunk, 0, 0, OVERLAP_CHUNK));
    }
    return in_kernels / (bench_now() - start);
}

static void run_serially(size_t repeats)
{
    for (size_t round = 0; round < repeats; round++) {
        one_step_at_a_time(OVERLAP_BYTES);
    }
}

static void copy_there_and_back(size_t repeats)
{
    while (repeats--) {
        MUST(devmem_copy(serial_chunk, 0, 0, data, DEVMEM_PLACE_HOST, 0, OVERLAP_CHUNK));
        MUST(devmem_copy(data, DEVMEM_PLACE_HOST, 0, serial_chunk, 0, 0, OVERLAP_CHUNK));
    }
}

static void overlap(void)
{
    MUST(devmem_buffer_create(OVERLAP_BYTES, 1, DEVMEM_PINNED, &data));
    memset(devmem_buffer_data(data), 1, OVERLAP_BYTES);
    MUST(devmem_buffer_create_on(0, OVERLAP_CHUNK, 1, 0, &serial_chunk));
    MUST(devmem_pipeline_create(OVERLAP_BYTES, &overlapped));
    MUST(devmem_pipeline_add_buffer(overlapped, data, DEVMEM_TOFROM, 0));
    MUST(devmem_pipeline_set_chunk_size(overlapped, OVERLAP_CHUNK));
    if (modelled) {
        MUST(devmem_emulate_set_link(LINK_BANDWIDTH, LINK_LATENCY_US));
        effort = 2 * (OVERLAP_CHUNK * 1000000 / LINK_BANDWIDTH + LINK_LATENCY_US);
    } else {
        copy_there_and_back(1);
        effort = spin_rounds_for(bench_seconds_each(copy_there_and_back, 8));
    }
    bench_compare(modelled ? "pipeline / serial, modelled 1 GiB/s link" : "pipeline / serial",
                  (struct bench_work){run_pipeline, run_serially, NULL, 1, modelled ? 5 : 31},
                  0.65);
    bench_figure("  the kernel's share of the serial time", 100 * one_step_at_a_time(OVERLAP_BYTES),
                 -1, "%", -1);
    MUST(devmem_pipeline_destroy(overlapped));
    MUST(devmem_buffer_destroy(serial_chunk));
    MUST(devmem_buffer_destroy(data));
}

int main(int argc, char **argv)
{
    bench_start("Pipelines", argc, argv);
    modelled = strcmp(devmem_device_module(0), "EMULATED") == 0;
    larger_than_the_device(); /* first, as it reads the pool's totals */
    overlap();
    return bench_finish();
}
