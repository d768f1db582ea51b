/* The procedures that devmem_mpi.f90 declares. */
#include "handle.h"
#include "outcome.h"
#include "places.h"

#include <devmem/mpi.h>

#include <stdint.h>
#include <stdlib.h>

/* The type devmem_mpi_message. It holds no handle, so it needs no clean-up. */
struct message {
    struct dm_section section;
    int place, rank, tag;
};
_Static_assert(sizeof(struct message) == 21 * sizeof(int64_t), "devmem_mpi.f90 has this size");

enum {
    LIST_ROOM = DEVMEM_MPI_MESSAGES_MAX + 1 /* The C call itself refuses a list of this length. */
};

/* A list of messages, with a handle for each. */
struct list {
    size_t count;
    struct dm_handle handles[LIST_ROOM];
};

struct lists {
    struct list sends, receives;
};

/* The type devmem_mpi_plan. A stale copy of one is safe, since the C calls check its handle. */
struct plan {
    devmem_mpi_plan *handle;
    struct lists *lists;
};

/* MPI may end the process if a handle is converted while it is not running. */
static MPI_Comm communicator(const MPI_Fint *comm)
{
    int has_begun = 0;
    int has_ended = 0;
    MPI_Initialized(&has_begun);
    MPI_Finalized(&has_ended);
    return has_begun && !has_ended ? MPI_Comm_f2c(*comm) : MPI_COMM_NULL;
}

struct message devmem_fortran_mpi_message(const CFI_cdesc_t *array, int rank, int tag,
                                          const int *place)
{
    return (struct message){dm_section_of(array), dm_place_or_default(place), rank, tag};
}

static devmem_status open_message(const struct message *message, bool allows_gaps,
                                  struct dm_handle *out)
{
    const struct dm_section *section = &message->section;
    const devmem_status status =
        allows_gaps ? dm_section_check(section)
                    : dm_section_check_contiguous(section, "use a devmem_mpi_plan for it");
    if (status != DEVMEM_OK) {
        return status;
    }
    if (section->is_reordered) {
        return dm_refuse(DEVMEM_ERR_ARGUMENT,
                         "the section runs backwards, but bytes travel in the order of their "
                         "addresses; give it positive strides");
    }
    return section->span > 0 && dm_handle_find_tracked(section, out)
               ? DEVMEM_OK
               : dm_handle_open(section, message->place, out);
}

/*
 * A message that is refused here goes on with no handle. The C call then refuses it too, and tells
 * the other ranks, which would otherwise wait. `outcome` keeps the real cause.
 */
static void open_list(const CFI_cdesc_t *messages, const char *kind, bool allows_gaps,
                      struct list *list, devmem_mpi_rect *rects, struct dm_outcome *outcome)
{
    const CFI_index_t count = messages && messages->base_addr ? messages->dim[0].extent : 0;
    for (list->count = 0; (CFI_index_t)list->count < count && list->count < LIST_ROOM;
         list->count++) {
        const struct message *message =
            (const void *)((char *)messages->base_addr +
                           (CFI_index_t)list->count * messages->dim[0].sm);
        struct dm_handle *handle = &list->handles[list->count];
        *handle = (struct dm_handle){0};
        const devmem_status status =
            message->rank == MPI_PROC_NULL ? DEVMEM_OK : open_message(message, allows_gaps, handle);
        if (status != DEVMEM_OK) {
            *handle = (struct dm_handle){0};
            dm_keep_first_failure(
                outcome, dm_refuse(status, "%s %zu: %s", kind, list->count + 1, dm_cause()));
        }
        devmem_mpi_rect *rect = &rects[list->count];
        *rect = (devmem_mpi_rect){.buffer = handle->buffer,
                                  .place = message->place,
                                  .offset = handle->offset,
                                  .dimensions = message->section.dimensions,
                                  .extent = {message->section.extent[0]},
                                  .rank = message->rank,
                                  .tag = message->tag};
        for (size_t index = 1; index < DEVMEM_RECT_MAX; index++) {
            rect->extent[index] = message->section.extent[index];
            rect->pitches[index - 1] = message->section.pitches[index - 1];
        }
    }
}

static void close_list(const struct list *list)
{
    for (size_t index = 0; index < list->count; index++) {
        dm_handle_close(&list->handles[index]);
    }
}

static void open_ranges(const CFI_cdesc_t *messages, const char *kind, struct list *list,
                        devmem_mpi_message *ranges, struct dm_outcome *outcome)
{
    devmem_mpi_rect rects[LIST_ROOM];
    open_list(messages, kind, false, list, rects, outcome);
    for (size_t index = 0; index < list->count; index++) {
        const devmem_mpi_rect *rect = &rects[index];
        ranges[index] = (devmem_mpi_message){rect->buffer,    rect->place, rect->offset,
                                             rect->extent[0], rect->rank,  rect->tag};
    }
}

void devmem_fortran_mpi_pick_device(const MPI_Fint *comm, int *device, int *stat,
                                    const CFI_cdesc_t *errmsg)
{
    dm_finish("devmem_mpi_pick_device", devmem_mpi_pick_device(communicator(comm), device), stat,
              errmsg);
}

