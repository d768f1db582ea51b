/* Whether a device gets the fast path: the setting, and a trial. */
#include "devices/fast_path.h"

#include "base/error.h"
#include "base/log.h"
#include "base/settings.h"
#include "devices/modules.h"
#include "devices/registry.h"
#include "devices/runtime.h"

#include <pthread.h>
#include <string.h>

static atomic_bool allowed;
static pthread_once_t setting_once = PTHREAD_ONCE_INIT;

static void read_setting(void)
{
    allowed = dm_setting_switch("DEVMEM_FAST_PATH", true);
}

bool dm_fast_path_is_allowed(void)
{
    pthread_once(&setting_once, read_setting);
    return allowed;
}

devmem_status devmem_fast_path_set_enabled(bool enabled)
{
    dm_call_begin(__func__);
    pthread_once(&setting_once, read_setting);
    if (dm_registry_phase != DM_NOT_STARTED && enabled != allowed) {
        return dm_call_end(dm_fail(DEVMEM_ERR_BUSY, "devices are in use; choose before the "
                                                    "first device call"));
    }
    allowed = enabled;
    return dm_call_end(DEVMEM_OK);
}

/* A module that declines pageable memory gets the same bytes again, pinned. */
static devmem_status upload_on_stream(struct dm_device *device, void *stream, void *to, void *from,
                                      size_t bytes)
{
    const devmem_module_address target = {&device->info, to};
    const devmem_module_address source = {NULL, from};
    devmem_status status =
        device->native->stream_copy(&device->info, stream, target, source, bytes);
    const bool needs_pin = status == DEVMEM_ERR_UNSUPPORTED;
    if (needs_pin && !dm_host_register(device, from, bytes, false)) {
        return dm_fail(DEVMEM_ERR_DEVICE, "the memory for a trial copy could not be pinned");
    }
    if (needs_pin) {
        status = device->native->stream_copy(&device->info, stream, target, source, bytes);
    }
    status =
        status == DEVMEM_OK ? dm_stream_wait(device, stream) : dm_module_result(device, status);
    if (needs_pin) {
        dm_host_unregister(device, from);
    }
    return status;
}

/* The runtime writes the probe, a stream overwrites half of it, and the runtime reads it back. */
static devmem_status round_trip(struct dm_device *device, void *stream, unsigned char *probe)
{
    enum {
        HALF = DM_PROBE_BYTES / 2
    };
    /* The program cannot have pinned these. The registry's lock guards them. */
    static unsigned char sent[DM_PROBE_BYTES];
    unsigned char received[DM_PROBE_BYTES] = {0};
    memset(sent, 0x5A, sizeof sent);
    devmem_status status = dm_runtime_copy(device, DM_UPLOAD, probe, sent, sizeof sent);
    memset(sent, 0xC3, HALF);
    if (status == DEVMEM_OK) {
        status = dm_stream_follow_runtime(device, stream, device);
    }
    if (status == DEVMEM_OK) {
        status = upload_on_stream(device, stream, probe, sent, HALF);
    }
    if (status == DEVMEM_OK) {
        status = dm_runtime_copy(device, DM_DOWNLOAD, received, probe, sizeof received);
    }
    return status == DEVMEM_OK && memcmp(sent, received, sizeof sent) != 0
               ? dm_fail(DEVMEM_ERR_DEVICE, "a trial copy came back wrong")
               : status;
}

void dm_fast_path_start(struct dm_device *device, void *probe)
{
    if (!device->hardware->stream_create || !probe || !dm_fast_path_is_allowed()) {
        return;
    }
    const struct dm_error earlier = dm_error_save();
    const devmem_module *portable = device->native;
    void *stream = NULL;
    device->native = device->hardware;
    if (dm_stream_create(device, &stream) == DEVMEM_OK) {
        device->fast = round_trip(device, stream, probe) == DEVMEM_OK;
        dm_stream_destroy(device, stream);
    }
    memset(&device->traffic, 0, sizeof device->traffic); /* the trial is not the program's */
    if (!device->fast) {
        device->native = portable;
        dm_log(DEVMEM_LOG_WARNING,
               "device %d uses the portable path, with no pinned memory or overlap (%s); "
               "DEVMEM_FAST_PATH=off silences this",
               device->id, devmem_last_error());
    }
    dm_error_restore(&earlier);
}
