/**
 * @file devmem.h
 * Creates buffers and maps them on devices. It also covers device queries, errors and logging.
 *
 * A *buffer* is a block of memory that devmem knows by a handle. devmem maps it on devices and
 * copies its bytes. Kernels stay ordinary `#pragma omp target` regions that use the buffer's host
 * pointer. The *window* of a mapping is the range of the buffer that it covers.
 *
 * These rules hold for every function, in every devmem header, unless its comment says otherwise:
 *
 * - **Arguments** come in one order: the handle, a device or place, a direction or mode, a range,
 *   and results last. A destination comes before its source.
 * - **Errors.** A function that returns a status sets this thread's devmem_last_error() when it
 *   fails. A function that returns a value instead returns NULL, 0 or false when it fails, and sets
 *   the last error too. A NULL pointer fails with DEVMEM_ERR_ARGUMENT unless the comment allows it.
 *   Any call that creates a handle or a mapping, or queues work, can fail with
 *   DEVMEM_ERR_HOST_MEMORY.
 * - **After a failure** no contents and no mapping have changed, and `out` arguments are NULL or 0.
 *   Only DEVMEM_ERR_DEVICE can leave the destination of a copy partly written. A call that runs out
 *   of memory may have mapped or evicted tracked buffers (see devmem/access.h). If a call is wrong
 *   in several ways, it may report any of them.
 * - **Ownership.** The caller that creates a handle owns it, until passing it to the matching
 *   destroy or end function. devmem keeps no pointer that you pass to it, and returns none that you
 *   must free.
 * - **Handles** are looked up, never dereferenced. Passing NULL, a destroyed handle or any other
 *   pointer as a handle fails with DEVMEM_ERR_HANDLE.
 * - **Ranges** are `(offset, bytes)`, counted from the first byte of the buffer or slice that you
 *   pass. An empty range copies nothing, and need not lie inside a window.
 * - **Devices** are OpenMP device numbers. A function that takes or uses a device can fail with
 *   DEVMEM_ERR_NO_DEVICE, DEVMEM_ERR_DEVICE, DEVMEM_ERR_FORKED or DEVMEM_ERR_EXITING.
 * - **Threads.** Any thread may call any function at any time, even on a buffer that another thread
 *   is using. No function is a cancellation point, and none is async-signal-safe.
 * - **Callbacks** run at the end of the call that causes them, or after the queued work that causes
 *   them. devmem holds no lock while they run, so they may call any function.
 */
#ifndef DEVMEM_H
#define DEVMEM_H

#include <stdbool.h>
#include <stddef.h>

/** The major version of these headers. devmem_version() returns the version of the library. */
#define DEVMEM_VERSION_MAJOR 0
/** The minor version of these headers. */
#define DEVMEM_VERSION_MINOR 2
/** The patch version of these headers. */
#define DEVMEM_VERSION_PATCH 0

#if defined(__GNUC__)
#define DEVMEM_API __attribute__((visibility("default")))
#else
#define DEVMEM_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/** Returns the version of the loaded library, such as "0.2.0". The string is static. */
DEVMEM_API const char *devmem_version(void);

/* ---- Errors ---------------------------------------------------------------------------------- */

