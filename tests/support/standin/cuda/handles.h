/* Streams and events as callers name them. A handle is never used twice, so a stale one fails. */
#ifndef STANDIN_CUDA_HANDLES_H
#define STANDIN_CUDA_HANDLES_H

#include "work.h"

enum handle_kind {
    HANDLE_DESTROYED,
    HANDLE_STREAM,
    HANDLE_EVENT
};

/* A pointer to one lasts until the next handles_add(). */
struct handle {
    enum handle_kind kind;
    struct context *context;
    struct point point; /* An event's last record; or, with a count of 0, the stream itself. */
};

/* NULL if the host is full. */
void *handles_add(struct handle handle);

CUresult handles_find(const void *name, enum handle_kind kind, struct handle **handle);

/* Also takes NULL and CU_STREAM_LEGACY, for the current context's legacy stream. */
CUresult handles_find_stream(CUstream name, struct stream **stream);

void handles_destroy(struct handle *handle);
void handles_destroy_context(const struct context *context);

#endif
