/*
 * Running a kernel. Each gets a new thread, which to libgomp is a new initial thread: it is in no
 * team, so its loops are not shared with the caller's, and it has fresh control variables, so a
 * `thread_limit` on one kernel reaches neither the host nor the next kernel.
 */
#include "base/output.h"
#include "plugin/checker/checker.h"
#include "plugin/emulator/trace.h"
#include "plugin/emulator/variables.h"
#include "plugin/launch_arguments.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

/* libgomp's only entry point that sets this thread's limit and nothing else. */
void GOMP_teams(unsigned teams, unsigned thread_limit);

enum {
    MOST_ARGUMENTS = 512,
    UNLIMITED_STACK =
        32 << 20, /* glibc would give a thread 2 MiB, which is less than the usual limit */
};

static void *run_thread(void *argument)
{
    const struct dm_launch *launch = argument;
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
    launch->kernel(launch->arguments);
    return NULL;
}

static pthread_attr_t attributes;

static void choose_stack(void)
{
    struct rlimit limit;
    pthread_attr_init(&attributes);
    if (getrlimit(RLIMIT_STACK, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY) {
        pthread_attr_setstacksize(&attributes, UNLIMITED_STACK);
    }
}

void dm_run_kernel(const struct dm_launch *launch)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_stack);
    pthread_t thread;
    const int error = pthread_create(&thread, &attributes, run_thread, (void *)launch);
    if (error == 0) {
        pthread_join(thread, NULL);
        return;
    }
    /* A launch has no way to fail, and skipping the kernel would be worse. */
    dm_print("devmem: warning: emulated device %d cannot start a thread (%s); the kernel runs on "
             "its caller's, and is wrong if that is inside a parallel region\n",
             launch->device, strerror(error));
    launch->kernel(launch->arguments);
}

void dm_run_kernel_with_variables(const struct dm_launch *launch)
{
    if (launch->binding_count == 0) {
        dm_run_kernel(launch);
        return;
    }
    dm_variables_lock();
    dm_pause_other_threads();
    void *saved = dm_swap_in(launch->bindings, launch->binding_count);
    if (!saved) {
        dm_print("devmem: error: the host is out of memory, so a kernel uses the host's `declare "
                 "target` variables\n");
    }
    dm_run_kernel(launch);
    dm_swap_out(launch->bindings, launch->binding_count, saved);
    dm_resume_other_threads();
    dm_variables_unlock();
}

/*
 * A kernel reaches a link variable by name, which is the host's address, and through its arguments.
 * This makes those agree. The arguments are pointers, which libgomp's allocation begins with; it
 * may go on with mapped data, which the first pointer into it marks the start of.
 */
static void point_arguments_at_links(const struct dm_launch *launch)
{
    unsigned char *arguments = launch->arguments;
    size_t bytes = 0;
    for (const struct dm_binding *binding = launch->bindings;
         binding < launch->bindings + launch->binding_count; binding++) {
        if (!binding->is_link || !binding->address) {
            continue;
        }
        bytes = bytes ? bytes : dm_allocated_from(arguments);
        unsigned char **words = (void *)(dm_checking ? dm_check_reach(arguments) : arguments);
        for (size_t index = 0; index < bytes / sizeof *words && index < MOST_ARGUMENTS; index++) {
            const size_t into_own = (uintptr_t)words[index] - (uintptr_t)arguments;
            const size_t into_link = (uintptr_t)words[index] - (uintptr_t)binding->address;
            bytes = into_own < bytes ? into_own : bytes;
            if (into_link < binding->bytes) {
                words[index] = binding->host + into_link;
            }
        }
    }
}

void GOMP_OFFLOAD_run(int device, void *kernel, void *arguments, void **clauses)
{
    struct dm_launch launch = {.device = device,
                               .arguments = arguments,
                               .thread_limit = dm_launch_argument(clauses, DM_THREAD_LIMIT)};
    memcpy(&launch.kernel, &kernel, sizeof kernel);
    dm_objects_scan_for_kernel(kernel);
    dm_kernel_has_run();
    launch.bindings = dm_variables_bind(device, &launch.binding_count);
    point_arguments_at_links(&launch);
    const uint64_t start = dm_emulator_trace_begin();
    if (dm_checking) {
        dm_check_launch(&launch);
    } else {
        dm_run_kernel_with_variables(&launch);
    }
    dm_emulator_trace_kernel(start, device, kernel);
    free(launch.bindings);
}
