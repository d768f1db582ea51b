/* Starting the program of `devmem run`, and waiting for it. */
#include "installation.h"
#include "run.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/*
 * With OMP_PROC_BIND or OMP_PLACES set, libgomp ties this command to one core as it loads, and the
 * program would inherit that. So the cores are noted before any library has started.
 */
static cpu_set_t first_cpus[8];
static bool has_first_cpus;

static void note_first_cpus(void)
{
    has_first_cpus = sched_getaffinity(0, sizeof first_cpus, first_cpus) == 0;
}

__attribute__((section(".preinit_array"),
               used)) static void (*const at_start)(void) = note_first_cpus;

int run_fail(const char *what)
{
    fprintf(stderr, "devmem: error: %s: %s\n", what, strerror(errno));
    return 1;
}

int run_add_to_list(const char *variable, const char *entry)
{
    const char *others = getenv(variable);
    const bool has_others = others && others[0];
    char *list = NULL;
    if (asprintf(&list, "%s%s%s", has_others ? others : "", has_others ? ":" : "", entry) < 0) {
        return run_fail(variable);
    }
    setenv(variable, list, 1);
    free(list);
    return 0;
}

int run_preload(const char *name)
{
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/devmem/%s", installation_library_folder(), name);
    if (access(path, R_OK) != 0) {
        return run_fail(path);
    }
    if (strpbrk(path, ":;")) {
        fprintf(stderr,
                "devmem: error: cannot preload %s: the loader takes no path with a colon or a "
                "semicolon; install devmem elsewhere\n",
                path);
        return 1;
    }
    if (!strchr(path, ' ')) {
        return run_add_to_list("LD_PRELOAD", path);
    }
    /* A space ends a name in LD_PRELOAD, but not a folder in the search path. */
    *strrchr(path, '/') = '\0';
    return run_add_to_list("LD_LIBRARY_PATH", path) || run_add_to_list("LD_PRELOAD", name);
}

int run_share_file(const char *variable)
{
    const int file = memfd_create(variable, MFD_CLOEXEC);
    if (file < 0) {
        run_fail("cannot make a file to hear from the program");
        return -1;
    }
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)getpid(), file);
    setenv(variable, path, 1);
    return file;
}

int run_become(char **command)
{
    if (has_first_cpus) {
        sched_setaffinity(0, sizeof first_cpus, first_cpus);
    }
    execvp(command[0], command);
    const int status = errno == ENOENT ? 127 : 126;
    fprintf(stderr, "devmem: error: cannot run %s: %s\n", command[0], strerror(errno));
    return status;
}

/*
 * What the terminal sends has reached the program too, but for a hang-up of the terminal's leader.
 */
static bool is_to_be_passed_on(const siginfo_t *info)
{
    const bool is_from_another_process = info->si_code <= 0 && info->si_pid != getpid();
    return info->si_signo != SIGCHLD &&
           (is_from_another_process || (info->si_signo == SIGHUP && getsid(0) == getpid()));
}

static int wait_forwarding(pid_t child, const sigset_t *signals, void (*each_second)(void))
{
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        siginfo_t info;
        if (sigtimedwait(signals, &info, each_second ? &(struct timespec){1, 0} : NULL) < 0) {
            if (errno == EAGAIN && each_second) {
                each_second();
            }
        } else if (is_to_be_passed_on(&info)) {
            kill(child, info.si_signo);
        }
    }
    return status;
}

struct run_ending run_supervise(char **command, void (*each_second)(void))
{
    /* Faults are this process's own, and the terminal must be able to stop it with the program. */
    static const int unwatched[] = {SIGSEGV, SIGBUS,  SIGFPE,  SIGILL,  SIGTRAP,
                                    SIGSYS,  SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT};
    sigset_t signals;
    sigset_t before;
    sigfillset(&signals);
    for (size_t i = 0; i < sizeof unwatched / sizeof *unwatched; i++) {
        sigdelset(&signals, unwatched[i]);
    }
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &signals, &before);
    int failure[2]; /* gets a byte if the program cannot be started */
    const pid_t child = pipe2(failure, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0) {
        return (struct run_ending){false, W_EXITCODE(run_fail("cannot start a process"), 0)};
    }
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* the one signal that cannot be passed on */
        sigprocmask(SIG_SETMASK, &before, NULL);
        const int status = run_become(command);
        _exit(write(failure[1], "", 1) == 1 ? status : 1);
    }
    close(failure[1]);
    char byte = 0;
    const bool has_started = read(failure[0], &byte, 1) == 0;
    close(failure[0]);
    return (struct run_ending){has_started, wait_forwarding(child, &signals, each_second)};
}

static int die_by(int number)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); /* the child's core is the useful one */
    signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    raise(number);
    return 128 + number;
}

int run_end_likewise(struct run_ending ending)
{
    return WIFSIGNALED(ending.status) ? die_by(WTERMSIG(ending.status))
                                      : WEXITSTATUS(ending.status);
}
