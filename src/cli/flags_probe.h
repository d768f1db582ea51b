/* Runs the offload-flags script, which alone decides kernel flags: for CMake and Perl too. */
#ifndef DEVMEM_CLI_FLAGS_PROBE_H
#define DEVMEM_CLI_FLAGS_PROBE_H

#include <stdbool.h>
#include <stddef.h>

struct flags_request {
    const char *work_dir;
    const char *target, *arch; /* NULL for the script's default */
    char **compiler;           /* with its flags, ending in NULL; NULL for $CC, or the default */
    bool any_runtime;          /* the kernels need not share devmem's OpenMP runtime */
    bool is_checked;           /* for the checker's exact mode */
    bool capture_errors;       /* into the answer, instead of standard error */
};

/* What the script printed, as one string after another. The caller frees `lines`. */
struct flags_answer {
    char *lines;
    size_t size;
};

/* Returns the script's exit status, which has the meaning of a command's. */
int flags_probe(const struct flags_request *request, struct flags_answer *answer);

/* The first value of `key` after `previous` (NULL: from the start), or NULL if there is no more. */
const char *flags_answer_next(const struct flags_answer *answer, const char *key,
                              const char *previous);

#endif
