/*
 * Work that the program has started and not yet waited for, and the accesses that race with it.
 *
 * Such work is a `nowait` construct, a job on a devmem queue, or a host task through which others
 * are ordered. Each piece knows the bytes that it uses and the pieces that it comes after. Whether
 * it has in fact finished plays no part, so a verdict does not depend on timing.
 */
#ifndef DM_CHECKER_EXACT_RACES_H
#define DM_CHECKER_EXACT_RACES_H

#include "devices/emulator_state.h"

#include <stdint.h>

/* ---- races.c ---- */

struct dm_use {
    enum {
        DM_BY_HOST_CODE,
        DM_BY_KERNEL,
        DM_BY_COPY,
        DM_BY_UNMAPPING,
        DM_BY_FREE,
    } by;
    const unsigned char *start; /* an address of the host's or of a device's */
    size_t bytes;
    bool writes;
    const void *site;
    bool is_atomic;
};

bool dm_races_are_possible(void);

/*
 * Reports a race with pending work, and gives true if there is one. The use becomes part of the
 * `nowait` construct that this thread is running, if any.
 */
bool dm_races_check(const struct dm_use *use);

/* The same for the host's own access. */
bool dm_races_check_host(const unsigned char *start, size_t bytes, bool writes, const void *code);

/* Device memory or a part of the stack has ended, and its addresses will be used again. */
void dm_races_forget(const unsigned char *start, size_t bytes);

/* ---- lost_depend.c ---- */

/* For a construct that came with no dependences. */
bool dm_has_lost_depend(const void *site);

/* ---- ordering.c ---- */

/* The piece of work that a thread is running. All zero is none. */
struct dm_strand {
    struct dm_work *work;
};

/*
 * `site` is that of a `nowait` construct, or NULL for a host task. It returns the strand to pass to
 * dm_races_end_task().
 */
struct dm_strand dm_races_begin_task(void **depend, const void *site);
void dm_races_end_task(struct dm_strand outer);
bool dm_races_is_in_task(void);

/* The waits. Some take a mark, which says when the construct that they end began. */
unsigned long dm_races_serial(void);
void dm_races_await_since(unsigned long serial);
void dm_races_await_dependences(void **depend);
void dm_races_await_children(void);
void dm_races_begin_group(void);
void dm_races_end_group(void);
unsigned long dm_races_enter_barrier(void);
void dm_races_leave_barrier(unsigned long mark);

extern const struct dm_queue_checks dm_queue_races;

#endif
