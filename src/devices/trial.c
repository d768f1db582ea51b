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

enum {
    HALF = DM_PROBE_BYTES / 2,
    OLD = 0x5A,
    NEW = 0xC3
};

/* The program cannot have pinned these. The registry's lock guards them. */
static struct {
    unsigned char sent[HALF], received[DM_PROBE_BYTES];
} host;

/* A module that declines pageable memory gets the same bytes again, pinned. */
static devmem_status add_copy(struct dm_device *device, void *stream, devmem_module_address to,
                              devmem_module_address from, size_t bytes, bool *is_pinned)
{
    devmem_status status = device->native->stream_copy(&device->info, stream, to, from, bytes);
    if (status == DEVMEM_ERR_UNSUPPORTED && !*is_pinned) {
        *is_pinned = dm_host_register(device, &host, sizeof host, false);
        if (!*is_pinned) {
            return dm_fail(DEVMEM_ERR_DEVICE, "the memory for a trial copy could not be pinned");
        }
        status = device->native->stream_copy(&device->info, stream, to, from, bytes);
    }
    return status == DEVMEM_ERR_UNSUPPORTED
               ? dm_fail(DEVMEM_ERR_DEVICE, "its stream_copy declined memory that it had pinned")
               : dm_module_result(device, status);
}

static devmem_status check_received(const char *way)
{
    for (size_t index = 0; index < DM_PROBE_BYTES; index++) {
        if (host.received[index] != (index < HALF ? NEW : OLD)) {
            return dm_fail(DEVMEM_ERR_DEVICE, "a trial copy came back wrong %s", way);
        }
    }
    return DEVMEM_OK;
}

/* The stream overwrites half of the probe and reads it all, and an event says when it has. */
static devmem_status use_stream(struct dm_device *device, void *stream, void *probe)
{
    const devmem_module_address there = {&device->info, probe};
    bool is_pinned = false;
    void *marker = NULL;
    devmem_status status = dm_stream_follow_runtime(device, stream, device);
    if (status == DEVMEM_OK) {
        status = add_copy(device, stream, there, (devmem_module_address){NULL, host.sent}, HALF,
                          &is_pinned);
    }
    if (status == DEVMEM_OK) {
        status = add_copy(device, stream, (devmem_module_address){NULL, host.received}, there,
                          DM_PROBE_BYTES, &is_pinned);
    }
    status = status == DEVMEM_OK ? dm_marker_record(device, &marker, stream, true) : status;
    status = status == DEVMEM_OK ? dm_marker_wait(device, marker) : status;
    status = status == DEVMEM_OK ? check_received("from the stream, once its event was reached")
                                 : status;
    const struct dm_error failure = dm_error_save();
    const devmem_status finish = dm_stream_wait(device, stream);
    if (status != DEVMEM_OK) {
        dm_error_restore(&failure);
    }
    dm_marker_destroy(device, marker);
    if (is_pinned) {
        dm_host_unregister(device, &host);
    }
    return status == DEVMEM_OK ? finish : status;
}

/* The runtime writes the probe before the stream, and must see the stream's bytes afterwards. */
static devmem_status round_trip(struct dm_device *device, void *stream, unsigned char *probe)
{
    unsigned char old[DM_PROBE_BYTES];
    memset(old, OLD, sizeof old);
    memset(host.sent, NEW, sizeof host.sent);
    memset(host.received, 0, sizeof host.received);
    devmem_status status = dm_runtime_copy(device, DM_UPLOAD, probe, old, sizeof old);
    status = status == DEVMEM_OK ? use_stream(device, stream, probe) : status;
    if (status == DEVMEM_OK) {
        status = dm_runtime_copy(device, DM_DOWNLOAD, host.received, probe, sizeof host.received);
    }
    return status == DEVMEM_OK ? check_received("through the OpenMP runtime") : status;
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
