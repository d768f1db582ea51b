/* Whatever is wrong with a plan on one of two ranks, both return, and nothing has changed. */
#include "ranks.h"

#include <devmem/access.h>

#include <pthread.h>
#include <sched.h>

/* The two ranks swap the two halves of their buffers' first KiB, each as a message. */
static devmem_mpi_plan *plan_swap(devmem_buffer *first, devmem_buffer *second)
{
    const devmem_mpi_rect list[] = {range_of(first, 0, 0, KIB / 2, next, 0),
                                    range_of(second, 0, KIB / 2, KIB / 2, next, 1)};
    devmem_mpi_plan *plan = NULL;
    assert_ok(devmem_mpi_plan_create(list, 2, list, 2, WORLD, &plan));
    return plan;
}

static void different_sizes_are_an_error_on_both_ranks(void **state)
{
    (void)state;
    devmem_buffer *buffer = buffer_at((struct site){0, true}, KIB, seed_of(rank));
    /* The sums are the same, so only the single messages tell. */
    const devmem_mpi_rect list[] = {{buffer, 0, 0, 2, {8, 10 + (size_t)rank}, {20}, next, 0},
                                    {buffer, 0, 8, 2, {8, 11 - (size_t)rank}, {20}, next, 1}};
    devmem_mpi_plan *plan = (void *)buffer;
    assert_status(
        devmem_mpi_plan_create(list, rank == 0 ? 2 : 0, list, rank == 1 ? 2 : 0, WORLD, &plan),
        DEVMEM_ERR_RANGE);
    assert_string_equal(devmem_last_error(),
                        rank == 0 ? "devmem_mpi_plan_create: sending to rank 1 with tag 0: this "
                                    "rank has 80 bytes, but that one expects 88"
                                  : "devmem_mpi_plan_create: receiving from rank 0 with tag 0: "
                                    "this rank has 88 bytes, but that one sends 80");
    assert_null(plan);
    assert_pattern(contents_at(buffer, 0), 0, KIB, seed_of(rank));
    assert_ok(devmem_buffer_destroy(buffer));
    assert_still_works();
}

static void a_message_with_no_counterpart_is_named_on_both_ranks(void **state)
{
    (void)state;
    devmem_buffer *buffer = patterned_buffer(KIB, 1);
    const devmem_mpi_rect one = range_of(buffer, HOST, 0, 8, next, 5);
    const devmem_mpi_rect own_tag = range_of(buffer, HOST, 0, 8, next, rank);
    devmem_mpi_plan *plan = NULL;
    assert_refused(devmem_mpi_plan_create(&one, rank == 0, NULL, 0, WORLD, &plan), ARGUMENT,
                   "has no such receive");
    assert_refused(devmem_mpi_plan_create(NULL, 0, &one, rank == 0, WORLD, &plan), ARGUMENT,
                   "has no such send");
    assert_refused(devmem_mpi_plan_create(&one, 1, NULL, 0, WORLD, &plan), ARGUMENT, "tag 5");
    assert_refused(devmem_mpi_plan_create(&own_tag, 1, &own_tag, 1, WORLD, &plan), ARGUMENT,
                   "has no such receive");
    assert_ok(devmem_buffer_destroy(buffer));
}

/* Rank 1 has the bad list of receives, and rank 0 none at all. */
static void assert_both_refuse(const devmem_mpi_rect *receives, size_t count, devmem_status status,
                               const char *cause)
{
    devmem_mpi_plan *plan = NULL;
    assert_status(devmem_mpi_plan_create(NULL, 0, receives, rank == 1 ? count : 0, WORLD, &plan),
                  rank == 1 ? status : DEVMEM_ERR_PEER);
    assert_non_null(strstr(devmem_last_error(), rank == 1 ? cause : devmem_status_name(status)));
    assert_null(plan);
}

