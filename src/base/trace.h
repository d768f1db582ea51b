/* Tracing, as the library sees it. */
#ifndef DM_BASE_TRACE_H
#define DM_BASE_TRACE_H

#include "base/trace_file.h"
#include "base/trace_sites.h"

static inline bool dm_tracing(void)
{
    return dm_trace_file_is_active();
}

/* The start of something that takes time, or 0 if there is no trace. */
static inline uint64_t dm_trace_begin(void)
{
    return dm_tracing() ? dm_trace_now() : 0;
}

/* A pool takes memory from its device, or gives it back. */
void dm_trace_slab(const char *name, int device, size_t bytes);

/* Has the emulator, if dlsym() finds it in `library`, write to the same trace. */
void dm_trace_share(void *library);

/*
 * Has `watch` called whenever a trace starts with no emulator loaded, and now if one has started.
 * It may be NULL. Call this once, as the library loads.
 */
void dm_trace_set_watcher(void (*watch)(void));

#endif
