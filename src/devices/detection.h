/* Finding out what a device is. */
#ifndef DM_DEVICES_DETECTION_H
#define DM_DEVICES_DETECTION_H

#include "devices/device.h"

/* Every module, in the order in which they are asked; ends with NULL. */
extern const struct dm_module *const dm_modules[];

/* Makes the device for a valid id. The caller holds the registry's lock. */
devmem_status dm_device_detect(int id, bool is_host, struct dm_device **out);

#endif
