#include "devices/host_cpus.h"

#include <omp.h>

int dm_host_cpus(cpu_set_t *cpus)
{
    if (sched_getaffinity(0, sizeof *cpus, cpus) != 0) {
        return 0;
    }
    int ids[CPU_SETSIZE];
    for (int place = 0; place < omp_get_num_places(); place++) {
        const int count = omp_get_place_num_procs(place);
        if (count <= CPU_SETSIZE) {
            omp_get_place_proc_ids(place, ids);
            for (int index = 0; index < count; index++) {
                CPU_SET((size_t)ids[index], cpus);
            }
        }
    }
    return CPU_COUNT(cpus);
}
