/**
 * @file module.h
 * Device modules: teaching devmem a new kind of device.
 *
 * A module is a table of functions and a private pointer. It must have a name and a way to
 * recognise its devices. Every other function may be NULL, and devmem then does that job with
 * OpenMP alone. The built-in modules fill in the same table.
 *
 * These rules hold for every function in the table:
 *
 * - **Threads.** Any thread may call it, and several may do so at once, also for one stream.
 * - **Calls back.** It runs while devmem holds locks, so it calls no devmem function other than
 *   devmem_set_error(). It may call OpenMP.
 * - **Errors.** It fails with `return devmem_set_error(status, message)`, where the status is
 *   usually DEVMEM_ERR_DEVICE. Where it may *decline*, it returns DEVMEM_ERR_UNSUPPORTED, sets no
 *   error and changes nothing, and devmem does the job in another way.
 * - **Arguments** have been checked. No range is empty, and the two ranges of a copy do not
 *   overlap.
 * - **Fork and exit.** It is not called in a forked child, or once devmem has shut down at exit.
 */
#ifndef DEVMEM_MODULE_H
#define DEVMEM_MODULE_H

#include <devmem.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * A device, as its module sees it. devmem owns it, and keeps it at one address for the life of the
 * process. The module writes to it only while it recognises the device. Later versions add fields
 * at the end.
 */
typedef struct devmem_module_device {
    size_t struct_size; /**< Set by devmem to the size of its own version of this struct. */
    void *context;      /**< Set by devmem to the module's private pointer. */
    int id;             /**< Set by devmem to the OpenMP device number. */
    int is_host;        /**< Set by devmem if there is no offload device, and this is the host. */

    void *state;       /**< Whatever the module keeps about this device. It starts as NULL. */
    char name[128];    /**< See devmem_device_name(). It starts as "OpenMP device" and the id. */
    char pci_id[16];   /**< Such as "0000:3B:00.0". It starts empty. */
    int compute_major; /**< Passed on in devmem_device_properties. It starts as 0. */
    int compute_minor; /**< The same. */
    size_t headroom;   /**< The bytes that a kernel launch may allocate. It starts as 16 MiB. */
    size_t alignment;  /**< What `omp_target_alloc` aligns to. It starts as 0, for unknown. */
    int dlpack_type;   /**< The device's `DLDeviceType`. It starts as `kDLExtDev`. */
    int dlpack_id;     /**< Its number among devices of that type. It starts as the id. */
    int takes_host_addresses; /**< Set this if kernels can use any host address as it is. */
    int has_managed_memory;   /**< Set this if `managed_allocate` works on this device. */
} devmem_module_device;

/** One end of a copy. */
typedef struct devmem_module_address {
    const devmem_module_device *device; /**< A device of this module, or NULL for the host. */
    void *pointer;                      /**< The first byte. */
} devmem_module_address;

/** The shape of a rectangular copy. Each pair is for the destination, and then the source. */
typedef struct devmem_module_box {
    size_t row;            /**< The bytes in a row. */
    size_t rows;           /**< The rows in a plane. */
    size_t planes;         /**< The number of planes. */
    size_t row_pitch[2];   /**< The bytes from the start of one row to the next. */
    size_t plane_pitch[2]; /**< The bytes from the start of one plane to the next. */
} devmem_module_box;

/** A row of the matrix; see devmem_direction. */
typedef enum devmem_module_action {
    DEVMEM_MODULE_ENTER = 0,  /**< `target enter data` */
    DEVMEM_MODULE_UPDATE = 1, /**< `target update` */
    DEVMEM_MODULE_EXIT = 2    /**< `target exit data` */
} devmem_module_action;

/** Flag for a module: devmem_device_bind() gives it only the devices that it has recognised. */
#define DEVMEM_MODULE_OWN_KIND_ONLY 0x1u

/**
 * A module. Start from all zero. Later versions add fields at the end.
 *
 * The seven functions from `stream_create` to `event_destroy` come together or not at all. devmem
 * tries them out on each device with a small upload, a download and an event. If that fails, or the
 * fast path is switched off, it uses none of the functions from `copy_box` on for that device.
 */
