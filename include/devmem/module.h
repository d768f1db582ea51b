/**
 * @file module.h
 * Adds support for a new kind of device, by registering a device module.
 *
 * A *module* is a table of functions and a private pointer. It must have a name, and a function
 * that recognises its devices. Every other function may be NULL, and devmem then does that job with
 * OpenMP alone. The built-in modules fill in the same table.
 *
 * These rules hold for every function in the table:
 *
 * - **Threads.** devmem may call the function on any thread, and on several threads at once, even
 *   for the same stream.
 * - **Calling devmem.** The function runs while devmem holds locks, so it must call no devmem
 *   function other than devmem_set_error(). It may call OpenMP.
 * - **Errors.** To fail, the function ends with `return devmem_set_error(status, message)`, where
 *   the status is usually DEVMEM_ERR_DEVICE.
 * - **Declining.** Some functions may *decline* a job. To do so, the function returns
 *   DEVMEM_ERR_UNSUPPORTED, sets no error and changes nothing. devmem then does the job in another
 *   way.
 * - **Arguments** have already been checked. No range is empty, and the two ranges of a copy do not
 *   overlap.
 * - **Fork and exit.** devmem does not call the function in a forked child, or after it has shut
 *   down at exit.
 */
#ifndef DEVMEM_MODULE_H
#define DEVMEM_MODULE_H

#include <devmem.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * The description of a device that devmem passes to the device's module. devmem owns this struct,
 * and keeps it at one address for the life of the process. The module may write to it only in its
 * `recognise` function. Later versions add fields at the end.
 */
typedef struct devmem_module_device {
    size_t struct_size; /**< Set by devmem to the size of its own version of this struct. */
    void *context;      /**< Set by devmem to the module's private pointer. */
    int id;             /**< Set by devmem to the OpenMP device number. */
    int is_host;        /**< Set by devmem if there is no offload device, and this is the host. */

    void *state;       /**< Whatever the module keeps about this device. It starts as NULL. */
    char name[128];    /**< See devmem_device_name(). It starts as "OpenMP device" and the id. */
    char pci_id[16];   /**< The PCI address, such as "0000:3B:00.0". It starts empty. */
    int compute_major; /**< Reported in devmem_device_properties. It starts as 0. */
    int compute_minor; /**< Reported in devmem_device_properties. It starts as 0. */
    size_t headroom;   /**< The bytes that a kernel launch may allocate. It starts as 16 MiB. */
    size_t alignment;  /**< The alignment of `omp_target_alloc`. It starts as 0, for unknown. */
    int dlpack_type;   /**< The device's `DLDeviceType`. It starts as `kDLExtDev`. */
    int dlpack_id;     /**< Its number among devices of that type. It starts as the id. */
    int takes_host_addresses; /**< Set this if kernels can use any host address as it is. */
    int has_managed_memory;   /**< Set this if `managed_allocate` works on this device. */
} devmem_module_device;

/** The source or the destination of a copy. */
typedef struct devmem_module_address {
    const devmem_module_device *device; /**< A device of this module, or NULL for the host. */
    void *pointer;                      /**< The first byte. */
} devmem_module_address;

/** The shape of a rectangular copy. In each array, index 0 is the destination and 1 the source. */
typedef struct devmem_module_box {
    size_t row;            /**< The bytes in a row. */
    size_t rows;           /**< The rows in a plane. */
    size_t planes;         /**< The number of planes. */
    size_t row_pitch[2];   /**< The bytes from the start of one row to the next. */
    size_t plane_pitch[2]; /**< The bytes from the start of one plane to the next. */
} devmem_module_box;

/** The data directive that a module is asked to run: a row of the table at devmem_direction. */
typedef enum devmem_module_action {
    DEVMEM_MODULE_ENTER = 0,  /**< `target enter data` */
    DEVMEM_MODULE_UPDATE = 1, /**< `target update` */
    DEVMEM_MODULE_EXIT = 2    /**< `target exit data` */
} devmem_module_action;

/** Flag for a module: devmem_device_bind() may bind it only to devices that it has recognised. */
#define DEVMEM_MODULE_OWN_KIND_ONLY 0x1u

