/* How DLPack's structs lie in memory, so that building needs no dlpack.h. A test compares them. */
#ifndef DM_INTEROP_DLPACK_ABI_H
#define DM_INTEROP_DLPACK_ABI_H

#include <stdint.h>

enum {
    DM_DL_MAJOR = 1,
    DM_DL_READ_ONLY = 1, /* a flag */
};

enum dm_dl_device_type {
    DM_DL_CPU = 1,
    DM_DL_CUDA = 2,
    DM_DL_CUDA_HOST = 3,
    DM_DL_ROCM = 10,
    DM_DL_ROCM_HOST = 11,
    DM_DL_EXTENSION = 12,
    DM_DL_CUDA_MANAGED = 13,
};

struct dm_dl_device {
    int32_t type, id;
};

struct dm_dl_tensor {
    void *data;
    struct dm_dl_device device;
    int32_t dimensions;
    uint8_t type_code, type_bits;
    uint16_t lanes;
    const int64_t *shape;
    const int64_t *strides; /* in elements; NULL for row-major */
    uint64_t byte_offset;
};

struct dm_dl_legacy {
    struct dm_dl_tensor tensor;
    void *owner;
    void (*deleter)(struct dm_dl_legacy *self);
};

/* Another major version may move what follows the deleter. */
struct dm_dl_versioned {
    uint32_t major, minor;
    void *owner;
    void (*deleter)(struct dm_dl_versioned *self);
    uint64_t flags;
    struct dm_dl_tensor tensor;
};

#endif
