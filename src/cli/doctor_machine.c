#include "doctor.h"
#include "installation.h"
#include "openmp_runtime.h"
#include "variables.h"

#include <devmem.h>

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum {
    CUDA_STUB_LIBRARY = 34,
    CUDA_NO_DEVICE = 100,
    CUDA_DRIVER_MISMATCH = 803
};

static bool variable_is(const char *name, const char *word)
{
    const char *value = getenv(name);
    char first[32];
    char more = 0;
    return value && sscanf(value, "%31s %c", first, &more) == 1 && strcasecmp(first, word) == 0;
}

static void warn_of_variable(const char *finding, const char *remedy)
{
    doctor_say(DOCTOR_WARNING, remedy, "%s", finding);
}

static void check_variables(void)
{
    variables_find_unknown(warn_of_variable);
    if (variable_is("OMP_TARGET_OFFLOAD", "disabled")) {
        doctor_say(DOCTOR_PROBLEM, "unset OMP_TARGET_OFFLOAD",
                   "OMP_TARGET_OFFLOAD=disabled turns every device off");
    } else {
        doctor_say(DOCTOR_OK, NULL, "OMP_TARGET_OFFLOAD allows offloading");
    }
}

void doctor_check_runtime(const struct elf_file *file, const char *path)
{
    if (installation_is_llvm() && openmp_runtime_is_libgomp(file)) {
        doctor_say(DOCTOR_PROBLEM, "build with Clang, or use a devmem that GCC built",
                   "the OpenMP runtime %s is not LLVM's, which this devmem needs", path);
    } else if (installation_is_llvm()) {
        doctor_say(DOCTOR_OK, NULL, "the OpenMP runtime %s is LLVM's, as devmem's is", path);
    } else if (!openmp_runtime_is_libgomp(file)) {
        doctor_say(DOCTOR_PROBLEM,
                   "build with GCC, and make sure that libgomp.so.1 is not a link to another "
                   "runtime, as it can be under conda",
                   "the OpenMP runtime %s is not libgomp, which devmem and GCC's kernels need",
                   path);
    } else if (!openmp_runtime_loads_plugins(file)) {
        doctor_say(DOCTOR_PROBLEM,
                   "use the system's libgomp.so.1: name it in LD_PRELOAD, or take this one's "
                   "folder out of LD_LIBRARY_PATH and the program's run path",
                   "the OpenMP runtime %s loads no plugins, so it never finds a device: it was "
                   "built without offloading, as conda's is",
                   path);
    } else {
        doctor_say(DOCTOR_OK, NULL, "the OpenMP runtime %s can load plugins", path);
    }
}

/* Returns whether this process's runtime could offer a device. */
static bool check_own_runtime(bool report)
{
    const char *path = installation_runtime();
    struct elf_file file;
    const char *failure = elf_file_open(&file, path);
    if (failure) {
        doctor_say(DOCTOR_SKIPPED, NULL, "cannot read the OpenMP runtime %s: %s", path, failure);
        return true;
    }
    if (report) {
        doctor_check_runtime(&file, path);
    }
    const bool loads_plugins = installation_is_llvm() || openmp_runtime_loads_plugins(&file);
    elf_file_close(&file);
    return loads_plugins;
}

static void check_nvidia_driver(void *driver)
{
    int (*initialise)(unsigned) = NULL;
    void *symbol = dlsym(driver, "cuInit");
    memcpy(&initialise, &symbol, sizeof initialise);
    const int result = initialise ? initialise(0) : CUDA_STUB_LIBRARY;
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (result == 0) {
        doctor_say(DOCTOR_OK, NULL, "the NVIDIA driver starts and has a GPU");
    } else if (result == CUDA_NO_DEVICE && visible) {
        doctor_say(DOCTOR_PROBLEM,
                   "unset or correct CUDA_VISIBLE_DEVICES; in a batch job, ask for a GPU",
                   "the NVIDIA driver finds no GPU with CUDA_VISIBLE_DEVICES=%s", visible);
    } else if (result == CUDA_NO_DEVICE) {
        doctor_say(DOCTOR_PROBLEM, "use a GPU node, or give the container access to its GPUs",
                   "the NVIDIA driver finds no GPU");
    } else if (result == CUDA_STUB_LIBRARY) {
        doctor_say(DOCTOR_PROBLEM, "take the CUDA toolkit's stubs folder out of LD_LIBRARY_PATH",
                   "libcuda.so.1 is a stub for linking, not a driver");
    } else if (result == CUDA_DRIVER_MISMATCH) {
        doctor_say(DOCTOR_PROBLEM, "reboot after a driver upgrade, or install matching versions",
                   "libcuda.so.1 and the NVIDIA kernel module have different versions");
    } else {
        doctor_say(DOCTOR_PROBLEM, "check the driver with nvidia-smi",
                   "the NVIDIA driver does not start: cuInit gives error %d", result);
    }
}

static void check_amd_driver(void)
{
    if (access("/dev/kfd", R_OK | W_OK) == 0) {
        doctor_say(DOCTOR_OK, NULL, "there is an AMD GPU driver");
    } else {
        doctor_say(DOCTOR_PROBLEM, "join the group that owns /dev/kfd, usually `render`",
                   "the AMD GPU driver's /dev/kfd cannot be used: %s", strerror(errno));
    }
}

