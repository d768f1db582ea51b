/* What goes into a trace file, and what happens when the file cannot be written. */
#include "child.h"
#include "places.h"

#include <devmem/queue.h>
#include <devmem/trace.h>

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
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

static void a_descriptor_that_the_program_reuses_is_left_alone(void **state)
{
    (void)state;
    assert_contains(run_child(reuse_the_descriptor, NULL), "the program closed its descriptor");
    assert_string_equal(take_file("own.txt"), "mine");
    assert_null(strstr(take_file("closed.json"), "\"create\""));
}

/* ---- Writes that fail. A child starts with SIGXFSZ and SIGPIPE set to end it. ---- */

/* Whether the text is a header, whole events with one to a line, and the closing brackets. */
static bool is_complete(const char *trace)
{
    const char *line = strchr(trace, '\n');
    while (line && strncmp(line, "\n{\"name\":", 9) == 0) {
        line = strchr(line + 1, '\n');
        if (line && strncmp(line - 3, "}},", 3) != 0) {
            return strcmp(line - 2, "}}\n]}\n") == 0;
        }
    }
    return false;
}

static void limit_files_to(rlim_t bytes)
{
    struct rlimit limit;
    child_require(!getrlimit(RLIMIT_FSIZE, &limit));
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    child_require(!setrlimit(RLIMIT_FSIZE, &limit));
}

static rlim_t size_of(const char *path)
{
    struct stat status;
    child_require(!stat(path, &status));
    return (rlim_t)status.st_size;
}

static rlim_t disk_size = RLIM_INFINITY;
static size_t longest_write = SIZE_MAX;

/* The library calls this in place of the C library's. It acts like a small, slow disk. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
ssize_t pwrite(int descriptor, const void *bytes, size_t count, off_t offset)
{
    if ((rlim_t)offset >= disk_size) {
        errno = ENOSPC;
        return -1;
    }
    const size_t room = disk_size - (rlim_t)offset;
    count = count < room ? count : room;
    return syscall(SYS_pwrite64, descriptor, bytes, count < longest_write ? count : longest_write,
                   offset);
}

static void limit_disk_to(rlim_t bytes)
{
    disk_size = bytes;
}

static int complaints;

static void count_complaint(devmem_log_level level, const char *text, void *reason)
{
    child_require(level == DEVMEM_LOG_ERROR && strstr(text, "tracing has stopped"));
    child_require(strstr(text, reason));
    complaints++;
}

/* The limit falls on each byte in turn: of the header, of the brackets, and of several events. */
static void try_every_limit(void (*set_limit)(rlim_t), bool in_mid_run, const char *reason)
{
    devmem_log_set_callback(count_complaint, (void *)reason);
    int refusals = 0;
    for (rlim_t limit = 0; limit < 700; limit++) {
        complaints = 0;
        set_limit(in_mid_run ? RLIM_INFINITY : limit);
        if (devmem_trace_start("full.json") != DEVMEM_OK) {
            child_require(strstr(devmem_last_error(), reason) && !devmem_trace_is_active());
            child_require(size_of("full.json") == 0);
            refusals++;
            continue;
        }
        make_an_event();
        set_limit(limit);
        for (int round = 0; round < 5; round++) {
            make_an_event();
        }
        child_require(!devmem_trace_is_active() && complaints == 1);
        const char *trace = take_file("full.json");
        child_require(is_complete(trace) && (!in_mid_run || has_event(trace, "destroy", "")));
    }
    set_limit(RLIM_INFINITY);
    child_require(in_mid_run ? refusals == 0 : refusals > 100 && refusals < 200);
}

static void meet_every_size_limit(void)
{
    try_every_limit(limit_files_to, false, "File too large");
    try_every_limit(limit_files_to, true, "File too large");

    complaints = 0;
    child_require(!devmem_trace_start("full.json"));
    limit_files_to(size_of("full.json") + 10);
    devmem_trace_stop();
    child_require(complaints == 1 && is_complete(take_file("full.json")));
    limit_files_to(RLIM_INFINITY); /* for gcov, which writes its counts at exit */
}

static void fill_the_disk(void)
{
    try_every_limit(limit_disk_to, false, "No space left");
    longest_write = 7;
    try_every_limit(limit_disk_to, true, "No space left");
}

static void a_failed_write_ends_the_trace_and_leaves_it_complete(void **state)
{
    (void)state;
    assert_string_equal(run_child(meet_every_size_limit, NULL), "");
    assert_string_equal(run_child(fill_the_disk, NULL), "");
}

static volatile sig_atomic_t signals_handled;

static void count_signal(int number)
{
    (void)number;
    signals_handled++;
}

static void overrun_the_limit(void)
{
    child_require(!devmem_trace_start("full.json"));
    limit_files_to(size_of("full.json") + 10);
    make_an_event();
    limit_files_to(RLIM_INFINITY);
    child_require(!devmem_trace_is_active() && is_complete(take_file("full.json")));
}

