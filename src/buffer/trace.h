/* The trace's events on buffers. Call them with the buffer kept alive. */
#ifndef DM_BUFFER_TRACE_H
#define DM_BUFFER_TRACE_H

#include "base/trace.h"
#include "buffer/buffer.h"

/* Call these three only if dm_tracing(). */
void dm_trace_buffer(const char *name, const struct dm_buffer *buffer);
void dm_trace_map(const struct dm_mapping *mapping);
void dm_trace_unmap(const struct dm_mapping *mapping);

/*
 * A copy that has just finished, or a fill if `from` is NULL. `start` is from dm_trace_begin().
 * `span` is a rectangle's, and otherwise 0. The host's bytes get a hash if they are `steady`, as
 * they are not where later work may be changing them.
 */
void dm_trace_copy(uint64_t start, const struct dm_position *to, const struct dm_position *from,
                   size_t bytes, size_t span, bool steady);

#endif