void devmem_fortran_mpi_attach(const MPI_Fint *comm, int *stat, const CFI_cdesc_t *errmsg)
{
    dm_finish("devmem_mpi_attach", devmem_mpi_attach(communicator(comm)), stat, errmsg);
}

void devmem_fortran_mpi_exchange(const CFI_cdesc_t *sends, const CFI_cdesc_t *receives,
                                 const MPI_Fint *comm, int *stat, const CFI_cdesc_t *errmsg)
{
    struct dm_outcome outcome = {DEVMEM_OK};
    struct list send_list;
    struct list receive_list;
    devmem_mpi_message send_ranges[LIST_ROOM];
    devmem_mpi_message receive_ranges[LIST_ROOM];
    open_ranges(sends, "send", &send_list, send_ranges, &outcome);
    open_ranges(receives, "receive", &receive_list, receive_ranges, &outcome);
    dm_keep_first_failure(&outcome,
                          devmem_mpi_exchange(send_ranges, send_list.count, receive_ranges,
                                              receive_list.count, communicator(comm)));
    close_list(&send_list);
    close_list(&receive_list);
    dm_finish("devmem_mpi_exchange", dm_restore(&outcome), stat, errmsg);
}

static void free_lists(struct lists *lists)
{
    close_list(&lists->sends);
    close_list(&lists->receives);
    free(lists);
}

/* Takes part in the collective call with a list that it refuses, so that every rank fails. */
static void fail_on_every_rank(MPI_Comm comm)
{
    devmem_mpi_plan *unused = NULL;
    devmem_mpi_plan_create(NULL, 1, NULL, 0, comm, &unused);
}

static devmem_status create_plan(const CFI_cdesc_t *sends, const CFI_cdesc_t *receives,
                                 MPI_Comm comm, struct plan *plan)
{
    struct lists *lists = plan->handle ? NULL : malloc(sizeof *lists);
    if (!lists) {
        fail_on_every_rank(comm);
        return plan->handle
                   ? dm_refuse(DEVMEM_ERR_BUSY, "the plan exists already; call "
                                                "devmem_mpi_plan_destroy on it first")
                   : dm_refuse(DEVMEM_ERR_HOST_MEMORY, "the host has no memory for the plan");
    }
    struct dm_outcome outcome = {DEVMEM_OK};
    devmem_mpi_rect send_rects[LIST_ROOM];
    devmem_mpi_rect receive_rects[LIST_ROOM];
    open_list(sends, "send", true, &lists->sends, send_rects, &outcome);
    open_list(receives, "receive", true, &lists->receives, receive_rects, &outcome);
    dm_keep_first_failure(&outcome,
                          devmem_mpi_plan_create(send_rects, lists->sends.count, receive_rects,
                                                 lists->receives.count, comm, &plan->handle));
    if (outcome.status == DEVMEM_OK) {
        plan->lists = lists;
    } else {
        free_lists(lists);
    }
    return dm_restore(&outcome);
}

void devmem_fortran_mpi_plan_create(const CFI_cdesc_t *sends, const CFI_cdesc_t *receives,
                                    const MPI_Fint *comm, struct plan *plan, int *stat,
                                    const CFI_cdesc_t *errmsg)
{
    dm_finish("devmem_mpi_plan_create", create_plan(sends, receives, communicator(comm), plan),
              stat, errmsg);
}

static devmem_status refuse_missing_plan(void)
{
    return dm_refuse(DEVMEM_ERR_HANDLE,
                     "the plan does not exist; call devmem_mpi_plan_create first");
}

void devmem_fortran_mpi_plan_begin(const struct plan *plan, int *stat, const CFI_cdesc_t *errmsg)
{
    dm_finish("devmem_mpi_plan_begin",
              plan->handle ? devmem_mpi_plan_begin(plan->handle) : refuse_missing_plan(), stat,
              errmsg);
}

void devmem_fortran_mpi_plan_test(const struct plan *plan, bool *is_done, int *stat,
                                  const CFI_cdesc_t *errmsg)
{
    *is_done = false;
    dm_finish("devmem_mpi_plan_test",
              plan->handle ? devmem_mpi_plan_test(plan->handle, is_done) : refuse_missing_plan(),
              stat, errmsg);
}

void devmem_fortran_mpi_plan_finish(const struct plan *plan, int *stat, const CFI_cdesc_t *errmsg)
{
    dm_finish("devmem_mpi_plan_finish",
              plan->handle ? devmem_mpi_plan_finish(plan->handle) : refuse_missing_plan(), stat,
              errmsg);
}

void devmem_fortran_mpi_plan_destroy(struct plan *plan, int *stat, const CFI_cdesc_t *errmsg)
{
    const devmem_status status = devmem_mpi_plan_destroy(plan->handle);
    if (plan->handle && status == DEVMEM_OK) {
        free_lists(plan->lists);
        *plan = (struct plan){0};
    }
    dm_finish("devmem_mpi_plan_destroy", status, stat, errmsg);
}
