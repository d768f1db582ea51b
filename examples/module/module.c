/*
 * THREADED, a device module that is written outside devmem. It gives one OpenMP device streams,
 * each of which is a thread that makes the copies. A module for real hardware would call its driver
 * there.
 *
 * It registers itself as its library loads, so it serves an unchanged program:
 *
 *     DEVMEM_EMULATE=1 LD_PRELOAD=./libthreaded_module.so devmem info
 *
 * THREADED_DEVICE names the device that it takes, which is 0 by default.
 */
#include "threaded.h"

#include <stdio.h>
#include <stdlib.h>

struct settings {
    long device;
};

/* A module for real hardware would ask its driver whether it knows the address `probe`. */
static devmem_status recognise(devmem_module_device *device, void *probe)
{
    const struct settings *settings = device->context;
    if (!probe || device->id != settings->device) {
        return DEVMEM_ERR_UNSUPPORTED;
    }
    snprintf(device->name, sizeof device->name, "OpenMP device %d, with threads", device->id);
    return DEVMEM_OK;
}

/* Streams are given only memory that has been pinned. A thread can copy any, so all is accepted. */
static bool pin(const devmem_module_device *device, void *host, size_t bytes, bool read_only)
{
    (void)device, (void)host, (void)bytes, (void)read_only;
    return true;
}

static void unpin(const devmem_module_device *device, void *host)
{
    (void)device, (void)host;
}

__attribute__((constructor)) static void register_module(void)
{
    static struct settings settings;
    const char *device = getenv("THREADED_DEVICE");
    settings.device = device ? strtol(device, NULL, 10) : 0;
    const devmem_module module = {
        .struct_size = sizeof module,
        .name = "THREADED",
        .context = &settings,
        .recognise = recognise,
        .run_directive = threaded_run_directive,
        .pin = pin,
        .unpin = unpin,
        .stream_create = threaded_stream_create,
        .stream_destroy = threaded_stream_destroy,
        .stream_copy = threaded_stream_copy,
        .stream_wait = threaded_stream_wait,
        .event_record = threaded_event_record,
        .event_wait = threaded_event_wait,
        .event_destroy = threaded_event_destroy,
    };
    if (devmem_module_register(&module) != DEVMEM_OK) {
        fprintf(stderr, "%s\n", devmem_last_error());
    }
}
