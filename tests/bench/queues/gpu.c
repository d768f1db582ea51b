/* An NVIDIA GPU's rows, beside its driver and the bare directives. */
#include "rows.h"

#include <dlfcn.h>
#include <omp.h>
#include <stdio.h>
#include <string.h>

/* ---- Work through the driver alone ----------------------------------------------------------- */

static struct {
    int (*push)(void *context);
    int (*pop)(void **context);
    int (*allocate)(unsigned long long *address, size_t bytes);
    int (*free)(unsigned long long address);
    int (*allocate_host)(void **address, size_t bytes, unsigned flags);
    int (*free_host)(void *address);
    int (*create_stream)(void **stream, unsigned flags);
    int (*destroy_stream)(void *stream);
    int (*wait)(void *stream);
    int (*upload)(unsigned long long to, const void *from, size_t bytes, void *stream);
    int (*download)(void *to, unsigned long long from, size_t bytes, void *stream);
} cuda;

static struct {
    void *context, *stream, *host;
    unsigned long long device;
} raw;

#define CUDA(call) require((call) == 0, "the driver refused " #call)

void find_function(const char *name, void *function)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    void *symbol = driver ? dlsym(driver, name) : NULL;
    if (!symbol) {
        bench_fail(dlerror());
    }
    memcpy(function, &symbol, sizeof symbol);
}

static void load_driver(void)
{
    find_function("cuCtxPushCurrent_v2", &cuda.push);
    find_function("cuCtxPopCurrent_v2", &cuda.pop);
    find_function("cuMemAlloc_v2", &cuda.allocate);
    find_function("cuMemFree_v2", &cuda.free);
    find_function("cuMemHostAlloc", &cuda.allocate_host);
    find_function("cuMemFreeHost", &cuda.free_host);
    find_function("cuStreamCreate", &cuda.create_stream);
    find_function("cuStreamDestroy_v2", &cuda.destroy_stream);
    find_function("cuStreamSynchronize", &cuda.wait);
    find_function("cuMemcpyHtoDAsync_v2", &cuda.upload);
    find_function("cuMemcpyDtoHAsync_v2", &cuda.download);
    MUST(devmem_device_cuda_context(0, &raw.context));
}

static void create_raw_bytes(void)
{
    const unsigned non_blocking = 1;
    CUDA(cuda.push(raw.context));
    CUDA(cuda.allocate(&raw.device, size));
    CUDA(cuda.allocate_host(&raw.host, size, 0));
    CUDA(cuda.create_stream(&raw.stream, non_blocking));
    CUDA(cuda.pop(&raw.context));
}

static void destroy_raw_bytes(void)
{
    CUDA(cuda.push(raw.context));
    CUDA(cuda.destroy_stream(raw.stream));
    CUDA(cuda.free_host(raw.host));
    CUDA(cuda.free(raw.device));
    CUDA(cuda.pop(&raw.context));
}

static void raw_update(size_t repeats)
{
    CUDA(cuda.push(raw.context));
    while (repeats--) {
        if (direction == DEVMEM_TO) {
            CUDA(cuda.upload(raw.device, raw.host, size, raw.stream));
        } else {
            CUDA(cuda.download(raw.host, raw.device, size, raw.stream));
        }
        CUDA(cuda.wait(raw.stream));
    }
    CUDA(cuda.pop(&raw.context));
}

/* ---- The rows for a GPU ---------------------------------------------------------------------- */

static void compare(const char *name, void (*ours)(size_t), void (*baseline)(size_t),
                    double at_most)
{
    if (on_standin) {
        ours(1);
        baseline(1);
    } else {
        const size_t repeats = size < 16 * MIB ? 16 * MIB / size : 1;
        bench_compare(name, (struct bench_work){ours, baseline, NULL, repeats, 31}, at_most);
    }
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
    const double start = omp_get_wtime();
    timed_work(1);
    return omp_get_wtime() - start;
}

static double seconds_for(void (*work)(size_t))
{
    timed_work = work;
    return median_of(time_work);
}

static void compare_updates(size_t bytes, bool pinned)
{
    create_gpu_bytes(bytes, pinned);
    map_bytes();
    create_raw_bytes();
    require_round_trip(update, devmem_buffer_data(buffer));
    require_round_trip(queued_update, devmem_buffer_data(buffer));
    require_round_trip(bare_update, bare);
    require_round_trip(raw_update, raw.host);

    static const char *const names[2][2] = {{"pageable update to", "pageable update from"},
                                            {"pinned update to", "pinned update from"}};
    const double at_most = pinned ? 1 / 0.95 : 0;
    for (int from = 0; from < 2; from++) {
        direction = from ? DEVMEM_FROM : DEVMEM_TO;
        compare(sized(names[pinned][from]), update, raw_update, at_most);
        compare("  queued, and waited for", queued_update, raw_update, 0);
        compare("  beside the bare directive", update, bare_update, 0);
        if (!on_standin) {
            const double gigabytes = (double)size / 1e9;
            bench_figure("  GB/s, beside the driver", gigabytes / seconds_for(update),
                         gigabytes / seconds_for(raw_update), "", -1);
        }
    }
    destroy_raw_bytes();
    destroy_bytes();
}

static void compare_cycles(size_t bytes, bool pinned)
{
    create_gpu_bytes(bytes, pinned);
    compare(sized(pinned ? "pinned enter + exit" : "pageable enter + exit"), cycle, bare_cycle,
            pinned ? 0.5 : 0);
    require_pattern(devmem_buffer_data(buffer));
    destroy_bytes();
}

static uint64_t kernel_rounds;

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
    /* A launch has a fixed cost too, so the kernel's length takes a few steps to settle. */
    const double upload = seconds_for(update);
    kernel_rounds = 10000;
    for (int step = 0; step < 5; step++) {
        kernel_rounds = 1 + (uint64_t)((double)kernel_rounds * upload / seconds_for(kernel));
    }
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

void baseline_is(const char *what)
{
    if (!on_standin) {
        printf("Baseline: %s\n", what);
    }
}

void run_gpu_rows(size_t largest)
{
    static const size_t update_sizes[] = {16 * MIB, 64 * MIB, 256 * MIB};
    static const size_t cycle_sizes[] = {64 * KIB, MIB, 16 * MIB, 64 * MIB};
    load_driver();
    for (int pinned = 1; pinned >= 0; pinned--) {
        baseline_is("the driver's own asynchronous copy of pinned memory");
        for (size_t at = 0; at < COUNT_OF(update_sizes) && update_sizes[at] <= largest; at++) {
            compare_updates(update_sizes[at], pinned);
        }
        baseline_is("the bare directives on malloc memory");
        for (size_t at = 0; at < COUNT_OF(cycle_sizes) && cycle_sizes[at] <= largest; at++) {
            compare_cycles(cycle_sizes[at], pinned);
        }
        baseline_is("the upload, and then the kernel");
        compare_overlap(largest, pinned);
    }
}

void require_fast_path(void)
{
    devmem_device_properties properties = {.struct_size = sizeof properties};
    MUST(devmem_device_get_properties(0, &properties));
    require(properties.has_fast_path, "device 0 does not have the NVIDIA fast path");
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
    require(!on_host, "kernels do not run on the GPU");
    run_gpu_rows(256 * MIB);
}
