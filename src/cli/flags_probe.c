#include "flags_probe.h"

#include "commands.h"
#include "installation.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_OWN_ARGUMENTS = 12
};

/* Fills `arguments`. $CC may be several words, as in "ccache gcc"; `words` is a copy to split. */
static void list_arguments(const struct flags_request *request, const char *script, char *words,
                           const char **arguments)
{
    *arguments++ = script;
    *arguments++ = "--work-dir";
    *arguments++ = request->work_dir;
    *arguments++ = "--target";
    *arguments++ = request->target ? request->target : "auto";
    *arguments++ = "--arch";
    *arguments++ = request->arch ? request->arch : "";
    if (request->any_runtime) {
        *arguments++ = "--runtime=any";
    }
    if (request->is_checked) {
        *arguments++ = "--check";
    }
    *arguments++ = "--";
    if (request->compiler) {
        for (char **word = request->compiler; *word; word++) {
            *arguments++ = *word;
        }
        return;
    }
    *arguments = installation_is_llvm() ? "clang" : "gcc";
    char *rest = NULL;
    for (char *word = strtok_r(words, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest)) {
        *arguments++ = word;
    }
}

/* Returns 0 or an error number. */
static int start(const struct flags_request *request, const char *script, int output, pid_t *child)
{
    const char *variable = getenv("CC");
    char *words = strdup(variable ? variable : "");
    size_t count = MOST_OWN_ARGUMENTS + (variable ? strlen(variable) : 0);
    for (char **word = request->compiler; word && *word; word++) {
        count++;
    }
    const char **arguments = calloc(count, sizeof *arguments);
    posix_spawn_file_actions_t actions;
    int error = words && arguments ? posix_spawn_file_actions_init(&actions) : ENOMEM;
    if (!error) {
        list_arguments(request, script, words, arguments);
        error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
        if (!error && request->capture_errors) {
            error = posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
        }
        if (!error) {
            error = posix_spawn(child, script, &actions, NULL, (char **)arguments, environ);
        }
        posix_spawn_file_actions_destroy(&actions);
    }
    free(arguments);
    free(words);
    return error;
}

/* Reads to the end, and closes `input`. */
static void read_answer(int input, struct flags_answer *answer)
{
    FILE *stream = fdopen(input, "r");
    if (!stream) {
        close(input);
        return;
    }
    size_t capacity = 0;
    const ssize_t size = getdelim(&answer->lines, &capacity, '\0', stream);
    fclose(stream);
    answer->size = size > 0 ? (size_t)size : 0;
    for (size_t index = 0; index < answer->size; index++) {
        if (answer->lines[index] == '\n') {
            answer->lines[index] = '\0';
        }
    }
}

int flags_probe(const struct flags_request *request, struct flags_answer *answer)
{
    *answer = (struct flags_answer){0};
    char script[PATH_MAX + 32];
    snprintf(script, sizeof script, "%s/devmem/offload-flags", installation_library_folder());
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        perror("devmem: cannot make a pipe");
        return COMMAND_FAILED;
    }
    pid_t child = 0;
    const int error = start(request, script, ends[1], &child);
    close(ends[1]);
    read_answer(ends[0], answer);
    if (error) {
        fprintf(stderr, "devmem: cannot run %s: %s; it is installed with libdevmem.so\n", script,
                strerror(error));
        return COMMAND_FAILED;
    }
    int status = 0;
    if (waitpid(child, &status, 0) != child || !WIFEXITED(status)) {
        fprintf(stderr, "devmem: %s did not finish\n", script);
        return COMMAND_FAILED;
    }
    if (WEXITSTATUS(status) == COMMAND_USAGE) {
        return COMMAND_USAGE;
    }
    return status == 0 && flags_answer_next(answer, "target", NULL) ? COMMAND_OK : COMMAND_FAILED;
}

const char *flags_answer_next(const struct flags_answer *answer, const char *key,
                              const char *previous)
{
    const size_t length = strlen(key);
    size_t offset = previous ? (size_t)(previous - answer->lines) + strlen(previous) + 1 : 0;
    while (offset < answer->size) {
        const char *line = answer->lines + offset;
        if (strncmp(line, key, length) == 0 && line[length] == ' ') {
            return line + length + 1;
        }
        offset += strlen(line) + 1;
    }
    return NULL;
}