static void a_bad_list_fails_on_both_ranks(void **state)
{
    (void)state;
    devmem_buffer *good = buffer_at((struct site){0, true}, KIB, 1);
    devmem_buffer *unmapped = patterned_buffer(KIB, 1);
    devmem_buffer *window = patterned_buffer(KIB, 1);
    devmem_buffer *constant = NULL;
    devmem_buffer *tracked = NULL;
    assert_ok(devmem_enter_range(window, 0, DEVMEM_TO, 0, 100));
    assert_ok(devmem_buffer_wrap_const("abc", 3, 1, 0, &constant));
    assert_ok(devmem_buffer_create(KIB, 1, DEVMEM_TRACKED, &tracked));
    const struct {
        devmem_mpi_rect rect;
        devmem_status status;
        const char *cause;
    } cases[] = {
        {range_of(NULL, 0, 0, 8, 0, 0), DEVMEM_ERR_HANDLE, "receiving from rank 0 with tag 0"},
        {range_of(unmapped, 0, 0, 8, 0, 0), DEVMEM_ERR_NOT_MAPPED, "device 0"},
        {range_of(constant, HOST, 0, 3, 0, 0), DEVMEM_ERR_DIRECTION, "read-only"},
        {range_of(good, 99, 0, 8, 0, 0), DEVMEM_ERR_NO_DEVICE, "no device 99"},
        {range_of(tracked, 99, 0, 8, 0, 0), DEVMEM_ERR_NO_DEVICE, "no device 99"},
        {range_of(good, 0, 0, 8, 2, 0), DEVMEM_ERR_ARGUMENT, "no rank 2"},
        {range_of(good, 0, 0, 8, 0, MPI_ANY_TAG), DEVMEM_ERR_ARGUMENT, "no tag"},
        {{good, 0, 0, 0, {8}, {0}, 0, 0}, DEVMEM_ERR_ARGUMENT, "dimensions, not 0"},
        {{good, 0, 0, 9, {8}, {0}, 0, 0}, DEVMEM_ERR_ARGUMENT, "dimensions, not 9"},
        {{good, 0, 0, 2, {8, 2}, {7}, 0, 0}, DEVMEM_ERR_ARGUMENT, "pitch of 7"},
        {{good, 0, 0, 3, {8, 2, 2}, {10, 17}, 0, 0}, DEVMEM_ERR_ARGUMENT, "the 18 bytes"},
        {{good, 0, 0, 2, {8, 3}, {SIZE_MAX - 7}, 0, 0}, DEVMEM_ERR_RANGE, "overflows"},
        {{good, 0, 0, 2, {8, 2}, {KIB - 7}, 0, 0}, DEVMEM_ERR_RANGE, "1025"},
        {{tracked, 0, 0, 2, {8, 2}, {KIB - 7}, 0, 0}, DEVMEM_ERR_RANGE, "1025"},
        {{window, 0, 0, 2, {8, 2}, {93}, 0, 0}, DEVMEM_ERR_RANGE, "100"}};
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        assert_both_refuse(&cases[index].rect, 1, cases[index].status, cases[index].cause);
    }
    const devmem_mpi_rect twins[] = {range_of(good, 0, 0, 8, 0, 0), range_of(good, 0, 8, 8, 0, 0)};
    const devmem_mpi_rect two_places[] = {range_of(tracked, 0, 0, 8, 0, 0),
                                          range_of(tracked, HOST, 7, 8, 0, 1)};
    assert_both_refuse(twins, 2, DEVMEM_ERR_ARGUMENT, "its own tag");
    assert_both_refuse(two_places, 2, DEVMEM_ERR_OVERLAP, "would land on");
    assert_both_refuse(NULL, 1, DEVMEM_ERR_ARGUMENT, "`receives` is NULL");
    assert_both_refuse(twins, DEVMEM_MPI_MESSAGES_MAX + 1, DEVMEM_ERR_ARGUMENT, "65 receives");
    devmem_mpi_plan *plan = NULL;
    assert_status(devmem_mpi_plan_create(NULL, 0, NULL, 0, WORLD, rank == 0 ? NULL : &plan),
                  rank == 0 ? DEVMEM_ERR_ARGUMENT : DEVMEM_ERR_PEER);
    assert_false(devmem_is_mapped(tracked, 0));
    assert_ok(devmem_buffer_destroy(good));
    assert_ok(devmem_buffer_destroy(unmapped));
    assert_ok(devmem_buffer_destroy(window));
    assert_ok(devmem_buffer_destroy(constant));
    assert_ok(devmem_buffer_destroy(tracked));
}

