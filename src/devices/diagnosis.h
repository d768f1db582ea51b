/* Why a process has no offload device, and what to do about it. */
#ifndef DM_DEVICES_DIAGNOSIS_H
#define DM_DEVICES_DIAGNOSIS_H

#include <stdbool.h>

struct dm_diagnosis {
    char text[448];
};

/* Formats a diagnosis, as printf would. */
__attribute__((format(printf, 1, 2))) struct dm_diagnosis dm_say(const char *format, ...);

/* Whether the runtime was started with OMP_TARGET_OFFLOAD=mandatory. */
bool dm_offload_is_mandatory(void);
bool dm_offload_is_disabled(void);

/* Warns if the process has the offload runtime that devmem was not built for. */
void dm_warn_of_other_runtime(void);

/* What stops the runtime from loading any device, real or emulated; "" if nothing does. */
struct dm_diagnosis dm_diagnose_runtime(void);

/* The first missing link between the runtime and a GPU. The caller holds the registry's lock. */
struct dm_diagnosis dm_diagnose_no_device(void);

#endif
