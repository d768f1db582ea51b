/* The emulated devices' memory. libgomp holds a device's lock round each of these calls. */
#include "base/watch.h"
#include "plugin/emulator/check.h"
#include "plugin/emulator/trace.h"

#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Stands just before each device address. */
struct header {
    void *allocation;
    size_t bytes;
};

static void set_used(int device, size_t bytes)
{
    atomic_store_explicit(&dm_state->used[device], bytes, memory_order_relaxed);
}

/* Aligned as a GPU aligns. ASan and Valgrind get the exact block, and remember its size. */
static void *allocate(size_t bytes)
{
    void *allocation = NULL;
    if (dm_is_watched) {
        return posix_memalign(&allocation, DM_EMULATOR_ALIGNMENT, bytes) == 0 ? allocation : NULL;
    }
    /* malloc's own alignment leaves room for the header. */
    allocation = malloc(bytes + DM_EMULATOR_ALIGNMENT);
    if (!allocation) {
        return NULL;
    }
    struct header *address = (void *)(((uintptr_t)allocation | (DM_EMULATOR_ALIGNMENT - 1)) + 1);
    address[-1] = (struct header){allocation, bytes};
    return address; /* NOLINT(clang-analyzer-unix.Malloc): the header keeps the allocation */
}

static struct header header_of(void *address)
{
    return dm_is_watched ? (struct header){address, malloc_usable_size(address)}
                         : ((struct header *)address)[-1];
}

void *GOMP_OFFLOAD_alloc(int device, size_t bytes)
{
    const size_t used = dm_state->used[device];
    const size_t capacity = dm_state->capacity;
    if (used > capacity || bytes > capacity - used || bytes > PTRDIFF_MAX / 2) {
        return NULL;
    }
    if (dm_checking && dm_check_wants(bytes, __builtin_return_address(0))) {
        void *checked = dm_check_allocate(device, bytes, __builtin_return_address(0));
        if (checked) {
            set_used(device, used + bytes);
            dm_emulator_trace_memory("allocate", device, checked, bytes);
        }
        return checked;
    }
    void *address = allocate(bytes);
    if (!address) {
        return NULL;
    }
    bytes = header_of(address).bytes;
    set_used(device, used + bytes);
    if (dm_state->poison) {
        memset(address, DM_EMULATOR_POISON, bytes);
    }
    dm_emulator_trace_memory("allocate", device, address, bytes);
    return address;
}

bool GOMP_OFFLOAD_free(int device, void *address)
{
    const size_t bytes = dm_checking ? dm_check_free(address) : SIZE_MAX;
    if (bytes != SIZE_MAX) {
        set_used(device, dm_state->used[device] - bytes);
        dm_emulator_trace_memory("free", device, address, bytes);
        return true;
    }
    const struct header header = header_of(address);
    set_used(device, dm_state->used[device] - header.bytes);
    dm_emulator_trace_memory("free", device, address, header.bytes);
    free(header.allocation);
    return true;
}

bool GOMP_OFFLOAD_dev2dev(int device, void *to, const void *from, size_t bytes)
{
    const uint64_t start = dm_emulator_trace_begin();
    dm_move(to, from, bytes);
    dm_emulator_trace_copy("copy", start, device, to, NULL, bytes);
    return true;
}

bool GOMP_OFFLOAD_memset(int device, void *address, int value, size_t bytes)
{
    const uint64_t start = dm_emulator_trace_begin();
    if (dm_checking) {
        dm_check_fill(address, value, bytes);
    } else {
        memset(address, value, bytes);
    }
    dm_emulator_trace_copy("fill", start, device, address, NULL, bytes);
    return true;
}
