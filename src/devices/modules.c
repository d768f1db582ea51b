#include "devices/modules.h"

#include "base/error.h"
#include "base/parse.h"

#include <stdio.h>
#include <string.h>

const devmem_module *dm_module_named(const char *name)
{
    size_t index = 0;
    while (dm_module_at(index) && !dm_parse_is_word(name, dm_module_at(index)->name)) {
        index++;
    }
    return dm_module_at(index);
}

devmem_status dm_module_recognise(const devmem_module *module, struct dm_device *device,
                                  void *probe)
{
    enum {
        DLPACK_EXTENSION = 12
    };
    static const devmem_module no_functions;
    devmem_module_device *info = &device->info;
    *info = (devmem_module_device){.struct_size = sizeof *info,
                                   .context = module->context,
                                   .id = device->id,
                                   .is_host = device->is_host,
                                   .headroom = (size_t)16 << 20,
                                   .dlpack_type = DLPACK_EXTENSION,
                                   .dlpack_id = device->id};
    snprintf(info->name, sizeof info->name, "OpenMP device %d", device->id);
    device->hardware = device->module = module;
    device->native = module->stream_create ? &no_functions : module;
    devmem_clear_error();
    devmem_status status = module->recognise(info, probe);
    info->name[sizeof info->name - 1] = info->pci_id[sizeof info->pci_id - 1] = '\0';
    device->name = info->name;
    device->headroom = info->headroom;
    status = status == DEVMEM_ERR_UNSUPPORTED ? status : dm_module_result(device, status);
    device->hardware = status == DEVMEM_OK ? module : NULL;
    return status;
}

/* An outside module's message does not begin with the call's name, and it may have set none. */
devmem_status dm_module_result(const struct dm_device *device, devmem_status status)
{
    if (status == DEVMEM_OK) {
        return status;
    }
    const char *text = devmem_last_status() == status ? devmem_last_error() : "it gave no reason";
    const char *function = dm_this_call.function ? dm_this_call.function : "";
    const size_t length = strlen(function);
    if (strncmp(text, function, length) != 0 || strncmp(text + length, ": ", 2) != 0) {
        dm_error_set(status, "module %s failed on device %d: %s", device->hardware->name,
                     device->id, text);
    }
    return status;
}

devmem_status dm_module_copy(const struct dm_device *device, enum dm_way way, void *to,
                             const void *from, size_t bytes)
{
    const devmem_module_address target = {way == DM_DOWNLOAD ? NULL : &device->info, to};
    const devmem_module_address source = {way == DM_UPLOAD ? NULL : &device->info, (void *)from};
    return dm_module_result(device, device->hardware->copy(&device->info, target, source, bytes));
}
