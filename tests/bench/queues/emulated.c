/* Submission and waiting, on the emulated device. */
#include "rows.h"

#include "../spin.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

static size_t submissions;

static double time_submission(void)
{
    const double start = bench_now();
    for (size_t index = 0; index < submissions; index++) {
        MUST(devmem_queue_update(queue, buffer, DEVMEM_TO));
    }
    const double each = (bench_now() - start) / (double)submissions;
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
        const double start = bench_now();
        launch_on_one_thread();
        const double seconds = bench_now() - start;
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
    bench_require(pthread_create(&thread, NULL, copy_and_tell, NULL) == 0, "cannot start a thread");
    const double longest = longest_launch(thread_is_done);
    pthread_join(thread, NULL);
    return longest;
}

void measure_emulated(void)
{
    puts("Baseline: the synchronous call. No figure here is a GPU's");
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
