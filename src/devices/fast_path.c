/* Whether a device gets the fast path: the setting, and a trial. */
#include "devices/fast_path.h"

#include "base/error.h"
#include "base/log.h"
#include "base/settings.h"
#include "devices/cuda_driver.h"
#include "devices/loss.h"
#include "devices/registry.h"

#include <omp.h>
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

/* The runtime writes the probe, a stream overwrites half of it, and the runtime reads it back. */
static devmem_status round_trip(struct dm_device *device, void *stream, unsigned char *probe)
{
    enum {
        HALF = DM_PROBE_BYTES / 2
    };
    unsigned char sent[DM_PROBE_BYTES];
    unsigned char received[DM_PROBE_BYTES] = {0};
    const int host = omp_get_initial_device();
    memset(sent, 0x5A, sizeof sent);
    const int error = omp_target_memcpy(probe, sent, sizeof sent, 0, 0, device->id, host);
    memset(sent, 0xC3, HALF);
    devmem_status status = dm_stream_follow_runtime(device, stream, device);
    if (status == DEVMEM_OK) {
        status =
            dm_stream_copy(device, stream, dm_on_device(device, probe), dm_on_host(sent), HALF);
    }
    if (status == DEVMEM_OK) {
        status = dm_stream_wait(device, stream);
    }
    if (status == DEVMEM_OK &&
        (error || omp_target_memcpy(received, probe, sizeof received, 0, 0, host, device->id) ||
         memcmp(sent, received, sizeof sent) != 0)) {
        status = dm_fail(DEVMEM_ERR_DEVICE, "a trial copy came back wrong");
    }
    return status;
}

static devmem_status verify(struct dm_device *device, void *probe)
{
    if (dm_cuda.missing) {
        return dm_fail(DEVMEM_ERR_UNSUPPORTED, "the NVIDIA driver has no %s", dm_cuda.missing);
    }
    void *stream = NULL;
    devmem_status status = dm_stream_create(device, &stream);
    if (status == DEVMEM_OK) {
        status = round_trip(device, stream, probe);
        dm_stream_destroy(device, stream);
    }
    memset(&device->traffic, 0, sizeof device->traffic); /* the trial is not the program's */
    return status;
}

void dm_fast_path_start(struct dm_device *device, void *probe)
{
    pthread_once(&setting_once, read_setting);
    if (dm_any_device_is_lost()) {
        device->avoids_directives = true;
    }
    const struct dm_error earlier = dm_error_save();
    device->fast = allowed && verify(device, probe) == DEVMEM_OK;
    if (allowed && !device->fast) {
        dm_log(DEVMEM_LOG_WARNING,
               "device %d uses the portable path, with no pinned memory or overlap (%s); "
               "DEVMEM_FAST_PATH=off silences this",
               device->id, devmem_last_error());
    }
    dm_error_restore(&earlier);
}
