/**
 * @file devmem/map.h
 * Maps the program's memory by address, with no handle, alongside the program's own directives.
 *
 * devmem_map(), devmem_sync() and devmem_unmap() do the work of `target enter data`,
 * `target update` and `target exit data`, and follow OpenMP's rules. They use the same reference
 * counts as the directives. So a mapping that a call has made can be ended by a directive, and the
 * other way round, on any thread. Where a directive would end the process or silently do nothing,
 * these calls return an error status.
 *
 * - Only the first map and the last unmap of some bytes copy them.
 * - Mapping or unmapping a range that lies inside a mapping changes the reference count of that
 *   whole mapping. Ranges of one array that do not overlap are separate mappings.
 * - The window of an entered buffer is a mapping too, and so is a `declare target` variable. These
 *   have no reference count, so mapping and unmapping them copies nothing.
 * - A tracked buffer can be evicted at any time, so a call on its mapped bytes fails with
 *   DEVMEM_ERR_UNSUPPORTED.
 * - A sync or an unmap never overwrites an attached pointer, on the host or on the device.
 * - Before each copy and each unmap, devmem waits for the queued work of any buffer that contains
 *   some of the bytes.
 * - A call on an empty range does nothing. Nor does a call on a device that uses the host's memory,
 *   or on omp_get_initial_device().
 *
 * A range that begins in one mapping and ends in another is refused, but devmem cannot always
 * detect it. devmem can mistake two mappings for one if they are the same distance apart on the
 * device as on the host, and either of these is also true:
 *
 * - The OpenMP runtime is Clang's.
 * - The range begins in the middle of a mapping that a directive made, and a third mapping lies
 *   before that one, again at the same distance on both sides. This can happen to members or
 *   variables that one construct has mapped together.
 *
 * The calls then behave as the directives do on such a range. Under GCC, mapping it ends the
 * process.
 *
 * The rules at the top of devmem.h hold here too.
 */
#ifndef DEVMEM_MAP_H
#define DEVMEM_MAP_H

#include <devmem.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Ranges ---------------------------------------------------------------------------------- */

/**
 * Maps host bytes on a device, as `target enter data` does. If a mapping already contains the
 * bytes, the call only adds a reference to it. Otherwise it creates a mapping in the device's pool.
 * It uploads a new mapping for DEVMEM_TO and DEVMEM_TOFROM, but not for DEVMEM_ALLOC.
 *
 * @retval DEVMEM_ERR_OVERLAP Some of the bytes are mapped, but they are not all in one mapping.
 * @retval DEVMEM_ERR_DEVICE_MEMORY The bytes do not fit, even after evicting tracked buffers.
 */
DEVMEM_API devmem_status devmem_map(const void *host, size_t bytes, int device,
                                    devmem_direction direction);

/**
 * Copies mapped bytes to or from the device, as `target update` does. The direction is DEVMEM_TO or
 * DEVMEM_FROM.
 *
 * @retval DEVMEM_ERR_NOT_MAPPED Neither the first byte nor the last is mapped.
 * @retval DEVMEM_ERR_RANGE The bytes are not all in one mapping.
 */
DEVMEM_API devmem_status devmem_sync(void *host, size_t bytes, int device,
                                     devmem_direction direction);

/**
 * Unmaps host bytes from a device, as `target exit data` does. It removes one reference from the
 * mapping that contains the bytes, and ends the mapping if that was the last reference. When the
 * mapping ends, DEVMEM_FROM and DEVMEM_TOFROM download the given bytes, and DEVMEM_RELEASE does
 * not. DEVMEM_DELETE ends the mapping at once, whatever its count, and copies nothing.
 *
 * The call fails in the same ways as devmem_sync(), and also as follows.
 *
 * @retval DEVMEM_ERR_UNSUPPORTED DEVMEM_DELETE cannot end a buffer's window or a `declare target`
 *         variable.
 * @retval DEVMEM_ERR_BUSY DEVMEM_DELETE cannot end a mapping that an exported tensor uses.
 * @retval DEVMEM_ERR_DEVICE The download failed, or queued work on the bytes did. After this
 *         failure the reference may or may not have been removed; after any other it has not. If it
 *         was the last reference, devmem_is_present() tells whether it remains.
 */
