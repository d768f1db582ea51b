/* Tensors as buffers, and who calls the deleter. */
#include "tensors.h"

static unsigned char memory[4096];
static int deletions;

static void count_deletion(DLManagedTensorVersioned *tensor)
{
    deletions += tensor->manager_ctx == memory;
}

static void count_legacy_deletion(DLManagedTensor *tensor)
{
    deletions += tensor->manager_ctx == memory;
}

/* A tensor of floats on the host, and a count of 0 deletions. */
static DLManagedTensorVersioned floats(int dimensions, int64_t *shape, int64_t *strides)
{
    deletions = 0;
    return (DLManagedTensorVersioned){
        .version = {1, 7},
        .manager_ctx = memory,
        .deleter = count_deletion,
        .dl_tensor = {memory, {kDLCPU, 0}, dimensions, {kDLFloat, 32, 1}, shape, strides, 0},
    };
}

static void check_import(DLManagedTensorVersioned tensor, size_t count, size_t element_size)
{
    devmem_buffer *buffer = NULL;
    assert_ok(devmem_dlpack_import(&tensor, 0, &buffer));
    assert_int_equal(devmem_buffer_count(buffer), count);
    assert_int_equal(devmem_buffer_element_size(buffer), element_size);
    assert_ptr_equal(devmem_buffer_data(buffer),
                     count ? memory + tensor.dl_tensor.byte_offset : NULL);
    assert_int_equal(deletions, 0);
    assert_ok(devmem_buffer_destroy(buffer));
    assert_int_equal(deletions, 1);
    deletions = 0;
}

static void check_refused(DLManagedTensorVersioned tensor, devmem_status status, const char *part)
{
    devmem_buffer *buffer = (void *)&buffer;
    assert_status(devmem_dlpack_import(&tensor, 0, &buffer), status);
    assert_contains(devmem_last_error(), part);
    assert_null(buffer);
    assert_int_equal(deletions, 0);
}

static void every_dense_layout_is_taken(void **state)
{
    (void)state;
    check_import(floats(0, NULL, NULL), 1, 4);
    check_import(floats(2, AXES(3, 4), NULL), 12, 4);
    check_import(floats(3, AXES(2, 3, 4), AXES(12, 4, 1)), 24, 4);
    check_import(floats(3, AXES(2, 3, 4), AXES(3, 1, 6)), 24, 4);
    check_import(floats(4, AXES(1, 3, 1, 2), AXES(INT64_MIN, 2, 1, 1)), 6, 4);
    check_import(floats(2, AXES(5, 0), AXES(-7, 99)), 0, 4);

    DLManagedTensorVersioned tensor = floats(1, AXES(3), NULL);
    tensor.dl_tensor.byte_offset = 20;
    tensor.dl_tensor.dtype.lanes = 4;
    const DLDeviceType types[] = {kDLCPU, kDLCUDAHost, kDLROCMHost, kDLCUDAManaged};
    for (size_t index = 0; index < COUNT_OF(types); index++) {
        tensor.dl_tensor.device.device_type = types[index];
        check_import(tensor, 3, 16);
    }
    tensor.dl_tensor.data = NULL;
    tensor.dl_tensor.shape[0] = 0;
    check_import(tensor, 0, 16);
}

