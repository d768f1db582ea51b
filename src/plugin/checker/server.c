/* The kernels' process. */
#include "plugin/checker/exact/exact.h"
#include "plugin/checker/findings.h"
#include "plugin/checker/host_heap.h"
#include "plugin/checker/kernel.h"
#include "plugin/checker/process.h"
#include "plugin/checker/signals.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum {
    STACK_BYTES = 256 << 10,
    CONNECTION = 3, /* the descriptor */
};

void GOMP_critical_end(void);
void GOMP_atomic_end(void);

bool dm_is_kernel_process;

static bool was_started_early, can_close_statics;

static void flush_output(void)
{
    if (ftrylockfile(stdout) == 0) {
        fflush_unlocked(stdout);
        funlockfile(stdout);
    }
}

void dm_end_failed_kernel(void)
{
    flush_output();
    _exit(1);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    const int saved = errno;
    if (number == SIGTRAP && dm_finish_step(context)) {
        errno = saved;
        return;
    }
    struct dm_fault fault = dm_decode_fault(info, context);
    if (number == SIGSEGV && info->si_code > 0) {
        if (dm_resolve_kernel_fault(&fault)) {
            errno = saved;
            return;
        }
    } else {
        const void *caller =
            dm_owner_of(fault.code) == DM_PROGRAM_CODE ? fault.code : dm_call_site();
        dm_sightings_lock();
        dm_add_sighting((struct dm_sighting){.kind = DM_SAW_CRASH,
                                             .code = caller,
                                             .address = (const void *)(uintptr_t)number},
                        true);
    }
    dm_end_failed_kernel();
}

/* The program's other handlers at exit are for its own process. */
static void on_exit_call(int status, void *unused)
{
    (void)unused;
    dm_arena.shared->running.exit_status = status;
    dm_arena.shared->running.has_exited = true;
    flush_output();
    _exit(status);
}

/* A fault inside the handler ends the process, and the program's process then says so. */
static void take_signals(void)
{
    static const int faults[] = {SIGSEGV, SIGTRAP, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    struct sigaction action = {.sa_flags = SA_SIGINFO};
    action.sa_sigaction = on_signal;
    sigset_t others;
    sigfillset(&others);
    for (size_t index = 0; index < sizeof faults / sizeof *faults; index++) {
        sigdelset(&others, faults[index]);
        sigaction(faults[index], &action, NULL);
    }
    sigprocmask(SIG_SETMASK, &others, NULL);
}

static void protect_statics(int protection)
{
    for (const struct dm_object *object = dm_objects; object; object = object->next) {
        if (object->is_loaded) {
            mprotect(object->data, (size_t)(object->data_end - object->data), protection);
        }
    }
}

/* Maps the whole pages of a large variable's block in the variable's place, where they can stay. */
static bool map_in_place(struct dm_variable *variable, const struct dm_binding *binding)
{
    unsigned char *start = dm_page_end(binding->host);
    const size_t bytes = (size_t)(dm_page_start(binding->host + binding->bytes) - start);

    if (variable->mapped_in_place != binding->copy &&
        mremap(binding->copy + (start - binding->host), 0, bytes, MREMAP_MAYMOVE | MREMAP_FIXED,
               start) != MAP_FAILED) {
        variable->mapped_in_place = binding->copy;
    }
    return variable->mapped_in_place == binding->copy;
}

/* Gives the bindings whose bytes must be copied. It leaves out variables that were loaded later. */
static size_t select_bindings(const struct dm_launch *launch, struct dm_binding *out)
{
    size_t count = 0;
    for (size_t index = 0; index < launch->binding_count; index++) {
        const struct dm_binding *binding = &launch->bindings[index];
        struct dm_variable *variable = (struct dm_variable *)dm_variable_in(binding->host, 1);
        if (!variable) {
            continue;
        }
        out[count++] = *binding;
        if (!binding->is_link && binding->bytes >= DM_LARGE_VARIABLE &&
            map_in_place(variable, binding)) {
            const size_t tail =
                (size_t)(dm_page_start(binding->host + binding->bytes) - binding->host);
            out[count - 1].bytes = (size_t)(dm_page_end(binding->host) - binding->host);
            out[count++] = (struct dm_binding){.host = binding->host + tail,
                                               .bytes = binding->bytes - tail,
                                               .copy = binding->copy + tail};
        }
    }
    return count;
}

static void run_kernel(void)
{
    const struct dm_running *running = &dm_arena.shared->running;
    struct dm_binding *bindings = calloc(2 * running->launch.binding_count + 1, sizeof *bindings);
    const size_t count = bindings ? select_bindings(&running->launch, bindings) : 0;
    void *saved = dm_swap_in(bindings, count);
    if (!bindings || !saved) {
        _exit(1);
    }
    const bool closes_statics = running->is_careful && can_close_statics;
    if (closes_statics) {
        protect_statics(PROT_NONE);
    }
    dm_run_kernel(&running->launch);
    if (closes_statics) {
        protect_statics(PROT_READ | PROT_WRITE);
    }
    dm_swap_out(bindings, count, saved);
    free(bindings);
    dm_close_touched_blocks();
    flush_output();
}

/* A request brings the program's standard output and error, which it may have redirected. */
static bool receive_request(void)
{
    struct dm_request_message request;
    dm_request_message_prepare(&request);
    if (recvmsg(CONNECTION, &request.header, 0) != 1) {
        return false;
    }
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&request.header);
    int files[2];
    if (rights && rights->cmsg_len == CMSG_LEN(sizeof files)) {
        memcpy(files, CMSG_DATA(rights), sizeof files);
        for (int index = 0; index < 2; index++) {
            if (files[index] != STDOUT_FILENO + index) {
                dup2(files[index], STDOUT_FILENO + index);
                close(files[index]);
            }
        }
    }
    return true;
}

