/* Exchanges and plans on bytes that the program has mapped itself, on any number of ranks. */
#include "ranks.h"

#include <devmem/map.h>

enum mapper {
    BY_DIRECTIVE,
    BY_ADDRESS,
    MAPPERS
};

enum {
    MARGIN = 24 /* the mapped bytes on each side of those that are borrowed */
};

/* The device gets the rank's pattern, and a host with memory of its own gets another. */
static void map_bytes(enum mapper mapper, unsigned char *bytes, size_t size)
{
    fill_pattern(bytes, size, seed_of(rank));
    if (mapper == BY_DIRECTIVE) {
#pragma omp target enter data map(to : bytes [0:size]) device(runtime_number(0))
    } else {
        assert_ok(devmem_map(bytes, size, 0, DEVMEM_TO));
    }
    if (has_own_memory()) {
        fill_pattern(bytes, size, 1);
    }
}

/* This copies back only if MPI has left no reference on the mapping. */
static void unmap_bytes(enum mapper mapper, unsigned char *bytes, size_t size)
{
    if (has_own_memory()) {
        assert_pattern(bytes, 0, size, 1);
    }
    if (mapper == BY_DIRECTIVE) {
#pragma omp target exit data map(from : bytes [0:size]) device(runtime_number(0))
    } else {
        assert_ok(devmem_unmap(bytes, size, 0, DEVMEM_FROM));
    }
}

static void an_exchange_uses_the_programs_mapping(void **state)
{
    (void)state;
    static const size_t parts[] = {100, 2 * MIB + 3};
    for (size_t step = 0; step < MAPPERS * COUNT_OF(parts); step++) {
        const enum mapper mapper = step % MAPPERS;
        const size_t part = parts[step / MAPPERS];
        const size_t size = MARGIN + 2 * part + MARGIN;
        unsigned char *bytes = malloc(size);
        require(bytes);
        map_bytes(mapper, bytes, size);
        devmem_buffer *buffer = NULL;
        assert_ok(devmem_buffer_borrow(bytes + MARGIN, 2, part, 0, 0, &buffer));
        const devmem_mpi_message send = {buffer, 0, 0, part, next, 0};
        const devmem_mpi_message receive = {buffer, 0, part, part, previous, 0};
        assert_ok(devmem_mpi_exchange(&send, 1, &receive, 1, WORLD));
        unmap_bytes(mapper, bytes, size);
        if (has_own_memory()) {
            assert_refused(devmem_mpi_exchange(&send, 1, &receive, 1, WORLD), NOT_MAPPED,
                           "device 0");
        }
        assert_pattern(bytes, 0, MARGIN + part, seed_of(rank));
        assert_pattern(bytes + part, MARGIN, MARGIN + part, seed_of(previous));
        assert_pattern(bytes, size - MARGIN, size, seed_of(rank));
        assert_ok(devmem_buffer_destroy(buffer));
        free(bytes);
    }
}

enum {
    CELL = 8,
    PITCH = 5 * CELL,
    ROWS = 6,
    GRID = ROWS * PITCH,
    MAPPED = MARGIN + GRID + MARGIN
};

/* The grid's first and last columns are a halo, which the columns beside them fill. */
static devmem_mpi_plan *plan_columns(devmem_buffer *grid)
{
    const devmem_mpi_rect sends[] = {{grid, 0, PITCH - 2 * CELL, 2, {CELL, ROWS}, {PITCH}, next, 0},
                                     {grid, 0, CELL, 2, {CELL, ROWS}, {PITCH}, previous, 1}};
    const devmem_mpi_rect receives[] = {{grid, 0, 0, 2, {CELL, ROWS}, {PITCH}, previous, 0},
                                        {grid, 0, PITCH - CELL, 2, {CELL, ROWS}, {PITCH}, next, 1}};
    devmem_mpi_plan *plan = NULL;
    assert_ok(devmem_mpi_plan_create(sends, 2, receives, 2, WORLD, &plan));
    return plan;
}

static void assert_halo_is_filled(const unsigned char *bytes)
{
    const size_t across = PITCH - 2 * CELL;
    unsigned char expected[MAPPED];
    fill_pattern(expected, MAPPED, seed_of(rank));
    for (size_t index = 0; index < (size_t)ROWS * CELL; index++) {
        const size_t left = MARGIN + index / CELL * PITCH + index % CELL;
        const size_t right = left + PITCH - CELL;
        expected[left] = pattern_at(seed_of(previous), left + across);
        expected[right] = pattern_at(seed_of(next), right - across);
    }
    assert_memory_equal(bytes, expected, MAPPED);
}

