/* The log callback and its levels. */
#include "suite.h"

#include <pthread.h>
#include <stdio.h>

struct journal {
    char lines[16][1024];
    size_t count;
    devmem_buffer *watched;
};

static void record(devmem_log_level level, const char *message, void *context)
{
    struct journal *journal = context;
    require(journal->count < COUNT_OF(journal->lines));
    snprintf(journal->lines[journal->count++], sizeof *journal->lines, "%d %s", level, message);
    if (journal->watched) {
        /* Takes the locks of the call that logged, and fails. */
        assert_status(devmem_update_range(journal->watched, 0, DEVMEM_TO, 999, 1),
                      DEVMEM_ERR_RANGE);
    }
}

static void every_event_is_logged_in_order(void **state)
{
    (void)state;
    static struct journal journal;
    devmem_log_set_callback(record, &journal);
    assert_ok(devmem_log_set_level(DEVMEM_LOG_INFO));
    devmem_buffer *buffer = patterned_buffer(100, 1);
    assert_ok(devmem_buffer_set_name(buffer, "b"));
    assert_ok(devmem_enter_range(buffer, 0, DEVMEM_TO, 10, 80));
    assert_ok(devmem_update_range(buffer, 0, DEVMEM_FROM, 20, 5));
    assert_ok(devmem_exit(buffer, 0, DEVMEM_RELEASE));
    assert_status(devmem_exit(buffer, 0, DEVMEM_RELEASE), DEVMEM_ERR_NOT_MAPPED);
    assert_ok(devmem_enter(buffer, 0, DEVMEM_ALLOC));
    assert_ok(devmem_buffer_destroy(buffer));
    static const char *const expected[] = {
        "3 created buffer 0x",
        "3 named buffer 0x",
        "3 enter to: buffer \"b\" (100 bytes), device 0, 80 bytes at offset 10",
        "3 update from: buffer \"b\" (100 bytes), device 0, 5 bytes at offset 20",
        "3 exit release: buffer \"b\" (100 bytes), device 0, 80 bytes at offset 10",
        "3 DEVMEM_ERR_NOT_MAPPED: devmem_exit: buffer \"b\"",
        "3 enter alloc: ",
        "3 unmapped buffer \"b\" (100 bytes) from device 0",
        "3 destroyed buffer \"b\"",
    };
    assert_int_equal(journal.count, COUNT_OF(expected));
    for (size_t index = 0; index < COUNT_OF(expected); index++) {
        assert_contains(journal.lines[index], expected[index]);
    }
}

static void the_default_level_logs_no_routine_event(void **state)
{
    (void)state;
    static struct journal journal;
    devmem_log_set_callback(record, &journal);
    devmem_buffer *buffer = patterned_buffer(100, 1);
    assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
    assert_ok(devmem_buffer_destroy(buffer));
    assert_refused(devmem_log_set_level((devmem_log_level)5), ARGUMENT, "5 is not a log level");
    assert_int_equal(journal.count, 0);
}

static void a_callback_may_call_devmem(void **state)
{
    (void)state;
    static struct journal journal;
    journal.watched = patterned_buffer(100, 1);
    devmem_log_set_callback(record, &journal);
    assert_ok(devmem_log_set_level(DEVMEM_LOG_INFO));
    assert_ok(devmem_enter(journal.watched, 0, DEVMEM_TO));
    assert_refused(devmem_enter(journal.watched, 0, DEVMEM_TO), ALREADY_MAPPED, "devmem_enter:");
    assert_int_equal(journal.count, 2);
    assert_ok(devmem_log_set_level(DEVMEM_LOG_OFF));
    assert_ok(devmem_buffer_destroy(journal.watched));
}

static void *create_and_destroy(void *unused)
{
    devmem_buffer *buffer = NULL;
    devmem_buffer_create(1, 1, 0, &buffer);
    devmem_buffer_destroy(buffer);
    return unused;
}

static void a_threads_callback_gets_only_its_own_lines(void **state)
{
    (void)state;
    static struct journal mine;
    static struct journal others;
    devmem_log_set_callback(record, &others);
    devmem_log_set_thread_callback(record, &mine);
    assert_ok(devmem_log_set_level(DEVMEM_LOG_INFO));
    pthread_t thread;
    require(pthread_create(&thread, NULL, create_and_destroy, NULL) == 0);
    pthread_join(thread, NULL);
    size_t bytes = 1;
    assert_refused(devmem_parse_size("1,5G", &bytes), ARGUMENT, "\"1,5G\" is not a size");
    devmem_log_set_thread_callback(NULL, NULL);
    assert_int_equal(mine.count, 1);
    assert_int_equal(others.count, 2);
}

int run_log_tests(void)
{
    const struct CMUnitTest log[] = {
        DEVICE_TEST(every_event_is_logged_in_order),
        DEVICE_TEST(the_default_level_logs_no_routine_event),
        DEVICE_TEST(a_callback_may_call_devmem),
        DEVICE_TEST(a_threads_callback_gets_only_its_own_lines),
    };
    return cmocka_run_group_tests(log, NULL, NULL);
}
