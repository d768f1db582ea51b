/* The emulated devices' memory. libgomp holds a device's lock round each of its calls. */
#include "base/intervals.h"
#include "base/output.h"
#include "base/watch.h"
#include "plugin/checker/checker.h"
#include "plugin/emulator/trace.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* It is just before its bytes, but under ASan or Valgrind, which must get a block of the exact
 * size. */
struct allocation {
    struct dm_interval range;
};

DM_MUTEX(lock)
static struct dm_intervals allocations;

/* Aligned as a GPU aligns. */
static void *allocate(size_t bytes)
{
    struct allocation *record =
        malloc(sizeof *record + (dm_is_watched ? 0 : bytes + DM_EMULATOR_ALIGNMENT));
    if (!record) {
        return NULL;
    }
    void *address = (void *)(((uintptr_t)(record + 1) | (DM_EMULATOR_ALIGNMENT - 1)) + 1);
    if (dm_is_watched && posix_memalign(&address, DM_EMULATOR_ALIGNMENT, bytes) != 0) {
        free(record);
        return NULL;
    }
    record->range.start = (uintptr_t)address;
    record->range.end = (uintptr_t)address + bytes;
    pthread_mutex_lock(&lock);
    dm_intervals_add(&allocations, &record->range);
    pthread_mutex_unlock(&lock);
    return address;
}

/* Gives its size, or 0 if no allocation starts there. */
static size_t release(void *address)
{
    pthread_mutex_lock(&lock);
    struct dm_interval *range = dm_intervals_first_from(&allocations, (uintptr_t)address);
    const size_t bytes =
        range && range->start == (uintptr_t)address ? range->end - range->start : 0;
    if (bytes > 0) {
        dm_intervals_remove(&allocations, range);
    }
    pthread_mutex_unlock(&lock);
    if (bytes > 0) {
        free(range);
        free(dm_is_watched ? address : NULL);
    }
    return bytes;
}

size_t dm_allocated_from(const void *address)
{
    if (dm_checking) {
        return dm_check_allocated_from(address);
    }
    pthread_mutex_lock(&lock);
    const struct dm_interval *range = dm_intervals_first_from(&allocations, (uintptr_t)address);
    const size_t bytes =
        range && range->start <= (uintptr_t)address ? range->end - (uintptr_t)address : 0;
    pthread_mutex_unlock(&lock);
    return bytes;
}

void *dm_allocate_unified(size_t bytes)
{
    return bytes > PTRDIFF_MAX / 2 ? NULL
           : dm_checking           ? dm_check_allocate_unified(bytes)
                                   : allocate(bytes);
}

void dm_free_unified(void *address)
{
    (dm_checking ? dm_check_free : release)(address);
}

static void set_used(int device, size_t bytes)
{
    atomic_store_explicit(&dm_state->used[device], bytes, memory_order_relaxed);
}

void *GOMP_OFFLOAD_alloc(int device, size_t bytes)
{
    void *lent = dm_state->take_loan ? dm_state->take_loan(bytes) : NULL;
    if (lent) {
        return dm_state->poison ? memset(lent, DM_EMULATOR_POISON, bytes) : lent;
    }
    const size_t used = dm_state->used[device];
    const size_t capacity = dm_state->capacity;
    if (bytes == 0 || used > capacity || bytes > capacity - used || bytes > PTRDIFF_MAX / 2) {
        return NULL;
    }
    void *address = dm_checking ? dm_check_allocate(device, bytes, __builtin_return_address(0))
                                : allocate(bytes);
    if (!address) {
        return NULL;
    }
    set_used(device, used + bytes);
    if (dm_state->poison && !dm_checking) {
        memset(address, DM_EMULATOR_POISON, bytes);
    }
    dm_emulator_trace_memory("allocate", device, address, bytes);
    return address;
}

bool GOMP_OFFLOAD_free(int device, void *address)
{
    if (dm_state->give_back_loan && dm_state->give_back_loan(address)) {
        return true;
    }
    const size_t bytes = dm_checking ? dm_check_free(address) : release(address);
    if (bytes == 0) {
        dm_print("devmem: error: %p cannot be freed: no allocation of device %d starts there\n",
                 address, device);
        return false;
    }
    const size_t used = dm_state->used[device];
    set_used(device, used > bytes ? used - bytes : 0);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it only records the address */
    dm_emulator_trace_memory("free", device, address, bytes);
    return true;
}
