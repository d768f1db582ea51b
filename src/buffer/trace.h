/* The trace's events on buffers. Call them only if dm_tracing(), with the buffer kept alive. */
#ifndef DM_BUFFER_TRACE_H
#define DM_BUFFER_TRACE_H

#include "base/trace.h"
#include "buffer/buffer.h"
#include "devices/transfer.h"

/* Where a copy reads or writes. The buffer may be NULL on the host. */
struct dm_spot {
    const struct dm_buffer *buffer;
    size_t offset;
};

struct dm_traced_copy {
    struct dm_address to, from; /* a fill has no `from` */
    struct dm_spot target, source;
    size_t bytes;
    size_t span;      /* of a rectangle, in the target */
    bool is_unsteady; /* later work may be changing the host's bytes, so they get no hash */
};

static inline struct dm_spot dm_spot_in(const struct dm_view *view, size_t offset)
{
    return (struct dm_spot){view->buffer, view->origin + offset};
}

DM_COLD void dm_trace_buffer(const char *name, const struct dm_buffer *buffer);
DM_COLD void dm_trace_map(const struct dm_mapping *mapping);
DM_COLD void dm_trace_unmap(const struct dm_mapping *mapping);

/* A copy that has just finished. `start` is from dm_trace_begin(). */
DM_COLD void dm_trace_copy(uint64_t start, const struct dm_traced_copy *copy);
DM_COLD void dm_trace_update(uint64_t start, const struct dm_mapping *mapping, enum dm_way way,
                             unsigned char *host, size_t bytes);

/* dm_move(), recorded if there is a trace. */
DM_INLINE devmem_status dm_move_traced(struct dm_address to, struct dm_spot target,
                                       struct dm_address from, struct dm_spot source, size_t bytes)
{
    const uint64_t start = dm_trace_begin();
    const devmem_status status = dm_move(to, from, bytes);
    if (start && status == DEVMEM_OK) {
        dm_trace_copy(start, &(struct dm_traced_copy){to, from, target, source, bytes, 0, false});
    }
    return status;
}

#endif
