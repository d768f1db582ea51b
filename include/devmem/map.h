/**
 * @file devmem/map.h
 * Mapping by address, with no handle, beside the program's own directives.
 *
 * devmem_map(), devmem_sync() and devmem_unmap() are `target enter data`, `target update` and
 * `target exit data`, with OpenMP's rules. They share its reference counts with the directives, so
 * either may make a mapping and either may end it, on any thread. Where a directive would end the
 * process or silently do nothing, these give a status.
 *
 * - Only the first map and the last unmap of some bytes copy them.
 * - A range that lies inside a mapping counts for that whole mapping. Ranges of one array that do
 *   not overlap are separate mappings.
 * - The window of a buffer that has been entered is a mapping too, as is a `declare target`
 *   variable. Those are not counted, so a map and an unmap of them copy nothing.
 * - A tracked buffer's window can be evicted at any time, so it gives DEVMEM_ERR_UNSUPPORTED.
 * - No sync and no unmap changes an attached pointer, on either side.
 * - Queued work on a buffer that has some of the bytes comes before each copy and each unmap.
 * - An empty range does nothing. Nor does any range on a device that uses the host's memory, or on
 *   omp_get_initial_device().
 *
 * A range that begins in one mapping and ends in another is refused, with one exception. It can be
 * taken for one mapping if the two lie as far apart on the device as on the host, and either:
 *
 * - the runtime is Clang's; or
 * - the range begins in the middle of a directive's mapping, and a third mapping lies before that
 *   in the same way, as members or variables do that one construct has mapped together.
 *
 * The calls then act as the directives do on such a range: under GCC a map ends the process.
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
 * Adds a reference to the mapping that holds the bytes, or else maps them, in the device's pool. A
 * new mapping is uploaded for DEVMEM_TO and DEVMEM_TOFROM, and not for DEVMEM_ALLOC.
 *
 * @retval DEVMEM_ERR_OVERLAP Some of the bytes are mapped, but they are not all in one mapping.
 * @retval DEVMEM_ERR_DEVICE_MEMORY They do not fit, even after eviction.
 */
DEVMEM_API devmem_status devmem_map(const void *host, size_t bytes, int device,
                                    devmem_direction direction);

/**
 * Copies mapped bytes DEVMEM_TO or DEVMEM_FROM the device.
 *
 * @retval DEVMEM_ERR_NOT_MAPPED Neither the first byte nor the last is mapped.
 * @retval DEVMEM_ERR_RANGE They are not all in one mapping.
 */
DEVMEM_API devmem_status devmem_sync(void *host, size_t bytes, int device,
                                     devmem_direction direction);

/**
 * Takes a reference from the mapping that holds the bytes, and ends it with its last. DEVMEM_FROM
 * and DEVMEM_TOFROM then download these bytes, and DEVMEM_RELEASE does not. DEVMEM_DELETE ends it
 * at once, and copies nothing. It fails like devmem_sync(), and also:
 *
 * @retval DEVMEM_ERR_UNSUPPORTED DEVMEM_DELETE cannot end a buffer's window or a `declare target`
 *         variable.
 * @retval DEVMEM_ERR_BUSY DEVMEM_DELETE cannot end a mapping that an exported tensor uses.
 * @retval DEVMEM_ERR_DEVICE The download failed. The mapping may have ended all the same.
 */
DEVMEM_API devmem_status devmem_unmap(void *host, size_t bytes, int device,
                                      devmem_direction direction);

/* ---- Pointers and structs -------------------------------------------------------------------- */

/**
 * Makes the device's copy of a pointer point to the device's copy of its data, as `map(s.v[0:n])`
 * does. The argument is the pointer's address, such as `&s.v`. Attachments are counted. A NULL
 * pointer is left as it is.
 *
 * @retval DEVMEM_ERR_ARGUMENT The address is NULL, or is not aligned as a pointer is.
 * @retval DEVMEM_ERR_NOT_MAPPED The pointer, or the byte that it points to, is not mapped.
 * @retval DEVMEM_ERR_BUSY It is still attached to other data; detach it first.
 * @retval DEVMEM_ERR_UNSUPPORTED The mapping that holds it does not begin at such an aligned
 * address.
 */
DEVMEM_API devmem_status devmem_attach(void *pointer_address, int device);

/**
 * Undoes one attachment. After the last, the device's copy of the pointer has the host's value
 * again.
 *
 * @retval DEVMEM_ERR_NOT_MAPPED The pointer is not mapped, or is neither attached nor NULL.
 */
DEVMEM_API devmem_status devmem_detach(void *pointer_address, int device);

/**
 * One entry of a list: a pointer and its data, a run of such pointers, or a plain array. Make it
 * with one of the macros below, or set what you need and leave the rest 0. This struct will not
 * grow.
 */