typedef struct devmem_module {
    size_t struct_size; /**< Set this to `sizeof(devmem_module)`. */
    const char *name;   /**< Required: 1 to 31 letters, digits or underscores. */
    void *context;      /**< The module's private pointer. */
    unsigned flags;     /**< DEVMEM_MODULE_OWN_KIND_ONLY, or 0. */

    /**
     * Required. It is called when a device is first used. It describes a device of the module's
     * kind, and declines any other. `probe` is a small allocation on the device, or NULL if the
     * device shares the host's memory. After a failure, the next use of the device asks again.
     */
    devmem_status (*recognise)(devmem_module_device *device, void *probe);

    /**
     * Runs one of the nine cells of the matrix on `host[0:bytes]`, for a device that the module is
     * bound to. A cell that copies must do so even if the range is mapped already, as `always`
     * does.
     */
    void (*run_directive)(void *context, int device, devmem_module_action action,
                          devmem_direction direction, void *host, size_t bytes);

    /** Gives the device's free and total memory, or returns false if they are not known. */
    bool (*query_memory)(const devmem_module_device *device, size_t *free_bytes,
                         size_t *total_bytes);

    /**
     * Fails if a fault has ended the device for the rest of the process, and from then on every
     * time. devmem asks after an OpenMP call has failed, and before it frees device memory.
     */
    devmem_status (*check_health)(const devmem_module_device *device);

    /**
     * Copies to, from or within the device, and waits. It takes the place of `omp_target_memcpy`
     * and of the directives' copies, for a runtime that does not report their failures.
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
     * Pins host memory for all the module's devices, or returns false. No two pinned ranges
     * overlap. It comes together with `unpin`.
     */
    bool (*pin)(const devmem_module_device *device, void *host, size_t bytes, bool read_only);
    /** Undoes the `pin` that began at `host`. */
    void (*unpin)(const devmem_module_device *device, void *host);

    /** Allocates bytes that the host and the device share. It comes with `managed_free`. */
    devmem_status (*managed_allocate)(const devmem_module_device *device, size_t bytes, void **out);
    /** Frees them. */
    void (*managed_free)(const devmem_module_device *device, void *address);

    /** Makes a stream, which is a sequence of copies that happen in order. It is not NULL. */
    devmem_status (*stream_create)(const devmem_module_device *device, void **out);
    /** Destroys a stream. Copies that it still has must finish. */
    void (*stream_destroy)(const devmem_module_device *device, void *stream);
    /**
     * Adds a copy to, from or within the device to a stream, and need not wait for it. It may
     * decline host memory that this module has not pinned.
     */
    devmem_status (*stream_copy)(const devmem_module_device *device, void *stream,
                                 devmem_module_address to, devmem_module_address from,
                                 size_t bytes);
    /**
     * Waits for all the stream's copies, and fails if one has failed since the last such wait. The
     * copies in between should be skipped.
     */
    devmem_status (*stream_wait)(const devmem_module_device *device, void *stream);
    /**
     * Has an event mark the present end of a stream. If `*event` is NULL it makes the event first;
     * otherwise it reuses it. `may_spin` says that the wait will be short, and may keep a core
     * busy.
     */
    devmem_status (*event_record)(const devmem_module_device *device, void **event, void *stream,
                                  bool may_spin);
    /**
     * Waits for the copies before the event, and fails if `stream_wait` would have failed there.
     */
    devmem_status (*event_wait)(const devmem_module_device *device, void *event);
    /** Destroys an event, which its stream may not have reached yet, and which may outlive it. */
    void (*event_destroy)(const devmem_module_device *device, void *event);

    /**
     * Copies within a device or between two, after the OpenMP runtime's earlier copies, and waits.
     * It needs streams. If a module has it, `stream_copy` is given copies between devices too.
     */
    devmem_status (*copy_between_devices)(devmem_module_address to, devmem_module_address from,
                                          size_t bytes);

    /** Adds to a stream a move of managed memory to a device, or to the host if that is NULL. */
    devmem_status (*stream_prefetch)(const devmem_module_device *device, void *stream,
                                     void *address, size_t bytes,
                                     const devmem_module_device *destination);

    /**
     * Whether streams, `copy_between_devices`, `copy_box` and `fill` can use the device memory at
     * this address. By default they can use any.
     */
    bool (*can_reach)(const devmem_module_device *device, const void *address);

    /**
     * For an OpenMP runtime whose copies can return before they have ended: waits for those that
     * may touch this device address. It comes together with the next two.
     */
    devmem_status (*runtime_wait)(const devmem_module_device *device, const void *address);
    /** Whether all such copies on the device are known to have ended, and its kernels too. */
    bool (*runtime_is_idle)(const devmem_module_device *device);
    /**
     * Holds a stream back until such copies on `other`, which may be its own device, have ended.
     */
    devmem_status (*stream_follow_runtime)(const devmem_module_device *device, void *stream,
                                           const devmem_module_device *other);

    /**
     * Says that this thread is about to make several calls for the device, so that the module can
     * set up the driver once for all of them. It comes together with `end_calls`, and pairs nest.
     * Between the two devmem makes no OpenMP call, but for a copy that `stream_copy` has declined.
     */
    void (*begin_calls)(const devmem_module_device *device);
    /** Says that those calls are over. */
    void (*end_calls)(const devmem_module_device *device);
    /** Says that this thread is devmem's own, so the module may leave driver state on it. */
    void (*adopt_thread)(const devmem_module_device *device);
} devmem_module;

/**
 * Adds a module. When a device is first used, the registered modules are asked in the order of
 * their registration, and then the built-in ones. The first that recognises it serves it.
 *
 * The table and the name are copied. The functions and the private pointer must last as long as the
 * process. It makes no device call, so a library's constructor may call it.
 *
 * @retval DEVMEM_ERR_ARGUMENT The table is incomplete or malformed; the message names the field.
 * @retval DEVMEM_ERR_MODULE Another module has this name, in any letter case.
 * @retval DEVMEM_ERR_BUSY A device has been detected already.
 * @retval DEVMEM_ERR_UNSUPPORTED It sets fields that only a later devmem has.
 */
DEVMEM_API devmem_status devmem_module_register(const devmem_module *module);

#ifdef __cplusplus
}
#endif

#endif
