/* Judging statuses, and telling the story of a mismatch. */
#include "model.h"

#include <stdio.h>
#include <unistd.h>

enum {
    STORY_LINES = 40,
    LINE_SIZE = 400
};

static atomic_uint reached[OPERATIONS_MAX];
static _Thread_local size_t current;
static _Thread_local unsigned faults, hazards;
static _Thread_local char story[STORY_LINES][LINE_SIZE];

void begin_operation(size_t index, const char *name)
{
    current = index;
    faults = hazards = 0;
    my.step++;
    story[my.step % STORY_LINES][0] = '\0';
    note("%zu %s:", my.step, name);
}

unsigned statuses_reached(size_t index)
{
    return reached[index];
}

void note(const char *format, ...)
{
    char *line = story[my.step % STORY_LINES];
    const size_t used = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + used, LINE_SIZE - used, format, arguments);
    va_end(arguments);
}

void mismatch(const char *what, const char *file, int line)
{
    flockfile(stderr);
    for (size_t age = 1; age <= STORY_LINES; age++) {
        fprintf(stderr, "%s\n", story[(my.step + age) % STORY_LINES]);
    }
    fprintf(stderr, "%s:%d: mismatch: %s\nlast error: %s\n", file, line, what, devmem_last_error());
    _exit(EXIT_FAILURE);
}

void fault(bool applies, unsigned statuses)
{
    faults |= applies ? statuses : 0;
}

void fault_of(const struct view *view, bool applies, unsigned statuses)
{
    fault(view->body->live && applies, statuses);
}

void hazard(bool applies, unsigned statuses)
{
    hazards |= applies ? statuses : 0;
}

bool is_faulty(void)
{
    return faults != 0;
}

bool judge_at(devmem_status status, const char *file, int line)
{
    const unsigned allowed = (faults ? faults : SUCCEEDS) | hazards;
    const unsigned outcome = 1U << status;
    faults = hazards = 0;
    my.ran_short |= status == DEVMEM_ERR_DEVICE_MEMORY;
    note(" -> %s", devmem_status_name(status));
    if (!(allowed & outcome)) {
        note(", and not");
        for (devmem_status other = DEVMEM_OK; allowed >> other; other++) {
            if (allowed >> other & 1) {
                note(" %s", devmem_status_name(other));
            }
        }
        mismatch("the status", file, line);
    }
    if (devmem_last_status() != status || (status == DEVMEM_OK) != !*devmem_last_error()) {
        mismatch("the last error does not go with the status", file, line);
    }
    if (!(atomic_load_explicit(&reached[current], memory_order_relaxed) & outcome)) {
        atomic_fetch_or_explicit(&reached[current], outcome, memory_order_relaxed);
    }
    return status == DEVMEM_OK;
}
