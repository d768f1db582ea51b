/* Work on streams, which runs only when something waits for it. */
#ifndef STANDIN_CUDA_WORK_H
#define STANDIN_CUDA_WORK_H

#include "driver.h"

enum stream_kind {
    STREAM_LEGACY,
    STREAM_BLOCKING,
    STREAM_NON_BLOCKING
};

/* Never freed, since events and other streams' work may outlive its handle. */
struct stream {
    struct context *context;
    enum stream_kind kind;
    uint64_t submitted, done;
    size_t staged_bytes;
    bool running; /* Some thread is running its first item, without the lock. */
    struct work *first, *last;
    struct stream *next, *next_busy;
};

/* Reached when `stream` has done `count` items. With no stream, it is always reached. */
struct point {
    struct stream *stream;
    uint64_t count;
};

struct shape {
    size_t width, height, depth;
};

/* Rows of host or device memory, all within `extent` bytes. */
struct rows {
    unsigned char *start;
    size_t pitch, slice, extent;
};

enum work_kind {
    WORK_NOTHING,
    WORK_COPY,
    WORK_FILL,
    WORK_CALL
};

struct work {
    enum work_kind kind;
    struct point after;
    struct rows to, from;
    struct shape shape;
    bool staged; /* `from` is a snapshot, which the work owns. */
    unsigned char pattern[4];
    size_t pattern_bytes;
    void (*call)(void *argument); /* A kernel or a callback. It may drop the lock. */
    void *argument;               /* The work owns it. */
    uint64_t serial;              /* Rises with each submission, on any stream. */
    struct work *next;
};

/* Rows are numbered through the slices, so their addresses rise. */
static inline unsigned char *row_at(struct rows rows, struct shape shape, size_t row)
{
    return rows.start + row / shape.height * rows.slice + row % shape.height * rows.pitch;
}

void work_copy_rows(struct rows to, struct rows from, struct shape shape);

struct stream *work_add_stream(struct context *context, enum stream_kind kind);

/* Gives the point at which the work is done. */
struct point work_submit(struct stream *stream, struct work work);

/* The point that a wait for the whole stream has to reach. */
struct point work_end(struct stream *stream);

/*
 * These obey the hold. The first two give any lasting error, and the others count as waits for the
 * device. *
 */
CUresult work_query(struct point point);
CUresult work_wait(struct point point);
void work_wait_context(const struct context *context);
void work_wait_gpu(const struct gpu *gpu);

/* These ignore the hold. The first counts as a wait for the device. */
void work_finish_context(const struct context *context);
void work_finish_memory(const void *start, size_t bytes);

/* Whether pending work uses any of this memory. */
bool work_uses_memory(const void *start, size_t bytes);

#endif
