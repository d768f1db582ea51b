#include "child.h"

#include <devmem.h>

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DEADLINE_SECONDS = 120
};

void child_dispatch(int argc, char **argv, const struct child_role *roles, size_t count)
{
    if (argc != 2) {
        return;
    }
    for (size_t index = 0; index < count; index++) {
        if (strcmp(argv[1], roles[index].name) == 0) {
            alarm(DEADLINE_SECONDS);
            roles[index].run();
            exit(EXIT_SUCCESS);
        }
    }
    child_fail("the role exists", __LINE__);
}

void child_fail(const char *condition, int line)
{
    fprintf(stderr, "line %d: %s is false; the last error is: %s\n", line, condition,
            devmem_last_error());
    _exit(EXIT_FAILURE);
}

static void read_back(FILE *file, char *text, size_t capacity)
{
    rewind(file);
    text[fread(text, 1, capacity - 1, file)] = '\0';
    fclose(file);
}

const struct child_result *child_run(const char *role, const char *const *settings)
{
    static struct child_result result;
    FILE *out = tmpfile();
    FILE *err = tmpfile();
    require(out && err);
    fflush(NULL);
    const pid_t child = fork();
    require(child >= 0);
    if (child == 0) {
        for (; *settings; settings++) {
            putenv((char *)*settings);
        }
        dup2(fileno(out), STDOUT_FILENO);
        dup2(fileno(err), STDERR_FILENO);
        /* Under Valgrind, only reading the link gives this program. */
        char program[PATH_MAX] = "";
        if (readlink("/proc/self/exe", program, sizeof program - 1) > 0) {
            execl(program, "child", role, (char *)NULL);
        }
        _exit(127);
    }
    int status = 0;
    require(waitpid(child, &status, 0) == child);
    result.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    read_back(out, result.out, sizeof result.out);
    read_back(err, result.err, sizeof result.err);
    return &result;
}

const char *child_expect_success(const char *role, const char *const *settings)
{
    const struct child_result *result = child_run(role, settings);
    if (result->status != 0) {
        fail_msg("%s ended with %d:\n%s", role, result->status, result->err);
    }
    assert_string_equal(result->out, "");
    return result->err;
}

bool child_aborts(void (*run)(void))
{
    fflush(NULL);
    const pid_t child = fork();
    require(child >= 0);
    if (child == 0) {
        alarm(DEADLINE_SECONDS);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        close(STDERR_FILENO);
        run();
        _exit(EXIT_SUCCESS);
    }
    int status = 0;
    require(waitpid(child, &status, 0) == child);
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT;
}

size_t count_occurrences(const char *text, const char *part)
{
    size_t count = 0;
    for (text = strstr(text, part); text; text = strstr(text + 1, part)) {
        count++;
    }
    return count;
}
