/* What an exported tensor says, and what cannot be exported. */
#include "driver.h"
#include "tensors.h"

#include <devmem/map.h>

enum {
    SIZE = 960
};

static DLDeviceType type_at(int place)
{
    return place == HOST || !has_own_memory() ? kDLCPU
           : is_module("NVIDIA_GPU")          ? kDLCUDA
           : is_module("AMD_GPU")             ? kDLROCM
                                              : kDLExtDev;
}

/* Checks the address and the device, and deletes the tensor. */
static void check_export(devmem_buffer *buffer, int place, DLDeviceType type, int id)
{
    DLManagedTensorVersioned *managed = exported(buffer, place, DEVMEM_READ_WRITE);
    void *address = NULL;
    int said_type = 0;
    int said_id = -1;
    assert_ok(devmem_buffer_address(buffer, place, &address));
    assert_ptr_equal(managed->dl_tensor.data, address);
    assert_int_equal(managed->dl_tensor.device.device_type, type);
    assert_int_equal(managed->dl_tensor.device.device_id, id);
    assert_ok(devmem_dlpack_device(buffer, place, &said_type, &said_id));
    assert_int_equal(said_type, type);
    assert_int_equal(said_id, id);
    delete_tensor(managed);
}

static void the_tensor_is_the_bytes_at_each_place(void **state)
{
    (void)state;
    struct site sites[5];
    for (size_t index = list_sites(sites); index-- > 0;) {
        const int place = sites[index].place;
        devmem_buffer *buffer = buffer_at(sites[index], SIZE, 1);
        devmem_buffer *slice = NULL;
        assert_ok(devmem_buffer_slice(buffer, 100, 50, &slice));
        check_export(buffer, place, type_at(place), type_at(place) == kDLCPU ? 0 : place);
        check_export(slice, place, type_at(place), type_at(place) == kDLCPU ? 0 : place);
        assert_ok(devmem_buffer_destroy(slice));
        assert_ok(devmem_buffer_destroy(buffer));
    }
}

static void a_borrowed_handle_exports_the_mappings_copy(void **state)
{
    (void)state;
    need_own_memory();
    static unsigned char host[SIZE];
    devmem_buffer *buffer = NULL;
    DLManagedTensorVersioned *managed = NULL;
    assert_ok(devmem_map(host, SIZE, 0, DEVMEM_ALLOC));
    assert_ok(devmem_buffer_borrow(host + 8, SIZE - 8, 1, 0, 0, &buffer));
    managed = exported(buffer, 0, DEVMEM_READ_WRITE);
    assert_ptr_equal(managed->dl_tensor.data, runtime_address(host + 8, 0));
    assert_int_equal(managed->dl_tensor.device.device_type, type_at(0));
    assert_refused(devmem_unmap(host, 1, 0, DEVMEM_DELETE), BUSY, "exported tensor");
    delete_tensor(managed);
    assert_ok(devmem_unmap(host, SIZE, 0, DEVMEM_RELEASE));
    assert_int_equal(export_bytes(buffer, 0, DEVMEM_READ, 8, &managed), DEVMEM_ERR_NOT_MAPPED);
    assert_ok(devmem_buffer_destroy(buffer));
}

static void pinned_memory_is_the_hosts_and_managed_memory_says_so(void **state)
{
    (void)state;
    devmem_buffer *buffer = NULL;
    assert_ok(devmem_buffer_create(SIZE, 1, DEVMEM_PINNED, &buffer));
    assert_int_equal(devmem_buffer_is_pinned(buffer), has_fast_path());
    check_export(buffer, HOST, kDLCPU, 0); /* PyTorch refuses kDLCUDAHost */
    assert_ok(devmem_buffer_destroy(buffer));
    devmem_device_properties properties = {.struct_size = sizeof properties};
    assert_ok(devmem_device_get_properties(0, &properties));
    if (properties.has_managed_memory) {
        assert_ok(devmem_buffer_create(SIZE, 1, DEVMEM_MANAGED, &buffer));
        check_export(buffer, HOST, has_cuda_fast_path() ? kDLCUDAManaged : kDLCPU, 0);
        assert_ok(devmem_enter(buffer, 0, DEVMEM_ALLOC));
        check_export(buffer, 0, type_at(0), 0);
        assert_ok(devmem_buffer_destroy(buffer));
    }
}

