/*
 * The sizes of the program's heap blocks, known when the emulator is preloaded for checking. The
 * table takes no lock, and forgets a block when another takes its slot, which only loses a check.
 */
#include "base/parse.h"
#include "plugin/emulator/check.h"

#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>

enum {
    SLOT_BITS = 16,
    SLACK_BITS = 16, /* a slot is an address, then the usable bytes that were not asked for */
};

static _Atomic(uint64_t) slots[1 << SLOT_BITS];
static bool recording;

__attribute__((constructor)) static void start_recording(void)
{
    const char *text = getenv("DEVMEM_CHECK");
    if (text) {
        dm_parse_switch(text, &recording);
    }
}

static _Atomic(uint64_t) *slot_of(const void *address)
{
    return &slots[(uintptr_t)address * UINT64_C(0x9E3779B97F4A7C15) >> (64 - SLOT_BITS)];
}

size_t dm_host_allocation_size(const void *address)
{
    const uint64_t slot = *slot_of(address);
    return address && slot >> SLACK_BITS == (uintptr_t)address
               ? malloc_usable_size((void *)address) - (uint16_t)slot
               : 0;
}

/* A sanitizer has the heap to itself. */
#if !defined __SANITIZE_ADDRESS__ && !defined __SANITIZE_THREAD__

static void *record(void *address, size_t bytes)
{
    if (recording && address) {
        const size_t slack = malloc_usable_size(address) - bytes;
        *slot_of(address) = slack >> SLACK_BITS ? 0 : (uintptr_t)address << SLACK_BITS | slack;
    }
    return address;
}

static void forget(const void *address)
{
    if (recording && *slot_of(address) >> SLACK_BITS == (uintptr_t)address) {
        *slot_of(address) = 0;
    }
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
void *malloc(size_t bytes)
{
    return record(DM_NEXT(malloc)(bytes), bytes);
}

void *calloc(size_t count, size_t size)
{
#if !__GLIBC_PREREQ(2, 34)
    /* dlsym calls calloc there, and copes with its failure. */
    static _Thread_local volatile bool inside __attribute__((tls_model("initial-exec")));
    if (inside) {
        return NULL;
    }
    inside = true;
    void *address = DM_NEXT(calloc)(count, size);
    inside = false;
    return record(address, count * size);
#else
    return record(DM_NEXT(calloc)(count, size), count * size);
#endif
}

void *realloc(void *address, size_t bytes)
{
    forget(address);
    return record(DM_NEXT(realloc)(address, bytes), bytes);
}

/* dlsym frees its last error message, so this look-up must not wait for the first free. */
static void (*next_free)(void *);

__attribute__((constructor(101))) static void find_free(void)
{
    next_free = DM_NEXT(free);
}

void free(void *address)
{
    forget(address);
    if (next_free) { /* what is freed before that is kept */
        next_free(address);
    }
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

#endif
