/* Mistakes that the pool must not hide, failures that must be reported, and unified buffers. */
#include "memory_tests.h"

#include "standin/standin_hsa.h"

#include <devmem/copy.h>

#include <dlfcn.h>

enum {
    SIZE = 1000,
    PASSING_ERROR = 999
};

/* ---- Mistakes ---- */

static void copy_beyond_a_block(void)
{
    unsigned char host[2 * SIZE] = {0};
    unsigned char *block = omp_target_alloc(SIZE, 0);
    unsigned char *neighbour = omp_target_alloc(2 * (size_t)SIZE, 0);
    child_require(upload(block, host, SIZE) == 0 && upload(block + 1, host, SIZE - 1) == 0);
    child_require(upload(block, host, SIZE + 1) != 0 && download(host, block + 1, SIZE) != 0);
    child_require(omp_target_memcpy(neighbour, block, SIZE + 1, 0, 0, 0, 0) != 0);
    child_require(omp_target_memcpy(block, neighbour, SIZE + 1, 0, 0, 0, 0) != 0);
    const size_t shape[] = {11, 100};
    const size_t origin[] = {0, 0};
    child_require(omp_target_memcpy_rect(block, host, 1, 2, shape, origin, origin, shape, shape, 0,
                                         omp_get_initial_device()) != 0);
    omp_target_free(block, 0);
    child_require(upload(block, host, 1) != 0);
    child_require(devmem_last_status() == DEVMEM_OK);
}

static void copies_stay_within_their_block(void **state)
{
    (void)state;
    assert_int_equal(count_occurrences(run_child(copy_beyond_a_block, NULL), "beyond their alloc"),
                     6);
}

static void free_twice(void)
{
    void *block = omp_target_alloc(4 * MIB, 0);
    omp_target_free(block, 0);
    omp_target_free(block, 0);
}

static void free_the_middle(void)
{
    omp_target_free((char *)omp_target_alloc(SIZE, 0) + 256, 0);
}

static void a_wrong_free_ends_the_program_as_it_does_bare(void **state)
{
    (void)state;
    static const char *const roles[] = {"free_twice", "free_the_middle"};
    for (size_t index = 0; index < COUNT_OF(roles); index++) {
        const struct child_result *result = child_run(roles[index], (const char *const[]){NULL});
        assert_int_equal(result->status, 1);
        assert_contains(result->err, "no allocation starts there, or it was freed before");
    }
}

static void a_free_may_name_another_device(void **state)
{
    (void)state;
    need_two_devices();
    assert_ok(devmem_pool_trim(0, 0));
    unsigned char host[SIZE];
    void *first = omp_target_alloc(SIZE, 0);
    void *neighbour = omp_target_alloc(SIZE, 0);
    fill_pattern(host, SIZE, 1);
    assert_int_equal(upload(neighbour, host, SIZE), 0);
    omp_target_free(first, 1);
    assert_int_equal(download(memset(host, 0, SIZE), neighbour, SIZE), 0);
    assert_pattern(host, 0, SIZE, 1);
    omp_target_free(neighbour, 1);
    assert_int_equal(stats_of(0).program_in_use, 0);
}

/* ---- Failed copies ---- */

static void fail_next_copy(bool is_upload)
{
    if (is_on_standin_cuda()) {
        standin_driver()->inject(is_upload ? "cuMemcpyHtoD_v2" : "cuMemcpyDtoH_v2", 0, 1,
                                 PASSING_ERROR);
        return;
    }
    void *symbol = dlsym(dlopen("libhsa-runtime64.so.1", RTLD_NOW), "standin_hsa_fail_copies");
    __typeof__(&standin_hsa_fail_copies) fail_copies = NULL;
    memcpy(&fail_copies, &symbol, sizeof symbol);
    fail_copies(0, is_upload ? 2 : 1);
}

