#include "commands.h"
#include "flags_probe.h"
#include "installation.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char help[] =
    "Usage: devmem flags [OPTION...] [[--] COMPILER [FLAG...]]\n\n"
    "Print the flags that build a program with kernels and devmem, after trying them:\n"
    "    gcc -O2 main.c -o app $(devmem flags)\n"
    "COMPILER is $CC, or else gcc (clang, if that built devmem). Give your own FLAGs too,\n"
    "since some change the answer. For gfortran the flags include the module devmem, and for\n"
    "mpifort devmem_mpi too.\n\n"
    "  --compile        Only the flags for compiling\n"
    "  --link           Only the flags for linking, which go after the objects\n"
    "  --target TARGET  auto (default), none, or the images that are required: nvptx-none,\n"
    "                   amdgcn-amdhsa, or both with a comma\n"
    "  --arch ARCH      The GPU that must run the result: sm_NN, gfxNNN, or one of each\n"
    "  --check          For the checker's exact mode, under `devmem run --check`: every access is\n"
    "                   checked, and there is no GPU image. For gcc, g++ and gfortran\n"
    "  --no-devmem      Only the kernel flags, for a program that does not use the library\n"
    "  --no-rpath       Do not record the library's folder in the program\n"
    "  --work-dir DIR   Where to keep a file that the link flags name\n"
    "                   (default: flags/ in $DEVMEM_CACHE, or else in ~/.cache/devmem)\n\n"
    "Spaces in paths are escaped: use eval, or save the line and pass it to GCC as @FILE.\n"
    "Exit status: 0, or 1 if no flags work.\n";

struct options {
    struct flags_request request;
    bool compile, link, no_devmem, no_rpath, help;
};

static int parse_options(int argc, char **argv, struct options *options)
{
    static const struct option known[] = {
        {"compile", no_argument, NULL, 'c'},      {"link", no_argument, NULL, 'l'},
        {"target", required_argument, NULL, 't'}, {"arch", required_argument, NULL, 'a'},
        {"check", no_argument, NULL, 'k'},        {"no-devmem", no_argument, NULL, 'd'},
        {"no-rpath", no_argument, NULL, 'r'},     {"work-dir", required_argument, NULL, 'w'},
        {"help", no_argument, NULL, 'h'},         {0},
    };
    for (;;) {
        const char *argument = argv[optind];
        switch (getopt_long(argc, argv, "+:h", known, NULL)) {
        case 'c':
            options->compile = true;
            break;
        case 'l':
            options->link = true;
            break;
        case 't':
            options->request.target = optarg;
            break;
        case 'a':
            options->request.arch = optarg;
            break;
        case 'k':
            options->request.is_checked = true;
            break;
        case 'd':
            options->no_devmem = options->request.any_runtime = true;
            break;
        case 'r':
            options->no_rpath = true;
            break;
        case 'w':
            options->request.work_dir = optarg;
            break;
        case 'h':
            options->help = true;
            return COMMAND_OK;
        case ':':
            return usage_error(argv[0], "%s needs a value", argument);
        case -1:
            if (options->request.is_checked && (options->request.target || options->request.arch)) {
                return usage_error(
                    argv[0], "--check builds for emulated devices only, so it cannot go with %s",
                    options->request.target ? "--target" : "--arch");
            }
            options->request.compiler = optind < argc ? argv + optind : NULL;
            if (!options->compile && !options->link) {
                options->compile = options->link = true;
            }
            return COMMAND_OK;
        default:
            return usage_error(argv[0], "unknown option '%s'; compiler flags go after the compiler",
                               argument);
        }
    }
}

/* Makes the folder and its parents. GCC runs programs from it, so nobody else may write there. */
static bool make_private_folder(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700); /* a failure that matters shows below */
        *slash = '/';
    }
    struct stat status;
    const char *failure = NULL;
    if ((mkdir(path, 0700) != 0 && errno != EEXIST) || stat(path, &status) != 0) {
        failure = strerror(errno);
    } else if (status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH))) {
        failure = "someone else can write to it";
    }
    if (failure) {
        fprintf(stderr, "devmem flags: cannot use %s: %s; set DEVMEM_CACHE or give --work-dir\n",
                path, failure);
    }
    return !failure;
}

static const char *default_work_dir(void)
{
    static char path[PATH_MAX + sizeof "/flags"];
    char cache[PATH_MAX];
    const char *chosen = getenv("DEVMEM_CACHE");
    const char *xdg = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    if (chosen && chosen[0]) {
        snprintf(cache, sizeof cache, "%s", chosen);
    } else if (xdg && xdg[0] == '/') {
        snprintf(cache, sizeof cache, "%s/devmem", xdg);
    } else if (home && home[0] == '/') {
        snprintf(cache, sizeof cache, "%s/.cache/devmem", home);
    } else {
        fputs("devmem flags: HOME is not set; set DEVMEM_CACHE or give --work-dir\n", stderr);
        return NULL;
    }
    snprintf(path, sizeof path, "%s/flags", cache);
    return make_private_folder(cache) && make_private_folder(path) ? path : NULL;
}