DEVMEM_API devmem_status devmem_unmap(void *host, size_t bytes, int device,
                                      devmem_direction direction);

/* ---- Pointers and structs -------------------------------------------------------------------- */

/**
 * Attaches a pointer, which makes the device's copy of the pointer point to the device's copy of
 * its data. `map(s.v[0:n])` does the same. The argument is the address of the pointer, such as
 * `&s.v`. Attachments are counted. A NULL pointer is left as it is.
 *
 * @retval DEVMEM_ERR_ARGUMENT The address is NULL, or is not aligned for a pointer.
 * @retval DEVMEM_ERR_NOT_MAPPED The pointer, or the byte that it points to, is not mapped.
 * @retval DEVMEM_ERR_BUSY The pointer is still attached to other data. Detach it first.
 * @retval DEVMEM_ERR_UNSUPPORTED The mapping that contains the pointer begins at an address that is
 *         not aligned for a pointer.
 */
DEVMEM_API devmem_status devmem_attach(void *pointer_address, int device);

/**
 * Undoes one attachment of a pointer. After the last one is undone, the device's copy of the
 * pointer has the host's value again.
 *
 * @retval DEVMEM_ERR_NOT_MAPPED The pointer is not mapped, or is neither attached nor NULL.
 */
DEVMEM_API devmem_status devmem_detach(void *pointer_address, int device);

/**
 * One entry in a list of data to map, for devmem_map_struct(). An entry describes a pointer and its
 * data, several evenly spaced pointers and their data, or a plain array. Create one with a macro
 * such as DEVMEM_MEMBER(), or set the fields that you need and leave the rest 0. This struct will
 * not grow.
 */
typedef struct devmem_member {
    /** The address of the pointer, or of the first of several. It is NULL for a plain array. */
    const void *pointer;
    size_t bytes; /**< The number of bytes that each pointer points to. */
    /**
     * The directions in which a call may copy this entry's data: DEVMEM_TO for an input,
     * DEVMEM_FROM for a result, DEVMEM_TOFROM or 0 for both, and DEVMEM_ALLOC for neither. This
     * field only restricts the copies that the call's own direction asks for, and never adds one.
     */
    int direction;
    size_t count;  /**< The number of pointers, if `stride` is not 0. */
    size_t stride; /**< The bytes from one pointer to the next, or 0 for a single pointer. */
    /**
     * NULL, or one length for each pointer, as for jagged rows. Pointer `i` then points to
     * `lengths[i] * bytes` bytes.
     */
    const size_t *lengths;
    const void *data; /**< A plain array, which has no pointer to attach. */
} devmem_member;

/* clang-format off */

/** Describes a pointer to `elements` values of its type, as in `DEVMEM_MEMBER(grid.cells, n)`. */
#define DEVMEM_MEMBER(pointer, elements) DEVMEM_MEMBER_AS(pointer, elements, 0)

/**
 * Describes a pointer as DEVMEM_MEMBER() does, for data that is copied in only one direction, or in
 * neither. If `pointer` is an array, both macros fail to compile, with an error about a negative
 * size. Use DEVMEM_ARRAY() for an array.
 */
#define DEVMEM_MEMBER_AS(pointer, elements, direction)                                             \
    {&(pointer), (size_t)(elements) * sizeof *(pointer), (direction),                              \
     0 * sizeof(char[sizeof(__typeof__(pointer)) == sizeof(void *) ? 1 : -1]), 0, NULL, NULL}

/**
 * Describes `elements` values of an array, or of the memory that a pointer points to now. The
 * pointer itself is not attached, and may change afterwards.
 */
#define DEVMEM_ARRAY(array, elements, direction)                                                   \
    {NULL, (size_t)(elements) * sizeof *(array), (direction), 0, 0, NULL, (array)}

/**
 * Describes the rows that a table of pointers points to. If the table is not inside the struct, the
 * table needs an entry of its own too.
 */
