/* Messages between two ranks. */
#include "driver.h"
#include "ranks.h"

#include <devmem/access.h>
#include <devmem/queue.h>

#include <pthread.h>

static void bytes_pass_between_any_two_places(void **state)
{
    (void)state;
    static const size_t sizes[] = {0, 1, 256 * KIB, 256 * KIB + 1, 4 * MIB + 4099};
    struct site sites[5];
    const size_t count = list_sites(sites);
    for (size_t pair = 0; pair < count * count; pair++) {
        const struct site site = sites[rank == 0 ? pair / count : pair % count];
        for (size_t index = 0; index < COUNT_OF(sizes) - (pair % 2 && count > 3); index++) {
            const size_t end = 7 + sizes[index];
            devmem_buffer *buffer = buffer_at(site, end + 9, seed_of(rank));
            assert_ok(pass(buffer, site.place, 7, sizes[index]));
            const unsigned char *bytes = contents_at(buffer, site.place);
            assert_pattern(bytes, 0, 7, seed_of(rank));
            assert_pattern(bytes, 7, end, seed_of(0));
            assert_pattern(bytes, end, end + 9, seed_of(rank));
            if (site.place != HOST && !site.device_only && has_own_memory()) {
                assert_pattern(devmem_buffer_data(buffer), 0, end + 9, seed_of(rank) + 100);
            }
            assert_ok(devmem_buffer_destroy(buffer));
        }
    }
}

static void offsets_start_at_a_slice(void **state)
{
    (void)state;
    devmem_buffer *buffer = patterned_buffer(1000, seed_of(rank));
    devmem_buffer *slice = NULL;
    const size_t origin = rank == 0 ? 100 : 500;
    assert_ok(devmem_buffer_slice(buffer, origin, 200, &slice));
    assert_ok(devmem_enter(slice, 0, DEVMEM_TO));
    assert_ok(pass(slice, 0, 10, 50));
    assert_ok(devmem_exit(slice, 0, DEVMEM_FROM));
    const unsigned char *bytes = devmem_buffer_data(slice);
    for (size_t index = 0; index < 50; index++) {
        assert_int_equal(bytes[10 + index], pattern_at(seed_of(0), 110 + index));
    }
    assert_ok(devmem_buffer_destroy(slice));
    assert_ok(devmem_buffer_destroy(buffer));
}

static void pending_work_comes_first(void **state)
{
    (void)state;
    const size_t size = 8 * MIB;
    devmem_queue *queue = NULL;
    devmem_buffer *buffer = buffer_at((struct site){0, false}, size, seed_of(rank));
    assert_ok(devmem_queue_create(0, &queue));
    assert_ok(devmem_queue_update(queue, buffer, DEVMEM_FROM));
    assert_ok(pass(buffer, HOST, size - KIB, KIB));
    assert_ok(devmem_queue_destroy(queue));
    assert_pattern(devmem_buffer_data(buffer), size - KIB, size, seed_of(0));
    assert_ok(devmem_buffer_destroy(buffer));
}

static void tracked_buffers_stay_coherent(void **state)
{
    (void)state;
    const size_t size = 3 * MIB;
    unsigned char *bytes = malloc(size);
    require(bytes);
    for (int round = 0; round < 8; round++) {
        /* Where the current bytes are, and the place that each rank names. */
        const int home = round & 1 ? 0 : HOST;
        const int place = round >> (1 + rank) & 1 ? 0 : HOST;
        devmem_buffer *buffer = NULL;
        assert_ok(devmem_buffer_create(size, 1, DEVMEM_TRACKED, &buffer));
        fill_pattern(bytes, size, seed_of(rank));
        assert_ok(devmem_write(buffer, home, 0, size, bytes));
        const devmem_pool_stats before = stats_of(0);
        assert_ok(pass(buffer, place, MIB, MIB + 5));
        assert_int_equal(devmem_is_mapped(buffer, 0), home == 0 || (rank == 1 && place == 0));
        if (has_own_memory()) {
            const devmem_pool_stats after = stats_of(0);
            assert_int_equal(after.bytes_from_device - before.bytes_from_device,
                             rank == 0 && home == 0 ? MIB + 5 : 0);
            assert_int_equal(after.bytes_to_device - before.bytes_to_device,
                             rank == 1 && place == 0 ? MIB + 5 : 0);
        }
        for (int reader = 0; reader < 2; reader++) {
            assert_ok(devmem_read(buffer, reader ? 0 : HOST, 0, size, bytes));
            assert_pattern(bytes, 0, MIB, seed_of(rank));
            assert_pattern(bytes, MIB, 2 * MIB + 5, seed_of(0));
            assert_pattern(bytes, 2 * MIB + 5, size, seed_of(rank));
        }
        assert_ok(devmem_buffer_destroy(buffer));
    }
    free(bytes);
}

