/*
 * What a module can do and OpenMP cannot: streams, pinning, unified memory, and native peer,
 * rectangular and fill operations. Each function passes the job to the device's module, or does
 * what suits a module that lacks it. Streams and markers exist only on a device that has `fast`
 * set.
 */
#ifndef DM_DEVICES_FAST_PATH_H
#define DM_DEVICES_FAST_PATH_H

#include "devices/address.h"

bool dm_fast_path_is_allowed(void);

/*
 * Sets `fast` if the module has streams, the setting allows them, and a round trip through `probe`
 * works. *
 */
void dm_fast_path_start(struct dm_device *device, void *probe);

enum {
    DM_PROBE_BYTES = 256
};

/* ---- The thread's context, which a module may have to set up for each of the calls below ---- */

/*
 * Has it do that once for all the calls up to dm_context_end(). In between, make no OpenMP call and
 * run none of the program's code. Scopes nest.
 */
void dm_context_begin(const struct dm_device *device);
void dm_context_end(const struct dm_device *device);

/*
 * Only for devmem's own threads, and outside any scope. Lets the module leave the thread with a
 * context for good, after which its dm_marker_wait() is a single driver call.
 */
void dm_context_keep(const struct dm_device *device);

/* ---- Streams, and markers in them ---- */

devmem_status dm_stream_create(const struct dm_device *device, void **out);
void dm_stream_destroy(const struct dm_device *device, void *stream);

/* A stream whose copy has failed may skip all later ones, until this has reported the failure. */
devmem_status dm_stream_wait(const struct dm_device *device, void *stream);

/* Whether the device's streams are of the kind that devmem_queue_cuda_stream() gives out. */
bool dm_device_has_cuda_streams(const struct dm_device *device);

/*
 * Holds the stream back until the copies that the OpenMP runtime has begun on `other` have ended:
 * those can return early, and a non-blocking stream does not wait for them. Both devices are of one
 * module.
 */
devmem_status dm_stream_follow_runtime(const struct dm_device *device, void *stream,
                                       struct dm_device *other);

/* Whether all of those on the device are known to have ended, and kernels too. */
bool dm_runtime_is_idle(const struct dm_device *device);

/* Waits for those copies instead. It does nothing on a device that is not `fast`. */
devmem_status dm_runtime_settle(struct dm_address address);

/* Waits until other libraries can read what has been uploaded to the address, on any device. */
devmem_status dm_device_finish_uploads(struct dm_address address);

/*
 * Makes `*marker` first if it is NULL. With `may_spin`, a wait for it ends soonest, but may keep a
 * core busy. A marker stays the kind that it was made as.
 */
devmem_status dm_marker_record(const struct dm_device *device, void **marker, void *stream,
                               bool may_spin);
devmem_status dm_marker_wait(const struct dm_device *device, void *marker);
void dm_marker_destroy(const struct dm_device *device, void *marker);

/* ---- Native copies ---- */

/*
 * Whether a stream can copy between them. Each end must be on the host, or within the reach of a
 * fast device's module, and two devices must be of one module that copies between its devices.
 */
bool dm_can_copy_natively(struct dm_address to, struct dm_address from);

/*
 * Begins such a copy between ranges that do not overlap, one of them on `device`. If the module
 * declines the host memory, as another module has pinned it, this makes the copy and waits.
 */
devmem_status dm_stream_copy(struct dm_device *device, void *stream, struct dm_address to,
                             struct dm_address from, size_t bytes);

/* The same between devices, in order with the runtime's copies, and waits. */
devmem_status dm_native_copy(struct dm_address to, struct dm_address from, size_t bytes);

/* Copies and waits; or gives DEVMEM_ERR_UNSUPPORTED, silently, if the module declines the box. */
devmem_status dm_native_copy_box(struct dm_address to, struct dm_address from,
                                 const devmem_module_box *box);

/* The same for a fill, on any device. */
devmem_status dm_native_fill(struct dm_address to, size_t bytes, const void *pattern,
                             size_t pattern_size);

/* ---- Host and unified memory ---- */

/* False if the module refuses, or pins nothing. */
bool dm_host_register(const struct dm_device *device, void *host, size_t bytes, bool read_only);
void dm_host_unregister(const struct dm_device *device, void *host);

/* Only for a device whose `native` table has `managed_allocate`. */
devmem_status dm_managed_allocate(const struct dm_device *device, size_t bytes, void **out);
void dm_managed_free(const struct dm_device *device, void *address);

/* `destination` is NULL for the host. */
devmem_status dm_stream_prefetch(const struct dm_device *device, void *stream, void *address,
                                 size_t bytes, const struct dm_device *destination);

#endif
