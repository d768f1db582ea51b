/* Runs the rounds, and cancels and restarts their workers. See contention.h. */
#include "../watchdog.h"
#include "contention.h"
#include "random.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum {
    STEPS_PER_ROUND = 500, /* For each worker. */
    STEPS_BETWEEN_CANCELLATION_POINTS = 50,
#ifdef __SANITIZE_THREAD__
    USUAL_CALLS = 40000,
#else
    USUAL_CALLS = 150000,
#endif
    FULL_CALLS = 2500000
};

struct round this_round;
int device_count;
bool own_memory;

static uint64_t seed;
static atomic_size_t milestones[MILESTONES];

static struct thread {
    pthread_t handle;
    atomic_size_t steps;
    struct worker worker;
} threads[WORKERS];

static const struct operation worker_operations[] = {{read_range, 800},
                                                     {write_range, 300},
                                                     {fill_range, 200},
                                                     {copy_range, 300},
                                                     {copy_rectangle, 100},
                                                     {queue_copy, 400},
                                                     {prefetch_range, 200},
                                                     {evict_buffer, 60},
                                                     {trim_pool, 20},
                                                     {access_range, 300},
                                                     {access_two_ranges, 100},
                                                     {pass_through_device_buffer, 100},
                                                     {pass_through_mapping, 100},
                                                     {replace_buffer, 100},
                                                     {replace_with_slice, 100},
                                                     {make_or_drop_own_slice, 200},
                                                     {replace_queue, 15},
                                                     {replace_event, 100},
                                                     {wait_for_queue, 100},
                                                     {wait_for_event, 100},
                                                     {make_queue_wait, 60},
                                                     {inject_driver_fault, 200},
                                                     {fork_and_check_child, 1},
                                                     {0}};

void reach(enum milestone milestone)
{
    atomic_fetch_add_explicit(&milestones[milestone], 1, memory_order_relaxed);
}

void run_one_of(const struct operation *list)
{
    size_t total = 0;
    for (const struct operation *each = list; each->run; each++) {
        total += each->weight;
    }
    for (size_t lot = below(total); lot >= list->weight; list++) {
        lot -= list->weight;
    }
    list->run();
}

/* ---- Workers ---- */

/* A request to cancel stays pending through many calls before the thread lets it act. */
static void *work(void *argument)
{
    struct thread *thread = argument;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    worker = &thread->worker;
    me = worker->actor;
    while (thread->steps < STEPS_PER_ROUND) {
        run_one_of(worker_operations);
        if (++thread->steps % STEPS_BETWEEN_CANCELLATION_POINTS == 0) {
            pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
            pthread_testcancel();
            pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
        }
    }
    return NULL;
}

static void start(struct thread *thread)
{
    expect(pthread_create(&thread->handle, NULL, work, thread) == 0);
}

static void join(const struct thread *thread)
{
    void *result = NULL;
    expect(pthread_join(thread->handle, &result) == 0);
    if (thread->worker.actor->call) {
        me = thread->worker.actor;
        mismatch("the thread was cancelled inside a call", __FILE__, __LINE__);
    }
    if (result == PTHREAD_CANCELED) {
        reach(CANCELLATION);
    }
}

/* A cancelled worker's successor takes over its lanes. */
static void run_workers(void)
{
    for (struct thread *thread = threads; thread < threads + WORKERS; thread++) {
        start(thread);
    }
    for (struct thread *thread = &threads[below(WORKERS)]; thread->steps < STEPS_PER_ROUND;
         thread = &threads[below(WORKERS)]) {
        usleep(1000);
        expect(pthread_cancel(thread->handle) == 0);
        join(thread);
        start(thread);
    }
    for (const struct thread *thread = threads; thread < threads + WORKERS; thread++) {
        join(thread);
    }
}

/* ---- Rounds ---- */

