/**
 * @file devmem/dlpack.h
 * Shares buffers with NumPy, CuPy, PyTorch and other libraries through DLPack, without copying.
 *
 * The tensor types are those of DLPack's own `dlpack.h`. You may include any version of that header
 * before or after this one, or not at all. The `_legacy` functions use the older `DLManagedTensor`,
 * and the others use DLPack 1's `DLManagedTensorVersioned`.
 *
 * A tensor's device type and id depend on where its bytes are:
 *
 * | The bytes are | Device type | Device id |
 * |---|---|---|
 * | on the host, pinned or not, or on a device that shares the host's memory | `kDLCPU` | 0 |
 * | in managed memory that the host shares with an NVIDIA GPU | `kDLCUDAManaged` | 0 |
 * | on an NVIDIA GPU | `kDLCUDA` | CUDA's number for the GPU |
 * | on an AMD GPU | `kDLROCM` | the GPU's index among the AMD GPUs |
 * | on any other device, such as an emulated one | `kDLExtDev` | the device id |
 *
 * `HIP_VISIBLE_DEVICES` renumbers the GPUs for HIP but not for OpenMP. While it is set, a call that
 * involves `kDLROCM` therefore fails with DEVMEM_ERR_UNSUPPORTED.
 *
 * The rules at the top of devmem.h and devmem/copy.h hold here too.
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
 * Gets the device type and id that a tensor would have if the buffer were exported at a place. This
 * is what Python's `__dlpack_device__` needs. The buffer need not be at that place yet, unless it
 * is device-only. `device_type` and `device_id` may each be NULL.
 */
DEVMEM_API devmem_status devmem_dlpack_device(const devmem_buffer *buffer, int place,
                                              int *device_type, int *device_id);

/**
 * Exports a buffer's bytes at a place as a DLPack tensor. The tensor starts at the buffer's first
 * byte. To start elsewhere, pass a slice, which you may destroy as soon as this returns. The call
 * waits for the buffer's pending work and for devmem's uploads, so the consumer may use any stream.
 *
 * An element has `type_bits` bits. `type_code` is its `DLDataTypeCode`: 0 for signed, 1 for
 * unsigned, 2 for floating point, and so on. `shape` and `strides` have `dimensions` entries,
 * outermost first, and are copied. Strides count elements, and NULL strides mean row-major order
 * with no gaps. `mode` says what the consumer will do, and DEVMEM_READ marks the tensor read-only.
 *
 * The caller owns the tensor, and must either pass it to a consumer or call its `deleter`, once.
 * Any thread may call the deleter, even in a forked child or during exit. The consumer's work must
 * have finished by then. Until the deleter runs:
 *
 * - The tensor keeps the buffer alive and mapped, as a slice does. Resizing the buffer fails with
 *   DEVMEM_ERR_BUSY. So does destroying it, if it wraps memory and has no release callback.
 * - Exiting the buffer from that device, on a queue or not, fails with DEVMEM_ERR_BUSY. Updates and
 *   copies still work. If the mapping was made with the pool off, devmem cannot stop the program's
 *   own `exit data` from ending it.
 * - If the buffer is tracked, the tensor holds an access in `mode` to the bytes that it spans. The
 *   export can therefore fail in the same ways as devmem_access_begin().
 *
 * @retval DEVMEM_ERR_ARGUMENT The mode or the type code is invalid, `type_bits` is not 1 to 31
 *         whole bytes, there are too many dimensions, a length or stride is negative, or the size
 *         overflows.
 * @retval DEVMEM_ERR_RANGE The tensor reaches outside the buffer or its window.
 * @retval DEVMEM_ERR_DIRECTION The buffer is read-only, and `mode` writes.
 * @retval DEVMEM_ERR_HOST_MEMORY The host is out of memory.
 */
DEVMEM_API devmem_status devmem_dlpack_export(devmem_buffer *buffer, int place,
                                              devmem_access_mode mode, int type_code, int type_bits,
                                              size_t dimensions, const int64_t *shape,
                                              const int64_t *strides,
                                              struct DLManagedTensorVersioned **out);

/**
 * Exports a buffer as a tensor for a consumer that predates DLPack 1. It works like
 * devmem_dlpack_export(), but such a tensor cannot be marked read-only. DEVMEM_READ is therefore
 * only the caller's promise not to write, and a read-only buffer fails with DEVMEM_ERR_DIRECTION.
 */
DEVMEM_API devmem_status devmem_dlpack_export_legacy(devmem_buffer *buffer, int place,
                                                     devmem_access_mode mode, int type_code,
                                                     int type_bits, size_t dimensions,
                                                     const int64_t *shape, const int64_t *strides,
                                                     struct DLManagedTensor **out);

/**
 * Creates a buffer that uses a DLPack tensor's bytes. For `kDLCUDA`, `kDLROCM` and `kDLExtDev` the
 * buffer is device-only. For host, pinned and managed memory it is a wrapped host buffer. The
 * producer's work on the bytes must have finished.
 *
 * The buffer has the tensor's element size and count, and is read-only if the tensor is. The
 * tensor's dimensions may be stored in any order, and the buffer has the elements in the order that
 * they have in memory. `flags` are as for devmem_buffer_wrap(), and must be 0 for a tensor on a
 * device.
 *
 * On success the buffer owns the tensor. devmem calls the tensor's deleter once, when it would call
 * a release callback, and devmem_buffer_set_release() fails with DEVMEM_ERR_UNSUPPORTED. Until the
 * deleter runs, the caller may still read the tensor's shape and type. If the deleter is NULL, the
 * buffer does not own the memory, just as with devmem_buffer_wrap(). After a failure the tensor is
 * unchanged, and the caller still owns it.
 *
 * @retval DEVMEM_ERR_UNSUPPORTED The major version is not 1, the device type is none of those
 *         above, the elements are not whole bytes, or the strides leave gaps, repeat elements or
 *         are negative.
 * @retval DEVMEM_ERR_NO_DEVICE The tensor is on a device that is not one of OpenMP's.
 * @retval DEVMEM_ERR_ARGUMENT The tensor is malformed, or a flag is wrong.
 * @retval DEVMEM_ERR_HOST_MEMORY The host is out of memory.
 */
DEVMEM_API devmem_status devmem_dlpack_import(struct DLManagedTensorVersioned *tensor,
                                              unsigned flags, devmem_buffer **out);

/**
 * Creates a buffer from the tensor of a producer that predates DLPack 1. It works like
 * devmem_dlpack_import().
 */
DEVMEM_API devmem_status devmem_dlpack_import_legacy(struct DLManagedTensor *tensor, unsigned flags,
                                                     devmem_buffer **out);

#ifdef __cplusplus
}
#endif

#endif
