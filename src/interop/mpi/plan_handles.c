#include "interop/mpi/plan_handles.h"

#include <stdatomic.h>

enum {
    /* A plan has a communicator, and MPI libraries usually run out of those sooner. */
    SLOTS = 1 << 16,
    TAKEN = 1 /* added to a handle's number, which is even */
};

/* No address that a program has begins like this. */
static const uintptr_t mark = (uintptr_t)0xd7 << 56;

/* Its pages cost nothing until they are used. */
static struct slot {
    atomic_uintptr_t state; /* 0 if it is free, or else its handle, perhaps with TAKEN */
    struct dm_plan *plan;
} slots[SLOTS];

static atomic_uintptr_t handles_made;

static struct slot *slot_of(const devmem_mpi_plan *handle)
{
    return &slots[(uintptr_t)handle / 2 % SLOTS];
}

devmem_mpi_plan *dm_plan_add(struct dm_outcome *outcome, struct dm_plan *plan)
{
    const uintptr_t serial = handles_made++;
    for (uintptr_t index = 0; index < SLOTS; index++) {
        const uintptr_t handle = mark + 2 * (serial * SLOTS + index);
        uintptr_t is_free = 0;
        if (atomic_compare_exchange_strong(&slots[index].state, &is_free, handle + TAKEN)) {
            slots[index].plan = plan;
            return (devmem_mpi_plan *)handle;
        }
    }
    dm_outcome_set(outcome, DEVMEM_ERR_HOST_MEMORY, "there are %d plans already; destroy some",
                   SLOTS);
    return NULL;
}

struct dm_plan *dm_plan_take(struct dm_outcome *outcome, devmem_mpi_plan *handle)
{
    struct slot *slot = slot_of(handle);
    const uintptr_t number = (uintptr_t)handle;
    const bool is_possible = number >= mark && number % 2 == 0;
    uintptr_t state = number;
    if (is_possible && atomic_compare_exchange_strong(&slot->state, &state, number + TAKEN)) {
        return slot->plan;
    }
    if (state == number + TAKEN) {
        dm_outcome_set(outcome, DEVMEM_ERR_BUSY, "another thread is in a call on this plan");
    } else {
        dm_outcome_set(outcome, DEVMEM_ERR_HANDLE, "%s",
                       handle ? "it is not a plan, or its destroy or MPI_Finalize has ended it"
                              : "the plan is NULL");
    }
    return NULL;
}

void dm_plan_put_back(devmem_mpi_plan *handle)
{
    atomic_store_explicit(&slot_of(handle)->state, (uintptr_t)handle, memory_order_release);
}

static void empty(struct slot *slot)
{
    dm_plan_free(slot->plan);
    slot->plan = NULL;
    slot->state = 0;
}

void dm_plan_destroy(devmem_mpi_plan *handle)
{
    empty(slot_of(handle));
}

void dm_plan_destroy_all(void)
{
    for (size_t index = 0; index < SLOTS && index < handles_made; index++) {
        if (slots[index].state) {
            empty(&slots[index]);
        }
    }
}
