/* `devmem run`: a program on emulated devices, or on a GPU through devmem's plugin. */
#include "run.h"
#include "base/parse.h"
#include "commands.h"
#include "installation.h"
#include "run_check.h"
#include "variables.h"

#include <devmem.h>

#include <errno.h>
#include <getopt.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char usage[] =
    "usage: devmem run --gpu [--summary] [--trace FILE] -- PROGRAM [ARG...]\n"
    "       devmem run [--devices N] [--memory SIZE] [--check] [--trace FILE] -- PROGRAM [ARG...]\n"
    "Runs an unchanged GCC OpenMP program on a GPU with pooled memory, or on emulated devices.\n"
    "  --gpu          use the real GPUs, through devmem's plugin\n"
    "  --summary      say at the end what the plugin saved\n"
    "  --devices N    how many to emulate, from 1 to 64 (default: DEVMEM_EMULATE, or 1)\n"
    "  --memory SIZE  the capacity of each, such as 512M, 1e9, or 25% of the host's memory\n"
    "  --check        report mapping mistakes, and fail if one is an error\n"
    "  --trace FILE   record a trace, for `devmem report`\n"
    "Each of these implies --check:\n"
    "  --fail-on-warnings   fail for a warning too\n"
    "  --suppressions FILE  silence the findings that its lines match: KIND [PATTERN], where\n"
    "                       PATTERN is a function, FILE or FILE:LINE, and may have * and ?\n"
    "  --sarif FILE         write the findings as SARIF; %r in the name is the MPI rank, and\n"
    "                       %p the process id\n";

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
    } else if (option == 'm' && (!dm_parse_host_size(value, &bytes) || bytes < 4096)) {
        complaint = "--memory takes a size of at least 4K, such as 512M, 1e9 or 25% of the host's";
    } else if (option == 't' && !*value) {
        complaint = "--trace takes a file's name";
    } else if ((option == 'S' || option == 'u') && (!*value || *value == '-')) {
        complaint =
            option == 'S' ? "--sarif takes a file's name" : "--suppressions takes a file's name";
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

struct options {
    bool on_gpu, wants_summary, wants_check, wants_help;
    const char *emulator_option, *trace;
    struct run_check_options check;
};

static int run_emulated(char **command, const struct options *options)
{
    setenv("DEVMEM_EMULATE", "1", 0);
    /* Each kernel has new threads, and one that spins for long can keep another off its core. */
    if (!getenv("OMP_WAIT_POLICY")) {
        setenv("GOMP_SPINCOUNT", "1000", 0);
    }
    if (run_preload("emulator.so") != 0) {
        return 1;
    }
    const char *setting = getenv("DEVMEM_CHECK");
    bool is_checked = options->wants_check;
    if (!is_checked && setting) {
        dm_parse_switch(setting, &is_checked); /* the emulator reports one that is unreadable */
    }
    if (!is_checked) {
        return run_become(command);
    }
    setenv("DEVMEM_CHECK", "1", 1);
    return run_checked(command, &options->check);
}

static int take_option(const struct option *option, const char *value, struct options *options)
{
    if (!is_valid(option->val, value)) {
        return COMMAND_USAGE;
    }
    if (!strchr("gst", option->val)) {
        options->emulator_option = option->name;
    }
    options->wants_check |= strchr("cwSu", option->val) != NULL;
    switch (option->val) {
    case 'g':
        options->on_gpu = true;
        break;
    case 's':
        options->wants_summary = true;
        break;
    case 't':
        options->trace = value;
        setenv("DEVMEM_TRACE", value, 1);
        break;
    case 'd':
        setenv("DEVMEM_EMULATE", value, 1);
        break;
    case 'm':
        setenv("DEVMEM_EMULATE_MEMORY", value, 1);
        break;
    case 'w':
        options->check.fails_on_warnings = true;
        break;
    case 'S':
        options->check.sarif = value;
        break;
    case 'u':
        return run_suppressions_add(value);
    default:
        break;
    }
    return COMMAND_OK;
}

static int parse_options(int argc, char **argv, struct options *options)
{
    static const struct option known[] = {
        {"devices", required_argument, NULL, 'd'},
        {"memory", required_argument, NULL, 'm'},
        {"trace", required_argument, NULL, 't'},
        {"check", no_argument, NULL, 'c'},
        {"fail-on-warnings", no_argument, NULL, 'w'},
        {"suppressions", required_argument, NULL, 'u'},
        {"sarif", required_argument, NULL, 'S'},
        {"gpu", no_argument, NULL, 'g'},
        {"summary", no_argument, NULL, 's'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    optind = 0;
    for (int option = 0, index = 0;
         (option = getopt_long(argc, argv, "+h", known, &index)) != -1;) {
        if (option == 'h' || option == '?') {
            options->wants_help = option == 'h';
            fputs(usage, options->wants_help ? stdout : stderr);
            return options->wants_help ? COMMAND_OK : COMMAND_USAGE;
        }
        const int status = take_option(&known[index], known[index].has_arg ? optarg : "", options);
        if (status != COMMAND_OK) {
            return status;
        }
    }
    return COMMAND_OK;
}

static void warn_of_variable(const char *finding, const char *remedy)
{
    fprintf(stderr, "devmem: warning: %s; %s\n", finding, remedy);
}

int command_run(int argc, char **argv)
{
    struct options options = {0};
    const int status = parse_options(argc, argv, &options);
    if (status != COMMAND_OK || options.wants_help) {
        return status;
    }
    if (optind == argc) {
        fprintf(stderr, "devmem: error: name a program to run\n%s", usage);
        return 2;
    }
    if (options.on_gpu && options.emulator_option) {
        return usage_error("run", "--%s is for emulated devices, so it cannot go with --gpu",
                           options.emulator_option);
    }
    if (options.wants_summary && !options.on_gpu) {
        return usage_error("run", "--summary says what the GPU plugin saved, so it needs --gpu");
    }
    if (installation_is_llvm()) {
        fprintf(stderr,
                "devmem: error: the %s needs GCC's libgomp, and this devmem was built for "
                "libomptarget; use a devmem that GCC built\n",
                options.on_gpu ? "GPU plugin" : "emulator");
        return 1;
    }
    variables_find_unknown(warn_of_variable);
    if (options.on_gpu && options.trace && anchor_trace_file(options.trace) != 0) {
        return 1;
    }
    return options.on_gpu ? run_on_gpu(argv + optind, options.wants_summary)
                          : run_emulated(argv + optind, &options);
}