static void long_messages_go_through_pinned_chunks_on_streams(void **state)
{
    (void)state;
    const struct driver *driver = need_standin_fast_path();
    const char *copy = rank == 0 ? "cuMemcpyDtoHAsync_v2" : "cuMemcpyHtoDAsync_v2";
    devmem_buffer *buffer = buffer_at((struct site){0, true}, 8 * MIB, seed_of(rank));
    assert_ok(pass(buffer, 0, 0, 8 * MIB));
    const uint64_t copies = driver->calls(copy);
    const uint64_t pins = driver->calls("cuMemHostRegister_v2");
    struct standin_cuda_live before;
    struct standin_cuda_live after;
    driver->live(&before);
    assert_ok(pass(buffer, 0, 0, 8 * MIB));
    driver->live(&after);
    assert_int_equal(driver->calls(copy) - copies, 8);
    assert_int_equal(driver->calls("cuMemHostRegister_v2"), pins);
    assert_int_equal(after.pageable_async_copies, before.pageable_async_copies);
    assert_int_equal(driver->violations(), 0);
    assert_ok(devmem_buffer_destroy(buffer));
}

static void the_programs_own_messages_are_apart(void **state)
{
    (void)state;
    int mine = -1;
    MPI_Request request;
    MPI_Irecv(&mine, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
    assert_still_works();
    MPI_Send(&rank, 1, MPI_INT, next, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    assert_int_equal(mine, previous);
}

static void an_exchange_can_be_answered_by_single_calls(void **state)
{
    (void)state;
    devmem_buffer *buffer = buffer_at((struct site){0, true}, 3 * MIB, seed_of(rank));
    if (rank == 0) {
        const devmem_mpi_message sends[] = {{buffer, 0, 0, MIB, 1, 1}, {buffer, 0, MIB, MIB, 1, 2}};
        const devmem_mpi_message receive = {buffer, 0, 2 * MIB, MIB, 1, 1};
        assert_ok(devmem_mpi_exchange(sends, 2, &receive, 1, WORLD));
    } else {
        assert_ok(devmem_mpi_receive(buffer, 0, MIB, MIB, 0, 2, WORLD));
        assert_ok(devmem_mpi_send(buffer, 0, 2 * MIB, MIB, 0, 1, WORLD));
        assert_ok(devmem_mpi_receive(buffer, 0, 0, MIB, 0, 1, WORLD));
    }
    assert_pattern(contents_at(buffer, 0), 0, 2 * MIB, seed_of(0));
    assert_pattern(contents_at(buffer, 0), 2 * MIB, 3 * MIB, seed_of(1));
    assert_ok(devmem_buffer_destroy(buffer));
}

static void *pass_repeatedly(void *argument)
{
    const devmem_mpi_message *message = argument;
    for (int round = 0; round < 10; round++) {
        assert_ok(devmem_mpi_exchange(message, rank == 0, message, rank == 1, WORLD));
    }
    return NULL;
}

static void threads_with_their_own_tags_do_not_mix(void **state)
{
    (void)state;
    int level = 0;
    MPI_Query_thread(&level);
    if (level != MPI_THREAD_MULTIPLE) {
        skip();
    }
    pthread_t threads[3];
    devmem_mpi_message messages[3];
    devmem_buffer *buffer = buffer_at((struct site){0, true}, 3 * MIB, seed_of(rank));
    for (int tag = 0; tag < 3; tag++) {
        messages[tag] = (devmem_mpi_message){buffer, 0, (size_t)tag * MIB, MIB, next, tag};
        require(pthread_create(&threads[tag], NULL, pass_repeatedly, &messages[tag]) == 0);
    }
    for (int tag = 0; tag < 3; tag++) {
        pthread_join(threads[tag], NULL);
    }
    assert_pattern(contents_at(buffer, 0), 0, 3 * MIB, seed_of(0));
    assert_ok(devmem_buffer_destroy(buffer));
}

int run_message_tests(void)
{
    const struct CMUnitTest messages[] = {
        cmocka_unit_test(bytes_pass_between_any_two_places),
        cmocka_unit_test(offsets_start_at_a_slice),
        cmocka_unit_test(pending_work_comes_first),
        cmocka_unit_test(tracked_buffers_stay_coherent),
        cmocka_unit_test(long_messages_go_through_pinned_chunks_on_streams),
        cmocka_unit_test(the_programs_own_messages_are_apart),
        cmocka_unit_test(an_exchange_can_be_answered_by_single_calls),
        cmocka_unit_test(threads_with_their_own_tags_do_not_mix),
    };
    return cmocka_run_group_tests(messages, NULL, NULL);
}

static void messages_pass_2_gib(void **state)
{
    (void)state;
    const size_t size = 2 * GIB + 3 * MIB + 8;
    for (int on_host = 0; on_host < 2; on_host++) {
        const int place = on_host ? HOST : 0;
        const size_t step = 5 * MIB + 1; /* so that the marks fall all over the chunks */
        devmem_buffer *buffer = NULL;
        assert_ok(devmem_buffer_create_on(place, size, 1, 0, &buffer));
        for (size_t at = (size - sizeof at) % step; at < size && rank == 0; at += step) {
            assert_ok(devmem_write(buffer, place, at, sizeof at, &at));
        }
        assert_ok(pass(buffer, place, 0, size));
        for (size_t at = (size - sizeof at) % step; at < size; at += step) {
            size_t mark = 0;
            assert_ok(devmem_read(buffer, place, at, sizeof mark, &mark));
            assert_int_equal(mark, at);
        }
        assert_ok(devmem_buffer_destroy(buffer));
    }
}

int run_large_tests(void)
{
    const struct CMUnitTest large[] = {cmocka_unit_test(messages_pass_2_gib)};
    return cmocka_run_group_tests(large, NULL, NULL);
}