/** The outcome of a call. The numbers never change. */
typedef enum devmem_status {
    DEVMEM_OK = 0,
    DEVMEM_ERR_ARGUMENT = 1,       /**< A NULL pointer, unknown flag or impossible size. */
    DEVMEM_ERR_HANDLE = 2,         /**< The handle is invalid or has been destroyed. */
    DEVMEM_ERR_DIRECTION = 3,      /**< A wrong direction, or a write to a read-only buffer. */
    DEVMEM_ERR_RANGE = 4,          /**< The range is outside the buffer or its window. */
    DEVMEM_ERR_NO_DEVICE = 5,      /**< No device has this id. */
    DEVMEM_ERR_MODULE = 6,         /**< The module is unknown, or cannot serve the device now. */
    DEVMEM_ERR_ALREADY_MAPPED = 7, /**< The buffer is on this device already. */
    DEVMEM_ERR_NOT_MAPPED = 8,     /**< The buffer is not on this device. */
    DEVMEM_ERR_OVERLAP = 9,        /**< Something else has mapped some of these host bytes. */
    DEVMEM_ERR_DEVICE_MEMORY = 10, /**< The device is full, or its pool is at its limit. */
    DEVMEM_ERR_HOST_MEMORY = 11,   /**< The host is out of memory. */
    DEVMEM_ERR_BUSY = 12,          /**< Something in use prevents the change. */
    DEVMEM_ERR_FORKED = 13,        /**< This process was forked after its parent used a device. */
    DEVMEM_ERR_UNSUPPORTED = 14,   /**< This device, buffer or installation cannot do that. */
    DEVMEM_ERR_DEVICE = 15,        /**< The OpenMP runtime or the driver reported a failure. */
    DEVMEM_ERR_EXITING = 16,       /**< The process is exiting and its devices are shut down. */
    DEVMEM_ERR_PENDING = 17,       /**< The time to wait ran out first. */
    DEVMEM_ERR_CANCELLED = 18,     /**< A pipeline was stopped before all its chunks finished. */
    DEVMEM_ERR_PEER = 19           /**< Another rank's side of a message failed, or MPI did. */
} devmem_status;

/**
 * Returns the name of a status, such as "DEVMEM_ERR_RANGE". The string is static and
 * never NULL.
 */
DEVMEM_API const char *devmem_status_name(devmem_status status);

/**
 * Returns the message of this thread's latest failure. The message names the call, the buffer, the
 * numbers involved and the remedy. It is "" before the first failure. Successful calls leave it
 * unchanged, and the thread's next failure overwrites it.
 */
DEVMEM_API const char *devmem_last_error(void);

/**
 * Returns the status of this thread's latest failure. Use it with devmem_last_error() to learn why
 * a function that returns no status has failed.
 */
DEVMEM_API devmem_status devmem_last_status(void);

/** Resets this thread's last error to "" and DEVMEM_OK. */
DEVMEM_API void devmem_clear_error(void);

/**
 * Sets this thread's last error to `status` and `message`, and returns `status`. It is for
 * libraries that are built on devmem. The message is copied, and truncated if it is long. If
 * `message` is NULL, the name of the status is used.
 */
DEVMEM_API devmem_status devmem_set_error(devmem_status status, const char *message);

/* ---- Buffers --------------------------------------------------------------------------------- */

/** The handle of a buffer: a block of memory, together with its mappings on devices. */
typedef struct devmem_buffer devmem_buffer;

/** Flag for devmem_buffer_create(): do not zero the bytes. */
#define DEVMEM_UNINITIALIZED 0x1u

/**
 * Flag for creating or wrapping a host buffer: pin (page-lock) its bytes, so that copies run at the
 * full speed of the link and can overlap kernels. If the bytes cannot be pinned, the call still
 * succeeds with an ordinary buffer; devmem_buffer_is_pinned() tells which happened. Pinning counts
 * as a device call, and uses OpenMP's default device if no device is in use yet. A forked child
 * must not use pinned bytes.
 */
#define DEVMEM_PINNED 0x2u

/**
 * Flag for creating a buffer: allocate managed (unified) memory, whose one address works both on
 * the host and on a device. That device is OpenMP's default device, or the one passed to
 * devmem_buffer_create_on(). A kernel can take devmem_buffer_data() in `is_device_ptr`, or use it
 * as usual after devmem_enter(). On that device, enter, update and exit copy nothing.
 *
 * Creation fails with DEVMEM_ERR_UNSUPPORTED if the device has no managed memory, and with
 * DEVMEM_ERR_DEVICE_MEMORY if the size exceeds the device's free memory or its pool's limit. On a
 * GPU the bytes cannot be used in a forked child, or once the process has begun to exit. This flag
 * cannot be combined with DEVMEM_PINNED.
 */
#define DEVMEM_MANAGED 0x4u

