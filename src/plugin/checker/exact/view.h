/*
 * What the code in program/, which is linked into a checked program, sees of the emulator.
 *
 * The compiler calls that code before each access. It looks at a state for each byte, and calls the
 * emulator only if something may be wrong. A change to this file needs a new name for the view.
 */
#ifndef DM_CHECKER_EXACT_VIEW_H
#define DM_CHECKER_EXACT_VIEW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DM_EXACT_VIEW devmem_exact_view_1
#define DM_EXACT_VIEW_NAME "devmem_exact_view_1"

/* The state of a byte on a device. */
enum {
    DM_BYTE_MAPPED = 1,
    DM_BYTE_FILLED = 2, /* by a copy or a kernel */
    DM_BYTE_NEWER = 4,  /* a kernel has written it since it was last copied */
    /* These are about the running kernel. */
    DM_BYTE_SEEN = 8,  /* it has one of the next two */
    DM_BYTE_READ = 16, /* before any write */
    DM_BYTE_WRITTEN = 32,
    DM_BYTE_ATOMIC = 64, /* an atomic operation has used it */
};

/* The state of a byte of the host's. Most have none. */
enum {
    DM_HOST_STALE = 1,   /* a device has, or had, a newer value */
    DM_HOST_GARBAGE = 2, /* it was downloaded from a byte that nothing had filled */
    DM_HOST_NEWER = 4,   /* the host wrote it while it was stale */
    /* Work that has not been waited for writes it, or uses it in any way. */
    DM_HOST_BEING_WRITTEN = 8,
    DM_HOST_BEING_USED = 16,
};

enum {
    DM_LEAF_BITS = 30, /* one leaf has the states of so many bytes of the host's */
    DM_LEAVES = 1 << 17,
    DM_VIEW_PAGE_BITS = 12,
};

struct dm_exact_view {
    uintptr_t device_start;
    size_t device_size; /* 0 unless the program is being checked */
    unsigned char *device_states;
    unsigned char *touched_pages;
    /* The program's variables. There are none but in the kernels' process. */
    uintptr_t statics_start;
    size_t statics_size;
    /* Does all that an access needs. `code` is the return address of the compiler's call. */
    void (*check)(const void *address, size_t bytes, bool writes, const void *code);
    /* A function begins, so the stack below its frame has no more of its old contents. */
    void (*enter_function)(const void *frame);
    unsigned char *host_leaves[DM_LEAVES];
};

#endif
