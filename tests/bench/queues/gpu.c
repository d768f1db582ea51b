/* An NVIDIA GPU's rows, beside its driver. */
#include "rows.h"

#include "../driver.h"
#include "../spin.h"

#include <omp.h>
#include <stdio.h>
#include <string.h>

/* ---- Work through the driver alone ----------------------------------------------------------- */

static struct {
    struct CUctx_st *context;
    struct CUstream_st *stream;
    void *host;
    cuda_address device;
} raw;

static void load_driver(void)
{
    void *context = NULL;
    bench_require(cuda_load(), "the NVIDIA driver did not start");
    MUST(devmem_device_cuda_context(0, &context));
    raw.context = context;
}

static void create_raw_bytes(void)
{
    CUDA(cuCtxPushCurrent_v2(raw.context));
    CUDA(cuMemAlloc_v2(&raw.device, size));
    CUDA(cuMemHostAlloc(&raw.host, size, 0));
    CUDA(cuStreamCreate(&raw.stream, CUDA_STREAM_NON_BLOCKING));
    CUDA(cuCtxPopCurrent_v2(&raw.context));
}

static void destroy_raw_bytes(void)
{
    CUDA(cuCtxPushCurrent_v2(raw.context));
    CUDA(cuStreamDestroy_v2(raw.stream));
    CUDA(cuMemFreeHost(raw.host));
    CUDA(cuMemFree_v2(raw.device));
    CUDA(cuCtxPopCurrent_v2(&raw.context));
}

static void raw_update(size_t repeats)
{
    CUDA(cuCtxPushCurrent_v2(raw.context));
    while (repeats--) {
        if (direction == DEVMEM_TO) {
            CUDA(cuMemcpyHtoDAsync_v2(raw.device, raw.host, size, raw.stream));
        } else {
            CUDA(cuMemcpyDtoHAsync_v2(raw.host, raw.device, size, raw.stream));
        }
        CUDA(cuStreamSynchronize(raw.stream));
    }
    CUDA(cuCtxPopCurrent_v2(&raw.context));
}

/* ---- The rows for a GPU ---------------------------------------------------------------------- */

static void compare(const char *name, void (*ours)(size_t), void (*baseline)(size_t),
                    double at_most)
{
    bench_compare(name, (struct bench_work){ours, baseline, NULL, 1, 31}, at_most);
}

static void require_round_trip(void (*move)(size_t), unsigned char *bytes)
{
    fill(bytes);
    direction = DEVMEM_TO;
    move(1);
    memset(bytes, 0, size);
    direction = DEVMEM_FROM;
    move(1);
    require_pattern(bytes);
}

static void (*timed_work)(size_t);

static double time_work(void)
{
    return bench_seconds_each(timed_work, 1);
}

static double seconds_for(void (*work)(size_t))
{
    timed_work = work;
    return median_of(time_work);
}

static void compare_updates(size_t bytes, bool pinned)
{
    create_gpu_bytes(bytes, pinned);
    MUST(devmem_enter(buffer, 0, DEVMEM_ALLOC));
    create_raw_bytes();
    require_round_trip(update, devmem_buffer_data(buffer));
    require_round_trip(queued_update, devmem_buffer_data(buffer));
    require_round_trip(raw_update, raw.host);

    static const char *const names[2][2] = {{"pageable update to", "pageable update from"},
                                            {"pinned update to", "pinned update from"}};
    const double at_most = pinned ? 1 / 0.95 : 0;
    for (int from = 0; from < 2; from++) {
        direction = from ? DEVMEM_FROM : DEVMEM_TO;
        compare(sized(names[pinned][from]), update, raw_update, at_most);
        compare("  queued, and waited for", queued_update, raw_update, 0);
        const double gigabytes = (double)size / 1e9;
        bench_figure("  GB/s, beside the driver", gigabytes / seconds_for(update),
                     gigabytes / seconds_for(raw_update), "", -1);
    }
    destroy_raw_bytes();
    destroy_bytes();
}

static size_t kernel_rounds;

static void kernel(size_t repeats)
{
    while (repeats--) {
        spin(kernel_rounds);
    }
}

static void overlapped(size_t repeats)
{
    while (repeats--) {
        MUST(devmem_queue_update(queue, buffer, DEVMEM_TO));
        kernel(1);
        MUST(devmem_queue_wait(queue));
    }
}

static void serial(size_t repeats)
{
    while (repeats--) {
        MUST(devmem_update(buffer, 0, DEVMEM_TO));
        kernel(1);
    }
}

static void compare_overlap(size_t bytes, bool pinned)
{
    create_gpu_bytes(bytes, pinned);
    MUST(devmem_enter(buffer, 0, DEVMEM_ALLOC));
    direction = DEVMEM_TO;
    kernel_rounds = spin_rounds_for(seconds_for(update));
    compare(sized(pinned ? "pinned upload + kernel" : "pageable upload + kernel"), overlapped,
            serial, pinned ? 0.6 : 0);
    compare("  the kernel alone, beside the upload alone", kernel, update, 0);

    fill(devmem_buffer_data(buffer));
    overlapped(1);
    memset(devmem_buffer_data(buffer), 0, size);
    MUST(devmem_exit(buffer, 0, DEVMEM_FROM));
    require_pattern(devmem_buffer_data(buffer));
    destroy_bytes();
}

void measure_gpu(void)
{
    if (strcmp(devmem_device_module(0), "AMD_GPU") == 0) {
        puts("These rows are for NVIDIA GPUs only.");
        return;
    }
    require_fast_path();
    int on_host = 1;
#pragma omp target device(0) map(from : on_host)
    on_host = omp_is_initial_device();
    bench_require(!on_host, "kernels do not run on the GPU");
    load_driver();
    puts("Baseline: the upload, and then the kernel");
    compare_overlap(256 * MIB, true);
    compare_overlap(256 * MIB, false);
    puts("Baseline: the driver's own asynchronous copy of pinned memory");
    for (int pinned = 1; pinned >= 0; pinned--) {
        compare_updates(16 * MIB, pinned);
        compare_updates(64 * MIB, pinned);
    }
}
