#include "commands.h"

#include <devmem.h>

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static int command_help(int argc, char **argv);

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"info", command_info, "List the devices, their memory and the OpenMP runtime"},
    {"doctor", command_doctor, "Say why there is no GPU, or why a program would not use it"},
    {"flags", command_flags, "Print compile and link flags that work"},
    {"run", command_run, "Run a program faster on a GPU, or check it on emulated devices"},
    {"report", command_report, "Total traces by source line, and say which copies could be saved"},
    {"help", command_help, "Show this text, or a command's options"},
};

enum {
    COMMAND_COUNT = sizeof commands / sizeof commands[0]
};

int usage_error(const char *command, const char *format, ...)
{
    const char *space = command[0] ? " " : "";
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "devmem%s%s: ", space, command);
    vfprintf(stderr, format, arguments);
    fprintf(stderr, "\nTry 'devmem%s%s --help'.\n", space, command);
    va_end(arguments);
    return COMMAND_USAGE;
}

bool is_help_option(const char *argument)
{
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

static void print_usage(FILE *stream)
{
    fputs("Usage: devmem COMMAND [ARGUMENT...]\n"
          "       devmem --help | --version\n\n"
          "Inspect, check and trace the device memory of OpenMP offload programs.\n\n"
          "Commands:\n",
          stream);
    for (int index = 0; index < COMMAND_COUNT; index++) {
        fprintf(stream, "  %-8s%s\n", commands[index].name, commands[index].summary);
    }
    fputs("\nExit status: 0 if all is well, 1 for a failure or a finding, 2 for wrong usage.\n",
          stream);
}

static int run_command(int argc, char **argv)
{
    for (int index = 0; index < COMMAND_COUNT; index++) {
        if (strcmp(argv[0], commands[index].name) == 0) {
            return commands[index].run(argc, argv);
        }
    }
    return usage_error("", "unknown %s '%s'", argv[0][0] == '-' ? "option" : "command", argv[0]);
}

static int command_help(int argc, char **argv)
{
    if (argc > 2) {
        return usage_error("", "unexpected argument '%s'", argv[2]);
    }
    if (argc == 1 || is_help_option(argv[1])) {
        print_usage(stdout);
        return COMMAND_OK;
    }
    char option[] = "--help";
    char *request[] = {argv[1], option, NULL};
    return run_command(2, request);
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return COMMAND_USAGE;
    }
    if (is_help_option(argv[1])) {
        return command_help(argc - 1, argv + 1);
    }
    if (strcmp(argv[1], "--version") == 0) {
        printf("devmem %s\n", devmem_version());
        return COMMAND_OK;
    }
    return run_command(argc - 1, argv + 1);
}

int main(int argc, char **argv)
{
    const int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fprintf(stderr, "devmem: cannot write to standard output: %s\n", strerror(errno));
        return status == COMMAND_OK ? COMMAND_FAILED : status;
    }
    return status;
}