/* Returns the name of the plugin that suits the driver. It stays loaded, as it may have threads. */
static const char *check_driver(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (driver) {
        check_nvidia_driver(driver);
    } else if (access("/dev/kfd", F_OK) == 0) {
        check_amd_driver();
        return "gcn";
    } else {
        doctor_say(DOCTOR_PROBLEM,
                   installation_is_llvm()
                       ? "install the GPU's driver, or use a GPU node"
                       : "install the GPU's driver, or use a GPU node; to work without a GPU, use "
                         "`devmem run` or DEVMEM_EMULATE=1",
                   "no GPU driver: there is no /dev/kfd (AMD), and for NVIDIA, %s", dlerror());
    }
    return "nvptx";
}

static void check_plugin(const char *kind)
{
    char name[64];
    snprintf(name, sizeof name, "libgomp-plugin-%s.so.1", kind);
    void *plugin = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    if (!plugin) {
        doctor_say(DOCTOR_PROBLEM,
                   strcmp(kind, "gcn") == 0
                       ? "install the plugin (Debian and Ubuntu: libgomp-plugin-amdgcn1)"
                       : "install the plugin (Debian and Ubuntu: libgomp-plugin-nvptx1)",
                   "no libgomp plugin for the GPU: %s", dlerror());
    } else if (dlsym(plugin, "devmem_emulator_attach")) {
        doctor_say(DOCTOR_PROBLEM,
                   "to use a GPU, unset DEVMEM_EMULATE, and give `devmem run` the option --gpu",
                   "emulated devices take the place of NVIDIA GPUs");
    } else {
        doctor_say(DOCTOR_OK, NULL, "%s loads", name);
    }
}

/* libgomp loads every plugin that is installed, so AMD's matters on any machine. */
static void check_hsa_runtime(void)
{
    const char *name = getenv("HSA_RUNTIME_LIB");
    if (!dlopen("libgomp-plugin-gcn.so.1", RTLD_LAZY | RTLD_LOCAL)) {
        return;
    }
    void *runtime = dlopen(name ? name : "libhsa-runtime64.so.1", RTLD_LAZY | RTLD_LOCAL);
    void *symbol = runtime ? dlsym(runtime, "hsa_init") : NULL;
    int (*initialise)(void) = NULL;
    memcpy(&initialise, &symbol, sizeof initialise);
    const int result = initialise ? initialise() : 0;
    if (result != 0) {
        doctor_say(DOCTOR_PROBLEM,
                   "without an AMD GPU, remove the plugin (Debian and Ubuntu: "
                   "libgomp-plugin-amdgcn1), or set HSA_RUNTIME_LIB=none",
                   "libgomp has a plugin for AMD GPUs, but the HSA runtime does not start (error "
                   "0x%x), which from libgomp 14 on ends every offload program",
                   (unsigned)result);
    }
}

static void check_default_device(int count)
{
    const char *value = getenv("OMP_DEFAULT_DEVICE");
    if (value && strtol(value, NULL, 10) >= count) {
        doctor_say(DOCTOR_PROBLEM, "unset OMP_DEFAULT_DEVICE, or name a device of `devmem info`",
                   "OMP_DEFAULT_DEVICE=%s is no GPU, so a kernel with no device clause runs on "
                   "the host",
                   value);
    }
}

static void check_devices(void)
{
    devmem_log_set_level(DEVMEM_LOG_ERROR); /* the finding below replaces the library's warning */
    const int count = devmem_device_count();
    const char *first = count > 0 ? devmem_device_module(0) : "HOST";
    if (first && installation_is_llvm() &&
        (strcmp(first, "GENERIC") == 0 || strcmp(first, "HOST") == 0)) {
        doctor_say(DOCTOR_PROBLEM, DOCTOR_REBUILD_FOR_GPU,
                   "the driver is there, but libomptarget offers no GPU that devmem was built for");
        return;
    }
    if (first && strcmp(first, "HOST") == 0) {
        doctor_say(DOCTOR_PROBLEM,
                   "install libgomp and its plugin from one GCC version (for AMD, also the HSA "
                   "runtime); GOMP_DEBUG=1 makes libgomp say more",
                   "the driver and the plugin are there, but libgomp offers no device");
        return;
    }
    for (int id = 0; id < count; id++) {
        const char *module = devmem_device_module(id);
        if (module) {
            doctor_say(DOCTOR_OK, NULL, "device %d is %s (%s)", id, devmem_device_name(id), module);
        } else {
            doctor_say(DOCTOR_PROBLEM, "see what else uses the GPU, with nvidia-smi or rocm-smi",
                       "device %d cannot be used: %s", id, devmem_last_error());
        }
    }
    check_default_device(count);
}

void doctor_check_machine(bool with_runtime)
{
    const int earlier = doctor_problems();
    check_variables();
    const bool can_ask = check_own_runtime(with_runtime);
    const char *plugin = check_driver();
    if (!installation_is_llvm()) { /* libomptarget has its plugins built in */
        check_plugin(plugin);
        check_hsa_runtime();
    }
    /* Asked about a driver that fails, libgomp 14 and later end the process. */
    if (doctor_problems() > earlier) {
        return;
    }
    if (can_ask) {
        check_devices();
    } else {
        doctor_say(DOCTOR_SKIPPED, NULL, "the devices: this command's own runtime, %s, finds none",
                   installation_runtime());
    }
}