static void begin_round(size_t number)
{
    /*
     * Two holds cut the limit into at most five pieces, and each piece wastes less than one buffer.
     * So the room of eight leaves enough for a call's two.
     */
    const enum room room = (enum room)(number % ROOMS);
    this_round = (struct round){
        .number = number, .room = room, .limit = (size_t)(room == AMPLE ? 8 : 2) * BUFFER_MAX};
    for (int device = 0; device < device_count; device++) {
        MUST(devmem_pool_set_limit(device, this_round.limit));
    }
    prepare_callbacks();
    create_queues();
    create_buffers();
    for (size_t index = 0; index < WORKERS; index++) {
        struct worker *own = &threads[index].worker;
        threads[index].steps = 0;
        own->index = index;
        own->actor = take_actor("a worker", random_next(&me->random));
        own->actor->is_cancellable = true;
        MUST(devmem_queue_create(0, &own->queue));
    }
    this_round.has_faults = number % 4 == 3;
    if (this_round.has_faults) {
        start_faults(random_next(&me->random));
    }
}

static void end_round(void)
{
    stop_faults();
    for (struct thread *thread = threads; thread < threads + WORKERS; thread++) {
        judge(CALL(devmem_queue_destroy(thread->worker.queue)), FALLIBLE);
        return_actor(thread->worker.actor);
    }
    for (struct thread *thread = threads; thread < threads + WORKERS; thread++) {
        worker = &thread->worker;
        check_and_leave_lanes();
    }
    destroy_buffers();
    destroy_queues();
    for (int device = 0; device < device_count; device++) {
        devmem_pool_stats stats = {.struct_size = sizeof stats};
        MUST(devmem_pool_trim(device, 0));
        MUST(devmem_pool_get_stats(device, &stats));
        expect(stats.in_use == 0 && stats.reserved == 0 && stats.mappings == 0);
    }
}

static bool has_reached_everything(void)
{
    bool is_complete = true;
    for (int milestone = 0; milestone < MILESTONES; milestone++) {
        is_complete &= milestones[milestone] > 0;
    }
    return is_complete;
}

static void report(void)
{
    static const char *const names[MILESTONES] = {
        [BUFFER_DESTROYED_IN_USE] = "calls during which their buffer was destroyed",
        [SLICE_DESTROYED_IN_USE] = "calls during which their slice was destroyed",
        [QUEUE_DESTROYED_IN_USE] = "calls during which their queue was destroyed",
        [EVENT_DESTROYED_IN_USE] = "calls during which their event was destroyed",
        [CALLBACK_IN_A_CALL] = "callbacks at the end of a call",
        [CALLBACK_AFTER_QUEUED_WORK] = "callbacks after queued work",
        [FORK] = "forks",
        [CANCELLATION] = "cancelled threads",
        [INJECTED_FAILURE] = "calls that an injected fault failed"};
    printf("%zu contended calls, with\n", count_calls());
    for (int milestone = 0; milestone < MILESTONES; milestone++) {
        printf("%10zu %s\n", milestones[milestone], names[milestone]);
    }
    printf("%10zu evictions from device 0\n", (size_t)stats_of(0).evictions);
}

/* An unlucky run gets twenty times the calls to reach every milestone. */
static void no_call_hangs_fails_falsely_or_loses_a_byte(void **state)
{
    (void)state;
    const size_t least_calls = random_run_is_long() ? FULL_CALLS : USUAL_CALLS;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    me = take_actor("the main thread", seed);
    MUST(devmem_log_set_level(DEVMEM_LOG_OFF));
    watchdog_start(count_calls, describe_calls);
    for (size_t number = 0; count_calls() < (has_reached_everything() ? 1 : 20) * least_calls;
         number++) {
        begin_round(number);
        run_workers();
        end_round();
    }
    watchdog_stop();
    report();
    assert_true(has_reached_everything());
    assert_true(stats_of(0).evictions > 0);
}

int main(void)
{
    seed = random_seed(1);
    printf("seed: %llu\n", (unsigned long long)seed);
    fixture_start();
    fflush(stdout);
    device_count = devmem_device_count() < 2 ? 1 : 2;
    own_memory = has_own_memory();
    install_faults();
    const struct CMUnitTest contention[] = {
        DEVICE_TEST(no_call_hangs_fails_falsely_or_loses_a_byte)};
    return cmocka_run_group_tests(contention, NULL, NULL) != 0;
}
