/*
 * The built-in modules, and the help that they give before any device has been recognised. The
 * functions here are defined in the vendors' folders, or choose between those.
 */
#ifndef DM_DEVICES_BUILTIN_H
#define DM_DEVICES_BUILTIN_H

#include "devices/device.h"
#include "devices/diagnosis.h"

/* In the order in which they are asked. The last recognises any device, and NULL follows it. */
extern const devmem_module *const dm_builtin_modules[];

extern const devmem_module dm_module_host, dm_module_emulated;

/* Whether a driver is installed but does not start, over which libgomp would end the process. */
bool dm_driver_is_broken(void);

/* Which link between the runtime and a GPU's driver is missing. */
struct dm_diagnosis dm_diagnose_drivers(void);

/*
 * Gives `open_device(id)`, which is the first OpenMP call on an offload device. Meanwhile the
 * thread has the driver's context that the runtime should adopt.
 */
bool dm_open_in_best_context(int id, bool (*open_device)(int id));

#endif
