#include "threads.h"

#include "check.h"

#include <stdio.h>
#include <unistd.h>

enum {
    NAP_US = 500,
    SLEEPING_SAMPLES = 10
};

static void *run_thread(void *argument)
{
    struct thread *thread = argument;
    thread->id = gettid();
    thread->run(thread->argument);
    thread->has_returned = true;
    return NULL;
}

void start_thread(struct thread *thread, void (*run)(size_t), size_t argument)
{
    *thread = (struct thread){.run = run, .argument = argument};
    require(pthread_create(&thread->handle, NULL, run_thread, thread) == 0);
}

/* A thread that has ended counts as asleep. */
static bool is_asleep(int id)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/self/task/%d/stat", id);
    FILE *file = fopen(text, "re");
    if (!file) {
        return true;
    }
    const bool is_read = fgets(text, sizeof text, file) != NULL;
    fclose(file);
    return !is_read || strstr(text, ") S ");
}

void wait_until_blocked(const struct thread *thread)
{
    for (int samples = 0; samples < SLEEPING_SAMPLES && !thread->has_returned;) {
        usleep(NAP_US);
        samples += thread->id && is_asleep(thread->id);
    }
}

bool join_thread(const struct thread *thread)
{
    void *result = NULL;
    require(pthread_join(thread->handle, &result) == 0);
    return result == PTHREAD_CANCELED;
}

void wait_until_set(const atomic_bool *flag)
{
    while (!*flag) {
        usleep(NAP_US);
    }
}
