/* Between devmem's devices and DLPack's names for them. */
#ifndef DM_INTEROP_DLPACK_DEVICES_H
#define DM_INTEROP_DLPACK_DEVICES_H

#include "interop/dlpack_abi.h"
#include "memory/host_bytes.h"

/* The name of a buffer's bytes on a device, or on the host if that is NULL. Hold no lock. */
devmem_status dm_dl_name_device(const struct dm_device *device, const struct dm_host_bytes *memory,
                                struct dm_dl_device *out);

/* The place that has this name. */
devmem_status dm_dl_find_place(struct dm_dl_device name, int *out);

#endif
