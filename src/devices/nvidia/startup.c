/* What devmem does about NVIDIA's driver before any GPU has been recognised. */
#include "base/text.h"
#include "devices/builtin.h"
#include "devices/nvidia/nvidia.h"
#include "devices/nvidia/primary.h"
#include "devices/plugin_link.h"
#include "devices/runtime.h"

#include <dlfcn.h>
#include <stdlib.h>

bool dm_driver_is_broken(void)
{
    const int result = dm_cuda_load_driver() ? dm_cuda.cuInit(0) : DM_CUDA_SUCCESS;
    return result != DM_CUDA_SUCCESS && result != DM_CUDA_ERROR_NO_DEVICE;
}

/*
 * The GPU plugin opens a device in the primary context. This does so where there is no plugin.
 * libgomp numbers its nvptx devices first, and as CUDA does.
 */
bool dm_open_in_best_context(int id, bool (*open_device)(int id))
{
    const bool offers =
        !DM_LIBOMPTARGET && !dm_plugin_opens_nvptx && dm_has_loaded_real_plugin("nvptx");
    const struct dm_primary primary = offers ? dm_primary_enter(id) : (struct dm_primary){0};
    const bool result = open_device(id);
    dm_primary_leave(primary);
    if (primary.context) {
        dm_offered_primary[id] = primary;
    }
    return result;
}

static bool has_plugin(const char *name)
{
    void *plugin = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    if (plugin) {
        dlclose(plugin);
    }
    return plugin != NULL;
}

struct dm_diagnosis dm_diagnose_nvidia(void)
{
    const int result = dm_cuda.cuInit(0);
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (result == DM_CUDA_ERROR_NO_DEVICE && visible) {
        return dm_say(
            "the NVIDIA driver finds no GPU with CUDA_VISIBLE_DEVICES=%s; unset or correct it",
            dm_quote(visible).text);
    }
    if (result != DM_CUDA_SUCCESS) {
        return dm_say("the NVIDIA driver does not start (error %d: %s); check it with nvidia-smi",
                      result, dm_cuda_error_text(result));
    }
    if (DM_LIBOMPTARGET) {
        return dm_say("the NVIDIA driver works, but libomptarget offers none of its GPUs; build "
                      "devmem and the kernels with DEVMEM_OFFLOAD_ARCH set to this GPU's");
    }
    if (!has_plugin("libgomp-plugin-nvptx.so.1")) {
        return dm_say("libgomp's NVIDIA plugin is missing; install it (on Debian and Ubuntu, "
                      "libgomp-plugin-nvptx1)");
    }
    return dm_say(
        "the NVIDIA driver works, but libgomp offers none of its GPUs; check that libgomp "
        "and its nvptx plugin are of one GCC version, and the program's `omp requires`");
}
