/* The public calls on one device: what it is, and which module serves it. */
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "devices/modules.h"
#include "devices/registry.h"

#include <stdio.h>
#include <string.h>

/* Lists the modules by how widely they apply: those that fit any device come first. */
static devmem_status fail_unknown(const char *name)
{
    char names[DM_MESSAGE_MAX] = "";
    for (unsigned flags = 0; flags <= DEVMEM_MODULE_OWN_KIND_ONLY; flags++) {
        for (size_t index = 0; dm_module_at(index); index++) {
            const size_t used = strlen(names);
            if (dm_module_at(index)->flags == flags) {
                snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "",
                         dm_module_at(index)->name);
            }
        }
    }
    return dm_fail(DEVMEM_ERR_MODULE, "there is no module %s; they are %s", dm_quote(name).text,
                   names);
}

static devmem_status bind(struct dm_device *device, const char *name)
{
    if (!name) {
        return dm_fail_null("module");
    }
    const devmem_module *module = dm_module_named(name);
    if (!module) {
        return fail_unknown(name);
    }
    if ((module->flags & DEVMEM_MODULE_OWN_KIND_ONLY) && module != device->hardware) {
        return dm_fail(DEVMEM_ERR_MODULE,
                       "%s serves only its own kind of device, and device %d was detected as %s",
                       module->name, device->id, device->hardware->name);
    }
    devmem_status status = DEVMEM_OK;
    dm_lock(&device->lock);
    if (module != device->module && device->mappings > 0) {
        status = dm_fail(DEVMEM_ERR_MODULE,
                         "device %d has %zu buffer(s) mapped under %s; exit them before binding %s",
                         device->id, device->mappings, device->module->name, module->name);
    } else if (module != device->module) {
        device->module = module;
        dm_log(DEVMEM_LOG_INFO, "bound device %d to module %s", device->id, module->name);
    }
    dm_unlock(&device->lock);
    return status;
}

devmem_status devmem_device_bind(int device, const char *module)
{
    dm_call_begin(__func__);
    struct dm_device *found = NULL;
    const devmem_status status = dm_device_get(device, &found);
    return dm_call_end(status == DEVMEM_OK ? bind(found, module) : status);
}

const char *devmem_device_module(int device)
{
    dm_call_begin(__func__);
    struct dm_device *found = NULL;
    const char *name = NULL;
    const devmem_status status = dm_device_get(device, &found);
    if (status == DEVMEM_OK) {
        dm_lock(&found->lock);
        name = found->module->name;
        dm_unlock(&found->lock);
    }
    dm_call_end(status);
    return name;
}

/* For reading a device's constant fields. */
static const struct dm_device *look_up(const char *function, int id)
{
    dm_call_begin(function);
    struct dm_device *device = NULL;
    dm_call_end(dm_device_get(id, &device));
    return device;
}

const char *devmem_device_name(int device)
{
    const struct dm_device *found = look_up(__func__, device);
    return found ? found->name : NULL;
}

bool devmem_device_has_own_memory(int device)
{
    const struct dm_device *found = look_up(__func__, device);
    return found && found->own_memory;
}

devmem_status devmem_device_get_properties(int device, devmem_device_properties *properties)
{
    dm_call_begin(__func__);
    struct dm_device *found = NULL;
    devmem_status status = dm_device_get(device, &found);
    if (status == DEVMEM_OK) {
        devmem_device_properties all = {
            .compute_major = found->info.compute_major,
            .compute_minor = found->info.compute_minor,
            .has_own_memory = found->own_memory,
            .has_fast_path = found->fast,
            .has_managed_memory = found->has_managed_memory,
            .has_plugin = found->has_plugin,
        };
        if (!dm_device_query_memory(found, &all.free_memory, &all.total_memory)) {
            all.free_memory = all.total_memory = 0;
        }
        memcpy(all.name, found->info.name, sizeof all.name);
        memcpy(all.pci_id, found->info.pci_id, sizeof all.pci_id);
        status = dm_deliver_struct(properties, &all, sizeof all, "properties");
    }
    return dm_call_end(status);
}
