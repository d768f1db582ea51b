#include "devices/fast_path.h"

#include "devices/modules.h"
#include "devices/runtime.h"

static devmem_module_address for_module(struct dm_address address)
{
    return (devmem_module_address){address.device ? &address.device->info : NULL, address.pointer};
}

static devmem_status result_or_refusal(const struct dm_device *device, devmem_status status)
{
    return status == DEVMEM_ERR_UNSUPPORTED ? status : dm_module_result(device, status);
}

/* ---- The thread's context ---- */

void dm_context_begin(const struct dm_device *device)
{
    if (device->native->begin_calls) {
        device->native->begin_calls(&device->info);
    }
}

void dm_context_end(const struct dm_device *device)
{
    if (device->native->end_calls) {
        device->native->end_calls(&device->info);
    }
}

void dm_context_keep(const struct dm_device *device)
{
    if (device->native->adopt_thread) {
        device->native->adopt_thread(&device->info);
    }
}

/* ---- Streams and markers ---- */

devmem_status dm_stream_create(const struct dm_device *device, void **out)
{
    return dm_module_result(device, device->native->stream_create(&device->info, out));
}

void dm_stream_destroy(const struct dm_device *device, void *stream)
{
    device->native->stream_destroy(&device->info, stream);
}

devmem_status dm_stream_wait(const struct dm_device *device, void *stream)
{
    return dm_module_result(device, device->native->stream_wait(&device->info, stream));
}

devmem_status dm_marker_record(const struct dm_device *device, void **marker, void *stream,
                               bool may_spin)
{
    return dm_module_result(device,
                            device->native->event_record(&device->info, marker, stream, may_spin));
}

devmem_status dm_marker_wait(const struct dm_device *device, void *marker)
{
    return dm_module_result(device, device->native->event_wait(&device->info, marker));
}

void dm_marker_destroy(const struct dm_device *device, void *marker)
{
    if (marker) {
        device->native->event_destroy(&device->info, marker);
    }
}

/* ---- The runtime's own copies, which by default have ended when they return ---- */

devmem_status dm_stream_follow_runtime(const struct dm_device *device, void *stream,
                                       struct dm_device *other)
{
    const devmem_module *module = device->native;
    return module->stream_follow_runtime
               ? dm_module_result(
                     device, module->stream_follow_runtime(&device->info, stream, &other->info))
               : DEVMEM_OK;
}

bool dm_runtime_is_idle(const struct dm_device *device)
{
    return !device->native->runtime_is_idle || device->native->runtime_is_idle(&device->info);
}

devmem_status dm_runtime_settle(struct dm_address address)
{
    const struct dm_device *device = address.device;
    return device->native->runtime_wait
               ? dm_module_result(device,
                                  device->native->runtime_wait(&device->info, address.pointer))
               : DEVMEM_OK;
}

/* Without the fast path, a download of one byte waits for the uploads before it. */
devmem_status dm_device_finish_uploads(struct dm_address address)
{
    unsigned char byte = 0;
    if (!address.device || !address.device->hardware->runtime_wait) {
        return DEVMEM_OK;
    }
    return address.device->fast
               ? dm_runtime_settle(address)
               : dm_runtime_copy(address.device, DM_DOWNLOAD, &byte, address.pointer, 1);
}

/* ---- Native copies ---- */

static bool is_in_reach(struct dm_address address)
{
    const struct dm_device *device = address.device;
    return !device || !device->native->can_reach ||
           device->native->can_reach(&device->info, address.pointer);
}

static bool is_native(struct dm_address address)
{
    return !address.device || (address.device->fast && is_in_reach(address));
}

bool dm_can_copy_natively(struct dm_address to, struct dm_address from)
{
    const bool is_peer_copy = to.device && from.device && to.device != from.device;
    return (!is_peer_copy || (to.device->native == from.device->native &&
                              to.device->native->copy_between_devices)) &&
           is_native(to) && is_native(from);
}

