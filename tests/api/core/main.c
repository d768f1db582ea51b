/* Runs each variant of each case as a cmocka test, in a fresh process. */
#include "cases.h"
#include "child.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WATCHDOG_SECONDS = 30,
    SKIPPED = 77,
    TESTS_MAX = 512
};

static struct test {
    char name[128];
    const struct core_case *of;
    size_t variant;
} tests[TESTS_MAX];
static size_t test_count;

size_t choose(size_t *variant, size_t count)
{
    const size_t choice = *variant % count;
    *variant /= count;
    return choice;
}

void restart_watchdog(void)
{
    alarm(WATCHDOG_SECONDS);
}

void skip_case(void)
{
    _exit(SKIPPED);
}

void fork_and_reap(void)
{
    const pid_t child = fork();
    require(child >= 0);
    if (child == 0) {
        restart_watchdog();
        devmem_buffer *buffer = NULL;
        assert_ok(devmem_buffer_create(100, 1, 0, &buffer));
        assert_ok(devmem_buffer_destroy(buffer));
        _exit(EXIT_SUCCESS);
    }
    int status = -1;
    require(waitpid(child, &status, 0) == child);
    assert_int_equal(status, 0);
}

static void list_tests(void)
{
    static const struct core_case *const lists[] = {
        callback_cases, destruction_cases, cancellation_cases, timed_wait_cases, room_cases,
        eviction_cases, failed_copy_cases, attached_cases,     find_cases,       NULL};
    for (size_t list = 0; lists[list]; list++) {
        for (const struct core_case *each = lists[list]; each->name; each++) {
            for (size_t variant = 0; variant < each->variants; variant++) {
                require(test_count < TESTS_MAX);
                struct test *test = &tests[test_count++];
                *test = (struct test){.of = each, .variant = variant};
                snprintf(test->name, sizeof test->name, "%s/%zu", each->name, variant);
            }
        }
    }
}

static int run_here(const char *name)
{
    /* This makes a failed assertion print its message and end the process, from any thread. */
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    for (const struct test *test = tests; test < tests + test_count; test++) {
        if (strcmp(test->name, name) == 0) {
            restart_watchdog();
            if (!test->of->makes_first_call) {
                fixture_start();
            }
            test->of->run(test->variant);
            return EXIT_SUCCESS;
        }
    }
    fprintf(stderr, "there is no test called %s\n", name);
    return EXIT_FAILURE;
}

static void run_in_child(void **state)
{
    static const char *const settings[] = {"DEVMEM_EMULATE_MEMORY=1G",
                                           "STANDIN_CUDA_MEMORY=1073741824", NULL};
    const struct test *test = *state;
    const struct child_result *result = child_run(test->name, settings);
    if (result->status == SKIPPED) {
        skip();
    } else if (result->status == 128 + SIGALRM) {
        fail_msg("%s hung for %d seconds\n%s", test->name, WATCHDOG_SECONDS, result->err);
    } else if (result->status != 0) {
        fail_msg("%s ended with %d\n%s", test->name, result->status, result->err);
    }
}

int main(int argc, char **argv)
{
    list_tests();
    if (argc == 2) {
        return run_here(argv[1]);
    }
    static struct CMUnitTest core[TESTS_MAX];
    for (size_t index = 0; index < test_count; index++) {
        core[index] = (struct CMUnitTest){
            .name = tests[index].name, .test_func = run_in_child, .initial_state = &tests[index]};
    }
    if (getenv("DEVMEM_TEST_CASES")) {
        cmocka_set_test_filter(getenv("DEVMEM_TEST_CASES"));
    }
    return _cmocka_run_group_tests("core", core, test_count, NULL, NULL) != 0;
}
