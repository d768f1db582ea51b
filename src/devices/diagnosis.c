#include "devices/diagnosis.h"

#include "base/log.h"
#include "base/parse.h"
#include "base/text.h"
#include "devices/cuda_driver.h"
#include "devices/runtime.h"

#include <dlfcn.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool mandatory, disabled;

/* The runtime reads the variable as it loads, so a later change must not count here either. */
__attribute__((constructor(101))) static void read_offload_policy(void)
{
    const char *policy = getenv("OMP_TARGET_OFFLOAD");
    mandatory = policy && dm_parse_is_word(policy, "mandatory");
    disabled = policy && dm_parse_is_word(policy, "disabled");
}

bool dm_offload_is_mandatory(void)
{
    return mandatory;
}

bool dm_offload_is_disabled(void)
{
    return disabled;
}

void dm_warn_of_other_runtime(void)
{
    if (dlsym(RTLD_DEFAULT, DM_LIBOMPTARGET ? "GOMP_target_ext" : "__tgt_target_kernel")) {
        const char *other = DM_LIBOMPTARGET ? "libgomp" : "libomptarget";
        dm_log(DEVMEM_LOG_WARNING,
               "%s is loaded too, and kernels that use it cannot see devmem's mappings; build the "
               "kernels and devmem with one compiler",
               other);
    }
}

__attribute__((format(printf, 1, 2))) static struct dm_diagnosis say(const char *format, ...)
{
    struct dm_diagnosis diagnosis;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(diagnosis.text, sizeof diagnosis.text, format, arguments);
    va_end(arguments);
    return diagnosis;
}

/* A libgomp built without offloading lacks the names that it would look up in a plugin. */
static int find_libgomp_without_loader(struct dl_phdr_info *object, size_t size, void *path)
{
    static const char symbol[] = "GOMP_OFFLOAD_version";
    (void)size;
    if (!strstr(object->dlpi_name, "/libgomp.so")) {
        return 0;
    }
    for (int number = 0; number < object->dlpi_phnum; number++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[number];
        if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_W)) == PF_R &&
            memmem((const void *)(object->dlpi_addr + segment->p_vaddr), segment->p_filesz, symbol,
                   strlen(symbol))) {
            return 1;
        }
    }
    *(const char **)path = object->dlpi_name;
    return 1;
}

struct dm_diagnosis dm_diagnose_runtime(void)
{
    if (disabled) {
        return say("OMP_TARGET_OFFLOAD=disabled turns every device off; unset it");
    }
    const char *path = NULL;
    if (!DM_LIBOMPTARGET) {
        dl_iterate_phdr(find_libgomp_without_loader, &path);
    }
    if (path) {
        return say("the OpenMP runtime in use, %s, was built without offloading, as conda's is; "
                   "use the system's libgomp.so.1 instead, for example through LD_PRELOAD",
                   path);
    }
    return (struct dm_diagnosis){""};
}

static bool has_plugin(const char *name)
{
    void *plugin = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    if (plugin) {
        dlclose(plugin);
    }
    return plugin != NULL;
}

static struct dm_diagnosis diagnose_nvidia(void)
{
    const int result = dm_cuda.cuInit(0);
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (result == DM_CUDA_ERROR_NO_DEVICE && visible) {
        return say(
            "the NVIDIA driver finds no GPU with CUDA_VISIBLE_DEVICES=%s; unset or correct it",
            dm_quote(visible).text);
    }
    if (result != DM_CUDA_SUCCESS) {
        return say("the NVIDIA driver does not start (error %d: %s); check it with nvidia-smi",
                   result, dm_cuda_error_text(result));
    }
    if (DM_LIBOMPTARGET) {
        return say("the NVIDIA driver works, but libomptarget offers none of its GPUs; build "
                   "devmem and the kernels with DEVMEM_OFFLOAD_ARCH set to this GPU's");
    }
    if (!has_plugin("libgomp-plugin-nvptx.so.1")) {
        return say("libgomp's NVIDIA plugin is missing; install it (on Debian and Ubuntu, "
                   "libgomp-plugin-nvptx1)");
    }
    return say("the NVIDIA driver works, but libgomp offers none of its GPUs; check that libgomp "
               "and its nvptx plugin are of one GCC version, and the program's `omp requires`");
}

struct dm_diagnosis dm_diagnose_no_device(void)
{
    const struct dm_diagnosis obstacle = dm_diagnose_runtime();
    if (obstacle.text[0]) {
        return obstacle;
    }
    if (dm_cuda_load_driver()) {
        return diagnose_nvidia();
    }
    if (access("/dev/kfd", F_OK) == 0) {
        if (DM_LIBOMPTARGET) {
            return say("there is an AMD GPU driver, but libomptarget offers no device; check the "
                       "HSA runtime, your access to /dev/kfd, and devmem's DEVMEM_OFFLOAD_ARCH");
        }
        return say("there is an AMD GPU driver, but libgomp offers no device; install libgomp's "
                   "gcn plugin and the HSA runtime, and check your access to /dev/kfd");
    }
    return say(
        "no GPU driver was found (libcuda.so.1 or /dev/kfd); install one, or use a GPU node");
}
