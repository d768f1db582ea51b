/*
 * The tests of what the core promises under threads and faults. Each variant of each case runs in a
 * process of its own, under a watchdog, so a hang fails one test and the others still run. Any of
 * that process's threads may assert.
 *
 * `core NAME/VARIANT` runs one variant, in the environment that ctest gives the whole program.
 */
#ifndef TESTS_CORE_CASES_H
#define TESTS_CORE_CASES_H

#include "fixture.h"

struct core_case {
    const char *name;
    void (*run)(size_t variant);
    size_t variants;
    bool makes_first_call; /* If so, nothing calls devmem before the case does. */
};

#define CASE(function, count)                                                                      \
    {                                                                                              \
        .name = #function, .run = (function), .variants = (count)                                  \
    }

/* Each list is one file's, and ends with a case that has no name. */
extern const struct core_case attached_cases[];
extern const struct core_case callback_cases[];
extern const struct core_case cancellation_cases[];
extern const struct core_case destruction_cases[];
extern const struct core_case eviction_cases[];
extern const struct core_case failed_copy_cases[];
extern const struct core_case find_cases[];
extern const struct core_case room_cases[];
extern const struct core_case timed_wait_cases[];

/* Takes one of `count` choices out of a variant's number, and leaves the rest for later choices. */
size_t choose(size_t *variant, size_t count);

/* Gives the process its full time again. A long case calls it as it makes progress. */
void restart_watchdog(void);

_Noreturn void skip_case(void);

/* Forks a child that makes a few host calls, and checks that it ends well. */
void fork_and_reap(void);

#endif