/**
 * Creates a buffer that owns `count * element_size` host bytes, zeroed and 64-byte aligned. `count`
 * may be 0. `flags` is 0, or a combination of DEVMEM_UNINITIALIZED, DEVMEM_PINNED, DEVMEM_MANAGED
 * and DEVMEM_TRACKED. The call uses no device unless the buffer is pinned or managed. Free the
 * buffer with devmem_buffer_destroy().
 *
 * @retval DEVMEM_ERR_ARGUMENT `out` is NULL, `element_size` is 0, the size overflows, or a flag is
 *         unknown.
 * @retval DEVMEM_ERR_HOST_MEMORY The host is out of memory.
 */
DEVMEM_API devmem_status devmem_buffer_create(size_t count, size_t element_size, unsigned flags,
                                              devmem_buffer **out);

/**
 * Creates a buffer that uses the caller's memory, without copying it. The caller still owns that
 * memory, and must not move or free it until the buffer is destroyed. `host` may be NULL only when
 * `count` is 0. The allowed flags are DEVMEM_PINNED and DEVMEM_TRACKED. The call fails in the same
 * ways as devmem_buffer_create().
 */
DEVMEM_API devmem_status devmem_buffer_wrap(void *host, size_t count, size_t element_size,
                                            unsigned flags, devmem_buffer **out);

/**
 * Creates a read-only buffer that uses the caller's memory. It works like devmem_buffer_wrap(), but
 * devmem never writes to the memory. A download into the buffer fails with DEVMEM_ERR_DIRECTION.
 */
DEVMEM_API devmem_status devmem_buffer_wrap_const(const void *host, size_t count,
                                                  size_t element_size, unsigned flags,
                                                  devmem_buffer **out);

/**
 * Destroys a buffer. It unmaps the buffer from every device, copying nothing back, and then frees
 * the bytes that the buffer owns or calls its release callback. If a slice, an exported tensor or
 * another thread's call is still using the buffer, those steps wait until the last such use ends.
 * Passing NULL does nothing. The call allocates no memory, and works in a forked child and during
 * exit.
 *
 * If the buffer wraps memory and has no release callback, devmem never touches that memory after
 * this call returns.
 *
 * @retval DEVMEM_ERR_BUSY The buffer wraps memory and has no release callback, but it still has
 *         slices, accesses or exported tensors, or is the storage of a devmem_enter_onto(). The
 *         handle stays valid.
 */
DEVMEM_API devmem_status devmem_buffer_destroy(devmem_buffer *buffer);

/** A callback that hands wrapped memory back to its owner. `data` is the wrapped address. */
typedef void (*devmem_release_fn)(void *data, void *context);

/**
 * Sets the callback that releases the memory of a wrapped or adopted buffer. devmem calls
 * `release(data, context)` once, when the buffer has been destroyed and is no longer used or mapped
 * anywhere. The callback replaces any earlier one, which is not called. NULL removes the callback.
 *
 * @retval DEVMEM_ERR_UNSUPPORTED The buffer owns its memory or an imported tensor, or is a slice.
 */
DEVMEM_API devmem_status devmem_buffer_set_release(devmem_buffer *buffer, devmem_release_fn release,
                                                   void *context);

/**
 * Sets the name by which errors and logs refer to the buffer. The text is copied. NULL or ""
 * removes the name.
 *
 * @retval DEVMEM_ERR_HOST_MEMORY The host is out of memory.
 */
DEVMEM_API devmem_status devmem_buffer_set_name(devmem_buffer *buffer, const char *name);

/**
 * Returns the buffer's name, or "" if it has none. The string is valid until the buffer is renamed
 * or destroyed.
 */
DEVMEM_API const char *devmem_buffer_name(const devmem_buffer *buffer);

/**
 * Returns the host address of the buffer's first byte. Kernels use this pointer too. It is valid
 * until the buffer is resized or freed. A device-only buffer has no host address, so for such a
 * buffer the call fails with DEVMEM_ERR_UNSUPPORTED.
 */
