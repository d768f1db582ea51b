#include "handles.h"

#include <stdlib.h>

#define FIRST_HANDLE ((uintptr_t)0x00C0000000000000ULL)

static struct handle *table;
static size_t used;
static size_t room;

static uint64_t *live_count(const struct handle *handle)
{
    return handle->kind == HANDLE_STREAM ? &driver_live.streams : &driver_live.events;
}

void *handles_add(struct handle handle)
{
    if (used == room) {
        size_t wanted = 2 * room + 64;
        struct handle *resized = realloc(table, wanted * sizeof *table);
        if (resized == NULL) {
            return NULL;
        }
        table = resized;
        room = wanted;
    }
    table[used] = handle;
    ++*live_count(&handle);
    return (void *)(FIRST_HANDLE + used++);
}

CUresult handles_find(const void *name, enum handle_kind kind, struct handle **handle)
{
    size_t index = (uintptr_t)name - FIRST_HANDLE;
    if (index >= used || table[index].kind != kind) {
        return calls_refuse(CUDA_ERROR_INVALID_HANDLE,
                            kind == HANDLE_STREAM ? "not a live stream" : "not a live event");
    }
    *handle = &table[index];
    return CUDA_SUCCESS;
}

CUresult handles_find_stream(CUstream name, struct stream **stream)
{
    if (name == NULL || name == CU_STREAM_LEGACY) {
        struct context *context = NULL;
        TRY(context_current(&context));
        *stream = context->legacy;
    } else {
        struct handle *handle = NULL;
        TRY(handles_find(name, HANDLE_STREAM, &handle));
        *stream = handle->point.stream;
    }
    return CUDA_SUCCESS;
}

void handles_destroy(struct handle *handle)
{
    --*live_count(handle);
    *handle = (struct handle){.kind = HANDLE_DESTROYED};
}

void handles_destroy_context(const struct context *context)
{
    for (size_t i = 0; i < used; i++) {
        if (table[i].context == context) {
            handles_destroy(&table[i]);
        }
    }
}
