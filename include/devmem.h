/**
 * @file devmem.h
 * Buffers, the enter/update/exit matrix, devices, errors and logging.
 *
 * devmem decides where a buffer's bytes are. Kernels stay ordinary `#pragma omp target` regions on
 * the buffer's host pointer.
 *
 * These rules hold for every function, in every devmem header, unless it says otherwise:
 *
 * - **Arguments** come in one order: the handle, a device or place, a direction or mode, a range,
 *   and results last. A destination comes before its source.
 * - **Errors.** A function that returns a status sets this thread's devmem_last_error() when it
 *   fails. A getter returns NULL, 0 or false instead of a status, and sets the last error too.
 *   A NULL pointer is DEVMEM_ERR_ARGUMENT unless it is allowed. Any call that makes a handle or a
 *   mapping, or queues work, can fail with DEVMEM_ERR_HOST_MEMORY.
 * - **After a failure** no contents and no mapping have changed, and `out` arguments are NULL or 0.
 *   Only DEVMEM_ERR_DEVICE can leave the destination of a copy partly written. A call that runs out
 *   of memory may have mapped or evicted tracked buffers. Where a call has several faults, it may
 *   report any of them.
 * - **Ownership.** A handle belongs to whoever asked for it, until its destroy or end call. devmem
 *   keeps no pointer that it is given, and gives out none that must be freed.
 * - **Handles** are checked, never dereferenced: NULL, a destroyed handle or any other pointer is
 *   DEVMEM_ERR_HANDLE.
 * - **Ranges** are `(offset, bytes)` from the start of the handle. Empty ones move nothing, and
 *   need not lie in a window.
 * - **Devices** are OpenMP device numbers. A function that takes or uses one can fail with
 *   DEVMEM_ERR_NO_DEVICE, DEVMEM_ERR_DEVICE, DEVMEM_ERR_FORKED or DEVMEM_ERR_EXITING.
 * - **Threads.** Any thread may make any call at any time, also on one buffer. No call is a
 *   cancellation point, and none is async-signal-safe.
 * - **Callbacks** run at the end of the call that causes them, or after the queued work that does.
 *   They hold no devmem lock, and may make any call.
 */
#ifndef DEVMEM_H
#define DEVMEM_H

#include <stdbool.h>
#include <stddef.h>

/** The first number of these headers' version. devmem_version() gives the library's. */
#define DEVMEM_VERSION_MAJOR 0
/** The second number. */
#define DEVMEM_VERSION_MINOR 2
/** The third number. */
#define DEVMEM_VERSION_PATCH 0

#if defined(__GNUC__)
#define DEVMEM_API __attribute__((visibility("default")))
#else
#define DEVMEM_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/** The version of the library that is loaded, such as "0.2.0". The string is static. */
DEVMEM_API const char *devmem_version(void);

/* ---- Errors ---------------------------------------------------------------------------------- */

