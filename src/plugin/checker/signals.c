/*
 * A program that installs a handler is given the checker's as the old one, and may call it or put
 * it back. So the checker has several handlers, each of which remembers what it took the place of.
 */
#include "plugin/checker/signals.h"

#include "base/compiler.h"
#include "plugin/checker/findings.h"
#include "plugin/checker/verdicts.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <sys/mman.h>

enum {
    HANDLERS = 8
};

static struct sigaction replaced[HANDLERS];
static DM_THREAD_LOCAL sigjmp_buf *volatile escape;
static DM_THREAD_LOCAL volatile bool is_handling;

bool dm_try(void (*work)(void *), void *argument)
{
    sigjmp_buf here;
    if (sigsetjmp(here, 0)) {
        escape = NULL;
        return false;
    }
    escape = &here;
    work(argument);
    escape = NULL;
    return true;
}

/* The block is opened, so that the program can go on and show its other mistakes. */
static bool resolve_host_fault(const struct dm_fault *fault)
{
    struct dm_checked *block = dm_block_near(fault->address);
    if (!block) {
        return false;
    }
    const void *code = dm_owner_of(fault->code) == DM_PROGRAM_CODE ? fault->code : dm_call_site();
    const bool is_managed = block->kind == DM_UNIFIED;
    const enum dm_kind kind = !is_managed      ? DM_HOST_ACCESS
                              : block->is_live ? DM_OUT_OF_BOUNDS
                                               : DM_USE_AFTER_UNMAP;
    if (dm_is_new(kind, code, NULL)) {
        struct dm_finding finding = {.kind = kind};
        dm_say(&finding, "host code at ");
        dm_say_place(&finding, "the access", code);
        dm_say(&finding, " %s byte %td of ", fault->writes ? "writes" : "reads",
               fault->address - block->start);
        dm_say_block(&finding, block);
        dm_say(&finding, "%s",
               !is_managed
                   ? ", through a device pointer; use it only in a kernel, or copy the bytes "
                     "to the host"
               : block->is_live ? ", which is outside it; correct the index or the size"
                                : ", whose buffer has ended; destroy it later");
        dm_send(&finding);
    }
    const size_t bytes = (size_t)(block->pages_end - block->pages);
    block->is_open_to_host |= block->is_live;
    return block->is_live && (size_t)(fault->address - block->pages) < bytes &&
           mprotect(block->pages, bytes, PROT_READ | PROT_WRITE) == 0;
}

static bool resolve(const siginfo_t *info, void *context)
{
    const bool is_kernel = dm_kernel_device() >= 0;
    if (!is_kernel && !dm_arena_holds(info->si_addr)) {
        return false;
    }
    const struct dm_fault fault = dm_decode_fault(info, context);
    if (!is_kernel) {
        return resolve_host_fault(&fault);
    }
    if (dm_resolve_kernel_fault(&fault)) {
        return true;
    }
    dm_judge_sightings();
    return false;
}

/* Does what the system would have done. */
static void pass_on(struct sigaction *action, int number, siginfo_t *info, void *context)
{
    const struct sigaction was = *action;
    const bool was_sent = info->si_code <= 0;
    if (was.sa_handler == SIG_DFL || (was.sa_handler == SIG_IGN && !was_sent)) {
        signal(number, SIG_DFL);
        if (was_sent) { /* returning would not repeat it */
            raise(number);
        }
    }
    if (was.sa_handler == SIG_DFL || was.sa_handler == SIG_IGN) {
        return;
    }
    if ((unsigned)was.sa_flags & SA_RESETHAND) {
        action->sa_handler = SIG_DFL;
    }
    sigset_t blocked = was.sa_mask;
    if (!(was.sa_flags & SA_NODEFER)) {
        sigaddset(&blocked, number);
    }
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    if (was.sa_flags & SA_SIGINFO) {
        was.sa_sigaction(number, info, context);
    } else {
        was.sa_handler(number);
    }
}

/* A fault in this handler's own work is the program's to die by. */
static void handle(size_t handler, int number, siginfo_t *info, void *context)
{
    /* A handler that chains may know only the form with one argument. */
    struct sigaction current;
    DM_NEXT(sigaction)(number, NULL, &current);
    const bool is_fault = (current.sa_flags & SA_SIGINFO) && info && info->si_code > 0;
    if (escape && is_fault) {
        pthread_sigmask(SIG_SETMASK, &((ucontext_t *)context)->uc_sigmask, NULL);
        siglongjmp(*escape, 1);
    }
    const int saved = errno;
    bool is_resolved = false;
    if (is_fault && !is_handling) {
        is_handling = true;
        is_resolved = resolve(info, context);
        is_handling = false;
    }
    errno = saved;
    if (!is_resolved) {
        siginfo_t unknown = {.si_signo = number};
        pass_on(&replaced[handler], number,
                (current.sa_flags & SA_SIGINFO) && info ? info : &unknown, context);
    }
}

#define HANDLER(index)                                                                             \
    static void handler_##index(int number, siginfo_t *info, void *context)                        \
    {                                                                                              \
        handle(index, number, info, context);                                                      \
    }

HANDLER(0)
HANDLER(1)
HANDLER(2)
HANDLER(3)
HANDLER(4)
HANDLER(5)
HANDLER(6)
HANDLER(7)

static void (*const handlers[HANDLERS])(int, siginfo_t *, void *) = {
    handler_0, handler_1, handler_2, handler_3, handler_4, handler_5, handler_6, handler_7};

static size_t choose_handler(const struct sigaction *current)
{
    static size_t used;
    size_t index = 0;
    while (index < used && replaced[index].sa_handler != current->sa_handler) {
        index++;
    }
    used += index == used && used < HANDLERS;
    return index < HANDLERS ? index : HANDLERS - 1;
}

void dm_signals_take(void)
{
    static atomic_flag is_busy = ATOMIC_FLAG_INIT;
    struct sigaction current;
    if (atomic_flag_test_and_set(&is_busy)) {
        return;
    }
    DM_NEXT(sigaction)(SIGSEGV, NULL, &current);
    size_t index = 0;
    while (index < HANDLERS && current.sa_sigaction != handlers[index]) {
        index++;
    }
    /* signal() puts an old handler back without its flags. */
    if (index == HANDLERS || !(current.sa_flags & SA_SIGINFO)) {
        if (index == HANDLERS) {
            index = choose_handler(&current);
            replaced[index] = current;
        }
        struct sigaction ours = {.sa_flags = SA_SIGINFO | SA_NODEFER |
                                             (replaced[index].sa_flags & SA_ONSTACK)};
        ours.sa_sigaction = handlers[index];
        sigaction(SIGSEGV, &ours, NULL);
    }
    atomic_flag_clear(&is_busy);
}

/*
 * Where the emulator is preloaded, a program that asks for the old handler is told of its own. The
 * handler that it installs is the system's until the next copy or kernel.
 */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    const int result = DM_NEXT(sigaction)(number, action, old);
    for (size_t index = 0; result == 0 && number == SIGSEGV && old && index < HANDLERS; index++) {
        if (old->sa_sigaction == handlers[index]) {
            *old = replaced[index];
        }
    }
    return result;
}

sighandler_t signal(int number, sighandler_t handler)
{
    const struct sigaction old = {.sa_handler = DM_NEXT(signal)(number, handler)};
    for (size_t index = 0; number == SIGSEGV && index < HANDLERS; index++) {
        if (old.sa_sigaction == handlers[index]) {
            return replaced[index].sa_handler;
        }
    }
    return old.sa_handler;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
