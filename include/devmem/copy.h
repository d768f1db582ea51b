/**
 * @file devmem/copy.h
 * Device-only buffers, slices, resizing, and copies between any two places.
 *
 * A *place* is a device id or DEVMEM_PLACE_HOST. A buffer has bytes on the host unless it is
 * device-only, and on each device where it is mapped. A call that names a buffer and a place fails
 * with DEVMEM_ERR_NOT_MAPPED if the buffer is not on that device, with DEVMEM_ERR_UNSUPPORTED if it
 * has no host bytes, and with DEVMEM_ERR_RANGE if the bytes are outside the buffer or its window.
 * Writing to a read-only buffer, at any place, is DEVMEM_ERR_DIRECTION.
 *
 * Everything is checked before anything moves, and a copy is complete when its call returns. The
 * rules at the top of devmem.h hold here too.
 */
#ifndef DEVMEM_COPY_H
#define DEVMEM_COPY_H

#include <devmem.h>

#include <limits.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The host as a place. It is not -1, which has other meanings in OpenMP. */
#define DEVMEM_PLACE_HOST INT_MIN

/* ---- More kinds of buffer -------------------------------------------------------------------- */

/**
 * On a device, creates a device-only buffer from its pool, zeroed unless DEVMEM_UNINITIALIZED and
 * 256-byte aligned. Kernels take its devmem_buffer_address() in `is_device_ptr`. It has no host
 * bytes, so devmem_buffer_data(), enter, update and exit are DEVMEM_ERR_UNSUPPORTED. To copies and
 * devmem_is_mapped() it is mapped on its device. With DEVMEM_PLACE_HOST this is
 * devmem_buffer_create(), and with DEVMEM_MANAGED it makes a host buffer that is unified with the
 * device.
 *
 * @retval DEVMEM_ERR_DEVICE_MEMORY It does not fit, even after eviction.
 * @retval DEVMEM_ERR_ARGUMENT As for devmem_buffer_create(); only a host buffer is pinned or
 * tracked.
 */
DEVMEM_API devmem_status devmem_buffer_create_on(int place, size_t count, size_t element_size,
                                                 unsigned flags, devmem_buffer **out);

/**
 * Like devmem_buffer_create_on(), with a copy of the host bytes at `data` as its contents.
 * DEVMEM_UNINITIALIZED is not one of its flags.
 */
DEVMEM_API devmem_status devmem_buffer_create_from(int place, const void *data, size_t count,
                                                   size_t element_size, unsigned flags,
                                                   devmem_buffer **out);

/**
 * Creates an independent buffer at `place` with the bytes that `source` has at `source_place`, and
 * its element size. `flags` are those of devmem_buffer_create_from(), and none is inherited. This
 * also reads a device-only buffer back into a new host buffer.
 */
DEVMEM_API devmem_status devmem_buffer_clone(int place, devmem_buffer *source, int source_place,
                                             unsigned flags, devmem_buffer **out);

/**
 * Makes a device-only buffer of device memory that something else allocated. The memory stays the
 * caller's, as with devmem_buffer_wrap(); devmem_buffer_set_release() hands it over. `flags` must
 * be 0. devmem cannot check that the address and size are right. Fails like devmem_buffer_wrap(),
 * and with DEVMEM_ERR_ARGUMENT for DEVMEM_PLACE_HOST.
 */
DEVMEM_API devmem_status devmem_buffer_adopt(int device, void *address, size_t count,
                                             size_t element_size, unsigned flags,
                                             devmem_buffer **out);

/**
 * Makes a handle on part of a buffer, or of a slice, that every call takes like any other. It
 * shares the parent's bytes and its one mapping on each device, and keeps both alive even if the
 * parent is destroyed. Entering a slice maps its range; exiting through one that does not cover the
 * window is DEVMEM_ERR_RANGE. Destroying it unmaps nothing while the buffer lives on.
 *
 * It has the parent's element size if the range is made of whole elements, and otherwise 1. The
 * caller ends it with devmem_buffer_destroy().
 *
 * @retval DEVMEM_ERR_RANGE The range is not inside the parent.
 */
DEVMEM_API devmem_status devmem_buffer_slice(devmem_buffer *parent, size_t offset, size_t bytes,
                                             devmem_buffer **out);

