/**
 * @file devmem/dlpack.h
 * DLPack: sharing bytes with NumPy, CuPy, PyTorch and other libraries, with no copy.
 *
 * The tensors are those of DLPack's own `dlpack.h`. Include any version of it before or after this
 * header, or none. The plain calls use DLPack 1's `DLManagedTensorVersioned`, and the `_legacy`
 * ones the older `DLManagedTensor`.
 *
 * | The bytes are | Device type | Device id |
 * |---|---|---|
 * | on the host, pinned or not, or on a device that shares its memory | `kDLCPU` | 0 |
 * | on the host, and unified with an NVIDIA GPU | `kDLCUDAManaged` | 0 |
 * | on an NVIDIA GPU | `kDLCUDA` | CUDA's number for it |
 * | on an AMD GPU | `kDLROCM` | its place among the AMD GPUs |
 * | on any other device, such as an emulated one | `kDLExtDev` | the device id |
 *
 * `HIP_VISIBLE_DEVICES` renumbers GPUs for HIP alone, so while it is set `kDLROCM` is
 * DEVMEM_ERR_UNSUPPORTED. The rules at the top of devmem.h and devmem/copy.h hold here too.
 */
#ifndef DEVMEM_DLPACK_H
#define DEVMEM_DLPACK_H

#include <devmem/access.h>

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct DLManagedTensor;
struct DLManagedTensorVersioned;

/** The most dimensions that an exported tensor can have. */
#define DEVMEM_DLPACK_DIMENSIONS_MAX 64

/**
 * The device type and id that an export of the buffer at a place would have, for Python's
 * `__dlpack_device__`. The buffer need not be there yet, unless it is device-only. Either pointer
 * may be NULL.
 */
DEVMEM_API devmem_status devmem_dlpack_device(const devmem_buffer *buffer, int place,
                                              int *device_type, int *device_id);

/**
 * Makes a tensor that starts at the buffer's first byte at a place. To start elsewhere pass a
 * slice, which may be destroyed at once. The call waits for the buffer's pending work and for
 * devmem's uploads, so the consumer may use any stream.
 *
 * An element has `type_bits` bits, and the `DLDataTypeCode` `type_code`: 0 for signed, 1 for
 * unsigned, 2 for floating point, and so on. `shape` and `strides` have `dimensions` entries,
 * outermost first, and are copied. Strides count elements; NULL means row-major with no gaps.
 * `mode` is what the consumer will do, and DEVMEM_READ marks the tensor read-only.
 *
 * The tensor is the caller's, who passes it on or calls its `deleter`, once. Any thread may do
 * that, also in a forked child and during exit. The consumer's work must have ended by then.
 * Until then:
 *
 * - The tensor keeps the buffer alive, and mapped, as a slice does. A resize is DEVMEM_ERR_BUSY,
 *   and so is destroying wrapped memory that has no release callback.
 * - An exit from that device, queued or not, is DEVMEM_ERR_BUSY. Updates and copies still work.
 *   devmem cannot stop the program's own `exit data` from ending a mapping made with the pool off.
 * - A tracked buffer has an access open, in `mode`, to the bytes that the tensor spans. The call
 *   can fail as devmem_access_begin() does.
 *
 * @retval DEVMEM_ERR_ARGUMENT A bad mode or type code, bits that are not 1 to 31 whole bytes, too
 *         many dimensions, a negative length or stride, or a size that overflows.
 * @retval DEVMEM_ERR_RANGE The tensor reaches outside the buffer or its window.
 * @retval DEVMEM_ERR_DIRECTION The buffer is read-only, and `mode` writes.
 * @retval DEVMEM_ERR_HOST_MEMORY
 */
DEVMEM_API devmem_status devmem_dlpack_export(devmem_buffer *buffer, int place,
                                              devmem_access_mode mode, int type_code, int type_bits,
                                              size_t dimensions, const int64_t *shape,
                                              const int64_t *strides,
                                              struct DLManagedTensorVersioned **out);

/**
 * The same for a consumer from before DLPack 1. Such a tensor cannot be marked read-only, so
 * DEVMEM_READ is only the caller's promise, and a read-only buffer is DEVMEM_ERR_DIRECTION.
 */
DEVMEM_API devmem_status devmem_dlpack_export_legacy(devmem_buffer *buffer, int place,
                                                     devmem_access_mode mode, int type_code,
                                                     int type_bits, size_t dimensions,
                                                     const int64_t *shape, const int64_t *strides,
                                                     struct DLManagedTensor **out);

/**
 * Makes a buffer of a tensor's bytes: device-only for `kDLCUDA`, `kDLROCM` and `kDLExtDev`, and
 * wrapped for host, pinned and unified memory. It has the tensor's element size and count, and is
 * read-only if the tensor is. The dimensions may lie in any order, and the buffer has the elements
 * as they are in memory. `flags` are those of devmem_buffer_wrap(), and 0 for a device. The
 * producer's work on the bytes must have ended.
 *
 * On success the tensor is the buffer's. Its deleter is called once, as a release callback would
 * be, and devmem_buffer_set_release() is DEVMEM_ERR_UNSUPPORTED. Until then the caller may still
 * read its shape and type. With a NULL deleter the memory is only lent, as by devmem_buffer_wrap().
 * After a failure the tensor is untouched, and still the caller's.
 *
 * @retval DEVMEM_ERR_UNSUPPORTED The major version is not 1, the device type is another, elements
 *         are not whole bytes, or the strides leave gaps, repeat elements or are negative.
 * @retval DEVMEM_ERR_NO_DEVICE No OpenMP device is the tensor's.
 * @retval DEVMEM_ERR_ARGUMENT The tensor is malformed, or a flag is wrong.
 * @retval DEVMEM_ERR_HOST_MEMORY
 */
DEVMEM_API devmem_status devmem_dlpack_import(struct DLManagedTensorVersioned *tensor,
                                              unsigned flags, devmem_buffer **out);

/** The same for a producer from before DLPack 1. */
DEVMEM_API devmem_status devmem_dlpack_import_legacy(struct DLManagedTensor *tensor, unsigned flags,
                                                     devmem_buffer **out);

#ifdef __cplusplus
}
#endif

#endif
