/*
 * The GPU plugin's entries that libgomp 12 never calls, or never with these arguments: fills,
 * rectangles, and launches on AMD. The test stands in for the real plugin, the pool and the trace.
 */
#include "base/log.h"
#include "devices/nvidia/nvidia.h"
#include "memory/program_blocks.h"
#include "plugin/gpu/gpu.h"
#include "plugin/launch_arguments.h"
#include "plugin/trace_events.h"

#include "check.h"

enum {
    BLOCK = 1000, /* each device has one block, and then as many bytes that are free */
    HOST = -1,
    FIRST_ID = 5,
};

static char memory[2][2 * BLOCK], host[2 * BLOCK];
static struct dm_gpu gpus[2];
static struct dm_plugin plugin;
static struct dm_trace_file trace;
static struct dm_run_counts counts;

/* What the entry under test has done. */
static struct seen {
    int real_calls, errors, trims, kernels;
    struct traced_copy {
        const char *name;
        int device;
        const void *address, *host;
        size_t bytes, span;
    } copy;
} seen;
static int real_result;

/* ---- The rest of the library ---- */

DM_THREAD_LOCAL struct dm_call dm_this_call;
DM_THREAD_LOCAL const struct dm_gpu *dm_openacc_gpu;
struct dm_run_counts *dm_run_counts = &counts;
struct dm_trace_file *_Atomic dm_trace_file = &trace;
atomic_int dm_log_level = DEVMEM_LOG_ERROR;

void dm_log_write(devmem_log_level level, const char *format, ...)
{
    seen.errors += level == DEVMEM_LOG_ERROR && strstr(format, "beyond their allocation");
}

enum dm_location dm_program_locate(struct dm_pool *pool, const void *address, size_t bytes)
{
    return (uintptr_t)address + bytes <= (uintptr_t)pool + BLOCK ? DM_IN_BLOCK : DM_OUT_OF_BOUNDS;
}

void dm_pool_leave_free(struct dm_pool *pool, size_t bytes, size_t margin)
{
    seen.trims += pool == gpus[0].pool && bytes == 0 && margin == 4 * GIB;
}

bool dm_gpu_attach(struct dm_gpu *gpu)
{
    return gpu != NULL;
}

uint64_t dm_trace_now(void)
{
    return 1;
}

void dm_trace_directive_copy(const char *name, uint64_t start, int device, const void *address,
                             const void *on_host, size_t bytes, size_t span)
{
    assert_int_equal(start, 1);
    seen.copy = (struct traced_copy){name, device, address, on_host, bytes, span};
}

void dm_trace_kernel(uint64_t start, int device, const void *kernel)
{
    seen.kernels += start == 1 && device == FIRST_ID && kernel == host;
}

/* ---- The real plugin ---- */

/* NOLINTBEGIN(misc-unused-parameters): these only count their calls */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"

static bool real_memset(int ordinal, void *address, int value, size_t bytes)
{
    seen.real_calls++;
    return real_result;
}

static int real_memcpy2d(int to_ordinal, int from_ordinal, size_t row, size_t rows, void *to,
                         size_t to_x, size_t to_y, size_t to_pitch, const void *from, size_t from_x,
                         size_t from_y, size_t from_pitch)
{
    seen.real_calls += to_x == 1 && to_pitch == 100 && from_x == 2 && from_pitch == 50;
    return real_result;
}

static int real_memcpy3d(int to_ordinal, int from_ordinal, size_t row, size_t rows, size_t planes,
                         void *to, size_t to_x, size_t to_y, size_t to_z, size_t to_pitch,
                         size_t to_rows, const void *from, size_t from_x, size_t from_y,
                         size_t from_z, size_t from_pitch, size_t from_rows)
{
    seen.real_calls += to_pitch == 20 && to_rows == 10 && from_pitch == 10 && from_rows == 5;
    return real_result;
}

static void real_run(int ordinal, void *kernel, void *variables, void **arguments)
{
    seen.real_calls++;
}

static void real_async_run(int ordinal, void *kernel, void *variables, void **arguments, void *task)
{
    seen.real_calls += task == memory;
}

static void real_openacc_exec(void *kernel, size_t count, void **hosts, void **devices,
                              unsigned *sizes, void *mapping)
{
    seen.real_calls++;
}

