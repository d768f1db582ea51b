#include "devices/emulation.h"

#include "base/error.h"
#include "base/host_memory.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/trace.h"
#include "devices/attachments.h"
#include "devices/builtin.h"
#include "devices/diagnosis.h"
#include "devices/plugin_link.h"
#include "devices/registry.h"
#include "devices/runtime.h"
#include "devices/symbols.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    LEAST_CAPACITY = 4096,
    LEAST_BANDWIDTH = 4096,
    MOST_LATENCY_US = 1000000
};

static bool is_in_call(void)
{
    return dm_this_call.depth > 0 && !dm_this_call.acts_as_directive;
}

static struct dm_download_override *download_override(void)
{
    return dm_download_override;
}

struct dm_emulator_state dm_emulator = {.intercepts_upload = dm_attachments_intercept,
                                        .download_override = download_override,
                                        .is_in_call = is_in_call};

/* It guards `attached` and changes to dm_emulator.requested. */
static struct dm_lock lock = {.rank = DM_RANK_DRIVER};
static bool attached;
static char directory[PATH_MAX]; /* this library's */
static pthread_once_t settings_once = PTHREAD_ONCE_INIT;

static void read_settings(void)
{
    const size_t half = dm_host_memory_total() / 2 >> 20 << 20;
    dm_emulator.capacity = dm_setting_host_size("DEVMEM_EMULATE_MEMORY", LEAST_CAPACITY, half);
    dm_emulator.check = dm_setting_switch("DEVMEM_CHECK", false);
    dm_emulator.poison = dm_setting_switch("DEVMEM_EMULATE_POISON", true);
    dm_emulator.link_bandwidth = dm_setting_bandwidth("DEVMEM_EMULATE_BANDWIDTH", LEAST_BANDWIDTH);
    dm_emulator.link_latency =
        1000 * dm_setting_count("DEVMEM_EMULATE_LATENCY_US", MOST_LATENCY_US);
}

/*
 * libgomp asks the loader for its nvptx plugin by SONAME, and so gets the emulator once loaded.
 * With a `scope` of RTLD_GLOBAL, the emulator hears of each library that is loaded after it.
 */
static devmem_status attach(int scope)
{
    if (attached) {
        return DEVMEM_OK;
    }
    pthread_once(&settings_once, read_settings);
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/devmem/emulator.so", directory);
    /* One that `devmem run` has preloaded may come from another folder. */
    Dl_info preloaded;
    const void *entry = dlsym(RTLD_DEFAULT, "devmem_emulator_attach");
    if (entry && dladdr(entry, &preloaded)) {
        snprintf(path, sizeof path, "%s", preloaded.dli_fname);
    }
    void *plugin = dlopen(path, RTLD_NOW | scope);
    if (!plugin) {
        return dm_fail(DEVMEM_ERR_UNSUPPORTED,
                       "the emulator cannot be loaded (%s); it belongs in the folder `devmem` "
                       "beside libdevmem.so",
                       dlerror());
    }
    bool (*attach_state)(int, struct dm_emulator_state *) = NULL;
    attached = dm_find_function(plugin, "devmem_emulator_attach", &attach_state) &&
               attach_state(DM_EMULATOR_INTERFACE, &dm_emulator);
    if (!attached) {
        dlclose(plugin);
        return dm_fail(DEVMEM_ERR_UNSUPPORTED,
                       "%s belongs to another version of devmem; install both together", path);
    }
    dm_trace_share(plugin);
    return DEVMEM_OK;
}

static devmem_status request(int count)
{
    if (DM_LIBOMPTARGET) {
        return dm_fail(DEVMEM_ERR_UNSUPPORTED,
                       "the emulator needs GCC's libgomp, and this devmem was built for "
                       "libomptarget; there, a build with DEVMEM_OFFLOAD=none has CPU devices with "
                       "their own memory");
    }
    dm_lock(&lock);
    const devmem_status status = attach(RTLD_GLOBAL);
    if (status == DEVMEM_OK) {
        dm_emulator.requested = count;
    }
    dm_unlock(&lock);
    if (status == DEVMEM_OK) {
        dm_emulator.note_objects();
    }
    return status;
}

void dm_hide_broken_driver(void)
{
    if (!DM_LIBOMPTARGET && dm_emulator.requested == 0 && !dm_offload_is_disabled() &&
        dm_driver_is_broken()) {
        const struct dm_error earlier = dm_error_save();
        dm_lock(&lock);
        attach(RTLD_LOCAL);
        dm_unlock(&lock);
        dm_error_restore(&earlier);
    }
}

static const char too_late[] =
    "the OpenMP runtime had already chosen its devices. Ask for emulation before the first OpenMP "
    "device call: link or load libdevmem earlier, and set DEVMEM_EMULATE or call devmem_emulate() "
    "first";

void dm_emulation_check(void)
{
    if (dm_emulator.requested == 0 && dm_setting_switch("DEVMEM_CHECK", false)) {
        dm_log(DEVMEM_LOG_WARNING, "nothing is checked: DEVMEM_CHECK needs an emulated device; "
                                   "set DEVMEM_EMULATE=1 too, or use `devmem run --check`");
    }
    if (dm_emulator.requested > 0 && dm_emulator.offered == 0) {
        const struct dm_diagnosis obstacle = dm_diagnose_runtime();
        dm_log(DEVMEM_LOG_WARNING, "there is no emulated device: %s",
               obstacle.text[0] ? obstacle.text : too_late);
    }
}