static void both_forms_have_their_own_shape_and_strides(void **state)
{
    (void)state;
    devmem_buffer *buffer = patterned_buffer(SIZE, 1);
    int64_t shape[] = {4, 5, 6};
    DLManagedTensorVersioned *managed = NULL;
    DLManagedTensor *legacy = NULL;
    assert_ok(devmem_dlpack_export(buffer, HOST, DEVMEM_READ_WRITE, kDLFloat, 64, 3, shape, NULL,
                                   &managed));
    assert_ok(devmem_dlpack_export_legacy(buffer, HOST, DEVMEM_READ_WRITE, kDLFloat, 64, 3, shape,
                                          AXES(1, 4, 20), &legacy));
    memset(shape, 0, sizeof shape);
    assert_true(managed->version.major == 1 && managed->flags == 0);
    assert_memory_equal(managed->dl_tensor.strides, AXES(30, 6, 1), sizeof shape);
    assert_memory_equal(legacy->dl_tensor.strides, AXES(1, 4, 20), sizeof shape);
    for (int form = 0; form < 2; form++) {
        const DLTensor *tensor = form ? &legacy->dl_tensor : &managed->dl_tensor;
        assert_ptr_equal(tensor->data, devmem_buffer_data(buffer));
        assert_true(tensor->ndim == 3 && tensor->byte_offset == 0);
        assert_memory_equal(&tensor->dtype, (&(DLDataType){kDLFloat, 64, 1}), sizeof(DLDataType));
        assert_memory_equal(tensor->shape, AXES(4, 5, 6), sizeof shape);
    }
    delete_tensor(managed);
    legacy->deleter(legacy);
    assert_ok(devmem_buffer_resize(buffer, 0));
    for (int place = 0; place < 2; place++) {
        assert_ok(place ? devmem_enter(buffer, 0, DEVMEM_TO) : DEVMEM_OK);
        managed = exported(buffer, place ? 0 : HOST, DEVMEM_READ);
        assert_true(!managed->dl_tensor.data && managed->dl_tensor.shape[0] == 0);
        delete_tensor(managed);
    }
    assert_ok(devmem_buffer_destroy(buffer));
}

static void a_bad_layout_is_refused(void **state)
{
    (void)state;
    const int64_t huge = INT64_C(1) << 62;
    const struct {
        int code, bits;
        size_t dimensions;
        const int64_t *shape, *strides;
        devmem_status status;
        const char *message;
    } cases[] = {
        {kDLFloat, 64, 2, AXES(11, 11), NULL, DEVMEM_ERR_RANGE, "spans 968 bytes"},
        {kDLUInt, 8, 1, AXES(2), AXES(SIZE), DEVMEM_ERR_RANGE, "spans 961 bytes"},
        {kDLUInt, 8, 2, AXES(huge, 4), NULL, DEVMEM_ERR_ARGUMENT, "overflow"},
        {kDLUInt, 8, 3, AXES(0, huge, 4), NULL, DEVMEM_ERR_ARGUMENT, "overflow"},
        {kDLUInt, 32, 1, AXES(huge), NULL, DEVMEM_ERR_ARGUMENT, "overflow"},
        {kDLUInt, 8, 1, AXES(5), AXES(huge), DEVMEM_ERR_ARGUMENT, "overflow"},
        {kDLUInt, 8, 2, AXES(2, 2), AXES(huge, huge), DEVMEM_ERR_ARGUMENT, "overflow"},
        {kDLUInt, 8, 2, AXES(0, -1), NULL, DEVMEM_ERR_ARGUMENT, "negative length -1"},
        {kDLUInt, 8, 1, AXES(2), AXES(-1), DEVMEM_ERR_ARGUMENT, "negative stride -1"},
        {kDLUInt, 8, 1, NULL, NULL, DEVMEM_ERR_ARGUMENT, "`shape` is NULL"},
        {kDLUInt, 8, 65, AXES(1), NULL, DEVMEM_ERR_ARGUMENT, "at most 64"},
        {kDLUInt, 4, 1, AXES(1), NULL, DEVMEM_ERR_ARGUMENT, "not whole bytes"},
        {kDLUInt, 264, 1, AXES(1), NULL, DEVMEM_ERR_ARGUMENT, "no type"},
        {-1, 8, 1, AXES(1), NULL, DEVMEM_ERR_ARGUMENT, "no type"},
    };
    devmem_buffer *buffer = patterned_buffer(SIZE, 1);
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        DLManagedTensorVersioned *managed = (void *)&managed;
        assert_status(devmem_dlpack_export(buffer, HOST, DEVMEM_READ, cases[index].code,
                                           cases[index].bits, cases[index].dimensions,
                                           cases[index].shape, cases[index].strides, &managed),
                      cases[index].status);
        assert_contains(devmem_last_error(), cases[index].message);
        assert_null(managed);
    }
    assert_ok(devmem_buffer_resize(buffer, 1)); /* so no refusal kept a hold */
    assert_ok(devmem_buffer_destroy(buffer));
}

