/* What the AMD_GPU module offers beyond its table. */
#ifndef DM_DEVICES_AMD_GPU_H
#define DM_DEVICES_AMD_GPU_H

#include <stdbool.h>

/* Whether the process has loaded the HSA runtime. Once this is true, it calls the loader no more.
 */
bool dm_hsa_find_runtime(void);

#endif
