/* The list of modules, and what every call into one of them shares. */
#ifndef DM_DEVICES_MODULES_H
#define DM_DEVICES_MODULES_H

#include "devices/device.h"

/* The modules are numbered in the order in which they are asked. NULL comes after the last. */
const devmem_module *dm_module_at(size_t index);

/* NULL if no module has that name, in any letter case. */
const devmem_module *dm_module_named(const char *name);

/* Checks a program's table, and adds a copy of it. The caller holds the registry's lock. */
devmem_status dm_module_add(const devmem_module *module);

/*
 * Asks a module about a device that has its id and `is_host`. If the module recognises it, this
 * fills in the description, with the fast path off. Otherwise it gives DEVMEM_ERR_UNSUPPORTED or
 * the module's failure. With a built-in module it makes no OpenMP call, so the GPU plugin can use
 * it.
 */
devmem_status dm_module_recognise(const devmem_module *module, struct dm_device *device,
                                  void *probe);

/* Gives `status`. After a failure, it makes sure that the last error has the usual form. */
devmem_status dm_module_result(const struct dm_device *device, devmem_status status);

/* Copies through the module's own `copy`, which it must have, and counts nothing. */
devmem_status dm_module_copy(const struct dm_device *device, enum dm_way way, void *to,
                             const void *from, size_t bytes);

#endif
