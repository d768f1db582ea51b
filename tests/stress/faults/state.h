/* What the buffers under watch hold, at each place, and what the process has left over. */
#ifndef FAULTS_STATE_H
#define FAULTS_STATE_H

#include "child.h"
#include "places.h"

#include <devmem/access.h>

enum {
    WATCHED_MAX = 6,
    DEVICES = 2,
    EVERY_PLACE = -2
};

/* Digests. A tracked buffer has one, of its current bytes, wherever they are. */
struct state {
    uint64_t windows[WATCHED_MAX];
    uint64_t contents[WATCHED_MAX][1 + DEVICES];
};

/* The bytes that a call writes, if any. */
struct destination {
    devmem_buffer *buffer;
    int place;
};

/* From now on the state includes the buffer in this variable, while it is not NULL. */
void watch(devmem_buffer **variable);

struct state state_now(void);

/* Ends the run unless the two are the same, apart from `except`. */
void state_require(const struct state *expected, const struct state *actual,
                   struct destination except, const char *when);

/* These go through the OpenMP runtime, as a kernel would. They give false if it fails. */
bool load(void *copy, const void *address, int place, size_t bytes);
bool store(void *address, int place, const void *contents, size_t bytes);

/* Puts a pattern at an address, or in all the bytes that a buffer has at a place. */
void scribble_at(void *address, int place, size_t bytes, unsigned seed);
void scribble(devmem_buffer *buffer, int place, unsigned seed);

/* What is kept for the life of the process, and so is judged against a run with no fault. */
struct remains {
    long host_blocks;
    size_t free_memory[DEVICES];
};

/* Ends the run if anything else is left, once the pools are trimmed. */
struct remains require_no_leak(void);

#endif