/**
 * The table that defines a module. Zero the whole struct, and then set the fields that you need.
 * Later versions add fields at the end.
 *
 * Provide either all or none of the seven functions from `stream_create` to `event_destroy`. devmem
 * tests them on each device with a small upload, a download and an event. If that test fails, or
 * the fast path is turned off, devmem uses neither `copy_box` nor any later function of the table
 * for that device.
 */
typedef struct devmem_module {
    size_t struct_size; /**< Set this to `sizeof(devmem_module)`. */
    const char *name;   /**< Required: 1 to 31 letters, digits or underscores. */
    void *context;      /**< The module's private pointer. */
    unsigned flags;     /**< DEVMEM_MODULE_OWN_KIND_ONLY, or 0. */

    /**
     * Decides whether a device is of this module's kind. This function is required, and devmem
     * calls it when a device is first used. If the device is of the module's kind, it fills in
     * `device`. Otherwise it declines. `probe` is a small allocation on the device, or NULL if the
     * device shares the host's memory. If the function fails, devmem calls it again at the next use
     * of the device.
     */
    devmem_status (*recognise)(devmem_module_device *device, void *probe);

    /**
     * Runs a data directive on `host[0:bytes]`, for a device that the module is bound to. The
     * action and the direction select one of the nine filled cells of the table at
     * devmem_direction. A directive that copies must do so even if the range is mapped already, as
     * with `always`.
     */
    void (*run_directive)(void *context, int device, devmem_module_action action,
                          devmem_direction direction, void *host, size_t bytes);

    /** Gets the device's free and total memory, or returns false if they are not known. */
    bool (*query_memory)(const devmem_module_device *device, size_t *free_bytes,
                         size_t *total_bytes);

    /**
     * Checks whether a fault has made the device unusable for the rest of the process. If so it
     * must fail, now and on every later call. devmem calls it after an OpenMP call has failed, and
     * before it frees device memory.
     */
    devmem_status (*check_health)(const devmem_module_device *device);

    /**
     * Copies to, from or within the device, and waits for the copy. devmem uses it instead of
     * `omp_target_memcpy` and of the directives' copies. It is meant for an OpenMP runtime that
     * does not report when those fail.
     */
    devmem_status (*copy)(const devmem_module_device *device, devmem_module_address to,
                          devmem_module_address from, size_t bytes);

    /** Copies a rectangle to, from or within the device, and waits. It may decline. */
    devmem_status (*copy_box)(const devmem_module_device *device, devmem_module_address to,
                              devmem_module_address from, const devmem_module_box *box);

    /** Repeats a pattern over device memory, and waits. It may decline. */
    devmem_status (*fill)(const devmem_module_device *device, void *to, size_t bytes,
                          const void *pattern, size_t pattern_size);

    /**
     * Pins host memory for all the module's devices, or returns false. devmem never asks for two
     * ranges that overlap. A module that provides it must provide `unpin` too.
     */
    bool (*pin)(const devmem_module_device *device, void *host, size_t bytes, bool read_only);
    /** Unpins the range that `pin` pinned at `host`. */
    void (*unpin)(const devmem_module_device *device, void *host);

    /**
     * Allocates memory that the host and the device share. A module that provides it must provide
     * `managed_free` too.
     */
    devmem_status (*managed_allocate)(const devmem_module_device *device, size_t bytes, void **out);
    /** Frees memory that `managed_allocate` allocated. */
    void (*managed_free)(const devmem_module_device *device, void *address);

    /**
     * Creates a stream, which is a sequence of copies that run in order. The stream that it stores
     * in `*out` must not be NULL.
     */
    devmem_status (*stream_create)(const devmem_module_device *device, void **out);
    /** Destroys a stream. Copies that are still on the stream must run to their end. */
    void (*stream_destroy)(const devmem_module_device *device, void *stream);
    /**
     * Adds a copy to a stream, and need not wait for it. The copy is to, from or within the device.
     * The function may decline if the host memory is not pinned by this module.
     */
    devmem_status (*stream_copy)(const devmem_module_device *device, void *stream,
                                 devmem_module_address to, devmem_module_address from,
                                 size_t bytes);
    /**
     * Waits for all the stream's copies, and fails if one has failed since the last such wait. The
     * stream should skip the copies that come between a failed copy and this wait.
     */
    devmem_status (*stream_wait)(const devmem_module_device *device, void *stream);
    /**
     * Records an event that marks the current end of a stream. If `*event` is NULL, it creates the
     * event first. Otherwise it reuses that event. If `may_spin` is true, the wait for the event
     * will be short, and may keep a core busy.
     */
    devmem_status (*event_record)(const devmem_module_device *device, void **event, void *stream,
                                  bool may_spin);
    /**
     * Waits for the copies before the event. It fails if `stream_wait` would have failed at that
     * point of the stream.
     */
    devmem_status (*event_wait)(const devmem_module_device *device, void *event);
    /**
     * Destroys an event. The event's stream may not have reached it yet, or may already have been
     * destroyed.
     */
    void (*event_destroy)(const devmem_module_device *device, void *event);

    /**
     * Copies within a device or between two devices, and waits. The copy must come after the OpenMP
     * runtime's earlier copies. Only a module with streams may provide this function. If it does,
     * devmem passes copies between devices to `stream_copy` too.
     */
    devmem_status (*copy_between_devices)(devmem_module_address to, devmem_module_address from,
                                          size_t bytes);

    /**
     * Adds a prefetch of managed memory to a stream. The memory moves to `destination`, or to the
     * host if `destination` is NULL.
     */
    devmem_status (*stream_prefetch)(const devmem_module_device *device, void *stream,
                                     void *address, size_t bytes,
                                     const devmem_module_device *destination);

    /**
     * Returns whether streams, `copy_between_devices`, `copy_box` and `fill` can use the device
     * memory at this address. Without this function, devmem assumes that they can use any address.
     */
    bool (*can_reach)(const devmem_module_device *device, const void *address);

    /**
     * Waits for the OpenMP runtime's unfinished copies that may touch this device address. It is
     * for a runtime whose copy calls can return before the copy has finished. A module that
     * provides it must provide `runtime_is_idle` and `stream_follow_runtime` too.
     */
    devmem_status (*runtime_wait)(const devmem_module_device *device, const void *address);
    /** Returns whether all the runtime's copies and kernels on the device are known to be over. */
    bool (*runtime_is_idle)(const devmem_module_device *device);
    /**
     * Makes a stream wait until the runtime's unfinished copies on the device `other` have
     * finished. `other` may be the stream's own device.
     */
    devmem_status (*stream_follow_runtime)(const devmem_module_device *device, void *stream,
                                           const devmem_module_device *other);

    /**
     * Tells the module that this thread is about to make several calls for the device, so that the
     * module can set up the driver once for all of them. A module that provides it must provide
     * `end_calls` too, and pairs of the two can nest. Between the two, devmem makes no OpenMP call,
     * except to make a copy that `stream_copy` has declined.
     */
    void (*begin_calls)(const devmem_module_device *device);
    /** Tells the module that the calls which `begin_calls` announced are over. */
    void (*end_calls)(const devmem_module_device *device);
    /**
     * Tells the module that devmem owns this thread, so the module may leave driver
     * state on it.
     */
    void (*adopt_thread)(const devmem_module_device *device);
} devmem_module;

/**
 * Registers a module. When a device is first used, devmem asks the registered modules whether they
 * recognise it, in the order of their registration, and then asks the built-in ones. The first
 * module that recognises the device serves it.
 *
 * The table and the name are copied. The functions and the private pointer must stay valid for the
 * life of the process. This function makes no device call, so a library's constructor may call it.
 *
 * @retval DEVMEM_ERR_ARGUMENT The table is incomplete or malformed. The message names the field.
 * @retval DEVMEM_ERR_MODULE Another module has this name, in any letter case.
 * @retval DEVMEM_ERR_BUSY A device has been detected already.
 * @retval DEVMEM_ERR_UNSUPPORTED The table sets fields that only a later version of devmem has.
 */
DEVMEM_API devmem_status devmem_module_register(const devmem_module *module);

#ifdef __cplusplus
}
#endif

#endif
