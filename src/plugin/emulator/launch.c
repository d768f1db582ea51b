/*
 * Running a kernel. Each gets a new thread, which to libgomp is a new initial thread: it is in no
 * team, so its loops are not shared with the caller's, and it has fresh control variables, so a
 * `thread_limit` on one kernel reaches neither the host nor the next kernel.
 */
#include "base/output.h"
#include "plugin/emulator/check.h"
#include "plugin/emulator/trace.h"
#include "plugin/launch_arguments.h"

#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>

/* libgomp's only entry point that sets this thread's limit and nothing else. */
void GOMP_teams(unsigned teams, unsigned thread_limit);

struct launch {
    void (*kernel)(void *);
    void *variables;
    intptr_t thread_limit;
    int device;
};

static void *run_kernel(void *argument)
{
    const struct launch *launch = argument;
    dm_become_kernel(launch->device);
    if (dm_checking) { /* the caller may have blocked it */
        sigset_t faults;
        sigemptyset(&faults);
        sigaddset(&faults, SIGSEGV);
        pthread_sigmask(SIG_UNBLOCK, &faults, NULL);
    }
    if (launch->thread_limit > 0) {
        GOMP_teams(1, (unsigned)launch->thread_limit);
    }
    launch->kernel(launch->variables);
    return NULL;
}

static void launch_kernel(int device, void *kernel, void *variables, void **arguments)
{
    struct launch launch = {.device = device,
                            .variables = variables,
                            .thread_limit = dm_launch_argument(arguments, DM_THREAD_LIMIT)};
    memcpy(&launch.kernel, &kernel, sizeof kernel);
    const uint64_t start = dm_emulator_trace_begin();
    pthread_t thread;
    const int error = pthread_create(&thread, NULL, run_kernel, &launch);
    if (error == 0) {
        pthread_join(thread, NULL);
        dm_emulator_trace_kernel(start, device, kernel);
        return;
    }
    /* A launch has no way to fail, and skipping the kernel would be worse. */
    dm_print("devmem: warning: emulated device %d cannot start a thread (%s); the kernel runs on "
             "its caller's, and is wrong if that is inside a parallel region\n",
             device, strerror(error));
    launch.kernel(variables);
    dm_emulator_trace_kernel(start, device, kernel);
}

void GOMP_OFFLOAD_run(int device, void *kernel, void *variables, void **arguments)
{
    if (dm_checking) {
        dm_check_kernel_begin(kernel);
    }
    launch_kernel(device, kernel, variables, arguments);
    if (dm_checking) {
        dm_check_kernel_end();
    }
}
