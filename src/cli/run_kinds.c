#include "run_kinds.h"

#include <stdint.h>
#include <string.h>
#include <sys/param.h>

enum {
    LONGEST_NAME = 31
};

const struct run_kind run_kinds[] = {
    {"out-of-bounds", true, "A kernel or a copy reaches outside a mapping.",
     "Correct the index, or map every element that is used."},
    {"unmapped-pointer", true, "A kernel uses a pointer that is in no mapping.",
     "Map what it points to, as in map(p[0:n]), before the kernel runs."},
    {"unmapped-member", true, "A kernel uses a member of a struct that was not mapped.",
     "Name the member in a map clause, or map the whole struct."},
    {"host-pointer", true, "A kernel follows a pointer to host memory.",
     "Map what it points to after the object that holds it, as in map(s, s.p[0:n])."},
    {"wrong-device", true, "A kernel uses another device's memory.",
     "Run the kernel on the device that has the data, or map the data on both."},
    {"use-after-unmap", true, "Device memory is used after its mapping ended or it was freed.",
     "Keep the data mapped until its last use."},
    {"uninitialised-read", true, "A kernel reads device memory that was never uploaded or written.",
     "Map it with `to` or `tofrom`, or write it on the device first."},
    {"host-access", true, "Host code dereferences a device pointer.",
     "Use the pointer only in kernels, or copy the data to the host first."},
    {"map-overrun", true, "A map clause is longer than the allocation that it names.",
     "Correct the section. In C and C++ it is [start:length], counted in elements."},
    {"bad-copy", true, "A copy runs into memory that is not there.",
     "Correct the copy's address and length, and keep its memory allocated until it ends."},
    {"kernel-crash", true, "A kernel crashes.",
     "Check the pointers and indices that the kernel uses at this line."},
    {"stale-host-read", true, "The host reads bytes that are newer on the device.",
     "Bring them back first, with `target update from` or a `from` map clause."},
    {"race", true, "Memory is used while a `nowait` construct or a queue may be using it.",
     "Wait for that work first, or order the two with `depend` clauses."},
    {"missing-update", false, "A kernel reads a mapping whose host bytes changed after their copy.",
     "Add `target update to` after the host's change, or map with `always, to`."},
    {"results-dropped", false, "A mapping ends, and nothing has read what a kernel wrote to it.",
     "Map it with `from` or `tofrom`. Suppress this for a scratch array."},
    {"host-overwritten", false, "A download replaces host bytes that changed after their copy.",
     "Upload the host's change first, or download only what the device wrote."},
    {"left-mapped", false, "A mapping is still there at exit.",
     "Give each `target enter data` a matching `target exit data`."},
    {RUN_NOT_CHECKED, false, "The checker could not see the program, or a part of it.",
     "Use OpenMP target constructs, build with GCC and -fopenmp, and link dynamically."},
    {0},
};

const struct run_kind *run_kind_named(const char *name)
{
    for (const struct run_kind *kind = run_kinds; kind->name; kind++) {
        if (strcmp(kind->name, name) == 0) {
            return kind;
        }
    }
    return NULL;
}

static size_t count_edits(const char *text, const char *name)
{
    const size_t length = strnlen(name, LONGEST_NAME);
    size_t row[LONGEST_NAME + 1];
    for (size_t at = 0; at <= LONGEST_NAME; at++) {
        row[at] = at;
    }
    for (; *text; text++) {
        size_t diagonal = row[0]++;
        for (size_t at = 1; at <= length; at++) {
            const size_t replaced = diagonal + (*text != name[at - 1]);
            const size_t skipped = MIN(row[at], row[at - 1]) + 1;
            diagonal = row[at];
            row[at] = MIN(replaced, skipped);
        }
    }
    return row[length];
}

const char *run_kind_nearest(const char *name)
{
    const char *nearest = NULL;
    size_t fewest = SIZE_MAX;
    for (const struct run_kind *kind = run_kinds; kind->name; kind++) {
        /* A part of a name is nearer to it than to any short name. */
        const size_t edits = strstr(kind->name, name) ? 0 : count_edits(name, kind->name);
        if (edits < fewest) {
            fewest = edits;
            nearest = kind->name;
        }
    }
    return nearest;
}
