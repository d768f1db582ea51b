/* `devmem run`: a program on emulated devices, with the emulator preloaded. */
#include "commands.h"
#include "installation.h"

#include <devmem.h>

#include <dlfcn.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static const char usage[] =
    "usage: devmem run [--devices N] [--memory SIZE] [--check] [--trace FILE] -- PROGRAM [ARG...]\n"
    "Runs a GCC OpenMP program on emulated devices.\n"
    "  --devices N    how many, from 1 to 64 (default: DEVMEM_EMULATE, or 1)\n"
    "  --memory SIZE  the capacity of each, such as 512M\n"
    "  --check        report mapping mistakes, and fail if one is an error\n"
    "  --trace FILE   record a trace, for `devmem report`\n";

static int fail(const char *what)
{
    fprintf(stderr, "devmem: error: %s: %s\n", what, strerror(errno));
    return 1;
}

static bool is_valid(int option, const char *value)
{
    char *end = NULL;
    size_t bytes = 0;
    const char *complaint = NULL;
    if (option == 'd') {
        const long count = strtol(value, &end, 10);
        if (*end || count < 1 || count > DEVMEM_EMULATE_MAX) {
            complaint = "--devices takes a number from 1 to 64";
        }
    } else if (option == 'm' && (devmem_parse_size(value, &bytes) != DEVMEM_OK || bytes < 4096)) {
        complaint = "--memory takes a size of at least 4K, such as 512M";
    } else if (option == 't' && !*value) {
        complaint = "--trace takes a file's name";
    }
    if (complaint) {
        fprintf(stderr, "devmem: error: %s, not \"%s\"\n", complaint, value);
    }
    return !complaint;
}

static int add_to_list(const char *variable, const char *entry)
{
    const char *others = getenv(variable);
    const bool has_others = others && others[0];
    char *list = NULL;
    if (asprintf(&list, "%s%s%s", has_others ? others : "", has_others ? ":" : "", entry) < 0) {
        return fail(variable);
    }
    setenv(variable, list, 1);
    free(list);
    return 0;
}

/* The emulator lies in the folder `devmem` beside the library. */
static int preload(void)
{
    Dl_info library;
    char directory[PATH_MAX];
    if (!dladdr(devmem_status_name(DEVMEM_OK), &library) ||
        !realpath(library.dli_fname, directory)) {
        return fail("cannot find libdevmem");
    }
    *strrchr(directory, '/') = '\0';
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/devmem/emulator.so", directory);
    if (access(path, R_OK) != 0) {
        return fail(path);
    }
    if (strpbrk(path, ":;")) {
        fprintf(stderr,
                "devmem: error: cannot preload %s: the loader takes no path with a colon or a "
                "semicolon; install devmem elsewhere\n",
                path);
        return 1;
    }
    if (!strchr(path, ' ')) {
        return add_to_list("LD_PRELOAD", path);
    }
    /* A space ends a name in LD_PRELOAD, but not a folder in the search path. */
    *strrchr(path, '/') = '\0';
    return add_to_list("LD_LIBRARY_PATH", path) || add_to_list("LD_PRELOAD", "emulator.so");
}

/* Returns only on failure, with a shell's status for it. */
static int become(char **command)
{
    execvp(command[0], command);
    const int status = errno == ENOENT ? 127 : 126;
    fprintf(stderr, "devmem: error: cannot run %s: %s\n", command[0], strerror(errno));
    return status;
}

static int wait_forwarding(pid_t child, const sigset_t *signals)
{
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        siginfo_t info;
        /* What the terminal sends has reached the child already. */
        if (sigwaitinfo(signals, &info) > 0 && info.si_signo != SIGCHLD && info.si_code <= 0) {
            kill(child, info.si_signo);
        }
    }
    return status;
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

/* The checker adds a byte to a file of ours for each error, in any process of the program. */
static int supervise(char **command)
{
    const int errors = memfd_create("devmem-errors", MFD_CLOEXEC);
    if (errors < 0) {
        return fail("cannot count the checker's errors");
    }
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)getpid(), errors);
    setenv("DEVMEM_RUN_ERRORS", path, 1);

    static const int watched[] = {SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT,
                                  SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};
    sigset_t signals;
    sigset_t before;
    sigemptyset(&signals);
    for (size_t i = 0; i < sizeof watched / sizeof *watched; i++) {
        sigaddset(&signals, watched[i]);
    }
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &signals, &before);
    const pid_t child = fork();
    if (child < 0) {
        return fail("cannot start a process");
    }
    if (child == 0) {
        sigprocmask(SIG_SETMASK, &before, NULL);
        _exit(become(command));
    }
    const int status = wait_forwarding(child, &signals);
    const bool found = lseek(errors, 0, SEEK_END) > 0;
    if (WIFSIGNALED(status)) {
        return found && WTERMSIG(status) == SIGSEGV ? 1 : die_by(WTERMSIG(status));
    }
    return WEXITSTATUS(status) ? WEXITSTATUS(status) : found;
}

int command_run(int argc, char **argv)
{
    static const struct option options[] = {
        {"devices", required_argument, NULL, 'd'}, {"memory", required_argument, NULL, 'm'},
        {"trace", required_argument, NULL, 't'},   {"check", no_argument, NULL, 'c'},
        {"help", no_argument, NULL, 'h'},          {NULL, 0, NULL, 0}};
    setenv("DEVMEM_EMULATE", "1", 0);
    optind = 0;
    for (int option = 0; (option = getopt_long(argc, argv, "+h", options, NULL)) != -1;) {
        if (option == 'h' || option == '?') {
            fputs(usage, option == 'h' ? stdout : stderr);
            return option == 'h' ? 0 : 2;
        }
        if (option == 'c') {
            setenv("DEVMEM_CHECK", "1", 1);
        } else if (is_valid(option, optarg)) {
            setenv(option == 'd'   ? "DEVMEM_EMULATE"
                   : option == 'm' ? "DEVMEM_EMULATE_MEMORY"
                                   : "DEVMEM_TRACE",
                   optarg, 1);
        } else {
            return 2;
        }
    }
    if (optind == argc) {
        fprintf(stderr, "devmem: error: name a program to run\n%s", usage);
        return 2;
    }
    if (installation_is_llvm()) {
        fputs("devmem: error: the emulator needs GCC's libgomp, and this devmem was built for "
              "libomptarget; use a devmem that GCC built\n",
              stderr);
        return 1;
    }
    if (preload() != 0) {
        return 1;
    }
    return getenv("DEVMEM_CHECK") ? supervise(argv + optind) : become(argv + optind);
}