static void a_refused_tensor_stays_the_callers(void **state)
{
    (void)state;
    check_refused(floats(1, AXES(3), AXES(2)), DEVMEM_ERR_UNSUPPORTED, "gaps");
    check_refused(floats(2, AXES(2, 3), AXES(4, 1)), DEVMEM_ERR_UNSUPPORTED, "gaps");
    check_refused(floats(2, AXES(2, 3), AXES(0, 1)), DEVMEM_ERR_UNSUPPORTED, "repeat");
    /* Its repeats and gaps cancel out, so it spans as many elements as it has. */
    check_refused(floats(3, AXES(2, 2, 2), AXES(1, 1, 5)), DEVMEM_ERR_UNSUPPORTED, "gaps");
    check_refused(floats(1, AXES(3), AXES(-1)), DEVMEM_ERR_UNSUPPORTED, "negative stride");
    check_refused(floats(-1, NULL, NULL), DEVMEM_ERR_ARGUMENT, "-1 dimensions");
    check_refused(floats(1, NULL, NULL), DEVMEM_ERR_ARGUMENT, "`shape`");
    check_refused(floats(1, AXES(INT64_MAX), NULL), DEVMEM_ERR_ARGUMENT, "overflow");

    DLManagedTensorVersioned good = floats(1, AXES(3), NULL);
#define CHECK_WITH(change, name, part)                                                             \
    do {                                                                                           \
        DLManagedTensorVersioned bad = good;                                                       \
        bad.change;                                                                                \
        check_refused(bad, DEVMEM_ERR_##name, part);                                               \
    } while (0)
    CHECK_WITH(version.major = 2, UNSUPPORTED, "DLPack 2.7");
    CHECK_WITH(dl_tensor.dtype.bits = 4, UNSUPPORTED, "4 bits");
    CHECK_WITH(dl_tensor.dtype.lanes = 0, ARGUMENT, "0 lanes");
    CHECK_WITH(dl_tensor.data = NULL, ARGUMENT, "data");
    CHECK_WITH(dl_tensor.byte_offset = UINT64_MAX - 8, ARGUMENT, "end of memory");
    CHECK_WITH(dl_tensor.device.device_type = kDLVulkan, UNSUPPORTED, "device type is 7");
    CHECK_WITH(dl_tensor.device = ((DLDevice){kDLCUDA, 99}), NO_DEVICE, "CUDA device 99");
    CHECK_WITH(dl_tensor.device = ((DLDevice){kDLExtDev, -1}), NO_DEVICE, "device -1");
    CHECK_WITH(dl_tensor.device.device_type = is_module("AMD_GPU") ? kDLCUDA : kDLROCM, NO_DEVICE,
               "device 0");

    devmem_buffer *buffer = NULL;
    assert_refused(devmem_dlpack_import(&good, DEVMEM_MANAGED, &buffer), ARGUMENT, "flag");
    assert_refused(devmem_dlpack_import(&good, 0, NULL), ARGUMENT, "`out`");
    assert_refused(devmem_dlpack_import(NULL, 0, &buffer), ARGUMENT, "`tensor`");
    assert_refused(devmem_dlpack_import_legacy(NULL, 0, &buffer), ARGUMENT, "`tensor`");
    assert_int_equal(deletions, 0);
}

static void the_deleter_runs_after_the_last_use(void **state)
{
    (void)state;
    DLManagedTensor tensor = {floats(1, AXES(8), NULL).dl_tensor, memory, count_legacy_deletion};
    devmem_buffer *buffer = NULL;
    devmem_buffer *slice = NULL;
    fill_pattern(memory, 32, 3);
    assert_ok(devmem_dlpack_import_legacy(&tensor, DEVMEM_TRACKED, &buffer));
    assert_refused(devmem_buffer_set_release(buffer, NULL, NULL), UNSUPPORTED, "deleter");
    assert_ok(devmem_buffer_slice(buffer, 0, 32, &slice));
    assert_ok(devmem_buffer_destroy(buffer));
    DLManagedTensorVersioned *again = exported(slice, 0, DEVMEM_READ);
    assert_ok(devmem_buffer_destroy(slice));
    assert_device_pattern(memory, 0, 0, 32, 3);
    assert_int_equal(deletions, 0);
    delete_tensor(again);
    assert_int_equal(deletions, 1);

    /* With no deleter it is lent. This buffer also gets the slot of the first. */
    tensor.deleter = NULL;
    assert_ok(devmem_dlpack_import_legacy(&tensor, 0, &buffer));
    assert_ok(devmem_buffer_slice(buffer, 0, 4, &slice));
    assert_refused(devmem_buffer_destroy(buffer), BUSY, "slice");
    assert_ok(devmem_buffer_set_release(buffer, NULL, NULL));
    assert_ok(devmem_buffer_destroy(slice));
    assert_ok(devmem_buffer_destroy(buffer));
    assert_int_equal(deletions, 1);
}

static void a_round_trip_shares_the_bytes_at_each_place(void **state)
{
    (void)state;
    struct site sites[5];
    for (size_t index = list_sites(sites); index-- > 0;) {
        devmem_buffer *buffer = buffer_at(sites[index], 64, 1);
        devmem_buffer *back = NULL;
        int place = 0;
        DLManagedTensorVersioned *tensor = exported(buffer, sites[index].place, DEVMEM_READ_WRITE);
        devmem_clear_error();
        assert_ok(devmem_dlpack_import(tensor, 0, &back));
        assert_ok(devmem_last_status());
        assert_ok(devmem_buffer_place(back, &place));
        assert_int_equal(place, has_own_memory() ? sites[index].place : HOST);
        fill_pattern(memory, 64, 2);
        assert_ok(devmem_write(back, place, 0, 64, memory));
        assert_pattern(contents_at(buffer, sites[index].place), 0, 64, 2);
        assert_ok(devmem_buffer_destroy(buffer));
        assert_pattern(contents_at(back, place), 0, 64, 2);
        assert_ok(devmem_buffer_destroy(back));
    }
}

static void a_read_only_tensor_is_never_written(void **state)
{
    (void)state;
    need_own_memory();
    devmem_buffer *source = buffer_at((struct site){0, true}, 64, 1);
    devmem_buffer *other = patterned_buffer(64, 2);
    devmem_buffer *buffer = NULL;
    assert_ok(devmem_dlpack_import(exported(source, 0, DEVMEM_READ), 0, &buffer));
    assert_true(devmem_buffer_is_read_only(buffer));
    assert_refused(devmem_fill(buffer, 0, 0, 1, "", 1), DIRECTION, "read-only");
    assert_refused(devmem_enter_onto(other, buffer, DEVMEM_TO), DIRECTION, "read-only");
    assert_pattern(contents_at(buffer, 0), 0, 64, 1);
    assert_ok(devmem_buffer_destroy(buffer));
    assert_ok(devmem_buffer_destroy(other));
    assert_ok(devmem_buffer_destroy(source));
}

int test_import(void)
{
    const struct CMUnitTest dlpack_import[] = {
        DEVICE_TEST(every_dense_layout_is_taken),
        DEVICE_TEST(a_refused_tensor_stays_the_callers),
        DEVICE_TEST(the_deleter_runs_after_the_last_use),
        DEVICE_TEST(a_round_trip_shares_the_bytes_at_each_place),
        DEVICE_TEST(a_read_only_tensor_is_never_written),
    };
    return cmocka_run_group_tests(dlpack_import, NULL, NULL);
}