#pragma GCC diagnostic pop
/* NOLINTEND(misc-unused-parameters) */

static int start(void **state)
{
    (void)state;
    plugin = (struct dm_plugin){.gpus = gpus,
                                .gpu_count = 2,
                                .real = {.memset = real_memset,
                                         .memcpy2d = real_memcpy2d,
                                         .memcpy3d = real_memcpy3d,
                                         .run = real_run,
                                         .async_run = real_async_run,
                                         .openacc_exec = real_openacc_exec}};
    for (int ordinal = 0; ordinal < 2; ordinal++) {
        gpus[ordinal] = (struct dm_gpu){
            .plugin = &plugin, .id = FIRST_ID + ordinal, .pool = (void *)memory[ordinal]};
    }
    trace.state = DM_TRACE_OPEN;
    dm_this_call.depth = 0;
    seen = (struct seen){0};
    real_result = 1;
    return 0;
}

static void expect_copy(struct traced_copy copy)
{
    assert_int_equal(seen.real_calls, 1);
    assert_string_equal(seen.copy.name ? seen.copy.name : "", copy.name ? copy.name : "");
    assert_int_equal(seen.copy.device, copy.device);
    assert_ptr_equal(seen.copy.address, copy.address);
    assert_ptr_equal(seen.copy.host, copy.host);
    assert_int_equal(seen.copy.bytes, copy.bytes);
    assert_int_equal(seen.copy.span, copy.span);
    seen = (struct seen){0};
}

static void expect_untraced_copy(void)
{
    expect_copy((struct traced_copy){0});
}

static void expect_refusal(void)
{
    assert_true(seen.errors == 1 && seen.real_calls == 0 && !seen.copy.name);
    seen = (struct seen){0};
}

static char *memory_of(int ordinal)
{
    return ordinal == HOST ? host : memory[ordinal];
}

/* The target begins at byte 1 of row 3, and the source at byte 2 of row 4. */
static int copy_rows(int to, int from, size_t row, size_t rows)
{
    return dm_gpu_memcpy2d(&plugin, to, from, row, rows, memory_of(to), 1, 3, 100, memory_of(from),
                           2, 4, 50);
}

static int copy_planes(int to, int from, size_t planes)
{
    return dm_gpu_memcpy3d(&plugin, to, from, 4, 3, planes, memory_of(to), 1, 2, 3, 20, 10,
                           memory_of(from), 0, 1, 2, 10, 5);
}

static void a_fill_must_stay_in_its_block(void **state)
{
    (void)state;
    assert_true(dm_gpu_memset(&plugin, 1, memory[1] + 1, 0, BLOCK - 1));
    expect_copy((struct traced_copy){"fill", FIRST_ID + 1, memory[1] + 1, NULL, BLOCK - 1, 0});
    assert_false(dm_gpu_memset(&plugin, 1, memory[1] + 1, 0, BLOCK));
    expect_refusal();

    /* With no pool, only the real plugin can know. */
    gpus[1].was_closed = true;
    real_result = 0;
    assert_false(dm_gpu_memset(&plugin, 1, memory[1] + 1, 0, BLOCK));
    expect_untraced_copy();
}

static void a_rectangle_is_traced_with_its_bytes_and_its_span(void **state)
{
    (void)state;
    assert_int_equal(copy_rows(0, HOST, 10, 3), 1);
    expect_copy((struct traced_copy){"upload", FIRST_ID, memory[0] + 301, host + 202, 30, 110});
    assert_int_equal(copy_rows(HOST, 1, 10, 3), 1);
    expect_copy(
        (struct traced_copy){"download", FIRST_ID + 1, memory[1] + 202, host + 301, 30, 210});
    assert_int_equal(copy_planes(1, 0, 2), 1);
    expect_copy((struct traced_copy){"copy", FIRST_ID + 1, memory[1] + 641, NULL, 24, 74});
}

static void a_rectangle_must_stay_in_its_blocks(void **state)
{
    (void)state;
    assert_int_equal(copy_rows(0, HOST, 99, 7), 1); /* it ends with the block's last byte */
    seen = (struct seen){0};
    assert_int_equal(copy_rows(0, HOST, 100, 7), 0);
    expect_refusal();
    assert_int_equal(copy_rows(HOST, 0, 49, 16), 0);
    expect_refusal();
    assert_int_equal(copy_planes(0, 1, 3), 0);
    expect_refusal();

    /* An empty one touches nothing, however far its other sides reach. */
    assert_true(copy_rows(0, 1, 0, 100) && copy_rows(0, 1, BLOCK, 0) && copy_planes(0, 1, 0));
    assert_true(seen.real_calls == 3 && seen.errors == 0);
}

