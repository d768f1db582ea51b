#include "watchdog.h"

#include "check.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

enum {
    PATIENCE_SECONDS = 30,
    LOOKS_A_SECOND = 20
};

static size_t (*measure_progress)(void);
static void (*describe_threads)(void);
static pthread_t watchdog;
static atomic_bool is_stopping;

/* It counts its own looks, so a process that was suspended is not taken to have hung. */
static void *watch(void *unused)
{
    size_t last = 0;
    for (int idle_looks = 0; idle_looks < PATIENCE_SECONDS * LOOKS_A_SECOND; idle_looks++) {
        usleep(1000 * 1000 / LOOKS_A_SECOND);
        if (is_stopping) {
            return unused;
        }
        const size_t now = measure_progress();
        idle_looks = now == last ? idle_looks : 0;
        last = now;
    }
    fprintf(stderr, "hang: nothing has finished for %d seconds\n", PATIENCE_SECONDS);
    describe_threads();
    _exit(EXIT_FAILURE);
}

void watchdog_start(size_t (*progress)(void), void (*describe)(void))
{
    measure_progress = progress;
    describe_threads = describe;
    require(pthread_create(&watchdog, NULL, watch, NULL) == 0);
}

void watchdog_stop(void)
{
    is_stopping = true;
    require(pthread_join(watchdog, NULL) == 0);
}
