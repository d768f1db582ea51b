/* The same sweep over libdevmem_mpi. Each run is a job of one rank, which sends to itself. */
#include "steps.h"

#include <devmem/mpi.h>

#include <pthread.h>

#define SMALL (8 * KIB)
#define LARGE (320 * KIB) /* two chunks */

static void attach(void)
{
    int provided = 0;
    injection_install("libdevmem_mpi.so.0");
    child_require(MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided) == MPI_SUCCESS);
    child_require(provided == MPI_THREAD_MULTIPLE);
    TRY(devmem_mpi_attach(MPI_COMM_WORLD));
}

static devmem_status exchange(devmem_buffer *to, int to_place, devmem_buffer *from, int from_place)
{
    const size_t bytes = devmem_buffer_size(to) / 16 * 15;
    const devmem_mpi_message send = {from, from_place, 0, bytes, 0, 1};
    const devmem_mpi_message receive = {to, to_place, 0, bytes, 0, 1};
    return PART(devmem_mpi_exchange(&send, 1, &receive, 1, MPI_COMM_WORLD));
}

static devmem_status sent;

static void *send_from_host(void *buffer)
{
    sent = PART(devmem_mpi_send(buffer, HOST, 0, SMALL, 0, 1, MPI_COMM_WORLD));
    return NULL;
}

/* The sender must hear of a refusal, and not wait for ever. */
static devmem_status send_and_receive(devmem_buffer *to, devmem_buffer *from)
{
    pthread_t sender;
    child_require(!pthread_create(&sender, NULL, send_from_host, from));
    const devmem_status status = PART(devmem_mpi_receive(to, 0, 0, SMALL, 0, 1, MPI_COMM_WORLD));
    child_require(!pthread_join(sender, NULL));
    if (status == DEVMEM_ERR_PEER && sent != DEVMEM_OK) {
        return devmem_set_error(sent, NULL);
    }
    child_require(sent == DEVMEM_OK || (sent == DEVMEM_ERR_PEER && status != DEVMEM_OK));
    return status;
}

static void small_messages(void)
{
    devmem_buffer *plain = NULL;
    devmem_buffer *other = NULL;
    devmem_buffer *tracked = NULL;
    int device = -1;
    attach();
    TRY(devmem_mpi_pick_device(MPI_COMM_WORLD, &device));
    make_patterned(&plain, SMALL, 0, 1);
    make_patterned(&other, SMALL, 0, 2);
    make_patterned(&tracked, SMALL, DEVMEM_TRACKED, 3);
    child_require(!devmem_enter(plain, device, DEVMEM_TO));
    WRITE(plain, 0, send_and_receive(plain, other));
    WRITE(tracked, 1, exchange(tracked, 1, plain, 0));
    WRITE(plain, HOST, exchange(plain, HOST, tracked, 0));
    DESTROY(plain);
    DESTROY(other);
    DESTROY(tracked);
    child_require(MPI_Finalize() == MPI_SUCCESS);
}

/* On the fast path this uses queues. Any fault can then come after some chunks have arrived. */
static void large_message(void)
{
    devmem_buffer *from = NULL;
    devmem_buffer *to = NULL;
    attach();
    make_patterned(&from, LARGE, 0, 1);
    make_patterned(&to, LARGE, 0, 2);
    child_require(!devmem_enter(from, 0, DEVMEM_TO) && !devmem_enter(to, 0, DEVMEM_TO));
    WRITE(to, 0, (step_accept(), exchange(to, 0, from, 0)));
    DESTROY(from);
    DESTROY(to);
    child_require(MPI_Finalize() == MPI_SUCCESS);
}

/* A failed begin needs no finish, and a failed finish can be repeated. */
static void planned_rounds(void)
{
    devmem_buffer *plain = NULL;
    devmem_buffer *tracked = NULL;
    devmem_mpi_plan *plan = NULL;
    bool is_done = false;
    attach();
    make_patterned(&plain, SMALL, 0, 1);
    make_patterned(&tracked, SMALL, DEVMEM_TRACKED, 2);
    child_require(!devmem_enter(plain, 0, DEVMEM_TO));
    const devmem_mpi_rect sends[] = {{plain, 0, 0, 1, {24}, {0}, 0, 1},
                                     {plain, 0, 100, 2, {256, 2}, {300}, 0, 2}};
    /* Each spans a sixteenth, since the sweep compares a tracked buffer in such pieces. */
    const devmem_mpi_rect receives[] = {{tracked, 1, 0, 2, {12, 2}, {500}, 0, 1},
                                        {tracked, 1, KIB, 1, {512}, {0}, 0, 2}};
    MAKE(plan, devmem_mpi_plan_create(sends, 2, receives, 2, MPI_COMM_WORLD, &plan));
    TRY(devmem_mpi_plan_begin(plan));
    TRY(devmem_mpi_plan_test(plan, &is_done));
    WRITE(tracked, 1, (step_accept(), devmem_mpi_plan_finish(plan)));
    TRY(devmem_mpi_plan_begin(plan));
    TRY(devmem_mpi_plan_destroy(plan));
    DESTROY(plain);
    DESTROY(tracked);
    child_require(MPI_Finalize() == MPI_SUCCESS);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"small_messages", small_messages, false},
                                                {"large_message", large_message, false},
                                                {"planned_rounds", planned_rounds, false}};
    return sweep(argc, argv, scenarios, COUNT_OF(scenarios), PUBLIC_FUNCTIONS);
}
