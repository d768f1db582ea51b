/* What libdevmem shares with the emulator, the libgomp plugin in src/plugin/emulator. */
#ifndef DM_DEVICES_EMULATOR_STATE_H
#define DM_DEVICES_EMULATOR_STATE_H

#include "devices/download_override.h"

#include <devmem.h>

#include <stdatomic.h>

enum {
    DM_EMULATOR_INTERFACE = 7, /* raise it with any change to this file */
    DM_EMULATOR_ALIGNMENT = 256,
    DM_EMULATOR_POISON = 0xFF,
};

/* A copy that the program has put on a queue. Jobs, queues and buffers are only compared. */
struct dm_queued_copy {
    const void *job, *queue;
    const void *awaited; /* a job, of any queue, that it follows */
    const void *buffers[4];
    bool follows_buffers; /* it comes after all earlier work on them */
    const void *to, *from;
    size_t bytes;
};

/* What the checker's exact mode must hear, to tell which accesses race with a queue. */
struct dm_queue_checks {
    void (*submitted)(const struct dm_queued_copy *copy);
    /* The program knows that a job has finished, or all the work on a buffer. */
    void (*awaited)(const void *job_or_buffer);
};

struct dm_emulator_state {
    /* Written by libdevmem. */
    atomic_int requested;
    atomic_size_t capacity;
    atomic_bool poison;
    atomic_size_t link_bandwidth; /* bytes a second, or 0 for no limit */
    atomic_size_t link_latency;   /* nanoseconds */
    atomic_bool check;
    bool (*intercepts_upload)(const void *host, size_t bytes); /* then skip it */
    struct dm_download_override *(*download_override)(void);
    bool (*is_in_call)(void);
    void *(*take_loan)(size_t bytes); /* see memory/loans.h */
    bool (*give_back_loan)(void *address);
    /* Written by the emulator. */
    void (*note_objects)(void); /* finds the `declare target` variables of what is loaded */
    void *(*allocate_unified)(size_t bytes);
    void (*free_unified)(void *address);
    const struct dm_queue_checks *_Atomic queue_checks; /* NULL outside the exact mode */
    /* Tells the checker what this thread's next allocations are for. No bytes ends that. */
    void (*expect)(void *host, size_t bytes, const char *name);
    bool (*fill)(int device, void *address, int value, size_t bytes);
    atomic_int offered; /* the devices that libgomp took; 0 until it asks */
    atomic_size_t used[DEVMEM_EMULATE_MAX];
};

/* The emulator's entry point for libdevmem. False if `interface` is not its own. */
bool devmem_emulator_attach(int interface, struct dm_emulator_state *state);

#endif
