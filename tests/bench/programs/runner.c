#include "runner.h"

#include "../timing.h"

#include <fcntl.h>
#include <math.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

const char *const way_names[WAYS] = {"bare", "run --gpu", "API", "CUDA loop"};

/* Gives the program's standard output. */
static FILE *start(enum way way, const char *table, pid_t *child)
{
    const char *const commands[WAYS][7] = {
        [BARE] = {PROGRAM_DIRECTIVES, table},
        [UNDER_DEVMEM] = {DEVMEM_COMMAND, "run", "--gpu", "--", PROGRAM_DIRECTIVES, table},
        [THROUGH_API] = {PROGRAM_API, table},
        [CUDA_LOOP] = {PROGRAM_CUDA_LOOP, table}};
    int ends[2];
    posix_spawn_file_actions_t actions;
    bench_require(pipe2(ends, O_CLOEXEC) == 0 && posix_spawn_file_actions_init(&actions) == 0 &&
                      posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO) == 0,
                  "cannot make a pipe");
    const int error =
        posix_spawn(child, commands[way][0], &actions, NULL, (char *const *)commands[way], environ);
    if (error != 0) {
        fprintf(stderr, "%s: %s\n", commands[way][0], strerror(error));
        bench_fail("a program did not start");
    }
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    FILE *output = fdopen(ends[0], "r");
    bench_require(output, "cannot read a pipe");
    return output;
}

bool run_program(enum way way, const char *table, double *figures, size_t rows)
{
    pid_t child = 0;
    FILE *output = start(way, table, &child);
    size_t reached = 0;
    char line[256];
    while (fgets(line, sizeof line, output)) {
        char *end = NULL;
        const double figure = strtod(line, &end);
        if (end != line && *end == '\n' && reached < rows) {
            figures[reached++] = figure;
        } else {
            fputs(line, stdout);
        }
    }
    fclose(output);
    for (size_t row = reached; row < rows; row++) {
        figures[row] = NAN;
    }

    int status = 0;
    bench_require(waitpid(child, &status, 0) == child, "cannot wait for a program");
    if (status == 0 && reached == rows) {
        return true;
    }
    printf("FAILED: the %s program ended after %zu of %zu rows, ", way_names[way], reached, rows);
    if (WIFSIGNALED(status)) {
        printf("by a signal: %s\n", strsignal(WTERMSIG(status)));
    } else {
        printf("with status %d\n", WEXITSTATUS(status));
    }
    return false;
}
