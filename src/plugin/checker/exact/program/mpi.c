/*
 * A halo that is sent before it has been brought back is read by MPI, which does not report that.
 * Handles are pointers in one MPI and integers in another, so all arguments pass as words.
 */
#include "plugin/checker/exact/program/report.h"

DM_WRAPPED int MPI_Type_size(intptr_t type, int *size);
DM_WRAPPED int MPI_Type_get_true_extent(intptr_t type, intptr_t *lower, intptr_t *extent);

/* A type with gaps is left alone. MPI_IN_PLACE and its kin are small numbers, or near -1. */
static void report_message(const char *buffer, intptr_t count, intptr_t type, bool writes,
                           const void *code)
{
    int size = 0;
    intptr_t lower = 0;
    intptr_t extent = 0;
    if ((intptr_t)buffer > 4096 && (int)count > 0 && MPI_Type_size(type, &size) == 0 &&
        MPI_Type_get_true_extent(type, &lower, &extent) == 0 && lower == 0 && extent == size) {
        dm_report(buffer, (size_t)(int)count * (size_t)size, writes, code);
    }
}

#define WORDS                                                                                      \
    intptr_t a, intptr_t b, intptr_t c, intptr_t d, intptr_t e, intptr_t f, intptr_t g,            \
        intptr_t h, intptr_t i, intptr_t j, intptr_t k, intptr_t l

#define WRAP(name, reports)                                                                        \
    DM_WRAPPED int __real_##name(WORDS);                                                           \
    DM_WRAPPER int __wrap_##name(WORDS);                                                           \
    int __wrap_##name(WORDS)                                                                       \
    {                                                                                              \
        reports;                                                                                   \
        return __real_##name(a, b, c, d, e, f, g, h, i, j, k, l);                                  \
    }

#define SENDS(buffer, count, type)                                                                 \
    report_message((const char *)(buffer), count, type, false, DM_CALLER)
#define RECEIVES(buffer, count, type)                                                              \
    report_message((const char *)(buffer), count, type, true, DM_CALLER)

WRAP(MPI_Send, SENDS(a, b, c))
WRAP(MPI_Isend, SENDS(a, b, c))
WRAP(MPI_Recv, RECEIVES(a, b, c))
WRAP(MPI_Irecv, RECEIVES(a, b, c))
WRAP(MPI_Sendrecv, (SENDS(a, b, c), RECEIVES(f, g, h)))
WRAP(MPI_Reduce, SENDS(a, c, d))
WRAP(MPI_Allreduce, SENDS(a, c, d))
