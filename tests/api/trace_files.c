/* What goes into a trace file, and what happens when the file cannot be written. */
#include "child.h"
#include "places.h"

#include <devmem/queue.h>
#include <devmem/trace.h>

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* Reads the file and removes it. The text lasts until the next call. */
static const char *take_file(const char *path)
{
    static char text[64 * KIB];
    FILE *file = fopen(path, "r");
    require(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    unlink(path);
    return text;
}

/* Whether some event has this name, and holds `part`. */
static bool has_event(const char *trace, const char *name, const char *part)
{
    char start[64];
    snprintf(start, sizeof start, "{\"name\":\"%s\"", name);
    for (const char *line = trace; (line = strstr(line, start)); line++) {
        if (memmem(line, strcspn(line, "\n"), part, strlen(part))) {
            return true;
        }
    }
    return false;
}

static void make_an_event(void)
{
    devmem_buffer *buffer = NULL;
    child_require(!devmem_buffer_create(123, 1, 0, &buffer) && !devmem_buffer_destroy(buffer));
}

static void paths_that_cannot_work_are_refused(void **state)
{
    (void)state;
    char endless[8000] = "";
    memset(endless, 'x', sizeof endless - 1);
    assert_refused(devmem_trace_start(NULL), ARGUMENT, "`path`");
    assert_refused(devmem_trace_start("absent/trace.json"), ARGUMENT, "No such file");
    assert_refused(devmem_trace_start("/dev/null"), ARGUMENT, "not a regular file");
    assert_refused(devmem_trace_start(endless), ARGUMENT, "too long");
    assert_false(devmem_trace_is_active());

    const int other = open("taken.json", O_WRONLY | O_CREAT, 0600);
    require(other >= 0 && flock(other, LOCK_EX) == 0 && write(other, "theirs", 6) == 6);
    assert_refused(devmem_trace_start("taken.json"), BUSY, "put %p in the name");
    close(other);
    assert_string_equal(take_file("taken.json"), "theirs");

    assert_ok(devmem_trace_start("first.json"));
    assert_refused(devmem_trace_start("second.json"), BUSY, "stop that first");
    devmem_trace_stop();
    assert_true(has_event(take_file("first.json"), "end", "") && access("second.json", F_OK) != 0);
}

static void every_kind_of_copy_is_recorded(void **state)
{
    (void)state;
    devmem_buffer *first = buffer_at((struct site){0, true}, 1000, 1);
    devmem_buffer *second = buffer_at((struct site){1, true}, 1000, 2);
    devmem_buffer *host = patterned_buffer(1000, 3);
    devmem_queue *queue = NULL;
    char bytes[16] = "";
    assert_ok(devmem_queue_create(0, &queue));
    assert_ok(devmem_trace_start("copies.json"));
    assert_ok(devmem_copy(first, 0, 5, second, 1, 0, 11));
    assert_ok(devmem_fill(first, 0, 0, 12, "x", 1));
    assert_ok(devmem_write(first, 0, 0, 13, bytes));
    assert_ok(devmem_read(first, 0, 0, 14, bytes));
    assert_ok(devmem_copy(host, HOST, 0, host, HOST, 100, 15));
    assert_ok(
        devmem_copy_rect(first, 0, 0, (size_t[]){100}, host, HOST, 0, NULL, 2, (size_t[]){8, 2}));
    assert_ok(devmem_enter_onto(host, first, DEVMEM_ALLOC));
    assert_ok(devmem_queue_exit(queue, host, DEVMEM_FROM));
    assert_ok(devmem_queue_destroy(queue));
    assert_ok(devmem_buffer_resize(second, 2000));
    devmem_trace_stop();

    const char *trace = take_file("copies.json");
    assert_true(has_event(trace, "copy", "\"bytes\":11,\"device\":0"));
    assert_true(has_event(trace, "copy", "\"source_device\":1"));
    assert_true(has_event(trace, "fill", "\"bytes\":12,"));
    assert_true(has_event(trace, "upload", "\"bytes\":13,"));
    assert_true(has_event(trace, "download", "\"bytes\":14,"));
    assert_null(strstr(trace, "\"bytes\":15,"));
    assert_true(has_event(trace, "upload", "\"span\":108"));
    assert_true(has_event(trace, "map", "\"borrowed\":1"));
    assert_true(has_event(trace, "download", "\"call\":\"devmem_queue_exit\""));
    assert_true(has_event(trace, "unmap", "\"call\":\"devmem_buffer_resize\",\"kept\":1"));
    assert_ok(devmem_buffer_destroy(first));
    assert_ok(devmem_buffer_destroy(second));
    assert_ok(devmem_buffer_destroy(host));
}

static void any_name_makes_valid_json(void **state)
{
    (void)state;
    static const char *const names[][2] = {
        {"a\"b\\c\n", "a\\u0022b\\u005cc\\u000a"},
        {"\xC3\xA9 \xE2\x82\xAC \xF0\x9F\x94\xA5", "\xC3\xA9 \xE2\x82\xAC \xF0\x9F\x94\xA5"},
        {"\xE0\xA0\x80 \xED\x9F\xBF \xF4\x8F\xBF\xBF",
         "\xE0\xA0\x80 \xED\x9F\xBF \xF4\x8F\xBF\xBF"},
        {"cut \xE2\x82", "cut \\ufffd\\ufffd"},
        {"overlong \xE0\x80", "overlong \\ufffd\\ufffd"},
        {"overlong too \xF0\x80", "overlong too \\ufffd\\ufffd"},
        {"surrogate \xED\xA0", "surrogate \\ufffd\\ufffd"},
        {"too high \xF4\x90\xFF", "too high \\ufffd\\ufffd\\ufffd"}};
    devmem_buffer *buffer = patterned_buffer(1, 1);
    assert_ok(devmem_trace_start("names.json"));
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        assert_ok(devmem_buffer_set_name(buffer, names[index][0]));
    }
    devmem_trace_stop();
    const char *trace = take_file("names.json");
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        char label[128];
        snprintf(label, sizeof label, "\"label\":\"%s\"", names[index][1]);
        assert_contains(trace, label);
    }
    assert_ok(devmem_buffer_destroy(buffer));
}

