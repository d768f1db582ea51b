/* The calls that each of the queues' operations makes, counted on the stand-in driver. */
#include "work.h"

#include "../driver.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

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
    bench_require(each.calls > 0, "the stand-in driver counted no calls");
    bench_require(each.allocations == 0 && each.registrations == 0,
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
}

static void create_pinned(size_t repeats)
{
    while (repeats--) {
        devmem_buffer *pinned = NULL;
        MUST(devmem_buffer_create(size, 1, DEVMEM_PINNED, &pinned));
        bench_require(devmem_buffer_is_pinned(pinned), "the buffer could not be pinned");
        MUST(devmem_buffer_destroy(pinned));
    }
}

static void wrap_pinned(size_t repeats)
{
    while (repeats--) {
        devmem_buffer *pinned = NULL;
        MUST(devmem_buffer_wrap(devmem_buffer_data(buffer), size, 1, DEVMEM_PINNED, &pinned));
        MUST(devmem_buffer_destroy(pinned));
    }
}

static void count_pinning(void)
{
    create_bytes(MIB, 0);
    count(sized("create pinned + destroy"), create_pinned);
    bench_require(count(sized("wrap and pin + destroy"), wrap_pinned).registrations == 1,
                  "the stand-in driver missed the registration");
    destroy_bytes();
}

int main(void)
{
    /*
     * Loaded first, the stand-in answers to the driver's name, even on a machine with a real one.
     */
    if (!dlopen(STANDIN_CUDA, RTLD_NOW)) {
        bench_fail(dlerror());
    }
    /* Staging on several threads would make the counts depend on this machine's speed. */
    setenv("DEVMEM_STAGING", "off", 1);
    uint64_t (*violations)(void) = NULL;
    cuda_find("standin_cuda_violations", &violations);
    cuda_find("standin_cuda_calls", &calls_to);
    require_fast_path();
    MUST(devmem_queue_create(0, &queue));
    printf("\nCalls for each warm operation, on the stand-in driver (not a GPU)\n"
           "%-52s %8s %12s %14s\n",
           "", "all", "allocations", "registrations");
    count_operations(64 * KIB);
    count_operations(16 * MIB);
    count_pinning();
    MUST(devmem_queue_destroy(queue));
    bench_require(violations() == 0, "the stand-in driver refused a call as forbidden");
    return 0;
}