typedef struct devmem_member {
    const void
        *pointer; /**< The address of the pointer, or of the first. NULL for a plain array. */
    size_t bytes; /**< How many each points to. */
    /**
     * The directions in which a call may copy the data: DEVMEM_TO for an input, DEVMEM_FROM for a
     * result, DEVMEM_TOFROM or 0 for both, and DEVMEM_ALLOC for neither. It never adds a copy to a
     * call.
     */
    int direction;
    size_t count;  /**< The number of pointers, if `stride` is not 0. */
    size_t stride; /**< The bytes from one pointer to the next, or 0 for a single pointer. */
    /** NULL, or for each pointer a factor of `bytes`, as for jagged rows. */
    const size_t *lengths;
    const void *data; /**< A plain array, which has no pointer to attach. */
} devmem_member;

/* clang-format off */

/** A pointer to `elements` of its type, such as `DEVMEM_MEMBER(grid.cells, n)`. */
#define DEVMEM_MEMBER(pointer, elements) DEVMEM_MEMBER_AS(pointer, elements, 0)

/**
 * The same, for data that is copied only in one direction, or in none. Given an array in place of a
 * pointer, these two fail to compile with a negative size: use DEVMEM_ARRAY() for that.
 */
#define DEVMEM_MEMBER_AS(pointer, elements, direction)                                             \
    {&(pointer), (size_t)(elements) * sizeof *(pointer), (direction),                              \
     0 * sizeof(char[sizeof(__typeof__(pointer)) == sizeof(void *) ? 1 : -1]), 0, NULL, NULL}

/** `elements` of an array, or of what a pointer points to now. The pointer may change afterwards. */
#define DEVMEM_ARRAY(array, elements, direction)                                                   \
    {NULL, (size_t)(elements) * sizeof *(array), (direction), 0, 0, NULL, (array)}

/** The rows that a table points to. A table that is not inside the struct needs an entry too. */
#define DEVMEM_ROWS(table, rows, columns) DEVMEM_ROWS_AS(table, rows, columns, 0)

/** The same, for rows that are copied only in one direction, or in none. */
#define DEVMEM_ROWS_AS(table, rows, columns, direction)                                            \
    {&(table)[0], (size_t)(columns) * sizeof **(table), (direction), (size_t)(rows),               \
     sizeof *(table), NULL, NULL}

/** The same pointer `member` in each of `count` structs of an array. */
#define DEVMEM_EACH(array, count, member, elements)                                                \
    DEVMEM_EACH_AS(array, count, member, elements, 0)

/** The same, for data that is copied only in one direction, or in none. */
#define DEVMEM_EACH_AS(array, count, member, elements, direction)                                  \
    {&(array)[0].member, (size_t)(elements) * sizeof *(array)[0].member, (direction),              \
     (size_t)(count), sizeof *(array), NULL, NULL}

/* clang-format on */

/**
 * Maps a struct and the data of its members, and attaches their pointers. It does all of that or
 * none.
 *
 * A member's pointer may be in the struct or in another member's data, so a nested struct is one
 * entry, and each of its pointers is another. NULL pointers and empty data are passed over. Members
 * may share data, if one of them names all of it. With a `host` of NULL and no `bytes`, it maps
 * only the list, and attaches only the pointers that are themselves mapped. It fails like
 * devmem_map() and devmem_attach(), and the message names the entry, counting from 0.
 */
DEVMEM_API devmem_status devmem_map_struct(const void *host, size_t bytes,
                                           const devmem_member *members, size_t count, int device,
                                           devmem_direction direction);

/**
 * Copies the struct and the data of its members, but not their pointers. It copies nothing unless
 * all are mapped and attached. It fails like devmem_sync(), and also:
 *
 * @retval DEVMEM_ERR_BUSY A pointer has changed since it was attached.
 */
DEVMEM_API devmem_status devmem_sync_struct(void *host, size_t bytes, const devmem_member *members,
                                            size_t count, int device, devmem_direction direction);

/**
 * Undoes devmem_map_struct(), with the same list. It changes nothing unless all are mapped and
 * attached. It fails like devmem_unmap().
 */
DEVMEM_API devmem_status devmem_unmap_struct(void *host, size_t bytes, const devmem_member *members,
                                             size_t count, int device, devmem_direction direction);

/* ---- Handles for mapped bytes ---------------------------------------------------------------- */

/**
 * Wraps bytes that a directive or devmem_map() has mapped, so that the calls which take a buffer
 * can use their copy on that device: updates, copies, fills, rectangles, queues, DLPack and MPI.
 * `flags` is 0 or DEVMEM_PINNED. The caller ends the handle with devmem_buffer_destroy().
 *
 * The handle holds no reference, so the mapping ends and is copied back just as it would without
 * it. Its calls then give DEVMEM_ERR_NOT_MAPPED, until the bytes are mapped again. It cannot itself
 * be entered or exited on that device. Before the mapping ends, let the handle's calls finish, and
 * delete its exported tensors. devmem_unmap() waits for its queued work, but a directive cannot.
 *
 * It fails like devmem_buffer_wrap() and devmem_sync(), and also:
 *
 * @retval DEVMEM_ERR_ALREADY_MAPPED The bytes are in a buffer's window; use a slice of that buffer.
 */
DEVMEM_API devmem_status devmem_buffer_borrow(void *host, size_t count, size_t element_size,
                                              int device, unsigned flags, devmem_buffer **out);

#ifdef __cplusplus
}
#endif

#endif
