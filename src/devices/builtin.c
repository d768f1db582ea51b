#include "devices/builtin.h"

#include "devices/amd/amd.h"
#include "devices/nvidia/nvidia.h"

static devmem_status recognise_any(devmem_module_device *device, void *probe)
{
    (void)device, (void)probe;
    return DEVMEM_OK;
}

/* GENERIC serves any OpenMP device that no other module recognises, with the defaults alone. */
static const devmem_module generic = {
    .struct_size = sizeof(devmem_module),
    .name = "GENERIC",
    .recognise = recognise_any,
};

const devmem_module *const dm_builtin_modules[] = {
    &dm_module_host, &dm_module_emulated, &dm_module_nvidia_gpu, &dm_module_amd_gpu, &generic, NULL,
};

struct dm_diagnosis dm_diagnose_drivers(void)
{
    const char *amd = dm_diagnose_amd();
    return dm_cuda_load_driver()
               ? dm_diagnose_nvidia()
               : dm_say("%s", amd ? amd
                                  : "no GPU driver was found (libcuda.so.1 or /dev/kfd); install "
                                    "one, or use a GPU node");
}
