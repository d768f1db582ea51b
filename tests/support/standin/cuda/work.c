#include "work.h"

#include <stdlib.h>
#include <string.h>

/* A program that only ever uploads never waits, so a legacy stream's backlog needs a bound. */
enum {
    MAX_LEGACY_ITEMS = 1024,
    MAX_LEGACY_STAGED_BYTES = 64 << 20
};

static struct stream *streams;
static struct stream *busy; /* Those with pending work. */
static uint64_t last_serial;

struct stream *work_add_stream(struct context *context, enum stream_kind kind)
{
    struct stream *stream = driver_allocate(sizeof *stream);
    *stream = (struct stream){.context = context, .kind = kind, .next = streams};
    streams = stream;
    return stream;
}

void work_copy_rows(struct rows to, struct rows from, struct shape shape)
{
    for (size_t row = 0; row < shape.height * shape.depth; row++) {
        memcpy(row_at(to, shape, row), row_at(from, shape, row), shape.width);
    }
}

static void fill(const struct work *work)
{
    memcpy(work->to.start, work->pattern, work->pattern_bytes);
    for (size_t filled = work->pattern_bytes; filled < work->to.extent; filled *= 2) {
        size_t left = work->to.extent - filled;
        memcpy(work->to.start + filled, work->to.start, left < filled ? left : filled);
    }
}

static bool reached(struct point point)
{
    return point.stream == NULL || point.stream->done >= point.count;
}

static struct point last_point(struct stream *stream)
{
    return (struct point){stream, stream->submitted};
}

/* After a lasting error, a GPU moves no more data. */
static void run_first(struct stream *stream)
{
    struct work *work = stream->first;
    if (work->kind == WORK_CALL) {
        stream->running = true;
        work->call(work->argument);
        free(work->argument);
        stream->running = false;
        driver_announce_change();
    } else if (work->kind == WORK_COPY && calls_lasting_error == CUDA_SUCCESS) {
        work_copy_rows(work->to, work->from, work->shape);
    } else if (work->kind == WORK_FILL && calls_lasting_error == CUDA_SUCCESS) {
        fill(work);
    }
    if (work->staged) {
        stream->staged_bytes -= work->from.extent;
        free(work->from.start);
    }
    stream->first = work->next;
    stream->done++;
    free(work);
    if (stream->first == NULL) {
        struct stream **link = &busy;
        while (*link != stream) {
            link = &(*link)->next_busy;
        }
        *link = stream->next_busy;
    }
}

/* Work only depends on work that was submitted before it, so there are no cycles. */
static void run_to(struct point point)
{
    while (!reached(point)) {
        struct stream *ready = point.stream;
        while (!reached(ready->first->after)) {
            ready = ready->first->after.stream;
        }
        if (ready->running) {
            driver_await_change();
        } else {
            run_first(ready);
        }
    }
}

static void append(struct stream *stream, struct work work)
{
    struct work *added = driver_allocate(sizeof *added);
    *added = work;
    added->serial = ++last_serial;
    if (stream->first == NULL) {
        stream->first = added;
        stream->next_busy = busy;
        busy = stream;
    } else {
        stream->last->next = added;
    }
    stream->last = added;
    stream->submitted++;
    stream->staged_bytes += work.staged ? work.from.extent : 0;
}

/* A context's legacy stream and its blocking streams take turns. */
static void add_implicit_waits(struct stream *stream)
{
    if (stream->kind == STREAM_NON_BLOCKING) {
        return;
    }
    enum stream_kind kind = stream->kind == STREAM_LEGACY ? STREAM_BLOCKING : STREAM_LEGACY;
    for (struct stream *other = busy; other != NULL; other = other->next_busy) {
        if (other->context == stream->context && other->kind == kind) {
            append(stream, (struct work){.after = last_point(other)});
        }
    }
}

struct point work_submit(struct stream *stream, struct work work)
{
    while (stream->kind == STREAM_LEGACY && (stream->submitted - stream->done > MAX_LEGACY_ITEMS ||
                                             stream->staged_bytes > MAX_LEGACY_STAGED_BYTES)) {
        run_to((struct point){stream, stream->done + 1});
    }
    add_implicit_waits(stream);
    append(stream, work);
    return last_point(stream);
}

struct point work_end(struct stream *stream)
{
    if (stream->kind == STREAM_LEGACY) {
        add_implicit_waits(stream);
    }
    return last_point(stream);
}

static bool is_held(struct point point)
{
    if (!driver_held() || reached(point)) {
        return false;
    }
    if (point.stream->kind != STREAM_LEGACY) {
        return true;
    }
    const struct work *work = point.stream->first;
    for (uint64_t i = point.stream->done; i < point.count; i++, work = work->next) {
        if (!reached(work->after) && work->after.stream->kind != STREAM_LEGACY) {
            return true;
        }
    }
    return false;
}

CUresult work_query(struct point point)
{
    if (is_held(point)) {
        return CUDA_ERROR_NOT_READY;
    }
    run_to(point);
    return calls_lasting_error;
}

CUresult work_wait(struct point point)
{
    while (is_held(point)) {
        driver_await_change();
    }
    run_to(point);
    return calls_lasting_error;
}

/* Runs what has been submitted so far in a context, or with NULL in any context of the GPU. */
static void run_all(const struct gpu *gpu, const struct context *context, bool obey_hold)
{
    driver_live.device_waits++;
    const uint64_t last = last_serial;
    struct stream *stream = busy;
    while (stream != NULL) {
        if (stream->context->gpu != gpu || (context != NULL && stream->context != context) ||
            stream->first->serial > last) {
            stream = stream->next_busy;
            continue;
        }
        if (obey_hold) {
            work_wait(last_point(stream));
        } else {
            run_to(last_point(stream));
        }
        stream = busy;
    }
}

void work_wait_context(const struct context *context)
{
    run_all(context->gpu, context, true);
}

void work_wait_gpu(const struct gpu *gpu)
{
    run_all(gpu, NULL, true);
}

void work_finish_context(const struct context *context)
{
    run_all(context->gpu, context, false);
}

static bool overlaps(struct rows rows, const void *start, size_t bytes)
{
    return (uintptr_t)rows.start < (uintptr_t)start + bytes &&
           (uintptr_t)start < (uintptr_t)rows.start + rows.extent;
}

/* The last use of the memory in some stream, or a reached point if no stream uses it. */
static struct point find_use(const void *start, size_t bytes)
{
    struct point use = {0};
    for (struct stream *stream = busy; stream != NULL && reached(use); stream = stream->next_busy) {
        uint64_t count = stream->done;
        for (const struct work *work = stream->first; work != NULL; work = work->next) {
            count++;
            if (overlaps(work->to, start, bytes) || overlaps(work->from, start, bytes)) {
                use = (struct point){stream, count};
            }
        }
    }
    return use;
}

void work_finish_memory(const void *start, size_t bytes)
{
    for (struct point use = find_use(start, bytes); !reached(use); use = find_use(start, bytes)) {
        run_to(use);
    }
}

bool work_uses_memory(const void *start, size_t bytes)
{
    return !reached(find_use(start, bytes));
}