/* One solid is moved over another byte by byte, and a map of their bytes says when they meet. */
static void receives_overlap_only_if_they_share_a_byte(void **state)
{
    (void)state;
    MPI_Comm alone;
    MPI_Comm_dup(MPI_COMM_SELF, &alone);
    assert_ok(devmem_mpi_attach(alone));
    devmem_buffer *buffer = patterned_buffer(KIB, 1);
    const devmem_mpi_rect sends[] = {range_of(buffer, HOST, 0, 12, 0, 0),
                                     range_of(buffer, HOST, 0, 12, 0, 1)};
    devmem_mpi_rect receives[] = {{buffer, HOST, 70, 3, {2, 3, 2}, {10, 41}, 0, 0},
                                  {buffer, HOST, 0, 3, {3, 2, 2}, {20, 30}, 0, 1}};
    bool is_taken[KIB] = {false};
    for (size_t index = 0; index < 12; index++) {
        is_taken[70 + index % 2 + index / 2 % 3 * 10 + index / 6 * 41] = true;
    }
    for (size_t offset = 0; offset < 150; offset++) {
        bool meet = false;
        for (size_t index = 0; index < 12; index++) {
            meet |= is_taken[offset + index % 3 + index / 3 % 2 * 20 + index / 6 * 30];
        }
        devmem_mpi_plan *plan = NULL;
        receives[1].offset = offset;
        assert_status(devmem_mpi_plan_create(sends, 2, receives, 2, alone, &plan),
                      meet ? DEVMEM_ERR_OVERLAP : DEVMEM_OK);
        assert_ok(devmem_mpi_plan_destroy(plan));
    }
    assert_ok(devmem_buffer_destroy(buffer));
    MPI_Comm_free(&alone);
}

static void calls_out_of_turn_are_refused(void **state)
{
    (void)state;
    devmem_buffer *buffer = buffer_at((struct site){0, true}, KIB, seed_of(rank));
    devmem_mpi_plan *plan = plan_swap(buffer, buffer);
    bool is_done = true;
    assert_refused(devmem_mpi_plan_finish(plan), ARGUMENT, "no round has been begun");
    assert_refused(devmem_mpi_plan_test(plan, &is_done), ARGUMENT, "no round has been begun");
    assert_false(is_done);
    assert_ok(devmem_mpi_plan_begin(plan));
    assert_refused(devmem_mpi_plan_begin(plan), BUSY, "not finished");
    assert_refused(devmem_mpi_plan_test(plan, NULL), ARGUMENT, "`is_done` is NULL");
    assert_ok(devmem_mpi_plan_finish(plan));
    assert_refused(devmem_mpi_plan_finish(plan), ARGUMENT, "no round has been begun");
    assert_pattern(contents_at(buffer, 0), 0, KIB, seed_of(next));

    /* A destroy in the middle of a round lets the peer finish, and writes nothing. */
    assert_ok(devmem_mpi_plan_begin(plan));
    assert_ok(rank == 0 ? DEVMEM_OK : devmem_mpi_plan_finish(plan));
    assert_ok(devmem_mpi_plan_destroy(plan));
    assert_pattern(contents_at(buffer, 0), 0, KIB, seed_of(1));

    devmem_mpi_plan *successor = plan_swap(buffer, buffer);
    void *const bad[] = {plan, buffer, &is_done, NULL};
    for (size_t index = 0; index < COUNT_OF(bad); index++) {
        assert_status(devmem_mpi_plan_begin(bad[index]), DEVMEM_ERR_HANDLE);
        assert_status(devmem_mpi_plan_test(bad[index], &is_done), DEVMEM_ERR_HANDLE);
        assert_status(devmem_mpi_plan_finish(bad[index]), DEVMEM_ERR_HANDLE);
        assert_status(devmem_mpi_plan_destroy(bad[index]),
                      bad[index] ? DEVMEM_ERR_HANDLE : DEVMEM_OK);
    }
    assert_ok(devmem_mpi_plan_destroy(successor));
    assert_ok(devmem_buffer_destroy(buffer));
}

static void *finish_when_free(void *plan)
{
    devmem_status status = DEVMEM_ERR_BUSY;
    while (status == DEVMEM_ERR_BUSY) {
        status = devmem_mpi_plan_finish(plan);
    }
    assert_ok(status);
    return NULL;
}

static void a_second_thread_is_kept_out(void **state)
{
    (void)state;
    int level = 0;
    MPI_Query_thread(&level);
    if (level != MPI_THREAD_MULTIPLE) {
        skip();
    }
    devmem_buffer *buffer = buffer_at((struct site){0, true}, KIB, seed_of(rank));
    devmem_mpi_plan *plan = plan_swap(buffer, buffer);
    if (rank == 0) {
        /* The thread stays in its finish, since rank 1 begins only after the barrier. */
        pthread_t thread;
        bool is_done = false;
        assert_ok(devmem_mpi_plan_begin(plan));
        require(pthread_create(&thread, NULL, finish_when_free, plan) == 0);
        while (devmem_mpi_plan_test(plan, &is_done) == DEVMEM_OK) {
            sched_yield();
        }
        assert_refused(devmem_mpi_plan_destroy(plan), BUSY, "another thread");
        MPI_Barrier(WORLD);
        pthread_join(thread, NULL);
    } else {
        MPI_Barrier(WORLD);
        assert_ok(make_round(plan));
    }
    assert_pattern(contents_at(buffer, 0), 0, KIB, seed_of(next));
    assert_ok(devmem_mpi_plan_destroy(plan));
    assert_ok(devmem_buffer_destroy(buffer));
}