DEVMEM_API void *devmem_buffer_data(const devmem_buffer *buffer);

/** Returns the size of the buffer in bytes. */
DEVMEM_API size_t devmem_buffer_size(const devmem_buffer *buffer);

/** Returns the number of elements in the buffer. */
DEVMEM_API size_t devmem_buffer_count(const devmem_buffer *buffer);

/** Returns the size of one element in bytes. */
DEVMEM_API size_t devmem_buffer_element_size(const devmem_buffer *buffer);

/** Returns whether the buffer came from devmem_buffer_wrap_const() or from a read-only tensor. */
DEVMEM_API bool devmem_buffer_is_read_only(const devmem_buffer *buffer);

/** Returns whether the buffer's bytes are pinned, that is, whether DEVMEM_PINNED took effect. */
DEVMEM_API bool devmem_buffer_is_pinned(const devmem_buffer *buffer);

/** Returns whether the buffer was created with DEVMEM_MANAGED. */
DEVMEM_API bool devmem_buffer_is_managed(const devmem_buffer *buffer);

/* ---- Enter, update, exit --------------------------------------------------------------------- */

/**
 * The direction of an enter, update or exit, which is one of OpenMP's map types. This table, the
 * *matrix*, shows what each call does for each direction. An upload copies from the host to the
 * device, and a download copies back. Where a cell is blank, the call fails with
 * DEVMEM_ERR_DIRECTION.
 *
 * |        | TO          | FROM            | TOFROM          | ALLOC | RELEASE | DELETE |
 * |--------|-------------|-----------------|-----------------|-------|---------|--------|
 * | enter  | map, upload |                 | map, upload     | map   |         |        |
 * | update | upload      | download        |                 |       |         |        |
 * | exit   |             | download, unmap | download, unmap |       | unmap   | unmap  |
 */
typedef enum devmem_direction {
    DEVMEM_TO = 1,
    DEVMEM_FROM = 2,
    DEVMEM_TOFROM = 3,
    DEVMEM_ALLOC = 4,
    DEVMEM_RELEASE = 5,
    DEVMEM_DELETE = 6
} devmem_direction;

/**
 * Maps the whole buffer on a device, and uploads it if the direction says so. A buffer has at most
 * one mapping on each device, and may be mapped on several devices at once. DEVMEM_TOFROM only
 * uploads: the direction passed to devmem_exit() decides whether anything is copied back.
 *
 * @retval DEVMEM_ERR_ALREADY_MAPPED The buffer is mapped on this device already. Use
 *         devmem_update() to send new contents.
 * @retval DEVMEM_ERR_OVERLAP Another buffer, or a directive of the program, maps some of the bytes.
 * @retval DEVMEM_ERR_DEVICE_MEMORY The buffer does not fit, even after evicting tracked buffers.
 * @retval DEVMEM_ERR_UNSUPPORTED The buffer is device-only or tracked. devmem_update() and
 *         devmem_exit() refuse such buffers too.
 */
DEVMEM_API devmem_status devmem_enter(devmem_buffer *buffer, int device,
                                      devmem_direction direction);

/**
 * Maps one range of the buffer on a device. It works like devmem_enter(), and the range becomes the
 * mapping's *window*. A kernel's pointer must point inside the window, or else the kernel must name
 * the window with `map(alloc: p[lo:n])`.
 *
 * @retval DEVMEM_ERR_RANGE The range is not inside the buffer.
 */
DEVMEM_API devmem_status devmem_enter_range(devmem_buffer *buffer, int device,
                                            devmem_direction direction, size_t offset,
                                            size_t bytes);

/**
 * Copies the buffer's mapped bytes to or from the device, and returns when the host bytes may be
 * used again. The copy skips any pointer in the buffer that the program's own directives have
 * attached on that device. docs/buffers.md describes the limits of this in a Clang build.
 *
 * @retval DEVMEM_ERR_NOT_MAPPED The buffer is not mapped on the device. Enter it first.
 * @retval DEVMEM_ERR_RANGE The buffer is a slice that lies outside the window.
 * @retval DEVMEM_ERR_DIRECTION The direction is neither DEVMEM_TO nor DEVMEM_FROM, or the call
 *         would download into a read-only buffer.
 */
