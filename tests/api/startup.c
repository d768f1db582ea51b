/* Loading, settings, switching the emulator on, and having no device. Each runs in a child. */
#include "child.h"

#include <devmem.h>
#include <devmem/pool.h>

#include <dlfcn.h>
#include <omp.h>
#include <stdio.h>
#include <unistd.h>

#define STANDIN_CUDA "LD_LIBRARY_PATH=" STANDIN_CUDA_DIR
#define STANDIN_PLUGIN "LD_LIBRARY_PATH=" STANDIN_PLUGIN_DIR
#define NO_GPU STANDIN_CUDA, "STANDIN_CUDA_INIT_ERROR=100"

/* Prints, on standard error, what the process has ended up with. */
static void report(void)
{
    fprintf(stderr, "count=%d;", devmem_device_count());
    devmem_pool_stats stats = {.struct_size = sizeof stats};
    devmem_device_properties properties = {.struct_size = sizeof properties};
    devmem_buffer *buffer = NULL;
    child_require(devmem_buffer_create(1, 1, 0, &buffer) == DEVMEM_OK);
    if (devmem_enter(buffer, 0, DEVMEM_ALLOC) != DEVMEM_OK) {
        fprintf(stderr, "%s: %s\n", devmem_status_name(devmem_last_status()), devmem_last_error());
    }
    devmem_pool_get_stats(0, &stats);
    devmem_device_get_properties(0, &properties);
    devmem_exit(buffer, 0, DEVMEM_FROM);
    const char *module = devmem_device_module(0);
    fprintf(stderr, "module=%s;total=%zu;limit=%zu;reserved=%zu;byte=%u;", module ? module : "none",
            properties.total_memory, stats.limit, stats.reserved,
            *(unsigned char *)devmem_buffer_data(buffer));
    devmem_buffer_destroy(buffer);
}

static void use_no_device(void)
{
    devmem_buffer *buffer = NULL;
    child_require(devmem_buffer_create(1, 1, 0, &buffer) == DEVMEM_OK);
    child_require(devmem_buffer_destroy(buffer) == DEVMEM_OK);
    child_require(!dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD));
    child_require(!dlopen("libgomp-plugin-nvptx.so.1", RTLD_LAZY | RTLD_NOLOAD));
}

static void loading_touches_no_device(void **state)
{
    (void)state;
    assert_string_equal(run_child(use_no_device, STANDIN_CUDA), "");
}

static void ask_for_devices(devmem_log_level level, const char *message, void *context)
{
    (void)level, (void)context;
    fprintf(stderr, "%s, with %d device\n", message, devmem_device_count());
}

static void start_from_a_log_callback(void)
{
    devmem_log_set_callback(ask_for_devices, NULL);
    devmem_log_set_level(DEVMEM_LOG_INFO);
    devmem_update(NULL, 0, 0);
}

static void the_fall_back_to_the_host_is_announced_once(void **state)
{
    (void)state;
    const char *text = run_child(report, NO_GPU);
    assert_contains(text, "count=1;module=HOST;");
    assert_int_equal(count_occurrences(text, "devmem: warning: no offload device"), 1);
    assert_contains(text, "DEVMEM_EMULATE=1");
    assert_contains(run_child(start_from_a_log_callback, NO_GPU), "no offload device");
    assert_contains(run_child(report, NO_GPU, "CUDA_VISIBLE_DEVICES=-1"),
                    "CUDA_VISIBLE_DEVICES=\"-1\"");
    assert_contains(run_child(report, STANDIN_CUDA, "STANDIN_CUDA_INIT_ERROR=803"), "error 803");
    assert_contains(run_child(report, STANDIN_CUDA, "OMP_TARGET_OFFLOAD=Disabled"),
                    "OMP_TARGET_OFFLOAD=disabled");
}

static void mandatory_offload_forbids_the_host(void **state)
{
    (void)state;
    const char *text = run_child(report, NO_GPU, "OMP_TARGET_OFFLOAD=MANDATORY");
    assert_contains(text, "count=0;DEVMEM_ERR_NO_DEVICE");
    assert_contains(text, "mandatory");
    assert_contains(run_child(report, "DEVMEM_EMULATE=1", "OMP_TARGET_OFFLOAD=mandatory"),
                    "count=1;module=EMULATED;");
}

