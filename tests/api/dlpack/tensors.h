/* DLPack's own structs, so that these tests do not depend on devmem's idea of them. */
#ifndef TESTS_DLPACK_TENSORS_H
#define TESTS_DLPACK_TENSORS_H

#include "places.h"

#include <devmem/dlpack.h>
#include <dlpack/dlpack.h>

#ifndef DLPACK_MAJOR_VERSION
#define DLPACK_FLAG_BITMASK_READ_ONLY 1U
struct DLManagedTensorVersioned {
    struct {
        uint32_t major, minor;
    } version;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensorVersioned *);
    uint64_t flags;
    DLTensor dl_tensor;
};
#endif

/* DLPack 1.0's first header has only the struct's tag. C11 allows a later one's typedef again. */
typedef struct DLManagedTensorVersioned DLManagedTensorVersioned;

#define AXES(...) ((int64_t[]){__VA_ARGS__})

/* A vector of bytes. */
static inline devmem_status export_bytes(devmem_buffer *buffer, int place, devmem_access_mode mode,
                                         int64_t size, DLManagedTensorVersioned **out)
{
    return devmem_dlpack_export(buffer, place, mode, kDLUInt, 8, 1, &size, NULL, out);
}

static inline DLManagedTensorVersioned *exported(devmem_buffer *buffer, int place,
                                                 devmem_access_mode mode)
{
    DLManagedTensorVersioned *tensor = NULL;
    assert_ok(export_bytes(buffer, place, mode, (int64_t)devmem_buffer_size(buffer), &tensor));
    return tensor;
}

static inline void delete_tensor(DLManagedTensorVersioned *tensor)
{
    tensor->deleter(tensor);
}

/* Each runs one file's tests, and gives the number that failed. */
int test_export(void);
int test_import(void);
int test_lifetime(void);

/* A role of lifetime.c. */
void delete_in_child_and_at_exit(void);

#endif
