/* AMD_GPU, and the functions of its table that have a file of their own. */
#ifndef DM_DEVICES_AMD_AMD_H
#define DM_DEVICES_AMD_AMD_H

#include "devices/amd/hsa.h"
#include "devices/device.h"

extern const devmem_module dm_module_amd_gpu;

/* The module's whole state for a GPU is the handle of its agent. */
static inline dm_hsa_object dm_hsa_agent(const devmem_module_device *device)
{
    return (dm_hsa_object){(uintptr_t)device->state};
}

/* Why the runtime offers no GPU, or NULL if AMD's driver is not installed. */
const char *dm_diagnose_amd(void);

devmem_status dm_hsa_fail_copy(const devmem_module_device *device, enum dm_way way, size_t bytes,
                               int status);

static inline enum dm_way dm_hsa_way(devmem_module_address to, devmem_module_address from)
{
    return !from.device ? DM_UPLOAD : !to.device ? DM_DOWNLOAD : DM_WITHIN;
}

bool dm_hsa_pin(const devmem_module_device *device, void *host, size_t bytes, bool read_only);
void dm_hsa_unpin(const devmem_module_device *device, void *host);
devmem_status dm_hsa_stream_create(const devmem_module_device *device, void **out);
void dm_hsa_stream_destroy(const devmem_module_device *device, void *handle);
devmem_status dm_hsa_stream_copy(const devmem_module_device *device, void *handle,
                                 devmem_module_address to, devmem_module_address from,
                                 size_t bytes);
devmem_status dm_hsa_stream_wait(const devmem_module_device *device, void *handle);
devmem_status dm_hsa_event_record(const devmem_module_device *device, void **event, void *handle,
                                  bool may_spin);
devmem_status dm_hsa_event_wait(const devmem_module_device *device, void *event);
void dm_hsa_event_destroy(const devmem_module_device *device, void *event);

#endif
