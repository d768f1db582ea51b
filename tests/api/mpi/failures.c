/* Whatever goes wrong on one of two ranks, both return, and the next message works. */
#include "driver.h"
#include "ranks.h"

#include <devmem/access.h>

enum {
    CUDA_ERROR_UNKNOWN = 999
};

static void assert_unchanged(devmem_buffer *buffer, int place)
{
    const size_t size = devmem_buffer_size(buffer);
    unsigned char *bytes = malloc(size);
    assert_ok(devmem_read(buffer, place, 0, size, bytes));
    assert_pattern(bytes, 0, size, seed_of(rank));
    free(bytes);
}

static void a_size_mismatch_is_an_error_on_both_ranks(void **state)
{
    (void)state;
    static const size_t sizes[][2] = {{100, 99}, {99, 100}, {0, 1}, {2 * MIB, 1}, {MIB, 2 * MIB}};
    devmem_buffer *buffer = buffer_at((struct site){0, true}, 2 * MIB, seed_of(rank));
    for (size_t index = 0; index < COUNT_OF(sizes); index++) {
        assert_refused(pass(buffer, 0, 0, sizes[index][rank]), RANGE, "but that one");
        assert_unchanged(buffer, 0);
    }
    assert_string_equal(devmem_last_error(),
                        rank == 0 ? "devmem_mpi_send: sending to rank 1 with tag 0: this rank has "
                                    "1048576 bytes, but that one expects 2097152"
                                  : "devmem_mpi_receive: receiving from rank 0 with tag 0: this "
                                    "rank has 2097152 bytes, but that one sends 1048576");
    assert_ok(devmem_buffer_destroy(buffer));
    assert_still_works();
}

static void a_refusal_reaches_the_peer(void **state)
{
    (void)state;
    devmem_buffer *good = buffer_at((struct site){0, true}, KIB, seed_of(rank));
    devmem_buffer *unmapped = patterned_buffer(KIB, 1);
    devmem_buffer *window = patterned_buffer(KIB, 1);
    assert_ok(devmem_enter_range(window, 0, DEVMEM_TO, 0, 100));
    const struct {
        devmem_buffer *buffer;
        size_t offset;
        int place;
        devmem_status status;
    } cases[] = {{NULL, 0, 0, DEVMEM_ERR_HANDLE},         {unmapped, 0, 0, DEVMEM_ERR_NOT_MAPPED},
                 {good, 1, 0, DEVMEM_ERR_RANGE},          {window, 0, 0, DEVMEM_ERR_RANGE},
                 {good, 0, HOST, DEVMEM_ERR_UNSUPPORTED}, {good, 0, 99, DEVMEM_ERR_NO_DEVICE}};
    for (size_t step = 0; step < 2 * COUNT_OF(cases); step++) {
        const size_t index = step / 2;
        if (step % 2 == (size_t)rank) {
            assert_status(pass(cases[index].buffer, cases[index].place, cases[index].offset, KIB),
                          cases[index].status);
        } else {
            assert_refused(pass(good, 0, 0, KIB), PEER, devmem_status_name(cases[index].status));
        }
        assert_unchanged(good, 0);
    }
    devmem_buffer *constant = NULL;
    assert_ok(devmem_buffer_wrap_const("abc", 3, 1, 0, &constant));
    assert_status(pass(constant, HOST, 0, 3), rank == 0 ? DEVMEM_ERR_PEER : DEVMEM_ERR_DIRECTION);
    assert_ok(devmem_buffer_destroy(good));
    assert_ok(devmem_buffer_destroy(unmapped));
    assert_ok(devmem_buffer_destroy(window));
    assert_ok(devmem_buffer_destroy(constant));
    assert_still_works();
}

static void a_refused_message_leaves_a_tracked_buffer_as_it_was(void **state)
{
    (void)state;
    unsigned char bytes[100];
    devmem_buffer *buffer = NULL;
    devmem_access *access = NULL;
    fill_pattern(bytes, sizeof bytes, seed_of(rank));
    assert_ok(devmem_buffer_create_from(HOST, bytes, sizeof bytes, 1, DEVMEM_TRACKED, &buffer));
    assert_refused(pass(buffer, 0, 0, 50 + (size_t)rank), RANGE, "but that one");
    assert_unchanged(buffer, HOST);
    assert_ok(devmem_access_begin(buffer, HOST, DEVMEM_READ, 0, 10, &access));
    assert_status(pass(buffer, 0, 0, 50), rank == 0 ? DEVMEM_ERR_PEER : DEVMEM_ERR_BUSY);
    assert_ok(devmem_access_end(access));
    const devmem_mpi_message both[] = {{buffer, 0, 0, 50, next, 0}, {buffer, 0, 49, 50, next, 1}};
    assert_status(devmem_mpi_exchange(both, rank == 0 ? 2 : 0, both, rank == 0 ? 0 : 2, WORLD),
                  rank == 0 ? DEVMEM_ERR_PEER : DEVMEM_ERR_OVERLAP);
    assert_refused(pass(buffer, 99, 0, 50), NO_DEVICE, "no device 99");
    assert_unchanged(buffer, 0);
    assert_ok(devmem_buffer_destroy(buffer));
    assert_still_works();
}