DEVMEM_API devmem_status devmem_update(devmem_buffer *buffer, int device,
                                       devmem_direction direction);

/**
 * Copies one range of the buffer to or from the device. It works like devmem_update(), and copies
 * no byte outside the range.
 *
 * @retval DEVMEM_ERR_RANGE The range is not inside the window.
 */
DEVMEM_API devmem_status devmem_update_range(devmem_buffer *buffer, int device,
                                             devmem_direction direction, size_t offset,
                                             size_t bytes);

/**
 * Unmaps the buffer from a device, first downloading the whole window if the direction says so. The
 * buffer can then be entered again. Kernels and `target data` regions that use the mapping must
 * have finished before this call.
 *
 * @retval DEVMEM_ERR_NOT_MAPPED The buffer is not mapped on the device.
 * @retval DEVMEM_ERR_BUSY An exported tensor uses the mapping; see devmem/dlpack.h.
 */
DEVMEM_API devmem_status devmem_exit(devmem_buffer *buffer, int device, devmem_direction direction);

/**
 * Returns whether the buffer has a mapping on the device. For a slice, it returns whether the
 * slice's parent buffer has one.
 */
DEVMEM_API bool devmem_is_mapped(const devmem_buffer *buffer, int device);

/**
 * Reports which range of the buffer is mapped on the device, that is, the mapping's window. For a
 * slice, it reports the part of the window that lies inside the slice, which may be empty. `offset`
 * and `bytes` may each be NULL.
 *
 * @retval DEVMEM_ERR_NOT_MAPPED The buffer is not mapped on the device.
 */
DEVMEM_API devmem_status devmem_mapped_range(const devmem_buffer *buffer, int device,
                                             size_t *offset, size_t *bytes);

/**
 * Gets the device address of the buffer's byte at `offset`, for use in `is_device_ptr` or by other
 * libraries. The address is valid until the buffer is unmapped or resized. If the window is empty,
 * the address of its start is NULL.
 *
 * @retval DEVMEM_ERR_NOT_MAPPED The buffer is not mapped on the device.
 * @retval DEVMEM_ERR_RANGE That byte is outside the window.
 */
DEVMEM_API devmem_status devmem_device_pointer(const devmem_buffer *buffer, int device,
                                               size_t offset, void **out);

/* ---- Devices --------------------------------------------------------------------------------- */

/**
 * Returns the number of usable devices, whose ids start at 0. If there is no offload device, devmem
 * falls back to the host: the count is 1, id 0 is the host, and devmem warns once.
 * `OMP_TARGET_OFFLOAD=mandatory` forbids that fall-back, so the count is then 0.
 */
DEVMEM_API int devmem_device_count(void);

/**
 * Chooses the module that serves a device, in place of the module that devmem detected. A *module*
 * is the code that supports one kind of device. `module` is "NVIDIA_GPU", "AMD_GPU", "GENERIC",
 * "EMULATED" or "HOST", in any letter case, and the first three work on any device. It may also
 * name a module that the program has registered; see devmem/module.h. The choice changes only which
 * module runs the data directives for the device.
 *
 * @retval DEVMEM_ERR_MODULE The name is unknown, the module does not fit the device, or buffers are
 *         mapped on the device under another module.
 */
DEVMEM_API devmem_status devmem_device_bind(int device, const char *module);

/** Returns the name of the module that serves the device. The string is static. */
DEVMEM_API const char *devmem_device_module(int device);

/**
 * Returns the name of the device's hardware, such as "NVIDIA H100 PCIe". The string is valid for
 * the life of the process.
 */
DEVMEM_API const char *devmem_device_name(int device);