#define DEVMEM_ROWS(table, rows, columns) DEVMEM_ROWS_AS(table, rows, columns, 0)

/** Describes rows as DEVMEM_ROWS() does, to be copied in only one direction, or in neither. */
#define DEVMEM_ROWS_AS(table, rows, columns, direction)                                            \
    {&(table)[0], (size_t)(columns) * sizeof **(table), (direction), (size_t)(rows),               \
     sizeof *(table), NULL, NULL}

/** Describes the pointer `member` in each of the `count` structs of an array. */
#define DEVMEM_EACH(array, count, member, elements)                                                \
    DEVMEM_EACH_AS(array, count, member, elements, 0)

/**
 * Describes pointers as DEVMEM_EACH() does, for data that is copied in only one direction, or in
 * neither.
 */
#define DEVMEM_EACH_AS(array, count, member, elements, direction)                                  \
    {&(array)[0].member, (size_t)(elements) * sizeof *(array)[0].member, (direction),              \
     (size_t)(count), sizeof *(array), NULL, NULL}

/* clang-format on */

/**
 * Maps a struct and the data that its members point to, and attaches those pointers. If any step
 * fails, nothing is mapped or attached.
 *
 * An entry's pointer may lie in the struct, or in the data of another entry. So a nested struct
 * needs one entry for itself, and one for each of its pointers. NULL pointers and empty data are
 * skipped. Entries may share data, provided that one of them covers all of it.
 *
 * If `host` is NULL and `bytes` is 0, the call maps only the data of the entries, and attaches only
 * those pointers that are themselves in mapped memory.
 *
 * The call fails in the same ways as devmem_map() and devmem_attach(). The error message gives the
 * index of the entry, counting from 0.
 */
DEVMEM_API devmem_status devmem_map_struct(const void *host, size_t bytes,
                                           const devmem_member *members, size_t count, int device,
                                           devmem_direction direction);

/**
 * Copies a struct and the data of its members to or from the device, but not the pointers
 * themselves. It copies nothing unless everything in the list is mapped and attached. The call
 * fails in the same ways as devmem_sync(), and also as follows.
 *
 * @retval DEVMEM_ERR_BUSY A pointer has changed since it was attached.
 */
DEVMEM_API devmem_status devmem_sync_struct(void *host, size_t bytes, const devmem_member *members,
                                            size_t count, int device, devmem_direction direction);

/**
 * Detaches and unmaps what devmem_map_struct() mapped. Pass it the same list. It changes nothing
 * unless everything in the list is mapped and attached. The call fails in the same ways as
 * devmem_unmap().
 */
DEVMEM_API devmem_status devmem_unmap_struct(void *host, size_t bytes, const devmem_member *members,
                                             size_t count, int device, devmem_direction direction);

/* ---- Handles for mapped bytes ---------------------------------------------------------------- */

/**
 * Creates a *borrowed buffer*, which is a handle for bytes that a directive or devmem_map() has
 * already mapped. Functions that take a buffer can then use the copy of those bytes on that device:
 * updates, copies, fills, rectangles, queues, DLPack and MPI. `flags` is 0 or DEVMEM_PINNED. Free
 * the handle with devmem_buffer_destroy().
 *
 * The handle holds no reference to the mapping, so the mapping ends and is copied back just as it
 * would be without the handle. Calls on the handle then fail with DEVMEM_ERR_NOT_MAPPED, until the
 * bytes are mapped again. The handle itself cannot be entered or exited on that device.
 *
 * Before the mapping ends, let all calls on the handle finish, and delete the tensors that were
 * exported from it. devmem_unmap() waits for the handle's queued work, but a directive cannot.
 *
 * The call fails in the same ways as devmem_buffer_wrap() and devmem_sync(), and also as follows.
 *
 * @retval DEVMEM_ERR_ALREADY_MAPPED The bytes are in a buffer's window. Use a slice of that buffer
 *         instead.
 */
DEVMEM_API devmem_status devmem_buffer_borrow(void *host, size_t count, size_t element_size,
                                              int device, unsigned flags, devmem_buffer **out);

#ifdef __cplusplus
}
#endif

#endif
