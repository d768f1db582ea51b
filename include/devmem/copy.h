/**
 * @file devmem/copy.h
 * Creates device-only buffers and slices, resizes buffers, and copies between any two places.
 *
 * A *place* is a device id or DEVMEM_PLACE_HOST. A buffer has bytes on each device where it is
 * mapped. It also has bytes on the host, unless it is *device-only*. A call that takes a buffer and
 * a place fails:
 *
 * - with DEVMEM_ERR_NOT_MAPPED if the place is a device where the buffer is not mapped;
 * - with DEVMEM_ERR_UNSUPPORTED if the place is the host and the buffer is device-only;
 * - with DEVMEM_ERR_RANGE if the bytes are outside the buffer or its window;
 * - with DEVMEM_ERR_DIRECTION if it would write to a read-only buffer, at any place.
 *
 * Each call checks all its arguments before it copies anything, and a copy is complete when its
 * call returns. The rules at the top of devmem.h hold here too.
 */
#ifndef DEVMEM_COPY_H
#define DEVMEM_COPY_H

#include <devmem.h>

#include <limits.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The place that stands for the host. It is not -1, which has other meanings in OpenMP. */
#define DEVMEM_PLACE_HOST INT_MIN

/* ---- More kinds of buffer -------------------------------------------------------------------- */

/**
 * Creates a buffer on a device, or on the host. On a device the result is a *device-only* buffer,
 * which is allocated from the device's pool. It is 256-byte aligned, and zeroed unless `flags` has
 * DEVMEM_UNINITIALIZED. Kernels take its devmem_buffer_address() in `is_device_ptr`.
 *
 * A device-only buffer has no host bytes, so devmem_buffer_data(), enter, update and exit fail with
 * DEVMEM_ERR_UNSUPPORTED. Copies and devmem_is_mapped() treat it as mapped on its device.
 *
 * With DEVMEM_PLACE_HOST, this call is the same as devmem_buffer_create(). With DEVMEM_MANAGED, it
 * creates a host buffer in managed memory that the given device shares.
 *
 * @retval DEVMEM_ERR_DEVICE_MEMORY The buffer does not fit, even after evicting tracked buffers.
 * @retval DEVMEM_ERR_ARGUMENT An argument is wrong as for devmem_buffer_create(), or `flags` asks
 *         for a device-only buffer to be pinned or tracked.
 */
DEVMEM_API devmem_status devmem_buffer_create_on(int place, size_t count, size_t element_size,
                                                 unsigned flags, devmem_buffer **out);

/**
 * Creates a buffer at a place, and fills it with a copy of the host bytes at `data`. It works like
 * devmem_buffer_create_on(), except that DEVMEM_UNINITIALIZED is not allowed.
 */
DEVMEM_API devmem_status devmem_buffer_create_from(int place, const void *data, size_t count,
                                                   size_t element_size, unsigned flags,
                                                   devmem_buffer **out);

/**
 * Creates an independent copy of a buffer, at `place`. The copy has the element size of `source`,
 * and the bytes that `source` has at `source_place`. `flags` are as for
 * devmem_buffer_create_from(), and the copy inherits none from `source`. One use is to read a
 * device-only buffer back into a new host buffer.
 */
DEVMEM_API devmem_status devmem_buffer_clone(int place, devmem_buffer *source, int source_place,
                                             unsigned flags, devmem_buffer **out);

/**
 * Creates a device-only buffer that uses device memory which other code has allocated. The caller
 * still owns the memory, as with devmem_buffer_wrap(). To have it freed with the buffer, call
 * devmem_buffer_set_release(). `flags` must be 0. devmem cannot check that the address and the size
 * are right. The call fails in the same ways as devmem_buffer_wrap(), and with DEVMEM_ERR_ARGUMENT
 * if `device` is DEVMEM_PLACE_HOST.
 */
DEVMEM_API devmem_status devmem_buffer_adopt(int device, void *address, size_t count,
                                             size_t element_size, unsigned flags,
                                             devmem_buffer **out);

/**
 * Creates a *slice*, which is a handle for part of a buffer or of another slice. Every function
 * accepts a slice as it does any other buffer. The slice shares its parent's bytes, and the
 * parent's one mapping on each device. It keeps both alive even if the parent is destroyed.
 *
 * Entering a slice maps the slice's range. Exiting through a slice that does not cover the whole
 * window fails with DEVMEM_ERR_RANGE. Destroying a slice unmaps nothing, as long as the parent
 * buffer is still alive.
 *
 * The slice has its parent's element size if the range consists of whole elements, and otherwise an
 * element size of 1. Free the slice with devmem_buffer_destroy().
 *
 * @retval DEVMEM_ERR_RANGE The range is not inside the parent.
 */
DEVMEM_API devmem_status devmem_buffer_slice(devmem_buffer *parent, size_t offset, size_t bytes,
                                             devmem_buffer **out);

/**
 * Changes the number of elements in a buffer. The elements that remain keep their contents, on the
 * host and on each device, and new bytes are zero everywhere. A window that covered the whole
 * buffer still covers all of it afterwards. Any other window is truncated to fit. Every host and
 * device address of the buffer becomes invalid, unless the count is unchanged.
 *
 * @retval DEVMEM_ERR_UNSUPPORTED The buffer is wrapped, adopted or a slice.
 * @retval DEVMEM_ERR_BUSY The buffer has slices, accesses or exported tensors, shares storage
 *         through devmem_enter_onto(), or is in use by another call.
 * @retval DEVMEM_ERR_HOST_MEMORY, DEVMEM_ERR_DEVICE_MEMORY There is no room to hold the old and the
 *         new bytes at the same time.
 */
