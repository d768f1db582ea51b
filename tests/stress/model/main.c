/* Runs the model on one thread, or with THREADS defined on that many. See model.h. */
#include "model.h"
#include "random.h"
#include "watchdog.h"

#include <pthread.h>
#include <stdio.h>
#include <time.h>

#ifndef THREADS
#define THREADS 1
#endif

static const struct operation *operations[OPERATIONS_MAX];
static size_t operation_count, total_weight;
static uint64_t seed = 1;
static size_t least_steps;
static time_t end_time;
static atomic_size_t steps_taken;

/* What each thread is doing, for the watchdog. */
static _Atomic(const char *) activities[THREADS];

static void enlist(const struct operation *list)
{
    for (; list->name; list++) {
        expect(operation_count < OPERATIONS_MAX - 1);
        operations[operation_count++] = list;
        total_weight += list->weight;
    }
}

static void step(size_t thread)
{
    size_t index = 0;
    for (size_t lot = below(total_weight); lot >= operations[index]->weight; index++) {
        lot -= operations[index]->weight;
    }
    begin_operation(index, operations[index]->name);
    atomic_store_explicit(&activities[thread], operations[index]->name, memory_order_relaxed);
    my.drawn_count = 0;
    operations[index]->run(operations[index]->variant);
    notice_evictions();
    for (size_t drawn = 0; drawn < my.drawn_count && drawn < DRAWN; drawn++) {
        check_body(my.drawn[drawn]);
    }
    /* A bystander, which no call should have touched. */
    check_body(&my.bodies[my.step % BODIES]);
    atomic_fetch_add_explicit(&steps_taken, 1, memory_order_relaxed);
}

static void end_everything(void)
{
    begin_operation(operation_count, "the end");
    destroy_queues();
    for (struct use *use = my.uses; use < my.uses + USES; use++) {
        if (use->body) {
            end_use(use);
        }
    }
    /* Slices hold buffers, which hold their storage. */
    for (int round = 0; round < 3; round++) {
        for (struct view *view = my.views; view < my.views + VIEWS; view++) {
            if (view->handle) {
                check_body(view->body);
                destroy_view(view);
            }
        }
    }
    for (const struct body *body = my.bodies; body < my.bodies + BODIES; body++) {
        expect(!body->live);
    }
}

static unsigned statuses_missed(size_t index)
{
    const unsigned impossible = machine.own_memory ? 0 : IS(DEVICE_MEMORY);
    return operations[index]->reaches & ~impossible & ~statuses_reached(index);
}

/* An unlucky seed gets twenty times the steps to reach every status. */
static bool should_go_on(void)
{
    bool has_missed = false;
    if (my.step < least_steps / THREADS || time(NULL) < end_time) {
        return true;
    }
    for (size_t index = 0; index < operation_count; index++) {
        has_missed |= statuses_missed(index) != 0;
    }
    return has_missed && my.step < 20 * least_steps / THREADS;
}

static void *walk(void *thread)
{
    my.random = seed * THREADS + (uintptr_t)thread;
    my.shared = THREADS > 1;
    my.limit[0] = my.limit[1] = DEVMEM_NO_LIMIT;
    while (should_go_on()) {
        step((uintptr_t)thread);
    }
    activities[(uintptr_t)thread] = "the end";
    end_everything();
    activities[(uintptr_t)thread] = NULL;
    return NULL;
}

static size_t count_steps(void)
{
    return steps_taken;
}

static void describe_activities(void)
{
    for (size_t thread = 0; thread < THREADS; thread++) {
        const char *activity = activities[thread];
        fprintf(stderr, "thread %zu: %s\n", thread, activity ? activity : "finished");
    }
}

static bool everything_was_reached(void)
{
    bool is_complete = true;
    for (size_t index = 0; index < operation_count; index++) {
        const unsigned missed = statuses_missed(index);
        for (devmem_status status = DEVMEM_OK; missed >> status; status++) {
            if (missed >> status & 1) {
                printf("%s never gave %s\n", operations[index]->name, devmem_status_name(status));
                is_complete = false;
            }
        }
    }
    return is_complete;
}

static void survey_machine(void)
{
    devmem_device_properties properties = {.struct_size = sizeof properties};
    judge(devmem_device_get_properties(0, &properties));
    const int devices = devmem_device_count();
    machine = (struct machine){.devices = devices < DEVICES ? devices : DEVICES,
                               .first_bad_device = devices,
                               .own_memory = has_own_memory(),
                               .managed_memory = properties.has_managed_memory,
                               .fast_path = properties.has_fast_path};
}

static void devmem_agrees_with_the_model(void **state)
{
    (void)state;
    pthread_t threads[THREADS];
    begin_operation(operation_count, "the start");
    watchdog_start(count_steps, describe_activities);
    if (THREADS > 1) { /* A lone thread must know all that is on the devices. */
        races_start();
    }
    for (uintptr_t thread = 0; thread < THREADS; thread++) {
        require(pthread_create(&threads[thread], NULL, walk, (void *)thread) == 0);
    }
    for (size_t thread = 0; thread < THREADS; thread++) {
        require(pthread_join(threads[thread], NULL) == 0);
    }
    if (THREADS > 1) {
        races_finish();
    }
    watchdog_stop();
    printf("%zu operations of %zu kinds on %d threads\n", steps_taken, operation_count, THREADS);
    assert_true(everything_was_reached());
    for (int device = 0; device < machine.devices; device++) {
        assert_int_equal(stats_of(device).in_use, 0);
        assert_int_equal(stats_of(device).mappings, 0);
    }
}

int main(void)
{
    const bool is_long = random_run_is_long();
    seed = random_seed(seed);
    least_steps = is_long && THREADS == 1 ? 1000000 : 40000;
    end_time = is_long && THREADS > 1 ? time(NULL) + 61 : 0;
    printf("seed: %llu\n", (unsigned long long)seed);
    fflush(stdout);
    fixture_start();
    survey_machine();

    const struct operation *const lists[] = {buffer_operations,
                                             query_operations,
                                             matrix_operations,
                                             copy_operations,
                                             pool_operations,
                                             access_operations,
                                             queue_operations,
                                             pipeline_operations,
                                             dlpack_operations,
                                             address_operations,
                                             THREADS > 1 ? race_operations : NULL,
                                             NULL};
    for (size_t list = 0; lists[list]; list++) {
        enlist(lists[list]);
    }
    const struct CMUnitTest model[] = {DEVICE_TEST(devmem_agrees_with_the_model)};
    return cmocka_run_group_tests(model, NULL, NULL) != 0;
}