static devmem_status emulate(int count)
{
    if (count < 1 || count > DEVMEM_EMULATE_MAX) {
        return dm_fail(DEVMEM_ERR_ARGUMENT, "cannot emulate %d devices; ask for 1 to %d", count,
                       DEVMEM_EMULATE_MAX);
    }
    devmem_status status = dm_registry_check_usable();
    if (status == DEVMEM_OK) {
        status = request(count);
    }
    if (status != DEVMEM_OK) {
        return status;
    }
    /* Only making the runtime choose shows whether it had chosen before. */
    dm_registry_start_runtime();
    const int offered = dm_emulator.offered;
    dm_emulator.requested = offered;
    if (offered == 0) {
        const struct dm_diagnosis obstacle = dm_diagnose_runtime();
        return obstacle.text[0] ? dm_fail(DEVMEM_ERR_UNSUPPORTED, "%s", obstacle.text)
                                : dm_fail(DEVMEM_ERR_BUSY, "%s", too_late);
    }
    if (offered != count) {
        return dm_fail(DEVMEM_ERR_BUSY,
                       "cannot emulate %d devices: the process has started with %d, and the OpenMP "
                       "runtime keeps that number",
                       count, offered);
    }
    return DEVMEM_OK;
}

devmem_status devmem_emulate(int count)
{
    dm_call_begin(__func__);
    return dm_call_end(emulate(count));
}

devmem_status devmem_emulate_set_memory(size_t bytes)
{
    dm_call_begin(__func__);
    if (bytes < LEAST_CAPACITY) {
        return dm_call_end(dm_fail(DEVMEM_ERR_ARGUMENT,
                                   "a capacity of %zu bytes is below the least, %d", bytes,
                                   LEAST_CAPACITY));
    }
    pthread_once(&settings_once, read_settings);
    if (dm_emulator.offered > 0 && dm_registry_phase != DM_NOT_STARTED &&
        bytes != dm_emulator.capacity) {
        return dm_call_end(dm_fail(DEVMEM_ERR_BUSY,
                                   "the emulated devices are in use, with %zu bytes each; "
                                   "set their capacity before the first device call",
                                   (size_t)dm_emulator.capacity));
    }
    dm_emulator.capacity = bytes;
    return dm_call_end(DEVMEM_OK);
}

devmem_status devmem_emulate_set_poison(bool poison)
{
    dm_call_begin(__func__);
    pthread_once(&settings_once, read_settings);
    dm_emulator.poison = poison;
    return dm_call_end(DEVMEM_OK);
}

devmem_status devmem_emulate_set_check(bool check)
{
    dm_call_begin(__func__);
    pthread_once(&settings_once, read_settings);
    if (dm_emulator.offered > 0 && check != dm_emulator.check) {
        return dm_call_end(dm_fail(DEVMEM_ERR_BUSY,
                                   "the emulated devices have started; call this before "
                                   "devmem_emulate and the first device call"));
    }
    dm_emulator.check = check;
    return dm_call_end(DEVMEM_OK);
}

static devmem_status set_link(size_t bytes_per_second, size_t latency_us)
{
    if (bytes_per_second > 0 && bytes_per_second < LEAST_BANDWIDTH) {
        return dm_fail(DEVMEM_ERR_ARGUMENT,
                       "a bandwidth of %zu bytes a second is below the least, %d; 0 is no limit",
                       bytes_per_second, LEAST_BANDWIDTH);
    }
    if (latency_us > MOST_LATENCY_US) {
        return dm_fail(DEVMEM_ERR_ARGUMENT, "a latency of %zu microseconds is above the most, %d",
                       latency_us, MOST_LATENCY_US);
    }
    pthread_once(&settings_once, read_settings);
    dm_emulator.link_bandwidth = bytes_per_second;
    dm_emulator.link_latency = 1000 * latency_us;
    return DEVMEM_OK;
}

devmem_status devmem_emulate_set_link(size_t bytes_per_second, size_t latency_us)
{
    dm_call_begin(__func__);
    return dm_call_end(set_link(bytes_per_second, latency_us));
}

/* The loader's path may be relative, so it is resolved before the program can change directory. */
static void find_directory(void)
{
    Dl_info library;
    if (dladdr(&dm_emulator, &library) && realpath(library.dli_fname, directory)) {
        *strrchr(directory, '/') = '\0';
    }
}

__attribute__((constructor)) static void emulate_from_environment(void)
{
    find_directory();
    dm_call_begin("DEVMEM_EMULATE");
    const int count = (int)dm_setting_count("DEVMEM_EMULATE", DEVMEM_EMULATE_MAX);
    if (count > 0 && request(count) != DEVMEM_OK) {
        dm_log(DEVMEM_LOG_ERROR, "%s", devmem_last_error());
        devmem_clear_error();
    }
    dm_call_end(DEVMEM_OK);
}