static void fill_the_disk(void)
{
    signal(SIGXFSZ, SIG_IGN);
    child_require(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){2000, RLIM_INFINITY}));
    child_require(!devmem_trace_start("full.json"));
    for (int round = 0; round < 20; round++) {
        make_an_event();
    }
    child_require(!devmem_trace_is_active());
    child_require(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}));
}

static void reuse_the_descriptor(void)
{
    const int next = dup(STDERR_FILENO);
    close(next);
    child_require(!devmem_trace_start("closed.json"));
    const int own = open("own.txt", O_WRONLY | O_CREAT, 0600);
    child_require(dup2(own, next + 1) >= 0);
    make_an_event();
    child_require(!devmem_trace_is_active() && write(next + 1, "mine", 4) == 4);
}

static void a_failed_write_ends_the_trace_and_harms_nothing(void **state)
{
    (void)state;
    assert_int_equal(count_occurrences(run_child(fill_the_disk, NULL), "File too large"), 1);
    assert_contains(take_file("full.json"), "\"create\"");
    assert_contains(run_child(reuse_the_descriptor, NULL), "the program closed its descriptor");
    assert_string_equal(take_file("own.txt"), "mine");
    assert_null(strstr(take_file("closed.json"), "\"create\""));
}

static void trace_across_a_fork(void)
{
    make_an_event();
    const pid_t child = fork();
    if (child == 0) {
        make_an_event();
        exit(EXIT_SUCCESS);
    }
    child_require(waitpid(child, NULL, 0) == child);
    fprintf(stderr, "%d %d", (int)getpid(), (int)child);
}

static void the_variable_names_a_file_for_each_process(void **state)
{
    (void)state;
    char *rest = (char *)run_child(trace_across_a_fork, "DEVMEM_TRACE= of-%p.json ");
    for (int process = 0; process < 2; process++) {
        char path[64];
        snprintf(path, sizeof path, "of-%ld.json", strtol(rest, &rest, 10));
        assert_int_equal(count_occurrences(take_file(path), "\"create\""), 1);
    }
    run_child(trace_across_a_fork, "DEVMEM_TRACE=parent.json");
    assert_int_equal(count_occurrences(take_file("parent.json"), "\"create\""), 1);
    assert_contains(run_child(make_an_event, "DEVMEM_TRACE=On"), "not a switch");
    assert_string_equal(run_child(make_an_event, "DEVMEM_TRACE=off"), "");
}

int main(int argc, char **argv)
{
    static const struct child_role roles[] = {CHILD_ROLE(make_an_event), CHILD_ROLE(fill_the_disk),
                                              CHILD_ROLE(reuse_the_descriptor),
                                              CHILD_ROLE(trace_across_a_fork)};
    child_dispatch(argc, argv, roles, COUNT_OF(roles));
    fixture_start();
    char folder[] = "traces.XXXXXX";
    require(mkdtemp(folder) && chdir(folder) == 0);
    const struct CMUnitTest files[] = {
        DEVICE_TEST(paths_that_cannot_work_are_refused),
        DEVICE_TEST(every_kind_of_copy_is_recorded),
        DEVICE_TEST(any_name_makes_valid_json),
        DEVICE_TEST(a_failed_write_ends_the_trace_and_harms_nothing),
        DEVICE_TEST(the_variable_names_a_file_for_each_process),
    };
    const int failures = cmocka_run_group_tests(files, NULL, NULL);
    /* This fails if any of them has left a file that it should not have made. */
    return failures != 0 || chdir("..") != 0 || rmdir(folder) != 0;
}