/* Escapes with backslashes, which the shell and GCC's @FILE both read. */
static void print_flag(const char *option, const char *value)
{
    static const char *separator = "";
    printf("%s%s", separator, option);
    separator = " ";
    for (const unsigned char *next = (const unsigned char *)value; *next; next++) {
        if (*next < 0x80 && !isalnum(*next) && !strchr("%+,-./:=@_", *next)) {
            putchar('\\');
        }
        putchar(*next);
    }
}

static void print_values(const struct flags_answer *answer, const char *key)
{
    for (const char *value = NULL; (value = flags_answer_next(answer, key, value));) {
        print_flag("", value);
    }
}

static bool is_compile_flag(const struct flags_answer *answer, const char *flag)
{
    for (const char *value = NULL; (value = flags_answer_next(answer, "compile", value));) {
        if (strcmp(value, flag) == 0) {
            return true;
        }
    }
    return false;
}

/* Whether the file name of the compiler, or of a wrapper such as ccache before it, has the text. */
static bool compiler_name_has(const struct options *options, const char *text)
{
    char *from_variable[] = {getenv("CC"), NULL};
    char **word = options->request.compiler ? options->request.compiler : from_variable;
    for (; *word && **word != '-'; word++) {
        const char *slash = strrchr(*word, '/');
        if (strstr(slash ? slash + 1 : *word, text)) {
            return true;
        }
    }
    return false;
}

/* These are mpifort, mpif90 and their like. */
static bool is_mpi_fortran(const struct options *options)
{
    return compiler_name_has(options, "mpif");
}

static bool is_fortran(const struct options *options)
{
    return compiler_name_has(options, "fortran") || compiler_name_has(options, "f95") ||
           compiler_name_has(options, "ftn") || is_mpi_fortran(options);
}

/* A program that uses no module does not come to depend on its library, or on that one's MPI. */
static void print_fortran_libraries(const struct options *options)
{
    if (is_fortran(options) && installation_module_folder("devmem")[0]) {
        print_flag("-Wl,--push-state,--as-needed", "");
        if (is_mpi_fortran(options) && installation_module_folder("devmem_mpi")[0]) {
            print_flag("-l", "devmem_fortran_mpi");
        }
        print_flag("-l", "devmem_fortran");
        print_flag("-Wl,--pop-state", "");
    }
}

static void print_module_folder(void)
{
    const char *folder = installation_module_folder("devmem");
    if (folder[0]) {
        print_flag("-I", folder);
    } else {
        fputs("devmem flags: warning: this devmem was installed without its Fortran module, so "
              "`use devmem` will not compile; to get it, build all of devmem where gfortran is "
              "installed\n",
              stderr);
    }
}

static void print_link_flags(const struct options *options, const struct flags_answer *answer)
{
    for (const char *value = NULL; (value = flags_answer_next(answer, "link", value));) {
        if (!options->compile || !is_compile_flag(answer, value)) {
            print_flag("", value);
        }
    }
    if (!options->no_devmem) {
        const char *folder = installation_library_folder();
        print_flag("-L", folder);
        if (!options->no_rpath) {
            /* -Wl would split the path at a comma. */
            print_flag(strchr(folder, ',') ? "-Xlinker -rpath=" : "-Wl,-rpath,", folder);
        }
        print_fortran_libraries(options);
        print_flag("-l", "devmem");
    }
    print_values(answer, "library");
}

static int print_flags(const struct options *options, const struct flags_answer *answer)
{
    for (const char *text = NULL; (text = flags_answer_next(answer, "warning", text));) {
        fprintf(stderr, "devmem flags: warning: %s\n", text);
    }
    for (const char *text = NULL; (text = flags_answer_next(answer, "note", text));) {
        fprintf(stderr, "devmem flags: warning: %s\n", text);
    }
    if (options->compile && !options->no_devmem) {
        const char *folder = installation_include_folder();
        if (!folder[0]) {
            fprintf(stderr, "devmem flags: cannot find the devmem.h that belongs to %s\n",
                    installation_library());
            return COMMAND_FAILED;
        }
        print_flag("-I", folder);
        if (is_fortran(options)) {
            print_module_folder();
        }
    }
    if (options->compile) {
        print_values(answer, "compile");
    }
    if (options->link) {
        print_link_flags(options, answer);
    }
    putchar('\n');
    return COMMAND_OK;
}

int command_flags(int argc, char **argv)
{
    struct options options = {0};
    int status = parse_options(argc, argv, &options);
    if (options.help) {
        fputs(help, stdout);
    }
    if (status != COMMAND_OK || options.help) {
        return status;
    }
    if (!options.request.work_dir) {
        options.request.work_dir = default_work_dir();
    }
    if (!options.request.work_dir) {
        return COMMAND_FAILED;
    }
    struct flags_answer answer;
    status = flags_probe(&options.request, &answer);
    if (status == COMMAND_OK) {
        status = print_flags(&options, &answer);
    }
    free(answer.lines);
    return status;
}
