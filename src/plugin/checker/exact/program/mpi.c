/*
 * A halo that is sent before it has been brought back is read by MPI, which does not report that.
 * Handles are pointers in one MPI and integers in another, so all arguments pass as words.
 */
#include "plugin/checker/exact/program/report.h"

DM_WRAPPED int MPI_Type_size(intptr_t type, int *size);
DM_WRAPPED int MPI_Type_get_true_extent(intptr_t type, intptr_t *lower, intptr_t *extent);

DM_WRAPPED intptr_t MPI_Type_f2c(int type); /* not there if both languages have the same handles */

/* A type with gaps is left alone. MPI_IN_PLACE and its kin are small numbers, or near -1. */
static void report_message(const char *buffer, intptr_t count, intptr_t type, bool writes,
                           const void *code)
{
    int size = 0;
    intptr_t lower = 0;
    intptr_t extent = 0;
    if (MPI_Type_size && (intptr_t)buffer > 4096 && (int)count > 0 &&
        MPI_Type_size(type, &size) == 0 && MPI_Type_get_true_extent(type, &lower, &extent) == 0 &&
        lower == 0 && extent == size) {
        dm_report(buffer, (size_t)(int)count * (size_t)size, writes, code);
    }
}

/* Fortran passes everything by its address. */
static void report_fortran_message(const char *buffer, intptr_t count, intptr_t type, bool writes,
                                   const void *code)
{
    const int handle = *(const int *)type;
    report_message(buffer, *(const int *)count, MPI_Type_f2c ? MPI_Type_f2c(handle) : handle,
                   writes, code);
}

#define WORDS                                                                                      \
    intptr_t a, intptr_t b, intptr_t c, intptr_t d, intptr_t e, intptr_t f, intptr_t g,            \
        intptr_t h, intptr_t i, intptr_t j, intptr_t k, intptr_t l, intptr_t m

#define WRAP(name, reports)                                                                        \
    DM_WRAPPED int __real_##name(WORDS);                                                           \
    DM_WRAPPER int __wrap_##name(WORDS);                                                           \
    int __wrap_##name(WORDS)                                                                       \
    {                                                                                              \
        reports;                                                                                   \
        return __real_##name(a, b, c, d, e, f, g, h, i, j, k, l, m);                               \
    }

#define SENDS(report, buffer, count, type)                                                         \
    report((const char *)(buffer), count, type, false, DM_CALLER)
#define RECEIVES(report, buffer, count, type)                                                      \
    report((const char *)(buffer), count, type, true, DM_CALLER)

#define WRAP_ALL(report, send, isend, recv, irecv, sendrecv, reduce, allreduce)                    \
    WRAP(send, SENDS(report, a, b, c))                                                             \
    WRAP(isend, SENDS(report, a, b, c))                                                            \
    WRAP(recv, RECEIVES(report, a, b, c))                                                          \
    WRAP(irecv, RECEIVES(report, a, b, c))                                                         \
    WRAP(sendrecv, (SENDS(report, a, b, c), RECEIVES(report, f, g, h)))                            \
    WRAP(reduce, SENDS(report, a, c, d))                                                           \
    WRAP(allreduce, SENDS(report, a, c, d))

WRAP_ALL(report_message, MPI_Send, MPI_Isend, MPI_Recv, MPI_Irecv, MPI_Sendrecv, MPI_Reduce,
         MPI_Allreduce)
WRAP_ALL(report_fortran_message, mpi_send_, mpi_isend_, mpi_recv_, mpi_irecv_, mpi_sendrecv_,
         mpi_reduce_, mpi_allreduce_)
WRAP_ALL(report_fortran_message, mpi_send_f08_, mpi_isend_f08_, mpi_recv_f08_, mpi_irecv_f08_,
         mpi_sendrecv_f08_, mpi_reduce_f08_, mpi_allreduce_f08_)
