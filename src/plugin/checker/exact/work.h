/* The table of pending work, which races.c and ordering.c share. */
#ifndef DM_CHECKER_EXACT_WORK_H
#define DM_CHECKER_EXACT_WORK_H

#include "base/compiler.h"
#include "plugin/checker/exact/races.h"

#include <pthread.h>

/* With more pieces than this, the oldest counts as waited for. */
enum {
    DM_MOST_PENDING = 256
};

struct dm_used_range {
    const unsigned char *start, *end;
    bool writes, is_atomic;
};

struct dm_dependence {
    const void *address;
    bool is_out;
};

struct dm_work {
    unsigned long serial; /* 0 while the entry is free */
    bool is_running;
    bool follows[DM_MOST_PENDING]; /* the entries that it comes after, directly or not */
    const void *site;              /* NULL for a host task */
    struct dm_used_range *ranges;
    size_t range_count, range_room;
    struct dm_used_range host_hull, device_hull; /* round its ranges, for a quick no */

    /* Of a task. Those with the same thread and parent are siblings. */
    pthread_t thread;
    unsigned long parent;
    int level;
    unsigned long barriers; /* that had been passed when it began */
    struct dm_dependence *dependences;
    size_t dependence_count;

    struct dm_queued_copy job; /* of a queue's; otherwise all zero */
};

extern struct dm_work dm_pending[DM_MOST_PENDING];
extern atomic_size_t dm_pending_count;
extern atomic_ulong dm_pending_changes;
extern DM_THREAD_LOCAL struct dm_work *dm_current_work;

/* It comes after the lock of the blocks. */
void dm_pending_lock(void);
void dm_pending_unlock(void);

/* These clear and set the states of the host's bytes that the work uses. They need that lock. */
void dm_work_unwatch(const struct dm_work *work);
void dm_work_watch(const struct dm_work *work);

#endif
