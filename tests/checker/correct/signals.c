/*
 * Programs with SIGSEGV handlers of their own. Each case runs in a child, which is forked before
 * any device is used, and the parent judges how it ended.
 */
#include "../cases.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* NOLINTBEGIN: the code is written as applications write it */
enum {
    N = 1024,
    PAGE = 4096,
    OVERFLOW_STATUS = 42
};

/* The handler's calls, in memory that the child shares with the parent. */
static volatile int *calls;
static char *guarded;
static struct sigaction previous;
static sigjmp_buf recovery;

static void kernel(void)
{
    double *u = filled(N, 1);
#pragma omp target teams distribute parallel for map(tofrom : u[:N])
    for (int i = 0; i < N; i++) {
        u[i] += 1;
    }
    if (!check_and_free(u, N, 2 * N)) {
        exit(1);
    }
}

static void install(void (*handler)(int, siginfo_t *, void *), unsigned flags)
{
    const struct sigaction action = {.sa_sigaction = handler,
                                     .sa_flags = (int)(SA_SIGINFO | flags)};
    sigaction(SIGSEGV, &action, &previous);
}

static void touch_guarded(void)
{
    *(volatile char *)guarded = 1;
}

/* Gives the wait status of a child that runs `body`. */
static int in_child(void (*body)(void))
{
    calls = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    guarded = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        alarm(30);
        body();
        exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    printf("the handler ran %d times, and the wait status is %#x\n", *calls, (unsigned)status);
    return status;
}

static bool crashed(int status)
{
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV;
}

static void log_and_chain(int number, siginfo_t *info, void *context)
{
    ++*calls;
    if (previous.sa_flags & SA_SIGINFO) {
        previous.sa_sigaction(number, info, context);
    } else if (previous.sa_handler != SIG_DFL && previous.sa_handler != SIG_IGN) {
        previous.sa_handler(number);
    } else {
        signal(number, SIG_DFL);
    }
}

static void chained_body(void)
{
    kernel();
    install(log_and_chain, 0);
    kernel();
    touch_guarded();
}

/* case chained: correct */
/* A crash reporter is installed after a kernel has run, and passes the signal on. */
static bool chained(void)
{
    return crashed(in_child(chained_body)) && *calls == 1;
}

static void log_only(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
    ++*calls;
}

static void one_shot_body(void)
{
    install(log_only, SA_RESETHAND);
    kernel();
    kernel();
    touch_guarded();
}

/* case one_shot: correct */
/* A handler with SA_RESETHAND returns, and the repeated fault ends the process. */
static bool one_shot(void)
{
    return crashed(in_child(one_shot_body)) && *calls == 1;
}

static void report_overflow(int number, siginfo_t *info, void *context)
{
    log_only(number, info, context);
    _exit(OVERFLOW_STATUS);
}

static int recurse(volatile int depth)
{
    volatile char frame[512];
    frame[0] = 1;
    return depth < 0 ? 0 : recurse(depth + 1) + frame[0];
}

static void other_stack_body(void)
{
    static char stack[1 << 16];
    struct rlimit limit;
    getrlimit(RLIMIT_STACK, &limit);
    if (limit.rlim_cur > 8 << 20) {
        limit.rlim_cur = 8 << 20;
        setrlimit(RLIMIT_STACK, &limit);
    }
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    install(report_overflow, SA_ONSTACK);
    kernel();
    recurse(0);
}

/* case other_stack: correct */
/* A handler on a stack of its own reports that the main stack has overflowed. */
static bool other_stack(void)
{
    const int status = in_child(other_stack_body);
    return WIFEXITED(status) && WEXITSTATUS(status) == OVERFLOW_STATUS && *calls == 1;
}

static void unprotect(int number, siginfo_t *info, void *context)
{
    log_only(number, info, context);
    if (info->si_addr != guarded) {
        _exit(3);
    }
    mprotect(guarded, PAGE, PROT_READ | PROT_WRITE);
}

