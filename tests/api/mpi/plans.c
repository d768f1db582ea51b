/* Plans, on any number of ranks. Each rank sends to the next, and receives from the previous. */
#include "ranks.h"

#include <devmem/access.h>

#include <pthread.h>

/* Replaces all of a buffer's bytes with those of the previous rank's. */
static devmem_mpi_plan *plan_shift(devmem_buffer *buffer, int place, MPI_Comm comm)
{
    const size_t size = devmem_buffer_size(buffer);
    const devmem_mpi_rect send = range_of(buffer, place, 0, size, next, 0);
    const devmem_mpi_rect receive = range_of(buffer, place, 0, size, previous, 0);
    devmem_mpi_plan *plan = NULL;
    assert_ok(devmem_mpi_plan_create(&send, 1, &receive, 1, comm, &plan));
    return plan;
}

static void write_pattern(devmem_buffer *buffer, int place, unsigned seed)
{
    const size_t size = devmem_buffer_size(buffer);
    unsigned char *bytes = malloc(size);
    require(bytes);
    fill_pattern(bytes, size, seed);
    assert_ok(devmem_write(buffer, place, 0, size, bytes));
    free(bytes);
}

static void each_round_moves_the_bytes_of_its_begin(void **state)
{
    (void)state;
    static const size_t sizes[] = {1, KIB, MIB + 3};
    for (size_t index = 0; index < COUNT_OF(sizes); index++) {
        devmem_buffer *buffer = buffer_at((struct site){0, false}, sizes[index], 1);
        devmem_mpi_plan *plan = plan_shift(buffer, 0, WORLD);
        devmem_clear_error();
        for (unsigned round = 0; round < 3; round++) {
            write_pattern(buffer, 0, seed_of(rank) + 20 * round);
            assert_ok(devmem_mpi_plan_begin(plan));
            write_pattern(buffer, 0, 2);
            for (bool is_done = round == 0; !is_done;) {
                assert_ok(devmem_mpi_plan_test(plan, &is_done));
            }
            assert_pattern(contents_at(buffer, 0), 0, sizes[index], 2);
            assert_ok(devmem_mpi_plan_finish(plan));
            assert_pattern(contents_at(buffer, 0), 0, sizes[index], seed_of(previous) + 20 * round);
        }
        assert_ok(devmem_last_status());
        assert_ok(devmem_mpi_plan_destroy(plan));
        assert_ok(devmem_buffer_destroy(buffer));
    }
}

/* Where the message's byte number `index` lies in its buffer. */
static size_t offset_of(const devmem_mpi_rect *rect, size_t index)
{
    size_t offset = rect->offset;
    for (size_t axis = 0; axis < rect->dimensions; axis++) {
        offset += index % rect->extent[axis] * (axis ? rect->pitches[axis - 1] : 1);
        index /= rect->extent[axis];
    }
    return offset;
}

enum {
    GRID = 4000,
    MESSAGE = 120
};

/* Two columns that interleave, a solid and a range, each received as another shape. */
static void exchange_rectangles(devmem_buffer *buffer, int place)
{
    const devmem_mpi_rect sends[] = {{buffer, place, 8, 2, {8, 15}, {100}, next, 7},
                                     {NULL, 99, SIZE_MAX, 99, {0}, {0}, MPI_PROC_NULL, -1},
                                     {buffer, place, 1601, 3, {5, 4, 6}, {9, 50}, next, 3},
                                     {buffer, place, 16, 2, {8, 0}, {0}, next, 4},
                                     range_of(buffer, place, 2000, MESSAGE, previous, 5)};
    const devmem_mpi_rect receives[] = {{buffer, place, 0, 2, {4, 30}, {100}, next, 5},
                                        {buffer, place, 4, 3, {10, 1, 12}, {0, 100}, previous, 3},
                                        range_of(buffer, place, 3500, MESSAGE, previous, 7),
                                        range_of(buffer, place, 0, 0, previous, 4)};
    static const size_t source_of[] = {4, 2, 0};
    unsigned char expected[GRID];
    fill_pattern(expected, GRID, seed_of(rank));
    for (size_t message = 0; message < COUNT_OF(source_of); message++) {
        for (size_t index = 0; index < MESSAGE; index++) {
            expected[offset_of(&receives[message], index)] = pattern_at(
                seed_of(receives[message].rank), offset_of(&sends[source_of[message]], index));
        }
    }
    devmem_mpi_plan *plan = NULL;
    assert_ok(
        devmem_mpi_plan_create(sends, COUNT_OF(sends), receives, COUNT_OF(receives), WORLD, &plan));
    assert_ok(make_round(plan));
    assert_ok(devmem_mpi_plan_destroy(plan));
    unsigned char actual[GRID];
    if (devmem_buffer_is_tracked(buffer)) {
        assert_ok(devmem_read(buffer, HOST, 0, GRID, actual));
    } else {
        memcpy(actual, contents_at(buffer, place), GRID);
    }
    assert_memory_equal(actual, expected, GRID);
}

