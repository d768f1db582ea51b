/*
 * The mapping checker. Each device allocation is a block of pages between two guards. Blocks are
 * closed at rest, so the first touch of one is a fault, which tells who reads or writes it.
 */
#ifndef DM_EMULATOR_CHECK_H
#define DM_EMULATOR_CHECK_H

#include "plugin/emulator/plugin.h"

#include <stdint.h>
#include <string.h>

enum {
    DM_PAGE = 4096,
    DM_GUARD = 16 * DM_PAGE,
    DM_CANARY = 0xA5, /* fills what a block leaves of its first and last page */
};

struct dm_text {
    char text[512];
};

struct dm_checked {
    unsigned char *pages, *pages_end; /* a guard lies before and after */
    unsigned char *start;
    size_t bytes, charged;
    int device;
    const void *site; /* the call that made it */
    char name[96];

    unsigned char *host;       /* of a mapping, or NULL */
    unsigned char *shadow;     /* the host's bytes as they were at their last copy */
    size_t known, known_end;   /* the part of `shadow` that is filled */
    unsigned reads_since_copy; /* in kernels */
    const void *unsaved;       /* the kernel whose results nothing has read yet */

    bool touched, read, written; /* by the running kernel */
    struct dm_checked *next_touched;
    bool filled[]; /* for each page: something has been put in it */
};

/* plugin.c. Set if libgomp passes them to kernels, in a program that requires no shared memory. */
extern bool dm_host_pointers_are_mistakes;

/* blocks.c. The lock guards every block, and is taken in the fault handler too. */
void dm_blocks_lock(void);
void dm_blocks_unlock(void);
struct dm_checked *dm_block_near(const void *address); /* in it or in its guards */
bool dm_block_protect(const struct dm_checked *block, size_t page, size_t end, int protection);
size_t dm_block_page(const struct dm_checked *block, const void *address);
bool dm_check_wants(size_t bytes, const void *caller);
void *dm_check_allocate(int device, size_t bytes, const void *caller);
size_t dm_check_free(void *address); /* the bytes asked for, or SIZE_MAX if it is no block */
void dm_check_leaks(int device);

/* Says that this thread's next allocations are for these host bytes. No bytes ends that. */
void dm_check_expect(void *host, size_t bytes, const char *name);
void dm_check_expect_alignment(size_t alignment);
bool dm_check_is_expecting(void);

/* copies.c */
void dm_check_copy(void *to, const void *from, size_t bytes);
void dm_check_fill(void *address, int value, size_t bytes);
void dm_check_staleness(struct dm_checked *block, const void *kernel);

static inline void dm_move(void *to, const void *from, size_t bytes)
{
    if (dm_checking) {
        dm_check_copy(to, from, bytes);
    } else {
        memmove(to, from, bytes);
    }
}

/* faults.c. Kernels run one at a time, between these two. */
void dm_check_kernel_begin(const void *kernel);
void dm_check_kernel_end(void);
bool dm_check_start(void);

/* Runs `work`, and gives false if it touched memory that is not there. */
bool dm_check_try(void (*work)(void *), void *argument);

/* findings.c. A kind is reported once for each place in the code. */
bool dm_finding_is_new(const char *kind, const void *place);
void dm_finding(bool error, const char *kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
struct dm_text dm_describe_block(const struct dm_checked *block);
struct dm_text dm_describe_code(const void *address);
const void *dm_call_site(void);

/* host_heap.c: the size of the malloc block that starts at `address`, or 0 if it is not known. */
size_t dm_host_allocation_size(const void *address);

#endif