static void only_the_programs_finished_copies_are_traced(void **state)
{
    (void)state;
    real_result = -1; /* libgomp will copy the rows one by one, and those are traced */
    assert_int_equal(copy_rows(0, HOST, 10, 3), -1);
    expect_untraced_copy();
    real_result = 1;
    dm_this_call.depth = 1;
    assert_int_equal(copy_rows(0, HOST, 10, 3), 1);
    expect_untraced_copy();
    dm_this_call.depth = 0;
    trace.state = DM_TRACE_OFF;
    assert_int_equal(copy_rows(0, HOST, 10, 3), 1);
    expect_untraced_copy();
    assert_true(dm_gpu_memset(&plugin, 0, memory[0], 0, 1));
    expect_untraced_copy();
}

/* Gives whether the pool was asked to make room. */
static bool launch(intptr_t teams, intptr_t threads)
{
    void *arguments[] = {(void *)(DM_NUM_TEAMS | teams << 16),
                         (void *)(DM_THREAD_LIMIT | threads << 16), NULL};
    seen = (struct seen){0};
    dm_gpu_async_run(&plugin, 0, host, host, arguments, memory);
    assert_true(seen.real_calls == 1 && seen.kernels == 1 && gpus[0].running_launches == 0);
    return seen.trims == 1;
}

static void on_amd_each_new_shape_of_launch_gets_room(void **state)
{
    (void)state;
    assert_true(launch(8, 64));
    assert_false(launch(8, 64));
    assert_true(launch(4, 64));
    assert_true(launch(4, 64 + DM_PAST_LAUNCHES)); /* this takes the same place in the table */
    assert_true(launch(4, 64));
}

static void a_closed_device_runs_no_kernel(void **state)
{
    (void)state;
    gpus[0].was_closed = true;
    dm_gpu_run(&plugin, 0, host, NULL, NULL);
    dm_gpu_async_run(&plugin, 0, host, NULL, NULL, memory);
    assert_true(seen.real_calls == 0 && gpus[0].running_launches == 0);
}

static void a_device_with_no_record_is_left_to_the_real_plugin(void **state)
{
    (void)state;
    dm_gpu_run(&plugin, 2, host, NULL, NULL);
    plugin.gpus = NULL;
    dm_gpu_run(&plugin, 0, host, NULL, NULL);
    assert_true(dm_gpu_memset(&plugin, 0, memory[0], 0, BLOCK + 1));
    assert_true(seen.real_calls == 3 && seen.kernels == 0 && !seen.copy.name);
}

static void an_openacc_kernel_is_traced_on_the_threads_device(void **state)
{
    (void)state;
    dm_gpu_openacc_exec(&plugin, host, 0, NULL, NULL, NULL, NULL);
    assert_true(seen.real_calls == 1 && seen.kernels == 0);
    dm_openacc_gpu = &gpus[0];
    dm_gpu_openacc_exec(&plugin, host, 0, NULL, NULL, NULL, NULL);
    assert_true(seen.real_calls == 2 && seen.kernels == 1);
}

int main(void)
{
    const struct CMUnitTest entries[] = {
        cmocka_unit_test_setup(a_fill_must_stay_in_its_block, start),
        cmocka_unit_test_setup(a_rectangle_is_traced_with_its_bytes_and_its_span, start),
        cmocka_unit_test_setup(a_rectangle_must_stay_in_its_blocks, start),
        cmocka_unit_test_setup(only_the_programs_finished_copies_are_traced, start),
        cmocka_unit_test_setup(on_amd_each_new_shape_of_launch_gets_room, start),
        cmocka_unit_test_setup(a_closed_device_runs_no_kernel, start),
        cmocka_unit_test_setup(a_device_with_no_record_is_left_to_the_real_plugin, start),
        cmocka_unit_test_setup(an_openacc_kernel_is_traced_on_the_threads_device, start),
    };
    return cmocka_run_group_tests(entries, NULL, NULL) != 0;
}