static void rectangles_pass_between_any_places(void **state)
{
    (void)state;
    struct site sites[5];
    const size_t count = list_sites(sites);
    for (size_t index = 0; index < count; index++) {
        const struct site site = sites[(index + (size_t)rank) % count];
        devmem_buffer *buffer = buffer_at(site, GRID, seed_of(rank));
        exchange_rectangles(buffer, site.place);
        if (site.place != HOST && !site.device_only && has_own_memory()) {
            assert_pattern(devmem_buffer_data(buffer), 0, GRID, seed_of(rank) + 100);
        }
        assert_ok(devmem_buffer_destroy(buffer));
    }
}

static void rectangles_keep_a_tracked_buffer_coherent(void **state)
{
    (void)state;
    for (int way = 0; way < 4; way++) {
        devmem_buffer *buffer = NULL;
        assert_ok(devmem_buffer_create(GRID, 1, DEVMEM_TRACKED, &buffer));
        write_pattern(buffer, way & 1 ? 0 : HOST, seed_of(rank));
        exchange_rectangles(buffer, way & 2 ? 0 : HOST);
        assert_ok(devmem_buffer_destroy(buffer));
    }
}

static void a_begin_and_a_test_wait_for_no_one(void **state)
{
    (void)state;
    devmem_buffer *buffer = buffer_at((struct site){0, true}, MIB, seed_of(rank));
    devmem_mpi_plan *plan = plan_shift(buffer, 0, WORLD);
    if (rank == 0) {
        bool is_done = true;
        assert_ok(devmem_mpi_plan_begin(plan));
        assert_ok(devmem_mpi_plan_test(plan, &is_done));
        assert_true(ranks == 1 || !is_done);
    }
    MPI_Barrier(WORLD);
    /* The others finish while rank 0 is in a call of the program's own. */
    if (rank != 0) {
        assert_ok(make_round(plan));
    }
    MPI_Barrier(WORLD);
    if (rank == 0) {
        assert_ok(devmem_mpi_plan_finish(plan));
    }
    assert_pattern(contents_at(buffer, 0), 0, MIB, seed_of(previous));
    assert_ok(devmem_mpi_plan_destroy(plan));
    assert_ok(devmem_buffer_destroy(buffer));
}

static void plans_and_exchanges_with_one_tag_do_not_mix(void **state)
{
    (void)state;
    devmem_buffer *buffers[3];
    devmem_mpi_plan *plans[2];
    for (unsigned index = 0; index < 3; index++) {
        buffers[index] = buffer_at((struct site){0, true}, MIB + index, seed_of(rank) + 20 * index);
    }
    plans[0] = plan_shift(buffers[0], 0, WORLD);
    plans[1] = plan_shift(buffers[1], 0, WORLD);
    assert_ok(devmem_mpi_plan_begin(plans[rank % 2]));
    assert_ok(devmem_mpi_plan_begin(plans[1 - rank % 2]));
    const devmem_mpi_message send = {buffers[2], 0, 0, 100, next, 0};
    const devmem_mpi_message receive = {buffers[2], 0, 100, 100, previous, 0};
    assert_ok(devmem_mpi_exchange(&send, 1, &receive, 1, WORLD));
    assert_ok(devmem_mpi_plan_finish(plans[rank % 2]));
    assert_ok(devmem_mpi_plan_finish(plans[1 - rank % 2]));
    assert_pattern(contents_at(buffers[2], 0) + 100, 0, 100, seed_of(previous) + 40);
    for (unsigned index = 0; index < 2; index++) {
        assert_pattern(contents_at(buffers[index], 0), 0, MIB + index,
                       seed_of(previous) + 20 * index);
        assert_ok(devmem_mpi_plan_destroy(plans[index]));
        assert_ok(devmem_buffer_destroy(buffers[index]));
    }
    assert_ok(devmem_buffer_destroy(buffers[2]));
}

static void a_plan_follows_a_buffer_that_moves(void **state)
{
    (void)state;
    devmem_buffer *buffer = buffer_at((struct site){0, false}, KIB, seed_of(rank));
    devmem_mpi_plan *plan = plan_shift(buffer, 0, WORLD);
    assert_ok(make_round(plan));
    assert_ok(devmem_buffer_resize(buffer, MIB));
    write_pattern(buffer, 0, seed_of(rank) + 20);
    assert_ok(devmem_mpi_plan_begin(plan));
    assert_ok(devmem_buffer_resize(buffer, 2 * MIB));
    assert_ok(devmem_mpi_plan_finish(plan));
    assert_pattern(contents_at(buffer, 0), 0, KIB, seed_of(previous) + 20);
    assert_ok(devmem_mpi_plan_destroy(plan));
    assert_ok(devmem_buffer_destroy(buffer));
}