/* Gives `status`, and counts the copy if that is a success. */
static devmem_status counted(devmem_status status, struct dm_address to, struct dm_address from,
                             size_t bytes)
{
    if (status == DEVMEM_OK && to.device) {
        dm_device_count_copy(to.device, to.device == from.device ? DM_WITHIN : DM_UPLOAD, bytes);
    }
    if (status == DEVMEM_OK && from.device && from.device != to.device) {
        dm_device_count_copy(from.device, DM_DOWNLOAD, bytes);
    }
    return status;
}

devmem_status dm_stream_copy(struct dm_device *device, void *stream, struct dm_address to,
                             struct dm_address from, size_t bytes)
{
    devmem_status status =
        device->native->stream_copy(&device->info, stream, for_module(to), for_module(from), bytes);
    if (status != DEVMEM_ERR_UNSUPPORTED || (to.device && from.device)) {
        return counted(dm_module_result(device, status), to, from, bytes);
    }
    /* A marker, unlike dm_stream_wait(), leaves an earlier failure on the stream. */
    void *marker = NULL;
    status = dm_marker_record(device, &marker, stream, false);
    status = status == DEVMEM_OK ? dm_marker_wait(device, marker) : status;
    dm_marker_destroy(device, marker);
    return status == DEVMEM_OK ? dm_runtime_copy(device, to.device ? DM_UPLOAD : DM_DOWNLOAD,
                                                 to.pointer, from.pointer, bytes)
                               : status;
}

devmem_status dm_native_copy(struct dm_address to, struct dm_address from, size_t bytes)
{
    const devmem_module *module = to.device->native;
    if (!module->copy_between_devices) {
        return dm_runtime_copy(to.device, DM_WITHIN, to.pointer, from.pointer, bytes);
    }
    const devmem_status status =
        module->copy_between_devices(for_module(to), for_module(from), bytes);
    return counted(dm_module_result(to.device, status), to, from, bytes);
}

devmem_status dm_native_copy_box(struct dm_address to, struct dm_address from,
                                 const devmem_module_box *box)
{
    const struct dm_device *device = to.device ? to.device : from.device;
    if (!device || (from.device && from.device != device) || !device->native->copy_box ||
        !is_in_reach(to) || !is_in_reach(from)) {
        return DEVMEM_ERR_UNSUPPORTED;
    }
    const devmem_status status =
        device->native->copy_box(&device->info, for_module(to), for_module(from), box);
    return counted(result_or_refusal(device, status), to, from, box->row * box->rows * box->planes);
}

devmem_status dm_native_fill(struct dm_address to, size_t bytes, const void *pattern,
                             size_t pattern_size)
{
    const struct dm_device *device = to.device;
    return device->native->fill && is_in_reach(to)
               ? result_or_refusal(device, device->native->fill(&device->info, to.pointer, bytes,
                                                                pattern, pattern_size))
               : DEVMEM_ERR_UNSUPPORTED;
}

/* ---- Host and unified memory ---- */

bool dm_host_register(const struct dm_device *device, void *host, size_t bytes, bool read_only)
{
    return device->native->pin && device->native->pin(&device->info, host, bytes, read_only);
}

void dm_host_unregister(const struct dm_device *device, void *host)
{
    device->native->unpin(&device->info, host);
}

devmem_status dm_managed_allocate(const struct dm_device *device, size_t bytes, void **out)
{
    *out = NULL;
    return dm_module_result(device, device->native->managed_allocate(&device->info, bytes, out));
}

void dm_managed_free(const struct dm_device *device, void *address)
{
    device->native->managed_free(&device->info, address);
}

devmem_status dm_stream_prefetch(const struct dm_device *device, void *stream, void *address,
                                 size_t bytes, const struct dm_device *destination)
{
    const devmem_module *module = device->native;
    if (!module->stream_prefetch || (destination && destination->native != module)) {
        return DEVMEM_OK;
    }
    return dm_module_result(device,
                            module->stream_prefetch(&device->info, stream, address, bytes,
                                                    destination ? &destination->info : NULL));
}