static void a_failed_begin_reaches_the_peer(void **state)
{
    (void)state;
    devmem_buffer *first = buffer_at((struct site){0, true}, KIB, seed_of(rank));
    devmem_buffer *second = buffer_at((struct site){0, false}, KIB, seed_of(rank));
    devmem_mpi_plan *plan = plan_swap(first, second);
    if (rank == 0) {
        assert_ok(devmem_exit(second, 0, DEVMEM_FROM));
        assert_refused(devmem_mpi_plan_begin(plan), NOT_MAPPED, "sending to rank 1 with tag 1");
        assert_refused(devmem_mpi_plan_finish(plan), ARGUMENT, "no round has been begun");
        assert_ok(devmem_enter(second, 0, DEVMEM_TO));
    } else {
        assert_ok(devmem_mpi_plan_begin(plan));
        assert_refused(devmem_mpi_plan_finish(plan), PEER, "DEVMEM_ERR_NOT_MAPPED");
    }
    assert_pattern(contents_at(first, 0), 0, KIB, seed_of(rank));
    assert_pattern(contents_at(second, 0), 0, KIB, seed_of(rank));
    /* The ranks are still in step. */
    assert_ok(make_round(plan));
    assert_pattern(contents_at(first, 0), 0, KIB / 2, seed_of(next));
    assert_pattern(contents_at(second, 0), KIB / 2, KIB, seed_of(next));

    assert_ok(devmem_buffer_destroy(rank == 0 ? first : NULL));
    assert_status(make_round(plan), rank == 0 ? DEVMEM_ERR_HANDLE : DEVMEM_ERR_PEER);
    assert_ok(devmem_mpi_plan_destroy(plan));
    assert_ok(devmem_buffer_destroy(rank == 0 ? NULL : first));
    assert_ok(devmem_buffer_destroy(second));
}

static void a_refused_finish_writes_nothing_and_can_be_repeated(void **state)
{
    (void)state;
    unsigned char bytes[KIB];
    fill_pattern(bytes, KIB, seed_of(rank));
    for (int is_tracked = 0; is_tracked < 2; is_tracked++) {
        devmem_buffer *first = buffer_at((struct site){0, true}, KIB, seed_of(rank));
        devmem_buffer *second = NULL;
        devmem_access *access = NULL;
        assert_ok(devmem_buffer_create_from(HOST, bytes, KIB, 1, is_tracked ? DEVMEM_TRACKED : 0,
                                            &second));
        assert_ok(is_tracked ? DEVMEM_OK : devmem_enter(second, 0, DEVMEM_TO));
        devmem_mpi_plan *plan = plan_swap(first, second);
        assert_ok(devmem_mpi_plan_begin(plan));
        assert_ok(is_tracked ? devmem_access_begin(second, 0, DEVMEM_READ, 0, KIB, &access)
                             : devmem_exit(second, 0, DEVMEM_FROM));
        assert_status(devmem_mpi_plan_finish(plan),
                      is_tracked ? DEVMEM_ERR_BUSY : DEVMEM_ERR_NOT_MAPPED);
        assert_pattern(contents_at(first, 0), 0, KIB, seed_of(rank));
        assert_ok(is_tracked ? devmem_access_end(access) : devmem_enter(second, 0, DEVMEM_TO));
        /* Or the ranks go on to a new round instead. */
        assert_ok(is_tracked ? devmem_mpi_plan_finish(plan) : make_round(plan));
        unsigned char arrived[KIB];
        assert_ok(devmem_read(second, 0, 0, KIB, arrived));
        assert_pattern(contents_at(first, 0), 0, KIB / 2, seed_of(next));
        assert_pattern(arrived, KIB / 2, KIB, seed_of(next));
        assert_ok(devmem_mpi_plan_destroy(plan));
        assert_ok(devmem_buffer_destroy(first));
        assert_ok(devmem_buffer_destroy(second));
    }
}

