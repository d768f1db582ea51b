/*
 * The ranks compare their plans. Each tells every other the tags and sizes of their messages, so
 * that both find a mismatch, also where one of them does not name the other at all.
 */
#include "interop/mpi/plan_handles.h"

#include <inttypes.h>
#include <stdlib.h>

/* What one rank says of one message. */
struct term {
    uint64_t bytes;
    int32_t tag;
    int32_t sends;
};

/* The arguments of MPI_Alltoallv for one direction, in bytes, with an entry for each rank. */
struct portions {
    int *sizes;
    int *starts;
};

struct talk {
    struct dm_outcome *outcome;
    MPI_Comm comm;
    int ranks;
    struct term ours[2 * DEVMEM_MPI_MESSAGES_MAX], *theirs;
    struct portions told, heard;
};

static void check_memory(struct talk *talk, const void *memory)
{
    if (!memory) {
        dm_outcome_set(talk->outcome, DEVMEM_ERR_HOST_MEMORY, "the host has no memory left");
    }
}

/* Whether no rank has failed so far. */
static bool all_are_well(struct talk *talk)
{
    struct {
        int status, rank;
    } worst = {(int)talk->outcome->status, 0};
    MPI_Comm_rank(talk->comm, &worst.rank);
    if (DM_MPI(talk->outcome, MPI_Allreduce, MPI_IN_PLACE, &worst, 1, MPI_2INT, MPI_MAXLOC,
               talk->comm) &&
        worst.status != DEVMEM_OK) {
        dm_outcome_set(talk->outcome, DEVMEM_ERR_PEER,
                       "rank %d refused the plan with %s; its last error says why", worst.rank,
                       devmem_status_name((devmem_status)worst.status));
    }
    return talk->outcome->status == DEVMEM_OK;
}

static size_t list_terms(const struct dm_plan_way *way, int rank, struct term *out)
{
    struct dm_plan_message *messages[DEVMEM_MPI_MESSAGES_MAX];
    const size_t count = dm_plan_messages_with(way, rank, messages);
    for (size_t index = 0; index < count; index++) {
        const struct dm_mpi_rect *rect = &messages[index]->rect;
        out[index] = (struct term){rect->bytes, rect->given.tag, way->sends};
    }
    return count;
}

/* Gives the sum of the sizes. */
static size_t set_starts(struct portions portions, int ranks)
{
    int end = 0;
    for (int rank = 0; rank < ranks; rank++) {
        portions.starts[rank] = end;
        end += portions.sizes[rank];
    }
    return (size_t)end;
}

static bool swap_terms(struct talk *talk, const struct dm_plan *plan)
{
    size_t used = 0;
    for (int rank = 0; rank < talk->ranks; rank++) {
        const size_t before = used;
        used += list_terms(&plan->out, rank, talk->ours + used);
        used += list_terms(&plan->in, rank, talk->ours + used);
        talk->told.sizes[rank] = (int)((used - before) * sizeof(struct term));
    }
    set_starts(talk->told, talk->ranks);
    if (DM_MPI(talk->outcome, MPI_Alltoall, talk->told.sizes, 1, MPI_INT, talk->heard.sizes, 1,
               MPI_INT, talk->comm)) {
        talk->theirs = calloc(1, set_starts(talk->heard, talk->ranks) + sizeof(struct term));
        check_memory(talk, talk->theirs);
    }
    return all_are_well(talk) && talk->theirs &&
           DM_MPI(talk->outcome, MPI_Alltoallv, talk->ours, talk->told.sizes, talk->told.starts,
                  MPI_BYTE, talk->theirs, talk->heard.sizes, talk->heard.starts, MPI_BYTE,
                  talk->comm);
}

/* ---- Comparing them ---- */

struct terms {
    const struct term *first;
    size_t count;
};

static struct terms terms_of(const struct term *all, struct portions portions, int rank)
{
    return (struct terms){all + (size_t)portions.starts[rank] / sizeof *all,
                          (size_t)portions.sizes[rank] / sizeof *all};
}

static const struct term *counterpart_of(const struct term *term, struct terms others)
{
    for (size_t index = 0; index < others.count; index++) {
        if (others.first[index].tag == term->tag && others.first[index].sends != term->sends) {
            return &others.first[index];
        }
    }
    return NULL;
}

static void compare_with(struct talk *talk, int rank)
{
    const struct terms ours = terms_of(talk->ours, talk->told, rank);
    const struct terms theirs = terms_of(talk->theirs, talk->heard, rank);
    for (size_t index = 0; index < ours.count; index++) {
        const struct term *term = &ours.first[index];
        const struct term *other = counterpart_of(term, theirs);
        const char *way = term->sends ? "sending to" : "receiving from";
        if (!other) {
            dm_outcome_set(talk->outcome, DEVMEM_ERR_ARGUMENT,
                           "%s rank %d with tag %d: that rank has no such %s", way, rank, term->tag,
                           term->sends ? "receive" : "send");
        } else if (other->bytes != term->bytes) {
            dm_outcome_set(
                talk->outcome, DEVMEM_ERR_RANGE,
                "%s rank %d with tag %d: this rank has %" PRIu64 " bytes, but that one %s %" PRIu64,
                way, rank, term->tag, term->bytes, term->sends ? "expects" : "sends", other->bytes);
        }
    }
    for (size_t index = 0; index < theirs.count; index++) {
        const struct term *term = &theirs.first[index];
        if (!counterpart_of(term, ours)) {
            dm_outcome_set(talk->outcome, DEVMEM_ERR_ARGUMENT,
                           "rank %d %s a message with tag %d, but this rank has no such %s", rank,
                           term->sends ? "sends" : "expects", term->tag,
                           term->sends ? "receive" : "send");
        }
    }
}

void dm_plan_agree(struct dm_outcome *outcome, const struct dm_channel *channel,
                   struct dm_plan *plan)
{
    struct talk talk = {.outcome = outcome, .comm = channel->forward, .ranks = channel->size};
    const size_t ranks = (size_t)channel->size;
    int *numbers = calloc(4 * ranks, sizeof *numbers);
    check_memory(&talk, numbers);
    if (all_are_well(&talk) && numbers) {
        talk.told = (struct portions){numbers, numbers + ranks};
        talk.heard = (struct portions){numbers + 2 * ranks, numbers + 3 * ranks};
        if (swap_terms(&talk, plan)) {
            for (int rank = 0; rank < talk.ranks; rank++) {
                compare_with(&talk, rank);
            }
            /* The peers' earlier destroys are over, so this gives their communicators back. */
            dm_plan_sweep_lingering();
            if (!DM_MPI(outcome, MPI_Comm_dup, talk.comm, &plan->comm)) {
                plan->comm = MPI_COMM_NULL;
            }
            all_are_well(&talk);
        }
    }
    free(talk.theirs);
    free(numbers);
}
