/*
 * A buffer as a tensor. An export finds its bytes as one end of a copy does, and then keeps them:
 * by a hold on the buffer, and by an access if it is tracked or else a count on its mapping.
 */
#include <devmem/dlpack.h>

#include "base/host_memory.h"
#include "base/log.h"
#include "devices/fast_path.h"
#include "interop/dlpack_devices.h"
#include "interop/dlpack_layout.h"
#include "memory/room.h"
#include "tracking/tracker.h"
#include "transfer/endpoint.h"

#include <string.h>

struct export
{
    union { /* first, so that the tensor's address is the export's */
        struct dm_dl_legacy legacy;
        struct dm_dl_versioned versioned;
    };
    struct dm_buffer *held;
    struct dm_mapping *mapping;
    struct dm_access *access;
    int64_t axes[]; /* the shape, and then the strides */
};

struct request {
    devmem_buffer *handle;
    int place;
    devmem_access_mode mode;
    int type_code, type_bits;
    size_t dimensions;
    const int64_t *shape, *strides;
};

static void end_export(struct export *export)
{
    if (export->mapping) {
        export->mapping->exports--;
    }
    if (export->access) {
        dm_claim_end(export->access, DEVMEM_OK, NULL);
    }
    if (export->held) {
        dm_buffer_let_go(export->held, DM_USE_HOLD);
    }
    dm_free(export);
}

static void delete_export(struct export *export)
{
    dm_call_begin("a DLPack deleter");
    /* When the runtime exits under another call, that call may hold any lock. */
    if (export && !dm_call_is_nested()) {
        end_export(export);
    }
    dm_call_end(DEVMEM_OK);
}

static void delete_legacy(struct dm_dl_legacy *tensor)
{
    delete_export((struct export *)tensor);
}

static void delete_versioned(struct dm_dl_versioned *tensor)
{
    delete_export((struct export *)tensor);
}

/* Gives a tensor with no data or device yet, on the caller's shape and strides. */
static devmem_status describe(const struct request *request, struct dm_dl_tensor *tensor,
                              struct dm_dl_layout *layout)
{
    const devmem_status status = dm_access_check_mode(request->mode);
    if (status != DEVMEM_OK) {
        return status;
    }
    if (request->type_code < 0 || request->type_code > UINT8_MAX || request->type_bits <= 0 ||
        request->type_bits > UINT8_MAX) {
        return dm_fail(DEVMEM_ERR_ARGUMENT,
                       "DLPack has no type with the code %d and %d bits; a double is 2 and 64",
                       request->type_code, request->type_bits);
    }
    if (request->dimensions > DEVMEM_DLPACK_DIMENSIONS_MAX) {
        return dm_fail(DEVMEM_ERR_ARGUMENT, "a tensor has at most %d dimensions, not %zu",
                       DEVMEM_DLPACK_DIMENSIONS_MAX, request->dimensions);
    }
    *tensor = (struct dm_dl_tensor){
        .dimensions = (int32_t)request->dimensions,
        .type_code = (uint8_t)request->type_code,
        .type_bits = (uint8_t)request->type_bits,
        .lanes = 1,
        .shape = request->shape,
        .strides = request->strides,
    };
    return dm_dl_measure(tensor, DEVMEM_ERR_ARGUMENT, layout);
}

/* Strides are always spelled out, as DLPack 1.2 and later demand. */
static void copy_axes(struct dm_dl_tensor *tensor, int64_t *shape)
{
    int64_t *strides = shape + tensor->dimensions;
    int64_t row_major = 1;
    for (int axis = tensor->dimensions; axis-- > 0;) {
        shape[axis] = tensor->shape[axis];
        strides[axis] = tensor->strides ? tensor->strides[axis] : row_major;
        row_major *= shape[axis] > 0 ? shape[axis] : 1;
    }
    tensor->shape = shape;
    tensor->strides = strides;
}

/* Finds the bytes of a held buffer, and keeps them there. */
static devmem_status keep_bytes(const struct request *request, const struct dm_dl_layout *layout,
                                struct export *export, void **data)
{
    struct dm_endpoint endpoint = {
        .handle = request->handle,
        .place = request->place,
        .bytes = layout->bytes,
        .is_also_read = request->mode != DEVMEM_WRITE || !layout->is_dense,
        .outlasts_call = true,
    };
    struct dm_endpoint *target = request->mode == DEVMEM_READ ? NULL : &endpoint;
    struct dm_endpoint *source = target ? NULL : &endpoint;
    devmem_status status = dm_endpoints_open(target, source);
    const struct dm_address address = endpoint.position.address;
    if (status == DEVMEM_OK && layout->bytes > 0) {
        *data = address.pointer;
        status = dm_device_finish_uploads(address);
    }
    if (status == DEVMEM_OK) {
        dm_log(DEVMEM_LOG_INFO, "exported %zu bytes of %s", layout->bytes,
               dm_endpoint_describe(&endpoint).text);
        export->mapping = endpoint.mapping;
        export->access = endpoint.claim;
        endpoint.claim = NULL;
    }
    if (export->mapping) {
        export->mapping->exports++;
    }
    if (export->access) {
        dm_claim_commit(export->access);
    }
    endpoint.is_at_fault = false; /* the caller names the buffer */
    return dm_endpoints_close(target, source, status, NULL);
}

