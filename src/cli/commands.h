/* The commands of `devmem`, and what they share. */
#ifndef DEVMEM_CLI_COMMANDS_H
#define DEVMEM_CLI_COMMANDS_H

#include <stdbool.h>

enum {
    COMMAND_OK = 0,
    COMMAND_FAILED = 1,
    COMMAND_USAGE = 2
};

/* Each takes its own name as argv[0], answers --help, and returns the exit status. */
int command_info(int argc, char **argv);
int command_doctor(int argc, char **argv);
int command_flags(int argc, char **argv);
int command_report(int argc, char **argv);
int command_run(int argc, char **argv);

/* Prints "devmem COMMAND: message" and where to find help. Returns COMMAND_USAGE. */
__attribute__((format(printf, 2, 3))) int usage_error(const char *command, const char *format, ...);

/* Whether the argument is --help or -h. */
bool is_help_option(const char *argument);

#endif