static void settings_are_read_as_people_type_them(void **state)
{
    (void)state;
    const char *text = run_child(report, "DEVMEM_EMULATE= 3 ", "DEVMEM_EMULATE_MEMORY=1.5g",
                                 "DEVMEM_POOL_LIMIT= 512 MiB\r", "DEVMEM_POOL=OFF");
    assert_string_equal(
        text, "count=3;module=EMULATED;total=1610612736;limit=536870912;reserved=256;byte=255;");
    text = run_child(report, "DEVMEM_EMULATE=Yes", "DEVMEM_POOL=", "DEVMEM_POOL_LIMIT=none",
                     "DEVMEM_EMULATE_POISON=no");
    assert_contains(text, "count=1;module=EMULATED;");
    assert_contains(text, "limit=18446744073709551615;reserved=2097152;");
    assert_null(strstr(text, "byte=255;"));
    assert_null(strstr(text, "devmem:"));
    assert_contains(run_child(report, "DEVMEM_EMULATE=64"), "count=64;");
    assert_contains(run_child(report, NO_GPU, "DEVMEM_EMULATE=off"), "module=HOST;");
}

static void report_limits(void)
{
    devmem_pool_stats pool = {.struct_size = sizeof pool};
    devmem_pinned_stats pinned = {.struct_size = sizeof pinned};
    devmem_device_properties properties = {.struct_size = sizeof properties};
    child_require(devmem_pool_get_stats(0, &pool) == DEVMEM_OK);
    child_require(devmem_pinned_get_stats(&pinned) == DEVMEM_OK);
    child_require(devmem_device_get_properties(0, &properties) == DEVMEM_OK);
    /* The last two are given as fractions of the host's memory. */
    const size_t host = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    fprintf(stderr, "limit=%zd;idle=%zd;pinned=1/%zu;total=1/%zu;", (ssize_t)pool.limit,
            (ssize_t)pool.idle_limit, host / pinned.limit,
            properties.total_memory ? host / properties.total_memory : 0);
}

static void limits_take_percentages_and_off(void **state)
{
    (void)state;
    assert_contains(run_child(report_limits, "DEVMEM_EMULATE=1", "DEVMEM_EMULATE_MEMORY=1e9",
                              "DEVMEM_POOL_LIMIT=50%", "DEVMEM_POOL_IDLE_LIMIT=2.5 %",
                              "DEVMEM_PINNED_LIMIT=10%"),
                    "limit=500000000;idle=25000000;pinned=1/10;");
    assert_string_equal(run_child(report_limits, "DEVMEM_EMULATE=1", "DEVMEM_EMULATE_MEMORY=5%",
                                  "DEVMEM_POOL_LIMIT=off", "DEVMEM_POOL_IDLE_LIMIT=Off",
                                  "DEVMEM_PINNED_LIMIT=OFF", "DEVMEM_EMULATE_BANDWIDTH=off"),
                        "limit=-1;idle=-1;pinned=1/0;total=1/20;");

    const char *text = run_child(report_limits, "DEVMEM_EMULATE=1", "DEVMEM_EMULATE_MEMORY=off",
                                 "DEVMEM_POOL_LIMIT=0%", "DEVMEM_POOL_IDLE_LIMIT=150%",
                                 "DEVMEM_PINNED_LIMIT=none", "DEVMEM_EMULATE_BANDWIDTH=50%");
    assert_contains(text, "DEVMEM_EMULATE_MEMORY=\"off\" is ignored: it takes a size");
    assert_contains(text, "DEVMEM_POOL_LIMIT=\"0%\" is ignored: it takes at least 256 bytes");
    assert_contains(text, "or a percentage up to 100%, or off for no limit");
    assert_contains(text, "DEVMEM_PINNED_LIMIT=\"none\" keeps the default limit");
    assert_contains(text, "BANDWIDTH=\"50%\" is ignored: it takes bytes (not bits) a second");
    assert_contains(text, "pinned=1/4;total=1/2;");
}

static void a_percentage_needs_the_size_of_the_device(void **state)
{
    (void)state;
    const char *text = run_child(report_limits, STANDIN_PLUGIN, "DEVMEM_POOL_LIMIT=50%");
    assert_contains(text, "DEVMEM_POOL_LIMIT is ignored for device 0: it is a percentage");
    assert_contains(text, "limit=-1;");
    /* Here the GPU plugin opens the pool. */
    assert_contains(run_child(report_limits, STANDIN_CUDA, "STANDIN_CUDA_MEMORY=8000000000",
                              "DEVMEM_POOL_LIMIT=50%"),
                    "limit=4000000000;");
}

