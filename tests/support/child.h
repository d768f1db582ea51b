/*
 * Running part of a test in a fresh process, for what happens once in a process's life: loading,
 * settings, the first device call, fork and exit.
 */
#ifndef TESTS_CHILD_H
#define TESTS_CHILD_H

#include "check.h"

#include <stdbool.h>

struct child_role {
    const char *name;
    void (*run)(void);
};

#define CHILD_ROLE(function)                                                                       \
    {                                                                                              \
#function, function                                                                        \
    }

struct child_result {
    int status; /* the exit status, or 128 plus the signal */
    char out[4096];
    char err[16384];
};

/* Call it first in main. In a child it plays the role and exits. */
void child_dispatch(int argc, char **argv, const struct child_role *roles, size_t count);

/* Runs this program again in a role, with "NAME=value" settings, of which the last is NULL. */
const struct child_result *child_run(const char *role, const char *const *settings);

/* Runs a role, which must exit with 0 and print nothing on standard output. Gives its errors. */
const char *child_expect_success(const char *role, const char *const *settings);

#define run_child(role, ...) child_expect_success(#role, (const char *const[]){__VA_ARGS__, NULL})

/* Whether the function aborts, in a forked child that prints nothing and leaves no core file. */
bool child_aborts(void (*run)(void));

/* For roles, where cmocka is not running. */
#define child_require(condition) ((condition) ? (void)0 : child_fail(#condition, __LINE__))
_Noreturn void child_fail(const char *condition, int line);

size_t count_occurrences(const char *text, const char *part);

#endif
