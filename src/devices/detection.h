/* Finding out what a device is. */
#ifndef DM_DEVICES_DETECTION_H
#define DM_DEVICES_DETECTION_H

#include "devices/device.h"

/* Makes the device for a valid id. The caller holds the registry's lock. */
devmem_status dm_device_detect(int id, bool is_host, struct dm_device **out);

#endif
