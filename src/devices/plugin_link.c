#include "devices/plugin_link.h"

#include <dlfcn.h>
#include <stdio.h>

atomic_bool dm_plugin_serves[DM_DEVICES_MAX];
DM_THREAD_LOCAL devmem_status *dm_directive_failure;
DM_THREAD_LOCAL struct dm_download_override *dm_download_override;

bool dm_is_emulator(void *library)
{
    return dlsym(library, "devmem_emulator_attach") != NULL;
}

bool dm_has_loaded_real_plugin(const char *name)
{
    char soname[64];
    snprintf(soname, sizeof soname, "libgomp-plugin-%s.so.1", name);
    void *library = dlopen(soname, RTLD_LAZY | RTLD_NOLOAD);
    const bool is_real = library && !dm_is_emulator(library);
    if (library) {
        dlclose(library);
    }
    return is_real;
}