static void one_bad_message_refuses_its_whole_exchange(void **state)
{
    (void)state;
    devmem_buffer *buffer = buffer_at((struct site){0, true}, KIB, seed_of(rank));
    const devmem_mpi_message send = {buffer, 0, 0, 100, next, 0};
    const devmem_mpi_message receive = {buffer, 0, rank == 0 ? 99 : 100, 100, next, 0};
    assert_status(devmem_mpi_exchange(&send, 1, &receive, 1, WORLD),
                  rank == 0 ? DEVMEM_ERR_OVERLAP : DEVMEM_ERR_PEER);
    assert_unchanged(buffer, 0);
    assert_ok(devmem_buffer_destroy(buffer));
    assert_still_works();
}

static void bad_ranks_tags_and_communicators_are_named(void **state)
{
    (void)state;
    devmem_buffer *buffer = patterned_buffer(8, 1);
    assert_refused(devmem_mpi_send(buffer, HOST, 0, 8, 2, 0, WORLD), ARGUMENT, "no rank 2");
    assert_refused(devmem_mpi_receive(buffer, HOST, 0, 8, MPI_ANY_SOURCE, 0, WORLD), ARGUMENT,
                   "from 0 to 1");
    assert_refused(devmem_mpi_receive(buffer, HOST, 0, 8, next, MPI_ANY_TAG, WORLD), ARGUMENT,
                   "no tag");
    assert_refused(devmem_mpi_exchange(NULL, 0, NULL, 1, WORLD), ARGUMENT, "`receives` is NULL");
    /* Both ranks make the same mistake, beside a message that is right. */
    const devmem_mpi_message good[] = {{buffer, HOST, 0, 4, next, 0},
                                       {buffer, HOST, 4, 4, next, 0}};
    const devmem_mpi_message any = {buffer, HOST, 4, 4, next, MPI_ANY_TAG};
    assert_refused(devmem_mpi_exchange(good, 1, &any, 1, WORLD), ARGUMENT, "no tag");
    assert_refused(devmem_mpi_exchange(good, 2, NULL, 0, WORLD), ARGUMENT, "its own tag");
    MPI_Comm between;
    MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, next, 0, &between);
    assert_refused(devmem_mpi_attach(between), ARGUMENT, "intercommunicator");
    MPI_Comm_free(&between);
    assert_ok(devmem_buffer_destroy(buffer));
}

static void a_device_that_fails_halfway_hangs_no_one(void **state)
{
    (void)state;
    const struct driver *driver = need_standin_fast_path();
    devmem_buffer *buffer = buffer_at((struct site){0, true}, 8 * MIB, seed_of(rank));
    for (int failing = 0; failing < 2; failing++) {
        if (rank == failing) {
            driver->inject(rank == 0 ? "cuMemcpyDtoHAsync_v2" : "cuMemcpyHtoDAsync_v2", 4, 1,
                           CUDA_ERROR_UNKNOWN);
        }
        assert_status(pass(buffer, 0, 0, 8 * MIB), rank == failing ? DEVMEM_ERR_DEVICE
                                                   : rank == 1     ? DEVMEM_ERR_PEER
                                                                   : DEVMEM_OK);
        assert_still_works();
    }
    assert_ok(devmem_buffer_destroy(buffer));
}

static bool mpi_is_broken;

/* Through MPI's profiling interface, these two stand in for the library's own. */
int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    return mpi_is_broken ? MPI_ERR_OTHER
                         : PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
}

int MPI_Irecv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    return mpi_is_broken ? MPI_ERR_OTHER
                         : PMPI_Irecv(buf, count, datatype, source, tag, comm, request);
}

static void a_failure_of_mpi_is_a_status(void **state)
{
    (void)state;
    devmem_buffer *buffer = buffer_at((struct site){0, true}, KIB, seed_of(rank));
    mpi_is_broken = true;
    assert_refused(pass(buffer, 0, 0, KIB), PEER, "MPI_Irecv failed");
    mpi_is_broken = false;
    assert_unchanged(buffer, 0);
    assert_ok(devmem_buffer_destroy(buffer));
    assert_still_works();
}

int run_failure_tests(void)
{
    const struct CMUnitTest failures[] = {
        cmocka_unit_test(a_size_mismatch_is_an_error_on_both_ranks),
        cmocka_unit_test(a_refusal_reaches_the_peer),
        cmocka_unit_test(a_refused_message_leaves_a_tracked_buffer_as_it_was),
        cmocka_unit_test(one_bad_message_refuses_its_whole_exchange),
        cmocka_unit_test(bad_ranks_tags_and_communicators_are_named),
        cmocka_unit_test(a_device_that_fails_halfway_hangs_no_one),
        cmocka_unit_test(a_failure_of_mpi_is_a_status),
    };
    return cmocka_run_group_tests(failures, NULL, NULL);
}
