/* A call's first failure, kept while the call goes on so that no peer is left waiting. */
#ifndef DM_INTEROP_MPI_FAILURE_H
#define DM_INTEROP_MPI_FAILURE_H

#include <devmem/mpi.h>

struct dm_outcome {
    const char *function;
    devmem_status status;
    char text[640];
};

static inline void dm_outcome_begin(struct dm_outcome *outcome, const char *function)
{
    outcome->function = function;
    outcome->status = DEVMEM_OK;
}

/* Does nothing after the first. */
void dm_outcome_set(struct dm_outcome *outcome, devmem_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Whether an MPI function succeeded. */
bool dm_outcome_check_mpi(struct dm_outcome *outcome, const char *function, int code);

#define DM_MPI(outcome, function, ...)                                                             \
    dm_outcome_check_mpi(outcome, #function, function(__VA_ARGS__))

/* Makes a failure the thread's last error, and gives the status. */
static inline devmem_status dm_outcome_end(const struct dm_outcome *outcome)
{
    return outcome->status == DEVMEM_OK ? DEVMEM_OK
                                        : devmem_set_error(outcome->status, outcome->text);
}

/* The last error without the name of the function, which the user did not call. */
const char *dm_last_cause(void);

#endif
