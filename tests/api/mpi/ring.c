/* Tests for any number of ranks. */
#include "ranks.h"

static void ranks_take_the_nodes_devices_in_turn(void **state)
{
    (void)state;
    int device = -1;
    assert_ok(devmem_mpi_pick_device(WORLD, &device));
    assert_int_equal(device, rank % devmem_device_count());
    assert_status(devmem_mpi_pick_device(WORLD, rank == 0 ? NULL : &device),
                  rank == 0 ? DEVMEM_ERR_ARGUMENT : DEVMEM_OK);
}

/* Each rank sends its parts 0 and 1 both ways round, and gets its neighbours' in parts 2 and 3. */
static void exchange_both_ways(MPI_Comm comm, size_t part)
{
    devmem_buffer *buffer = buffer_at((struct site){0, false}, 4 * part, seed_of(rank));
    const devmem_mpi_message sends[] = {{buffer, 0, 0, part, next, 0},
                                        {NULL, 99, SIZE_MAX, 1, MPI_PROC_NULL, 0},
                                        {buffer, 0, part, part, previous, 1}};
    const devmem_mpi_message receives[] = {{buffer, 0, 2 * part, part, previous, 0},
                                           {buffer, 0, 3 * part, part, next, 1}};
    assert_ok(devmem_mpi_exchange(sends, 3, receives, 2, comm));
    const unsigned char *bytes = contents_at(buffer, 0);
    assert_pattern(bytes, 0, 2 * part, seed_of(rank));
    assert_pattern(bytes + 2 * part, 0, part, seed_of(previous));
    assert_pattern(bytes + 2 * part, part, 2 * part, seed_of(next));
    assert_ok(devmem_buffer_destroy(buffer));
}

static void a_halo_goes_both_ways_at_once(void **state)
{
    (void)state;
    devmem_clear_error();
    exchange_both_ways(WORLD, 100);
    exchange_both_ways(WORLD, 4 * MIB + 3);
    assert_ok(devmem_mpi_exchange(NULL, 0, NULL, 0, WORLD));
    assert_ok(devmem_last_status());
}

static void the_longest_lists_work(void **state)
{
    (void)state;
    enum {
        MOST = DEVMEM_MPI_MESSAGES_MAX
    };
    devmem_buffer *from = buffer_at((struct site){0, true}, MOST * KIB, seed_of(rank));
    devmem_buffer *to = buffer_at((struct site){0, true}, MOST * KIB, 1);
    devmem_mpi_message sends[MOST];
    devmem_mpi_message receives[MOST];
    for (int tag = 0; tag < MOST; tag++) {
        sends[tag] = (devmem_mpi_message){from, 0, (size_t)tag * KIB, KIB, next, tag};
        receives[MOST - 1 - tag] =
            (devmem_mpi_message){to, 0, (size_t)tag * KIB, KIB, previous, tag};
    }
    assert_refused(devmem_mpi_exchange(sends, MOST + 1, NULL, 0, WORLD), ARGUMENT, "65 sends");
    assert_ok(devmem_mpi_exchange(sends, MOST, receives, MOST, WORLD));
    assert_pattern(contents_at(to, 0), 0, MOST * KIB, seed_of(previous));
    assert_ok(devmem_buffer_destroy(from));
    assert_ok(devmem_buffer_destroy(to));
}

static void each_communicator_is_attached_by_itself(void **state)
{
    (void)state;
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    assert_refused(devmem_mpi_exchange(NULL, 0, NULL, 0, copy), ARGUMENT, "devmem_mpi_attach");
    assert_ok(devmem_mpi_attach(copy));
    assert_ok(devmem_mpi_attach(copy));
    exchange_both_ways(copy, KIB);
    MPI_Comm_free(&copy);
    assert_refused(devmem_mpi_attach(copy), ARGUMENT, "the communicator is null");
    exchange_both_ways(WORLD, KIB);
}

int run_ring_tests(void)
{
    const struct CMUnitTest ring[] = {
        cmocka_unit_test(ranks_take_the_nodes_devices_in_turn),
        cmocka_unit_test(a_halo_goes_both_ways_at_once),
        cmocka_unit_test(the_longest_lists_work),
        cmocka_unit_test(each_communicator_is_attached_by_itself),
    };
    return cmocka_run_group_tests(ring, NULL, NULL);
}