/* Rank 0's begin either fails or is never finished, and rank 1 never begins that round. */
static void a_round_that_the_peer_never_begins_can_be_destroyed(void **state)
{
    (void)state;
    for (int fails = 0; fails < 2; fails++) {
        devmem_buffer *buffer = buffer_at((struct site){0, false}, KIB, seed_of(rank));
        devmem_mpi_plan *plan = plan_swap(buffer, buffer);
        if (rank == 0) {
            assert_ok(fails ? devmem_exit(buffer, 0, DEVMEM_FROM) : DEVMEM_OK);
            assert_status(devmem_mpi_plan_begin(plan), fails ? DEVMEM_ERR_NOT_MAPPED : DEVMEM_OK);
        }
        assert_ok(devmem_mpi_plan_destroy(plan));
        assert_ok(devmem_buffer_destroy(buffer));
    }
    assert_still_works();
}

static int starts_until_failure; /* 0 for none */

/* Through MPI's profiling interface, this stands in for the library's own. */
int MPI_Start(MPI_Request *request)
{
    const bool fails = starts_until_failure > 0 && --starts_until_failure == 0;
    return fails ? MPI_ERR_OTHER : PMPI_Start(request);
}

/* Rank 0 cannot start its send, or its receive. Its next round would get this one's bytes. */
static void a_failure_of_mpi_ends_the_plan(void **state)
{
    (void)state;
    for (int failing = 2; failing > 0; failing--) {
        devmem_buffer *buffer = buffer_at((struct site){0, true}, KIB, seed_of(rank));
        devmem_mpi_plan *plan = plan_swap(buffer, buffer);
        if (rank == 0) {
            starts_until_failure = failing;
            assert_refused(devmem_mpi_plan_begin(plan), PEER, "MPI_Start failed");
            assert_refused(make_round(plan), PEER, "can only be destroyed");
        } else {
            assert_ok(make_round(plan));
            assert_refused(make_round(plan), PEER, "rank 0 has destroyed the plan");
        }
        assert_pattern(contents_at(buffer, 0), 0, KIB, seed_of(0));
        assert_ok(devmem_mpi_plan_destroy(plan));
        assert_ok(devmem_buffer_destroy(buffer));
    }
    assert_still_works();
}

/* MPICH runs out of communicators on the way, and the second pass shows that all came back. */
static void thousands_of_plans_are_made_or_refused_on_both_ranks(void **state)
{
    (void)state;
    enum {
        MANY = 2100
    };
    static devmem_mpi_plan *plans[MANY];
    devmem_buffer *buffer = patterned_buffer(KIB, 1);
    const devmem_mpi_rect message = range_of(buffer, HOST, 0, 8, next, 0);
    size_t made[2] = {0, 0};
    for (int pass = 0; pass < 2; pass++) {
        devmem_status status = DEVMEM_OK;
        while (status == DEVMEM_OK && made[pass] < MANY) {
            status = devmem_mpi_plan_create(&message, 1, &message, 1, WORLD, &plans[made[pass]]);
            made[pass] += status == DEVMEM_OK;
        }
        assert_true(status == DEVMEM_OK || strstr(devmem_last_error(), "MPI_Comm_dup failed"));
        for (size_t index = 0; index < made[pass]; index++) {
            assert_ok(devmem_mpi_plan_destroy(plans[index]));
        }
    }
    assert_true(made[0] > 1000 && made[1] == made[0]);
    assert_ok(devmem_buffer_destroy(buffer));
}

int run_plan_failure_tests(void)
{
    const struct CMUnitTest plan_failures[] = {
        cmocka_unit_test(different_sizes_are_an_error_on_both_ranks),
        cmocka_unit_test(a_message_with_no_counterpart_is_named_on_both_ranks),
        cmocka_unit_test(a_bad_list_fails_on_both_ranks),
        cmocka_unit_test(receives_overlap_only_if_they_share_a_byte),
        cmocka_unit_test(calls_out_of_turn_are_refused),
        cmocka_unit_test(a_second_thread_is_kept_out),
        cmocka_unit_test(a_failed_begin_reaches_the_peer),
        cmocka_unit_test(a_refused_finish_writes_nothing_and_can_be_repeated),
        cmocka_unit_test(a_round_that_the_peer_never_begins_can_be_destroyed),
        cmocka_unit_test(a_failure_of_mpi_ends_the_plan),
        cmocka_unit_test(thousands_of_plans_are_made_or_refused_on_both_ranks),
    };
    return cmocka_run_group_tests(plan_failures, NULL, NULL);
}
