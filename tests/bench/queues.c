/*
 * Pinned memory and queues. It is built twice:
 *
 * - bench_queues times an NVIDIA GPU beside its driver (--gpu), or the emulated device's queues.
 * - bench_queues_standin counts calls to the stand-in driver, and runs the GPU's rows untimed.
 */
#include "harness.h"

#include <devmem/queue.h>

#include <dlfcn.h>
#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef STANDIN_CUDA
#define STANDIN_CUDA ""
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

enum {
    SAMPLES = 15,
    NAME_MAX_BYTES = 80
};

static const bool on_standin = sizeof STANDIN_CUDA > 1;

/* What the pieces of work act on. */
static size_t size;
static devmem_buffer *buffer;
static unsigned char *bare; /* from malloc, for the bare directives */
static devmem_queue *queue;
static devmem_direction direction;

static void require(bool condition, const char *complaint)
{
    if (!condition) {
        bench_fail(complaint);
    }
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_of(double (*measure)(void))
{
    double values[SAMPLES];
    measure(); /* to warm up */
    for (size_t sample = 0; sample < SAMPLES; sample++) {
        values[sample] = measure();
    }
    qsort(values, SAMPLES, sizeof *values, by_value);
    return values[SAMPLES / 2];
}

/* "<work>, <size>". The string lasts until the next call. */
static const char *sized(const char *work)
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

/* Writes a pattern unlike the last ones, which the device may still hold. */
static void fill(unsigned char *bytes)
{
    seed++;
    for (size_t index = 0; index < size; index++) {
        bytes[index] = pattern_at(index);
    }
}

static void require_pattern(const unsigned char *bytes)
{
    for (size_t index = 0; index < size; index++) {
        require(bytes[index] == pattern_at(index), "the bytes came back wrong");
    }
}

static void create_bytes(size_t bytes, unsigned flags)
{
    size = bytes;
    MUST(devmem_buffer_create(size, 1, flags, &buffer));
    bare = malloc(size);
    require(bare, "out of memory");
    fill(bare);
    fill(devmem_buffer_data(buffer));
}

/* Failing to pin is no error to devmem, but here it would put a figure under the wrong name. */
static void create_gpu_bytes(size_t bytes, bool pinned)
{
    create_bytes(bytes, pinned ? DEVMEM_PINNED : 0);
    require(devmem_buffer_is_pinned(buffer) == pinned, "the buffer could not be pinned");
}

static void map_bytes(void)
{
    MUST(devmem_enter(buffer, 0, DEVMEM_TO));
#pragma omp target enter data map(to : bare [0:size]) device(0)
}

static void destroy_bytes(void)
{
#pragma omp target exit data map(delete : bare [0:size]) device(0)
    free(bare);
    MUST(devmem_buffer_destroy(buffer));
}

/* ---- Work through devmem, and through the bare directives ------------------------------------ */

static void update(size_t repeats)
{
    while (repeats--) {
        MUST(devmem_update(buffer, 0, direction));
    }
}

static void queued_update(size_t repeats)
{
    while (repeats--) {
        MUST(devmem_queue_update(queue, buffer, direction));
        MUST(devmem_queue_wait(queue));
    }
}

static void bare_update(size_t repeats)
{
    while (repeats--) {
        if (direction == DEVMEM_TO) { /* NOLINT(bugprone-branch-clone): the pragmas differ */
#pragma omp target update to(bare [0:size]) device(0)
        } else {
#pragma omp target update from(bare [0:size]) device(0)
        }
    }
}

static void cycle(size_t repeats)
{
    while (repeats--) {
        MUST(devmem_enter(buffer, 0, DEVMEM_TO));
        MUST(devmem_exit(buffer, 0, DEVMEM_FROM));
    }
}

static void queued_cycle(size_t repeats)
{
    while (repeats--) {
        MUST(devmem_queue_enter(queue, buffer, DEVMEM_TO));
        MUST(devmem_queue_exit(queue, buffer, DEVMEM_FROM));
        MUST(devmem_queue_wait(queue));
    }
}

static void bare_cycle(size_t repeats)
{
    while (repeats--) {
#pragma omp target enter data map(to : bare [0:size]) device(0)
#pragma omp target exit data map(from : bare [0:size]) device(0)
    }
}

/* A kernel whose length is in proportion to `rounds`, and which touches no mapping. */
static void spin(uint64_t rounds)
{
#pragma omp target device(0)
    {
        volatile uint64_t state = 1;
        for (uint64_t round = 0; round < rounds; round++) {
            state = state * UINT64_C(6364136223846793005) + 1;
        }
    }
}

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

static void find_function(const char *name, void *function)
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

static void baseline_is(const char *what)
{
    if (!on_standin) {
        printf("Baseline: %s\n", what);
    }
}

static void run_gpu_rows(size_t largest)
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

static void require_fast_path(void)
{
    devmem_device_properties properties = {.struct_size = sizeof properties};
    MUST(devmem_device_get_properties(0, &properties));
    require(properties.has_fast_path, "device 0 does not have the NVIDIA fast path");
}

static void measure_gpu(void)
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

/* ---- Counts, on the stand-in driver ---------------------------------------------------------- */

static uint64_t (*calls_to)(const char *symbol);

struct counts {
    double calls, allocations, registrations;
};

static struct counts counts_so_far(void)
{
    return (struct counts){(double)calls_to(NULL),
                           (double)(calls_to("cuMemAlloc_v2") + calls_to("cuMemHostAlloc")),
                           (double)calls_to("cuMemHostRegister_v2")};
}

/* Prints, and returns, the counts for one warm operation. */
static struct counts count(const char *name, void (*work)(size_t))
{
    const size_t repeats = 8;
    work(repeats);
    const struct counts before = counts_so_far();
    work(repeats);
    const struct counts after = counts_so_far();
    const struct counts each = {(after.calls - before.calls) / (double)repeats,
                                (after.allocations - before.allocations) / (double)repeats,
                                (after.registrations - before.registrations) / (double)repeats};
    printf("%-52s %8.4g %12.4g %14.4g\n", name, each.calls, each.allocations, each.registrations);
    return each;
}

static void count_ours(const char *memory, const char *what, void (*work)(size_t))
{
    char name[NAME_MAX_BYTES];
    snprintf(name, sizeof name, "%s %s", memory, what);
    const struct counts each = count(sized(name), work);
    require(each.calls > 0, "the stand-in driver counted no calls");
    require(each.allocations == 0 && each.registrations == 0,
            "a warm operation allocated or registered memory");
}

static void count_operations(size_t bytes)
{
    for (int pinned = 1; pinned >= 0; pinned--) {
        const char *memory = pinned ? "pinned" : "pageable";
        create_gpu_bytes(bytes, pinned);
        count_ours(memory, "enter + exit", cycle);
        count_ours(memory, "enter + exit, queued", queued_cycle);
        MUST(devmem_enter(buffer, 0, DEVMEM_ALLOC));
        direction = DEVMEM_TO;
        count_ours(memory, "update to", update);
        count_ours(memory, "update to, queued", queued_update);
        direction = DEVMEM_FROM;
        count_ours(memory, "update from", update);
        count_ours(memory, "update from, queued", queued_update);
        destroy_bytes();
    }
    create_bytes(bytes, 0);
    require(count(sized("bare enter + exit"), bare_cycle).allocations == 1,
            "the stand-in driver missed the runtime's allocation");
    map_bytes();
    count(sized("bare update"), bare_update);
    destroy_bytes();
}

static void create_pinned(size_t repeats)
{
    while (repeats--) {
        devmem_buffer *pinned = NULL;
        MUST(devmem_buffer_create(size, 1, DEVMEM_PINNED, &pinned));
        require(devmem_buffer_is_pinned(pinned), "the buffer could not be pinned");
        MUST(devmem_buffer_destroy(pinned));
    }
}

static void wrap_pinned(size_t repeats)
{
    while (repeats--) {
        devmem_buffer *pinned = NULL;
        MUST(devmem_buffer_wrap(bare, size, 1, DEVMEM_PINNED, &pinned));
        MUST(devmem_buffer_destroy(pinned));
    }
}

static void count_pinning(void)
{
    create_bytes(MIB, 0);
    count(sized("create pinned + destroy"), create_pinned);
    require(count(sized("wrap and pin + destroy"), wrap_pinned).registrations == 1,
            "the stand-in driver missed the registration");
    destroy_bytes();
}

/* Loaded first, the stand-in answers to the driver's name, even on a machine with a real one. */
static void count_on_standin(void)
{
    if (!dlopen(STANDIN_CUDA, RTLD_NOW)) {
        bench_fail(dlerror());
    }
    uint64_t (*violations)(void) = NULL;
    find_function("standin_cuda_violations", &violations);
    find_function("standin_cuda_calls", &calls_to);
    require_fast_path();
    MUST(devmem_queue_create(0, &queue));
    printf("\nCalls for each warm operation, on the stand-in driver (not a GPU)\n"
           "%-52s %8s %12s %14s\n",
           "", "all", "allocations", "registrations");
    count_operations(64 * KIB);
    count_operations(16 * MIB);
    count_pinning();
    run_gpu_rows(16 * MIB);
    require(violations() == 0, "the stand-in driver refused a call as forbidden");
    puts("The rows for a GPU ran untimed, up to 16 MiB, and their bytes came back right.");
}

/* ---- Submission and waiting, on the emulated device ------------------------------------------ */

static size_t submissions;

static double time_submission(void)
{
    const double start = omp_get_wtime();
    for (size_t index = 0; index < submissions; index++) {
        MUST(devmem_queue_update(queue, buffer, DEVMEM_TO));
    }
    const double each = (omp_get_wtime() - start) / (double)submissions;
    MUST(devmem_queue_wait(queue));
    return each;
}

static atomic_bool copied;

static bool thread_is_done(void)
{
    return copied;
}

static bool queue_is_done(void)
{
    return devmem_queue_is_done(queue);
}

static double longest_launch(bool (*is_done)(void))
{
    double longest = 0;
    do {
        const double start = omp_get_wtime();
        spin(0);
        const double seconds = omp_get_wtime() - start;
        longest = seconds > longest ? seconds : longest;
    } while (!is_done());
    return longest;
}

static double launch_during_queued_copy(void)
{
    MUST(devmem_queue_update(queue, buffer, DEVMEM_TO));
    const double longest = longest_launch(queue_is_done);
    MUST(devmem_queue_wait(queue));
    return longest;
}

static void *copy_and_tell(void *unused)
{
    update(1);
    copied = true;
    return unused;
}

static double launch_during_synchronous_copy(void)
{
    pthread_t thread;
    copied = false;
    require(pthread_create(&thread, NULL, copy_and_tell, NULL) == 0, "cannot start a thread");
    const double longest = longest_launch(thread_is_done);
    pthread_join(thread, NULL);
    return longest;
}

static void measure_emulated(void)
{
    baseline_is("the synchronous call. No figure here is a GPU's");
    direction = DEVMEM_TO;
    create_bytes(64, 0);
    MUST(devmem_enter(buffer, 0, DEVMEM_TO));
    submissions = 1000;
    bench_figure("submit an update, 64 B, 1,000 in a row", median_of(time_submission) * 1e9, -1,
                 "ns", -1);
    bench_compare("submit an update and wait for it, 64 B",
                  (struct bench_work){queued_update, update, NULL, 200, 31}, 0);
    destroy_bytes();

    create_bytes(256 * MIB, 0);
    MUST(devmem_enter(buffer, 0, DEVMEM_TO));
    submissions = 1;
    bench_figure(sized("submit an update"), median_of(time_submission) * 1e6, -1, "us", -1);
    bench_compare(sized("submit an update and wait for it"),
                  (struct bench_work){queued_update, update, NULL, 1, SAMPLES}, 0);
    /* A launch must never wait for the whole of a queued copy. */
    const double synchronous = median_of(launch_during_synchronous_copy) * 1e3;
    bench_figure(sized("longest kernel launch during an update"),
                 median_of(launch_during_queued_copy) * 1e3, synchronous, "ms", synchronous / 2);
    destroy_bytes();
}

int main(int argc, char **argv)
{
    if (on_standin) {
        count_on_standin();
    } else {
        bench_start("Pinned memory and queues", argc, argv);
        MUST(devmem_queue_create(0, &queue));
        if (argc == 1) {
            measure_emulated();
        } else {
            measure_gpu();
        }
    }
    MUST(devmem_queue_destroy(queue));
    return bench_finish();
}
