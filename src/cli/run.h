/* The parts of `devmem run`. A function that gives a status has printed why it failed. */
#ifndef DEVMEM_CLI_RUN_H
#define DEVMEM_CLI_RUN_H

#include <stdbool.h>

/* Prints `what` with errno's words, and gives 1. */
int run_fail(const char *what);

/* Puts an entry at the end of a variable whose entries are separated by colons. */
int run_add_to_list(const char *variable, const char *entry);

/* Has the program preload one of the files in the folder `devmem` beside the library. */
int run_preload(const char *name);

/* Makes a file in memory, and names it in the variable for the program. -1 on failure. */
int run_share_file(const char *variable);

/* Replaces this process. It returns only on failure, with a shell's status for that. */
int run_become(char **command);

struct run_ending {
    bool has_started;
    int status; /* as waitpid gives it */
};

/* Runs the program, and passes signals on to it. `each_second`, if any, is called while it runs. */
struct run_ending run_supervise(char **command, void (*each_second)(void));

/* Gives the program's exit status, or dies by the signal that it died by. */
int run_end_likewise(struct run_ending ending);

int run_on_gpu(char **command, bool wants_summary);

#endif