static void a_plan_outlives_its_communicator(void **state)
{
    (void)state;
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    assert_ok(devmem_mpi_attach(copy));
    devmem_buffer *buffer = buffer_at((struct site){0, true}, KIB, seed_of(rank));
    devmem_mpi_plan *plan = plan_shift(buffer, 0, copy);
    MPI_Comm_free(&copy);
    assert_ok(make_round(plan));
    assert_pattern(contents_at(buffer, 0), 0, KIB, seed_of(previous));
    assert_ok(devmem_mpi_plan_destroy(plan));
    assert_ok(devmem_buffer_destroy(buffer));
}

/* Rank 0 sends the longest list to the last rank. Any others have no part. */
static void ranks_may_only_send_only_receive_or_do_neither(void **state)
{
    (void)state;
    enum {
        MOST = DEVMEM_MPI_MESSAGES_MAX
    };
    const bool is_last = rank == ranks - 1;
    devmem_buffer *buffer = buffer_at((struct site){0, true}, MOST * KIB, seed_of(rank));
    devmem_mpi_rect sends[MOST];
    devmem_mpi_rect receives[MOST];
    for (int tag = 0; tag < MOST; tag++) {
        sends[tag] = range_of(buffer, 0, (size_t)tag * KIB, KIB, ranks - 1, tag);
        receives[MOST - 1 - tag] = range_of(buffer, 0, (size_t)tag * KIB, KIB, 0, tag);
    }
    devmem_mpi_plan *plan = NULL;
    assert_ok(devmem_mpi_plan_create(sends, rank == 0 ? MOST : 0, receives, is_last ? MOST : 0,
                                     WORLD, &plan));
    assert_ok(make_round(plan));
    assert_pattern(contents_at(buffer, 0), 0, MOST * KIB, seed_of(is_last ? 0 : rank));
    assert_ok(devmem_mpi_plan_destroy(plan));
    assert_ok(devmem_buffer_destroy(buffer));
}

static void a_mismatch_fails_on_ranks_that_have_no_part_in_it(void **state)
{
    (void)state;
    const bool is_last = rank == ranks - 1;
    devmem_buffer *buffer = patterned_buffer(KIB, 1);
    const devmem_mpi_rect send = range_of(buffer, HOST, 0, 100, ranks - 1, 0);
    const devmem_mpi_rect receive = range_of(buffer, HOST, 0, 99, 0, 0);
    devmem_mpi_plan *plan = NULL;
    assert_status(devmem_mpi_plan_create(&send, rank == 0, &receive, is_last, WORLD, &plan),
                  rank == 0 || is_last ? DEVMEM_ERR_RANGE : DEVMEM_ERR_PEER);
    assert_null(plan);
    assert_ok(devmem_buffer_destroy(buffer));
}

/* Each rank gives up at its first failure, as a program would, and so the news goes round. */
static void a_destroy_ends_the_rounds_of_the_other_ranks(void **state)
{
    (void)state;
    static const size_t sizes[] = {KIB, MIB};
    for (size_t index = 0; index < COUNT_OF(sizes); index++) {
        devmem_buffer *buffer = buffer_at((struct site){0, true}, sizes[index], seed_of(rank));
        devmem_mpi_plan *plan = plan_shift(buffer, 0, WORLD);
        assert_ok(make_round(plan));
        int rounds = 1;
        while (rank != 0 && make_round(plan) == DEVMEM_OK) {
            rounds++;
        }
        if (rank != 0) {
            assert_int_equal(rounds, rank < ranks - rank ? rank : ranks - rank);
            assert_int_equal(devmem_last_status(), DEVMEM_ERR_PEER);
        }
        if (rank != 0 && (next == 0 || previous == 0)) {
            assert_non_null(strstr(devmem_last_error(), "rank 0 has destroyed the plan"));
            assert_refused(devmem_mpi_plan_begin(plan), PEER, "rank 0 has destroyed the plan");
        }
        assert_pattern(contents_at(buffer, 0), 0, sizes[index],
                       seed_of((rank + ranks - rounds) % ranks));
        assert_ok(devmem_mpi_plan_destroy(plan));
        assert_ok(devmem_buffer_destroy(buffer));
    }
}

static size_t pinned_in_use(void)
{
    devmem_pinned_stats pinned = {.struct_size = sizeof pinned};
    assert_ok(devmem_pinned_get_stats(&pinned));
    return pinned.in_use;
}

