/*
 * A scenario is a list of steps, and runs in a fresh process for each fault. Faults strike only
 * inside a step. One that fails must give a status that fits the fault, and have changed nothing;
 * it is then repeated with no fault. Either way it must leave what it does in a run with no fault.
 */
#ifndef FAULTS_STEPS_H
#define FAULTS_STEPS_H

#include "injection.h"
#include "state.h"

#include <devmem/queue.h>

/* A loop, whose body runs between a failure and the repeat. The call writes `buffer` at `place`. */
#define ATTEMPT_FOR(expected, buffer, place, call)                                                 \
    for (step_begin(#call, expected, (struct destination){buffer, place}); step_failed(call);)
#define ATTEMPT(buffer, place, call) ATTEMPT_FOR(DEVMEM_OK, buffer, place, call)

#define EXPECT(expected, call)                                                                     \
    ATTEMPT_FOR(expected, NULL, HOST, call)                                                        \
    {                                                                                              \
    }
#define WRITE(buffer, place, call)                                                                 \
    ATTEMPT(buffer, place, call)                                                                   \
    {                                                                                              \
    }
#define TRY(call) WRITE(NULL, HOST, call)

/* The call gives a pointer in `out`, which a failure must set to NULL. */
#define MAKE(out, call)                                                                            \
    ATTEMPT(NULL, HOST, ((out) = (void *)1, call))                                                 \
    {                                                                                              \
        child_require((out) == NULL);                                                              \
    }

/* For calls that give no status: the condition holds, unless they set the last error. */
#define ASK(condition) TRY(step_answer(condition))
#define DO(call) ASK((call, true))

#define DESTROY(buffer) TRY(step_forget(&(buffer), devmem_buffer_destroy(buffer)))

/* In a function that a step calls, this has the call count as made. */
#define PART(call) (step_note(#call), call)

void step_note(const char *text);
void step_begin(const char *text, devmem_status expected, struct destination destination);
bool step_failed(devmem_status status);
devmem_status step_answer(bool holds);
devmem_status step_forget(devmem_buffer **variable, devmem_status status);

/*
 * Waits for a submission, if it was accepted. When the work then fails, all but the step's
 * destination must be as after a success.
 */
devmem_status then_wait(devmem_queue *queue, devmem_status submitted);
void step_accept(void);
bool step_was_accepted(void);

/* A watched host buffer that holds a pattern. */
void make_patterned(devmem_buffer **variable, size_t size, unsigned flags, unsigned seed);

bool is_on_cuda(void);

struct scenario {
    const char *name;
    void (*run)(void);
    bool detects; /* the devices itself; otherwise that is done before its first step */
};

/* ---- Between a run and the sweep, in shared memory ---- */

enum {
    STEPS_MAX = 128
};

struct record {
    struct tally tally;
    size_t steps; /* begun */
    const char *texts[STEPS_MAX];
    atomic_size_t call_count;
    const char *calls[STEPS_MAX]; /* the same, and those of PART() */
    struct state states[STEPS_MAX];
    struct remains remains;
};

/* Plays the scenario in this process. `without_fault` is NULL in the run that makes it. */
void play(const struct scenario *scenario, struct fault fault, const struct record *without_fault,
          struct record *out);

/* A program's main. `functions` has the names, between spaces, that steps must call. */
int sweep(int argc, char **argv, const struct scenario *scenarios, size_t count,
          const char *functions);

#endif
