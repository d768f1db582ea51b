/* Usage: mpiexec -n 2 mpi [large], or mpiexec -n ANY mpi ring */
#include "ranks.h"

#include <stdio.h>

int rank, ranks, next, previous;

devmem_status pass(devmem_buffer *buffer, int place, size_t offset, size_t bytes)
{
    return rank == 0 ? devmem_mpi_send(buffer, place, offset, bytes, 1, 0, WORLD)
                     : devmem_mpi_receive(buffer, place, offset, bytes, 0, 0, WORLD);
}

devmem_status make_round(devmem_mpi_plan *plan)
{
    const devmem_status status = devmem_mpi_plan_begin(plan);
    return status == DEVMEM_OK ? devmem_mpi_plan_finish(plan) : status;
}

void assert_still_works(void)
{
    const size_t size = 3 * MIB;
    devmem_buffer *buffer = buffer_at((struct site){0, true}, size, seed_of(rank));
    assert_ok(pass(buffer, 0, 0, size));
    assert_pattern(contents_at(buffer, 0), 0, size, seed_of(0));
    assert_ok(devmem_buffer_destroy(buffer));
}

static void refuses_without_mpi(const char *why)
{
    int device = 1;
    assert_refused(devmem_mpi_attach(WORLD), ARGUMENT, why);
    assert_refused(devmem_mpi_send(NULL, HOST, 0, 0, 0, 0, WORLD), ARGUMENT, why);
    assert_refused(devmem_mpi_pick_device(WORLD, &device), ARGUMENT, why);
    assert_int_equal(device, 0);
    devmem_mpi_plan *plan = NULL;
    assert_refused(devmem_mpi_plan_create(NULL, 0, NULL, 0, WORLD, &plan), ARGUMENT, why);
}

int main(int argc, char **argv)
{
    setenv("CMOCKA_TEST_ABORT", "1", 1); /* or the other ranks would wait for the one that failed */
    fixture_start();
    refuses_without_mpi("call MPI_Init first");
    int threads = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &threads);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    next = (rank + 1) % ranks;
    previous = (rank + ranks - 1) % ranks;
    assert_ok(devmem_mpi_attach(WORLD));

    const char *part = argc > 1 ? argv[1] : "";
    int failures = strcmp(part, "large") == 0
                       ? run_large_tests() + run_large_plan_tests()
                       : run_ring_tests() + run_plan_tests() + run_borrowing_tests();
    if (!*part) {
        failures += run_message_tests() + run_failure_tests() + run_plan_failure_tests();
    }

    /* MPI_Finalize ends the plans that are left, even in rounds that only some ranks began. */
    devmem_buffer *buffer = buffer_at((struct site){0, true}, KIB, 1);
    const devmem_mpi_rect send = range_of(buffer, 0, 0, KIB, next, 0);
    const devmem_mpi_rect receive = range_of(buffer, 0, 0, KIB, previous, 0);
    devmem_mpi_plan *plans[3];
    for (int index = 0; index < 3; index++) {
        assert_ok(devmem_mpi_plan_create(&send, 1, &receive, 1, WORLD, &plans[index]));
    }
    assert_ok(devmem_mpi_plan_begin(plans[rank % 2]));
    assert_ok(devmem_mpi_plan_begin(plans[2]));
    assert_ok(devmem_buffer_destroy(buffer));

    MPI_Finalize();
    assert_refused(devmem_mpi_plan_finish(plans[2]), HANDLE, "MPI_Finalize");
    refuses_without_mpi("MPI_Finalize has been called");
    /* The staging memory and the queues have gone with MPI. */
    devmem_pinned_stats pinned = {.struct_size = sizeof pinned};
    assert_ok(devmem_pinned_get_stats(&pinned));
    assert_int_equal(pinned.in_use + stats_of(0).in_use, 0);
    return failures != 0;
}