static void a_destroy_between_rounds_waits_for_no_one(void **state)
{
    (void)state;
    devmem_buffer *buffer = buffer_at((struct site){0, true}, MIB, seed_of(rank));
    const size_t before = pinned_in_use();
    devmem_mpi_plan *plan = plan_shift(buffer, 0, WORLD);
    assert_ok(make_round(plan));
    for (int turn = 0; turn < ranks; turn++) {
        if (turn == rank) {
            assert_ok(devmem_mpi_plan_destroy(plan));
            assert_int_equal(pinned_in_use(), before);
        }
        MPI_Barrier(WORLD);
    }
    assert_ok(devmem_buffer_destroy(buffer));
}

static void *make_rounds(void *plan)
{
    for (int round = 0; round < 2 * ranks + 1; round++) {
        assert_ok(make_round(plan));
    }
    return NULL;
}

static void threads_with_their_own_plans_do_not_mix(void **state)
{
    (void)state;
    int level = 0;
    MPI_Query_thread(&level);
    if (level != MPI_THREAD_MULTIPLE) {
        skip();
    }
    pthread_t threads[2];
    devmem_buffer *buffers[2];
    devmem_mpi_plan *plans[2];
    for (unsigned index = 0; index < 2; index++) {
        buffers[index] = buffer_at((struct site){0, true}, KIB, seed_of(rank) + 20 * index);
        plans[index] = plan_shift(buffers[index], 0, WORLD);
        require(pthread_create(&threads[index], NULL, make_rounds, plans[index]) == 0);
    }
    for (unsigned index = 0; index < 2; index++) {
        pthread_join(threads[index], NULL);
        assert_pattern(contents_at(buffers[index], 0), 0, KIB, seed_of(previous) + 20 * index);
        assert_ok(devmem_mpi_plan_destroy(plans[index]));
        assert_ok(devmem_buffer_destroy(buffers[index]));
    }
}

int run_plan_tests(void)
{
    const struct CMUnitTest plans[] = {
        cmocka_unit_test(each_round_moves_the_bytes_of_its_begin),
        cmocka_unit_test(rectangles_pass_between_any_places),
        cmocka_unit_test(rectangles_keep_a_tracked_buffer_coherent),
        cmocka_unit_test(a_begin_and_a_test_wait_for_no_one),
        cmocka_unit_test(plans_and_exchanges_with_one_tag_do_not_mix),
        cmocka_unit_test(a_plan_follows_a_buffer_that_moves),
        cmocka_unit_test(a_plan_outlives_its_communicator),
        cmocka_unit_test(ranks_may_only_send_only_receive_or_do_neither),
        cmocka_unit_test(a_mismatch_fails_on_ranks_that_have_no_part_in_it),
        cmocka_unit_test(a_destroy_ends_the_rounds_of_the_other_ranks),
        cmocka_unit_test(a_destroy_between_rounds_waits_for_no_one),
        cmocka_unit_test(threads_with_their_own_plans_do_not_mix),
    };
    return cmocka_run_group_tests(plans, NULL, NULL);
}

/* The same 33 MiB are sent 64 times, so that only the staging memory is large on the sender. */
static void a_plan_passes_2_gib(void **state)
{
    (void)state;
    enum {
        MOST = DEVMEM_MPI_MESSAGES_MAX
    };
    const size_t part = 33 * MIB;
    devmem_buffer *buffer = NULL;
    assert_ok(devmem_buffer_create(rank == 0 ? part : MOST * part, 1, 0, &buffer));
    unsigned char *bytes = devmem_buffer_data(buffer);
    fill_pattern(bytes, part, seed_of(rank));
    devmem_mpi_rect list[MOST];
    for (int tag = 0; tag < MOST; tag++) {
        list[tag] = range_of(buffer, HOST, rank == 0 ? 0 : (size_t)tag * part, part, next, tag);
    }
    devmem_mpi_plan *plan = NULL;
    assert_ok(devmem_mpi_plan_create(list, rank == 0 ? MOST : 0, list, rank == 1 ? MOST : 0, WORLD,
                                     &plan));
    assert_ok(make_round(plan));
    assert_pattern(bytes, 0, part, seed_of(0));
    for (size_t index = 1; index < MOST && rank == 1; index++) {
        assert_true(memcmp(bytes + index * part, bytes, part) == 0);
    }
    /* A destroy answers every piece of the peer's next round. */
    if (rank == 1) {
        assert_refused(make_round(plan), PEER, "rank 0 has destroyed the plan");
    }
    assert_ok(devmem_mpi_plan_destroy(plan));
    assert_ok(devmem_buffer_destroy(buffer));
}

int run_large_plan_tests(void)
{
    const struct CMUnitTest large[] = {cmocka_unit_test(a_plan_passes_2_gib)};
    return cmocka_run_group_tests(large, NULL, NULL);
}