static void the_place_must_have_the_bytes(void **state)
{
    (void)state;
    devmem_buffer *buffer = patterned_buffer(SIZE, 1);
    devmem_buffer *window = NULL;
    DLManagedTensorVersioned *managed = NULL;
    assert_refused(export_bytes(buffer, HOST, 0, 1, &managed), ARGUMENT, "not a mode");
    assert_refused(export_bytes(buffer, HOST, DEVMEM_READ, 1, NULL), ARGUMENT, "`out`");
    assert_refused(export_bytes(buffer, 99, DEVMEM_READ, 1, &managed), NO_DEVICE, "99");
    assert_refused(export_bytes(buffer, 0, DEVMEM_READ, 1, &managed), NOT_MAPPED, "devmem_enter");
    assert_ok(devmem_enter_range(buffer, 0, DEVMEM_TO, 64, 128));
    assert_refused(export_bytes(buffer, 0, DEVMEM_READ, 128, &managed), RANGE, "window");
    assert_ok(devmem_buffer_slice(buffer, 64, 200, &window));
    assert_refused(export_bytes(window, 0, DEVMEM_READ, 129, &managed), RANGE, "window");
    assert_ok(export_bytes(window, 0, DEVMEM_READ, 128, &managed));
    assert_ptr_equal(managed->dl_tensor.data, runtime_address(devmem_buffer_data(window), 0));
    delete_tensor(managed);
    assert_ok(devmem_buffer_destroy(window));
    assert_ok(devmem_buffer_destroy(buffer));
    assert_refused(export_bytes(buffer, HOST, DEVMEM_READ, 1, &managed), HANDLE, "buffer");
    assert_refused(devmem_dlpack_device(buffer, HOST, NULL, NULL), HANDLE, "buffer");

    assert_ok(devmem_buffer_create_on(0, SIZE, 1, 0, &buffer));
    assert_refused(devmem_dlpack_device(buffer, HOST, NULL, NULL), UNSUPPORTED, "device-only");
    if (devmem_device_count() > 1) {
        assert_refused(devmem_dlpack_device(buffer, 1, NULL, NULL), NOT_MAPPED, "on device 0");
    }
    assert_refused(export_bytes(buffer, HOST, DEVMEM_READ, 1, &managed), UNSUPPORTED,
                   "device-only");
    assert_ok(devmem_buffer_destroy(buffer));
}

static void read_only_memory_is_marked_or_refused(void **state)
{
    (void)state;
    static const char text[] = "constant";
    devmem_buffer *buffer = NULL;
    DLManagedTensorVersioned *managed = NULL;
    DLManagedTensor *legacy = NULL;
    assert_ok(devmem_buffer_wrap_const(text, sizeof text, 1, 0, &buffer));
    assert_refused(export_bytes(buffer, HOST, DEVMEM_WRITE, 1, &managed), DIRECTION, "read-only");
    assert_refused(
        devmem_dlpack_export_legacy(buffer, HOST, DEVMEM_READ, kDLUInt, 8, 0, NULL, NULL, &legacy),
        DIRECTION, "cannot say so");
    managed = exported(buffer, HOST, DEVMEM_READ);
    assert_int_equal(managed->flags, DLPACK_FLAG_BITMASK_READ_ONLY);
    assert_refused(devmem_buffer_destroy(buffer), BUSY, "export(s)");
    delete_tensor(managed);
    assert_ok(devmem_buffer_destroy(buffer));
}

static void an_upload_that_returned_early_is_waited_for(void **state)
{
    (void)state;
    const struct driver *driver = standin_driver();
    if (!driver) {
        skip();
        return;
    }
    const char *wait = has_fast_path() ? "cuStreamSynchronize" : "cuMemcpyDtoH_v2";
    devmem_buffer *buffer = patterned_buffer(SIZE, 1);
    assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
    const uint64_t before = driver->calls(wait);
    delete_tensor(exported(buffer, 0, DEVMEM_READ));
    assert_true(driver->calls(wait) > before);
    assert_ok(devmem_buffer_destroy(buffer));
}

int test_export(void)
{
    const struct CMUnitTest dlpack_export[] = {
        DEVICE_TEST(the_tensor_is_the_bytes_at_each_place),
        DEVICE_TEST(a_borrowed_handle_exports_the_mappings_copy),
        DEVICE_TEST(pinned_memory_is_the_hosts_and_managed_memory_says_so),
        DEVICE_TEST(both_forms_have_their_own_shape_and_strides),
        DEVICE_TEST(a_bad_layout_is_refused),
        DEVICE_TEST(the_place_must_have_the_bytes),
        DEVICE_TEST(read_only_memory_is_marked_or_refused),
        DEVICE_TEST(an_upload_that_returned_early_is_waited_for),
    };
    return cmocka_run_group_tests(dlpack_export, NULL, NULL);
}