static void fail_each_call_of_the_matrix(void)
{
    devmem_buffer *buffer = patterned_buffer(SIZE, 1);
    unsigned char *host = devmem_buffer_data(buffer);
    child_require(devmem_device_module(0));
    fail_next_copy(true);
    child_require(devmem_enter(buffer, 0, DEVMEM_TO) == DEVMEM_ERR_DEVICE);
    child_require(strstr(devmem_last_error(), "devmem_enter") && !devmem_is_mapped(buffer, 0));
    child_require(!omp_target_is_present(host, 0) && !devmem_enter(buffer, 0, DEVMEM_TO));
    memset(host, 0, SIZE);
    fail_next_copy(true);
    child_require(devmem_update(buffer, 0, DEVMEM_TO) == DEVMEM_ERR_DEVICE);
    fail_next_copy(false);
    child_require(devmem_update(buffer, 0, DEVMEM_FROM) == DEVMEM_ERR_DEVICE);
    fail_next_copy(false);
    child_require(devmem_exit(buffer, 0, DEVMEM_FROM) == DEVMEM_ERR_DEVICE);
    child_require(devmem_exit(buffer, 0, DEVMEM_FROM) == DEVMEM_OK);
    child_require(host[SIZE - 1] == pattern_at(1, SIZE - 1) && !omp_target_is_present(host, 0));
    child_require(stats_of(0).copies_to_device == 1 && stats_of(0).copies_from_device == 1);
    child_require(!devmem_buffer_destroy(buffer));
}

static void a_failed_copy_of_devmems_is_a_status(void **state)
{
    (void)state;
    need_standin();
    run_child(fail_each_call_of_the_matrix, NULL);
    run_child(fail_each_call_of_the_matrix, "DEVMEM_POOL=off");
    if (is_on_standin_gcn()) {
        run_child(fail_each_call_of_the_matrix, "DEVMEM_PLUGIN=off");
    }
}

static void fail_a_directive(void)
{
    static unsigned char host[SIZE];
#pragma omp target enter data map(to : host) device(0)
    fail_next_copy(false);
#pragma omp target update from(host) device(0)
    (void)host;
}

/* libgomp's gcn plugin would go on with the host's old bytes. */
static void a_failed_copy_of_the_programs_ends_it(void **state)
{
    (void)state;
    need_standin();
    const struct child_result *result = child_run("fail_a_directive", (const char *const[]){NULL});
    assert_int_equal(result->status, 1);
    assert_contains(result->err, "devmem: error: the program's OpenMP call");
}

/* ---- Unified buffers ---- */

static void need_unified_memory(void)
{
    devmem_device_properties properties = {.struct_size = sizeof properties};
    assert_ok(devmem_device_get_properties(0, &properties));
    if (!properties.has_managed_memory) {
        skip();
    }
}

static void directives_work_on_an_entered_unified_buffer(void **state)
{
    (void)state;
    need_unified_memory();
    devmem_buffer *buffer = NULL;
    assert_ok(devmem_buffer_create(SIZE, 1, DEVMEM_MANAGED, &buffer));
    unsigned char *host = devmem_buffer_data(buffer);
    fill_pattern(host, SIZE, 1);
    assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
#pragma omp target update to(host [0:SIZE]) device(0)
#pragma omp target update from(host [1:2]) device(0)
#pragma omp target data map(always, tofrom : host [0:SIZE]) device(0)
    assert_pattern(host, 0, SIZE, 1);
    assert_pattern(host, 0, SIZE, 1);
    assert_ok(devmem_buffer_destroy(buffer));
}

static const struct CMUnitTest tests[] = {
    cmocka_unit_test(copies_stay_within_their_block),
    cmocka_unit_test(a_wrong_free_ends_the_program_as_it_does_bare),
    DEVICE_TEST(a_free_may_name_another_device),
    cmocka_unit_test(a_failed_copy_of_devmems_is_a_status),
    cmocka_unit_test(a_failed_copy_of_the_programs_ends_it),
    DEVICE_TEST(directives_work_on_an_entered_unified_buffer),
};

static const struct child_role roles[] = {
    CHILD_ROLE(copy_beyond_a_block), CHILD_ROLE(free_twice), CHILD_ROLE(free_the_middle),
    CHILD_ROLE(fail_each_call_of_the_matrix), CHILD_ROLE(fail_a_directive)};

const struct part errors_part = PART(tests, roles);
