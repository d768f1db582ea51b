/* `devmem run`: a program on emulated devices, or on a GPU through devmem's plugin. */
#include "run.h"
#include "commands.h"
#include "installation.h"

#include <devmem.h>

#include <errno.h>
#include <getopt.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char usage[] =
    "usage: devmem run --gpu [--summary] [--trace FILE] -- PROGRAM [ARG...]\n"
    "       devmem run [--devices N] [--memory SIZE] [--check] [--trace FILE] -- PROGRAM [ARG...]\n"
    "Runs an unchanged GCC OpenMP program on a GPU with pooled memory, or on emulated devices.\n"
    "  --gpu          use the real GPUs, through devmem's plugin\n"
    "  --summary      say at the end what the plugin saved\n"
    "  --devices N    how many to emulate, from 1 to 64 (default: DEVMEM_EMULATE, or 1)\n"
    "  --memory SIZE  the capacity of each, such as 512M\n"
    "  --check        report mapping mistakes, and fail if one is an error\n"
    "  --trace FILE   record a trace, for `devmem report`\n";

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

/* The program may change its folder, or be a script that does, before it loads libdevmem. */
static int anchor_trace_file(const char *name)
{
    char *folder = name[0] == '/' ? NULL : get_current_dir_name();
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s%s%s", folder ? folder : "", folder ? "/" : "", name);
    free(folder);
    setenv("DEVMEM_TRACE", path, 1);
    /* A folder with %p in its name is one for each process. */
    const char *parent = dirname(path);
    if (!strstr(parent, "%p") && access(parent, W_OK | X_OK) != 0) {
        fprintf(stderr, "devmem: error: --trace cannot write in %s: %s\n", parent, strerror(errno));
        return 1;
    }
    return 0;
}

/* The checker adds a byte to a file of ours for each error, in any process of the program. */
static int run_checked(char **command)
{
    const int errors = run_share_file("DEVMEM_RUN_ERRORS");
    if (errors < 0) {
        return 1;
    }
    const struct run_ending ending = run_supervise(command, NULL);
    const bool found = lseek(errors, 0, SEEK_END) > 0;
    if (found && WIFSIGNALED(ending.status) && WTERMSIG(ending.status) == SIGSEGV) {
        return 1;
    }
    const int status = run_end_likewise(ending);
    return status ? status : found;
}

static int run_emulated(char **command)
{
    setenv("DEVMEM_EMULATE", "1", 0);
    if (run_preload("emulator.so") != 0) {
        return 1;
    }
    return getenv("DEVMEM_CHECK") ? run_checked(command) : run_become(command);
}

int command_run(int argc, char **argv)
{
    static const struct option options[] = {
        {"devices", required_argument, NULL, 'd'}, {"memory", required_argument, NULL, 'm'},
        {"trace", required_argument, NULL, 't'},   {"check", no_argument, NULL, 'c'},
        {"gpu", no_argument, NULL, 'g'},           {"summary", no_argument, NULL, 's'},
        {"help", no_argument, NULL, 'h'},          {NULL, 0, NULL, 0}};
    bool on_gpu = false;
    bool wants_summary = false;
    const char *emulator_option = NULL;
    const char *trace = NULL;
    optind = 0;
    for (int option = 0, index = 0;
         (option = getopt_long(argc, argv, "+h", options, &index)) != -1;) {
        if (option == 'h' || option == '?') {
            fputs(usage, option == 'h' ? stdout : stderr);
            return option == 'h' ? 0 : 2;
        }
        if (option == 'g' || option == 's') {
            *(option == 'g' ? &on_gpu : &wants_summary) = true;
            continue;
        }
        if (option == 't') {
            trace = optarg;
        } else {
            emulator_option = options[index].name;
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
    if (on_gpu && emulator_option) {
        return usage_error("run", "--%s is for emulated devices, so it cannot go with --gpu",
                           emulator_option);
    }
    if (wants_summary && !on_gpu) {
        return usage_error("run", "--summary says what the GPU plugin saved, so it needs --gpu");
    }
    if (installation_is_llvm()) {
        fprintf(stderr,
                "devmem: error: the %s needs GCC's libgomp, and this devmem was built for "
                "libomptarget; use a devmem that GCC built\n",
                on_gpu ? "GPU plugin" : "emulator");
        return 1;
    }
    if (on_gpu && trace && anchor_trace_file(trace) != 0) {
        return 1;
    }
    return on_gpu ? run_on_gpu(argv + optind, wants_summary) : run_emulated(argv + optind);
}
