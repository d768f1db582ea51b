/*
 * What the NVIDIA driver can do and OpenMP cannot: streams, pinning, unified memory, and native
 * peer, rectangular and fill operations. Every device that is named here has `fast` set.
 */
#ifndef DM_DEVICES_FAST_PATH_H
#define DM_DEVICES_FAST_PATH_H

#include "devices/address.h"

bool dm_fast_path_is_allowed(void);

/* Sets `fast` if the setting allows it and a round trip through `probe` works. */
void dm_fast_path_start(struct dm_device *device, void *probe);

enum {
    DM_PROBE_BYTES = 256
};

/*
 * ---- The thread's context ----
 *
 * Each call below makes no OpenMP call, and leaves the thread's current context as it was. To do so
 * it asks for that context, and pushes and pops the device's if that is another.
 */

struct dm_context_scope {
    struct dm_context_scope *outer;
    void *callers, *current;
    int refusal;
    bool has_pushed;
};

/*
 * Does that once for all the calls up to dm_context_end(). In between, make no OpenMP call and run
 * none of the program's code. Scopes nest.
 */
void dm_context_begin(struct dm_context_scope *scope, const struct dm_device *device);
void dm_context_end(void);

/*
 * Only for devmem's own threads, and outside any scope. Leaves the thread with a context for good,
 * as libgomp would, after which its dm_marker_wait() is a single driver call.
 */
void dm_context_keep(const struct dm_device *device);

/* ---- Streams, and markers in them ---- */

devmem_status dm_stream_create(const struct dm_device *device, void **out);
void dm_stream_destroy(const struct dm_device *device, void *stream);
devmem_status dm_stream_wait(const struct dm_device *device, void *stream);

/*
 * Holds the stream back until the copies that the OpenMP runtime has begun on `other` have ended:
 * those can return early, and a non-blocking stream does not wait for them.
 */
devmem_status dm_stream_follow_runtime(const struct dm_device *device, void *stream,
                                       struct dm_device *other);

/* Whether all of those in the device's own context are known to have ended, and kernels too. */
bool dm_runtime_is_idle(const struct dm_device *device);

/* Waits for those copies instead, in the device's context and in that of the address. */
devmem_status dm_runtime_settle(struct dm_address address);

/* Waits for those that the calling thread has begun in another context of the address's GPU. */
devmem_status dm_native_prepare(struct dm_address address);

/* Makes `*marker` first if it is NULL. A wait for it ends soonest, but may keep a core busy. */
devmem_status dm_marker_record(const struct dm_device *device, void **marker, void *stream);

/* The same for a long wait, which sleeps. A marker stays the kind that it was made as. */
devmem_status dm_marker_record_sleeping(const struct dm_device *device, void **marker,
                                        void *stream);

devmem_status dm_marker_wait(const struct dm_device *device, void *marker);
void dm_marker_destroy(const struct dm_device *device, void *marker);

/* ---- Native copies ---- */

/* Whether a stream can use it: host memory, or device memory of a fast device's own context. */
bool dm_is_native(struct dm_address address);

/* Begins a copy between native ranges that do not overlap, one of them on `device`. */
devmem_status dm_stream_copy(struct dm_device *device, void *stream, struct dm_address to,
                             struct dm_address from, size_t bytes);

/* The same between devices, in order with the runtime's copies, and waits. */
devmem_status dm_native_copy(struct dm_address to, struct dm_address from, size_t bytes);

/* Rows in planes. Each pair is for the destination, then the source. */
struct dm_box {
    size_t row, rows, planes;
    size_t row_pitch[2], plane_pitch[2];
};

/* Copies and waits; or gives DEVMEM_ERR_UNSUPPORTED, silently, for a box that the driver refuses.
 */
devmem_status dm_native_copy_box(struct dm_address to, struct dm_address from,
                                 const struct dm_box *box);

/* The same for a fill. */
devmem_status dm_native_fill(struct dm_address to, size_t bytes, const void *pattern,
                             size_t pattern_size);

/* ---- Host and unified memory ---- */

bool dm_host_register(const struct dm_device *device, void *host, size_t bytes, bool read_only);
void dm_host_unregister(const struct dm_device *device, void *host);

devmem_status dm_managed_allocate(const struct dm_device *device, size_t bytes, void **out);
void dm_managed_free(const struct dm_device *device, void *address);

/* `destination` is NULL for the host. */
devmem_status dm_stream_prefetch(const struct dm_device *device, void *stream, void *address,
                                 size_t bytes, const struct dm_device *destination);

#endif
