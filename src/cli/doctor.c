#include "doctor.h"

#include "base/unicode.h"
#include "commands.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char help[] =
    "Usage: devmem doctor [[--] PROGRAM]\n\n"
    "Say why there is no GPU, or why PROGRAM would not use it, and what to do about it.\n"
    "It checks the variables, the OpenMP runtime, the driver, libgomp's plugin and the\n"
    "compiler (as `devmem flags` picks it). PROGRAM may be a shared library. It and the\n"
    "libraries that it links are read, never run.\n\n"
    "Exit status: 0 if there is no problem (there may be warnings), 1 if there is one or\n"
    "PROGRAM cannot be read.\n";

static int counts[DOCTOR_PROBLEM + 1];

void doctor_say(enum doctor_verdict verdict, const char *remedy, const char *format, ...)
{
    static const char *const labels[] = {"ok:", "skipped:", "warning:", "problem:"};
    char text[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    dm_make_printable(text); /* names come from the files under study */
    printf("%-9s%s\n", labels[verdict], text);
    if (remedy) {
        printf("%-9sremedy: %s\n", "", remedy);
    }
    fflush(stdout); /* the next check may hang in a driver */
    counts[verdict]++;
}

int doctor_problems(void)
{
    return counts[DOCTOR_PROBLEM];
}

static bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

char *doctor_find_in_path(const char *name)
{
    for (const char *folder = getenv("PATH"); folder && *folder;) {
        const int length = (int)strcspn(folder, ":");
        char *path = NULL;
        if (asprintf(&path, "%.*s%s%s", length, folder, length ? "/" : "", name) < 0) {
            return NULL;
        }
        if (is_file(path) && access(path, X_OK) == 0) {
            return path;
        }
        free(path);
        folder += length + (folder[length] == ':');
    }
    return NULL;
}

static bool check_named_program(const char *name)
{
    char *found = strchr(name, '/') || is_file(name) ? NULL : doctor_find_in_path(name);
    const char *path = found ? found : name;
    const char *failure = doctor_check_program(path);
    if (failure) {
        fprintf(stderr, "devmem doctor: cannot examine %s: %s\n", path, failure);
    }
    free(found);
    return !failure;
}

int command_doctor(int argc, char **argv)
{
    const char *program = NULL;
    bool in_options = true;
    for (int index = 1; index < argc; index++) {
        const char *argument = argv[index];
        if (in_options && is_help_option(argument)) {
            fputs(help, stdout);
            return COMMAND_OK;
        }
        if (in_options && strcmp(argument, "--") == 0) {
            in_options = false;
        } else if (program || (in_options && argument[0] == '-')) {
            return usage_error(argv[0], "unexpected argument '%s'", argument);
        } else {
            program = argument;
        }
    }

    if (program && !check_named_program(program)) {
        return COMMAND_FAILED;
    }
    doctor_check_machine(!program);
    doctor_check_toolchain();

    const int problems = counts[DOCTOR_PROBLEM];
    const int warnings = counts[DOCTOR_WARNING];
    printf("\n%d problem%s, %d warning%s.\n", problems, problems == 1 ? "" : "s", warnings,
           warnings == 1 ? "" : "s");
    return problems > 0 ? COMMAND_FAILED : COMMAND_OK;
}
