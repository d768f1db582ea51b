/*
 * Devices that a fault has ended. After an illegal address, a failed launch or the like, a driver
 * may fail every call for the rest of the process, and libgomp exits if it meets that in a
 * directive or a free. The record goes by device id, so the GPU plugin's devices share it. Nothing
 * here takes a lock or makes an OpenMP call.
 */
#ifndef DM_DEVICES_LOSS_H
#define DM_DEVICES_LOSS_H

#include "devices/device.h"

/* Records the loss of a device of this module, and adds to the last error what that means. */
void dm_loss_note(const devmem_module *module, int id);

bool dm_any_device_is_lost(void);
bool dm_device_is_lost(const struct dm_device *device);

/* Fails, and says why, if the device is lost. */
devmem_status dm_device_check_not_lost(const struct dm_device *device);

/*
 * Like dm_device_is_lost(), but asks the driver too, since the program's own work may have had
 * the fault. It leaves the last error alone.
 */
bool dm_device_proves_lost(const struct dm_device *device);

#endif