DEVMEM_API devmem_status devmem_buffer_resize(devmem_buffer *buffer, size_t count);

/**
 * Maps a buffer onto existing device memory, instead of allocating some. It works like
 * devmem_enter(). `storage` is a device-only buffer or a slice of one. The buffer is mapped on the
 * device of `storage`, and its device copy begins at the first byte of `storage`. With DEVMEM_ALLOC
 * the contents of `storage` stay as they are.
 *
 * An ordinary exit ends the mapping, and devmem keeps `storage` alive until then. On a device with
 * no memory of its own, the mapping uses the host bytes as always, and `storage` is not touched.
 *
 * @retval DEVMEM_ERR_ARGUMENT `storage` is not device-only.
 * @retval DEVMEM_ERR_RANGE `storage` is smaller than the buffer.
 * @retval DEVMEM_ERR_DIRECTION `storage` is read-only.
 */
DEVMEM_API devmem_status devmem_enter_onto(devmem_buffer *buffer, devmem_buffer *storage,
                                           devmem_direction direction);

/* ---- Where the bytes are --------------------------------------------------------------------- */

/**
 * Gets the place where the buffer was created. That is its device if the buffer is device-only, and
 * otherwise DEVMEM_PLACE_HOST.
 */
DEVMEM_API devmem_status devmem_buffer_place(const devmem_buffer *buffer, int *out);

/**
 * Gets the address of the buffer's first byte at a place. All of the buffer's bytes must be at that
 * place. The address is valid for as long as one from devmem_buffer_data() or
 * devmem_device_pointer() would be.
 */
DEVMEM_API devmem_status devmem_buffer_address(const devmem_buffer *buffer, int place, void **out);

/**
 * Finds the buffer that contains an address. If `place` is the host, it searches the host buffers.
 * If `place` is a device, it searches that device's device-only buffers. If several buffers contain
 * the address it chooses the smallest, and it never chooses a slice.
 *
 * `*out` receives the same handle that the buffer's owner holds, not a new one. If no buffer
 * contains the address, `*out` is NULL and the call still succeeds. `*offset` receives the position
 * of the address in the buffer; `offset` may be NULL.
 *
 * The first call builds an index of all buffers, and pauses other threads' calls while it does so.
 */
DEVMEM_API devmem_status devmem_buffer_find(const void *address, int place, devmem_buffer **out,
                                            size_t *offset);

/**
 * Returns whether a host byte is mapped on the device, either by a buffer or by the program's own
 * directives.
 */
DEVMEM_API bool devmem_is_present(const void *host, int device);

/* ---- Copies ---------------------------------------------------------------------------------- */

/**
 * Copies bytes from a buffer at one place to a buffer at any place. Overlapping ranges behave as
 * with memmove. A copy between two devices uses at most 8 MiB of host memory on the way.
 */
DEVMEM_API devmem_status devmem_copy(devmem_buffer *dst, int dst_place, size_t dst_offset,
                                     devmem_buffer *src, int src_place, size_t src_offset,
                                     size_t bytes);

/** Copies from plain host memory into a buffer at a place. */
DEVMEM_API devmem_status devmem_write(devmem_buffer *buffer, int place, size_t offset, size_t bytes,
                                      const void *src);

/** Copies from a buffer at a place into plain host memory. */
DEVMEM_API devmem_status devmem_read(devmem_buffer *buffer, int place, size_t offset, size_t bytes,
                                     void *dst);

/**
 * Fills a range of a buffer, at a place, with repeats of `pattern`. The pattern is in host memory.
 *
 * @retval DEVMEM_ERR_ARGUMENT `pattern_size` is 0, or does not divide `bytes`.
 */
DEVMEM_API devmem_status devmem_fill(devmem_buffer *buffer, int place, size_t offset, size_t bytes,
                                     const void *pattern, size_t pattern_size);

/** The most dimensions that a rectangle can have. */
#define DEVMEM_RECT_MAX 8

/**
 * Copies a rectangle of 1 to DEVMEM_RECT_MAX dimensions between any two places. `extent` lists the
 * dimensions, innermost first: `extent[0]` is the number of bytes in a row, `extent[1]` the number
 * of rows, `extent[2]` the number of planes, and so on.
 *
 * The source and the destination each have an offset, which is that of the rectangle's first byte,
 * and `dimensions - 1` pitches. The *pitches* are the distances in bytes from one row to the next,
 * from one plane to the next, and so on. NULL pitches mean that there are no gaps.
 *
 * Rows that are contiguous in both the source and the destination are sent as one copy. If the two
 * overlap, the result is as if the whole source had been read first. If they overlap and have
 * different pitches, the call needs enough host memory for the whole rectangle.
 *
 * @retval DEVMEM_ERR_ARGUMENT The dimensions are invalid, or the destination's pitches make its
 *         rows overlap.
 */
DEVMEM_API devmem_status devmem_copy_rect(devmem_buffer *dst, int dst_place, size_t dst_offset,
                                          const size_t *dst_pitches, devmem_buffer *src,
                                          int src_place, size_t src_offset,
                                          const size_t *src_pitches, size_t dimensions,
                                          const size_t *extent);

/**
 * Copies a rectangle of a buffer to or from the device. It works like devmem_update_range(), with
 * the rectangle described as for devmem_copy_rect().
 */
DEVMEM_API devmem_status devmem_update_rect(devmem_buffer *buffer, int device,
                                            devmem_direction direction, size_t offset,
                                            const size_t *pitches, size_t dimensions,
                                            const size_t *extent);

#ifdef __cplusplus
}
#endif

#endif