/** The outcome of a call. The numbers never change. */
typedef enum devmem_status {
    DEVMEM_OK = 0,
    DEVMEM_ERR_ARGUMENT = 1,       /**< A NULL pointer, unknown flag or impossible size. */
    DEVMEM_ERR_HANDLE = 2,         /**< Not a live handle. */
    DEVMEM_ERR_DIRECTION = 3,      /**< Not a direction of this call, or the buffer is read-only. */
    DEVMEM_ERR_RANGE = 4,          /**< Bytes outside the buffer or its mapped window. */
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

/** The constant's name, such as "DEVMEM_ERR_RANGE". The string is static and never NULL. */
DEVMEM_API const char *devmem_status_name(devmem_status status);

/**
 * This thread's latest failure: the call, the buffer, the numbers and the remedy. It is "" before
 * the first one. Successful calls leave it alone; the thread's next failure overwrites it.
 */
DEVMEM_API const char *devmem_last_error(void);

/** The status that goes with devmem_last_error(), which tells why a getter failed. */
DEVMEM_API devmem_status devmem_last_status(void);

/** Resets this thread's last error to "" and DEVMEM_OK. */
DEVMEM_API void devmem_clear_error(void);

/**
 * Makes `message` this thread's last error, and gives `status` back. It is for libraries built on
 * devmem. The text is copied, and cut if it is long; NULL stands for the status's name.
 */
DEVMEM_API devmem_status devmem_set_error(devmem_status status, const char *message);

/* ---- Buffers --------------------------------------------------------------------------------- */

/** A run of bytes, and its mappings on devices. */
typedef struct devmem_buffer devmem_buffer;

/** Flag for devmem_buffer_create(): do not zero the bytes. */
#define DEVMEM_UNINITIALIZED 0x1u

/**
 * Flag for creating or wrapping a host buffer: page-lock its bytes, so that copies run at the
 * link's speed and can overlap kernels. Where that cannot be done the buffer is an ordinary one;
 * see devmem_buffer_is_pinned(). It counts as a device call: if none is in use yet, it uses
 * OpenMP's default device. A forked child must not use pinned bytes.
 */
#define DEVMEM_PINNED 0x2u

/**
 * Flag for creating a buffer: unified memory, one address that the host and a device share. The
 * device is OpenMP's default one, or the one given to devmem_buffer_create_on(). Kernels take
 * devmem_buffer_data() in `is_device_ptr`, or as usual after an enter; on that device the matrix
 * moves nothing. Creating it is DEVMEM_ERR_UNSUPPORTED where the device has no such memory, and
 * DEVMEM_ERR_DEVICE_MEMORY above its free memory or its pool's limit. On a GPU the bytes do not
 * outlast a fork or the start of exit. Not with DEVMEM_PINNED.
 */
#define DEVMEM_MANAGED 0x4u

/**
 * Creates a buffer that owns `count * element_size` host bytes, zeroed and 64-byte aligned.
 * `count` may be 0. The caller ends it with devmem_buffer_destroy(). `flags` combines
 * DEVMEM_UNINITIALIZED, DEVMEM_PINNED, DEVMEM_MANAGED and DEVMEM_TRACKED, or is 0. Unless it is
 * pinned or managed, it touches no device.
 *
 * @retval DEVMEM_ERR_ARGUMENT `out` is NULL, `element_size` is 0, the size overflows, or a flag is
 *         unknown.
 * @retval DEVMEM_ERR_HOST_MEMORY
 */
DEVMEM_API devmem_status devmem_buffer_create(size_t count, size_t element_size, unsigned flags,
                                              devmem_buffer **out);

/**
 * Makes a buffer of the caller's memory, with no copy. The memory stays the caller's, and must
 * stay where it is until the buffer is destroyed. `host` may be NULL only when `count` is 0.
 * Its flags are DEVMEM_PINNED and DEVMEM_TRACKED. Fails like devmem_buffer_create().
 */
DEVMEM_API devmem_status devmem_buffer_wrap(void *host, size_t count, size_t element_size,
                                            unsigned flags, devmem_buffer **out);

/**
 * Like devmem_buffer_wrap(), for memory that devmem must never write. A download into the buffer
 * is DEVMEM_ERR_DIRECTION.
 */
DEVMEM_API devmem_status devmem_buffer_wrap_const(const void *host, size_t count,
                                                  size_t element_size, unsigned flags,
                                                  devmem_buffer **out);

/**
 * Unmaps the buffer from every device, copying nothing back, then frees the bytes that it owns or
 * calls its release callback. Where a slice, an exported tensor or another thread's call still uses
 * the buffer, that happens when they end. NULL is fine. It needs no memory, and works in a forked
 * child and during exit.
 *
 * Wrapped memory with no release callback is never touched after this returns.
 *
 * @retval DEVMEM_ERR_BUSY Such memory still has slices, accesses or exported tensors, or is the
 *         storage of a devmem_enter_onto(). The handle stays valid.
 */
DEVMEM_API devmem_status devmem_buffer_destroy(devmem_buffer *buffer);

/** Takes back wrapped memory. `data` is the address that was wrapped. */
typedef void (*devmem_release_fn)(void *data, void *context);

/**
 * Has `release(data, context)` called once, when a wrapped or adopted buffer has ended and is no
 * longer mapped anywhere. It replaces an earlier callback, which is not called. NULL removes it.
 *
 * @retval DEVMEM_ERR_UNSUPPORTED The buffer owns its memory or a tensor, or is a slice.
 */
DEVMEM_API devmem_status devmem_buffer_set_release(devmem_buffer *buffer, devmem_release_fn release,
                                                   void *context);

/**
 * Names the buffer in errors and logs. The text is copied. NULL or "" removes the name.
 *
 * @retval DEVMEM_ERR_HOST_MEMORY
 */
DEVMEM_API devmem_status devmem_buffer_set_name(devmem_buffer *buffer, const char *name);

/** The buffer's name, or "". The string lasts until the buffer is renamed or destroyed. */
DEVMEM_API const char *devmem_buffer_name(const devmem_buffer *buffer);

/**
 * The host address of the first byte, which is also the pointer that kernels use. It lasts until
 * the buffer is resized or ends. A device-only buffer has none, which is DEVMEM_ERR_UNSUPPORTED.
 */
DEVMEM_API void *devmem_buffer_data(const devmem_buffer *buffer);

/** The size in bytes. */
DEVMEM_API size_t devmem_buffer_size(const devmem_buffer *buffer);

/** The number of elements. */
DEVMEM_API size_t devmem_buffer_count(const devmem_buffer *buffer);

/** The size of one element in bytes. */
DEVMEM_API size_t devmem_buffer_element_size(const devmem_buffer *buffer);

/** Whether the buffer came from devmem_buffer_wrap_const(), or from a read-only tensor. */
DEVMEM_API bool devmem_buffer_is_read_only(const devmem_buffer *buffer);

/** Whether DEVMEM_PINNED took effect. */
DEVMEM_API bool devmem_buffer_is_pinned(const devmem_buffer *buffer);

/** Whether the buffer was created with DEVMEM_MANAGED. */
DEVMEM_API bool devmem_buffer_is_managed(const devmem_buffer *buffer);

/* ---- Enter, update, exit --------------------------------------------------------------------- */

/**
 * OpenMP's map types. A blank cell is DEVMEM_ERR_DIRECTION.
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
 * Maps the whole buffer on a device. A buffer has at most one mapping on each device, and may be
 * on several devices at once. DEVMEM_TOFROM only uploads: the exit decides what comes back.
 *
 * @retval DEVMEM_ERR_ALREADY_MAPPED Use devmem_update() to send new contents.
 * @retval DEVMEM_ERR_OVERLAP Another buffer, or a directive of the program, maps some of the bytes.
 * @retval DEVMEM_ERR_DEVICE_MEMORY It does not fit, even after eviction.
 * @retval DEVMEM_ERR_UNSUPPORTED The buffer is device-only or tracked. The same holds for an update
 *         and an exit.
 */
DEVMEM_API devmem_status devmem_enter(devmem_buffer *buffer, int device,
                                      devmem_direction direction);

/**
 * Like devmem_enter(), for one range, which becomes the mapping's *window*. A kernel's pointer
 * must lie inside the window, or the kernel must name the window with `map(alloc: p[lo:n])`.
 *
 * @retval DEVMEM_ERR_RANGE The range is not inside the buffer.
 */
DEVMEM_API devmem_status devmem_enter_range(devmem_buffer *buffer, int device,
                                            devmem_direction direction, size_t offset,
                                            size_t bytes);

/**
 * Copies the buffer's mapped bytes to or from the device, and returns when the host bytes may be
 * used again. Pointers that the program's own directives have attached there are left out;
 * docs/buffers.md has the limits of that in a Clang build.
 *
 * @retval DEVMEM_ERR_NOT_MAPPED Enter it first.
 * @retval DEVMEM_ERR_RANGE It is a slice, and lies outside the window.
 * @retval DEVMEM_ERR_DIRECTION It is not TO or FROM, or is a download into a read-only buffer.
 */
DEVMEM_API devmem_status devmem_update(devmem_buffer *buffer, int device,
                                       devmem_direction direction);

/**
 * Like devmem_update(), for one range. No other byte moves.
 *
 * @retval DEVMEM_ERR_RANGE The range is not inside the window.
 */
DEVMEM_API devmem_status devmem_update_range(devmem_buffer *buffer, int device,
                                             devmem_direction direction, size_t offset,
                                             size_t bytes);

/**
 * Ends the mapping, first downloading the whole window if the direction says so. The buffer can
 * then be entered again. Kernels and `target data` regions that use the mapping must have ended.
 *
 * @retval DEVMEM_ERR_NOT_MAPPED
 * @retval DEVMEM_ERR_BUSY An exported tensor uses the mapping; see devmem/dlpack.h.
 */
DEVMEM_API devmem_status devmem_exit(devmem_buffer *buffer, int device, devmem_direction direction);

/** Whether the buffer has a mapping on the device. A slice answers for the buffer that it is of. */
DEVMEM_API bool devmem_is_mapped(const devmem_buffer *buffer, int device);

/**
 * The window of the buffer's mapping on the device; for a slice, the part of it that is in the
 * slice, which may be empty. Either pointer may be NULL.
 *
 * @retval DEVMEM_ERR_NOT_MAPPED
 */
DEVMEM_API devmem_status devmem_mapped_range(const devmem_buffer *buffer, int device,
                                             size_t *offset, size_t *bytes);

/**
 * The device address of the byte at `offset`, for `is_device_ptr` and for other libraries. It is
 * valid until the mapping ends or the buffer is resized. The start of an empty window has the
 * address NULL.
 *
 * @retval DEVMEM_ERR_NOT_MAPPED
 * @retval DEVMEM_ERR_RANGE That byte is outside the window.
 */
DEVMEM_API devmem_status devmem_device_pointer(const devmem_buffer *buffer, int device,
                                               size_t offset, void **out);

/* ---- Devices --------------------------------------------------------------------------------- */

/**
 * The number of device ids that work; they start at 0. With no offload device it is 1: id 0 is the
 * host, and devmem warns once. Under `OMP_TARGET_OFFLOAD=mandatory` it is then 0.
 */
DEVMEM_API int devmem_device_count(void);

/**
 * Chooses the module that serves a device, in place of the detected one: "NVIDIA_GPU", "AMD_GPU",
 * "GENERIC", "EMULATED" or "HOST", in any letter case. The first three work on any device. It may
 * also be one that the program has added; see devmem/module.h. Only the directives change.
 *
 * @retval DEVMEM_ERR_MODULE The name is unknown, the module does not fit the device, or buffers are
 *         mapped there under another module.
 */
DEVMEM_API devmem_status devmem_device_bind(int device, const char *module);

/** The name of the module that serves the device. The string is static. */
DEVMEM_API const char *devmem_device_module(int device);

/** The hardware's name, such as "NVIDIA H100 PCIe". The string lasts as long as the process. */
DEVMEM_API const char *devmem_device_name(int device);

/**
 * Whether mappings on the device have memory of their own. Where they do not, a mapping is the
 * host bytes themselves: the matrix moves nothing, and a release cannot undo a kernel's writes.
 */
DEVMEM_API bool devmem_device_has_own_memory(int device);

/** What a device is. Later versions add fields at the end. */
typedef struct devmem_device_properties {
    size_t struct_size;     /**< Set this to `sizeof(devmem_device_properties)` before the call. */
    size_t free_memory;     /**< In bytes, and without what the pool has reserved. */
    size_t total_memory;    /**< In bytes. Both are 0 if the device does not report them. */
    int compute_major;      /**< The CUDA compute capability, or 0. */
    int compute_minor;      /**< The same. */
    int has_own_memory;     /**< See devmem_device_has_own_memory(). */
    int has_fast_path;      /**< Whether its module copies asynchronously, on streams. */
    int has_managed_memory; /**< Whether DEVMEM_MANAGED works. */
    int reserved;           /**< 0. */
    char name[128];         /**< See devmem_device_name(). */
    char pci_id[16];        /**< Such as "0000:3B:00.0", or "". */
    int has_plugin; /**< Whether the GPU plugin serves it; see devmem_plugin_set_enabled(). */
    int reserved_2; /**< 0. */
} devmem_device_properties;

/**
 * Fills in `properties`, as far as its `struct_size` reaches. A failure leaves it untouched.
 *
 * @retval DEVMEM_ERR_ARGUMENT `properties` is NULL, or its `struct_size` was not set.
 */
DEVMEM_API devmem_status devmem_device_get_properties(int device,
                                                      devmem_device_properties *properties);

/**
 * Sets whether modules use their drivers for streams, pinned memory and native copies, like
 * `DEVMEM_FAST_PATH`. It is on by default.
 *
 * @retval DEVMEM_ERR_BUSY It would be a change, and devmem has already made a device call.
 */
DEVMEM_API devmem_status devmem_fast_path_set_enabled(bool enabled);

/**
 * Sets whether devmem's GPU plugin stands in front of libgomp's, like `DEVMEM_PLUGIN`. It pools the
 * memory of the program's own directives and kernel launches, and stages large copies. It is on by
 * default, if libdevmem is loaded before the program's first OpenMP device call.
 *
 * @retval DEVMEM_ERR_BUSY It would be a change, and the OpenMP runtime has chosen its devices.
 * @retval DEVMEM_ERR_UNSUPPORTED It cannot be turned on, as the runtime is not GCC's or loads no
 *     plugins.
 */
DEVMEM_API devmem_status devmem_plugin_set_enabled(bool enabled);

/* ---- The emulated device --------------------------------------------------------------------- */

/** The most emulated devices that a process can have. */
#define DEVMEM_EMULATE_MAX 64

/**
 * Gives the process `count` emulated devices in place of its NVIDIA GPUs, like `DEVMEM_EMULATE`.
 * Each has its own memory and runs kernels on the host's cores. Call it before the process's first
 * OpenMP or devmem device call. Asking again for the same count is fine.
 *
 * @retval DEVMEM_ERR_ARGUMENT `count` is not from 1 to DEVMEM_EMULATE_MAX.
 * @retval DEVMEM_ERR_BUSY The OpenMP runtime has already chosen its devices.
 * @retval DEVMEM_ERR_UNSUPPORTED The emulator is not installed, or the runtime cannot load it.
 */
DEVMEM_API devmem_status devmem_emulate(int count);

/**
 * Sets each emulated device's capacity, like `DEVMEM_EMULATE_MEMORY`. The default is
 * half of the host's memory.
 *
 * @retval DEVMEM_ERR_ARGUMENT `bytes` is below 4096.
 * @retval DEVMEM_ERR_BUSY devmem has already used them.
 */
DEVMEM_API devmem_status devmem_emulate_set_memory(size_t bytes);

/**
 * Sets whether fresh memory on emulated devices is filled with 0xFF bytes (NaN, or -1), like
 * `DEVMEM_EMULATE_POISON`. It is on by default, so that a missing upload shows.
 */
DEVMEM_API devmem_status devmem_emulate_set_poison(bool poison);

/**
 * Sets whether emulated devices report mapping mistakes on standard error, like `DEVMEM_CHECK`.
 * Checking turns their pools off.
 *
 * @retval DEVMEM_ERR_BUSY It would be a change, after devmem_emulate() or the first device call.
 */
DEVMEM_API devmem_status devmem_emulate_set_check(bool check);

/**
 * Models each emulated device's link to the host, like `DEVMEM_EMULATE_BANDWIDTH` and
 * `DEVMEM_EMULATE_LATENCY_US`: a copy sleeps until the latency and its bytes' time have passed, and
 * a device makes one at a time. 0 turns either part off, which is the default.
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
    DEVMEM_LOG_DEBUG = 4    /**< The pool's dealings with the device. */
} devmem_log_level;