static void handle_the_signal(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGXFSZ);
    devmem_log_set_callback(count_complaint, "File too large");
    signal(SIGXFSZ, SIG_IGN);
    overrun_the_limit();
    const struct sigaction counting = {.sa_handler = count_signal};
    struct sigaction before;
    child_require(!sigaction(SIGXFSZ, &counting, &before) && before.sa_handler == SIG_IGN);
    overrun_the_limit();
    child_require(signals_handled == 0 && !raise(SIGXFSZ) && signals_handled == 1);

    /* The program has one pending for its thread, for the process, for both or for neither. */
    for (int pending = 0; pending < 4; pending++) {
        const int for_thread = pending % 2;
        const int for_process = pending / 2;
        signals_handled = 0;
        pthread_sigmask(SIG_BLOCK, &signals, NULL);
        child_require(!for_thread || !raise(SIGXFSZ));
        child_require(!for_process || !kill(getpid(), SIGXFSZ));
        overrun_the_limit();
        child_require(signals_handled == 0);
        pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
        child_require(signals_handled == for_thread + for_process);
    }

    /* One that a write of the program's own has raised looks just like devmem's. */
    signals_handled = 0;
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    limit_files_to(0);
    child_require(write(STDERR_FILENO, "x", 1) < 0);
    limit_files_to(RLIM_INFINITY);
    overrun_the_limit();
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    child_require(signals_handled == 1);
}

static void the_programs_signals_are_not_disturbed(void **state)
{
    (void)state;
    run_child(handle_the_signal, NULL);
}

static void log_where_nothing_can_be_written(void)
{
    int ends[2];
    static char buffer[BUFSIZ];
    child_require(!setvbuf(stderr, buffer, _IOFBF, sizeof buffer));
    child_require(!devmem_log_set_level(DEVMEM_LOG_INFO));
    limit_files_to(10);
    child_require(devmem_trace_start(NULL) == DEVMEM_ERR_ARGUMENT);
    limit_files_to(RLIM_INFINITY);
    child_require(!pipe(ends) && !close(ends[0]) && dup2(ends[1], STDERR_FILENO) >= 0);
    child_require(devmem_trace_start(NULL) == DEVMEM_ERR_ARGUMENT && !ferror(stderr));
}

static void a_log_line_that_cannot_be_written_is_dropped(void **state)
{
    (void)state;
    assert_string_equal(run_child(log_where_nothing_can_be_written, NULL), "devmem: in");
}

/* The thread's cancellation is pending through each step, and none of them may act on it. */
static void *trace_while_cancelled(void *exits)
{
    pthread_cancel(pthread_self());
    child_require(!devmem_trace_start("cancelled.json"));
    make_an_event();
    devmem_trace_stop();
    child_require(!devmem_trace_start("cancelled.json"));
    make_an_event();
    if (exits) {
        exit(EXIT_SUCCESS); /* which ends the trace */
    }
    const pid_t child = fork();
    if (child == 0) {
        _exit(42);
    }
    int status = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    child_require(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 42);
    devmem_trace_stop();
    return NULL;
}

static void cancel_a_tracing_thread(void)
{
    pthread_t thread;
    void *result = NULL;
    child_require(!pthread_create(&thread, NULL, trace_while_cancelled, NULL));
    child_require(!pthread_join(thread, &result) && result != PTHREAD_CANCELED);
    child_require(!pthread_create(&thread, NULL, trace_while_cancelled, "exits"));
    pthread_join(thread, NULL);
    child_fail("the thread has ended the process", __LINE__);
}

static void tracing_is_no_cancellation_point(void **state)
{
    (void)state;
#ifdef WITH_GCOV
    skip(); /* the thread would be cancelled while gcov writes its counts */
#endif
    run_child(cancel_a_tracing_thread, NULL);
    const char *trace = take_file("cancelled.json");
    assert_true(is_complete(trace) && has_event(trace, "end", ""));
}

/* ---- DEVMEM_TRACE ---- */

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
    static const struct child_role roles[] = {
        CHILD_ROLE(make_an_event),           CHILD_ROLE(fill_the_disk),
        CHILD_ROLE(reuse_the_descriptor),    CHILD_ROLE(meet_every_size_limit),
        CHILD_ROLE(handle_the_signal),       CHILD_ROLE(log_where_nothing_can_be_written),
        CHILD_ROLE(cancel_a_tracing_thread), CHILD_ROLE(trace_across_a_fork)};
    signal(SIGXFSZ, SIG_DFL);
    signal(SIGPIPE, SIG_DFL);
    child_dispatch(argc, argv, roles, COUNT_OF(roles));
    fixture_start();
    char folder[] = "traces.XXXXXX";
    require(mkdtemp(folder) && chdir(folder) == 0);
    const struct CMUnitTest files[] = {
        DEVICE_TEST(paths_that_cannot_work_are_refused),
        DEVICE_TEST(every_kind_of_copy_is_recorded),
        DEVICE_TEST(any_name_makes_valid_json),
        DEVICE_TEST(a_descriptor_that_the_program_reuses_is_left_alone),
        DEVICE_TEST(a_failed_write_ends_the_trace_and_leaves_it_complete),
        DEVICE_TEST(the_programs_signals_are_not_disturbed),
        DEVICE_TEST(a_log_line_that_cannot_be_written_is_dropped),
        DEVICE_TEST(tracing_is_no_cancellation_point),
        DEVICE_TEST(the_variable_names_a_file_for_each_process),
    };
    const int failures = cmocka_run_group_tests(files, NULL, NULL);
    /* This fails if any of them has left a file that it should not have made. */
    return failures != 0 || chdir("..") != 0 || rmdir(folder) != 0;
}
