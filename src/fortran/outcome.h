/* How a call of the modules ends: in `stat` and `errmsg`, or by stopping the program. */
#ifndef DEVMEM_FORTRAN_OUTCOME_H
#define DEVMEM_FORTRAN_OUTCOME_H

#include <devmem.h>

#include <ISO_Fortran_binding.h>

enum {
    DM_MESSAGE_MAX = 1024
};

/* A status with its message, kept while calls that clean up may replace the last error. */
struct dm_outcome {
    devmem_status status;
    char message[DM_MESSAGE_MAX];
};

/* Makes the text this thread's last error, and gives `status` back. */
devmem_status dm_refuse(devmem_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The last error, without the name of the C function that begins it. */
const char *dm_cause(void);

/* Keeps a failure and the last error in `outcome`, unless that holds a failure already. */
void dm_keep_first_failure(struct dm_outcome *outcome, devmem_status status);

/* Makes a kept failure the last error again, and gives its status. */
devmem_status dm_restore(const struct dm_outcome *outcome);

/*
 * Ends the Fortran procedure with this name as `allocate` ends. An absent argument is NULL. It does
 * not return from a failure if `stat` is absent.
 */
void dm_finish(const char *procedure, devmem_status status, int *stat, const CFI_cdesc_t *errmsg);

#endif