/**
 * Returns whether the device keeps its mappings in memory that is separate from the host's. If it
 * does not, kernels work on the host bytes themselves. Enter, update and exit then copy nothing,
 * and exiting with DEVMEM_RELEASE does not discard what a kernel wrote.
 */
DEVMEM_API bool devmem_device_has_own_memory(int device);

/** The properties of a device. Later versions add fields at the end. */
typedef struct devmem_device_properties {
    size_t struct_size;     /**< Set this to `sizeof(devmem_device_properties)` before the call. */
    size_t free_memory;     /**< Free bytes, not counting those that the pool has reserved. */
    size_t total_memory;    /**< All bytes. Both sizes are 0 if the device does not report them. */
    int compute_major;      /**< The major number of the CUDA compute capability, or 0. */
    int compute_minor;      /**< The minor number of the CUDA compute capability, or 0. */
    int has_own_memory;     /**< See devmem_device_has_own_memory(). */
    int has_fast_path;      /**< Whether its module copies asynchronously, on streams. */
    int has_managed_memory; /**< Whether DEVMEM_MANAGED works. */
    int reserved;           /**< Always 0. */
    char name[128];         /**< See devmem_device_name(). */
    char pci_id[16];        /**< The PCI address, such as "0000:3B:00.0", or "". */
    int has_plugin; /**< Whether the GPU plugin serves it; see devmem_plugin_set_enabled(). */
    int reserved_2; /**< Always 0. */
} devmem_device_properties;

/**
 * Gets the properties of a device. It fills in only the first `struct_size` bytes of `properties`,
 * and leaves the struct unchanged if it fails.
 *
 * @retval DEVMEM_ERR_ARGUMENT `properties` is NULL, or its `struct_size` was not set.
 */
DEVMEM_API devmem_status devmem_device_get_properties(int device,
                                                      devmem_device_properties *properties);

/**
 * Turns the fast path on or off, as `DEVMEM_FAST_PATH` does. With the *fast path*, modules call the
 * device's driver directly for streams, pinned memory and native copies. It is on by default.
 *
 * @retval DEVMEM_ERR_BUSY The call would change the setting, but devmem has already made a device
 *         call.
 */
DEVMEM_API devmem_status devmem_fast_path_set_enabled(bool enabled);

/**
 * Turns devmem's GPU plugin on or off, as `DEVMEM_PLUGIN` does. That plugin sits between libgomp
 * and libgomp's own GPU plugin. It pools the memory of the program's own directives and kernel
 * launches, and stages large copies through pinned memory. It is on by default, provided that
 * libdevmem is loaded before the program's first OpenMP device call.
 *
 * @retval DEVMEM_ERR_BUSY The call would change the setting, but the OpenMP runtime has already
 *         chosen its devices.
 * @retval DEVMEM_ERR_UNSUPPORTED The plugin cannot be turned on, because the runtime is not GCC's
 *         or loads no plugins.
 */
DEVMEM_API devmem_status devmem_plugin_set_enabled(bool enabled);

/* ---- The emulated device --------------------------------------------------------------------- */

/** The most emulated devices that a process can have. */
#define DEVMEM_EMULATE_MAX 64

/**
 * Gives the process `count` emulated devices in place of its NVIDIA GPUs, as `DEVMEM_EMULATE` does.
 * Each emulated device has its own memory, and runs kernels on the host's cores. Call this before
 * the process's first OpenMP or devmem device call. Calling it again with the same count succeeds.
 *
 * @retval DEVMEM_ERR_ARGUMENT `count` is not from 1 to DEVMEM_EMULATE_MAX.
 * @retval DEVMEM_ERR_BUSY The OpenMP runtime has already chosen its devices.
 * @retval DEVMEM_ERR_UNSUPPORTED The emulator is not installed, or the runtime cannot load it.
 */
DEVMEM_API devmem_status devmem_emulate(int count);

/**
 * Sets how much memory each emulated device has, as `DEVMEM_EMULATE_MEMORY` does. The default is
 * half of the host's memory.
 *
 * @retval DEVMEM_ERR_ARGUMENT `bytes` is below 4096.
 * @retval DEVMEM_ERR_BUSY devmem has already used the emulated devices.
 */
