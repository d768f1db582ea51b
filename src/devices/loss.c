#include "devices/loss.h"

#include "base/error.h"
#include "devices/modules.h"
#include "devices/registry.h"

static atomic_bool is_lost[DM_DEVICES_MAX], is_any_lost;

/*
 * The fault may have ended the module's other devices too. They are still tried, as their bytes may
 * be within reach, but only by calls that can fail softly.
 */
void dm_loss_note(const devmem_module *module, int id)
{
    is_any_lost = true;
    for (int other = 0; other < DM_DEVICES_MAX; other++) {
        struct dm_device *device = dm_registry[other];
        if (device && device->hardware == module) {
            device->avoids_directives = true;
        }
    }
    is_lost[id] = true;
    dm_error_append("Device %d is lost for this process, with the bytes on it, and only a new "
                    "process can use it again",
                    id);
}

bool dm_any_device_is_lost(void)
{
    return is_any_lost;
}

bool dm_device_is_lost(const struct dm_device *device)
{
    return is_lost[device->id];
}

/* A device has no module while it is being detected. */
static bool can_ask(const struct dm_device *device)
{
    return device->hardware && device->hardware->check_health;
}

static devmem_status check_health(const struct dm_device *device)
{
    const devmem_module *module = device->hardware;
    if (!can_ask(device) ||
        dm_module_result(device, module->check_health(&device->info)) == DEVMEM_OK) {
        return DEVMEM_OK;
    }
    dm_loss_note(module, device->id);
    return DEVMEM_ERR_DEVICE;
}

devmem_status dm_device_check_not_lost(const struct dm_device *device)
{
    if (!dm_device_is_lost(device)) {
        return DEVMEM_OK;
    }
    return check_health(device) == DEVMEM_OK
               ? dm_fail(DEVMEM_ERR_DEVICE, "device %d is lost for this process", device->id)
               : DEVMEM_ERR_DEVICE;
}

bool dm_device_proves_lost(const struct dm_device *device)
{
    if (!dm_device_is_lost(device) && can_ask(device)) {
        const struct dm_error earlier = dm_error_save();
        check_health(device);
        dm_error_restore(&earlier);
    }
    return dm_device_is_lost(device);
}