static void unreadable_settings_are_named(void **state)
{
    (void)state;
    const char *text = run_child(report, "DEVMEM_EMULATE=1", "DEVMEM_EMULATE_MEMORY=512",
                                 "DEVMEM_POOL_LIMIT=1,5G", "DEVMEM_POOL=maybe", "DEVMEM_LOG=loud");
    assert_contains(text, "devmem: error: DEVMEM_EMULATE_MEMORY=\"512\" is ignored: it takes at");
    assert_contains(text, "DEVMEM_POOL_LIMIT=\"1,5G\" is ignored: it takes a size, such as");
    assert_contains(text, "DEVMEM_POOL=\"maybe\" is ignored: it takes on or off");
    assert_contains(text, "DEVMEM_LOG=\"loud\" is ignored: it takes off, error");
    assert_contains(text, "reserved=2097152;");
    assert_contains(run_child(report, NO_GPU, "DEVMEM_EMULATE=65"), "from 0 to 64");
    assert_contains(run_child(report, NO_GPU, "DEVMEM_EMULATE=-1"), "DEVMEM_EMULATE=\"-1\"");
}

static void the_log_level_comes_from_the_environment(void **state)
{
    (void)state;
    const char *text = run_child(report, "DEVMEM_EMULATE=1", "DEVMEM_LOG=On");
    assert_contains(text, "devmem: info: registered device 0: devmem emulated device 0");
    assert_null(strstr(text, "debug"));
    assert_contains(run_child(report, "DEVMEM_EMULATE=1", "DEVMEM_LOG= DEBUG"),
                    "devmem: debug: device 0: reserved a slab of 2 MiB");
    assert_null(strstr(run_child(report, NO_GPU, "DEVMEM_LOG=off"), "devmem:"));
}

static void emulate_by_call(void)
{
    child_require(devmem_emulate(0) == DEVMEM_ERR_ARGUMENT);
    child_require(devmem_emulate(DEVMEM_EMULATE_MAX + 1) == DEVMEM_ERR_ARGUMENT);
    child_require(devmem_emulate_set_memory(100) == DEVMEM_ERR_ARGUMENT);
    child_require(devmem_emulate_set_memory(64 * MIB) == DEVMEM_OK);
    child_require(devmem_emulate(2) == DEVMEM_OK);
    child_require(devmem_emulate(2) == DEVMEM_OK);
    child_require(devmem_emulate(3) == DEVMEM_ERR_BUSY);
    child_require(omp_get_num_devices() == 2);
    report();
    child_require(devmem_emulate_set_memory(MIB) == DEVMEM_ERR_BUSY);
}

static void functions_override_the_environment(void **state)
{
    (void)state;
    assert_contains(run_child(emulate_by_call, STANDIN_CUDA),
                    "count=2;module=EMULATED;total=67108864;");
    assert_contains(run_child(emulate_by_call, "DEVMEM_EMULATE=5", "DEVMEM_EMULATE_MEMORY=1G"),
                    "count=2;module=EMULATED;total=67108864;");
}

static void emulate_after_the_runtime_started(void)
{
    const int count = omp_get_num_devices();
    child_require(devmem_emulate(3) != DEVMEM_OK);
    fprintf(stderr, "%s: %s\n", devmem_status_name(devmem_last_status()), devmem_last_error());
    child_require(omp_get_num_devices() == count);
    report();
}

static void emulation_that_cannot_work_says_why(void **state)
{
    (void)state;
    const char *text = run_child(emulate_after_the_runtime_started, NO_GPU);
    assert_contains(text, "DEVMEM_ERR_BUSY: devmem_emulate: the OpenMP runtime had already chosen");
    assert_contains(text, "module=HOST;");
    assert_contains(run_child(emulate_after_the_runtime_started, "OMP_TARGET_OFFLOAD=disabled"),
                    "DEVMEM_ERR_UNSUPPORTED: devmem_emulate: OMP_TARGET_OFFLOAD=disabled");
    assert_contains(run_child(report, "DEVMEM_EMULATE=1", "OMP_TARGET_OFFLOAD=disabled"),
                    "devmem: warning: there is no emulated device: OMP_TARGET_OFFLOAD");
}