/**
 * Changes the number of elements. What remains keeps its contents on the host and on each device,
 * and new bytes are zero everywhere. A window that was the whole buffer stays so; any other is cut
 * to fit. Every host and device address of the buffer becomes invalid, unless the count is the
 * same.
 *
 * @retval DEVMEM_ERR_UNSUPPORTED It is wrapped, adopted or a slice.
 * @retval DEVMEM_ERR_BUSY It has slices, accesses or exported tensors, shares storage through
 *         devmem_enter_onto(), or is in use by another call.
 * @retval DEVMEM_ERR_HOST_MEMORY, DEVMEM_ERR_DEVICE_MEMORY The old and new bytes must fit together.
 */
DEVMEM_API devmem_status devmem_buffer_resize(devmem_buffer *buffer, size_t count);

/**
 * Like devmem_enter(), but the device copy is the start of `storage`, a device-only buffer or a
 * slice of one, on its device. DEVMEM_ALLOC leaves its contents as they are. An ordinary exit ends
 * the mapping, and until then `storage` is kept alive. Where the device has no memory of its own,
 * the mapping is the host bytes as always, and `storage` is not touched.
 *
 * @retval DEVMEM_ERR_ARGUMENT `storage` is not device-only.
 * @retval DEVMEM_ERR_RANGE `storage` is smaller than the buffer.
 * @retval DEVMEM_ERR_DIRECTION `storage` is read-only.
 */
DEVMEM_API devmem_status devmem_enter_onto(devmem_buffer *buffer, devmem_buffer *storage,
                                           devmem_direction direction);

/* ---- Where the bytes are --------------------------------------------------------------------- */

/** The buffer's own place: its device if it is device-only, and otherwise DEVMEM_PLACE_HOST. */
DEVMEM_API devmem_status devmem_buffer_place(const devmem_buffer *buffer, int *out);

/**
 * The address of the buffer's first byte at a place, which must have all of its bytes. It lasts as
 * those of devmem_buffer_data() and devmem_device_pointer() do.
 */
DEVMEM_API devmem_status devmem_buffer_address(const devmem_buffer *buffer, int place, void **out);

/**
 * Finds the buffer whose own bytes at `place` hold `address`: a host buffer, or on a device a
 * device-only one. Of several it gives the smallest, and never a slice. `*out` is the handle that
 * its owner has, or NULL if there is none, which is no error. `offset` may be NULL.
 *
 * The first call indexes all buffers, and pauses other threads' calls while it does.
 */
DEVMEM_API devmem_status devmem_buffer_find(const void *address, int place, devmem_buffer **out,
                                            size_t *offset);

/** Whether this host byte is mapped on the device, by a buffer or by the program's directives. */
DEVMEM_API bool devmem_is_present(const void *host, int device);

/* ---- Copies ---------------------------------------------------------------------------------- */

/**
 * Copies between any two places. Overlapping ranges behave as with memmove. Between two devices
 * the bytes pass through at most 8 MiB of host memory.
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
 * Fills a range with repeats of `pattern`, which is in host memory.
 *
 * @retval DEVMEM_ERR_ARGUMENT `pattern_size` is 0, or does not divide `bytes`.
 */
DEVMEM_API devmem_status devmem_fill(devmem_buffer *buffer, int place, size_t offset, size_t bytes,
                                     const void *pattern, size_t pattern_size);

/** The most dimensions that a rectangle can have. */
#define DEVMEM_RECT_MAX 8

/**
 * Copies a rectangle of 1 to DEVMEM_RECT_MAX dimensions, innermost first. `extent[0]` is the bytes
 * in a row, `extent[1]` the number of rows, `extent[2]` the number of planes, and so on.
 *
 * Each side has the offset of the rectangle's first byte, and `dimensions - 1` pitches: the bytes
 * from one row to the next, from one plane to the next, and so on. NULL pitches mean no gaps. Rows
 * that are contiguous on both sides go as one copy. If the sides overlap, the result is as if the
 * source had been read first; with different pitches that needs host memory for all of it.
 *
 * @retval DEVMEM_ERR_ARGUMENT Bad dimensions, or the destination's pitches make its rows overlap.
 */
DEVMEM_API devmem_status devmem_copy_rect(devmem_buffer *dst, int dst_place, size_t dst_offset,
                                          const size_t *dst_pitches, devmem_buffer *src,
                                          int src_place, size_t src_offset,
                                          const size_t *src_pitches, size_t dimensions,
                                          const size_t *extent);

/** Like devmem_update_range(), for a rectangle as devmem_copy_rect() describes it. */
DEVMEM_API devmem_status devmem_update_rect(devmem_buffer *buffer, int device,
                                            devmem_direction direction, size_t offset,
                                            const size_t *pitches, size_t dimensions,
                                            const size_t *extent);

#ifdef __cplusplus
}
#endif

#endif
