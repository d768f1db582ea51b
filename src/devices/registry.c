#include "devices/registry.h"

#include "base/error.h"
#include "base/log.h"
#include "devices/detection.h"
#include "devices/diagnosis.h"
#include "devices/emulation.h"
#include "devices/modules.h"
#include "devices/runtime.h"

#include <omp.h>
#include <pthread.h>
#include <stdlib.h>

_Atomic(enum dm_phase) dm_registry_phase;
_Atomic(struct dm_device *) dm_registry[DM_DEVICES_MAX];

/* It guards the start, detection and the rest of these. */
static struct dm_lock lock = {.rank = DM_RANK_REGISTRY};
static int offload_devices;
static int usable_ids;
static struct dm_diagnosis why_no_device;
/* Only for leak checkers, which trust no pointer into the middle of an allocation. */
static void *volatile allocations[DM_DEVICES_MAX];

static void note_fork(void)
{
    if (dm_registry_phase == DM_RUNNING) {
        dm_registry_phase = DM_FORKED;
    }
}

/*
 * Device memory is not freed here: it goes with the runtime's contexts a moment later, and a free
 * that the driver refuses would change the exit status.
 */
static void shut_down(void)
{
    if (dm_registry_phase != DM_FORKED) {
        dm_registry_phase = DM_EXITING;
    }
}

static void note_exit(void)
{
    dm_calls_finish(shut_down);
}

static void watch_exit(void)
{
    atexit(note_exit);
}

/* At load, because a fork that is already waiting for the first call would skip a later handler. */
__attribute__((constructor(101))) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, note_fork);
}

/*
 * libgomp registers its exit handler in the first device query, and its directives silently do
 * nothing once that has run. Ours is registered after it, so that it runs just before.
 */
int dm_registry_start_runtime(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const int count = omp_get_num_devices();
    pthread_once(&once, watch_exit);
    /* Disabled, libomptarget still counts its devices, but runs every kernel on the host. */
    return DM_LIBOMPTARGET && dm_offload_is_disabled() ? 0 : count;
}

static void start(void)
{
    dm_hide_broken_driver();
    offload_devices = dm_registry_start_runtime();
    usable_ids = offload_devices < DM_DEVICES_MAX ? offload_devices : DM_DEVICES_MAX;
    dm_emulation_check();
    dm_warn_of_other_runtime();
    if (offload_devices == 0) {
        why_no_device = dm_diagnose_no_device();
        if (!dm_offload_is_mandatory()) {
            usable_ids = 1;
            dm_log(DEVMEM_LOG_WARNING,
                   "no offload device: %s. Device 0 is the host, where a missing copy goes "
                   "unnoticed%s",
                   why_no_device.text,
                   DM_LIBOMPTARGET ? "" : "; DEVMEM_EMULATE=1 gives a device with its own memory");
        }
    }
    dm_registry_phase = DM_RUNNING;
}

devmem_status dm_registry_check_usable(void)
{
    if (dm_call_is_nested()) {
        return dm_fail_nested();
    }
    if (dm_registry_phase == DM_FORKED) {
        return dm_fail(DEVMEM_ERR_FORKED,
                       "this process was forked after its parent had used a device, and devices do "
                       "not survive a fork; fork before the first device call, or exec");
    }
    if (dm_registry_phase == DM_EXITING) {
        return dm_fail(
            DEVMEM_ERR_EXITING,
            "the process is exiting and its devices are shut down; make this call before "
            "exit, or from an atexit handler registered after devmem_device_count()");
    }
    return DEVMEM_OK;
}

/* Succeeds with the registry started and locked. */
static devmem_status lock_registry(void)
{
    const devmem_status status = dm_registry_check_usable();
    if (status == DEVMEM_OK) {
        dm_lock(&lock);
        if (dm_registry_phase == DM_NOT_STARTED) {
            start();
        }
    }
    return status;
}

static devmem_status fail_no_device(int id)
{
    if (usable_ids == 0) {
        return dm_fail(DEVMEM_ERR_NO_DEVICE,
                       "there is no device %d, and OMP_TARGET_OFFLOAD=mandatory forbids using the "
                       "host: %s",
                       id, why_no_device.text);
    }
    if (usable_ids == 1) {
        return dm_fail(DEVMEM_ERR_NO_DEVICE, "there is no device %d; the only valid id is 0%s", id,
                       offload_devices ? "" : " (the host, as there is no offload device)");
    }
    return dm_fail(DEVMEM_ERR_NO_DEVICE, "there is no device %d; the valid ids are 0 to %d", id,
                   usable_ids - 1);
}

devmem_status dm_device_get_slowly(int id, struct dm_device **out)
{
    *out = NULL;
    devmem_status status = lock_registry();
    if (status != DEVMEM_OK) {
        return status;
    }
    if (id < 0 || id >= usable_ids) {
        status = fail_no_device(id);
    } else if (dm_registry[id]) {
        *out = dm_registry[id];
    } else {
        status = dm_device_detect(id, offload_devices == 0, out);
        dm_registry[id] = *out;
        allocations[id] = status == DEVMEM_OK ? (*out)->allocation : NULL;
    }
    dm_unlock(&lock);
    return status;
}

devmem_status dm_default_device_get(struct dm_device **out)
{
    const devmem_status status = dm_registry_check_usable();
    /* With no device, later runtimes give a negative number for the host, which is our id 0. */
    const int id = status == DEVMEM_OK ? omp_get_default_device() : 0;
    return dm_device_get(id < 0 ? 0 : id, out);
}

struct dm_device *dm_any_pinning_device(void)
{
    for (int id = 0; dm_registry_is_running() && id < DM_DEVICES_MAX; id++) {
        struct dm_device *device = dm_registry[id];
        if (device && device->native->pin) {
            return device;
        }
    }
    const struct dm_error earlier = dm_error_save();
    struct dm_device *device = NULL;
    dm_default_device_get(&device);
    dm_error_restore(&earlier);
    return device && device->native->pin ? device : NULL;
}

int devmem_device_count(void)
{
    dm_call_begin(__func__);
    int count = 0;
    devmem_status status = lock_registry();
    if (status == DEVMEM_OK) {
        count = usable_ids;
        status = count > 0 ? DEVMEM_OK : fail_no_device(0);
        dm_unlock(&lock);
    }
    dm_call_end(status);
    return count;
}

static devmem_status register_module(const devmem_module *module)
{
    for (int id = 0; id < usable_ids; id++) {
        const struct dm_device *device = dm_registry[id];
        if (device) {
            return dm_fail(DEVMEM_ERR_BUSY,
                           "device %d has been detected as %s already; register modules before "
                           "the first call that uses a device",
                           id, device->hardware->name);
        }
    }
    return dm_module_add(module);
}

devmem_status devmem_module_register(const devmem_module *module)
{
    dm_call_begin(__func__);
    devmem_status status = dm_registry_check_usable();
    if (status == DEVMEM_OK) {
        dm_lock(&lock);
        status = register_module(module);
        dm_unlock(&lock);
    }
    return dm_call_end(status);
}
