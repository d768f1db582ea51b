/* A thread that is never woken hangs its test, until the alarm ends the program. */
#include "base/lock.h"

#include "child.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

enum {
    THREADS = 4,
    ROUNDS = 20000,
    DEADLINE_SECONDS = 120
};

static struct dm_lock lock;
static size_t count; /* guarded by the lock */
static pthread_t threads[THREADS];
static atomic_int thread_ids[THREADS];

static void start_threads(void *(*run)(void *))
{
    count = 0;
    for (size_t index = 0; index < THREADS; index++) {
        thread_ids[index] = 0;
        require(pthread_create(&threads[index], NULL, run, &thread_ids[index]) == 0);
    }
}

static void join_threads(void)
{
    for (size_t index = 0; index < THREADS; index++) {
        pthread_join(threads[index], NULL);
    }
}

static bool is_asleep(int thread_id)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/self/task/%d/stat", thread_id);
    FILE *file = fopen(text, "r");
    require(file && fgets(text, sizeof text, file));
    fclose(file);
    return strstr(text, ") S ") != NULL;
}

static void wait_until_all_sleep(void)
{
    for (size_t index = 0; index < THREADS; index++) {
        while (!thread_ids[index] || !is_asleep(thread_ids[index])) {
            usleep(100);
        }
    }
}

static void *count_slowly(void *unused)
{
    for (int round = 0; round < ROUNDS; round++) {
        if (round % 2 || !dm_try_lock(&lock)) {
            dm_lock(&lock);
        }
        const size_t seen = count;
        if (round % 128 == 0) {
            usleep(1); /* so that the threads meet on one core too */
        }
        count = seen + 1;
        dm_unlock(&lock);
    }
    return unused;
}

static void one_thread_at_a_time_holds_the_lock(void **state)
{
    (void)state;
    start_threads(count_slowly);
    join_threads();
    assert_int_equal(count, THREADS * ROUNDS);
}

static void *count_once(void *thread_id)
{
    *(atomic_int *)thread_id = gettid();
    dm_lock(&lock);
    count++;
    dm_unlock(&lock);
    return NULL;
}

/* An unlock wakes only one, which must pass that on, even if another thread gets in first. */
static void every_sleeper_is_woken(void **state)
{
    (void)state;
    for (int round = 0; round < 100; round++) {
        dm_lock(&lock);
        start_threads(count_once);
        wait_until_all_sleep();
        assert_int_equal(count, 0);
        dm_unlock(&lock);
        if (round % 2 && dm_try_lock(&lock)) {
            dm_unlock(&lock);
        }
        join_threads();
        assert_int_equal(count, THREADS);
    }
}

static atomic_int word;

static void *sleep_until_the_word_changes(void *thread_id)
{
    *(atomic_int *)thread_id = gettid();
    while (word == 0) {
        dm_sleep_while(&word, 0, INFINITY);
    }
    return NULL;
}

static void a_sleep_ends_with_its_time_or_its_word(void **state)
{
    (void)state;
    dm_sleep_while(&word, 0, 0.001);
    dm_sleep_while(&word, 1, INFINITY);
    start_threads(sleep_until_the_word_changes);
    wait_until_all_sleep();
    word = 1;
    dm_wake_all(&word);
    join_threads();
}

/* ---- The order ---- */

static struct dm_lock first, second;

static void lock_both(void)
{
    dm_lock(&first);
    dm_lock(&second);
}

static void only_a_later_rank_or_another_mapping_may_be_waited_for(void **state)
{
    (void)state;
    for (first.rank = DM_RANK_SUBMISSION; first.rank <= DM_RANK_LOG; first.rank++) {
        for (second.rank = DM_RANK_SUBMISSION; second.rank <= DM_RANK_LOG; second.rank++) {
            const bool are_mappings =
                (first.rank == DM_RANK_MAPPING || first.rank == DM_RANK_POLICY_MAPPING) &&
                second.rank == first.rank;
            assert_int_equal(child_aborts(lock_both), second.rank <= first.rank && !are_mappings);
        }
    }
}

static void a_lock_may_be_tried_in_any_order(void **state)
{
    (void)state;
    first.rank = DM_RANK_SHORT;
    second.rank = DM_RANK_MAPPING;
    dm_lock(&first);
    assert_true(dm_try_lock(&second));
    assert_false(dm_try_lock(&second) || dm_may_wait_for_work());
    dm_unlock(&first);
    assert_true(dm_may_wait_for_work() && !dm_holds_no_lock());
    dm_unlock(&second);
    assert_true(dm_holds_no_lock());
}

static void lock_as_a_queues_thread(void)
{
    dm_forbid_long_locks();
    dm_lock(&first);
}

static void a_queues_thread_may_take_no_lock_that_is_held_across_a_wait(void **state)
{
    (void)state;
    first.rank = DM_RANK_POLICY_MAPPING;
    assert_true(child_aborts(lock_as_a_queues_thread));
    first.rank++;
    assert_false(child_aborts(lock_as_a_queues_thread));
}

int main(void)
{
    alarm(DEADLINE_SECONDS);
    const struct CMUnitTest locks[] = {
        cmocka_unit_test(one_thread_at_a_time_holds_the_lock),
        cmocka_unit_test(every_sleeper_is_woken),
        cmocka_unit_test(a_sleep_ends_with_its_time_or_its_word),
        cmocka_unit_test(only_a_later_rank_or_another_mapping_may_be_waited_for),
        cmocka_unit_test(a_lock_may_be_tried_in_any_order),
        cmocka_unit_test(a_queues_thread_may_take_no_lock_that_is_held_across_a_wait),
    };
    return cmocka_run_group_tests(locks, NULL, NULL) != 0;
}
