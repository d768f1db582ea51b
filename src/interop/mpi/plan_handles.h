/*
 * The handles of plans. A handle is a number that names a slot of a table, and is never given out
 * twice, so a stale or foreign one is refused without being dereferenced.
 */
#ifndef DM_INTEROP_MPI_PLAN_HANDLES_H
#define DM_INTEROP_MPI_PLAN_HANDLES_H

#include "interop/mpi/plan.h"

/* Gives the plan a handle, already taken by the caller. NULL after a failure. */
devmem_mpi_plan *dm_plan_add(struct dm_outcome *outcome, struct dm_plan *plan);

/* Keeps other threads off the plan, until it is put back or destroyed. NULL after a failure. */
struct dm_plan *dm_plan_take(struct dm_outcome *outcome, devmem_mpi_plan *handle);

void dm_plan_put_back(devmem_mpi_plan *handle);

/* Ends a handle that the caller has taken, and leaves its plan to the caller. */
void dm_plan_remove(devmem_mpi_plan *handle);

/* Ends a handle that the caller has taken, tells the peers, and frees the plan now or later. */
void dm_plan_destroy(devmem_mpi_plan *handle);

/* Frees the destroyed plans whose peers have answered since. It waits for none. */
void dm_plan_sweep_lingering(void);

/* For MPI_Finalize, when no other thread may be in a call. */
void dm_plan_destroy_all(void);

#endif
