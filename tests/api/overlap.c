/* Buffers that share host bytes with each other, or with the program's own directives. */
#include "suite.h"

#include <omp.h>

enum {
    SIZE = 3000,
    FIRST = 1000,
    END = 2000
};

static unsigned char memory[SIZE];

/* Across the start, across the end, inside, the same, round it, and by one byte at either end. */
static const size_t overlapping[][2] = {{500, 1500}, {1500, 2500},   {1200, 1300},   {FIRST, END},
                                        {0, SIZE},   {0, FIRST + 1}, {END - 1, SIZE}};

static devmem_buffer *wrap(size_t first, size_t end)
{
    devmem_buffer *buffer = NULL;
    assert_ok(devmem_buffer_wrap(memory + first, end - first, 1, 0, &buffer));
    return buffer;
}

static void assert_only_neighbours_enter(const char *culprit)
{
    for (size_t index = 0; index < COUNT_OF(overlapping); index++) {
        devmem_buffer *buffer = wrap(overlapping[index][0], overlapping[index][1]);
        assert_refused(devmem_enter(buffer, 0, DEVMEM_TO), OVERLAP, culprit);
        assert_false(devmem_is_mapped(buffer, 0));
        assert_ok(devmem_buffer_destroy(buffer));
    }
    devmem_buffer *whole = wrap(0, SIZE);
    devmem_buffer *after = wrap(END, SIZE);
    assert_ok(devmem_enter_range(whole, 0, DEVMEM_TO, 0, FIRST));
    assert_ok(devmem_enter(after, 0, DEVMEM_TO));
    assert_ok(devmem_buffer_destroy(whole));
    assert_ok(devmem_buffer_destroy(after));
}

static void overlapping_buffers_leave_the_first_intact(void **state)
{
    (void)state;
    fill_pattern(memory, SIZE, 1);
    devmem_buffer *first = wrap(FIRST, END);
    assert_ok(devmem_buffer_set_name(first, "first"));
    assert_ok(devmem_enter(first, 0, DEVMEM_TO));
    fill_pattern(memory, SIZE, 2);
    assert_only_neighbours_enter("overlap buffer \"first\"");
    assert_ok(devmem_exit(first, 0, DEVMEM_FROM));
    assert_pattern(memory, FIRST, END, has_own_memory() ? 1 : 2);
    assert_ok(devmem_buffer_destroy(first));
}

static void the_programs_own_mapping_is_never_joined(void **state)
{
    (void)state;
    need_own_memory();
    fill_pattern(memory, SIZE, 1);
#pragma omp target enter data map(to : memory [FIRST:END - FIRST]) device(0)
    fill_pattern(memory, SIZE, 2);
    assert_only_neighbours_enter("program's own");
#pragma omp target exit data map(from : memory [FIRST:END - FIRST]) device(0)
    assert_pattern(memory, FIRST, END, 1);
    assert_false(omp_target_is_present(memory + FIRST, 0));
}

static void directives_inside_a_mapping_find_it_present(void **state)
{
    (void)state;
    need_own_memory();
    fill_pattern(memory, SIZE, 1);
    devmem_buffer *buffer = wrap(0, SIZE);
    assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
    fill_pattern(memory, SIZE, 2);
#pragma omp target data map(tofrom : memory [FIRST:END - FIRST]) device(0)
    {
        assert_device_pattern(memory, 0, 0, SIZE, 1);
    }
    assert_pattern(memory, 0, SIZE, 2);
#pragma omp target update to(memory [FIRST:END - FIRST]) device(0)
    assert_ok(devmem_exit(buffer, 0, DEVMEM_FROM));
    assert_pattern(memory, 0, FIRST, 1);
    assert_pattern(memory, FIRST, END, 2);
    assert_ok(devmem_buffer_destroy(buffer));
}

static void a_stray_exit_directive_never_makes_an_update_silent(void **state)
{
    (void)state;
    need_own_memory();
    fill_pattern(memory, SIZE, 1);
    devmem_buffer *buffer = wrap(0, SIZE);
    assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
#pragma omp target exit data map(delete : memory [0:SIZE]) device(0)
    fill_pattern(memory, SIZE, 2);
    if (is_pooled() || omp_get_cancellation()) {
        assert_ok(devmem_update(buffer, 0, DEVMEM_FROM));
        assert_pattern(memory, 0, SIZE, 1);
    } else {
#pragma omp target enter data map(alloc : memory [0:FIRST]) device(0)
        assert_refused(devmem_update(buffer, 0, DEVMEM_FROM), NOT_MAPPED, "not mapped");
#pragma omp target exit data map(delete : memory [0:FIRST]) device(0)
        assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
#pragma omp target exit data map(delete : memory [0:SIZE]) device(0)
        assert_false(devmem_is_mapped(buffer, 0));
        assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
    }
    assert_ok(devmem_buffer_destroy(buffer));
}

static void exit_downloads_while_the_program_holds_a_reference(void **state)
{
    (void)state;
    need_own_memory();
    fill_pattern(memory, SIZE, 1);
    devmem_buffer *buffer = wrap(0, SIZE);
    assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
#pragma omp target enter data map(alloc : memory [0:SIZE]) device(0)
    fill_pattern(memory, SIZE, 2);
    assert_ok(devmem_exit(buffer, 0, DEVMEM_FROM));
#pragma omp target exit data map(release : memory [0:SIZE]) device(0)
    assert_pattern(memory, 0, SIZE, 1);
    assert_false(omp_target_is_present(memory, 0));
    assert_ok(devmem_buffer_destroy(buffer));
}

static void a_new_buffer_at_a_dead_ones_address_gets_its_own_bytes(void **state)
{
    (void)state;
    need_own_memory();
    for (unsigned seed = 1; seed <= 2; seed++) {
        fill_pattern(memory, SIZE, seed);
        devmem_buffer *buffer = wrap(0, SIZE);
        assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
        assert_device_pattern(memory, 0, 0, SIZE, seed);
        poke_pattern(memory, 0, 0, SIZE, 9);
        assert_ok(devmem_buffer_destroy(buffer));
        assert_pattern(memory, 0, SIZE, seed);
        assert_false(omp_target_is_present(memory, 0));
    }
}

int run_overlap_tests(void)
{
    const struct CMUnitTest overlap[] = {
        DEVICE_TEST(overlapping_buffers_leave_the_first_intact),
        DEVICE_TEST(the_programs_own_mapping_is_never_joined),
        DEVICE_TEST(directives_inside_a_mapping_find_it_present),
        DEVICE_TEST(a_stray_exit_directive_never_makes_an_update_silent),
        DEVICE_TEST(exit_downloads_while_the_program_holds_a_reference),
        DEVICE_TEST(a_new_buffer_at_a_dead_ones_address_gets_its_own_bytes),
    };
    return cmocka_run_group_tests(overlap, NULL, NULL);
}
