/* A tensor as a buffer: foreign memory, whose release callback is the tensor's deleter. */
#include <devmem/dlpack.h>

#include "buffer/creation.h"
#include "interop/dlpack_devices.h"
#include "interop/dlpack_layout.h"

static void delete_legacy(void *data, void *context)
{
    (void)data;
    struct dm_dl_legacy *managed = context;
    managed->deleter(managed);
}

static void delete_versioned(void *data, void *context)
{
    (void)data;
    struct dm_dl_versioned *managed = context;
    managed->deleter(managed);
}

/* `memory` lacks only its place and address. */
static devmem_status import(const struct dm_dl_tensor *tensor, struct dm_foreign_memory memory,
                            unsigned flags, devmem_buffer **out)
{
    struct dm_dl_layout layout;
    devmem_status status = dm_dl_measure(tensor, DEVMEM_ERR_UNSUPPORTED, &layout);
    if (status != DEVMEM_OK) {
        return status;
    }
    if (!layout.is_dense) {
        return dm_fail(DEVMEM_ERR_UNSUPPORTED, "the tensor's strides leave gaps or repeat "
                                               "elements; make a contiguous copy of it first");
    }
    if (layout.count > 0) {
        status = tensor->data ? dm_check_memory(tensor->data, tensor->byte_offset, "data")
                              : dm_fail_null("tensor->data");
        memory.address = (void *)((uintptr_t)tensor->data + tensor->byte_offset);
    }
    if (status == DEVMEM_OK) {
        status = dm_dl_find_place(tensor->device, &memory.place);
    }
    return status == DEVMEM_OK
               ? dm_buffer_wrap(&memory, layout.count, layout.element_size, flags, out)
               : status;
}

static devmem_status check_pointers(const void *tensor, devmem_buffer **out)
{
    if (!out) {
        return dm_fail_null("out");
    }
    *out = NULL;
    return tensor ? DEVMEM_OK : dm_fail_null("tensor");
}

devmem_status devmem_dlpack_import(struct DLManagedTensorVersioned *tensor, unsigned flags,
                                   devmem_buffer **out)
{
    dm_call_begin(__func__);
    const struct dm_dl_versioned *managed = (void *)tensor;
    devmem_status status = check_pointers(tensor, out);
    if (status == DEVMEM_OK && managed->major != DM_DL_MAJOR) {
        status = dm_fail(DEVMEM_ERR_UNSUPPORTED,
                         "the tensor says that it is of DLPack %u.%u, and devmem reads version 1; "
                         "a DLManagedTensor goes to devmem_dlpack_import_legacy",
                         managed->major, managed->minor);
    }
    if (status == DEVMEM_OK) {
        const struct dm_foreign_memory memory = {
            .read_only = (managed->flags & DM_DL_READ_ONLY) != 0,
            .deleter = managed->deleter ? delete_versioned : NULL,
            .context = tensor,
        };
        status = import(&managed->tensor, memory, flags, out);
    }
    return dm_call_end(status);
}

devmem_status devmem_dlpack_import_legacy(struct DLManagedTensor *tensor, unsigned flags,
                                          devmem_buffer **out)
{
    dm_call_begin(__func__);
    const struct dm_dl_legacy *managed = (void *)tensor;
    devmem_status status = check_pointers(tensor, out);
    if (status == DEVMEM_OK) {
        const struct dm_foreign_memory memory = {
            .deleter = managed->deleter ? delete_legacy : NULL,
            .context = tensor,
        };
        status = import(&managed->tensor, memory, flags, out);
    }
    return dm_call_end(status);
}
