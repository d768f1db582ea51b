/* DLPack. An exported tensor is a use of its buffer, and ends in accesses.c. */
#include "model.h"

#include "../../api/dlpack/tensors.h"

static void delete_versioned(void *tensor)
{
    delete_tensor(tensor);
}

static void delete_legacy(void *tensor)
{
    ((DLManagedTensor *)tensor)->deleter(tensor);
}

static void export(int is_legacy)
{
    struct use *use = free_use();
    if (!use) {
        return;
    }
    const struct view *view = draw_view(NULL);
    const int place = draw_place_of(view);
    const devmem_access_mode mode = draw_mode();
    const size_t element = (size_t)1 << below(3);
    const size_t columns = 1 + below(3);
    const size_t rows = below(view->size / element / columns + 2);
    const struct range range = {0, rows * columns * element};
    note(" %zu bytes", range.bytes);
    const bool is_malformed = one_in(30);
    const int bits = is_malformed ? 7 : 8 * (int)element;
    const int64_t shape[] = {(int64_t)rows, (int64_t)columns};
    fault(is_malformed, IS(ARGUMENT));
    fault(is_legacy && view->body->read_only, IS(DIRECTION));
    need_bytes(view, place, range, mode & DEVMEM_WRITE);
    DLManagedTensorVersioned *versioned = NULL;
    DLManagedTensor *legacy = NULL;
    if (!judge(is_legacy ? devmem_dlpack_export_legacy(view->handle, place, mode, kDLUInt, bits, 2,
                                                       shape, NULL, &legacy)
                         : devmem_dlpack_export(view->handle, place, mode, kDLUInt, bits, 2, shape,
                                                NULL, &versioned))) {
        expect(!legacy && !versioned);
        return;
    }
    expect(is_legacy ? legacy != NULL : versioned != NULL);
    *use = (struct use){.tensor = is_legacy ? (void *)legacy : versioned,
                        .delete_tensor = is_legacy ? delete_legacy : delete_versioned,
                        .place = place,
                        .mode = mode};
    open_use(use, view, range);
    const DLTensor *tensor = is_legacy ? &legacy->dl_tensor : &versioned->dl_tensor;
    int type = 0;
    int id = -1;
    judge(devmem_dlpack_device(view->handle, place, &type, &id));
    expect((int)tensor->device.device_type == type && tensor->device.device_id == id);
    expect(tensor->ndim == 2 && memcmp(tensor->shape, shape, sizeof shape) == 0);
    expect(is_legacy ||
           (versioned->flags & DLPACK_FLAG_BITMASK_READ_ONLY) == (mode == DEVMEM_READ));
    expect(range.bytes == 0 || (unsigned char *)tensor->data + tensor->byte_offset ==
                                   address_at(view->body, place, view->offset));
}

struct offer {
    DLManagedTensorVersioned tensor;
    int64_t length, stride;
};

static void take_back(DLManagedTensorVersioned *tensor)
{
    void *data = tensor->dl_tensor.data;
    struct body *body = tensor->manager_ctx;
    free(tensor);
    count_release(data, body);
}

static DLDevice device_of(int place)
{
    if (place == HOST) {
        return (DLDevice){kDLCPU, 0};
    }
    return (DLDevice){is_module("NVIDIA_GPU") ? kDLCUDA : kDLExtDev, place};
}

static void import(int variant)
{
    (void)variant;
    struct view *view = free_view();
    if (!view) {
        return;
    }
    const int place = machine.own_memory && one_in(2) ? (int)below((size_t)machine.devices) : HOST;
    const size_t element = (size_t)1 << below(4);
    const size_t count = 2 + draw_size() / element / 2;
    struct body *body = new_body(place, count * element, 0);
    lend_memory(body);
    body->flags = one_in(place == HOST ? 3 : 10) ? DEVMEM_TRACKED : 0;
    body->read_only = one_in(3);
    body->imported = body->has_release = true;

    struct offer *offer = calloc(1, sizeof *offer);
    expect(offer);
    offer->length = (int64_t)count;
    offer->stride = one_in(15) ? 2 : 1;
    offer->tensor =
        (DLManagedTensorVersioned){.version = {one_in(15) ? 2 : 1, 0},
                                   .manager_ctx = body,
                                   .deleter = take_back,
                                   .flags = body->read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0,
                                   .dl_tensor = {.data = body->address,
                                                 .device = device_of(place),
                                                 .ndim = 1,
                                                 .dtype = {kDLUInt, (uint8_t)(8 * element), 1},
                                                 .shape = &offer->length,
                                                 .strides = &offer->stride}};
    fault(offer->stride != 1 || offer->tensor.version.major != 1, IS(UNSUPPORTED));
    fault(place != HOST && body->flags, IS(ARGUMENT));
    devmem_buffer *handle = NULL;
    devmem_buffer **out = or_null(&handle);
    if (judge(devmem_dlpack_import(&offer->tensor, body->flags, out))) {
        own_body(view, handle, body, element); // NOLINT(clang-analyzer-unix.Malloc): see take_back
    } else {
        expect(body->releases == 0);
        free(offer);
        discard_body(body);
    }
}

#define EXPORTS                                                                                    \
    (SUCCEEDS | IS(HANDLE) | IS(ARGUMENT) | IS(RANGE) | IS(DIRECTION) | IS(NOT_MAPPED) | IS(BUSY))

const struct operation dlpack_operations[] = {
    {"dlpack_export", export, false, 12, EXPORTS},
    {"dlpack_export_legacy", export, true, 10, EXPORTS},
    {"dlpack_import", import, 0, 5, SUCCEEDS | IS(ARGUMENT) | IS(UNSUPPORTED)},
    {0}};