static void report_fast_path(void)
{
    devmem_device_properties properties = {.struct_size = sizeof properties};
    child_require(devmem_device_get_properties(0, &properties) == DEVMEM_OK);
    child_require(devmem_last_status() == DEVMEM_OK);
    fprintf(stderr, "fast=%d;", properties.has_fast_path);
    report();
}

static void a_fast_path_that_fails_its_trial_is_left_with_a_warning(void **state)
{
    (void)state;
    assert_contains(run_child(report_fast_path, STANDIN_CUDA), "fast=1;");
    assert_null(
        strstr(run_child(report_fast_path, STANDIN_CUDA, "DEVMEM_FAST_PATH=off"), "warning"));
    static const char *const faults[][2] = {
        {"STANDIN_CUDA_CORRUPT=1", "came back wrong"},
        {"STANDIN_CUDA_FAIL=cuStreamCreate:999", "create a stream"},
        {"STANDIN_CUDA_IGNORE_WAITS=1", "came back wrong"}, /* no wait on the legacy stream */
    };
    for (size_t index = 0; index < COUNT_OF(faults); index++) {
        const char *text = run_child(report_fast_path, STANDIN_CUDA, faults[index][0]);
        assert_contains(text, "devmem: warning: device 0 uses the portable path");
        assert_contains(text, faults[index][1]);
        assert_contains(text, "fast=0;count=2;module=NVIDIA_GPU;");
    }
}

static void copy_across_a_pinned_edge(void)
{
    static char memory[1 << 16];
    devmem_buffer *whole = NULL;
    devmem_buffer *half = NULL;
    child_require(!devmem_buffer_wrap(memory, sizeof memory, 1, 0, &whole));
    child_require(!devmem_enter(whole, 0, DEVMEM_ALLOC));
    child_require(!devmem_buffer_wrap(memory, sizeof memory / 2, 1, DEVMEM_PINNED, &half));
    for (int device = 0; device < 2; device++) {
        memset(memory, 'a' + device, sizeof memory);
        child_require(!(device ? devmem_enter : devmem_update)(whole, device, DEVMEM_TO));
        memset(memory, 0, sizeof memory);
        child_require(!devmem_exit(whole, device, DEVMEM_FROM));
        child_require(memory[0] == 'a' + device && memory[sizeof memory - 1] == 'a' + device);
    }
}

static void a_copy_is_split_where_the_driver_would_refuse_it(void **state)
{
    (void)state;
    run_child(copy_across_a_pinned_edge, STANDIN_CUDA);
}

int main(int argc, char **argv)
{
    static const struct child_role roles[] = {
        CHILD_ROLE(report),
        CHILD_ROLE(report_limits),
        CHILD_ROLE(copy_across_a_pinned_edge),
        CHILD_ROLE(report_fast_path),
        CHILD_ROLE(start_from_a_log_callback),
        CHILD_ROLE(use_no_device),
        CHILD_ROLE(emulate_by_call),
        CHILD_ROLE(emulate_after_the_runtime_started),
    };
    child_dispatch(argc, argv, roles, COUNT_OF(roles));
    const struct CMUnitTest startup[] = {
        cmocka_unit_test(loading_touches_no_device),
        cmocka_unit_test(the_fall_back_to_the_host_is_announced_once),
        cmocka_unit_test(mandatory_offload_forbids_the_host),
        cmocka_unit_test(settings_are_read_as_people_type_them),
        cmocka_unit_test(limits_take_percentages_and_off),
        cmocka_unit_test(a_percentage_needs_the_size_of_the_device),
        cmocka_unit_test(unreadable_settings_are_named),
        cmocka_unit_test(the_log_level_comes_from_the_environment),
        cmocka_unit_test(functions_override_the_environment),
        cmocka_unit_test(emulation_that_cannot_work_says_why),
        cmocka_unit_test(a_copy_is_split_where_the_driver_would_refuse_it),
        cmocka_unit_test(a_fast_path_that_fails_its_trial_is_left_with_a_warning),
    };
    return cmocka_run_group_tests(startup, NULL, NULL) != 0;
}
