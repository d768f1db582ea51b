/* What devmem must see to under LLVM's runtime alone. */
#include "child.h"
#include "fixture.h"

#include <devmem/copy.h>

#include <dlfcn.h>
#include <omp.h>
#include <stdio.h>

enum {
    SIZE = 256
};

static void a_kernel_runs_on_each_devices_own_copy(void **state)
{
    (void)state;
    int value = 0;
    int *pointer = &value;
    devmem_buffer *buffer = NULL;
    assert_ok(devmem_buffer_wrap(pointer, 1, sizeof value, 0, &buffer));
    const int count = devmem_device_count();
    for (int device = 0; device < count; device++) {
        value = device;
        assert_ok(devmem_enter(buffer, device, DEVMEM_TO));
    }
    for (int device = 0; device < count; device++) {
#pragma omp target device(device)
        pointer[0] += 100;
    }
    assert_int_equal(value, count - 1);
    for (int device = 0; device < count; device++) {
        assert_ok(devmem_exit(buffer, device, DEVMEM_FROM));
        assert_int_equal(value, 100 + device);
    }
    assert_ok(devmem_buffer_destroy(buffer));
}

/* The runtime accepts every one of these associations. */
static void every_overlap_with_the_programs_mappings_is_refused(void **state)
{
    (void)state;
    static char memory[12];
    devmem_buffer *buffer = NULL;
    assert_ok(devmem_buffer_wrap(memory, sizeof memory, 1, 0, &buffer));
#pragma omp target enter data map(alloc : memory [3:3]) device(0)
#pragma omp target enter data map(alloc : memory [8:1]) device(0)
    const void *before = runtime_address(memory + 5, 0);
    for (size_t first = 0; first < sizeof memory; first++) {
        for (size_t end = first + 1; end <= sizeof memory; end++) {
            const devmem_status status =
                devmem_enter_range(buffer, 0, DEVMEM_TO, first, end - first);
            const bool overlaps = (first < 6 && end > 3) || (first < 9 && end > 8);
            assert_int_equal(status, overlaps ? DEVMEM_ERR_OVERLAP : DEVMEM_OK);
            if (status == DEVMEM_OK) {
                assert_ok(devmem_exit(buffer, 0, DEVMEM_DELETE));
            }
            assert_ptr_equal(runtime_address(memory + 5, 0), before);
            assert_false(omp_target_is_present(memory, 0));
        }
    }
#pragma omp target exit data map(delete : memory [3:3]) device(0)
#pragma omp target exit data map(delete : memory [8:1]) device(0)
    assert_ok(devmem_buffer_destroy(buffer));
}

static void count_devices(void)
{
    fprintf(stderr, "count=%d;", devmem_device_count());
}

static void the_emulator_is_refused_with_the_alternative(void **state)
{
    (void)state;
    assert_refused(devmem_emulate(1), UNSUPPORTED, "DEVMEM_OFFLOAD=none has CPU devices");
    const char *text = run_child(count_devices, "DEVMEM_EMULATE=1");
    assert_contains(text, "devmem: error: DEVMEM_EMULATE: the emulator needs GCC's libgomp");
    assert_contains(text, "count=4;");
}

/* The host can reach a CPU device's memory, so only the call shows whose memory it is. */
static int allocated_on = -1;

void *omp_target_alloc(size_t size, int device)
{
    void *(*allocate)(size_t, int) = NULL;
    void *next = dlsym(RTLD_NEXT, "omp_target_alloc");
    memcpy(&allocate, &next, sizeof next);
    allocated_on = device;
    return allocate(size, device);
}

static void allocate_on_device_0(void)
{
    devmem_buffer *buffer = NULL;
    child_require(devmem_buffer_create_on(0, SIZE, 1, 0, &buffer) == DEVMEM_OK);
    fprintf(stderr, "count=%d;number=%d;", devmem_device_count(), allocated_on);
    child_require(devmem_buffer_destroy(buffer) == DEVMEM_OK);
}

static void disabled_devices_are_left_alone(void **state)
{
    (void)state;
    assert_string_equal(run_child(allocate_on_device_0, NULL), "count=4;number=0;");
    const char *text = run_child(allocate_on_device_0, "OMP_TARGET_OFFLOAD=disabled");
    assert_contains(text, "count=1;number=4;");
    assert_contains(text, "no offload device: OMP_TARGET_OFFLOAD=disabled");
    assert_null(strstr(text, "DEVMEM_EMULATE"));
}

static void start_beside_libgomp(void)
{
    child_require(dlopen("libgomp.so.1", RTLD_NOW | RTLD_GLOBAL));
    count_devices();
}

static void a_second_runtime_is_announced(void **state)
{
    (void)state;
    assert_contains(run_child(start_beside_libgomp, NULL), "warning: libgomp is loaded too");
    assert_string_equal(run_child(count_devices, NULL), "count=4;");
}

int main(int argc, char **argv)
{
    static const struct child_role roles[] = {
        CHILD_ROLE(count_devices),
        CHILD_ROLE(allocate_on_device_0),
        CHILD_ROLE(start_beside_libgomp),
    };
    child_dispatch(argc, argv, roles, COUNT_OF(roles));
    fixture_start();
    const struct CMUnitTest libomptarget[] = {
        DEVICE_TEST(a_kernel_runs_on_each_devices_own_copy),
        DEVICE_TEST(every_overlap_with_the_programs_mappings_is_refused),
        DEVICE_TEST(the_emulator_is_refused_with_the_alternative),
        DEVICE_TEST(disabled_devices_are_left_alone),
        DEVICE_TEST(a_second_runtime_is_announced),
    };
    return cmocka_run_group_tests(libomptarget, NULL, NULL) != 0;
}
