/* The parts of `devmem run --check`. A function that gives a status has printed why it failed. */
#ifndef DEVMEM_CLI_RUN_CHECK_H
#define DEVMEM_CLI_RUN_CHECK_H

#include "base/mpi_rank.h"
#include "run.h"

#include <stddef.h>
#include <stdio.h>

struct run_check_options {
    bool fails_on_warnings;
    const char *sarif; /* NULL for none */
};

int run_checked(char **command, const struct run_check_options *options);

/* Adds a file's rules to those that the checker will get. */
int run_suppressions_add(const char *path);

/* The text of a rule, by its number. The caller frees it. NULL if there is no such rule. */
char *run_suppressions_rule(size_t number);

struct run_place {
    const char *role, *function, *file; /* empty if unknown */
    size_t line;
};

struct run_finding {
    bool is_error;
    const char *kind, *rank, *message;
    size_t suppression; /* the number of the rule that silenced it, or 0 */
    const struct run_place *places;
    size_t place_count;
};

/* Everything that the program's processes recorded. */
struct run_findings {
    char *text;
    struct run_place *places;
    struct run_finding *list;
    size_t count, errors, warnings, suppressed;
    bool has_kernel, has_openacc, was_stopped;
};

/* Reads the file of records. They need freeing even if it fails. */
int run_findings_read(int records, struct run_findings *findings);

/* Adds the command's own finding. There is room for one, and its texts are not copied. */
void run_findings_add(struct run_findings *findings, struct run_finding finding);

void run_findings_free(struct run_findings *findings);

struct run_sarif_file {
    char *path;
    FILE *stream;
};

/* Fills in %p and %r, and makes the file empty. */
int run_sarif_open(const char *name, struct run_sarif_file *file);
int run_sarif_close(struct run_sarif_file *file);

void run_sarif_print(FILE *stream, const char *program, struct run_ending ending,
                     const struct run_findings *findings);

#endif
