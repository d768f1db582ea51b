/* The processors that this process has been given. */
#ifndef DM_DEVICES_HOST_CPUS_H
#define DM_DEVICES_HOST_CPUS_H

#include <sched.h>

/*
 * Those of the calling thread, and those of OpenMP's places, since OMP_PROC_BIND ties that thread
 * to a single one. Gives their number, which is 0 if they are unknown. It takes no OpenMP lock.
 */
int dm_host_cpus(cpu_set_t *cpus);

#endif
