/* Device ids, queries and module binding. */
#include "suite.h"

#include <limits.h>
#include <omp.h>
#include <stdio.h>

static void bad_ids_name_the_value_and_the_valid_ones(void **state)
{
    (void)state;
    const int count = devmem_device_count();
    assert_int_equal(count, is_module("HOST") ? 1 : omp_get_num_devices());
    char valid[64] = "the only valid id is 0";
    if (count > 1) {
        snprintf(valid, sizeof valid, "the valid ids are 0 to %d", count - 1);
    }
    devmem_buffer *buffer = patterned_buffer(64, 1);
    const int ids[] = {count, count + 5, -1, -2, -4, -5, INT_MAX, INT_MIN};
    for (size_t index = 0; index < COUNT_OF(ids); index++) {
        const int id = ids[index];
        char expected[128];
        snprintf(expected, sizeof expected, "there is no device %d; %s", id, valid);
        void *address = NULL;
        devmem_pool_stats stats = {.struct_size = sizeof stats};
        assert_refused(devmem_enter(buffer, id, DEVMEM_TO), NO_DEVICE, expected);
        assert_refused(devmem_update(buffer, id, DEVMEM_TO), NO_DEVICE, expected);
        assert_refused(devmem_exit(buffer, id, DEVMEM_FROM), NO_DEVICE, expected);
        assert_refused(devmem_device_pointer(buffer, id, 0, &address), NO_DEVICE, expected);
        assert_refused(devmem_device_bind(id, "GENERIC"), NO_DEVICE, expected);
        assert_refused(devmem_pool_available(id, &stats.limit), NO_DEVICE, expected);
        assert_refused(devmem_pool_trim(id, 0), NO_DEVICE, expected);
        assert_refused(devmem_pool_get_stats(id, &stats), NO_DEVICE, expected);
        assert_getter_refused(devmem_is_mapped(buffer, id), NO_DEVICE);
        assert_getter_refused(devmem_device_name(id), NO_DEVICE);
        assert_getter_refused(devmem_device_module(id), NO_DEVICE);
        assert_getter_refused(devmem_device_has_own_memory(id), NO_DEVICE);
    }
    assert_ok(devmem_buffer_destroy(buffer));
}

static void a_device_reports_its_name_and_memory(void **state)
{
    (void)state;
    const char *name = getenv("DEVMEM_TEST_NAME");
    if (name) {
        assert_string_equal(devmem_device_name(0), name);
    }
    assert_int_equal(devmem_device_has_own_memory(0), has_own_memory());
    devmem_device_properties properties = {.struct_size = sizeof properties, .total_memory = 1};
    assert_ok(devmem_device_get_properties(0, &properties));
    const size_t total = properties.total_memory;
    if (is_module("GENERIC") || is_module("THREADED")) {
        assert_true(properties.free_memory == 0 && total == 0);
        return;
    }
    assert_in_range(properties.free_memory, 1, total);
    const char *mebibytes = getenv("DEVMEM_TEST_TOTAL_MIB");
    if (mebibytes) {
        assert_int_equal(total, strtoul(mebibytes, NULL, 10) * MIB);
    }
}

static void every_module_that_fits_moves_data(void **state)
{
    (void)state;
    const char *detected = devmem_device_module(0);
    const char *const names[][2] = {{"nvidia_gpu", "NVIDIA_GPU"},
                                    {" Amd_Gpu ", "AMD_GPU"},
                                    {"GENERIC", "GENERIC"},
                                    {detected, detected}};
    const bool own_memory = has_own_memory();
    devmem_buffer *buffer = patterned_buffer(512, 0);
    void *host = devmem_buffer_data(buffer);
    for (unsigned index = 0; index < COUNT_OF(names); index++) {
        assert_ok(devmem_device_bind(0, names[index][0]));
        assert_string_equal(devmem_device_module(0), names[index][1]);
        assert_int_equal(devmem_device_has_own_memory(0), own_memory);
        fill_pattern(host, 512, index);
        assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
        fill_pattern(host, 512, 9);
        assert_ok(devmem_exit(buffer, 0, DEVMEM_FROM));
        assert_pattern(host, 0, 512, own_memory ? index : 9);
    }
    assert_ok(devmem_buffer_destroy(buffer));
}

static void binding_is_refused_where_it_cannot_work(void **state)
{
    (void)state;
    const char *detected = devmem_device_module(0);
    assert_refused(devmem_device_bind(0, NULL), ARGUMENT, "`module`");
    assert_refused(devmem_device_bind(0, "TPU"), MODULE, "\"TPU\"; they are ");
    assert_refused(devmem_device_bind(0, "TPU"), MODULE, "NVIDIA_GPU, AMD_GPU, GENERIC");
    assert_refused(devmem_device_bind(0, "TPU"), MODULE, detected);
    assert_refused(devmem_device_bind(0, ""), MODULE, "no module");
    if (!is_module("HOST")) {
        assert_refused(devmem_device_bind(0, "host"), MODULE, detected);
    }
    if (!is_module("EMULATED")) {
        assert_refused(devmem_device_bind(0, "emulated"), MODULE, detected);
    }
    devmem_buffer *empty = patterned_buffer(0, 1);
    assert_ok(devmem_enter(empty, 0, DEVMEM_TO));
    const char *other = is_module("GENERIC") ? "AMD_GPU" : "GENERIC";
    assert_refused(devmem_device_bind(0, other), MODULE, "1 buffer(s) mapped");
    assert_ok(devmem_device_bind(0, detected));
    assert_ok(devmem_buffer_destroy(empty));
    assert_string_equal(devmem_device_module(0), detected);
}

int run_device_tests(void)
{
    const struct CMUnitTest devices[] = {
        DEVICE_TEST(bad_ids_name_the_value_and_the_valid_ones),
        DEVICE_TEST(a_device_reports_its_name_and_memory),
        DEVICE_TEST(every_module_that_fits_moves_data),
        DEVICE_TEST(binding_is_refused_where_it_cannot_work),
    };
    return cmocka_run_group_tests(devices, NULL, NULL);
}
