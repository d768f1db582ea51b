/*
 * OpenMP's device memory routines, for the layers above. The device must be usable: in a forked
 * child and during exit none of these may be called.
 */
#ifndef DM_DEVICES_RUNTIME_H
#define DM_DEVICES_RUNTIME_H

#include "devices/device.h"

/* The build sets this when the runtime is LLVM's. Otherwise it is GCC's libgomp. */
#ifndef DM_LIBOMPTARGET
#define DM_LIBOMPTARGET 0
#endif

/*
 * Runs a cell of the matrix on `host[0:bytes]`, and counts nothing. The caller has checked that the
 * runtime will not refuse it. Only the GPU plugin can report a failed copy; without it libgomp
 * exits.
 */
devmem_status dm_run_directive(struct dm_device *device, enum dm_action action,
                               devmem_direction direction, unsigned char *host, size_t bytes);

/* Whether a directive is as good a way to copy as dm_runtime_copy() is. */
bool dm_directive_can_copy(const struct dm_device *device, enum dm_way way);

/* Whether the number is that of OpenMP's initial device. */
bool dm_runtime_is_host(int number);

/* NULL if the device has no room, or is lost. `bytes` is not 0. */
void *dm_runtime_allocate(const struct dm_device *device, size_t bytes);

/* Does nothing on a lost device, where libgomp would exit. */
void dm_runtime_free(const struct dm_device *device, void *address);

/* Makes `address` the device copy of the host range. False if any of the range is mapped. */
bool dm_runtime_associate(const struct dm_device *device, const void *host, size_t bytes,
                          void *address);
void dm_runtime_disassociate(const struct dm_device *device, const void *host);

/* Whether none of the host range is mapped. */
bool dm_runtime_is_unmapped(const struct dm_device *device, const void *host, size_t bytes);

bool dm_runtime_is_present(const struct dm_device *device, const void *host);

/* The device copy of a host byte, which must be present. */
void *dm_runtime_translate(const struct dm_device *device, void *host);

/* Copies between ranges that do not overlap, waits for that, and counts it. */
devmem_status dm_runtime_copy(struct dm_device *device, enum dm_way way, void *to, const void *from,
                              size_t bytes);

#endif
