#include "steps.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static const struct record *model;
static struct record *record;
static bool detects; /* where a failed trial of the fast path is only a warning */

static struct {
    devmem_status expected;
    struct destination destination;
    struct state before;
    bool is_repeat, was_accepted;
} step;

void step_note(const char *text)
{
    const size_t index = record->call_count++;
    child_require(index < STEPS_MAX);
    record->calls[index] = text;
}

void step_begin(const char *text, devmem_status expected, struct destination destination)
{
    step_note(text);
    child_require(record->steps < STEPS_MAX);
    child_require(!model || model->texts[record->steps] == text);
    record->texts[record->steps++] = text;
    step.expected = expected;
    step.destination = destination;
    step.before = state_now();
    step.is_repeat = step.was_accepted = false;
    devmem_clear_error();
    injection_arm();
}

static bool is_explained(devmem_status status, unsigned failed)
{
    const unsigned driver = SOURCE(DRIVER_CALL);
    switch (status) {
    case DEVMEM_ERR_HOST_MEMORY:
        return failed & (SOURCE(HOST_MEMORY) | SOURCE(THREAD_START));
    case DEVMEM_ERR_DEVICE_MEMORY:
        return failed & (SOURCE(DEVICE_MEMORY) | SOURCE(GOMP_ALLOCATION));
    case DEVMEM_ERR_DEVICE:
        return failed &
               (driver | SOURCE(RUNTIME_CALL) | SOURCE(GOMP_UPLOAD) | SOURCE(GOMP_DOWNLOAD));
    case DEVMEM_ERR_OVERLAP: /* the runtime's only reason to refuse an association */
        return failed & SOURCE(RUNTIME_CALL);
    default:
        return false;
    }
}

bool step_failed(devmem_status status)
{
    const unsigned failed = injection_disarm();
    const struct destination nothing = {NULL, HOST};
    const size_t index = record->steps - 1;
    if (status != step.expected && (step.is_repeat || !is_explained(status, failed))) {
        fprintf(stderr, "%s gave %s: %s\n", step.is_repeat ? "the repeat" : "it",
                devmem_status_name(status), devmem_last_error());
        _exit(EXIT_FAILURE);
    }
    child_require(devmem_last_status() == status);
    child_require((*devmem_last_error() == '\0') == (status == DEVMEM_OK));
    const bool has_missed_a_failure = atomic_exchange(&wait_has_failed, false) && !detects;
    if (status == step.expected) {
        child_require(!has_missed_a_failure);
        record->states[index] = state_now();
        if (model) {
            state_require(&model->states[index], &record->states[index], nothing, "afterwards");
        }
        return false;
    }
    if (step.was_accepted) {
        const struct state now = state_now();
        state_require(&model->states[index], &now, step.destination, "after the work failed");
    } else {
        const struct state now = state_now();
        state_require(&step.before, &now, status == DEVMEM_ERR_DEVICE ? step.destination : nothing,
                      "after the failure");
    }
    step.is_repeat = true;
    devmem_clear_error();
    return true;
}

devmem_status step_answer(bool holds)
{
    child_require(holds || devmem_last_status() != DEVMEM_OK);
    return devmem_last_status();
}

devmem_status step_forget(devmem_buffer **variable, devmem_status status)
{
    child_require(status == DEVMEM_OK); /* a destroy needs nothing */
    *variable = NULL;
    return status;
}

devmem_status then_wait(devmem_queue *queue, devmem_status submitted)
{
    child_require(devmem_last_status() == submitted);
    step.was_accepted = submitted == DEVMEM_OK;
    const devmem_status status = step.was_accepted ? devmem_queue_wait(queue) : submitted;
    if (status != DEVMEM_OK) {
        child_require(!step.was_accepted || status == DEVMEM_ERR_DEVICE);
        /* A call that has failed may have queued a part of its work. */
        char text[1024];
        snprintf(text, sizeof text, "%s", devmem_last_error());
        injection_disarm();
        devmem_queue_wait(queue);
        devmem_set_error(status, text);
    }
    return status;
}

void step_accept(void)
{
    step.was_accepted = true;
}

bool step_was_accepted(void)
{
    return step.was_accepted;
}

void make_patterned(devmem_buffer **variable, size_t size, unsigned flags, unsigned seed)
{
    devmem_buffer *buffer = NULL;
    MAKE(buffer, devmem_buffer_create(size, 1, flags, &buffer));
    fill_pattern(devmem_buffer_data(buffer), size, seed);
    *variable = buffer;
    watch(variable);
}

bool is_on_cuda(void)
{
    return !getenv("DEVMEM_EMULATE");
}

static void *run(void *argument)
{
    const struct scenario *scenario = argument;
    for (int device = 0; device < DEVICES && !scenario->detects; device++) {
        child_require(devmem_device_module(device));
    }
    scenario->run();
    return NULL;
}

/* On a thread of its own, whose last error is its first, and goes with it. */
void play(const struct scenario *scenario, struct fault fault, const struct record *without_fault,
          struct record *out)
{
    model = without_fault;
    record = out;
    detects = scenario->detects;
    injection_plan(fault, &out->tally);
    pthread_t thread;
    child_require(!pthread_create(&thread, NULL, run, (void *)scenario));
    child_require(!pthread_join(thread, NULL));
    child_require(record->steps < STEPS_MAX);
    record->texts[record->steps++] = "the check for leaks";
    record->remains = require_no_leak();
    if (model) {
        child_require(record->steps == model->steps);
        child_require(record->remains.host_blocks <= model->remains.host_blocks);
        /* Memory that the driver would not take back is no leak of devmem's. */
        const bool frees_failed = holdings.refused_frees || (fault.sources & SOURCE(GOMP_FREE));
        for (int device = 0; device < DEVICES && !frees_failed; device++) {
            child_require(record->remains.free_memory[device] ==
                          model->remains.free_memory[device]);
        }
    }
}
