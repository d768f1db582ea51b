/* Whether an MPI launcher started this process, as its variables tell. */
#ifndef DM_BASE_MPI_RANK_H
#define DM_BASE_MPI_RANK_H

#include <stdbool.h>

/* Its digits, or NULL. */
const char *dm_mpi_rank(void);

bool dm_mpi_has_other_ranks(void);

#endif