/** Receives one line, with no prefix and no newline. `message` lasts until it returns. */
typedef void (*devmem_log_fn)(devmem_log_level level, const char *message, void *context);

/**
 * Sets the log level, like `DEVMEM_LOG`.
 *
 * @retval DEVMEM_ERR_ARGUMENT Not a level.
 */
DEVMEM_API devmem_status devmem_log_set_level(devmem_log_level level);

/**
 * Sends the log to `callback` instead of standard error; NULL undoes that. The callback runs on the
 * thread whose call logged the line, just before that call returns, or for queued work on a thread
 * of that queue's. So several threads may be in it at once, and one may still be in a callback that
 * has been replaced. Calls that it makes itself log only warnings and errors. `context` stays the
 * caller's. A line that the host has no memory to keep goes to standard error.
 */
DEVMEM_API void devmem_log_set_callback(devmem_log_fn callback, void *context);

/**
 * The same for this thread's lines alone, which then do not reach the other callback. It suits an
 * interpreter, whose callbacks must not run on other threads.
 */
DEVMEM_API void devmem_log_set_thread_callback(devmem_log_fn callback, void *context);

/* ---- Settings -------------------------------------------------------------------------------- */

/**
 * Reads a size as devmem's settings are read: "65536", "512M", "512 MiB", "1.5g".
 *
 * @retval DEVMEM_ERR_ARGUMENT `text` is no size.
 */
DEVMEM_API devmem_status devmem_parse_size(const char *text, size_t *bytes);

#ifdef __cplusplus
}
#endif

#endif
