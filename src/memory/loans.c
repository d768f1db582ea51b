#include "memory/loans.h"

#include "base/error.h"
#include "base/host_memory.h"
#include "base/trace.h"
#include "base/trace_sites.h"
#include "devices/counted.h"
#include "devices/emulation.h"

/* libgomp asks for this much more, so that it can align a mapping. */
enum {
    ALIGNMENT_ROOM = sizeof(void *) - 1
};

struct loan {
    struct dm_interval bytes;
    struct dm_pool *pool;
    struct dm_block *block;
};

static DM_THREAD_LOCAL struct loan *offered;

static struct dm_lock lock;
static struct dm_intervals loans;
static atomic_size_t loan_count;

devmem_status dm_offer_begin(struct dm_device *device, size_t bytes, struct dm_offer *out)
{
    *out = (struct dm_offer){0};
    devmem_status status = dm_pool_get(device, &out->pool);
    if (status != DEVMEM_OK) {
        return status;
    }
    if (!out->pool->enabled || !(device->has_plugin || device->id < dm_emulator.offered)) {
        status = dm_pool_admit(out->pool, bytes + ALIGNMENT_ROOM);
        out->admitted = status == DEVMEM_OK ? bytes + ALIGNMENT_ROOM : 0;
        return status;
    }
    struct loan *loan = dm_calloc(sizeof *loan);
    status = loan ? dm_pool_allocate(device, bytes + ALIGNMENT_ROOM, &loan->block)
                  : dm_fail_bookkeeping();
    if (status != DEVMEM_OK) {
        dm_free(loan);
        return status;
    }
    loan->pool = out->pool;
    loan->bytes.start = loan->block->address;
    loan->bytes.end = loan->block->address + bytes + ALIGNMENT_ROOM;
    offered = loan;
    return DEVMEM_OK;
}

/*
 * devmem is not told when the runtime frees memory that the runtime itself allocated, so that
 * memory does not stay in the pool's count.
 */
void dm_offer_end(const struct dm_offer *offer)
{
    if (offer->admitted) {
        dm_pool_admitted(offer->pool);
        dm_pool_discharge(offer->pool, offer->admitted);
    }
    if (offered) {
        dm_pool_free(offered->pool, offered->block);
        dm_free(offered);
        offered = NULL;
    }
}

/* These stand for the events that the plugins write for a directive's own allocation. */
static void trace(const char *name, const struct loan *loan)
{
    if (dm_tracing()) {
        dm_trace_file_write(
            &(struct dm_trace_event){.name = name,
                                     .device = loan->pool->device->id,
                                     .address = loan->bytes.start,
                                     .bytes = loan->bytes.end - loan->bytes.start - ALIGNMENT_ROOM,
                                     .site = dm_trace_caller(),
                                     .directive = true});
    }
}

void *dm_loan_take(size_t bytes)
{
    struct loan *loan = offered;
    if (!loan || bytes > loan->bytes.end - loan->bytes.start) {
        return NULL;
    }
    offered = NULL;
    dm_lock(&lock);
    dm_intervals_add(&loans, &loan->bytes);
    loan_count++;
    dm_unlock(&lock);
    trace("allocate", loan);
    return (void *)loan->bytes.start;
}

bool dm_loan_give_back(void *address)
{
    if (loan_count == 0) {
        return false;
    }
    dm_lock(&lock);
    struct loan *loan = (struct loan *)dm_intervals_first_from(&loans, (uintptr_t)address);
    loan = loan && loan->bytes.start == (uintptr_t)address ? loan : NULL;
    if (loan) {
        dm_intervals_remove(&loans, &loan->bytes);
        loan_count--;
    }
    dm_unlock(&lock);
    if (loan) {
        trace("free", loan);
        dm_pool_take_back(loan->pool, loan->block);
        dm_free(loan);
    }
    return loan != NULL;
}

static unsigned char *block_of(const unsigned char *address)
{
    dm_lock(&lock);
    const struct dm_interval *loan = dm_intervals_at(&loans, (uintptr_t)address);
    const uintptr_t start = loan ? loan->start : 0;
    dm_unlock(&lock);
    return (unsigned char *)start;
}

__attribute__((constructor(101))) static void hand_down_callbacks(void)
{
    dm_lent_block_of = block_of;
    dm_emulator.take_loan = dm_loan_take;
    dm_emulator.give_back_loan = dm_loan_give_back;
}