static devmem_status name_device(const struct dm_buffer *held, int place, struct dm_dl_device *out)
{
    struct dm_device *device = NULL;
    const devmem_status status = dm_place_get(place, &device);
    if (status != DEVMEM_OK) {
        return status;
    }
    if (held->device_only && device != held->first_mapping.device) {
        return device ? dm_fail(DEVMEM_ERR_NOT_MAPPED, "it is device-only, on device %d",
                                held->first_mapping.device->id)
                      : dm_fail_device_only();
    }
    return dm_dl_name_device(device, &held->memory, out);
}

static devmem_status begin_export(const struct request *request, bool is_legacy,
                                  struct export **out)
{
    struct dm_dl_tensor tensor;
    struct dm_dl_layout layout;
    devmem_status status = describe(request, &tensor, &layout);
    if (status != DEVMEM_OK) {
        return status;
    }
    struct export *export = dm_calloc(sizeof *export + 2 * request->dimensions * sizeof(int64_t));
    if (!export) {
        return dm_fail_bookkeeping();
    }
    copy_axes(&tensor, export->axes);
    struct dm_view view;
    status = dm_view_use(request->handle, DM_USE_HOLD, &view);
    if (status == DEVMEM_OK) {
        export->held = view.buffer;
        status = name_device(view.buffer, request->place, &tensor.device);
    }
    if (status == DEVMEM_OK && is_legacy && view.buffer->read_only) {
        status = dm_fail(DEVMEM_ERR_DIRECTION, "it is read-only, and a legacy tensor cannot say "
                                               "so; use devmem_dlpack_export, or export a clone");
    }
    if (status == DEVMEM_OK && layout.bytes > view.size) {
        status = dm_fail(DEVMEM_ERR_RANGE,
                         "the tensor spans %zu bytes, which reach past its end; strides count "
                         "elements, and the type's size is in bits",
                         layout.bytes);
    }
    if (status == DEVMEM_OK) {
        status = keep_bytes(request, &layout, export, &tensor.data);
    }
    if (status != DEVMEM_OK) {
        end_export(export);
        return status;
    }
    if (is_legacy) {
        export->legacy = (struct dm_dl_legacy){tensor, export, delete_legacy};
    } else {
        const uint64_t flags = request->mode == DEVMEM_READ ? DM_DL_READ_ONLY : 0;
        export->versioned =
            (struct dm_dl_versioned){DM_DL_MAJOR, 0, export, delete_versioned, flags, tensor};
    }
    *out = export;
    return DEVMEM_OK;
}

/* `out` points to a pointer of either kind of tensor, with which an export begins. */
static devmem_status export_tensor(const char *function, const struct request *request,
                                   bool is_legacy, void *out)
{
    dm_call_begin(function);
    if (!out) {
        return dm_call_end(dm_fail_null("out"));
    }
    struct export *export = NULL;
    devmem_status status = DEVMEM_OK;
    DM_WITH_ROOM(status, begin_export(request, is_legacy, &export));
    memcpy(out, &export, sizeof(void *));
    return dm_buffer_call_end(request->handle, status);
}

devmem_status devmem_dlpack_export(devmem_buffer *buffer, int place, devmem_access_mode mode,
                                   int type_code, int type_bits, size_t dimensions,
                                   const int64_t *shape, const int64_t *strides,
                                   struct DLManagedTensorVersioned **out)
{
    return export_tensor(
        __func__,
        &(struct request){buffer, place, mode, type_code, type_bits, dimensions, shape, strides},
        false, out);
}

devmem_status devmem_dlpack_export_legacy(devmem_buffer *buffer, int place, devmem_access_mode mode,
                                          int type_code, int type_bits, size_t dimensions,
                                          const int64_t *shape, const int64_t *strides,
                                          struct DLManagedTensor **out)
{
    return export_tensor(
        __func__,
        &(struct request){buffer, place, mode, type_code, type_bits, dimensions, shape, strides},
        true, out);
}

devmem_status devmem_dlpack_device(const devmem_buffer *buffer, int place, int *device_type,
                                   int *device_id)
{
    dm_call_begin(__func__);
    struct dm_dl_device name = {0};
    struct dm_view view;
    devmem_status status = dm_view_use(buffer, DM_USE_WORK, &view);
    if (status == DEVMEM_OK) {
        status = name_device(view.buffer, place, &name);
        dm_buffer_let_go(view.buffer, DM_USE_WORK);
    }
    if (device_type) {
        *device_type = status == DEVMEM_OK ? name.type : 0;
    }
    if (device_id) {
        *device_id = status == DEVMEM_OK ? name.id : 0;
    }
    return dm_buffer_call_end(buffer, status);
}
