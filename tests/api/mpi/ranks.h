/* What the MPI tests share. Every rank runs every test. */
#ifndef TESTS_MPI_RANKS_H
#define TESTS_MPI_RANKS_H

#include "places.h"

#include <devmem/mpi.h>

#define WORLD MPI_COMM_WORLD

/* The ranks form a ring. With two, `next` and `previous` are the same. */
extern int rank, ranks, next, previous;

/* The seed of the pattern that a rank sends. */
static inline unsigned seed_of(int sender)
{
    return 10 + (unsigned)sender;
}

/* Rank 0 sends and rank 1 receives, with tag 0. */
devmem_status pass(devmem_buffer *buffer, int place, size_t offset, size_t bytes);

/* Proves that nothing of a failed message is left to disturb the next. */
void assert_still_works(void);

/* A plan's message of one dimension. */
static inline devmem_mpi_rect range_of(devmem_buffer *buffer, int place, size_t offset,
                                       size_t bytes, int peer, int tag)
{
    return (devmem_mpi_rect){buffer, place, offset, 1, {bytes}, {0}, peer, tag};
}

/* Begins a round, and finishes it. */
devmem_status make_round(devmem_mpi_plan *plan);

int run_plan_tests(void);
int run_plan_failure_tests(void);
int run_large_plan_tests(void);
int run_message_tests(void);
int run_ring_tests(void);
int run_borrowing_tests(void);
int run_failure_tests(void);
int run_large_tests(void);

#endif