static void lazy_page_body(void)
{
    install(unprotect, 0);
    for (int round = 0; round < 3; round++) {
        kernel();
        touch_guarded();
        mprotect(guarded, PAGE, PROT_NONE);
    }
    kernel();
}

/* case lazy_page: correct */
/* A handler opens a page on demand, between kernels, and the program goes on. */
static bool lazy_page(void)
{
    return in_child(lazy_page_body) == 0 && *calls == 3;
}

static void jump_back(int number)
{
    ++*calls;
    siglongjmp(recovery, number);
}

static void probe_body(void)
{
    kernel();
    void (*const before)(int) = signal(SIGSEGV, jump_back);
    kernel();
    if (!sigsetjmp(recovery, 1)) {
        touch_guarded();
    }
    if (signal(SIGSEGV, before) != jump_back) {
        exit(4);
    }
    kernel();
}

/* case probe: correct */
/* The program tests an address with signal and siglongjmp, and puts the old handler back. */
static bool probe(void)
{
    return in_child(probe_body) == 0 && *calls == 1;
}

static void ignored_body(void)
{
    signal(SIGSEGV, SIG_IGN);
    kernel();
    raise(SIGSEGV);
    kernel();
}

/* case ignored: correct */
/* A SIGSEGV that is sent, and is no fault, can be ignored. */
static bool ignored(void)
{
    return in_child(ignored_body) == 0;
}

static void sent_body(void)
{
    kernel();
    raise(SIGSEGV);
}

/* case sent: correct */
/* With no handler it ends the process, although there is no fault to repeat. */
static bool sent(void)
{
    return crashed(in_child(sent_body));
}

static void count_if_blocked(int number, siginfo_t *info, void *context)
{
    (void)info, (void)context;
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    *calls += sigismember(&blocked, number);
}

static void flags_body(void)
{
    static const unsigned flags[] = {SA_NODEFER, 0, SA_RESETHAND};
    for (size_t index = 0; index < COUNT(flags); index++) {
        install(count_if_blocked, flags[index]);
        kernel();
        raise(SIGSEGV);
    }
    struct sigaction last;
    sigaction(SIGSEGV, NULL, &last);
    exit(last.sa_handler != SIG_DFL);
}

/* case flags: correct */
/* The signal is blocked in the handler unless it has SA_NODEFER, and SA_RESETHAND removes it. */
static bool flags(void)
{
    return in_child(flags_body) == 0 && *calls == 2;
}

#define ADDER(amount)                                                                              \
    static void add_##amount(int number)                                                           \
    {                                                                                              \
        (void)number;                                                                              \
        *calls += amount;                                                                          \
    }
ADDER(1)
ADDER(2)
ADDER(4)
ADDER(8)
ADDER(16)
ADDER(32)
ADDER(64)
ADDER(128)
ADDER(256)
ADDER(512)

static void many_handlers_body(void)
{
    static void (*const adders[])(int) = {add_1,  add_2,  add_4,   add_8,   add_16,
                                          add_32, add_64, add_128, add_256, add_512};
    for (size_t index = 0; index < COUNT(adders); index++) {
        sigaction(SIGSEGV, &(struct sigaction){.sa_handler = adders[index]}, NULL);
        kernel();
        raise(SIGSEGV);
    }
}

/* case many_handlers: correct */
/* One handler follows another, and there are more than the checker has places for. */
static bool many_handlers(void)
{
    return in_child(many_handlers_body) == 0 && *calls == 1023;
}

int main(int argc, char **argv)
{
    static const struct correct cases[] = {
        CASE(chained), CASE(one_shot), CASE(other_stack), CASE(lazy_page),     CASE(probe),
        CASE(ignored), CASE(sent),     CASE(flags),       CASE(many_handlers),
    };
    return run_correct(argc, argv, cases, COUNT(cases));
}
/* NOLINTEND */
