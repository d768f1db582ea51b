#include "interop/dlpack_layout.h"

#include "base/error.h"

#include <inttypes.h>
#include <limits.h>

#define fail_overflow()                                                                            \
    dm_fail(DEVMEM_ERR_ARGUMENT, "the tensor's shape and strides overflow a 64-bit size")

static devmem_status count_elements(const struct dm_dl_tensor *tensor, int64_t *count)
{
    if (tensor->dimensions < 0) {
        return dm_fail(DEVMEM_ERR_ARGUMENT, "the tensor has %d dimensions", tensor->dimensions);
    }
    if (tensor->dimensions > 0 && !tensor->shape) {
        return dm_fail_null("shape");
    }
    bool is_empty = false;
    int64_t product = 1; /* without the zeros, since an empty tensor has strides too */
    for (int axis = 0; axis < tensor->dimensions; axis++) {
        const int64_t length = tensor->shape[axis];
        if (length < 0) {
            return dm_fail(DEVMEM_ERR_ARGUMENT, "dimension %d has the negative length %" PRId64,
                           axis, length);
        }
        is_empty |= length == 0;
        if (length > 0 && __builtin_mul_overflow(product, length, &product)) {
            return fail_overflow();
        }
    }
    *count = is_empty ? 0 : product;
    return DEVMEM_OK;
}

/* In elements. The stride of a dimension of length 1 is never used, so it may be anything. */
static devmem_status measure_span(const struct dm_dl_tensor *tensor, devmem_status refusal,
                                  int64_t *span)
{
    *span = 1;
    for (int axis = 0; axis < tensor->dimensions; axis++) {
        int64_t reach = 0;
        if (tensor->shape[axis] > 1 && tensor->strides[axis] < 0) {
            return dm_fail(refusal,
                           "dimension %d has the negative stride %" PRId64
                           ", and a buffer's elements run forwards",
                           axis, tensor->strides[axis]);
        }
        if (__builtin_mul_overflow(tensor->shape[axis] - 1, tensor->strides[axis], &reach) ||
            __builtin_add_overflow(*span, reach, span)) {
            return fail_overflow();
        }
    }
    return DEVMEM_OK;
}

/* Whether some order of the dimensions is row-major: each steps over all those inside it. */
static bool is_dense(const struct dm_dl_tensor *tensor, int64_t count)
{
    for (int64_t covered = 1; covered < count;) {
        int axis = 0;
        while (axis < tensor->dimensions &&
               (tensor->shape[axis] == 1 || tensor->strides[axis] != covered)) {
            axis++;
        }
        if (axis == tensor->dimensions) {
            return false;
        }
        covered *= tensor->shape[axis];
    }
    return true;
}

devmem_status dm_dl_measure(const struct dm_dl_tensor *tensor, devmem_status refusal,
                            struct dm_dl_layout *out)
{
    if (tensor->type_bits == 0 || tensor->lanes == 0) {
        return dm_fail(DEVMEM_ERR_ARGUMENT, "the tensor's type has 0 bits or 0 lanes");
    }
    if (tensor->type_bits % CHAR_BIT != 0) {
        return dm_fail(refusal, "a type of %d bits is not whole bytes; view the data as uint8",
                       tensor->type_bits);
    }
    int64_t count = 0;
    devmem_status status = count_elements(tensor, &count);
    const bool is_strided = tensor->strides && count > 0;
    int64_t span = count;
    if (status == DEVMEM_OK && is_strided) {
        status = measure_span(tensor, refusal, &span);
    }
    if (status != DEVMEM_OK) {
        return status;
    }
    const int element_size = tensor->type_bits / CHAR_BIT * tensor->lanes;
    int64_t bytes = 0;
    if (__builtin_mul_overflow(span, element_size, &bytes)) {
        return fail_overflow();
    }
    *out = (struct dm_dl_layout){(size_t)element_size, (size_t)count, (size_t)bytes,
                                 !is_strided || is_dense(tensor, count)};
    return DEVMEM_OK;
}