static void *run_kernels(void *unused)
{
    char byte = 0;
    while (write(CONNECTION, &byte, 1) == 1 && receive_request()) {
        run_kernel();
    }
    _exit(0);
    return unused;
}

/* This thread ends the process when the program ends, even if a kernel never would. */
static void watch_connection(void)
{
    dm_isolation_hide_host(was_started_early);
    on_exit(on_exit_call, NULL);
    pthread_t thread;
    struct pollfd connection = {CONNECTION, POLLRDHUP, 0};
    if (pthread_create(&thread, NULL, run_kernels, NULL) == 0) {
        TEMP_FAILURE_RETRY(poll(&connection, 1, -1));
    }
    _exit(0);
}

void dm_serve(int socket, bool is_early)
{
    dm_is_kernel_process = true;
    was_started_early = is_early;
    can_close_statics = dm_heap_is_known(); /* if not, malloc's own variables may be among them */
    dm_heap_record(false);
    dm_set_call_site(NULL);
    dm_exact_enter_kernel_process();
    /* A thread of the program's may have held libgomp's two global locks. */
    GOMP_critical_end();
    GOMP_atomic_end();
    dm_isolation_reserve_addresses();
    prctl(PR_SET_NAME, "devmem kernels");
    take_signals();
    __fpurge(stdout);
    dup2(socket, CONNECTION);
    syscall(SYS_close_range, CONNECTION + 1, ~0U, 0);
    mprotect(dm_arena.start + dm_arena.cell_zone, dm_arena.size - dm_arena.cell_zone, PROT_NONE);
    static ucontext_t on_own_stack;
    getcontext(&on_own_stack);
    on_own_stack.uc_stack = (stack_t){
        mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 0,
        STACK_BYTES};
    if (on_own_stack.uc_stack.ss_sp != MAP_FAILED) {
        makecontext(&on_own_stack, watch_connection, 0);
        setcontext(&on_own_stack);
    }
    _exit(1);
}
