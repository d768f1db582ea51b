/*
 * Keeping the program's other threads from seeing a device's `declare target` variables, which
 * stand in the host's place during a kernel. Each thread is sent a signal, and waits in its
 * handler.
 */
#include "base/compiler.h"
#include "base/output.h"
#include "plugin/emulator/plugin.h"
#include "plugin/emulator/variables.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <omp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    PAUSE_SIGNAL = SIGURG, /* few programs use it, and debuggers pass it on in silence */
    MOST_TRIES = 20,
    ANSWER_SECONDS = 1,
    STALL_SECONDS = 2,
    STALL_BUSY_NANOSECONDS = 20000000,
};

void GOMP_atomic_start(void);
void GOMP_atomic_end(void);

enum answer {
    NO_ANSWER,
    IS_PAUSED,
    WAS_PAUSED,
    ASK_AGAIN
};

static atomic_int pause_number; /* odd during a pause */
static atomic_int asked_thread;
static atomic_int answer;
static atomic_int paused_count;
static atomic_bool is_last_try, has_let_one_run;
static DM_THREAD_LOCAL int paused_for; /* the last pause that this thread joined */
static struct sigaction programs_action;
static struct dm_extent libc, loader;

/* False if the time ran out. */
static bool sleep_while(atomic_int *word, int value, time_t seconds)
{
    while (*word == value) {
        if (syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, &(struct timespec){seconds, 0}) !=
                0 &&
            errno == ETIMEDOUT) {
            return false;
        }
    }
    return true;
}

static void wake(atomic_int *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

/* Inside libc a thread may hold a lock that the kernel needs, unless it is only waiting there. */
static bool can_pause_at(const ucontext_t *context)
{
#ifdef __x86_64__
    const unsigned char *code = (const void *)context->uc_mcontext.gregs[REG_RIP];
    const greg_t call = context->uc_mcontext.gregs[REG_RAX];
    if (dm_extent_holds(libc, code) || dm_extent_holds(loader, code)) {
        const bool is_at_call = code[0] == 0x0F && code[1] == 0x05;
        const bool may_hold_lock = call == SYS_mmap || call == SYS_munmap || call == SYS_mprotect ||
                                   call == SYS_madvise || call == SYS_brk || call == SYS_write;
        return call == -EINTR || (is_at_call && !may_hold_lock);
    }
#else
    (void)context;
#endif
    return true;
}

static long long busy_nanoseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* If the whole process is stalled, the kernel may be waiting for a lock that this thread has. */
static void wait_out(int number)
{
    for (long long before = busy_nanoseconds();
         !sleep_while(&pause_number, number, STALL_SECONDS);) {
        const long long now = busy_nanoseconds();
        if (now - before < STALL_BUSY_NANOSECONDS) {
            has_let_one_run = true;
            return;
        }
        before = now;
    }
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
    const int saved = errno;
    const int number = pause_number;
    if (info->si_code == SI_TKILL && number % 2 == 1 && asked_thread == gettid()) {
        const int reply = paused_for == number                   ? WAS_PAUSED
                          : is_last_try || can_pause_at(context) ? IS_PAUSED
                                                                 : ASK_AGAIN;
        paused_count += reply == IS_PAUSED;
        answer = reply;
        wake(&answer);
        if (reply == IS_PAUSED) {
            paused_for = number;
            wait_out(number);
            paused_count--;
            wake(&paused_count);
        }
    } else if (programs_action.sa_handler != SIG_DFL && programs_action.sa_handler != SIG_IGN) {
        programs_action.sa_sigaction(signal, info, context);
    }
    errno = saved;
}

/*
 * devmem's own threads use variables only through copies, which wait for the kernel. A thread that
 * has the signal blocked cannot be paused.
 */
static bool is_to_be_asked(int folder, const char *thread)
{
    char text[4096];
    snprintf(text, sizeof text, "%s/status", thread);
    const int file = openat(folder, text, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return false;
    }
    const ssize_t length = read(file, text, sizeof text - 1);
    close(file);
    text[length > 0 ? length : 0] = '\0';
    const char *blocked = strstr(text, "SigBlk:");
    return blocked && !strstr(text, "Name:\tdevmem ") && !strstr(text, "Name:\tdevmem-dev:") &&
           !strstr(text, "State:\tZ") &&
           !(strtoull(blocked + strlen("SigBlk:"), NULL, 16) >> (PAUSE_SIGNAL - 1) & 1);
}

static bool ask(pid_t thread)
{
    asked_thread = thread;
    answer = ASK_AGAIN;
    for (int tries = 0; answer == ASK_AGAIN && tries < MOST_TRIES; tries++) {
        is_last_try = tries == MOST_TRIES - 1;
        answer = NO_ANSWER;
        if (tgkill(getpid(), thread, PAUSE_SIGNAL) == 0) {
            sleep_while(&answer, NO_ANSWER, ANSWER_SECONDS);
        }
        if (answer == ASK_AGAIN) {
            nanosleep(&(struct timespec){0, 10000}, NULL);
        }
    }
    asked_thread = 0;
    return answer == IS_PAUSED;
}

bool dm_may_have_other_threads(void)
{
    static atomic_int launchers;
    static DM_THREAD_LOCAL bool has_launched;
    launchers += !has_launched;
    has_launched = true;
    return launchers > 1 || dm_program_starts_threads || omp_in_parallel();
}

static void take_signal(void)
{
    struct sigaction ours = {.sa_flags = SA_SIGINFO | SA_RESTART | SA_NODEFER};
    ours.sa_sigaction = on_signal;
    struct sigaction old;
    if (sigaction(PAUSE_SIGNAL, &ours, &old) == 0 && old.sa_sigaction != on_signal) {
        programs_action = old;
        libc = dm_extent_named("libc.so");
        loader = dm_extent_named("ld-linux");
    }
}

void dm_pause_other_threads(void)
{
    DIR *threads = dm_may_have_other_threads() ? opendir("/proc/self/task") : NULL;
    if (!threads) {
        return;
    }
    take_signal();
    GOMP_atomic_start(); /* so that none is paused with the lock that a reduction needs */
    pause_number++;
    /* A thread may have started another before it paused. */
    for (bool has_paused_one = true; has_paused_one; rewinddir(threads)) {
        has_paused_one = false;
        for (const struct dirent *entry = NULL; (entry = readdir(threads));) {
            const pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
            if (thread > 0 && thread != gettid() && is_to_be_asked(dirfd(threads), entry->d_name)) {
                has_paused_one |= ask(thread);
            }
        }
    }
    GOMP_atomic_end();
    closedir(threads);
}

/* It waits for them to go on, since one pause after another would otherwise pile up on their
 * stacks. */
void dm_resume_other_threads(void)
{
    if (pause_number % 2 == 1) {
        pause_number++;
        wake(&pause_number);
    }
    for (int count = 0;
         (count = paused_count) > 0 && sleep_while(&paused_count, count, ANSWER_SECONDS);) {
    }
    static bool has_said;
    if (has_let_one_run && !has_said) {
        has_said = true;
        dm_print("devmem: warning: a kernel stood still, perhaps for a `critical` region of the "
                 "host's, so other threads were let run, and may have seen the device's `declare "
                 "target` variables; `devmem run --check` keeps them apart\n");
    }
}
