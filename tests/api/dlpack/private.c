/*
 * What the public calls cannot show: that the private structs match dlpack.h's, and how devices are
 * named on a machine whose OpenMP numbers are not CUDA's or HIP's. This file is that machine.
 */
#include "tensors.h"

#include "base/error.h"
#include "devices/registry.h"
#include "interop/dlpack_devices.h"

#define SAME(ours, our_field, theirs, their_field)                                                 \
    assert_true(offsetof(struct ours, our_field) == offsetof(theirs, their_field) &&               \
                sizeof(__typeof__(((struct ours *)0)->our_field)) ==                               \
                    sizeof(__typeof__(((theirs *)0)->their_field)))

static void the_structs_are_dlpacks(void **state)
{
    (void)state;
    SAME(dm_dl_tensor, data, DLTensor, data);
    SAME(dm_dl_tensor, device.type, DLTensor, device.device_type);
    SAME(dm_dl_tensor, device.id, DLTensor, device.device_id);
    SAME(dm_dl_tensor, dimensions, DLTensor, ndim);
    SAME(dm_dl_tensor, type_code, DLTensor, dtype.code);
    SAME(dm_dl_tensor, type_bits, DLTensor, dtype.bits);
    SAME(dm_dl_tensor, lanes, DLTensor, dtype.lanes);
    SAME(dm_dl_tensor, shape, DLTensor, shape);
    SAME(dm_dl_tensor, strides, DLTensor, strides);
    SAME(dm_dl_tensor, byte_offset, DLTensor, byte_offset);
    SAME(dm_dl_legacy, tensor, DLManagedTensor, dl_tensor);
    SAME(dm_dl_legacy, owner, DLManagedTensor, manager_ctx);
    SAME(dm_dl_legacy, deleter, DLManagedTensor, deleter);
    SAME(dm_dl_versioned, major, DLManagedTensorVersioned, version.major);
    SAME(dm_dl_versioned, minor, DLManagedTensorVersioned, version.minor);
    SAME(dm_dl_versioned, owner, DLManagedTensorVersioned, manager_ctx);
    SAME(dm_dl_versioned, deleter, DLManagedTensorVersioned, deleter);
    SAME(dm_dl_versioned, flags, DLManagedTensorVersioned, flags);
    SAME(dm_dl_versioned, tensor, DLManagedTensorVersioned, dl_tensor);
    assert_int_equal(DM_DL_READ_ONLY, DLPACK_FLAG_BITMASK_READ_ONLY);
}

DM_THREAD_LOCAL struct dm_call dm_this_call;
_Atomic(enum dm_phase) dm_registry_phase;
_Atomic(struct dm_device *) dm_registry[DM_DEVICES_MAX];

/* By OpenMP number. */
static const struct dm_dl_device names[] = {{kDLCUDA, 1}, {kDLROCM, 0},   {kDLCUDA, 0},
                                            {kDLROCM, 1}, {kDLExtDev, 4}, {kDLCUDA, 9}};
static struct dm_device *devices;

static void make_devices(void)
{
    devices = calloc(COUNT_OF(names), sizeof *devices);
    require(devices);
    for (size_t id = 0; id < COUNT_OF(names); id++) {
        devices[id].id = (int)id;
        devices[id].own_memory = true;
        devices[id].info.dlpack_type = names[id].type;
        devices[id].info.dlpack_id = names[id].type == kDLCUDA ? names[id].id : (int)id;
    }
}

devmem_status dm_device_get_slowly(int id, struct dm_device **out)
{
    *out = (size_t)id < COUNT_OF(names) ? &devices[id] : NULL;
    return *out ? DEVMEM_OK : DEVMEM_ERR_NO_DEVICE;
}

DM_THREAD_LOCAL struct dm_call dm_this_call;

struct dm_error dm_error_save(void)
{
    return (struct dm_error){0};
}

void dm_error_restore(const struct dm_error *error)
{
    (void)error;
}

void dm_error_set(devmem_status status, const char *format, ...)
{
    (void)status, (void)format;
}

static void each_device_has_its_vendors_number(void **state)
{
    (void)state;
    const struct dm_host_bytes memory = {0};
    struct dm_dl_device name = {0};
    int place = -1;
    make_devices();
    unsetenv("HIP_VISIBLE_DEVICES");
    for (size_t id = 0; id < COUNT_OF(names); id++) {
        assert_ok(dm_dl_name_device(&devices[id], &memory, &name));
        assert_true(name.type == names[id].type && name.id == names[id].id);
        assert_ok(dm_dl_find_place(name, &place));
        assert_int_equal(place, id);
    }
    assert_status(dm_dl_find_place((struct dm_dl_device){kDLCUDA, 2}, &place),
                  DEVMEM_ERR_NO_DEVICE);
    setenv("HIP_VISIBLE_DEVICES", "1", 1);
    assert_status(dm_dl_name_device(&devices[3], &memory, &name), DEVMEM_ERR_UNSUPPORTED);
    assert_status(dm_dl_find_place(names[1], &place), DEVMEM_ERR_UNSUPPORTED);
}

int main(void)
{
    const struct CMUnitTest dlpack_private[] = {
        cmocka_unit_test(the_structs_are_dlpacks),
        cmocka_unit_test(each_device_has_its_vendors_number),
    };
    return cmocka_run_group_tests(dlpack_private, NULL, NULL) != 0;
}