static void a_plan_follows_the_programs_mappings(void **state)
{
    (void)state;
    unsigned char bytes[MAPPED];
    devmem_buffer *grid = NULL;
    devmem_mpi_plan *plan = NULL;
    for (enum mapper mapper = 0; mapper < MAPPERS; mapper++) {
        map_bytes(mapper, bytes, MAPPED);
        if (!plan) {
            assert_ok(devmem_buffer_borrow(bytes + MARGIN, ROWS, PITCH, 0, 0, &grid));
            plan = plan_columns(grid);
        }
        assert_ok(make_round(plan));
        unmap_bytes(mapper, bytes, MAPPED);
        assert_halo_is_filled(bytes);
    }
    assert_ok(devmem_mpi_plan_destroy(plan));
    assert_ok(devmem_buffer_destroy(grid));
}

static void a_mapping_that_ends_in_a_round_refuses_the_finish(void **state)
{
    (void)state;
    need_own_memory();
    unsigned char bytes[MAPPED];
    for (enum mapper mapper = 0; mapper < MAPPERS; mapper++) {
        devmem_buffer *grid = NULL;
        map_bytes(mapper, bytes, MAPPED);
        assert_ok(devmem_buffer_borrow(bytes + MARGIN, ROWS, PITCH, 0, 0, &grid));
        devmem_mpi_plan *plan = plan_columns(grid);
        assert_ok(devmem_mpi_plan_begin(plan));
        unmap_bytes(mapper, bytes, MAPPED);
        assert_refused(devmem_mpi_plan_finish(plan), NOT_MAPPED, "receiving from rank");
        assert_pattern(bytes, 0, MAPPED, seed_of(rank));
        map_bytes(mapper, bytes, MAPPED);
        assert_ok(devmem_mpi_plan_finish(plan));
        unmap_bytes(mapper, bytes, MAPPED);
        assert_halo_is_filled(bytes);
        assert_refused(devmem_mpi_plan_begin(plan), NOT_MAPPED, "sending to rank");
        assert_ok(devmem_mpi_plan_destroy(plan));
        assert_ok(devmem_buffer_destroy(grid));
    }
}

static void two_handles_on_the_same_bytes_overlap(void **state)
{
    (void)state;
    unsigned char bytes[MAPPED];
    devmem_buffer *first = NULL;
    devmem_buffer *second = NULL;
    map_bytes(BY_DIRECTIVE, bytes, MAPPED);
    assert_ok(devmem_buffer_borrow(bytes, CELL, 1, 0, 0, &first));
    assert_ok(devmem_buffer_borrow(bytes + CELL - 1, CELL, 1, 0, 0, &second));
    const devmem_mpi_message send = {first, 0, 0, CELL, next, 0};
    const devmem_mpi_message receive = {second, 0, 0, CELL, previous, 0};
    assert_refused(devmem_mpi_exchange(&send, 1, &receive, 1, WORLD), OVERLAP, "would land on");
    const devmem_mpi_rect list[] = {range_of(first, 0, 0, CELL, rank, 0),
                                    range_of(second, 0, 0, CELL, rank, 1)};
    devmem_mpi_plan *plan = NULL;
    assert_refused(devmem_mpi_plan_create(list, 2, list, 2, WORLD, &plan), OVERLAP,
                   "would land on");
    unmap_bytes(BY_DIRECTIVE, bytes, MAPPED);
    assert_pattern(bytes, 0, MAPPED, seed_of(rank));
    assert_ok(devmem_buffer_destroy(first));
    assert_ok(devmem_buffer_destroy(second));
}

int run_borrowing_tests(void)
{
    const struct CMUnitTest borrowing[] = {
        cmocka_unit_test(an_exchange_uses_the_programs_mapping),
        cmocka_unit_test(a_plan_follows_the_programs_mappings),
        cmocka_unit_test(a_mapping_that_ends_in_a_round_refuses_the_finish),
        cmocka_unit_test(two_handles_on_the_same_bytes_overlap),
    };
    return cmocka_run_group_tests(borrowing, NULL, NULL);
}
