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

/* The destroyed plans that still wait for a peer's last parcel. */
static struct dm_plan *_Atomic lingering;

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

static struct dm_plan *empty(struct slot *slot)
{
    struct dm_plan *plan = slot->plan;
    slot->plan = NULL;
    slot->state = 0;
    return plan;
}

void dm_plan_remove(devmem_mpi_plan *handle)
{
    empty(slot_of(handle));
}

static void free_or_linger(struct dm_plan *plan)
{
    if (dm_plan_test(plan)) {
        dm_plan_free(plan);
        return;
    }
    struct dm_plan *first = lingering;
    do {
        plan->next_lingering = first;
    } while (!atomic_compare_exchange_weak(&lingering, &first, plan));
}

void dm_plan_sweep_lingering(void)
{
    struct dm_plan *next = atomic_exchange(&lingering, NULL);
    while (next) {
        struct dm_plan *plan = next;
        next = plan->next_lingering;
        free_or_linger(plan);
    }
}

static void destroy(struct slot *slot)
{
    dm_plan_say_farewell(slot->plan);
    dm_plan_strip(slot->plan);
    free_or_linger(empty(slot));
}

void dm_plan_destroy(devmem_mpi_plan *handle)
{
    destroy(slot_of(handle));
}

/* It never waits for one plan's round, since the peer may be waiting for another's farewell. */
void dm_plan_destroy_all(void)
{
    for (bool some_are_left = true; some_are_left;) {
        some_are_left = false;
        for (size_t index = 0; index < SLOTS && index < handles_made; index++) {
            if (slots[index].state && dm_plan_test(slots[index].plan)) {
                destroy(&slots[index]);
            }
            some_are_left |= slots[index].state != 0;
        }
    }
    while (lingering) {
        dm_plan_sweep_lingering();
    }
}