DEVMEM_API devmem_status devmem_emulate_set_memory(size_t bytes);

/**
 * Sets whether newly allocated memory on emulated devices is filled with 0xFF bytes, as
 * `DEVMEM_EMULATE_POISON` does. Such bytes read as NaN or -1, so a missing upload shows in the
 * results. It is on by default.
 */
DEVMEM_API devmem_status devmem_emulate_set_poison(bool poison);

/**
 * Sets whether emulated devices report mapping mistakes on standard error, as `DEVMEM_CHECK` does.
 * Checking turns off the pools of those devices.
 *
 * @retval DEVMEM_ERR_BUSY The call would change the setting, but it comes after devmem_emulate() or
 *         after the first device call.
 */
DEVMEM_API devmem_status devmem_emulate_set_check(bool check);

/**
 * Sets the speed of each emulated device's link to the host, as `DEVMEM_EMULATE_BANDWIDTH` and
 * `DEVMEM_EMULATE_LATENCY_US` do. Each copy then sleeps until it has lasted for the latency plus
 * its size divided by the bandwidth, and a device makes one copy at a time. A value of 0 turns that
 * part of the delay off. Both parts are off by default.
 *
 * @retval DEVMEM_ERR_ARGUMENT The bandwidth is from 1 to 4095, or the latency is above a second.
 */
DEVMEM_API devmem_status devmem_emulate_set_link(size_t bytes_per_second, size_t latency_us);

/* ---- Logging --------------------------------------------------------------------------------- */

/** How much is logged. Each level includes those before it. */
typedef enum devmem_log_level {
    DEVMEM_LOG_OFF = 0,
    DEVMEM_LOG_ERROR = 1,   /**< Faults that no status can report, such as a bad setting. */
    DEVMEM_LOG_WARNING = 2, /**< Surprises, such as the fall-back to the host. The default. */
    DEVMEM_LOG_INFO = 3,    /**< Every registration, buffer event, mapping event and failed call. */
    DEVMEM_LOG_DEBUG = 4    /**< The memory that the pool takes from the device and returns. */
} devmem_log_level;

/**
 * A callback that receives one line of the log. `message` has no prefix and no newline, and is
 * valid until the callback returns.
 */
typedef void (*devmem_log_fn)(devmem_log_level level, const char *message, void *context);

/**
 * Sets the log level, as `DEVMEM_LOG` does.
 *
 * @retval DEVMEM_ERR_ARGUMENT `level` is not a devmem_log_level.
 */
DEVMEM_API devmem_status devmem_log_set_level(devmem_log_level level);

/**
 * Sends the log to `callback` instead of standard error. Passing NULL restores standard error. The
 * caller still owns `context`.
 *
 * The callback runs on the thread whose call logged the line, just before that call returns. For
 * queued work it runs on one of the queue's threads. Several threads may therefore be in the
 * callback at once, and a thread may still be in a callback after it has been replaced.
 *
 * devmem calls that the callback itself makes log only warnings and errors. If the host has no
 * memory to hold a line for the callback, that line goes to standard error.
 */
DEVMEM_API void devmem_log_set_callback(devmem_log_fn callback, void *context);

/**
 * Sends the lines that this thread logs to `callback`. It works like devmem_log_set_callback(), and
 * these lines then no longer reach the callback that was set there. It suits an interpreter, whose
 * callbacks must not run on other threads.
 */
DEVMEM_API void devmem_log_set_thread_callback(devmem_log_fn callback, void *context);

/* ---- Settings -------------------------------------------------------------------------------- */

/**
 * Reads a size as devmem's settings are read: "65536", "1e9", "512M", "512 MiB", "1.5g".
 *
 * @retval DEVMEM_ERR_ARGUMENT `text` is no size.
 */
DEVMEM_API devmem_status devmem_parse_size(const char *text, size_t *bytes);

#ifdef __cplusplus
}
#endif

#endif
