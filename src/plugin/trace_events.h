/*
 * What the program's own directives and kernels do, as events of a trace. The emulator and the GPU
 * plugin both write these. A `start` comes from dm_trace_now(), and the event ends now.
 */
#ifndef DM_PLUGIN_TRACE_EVENTS_H
#define DM_PLUGIN_TRACE_EVENTS_H

#include "base/trace_file.h"

#include <stddef.h>

/* `name` is "allocate" or "free". */
void dm_trace_directive_memory(const char *name, int device, const void *address, size_t bytes);

/*
 * `name` is "upload" or "download"; or "copy" or "fill", and then `host` is NULL. `span` is 0, or
 * for a rectangle the distance from its first host byte to its last.
 */
void dm_trace_directive_copy(const char *name, uint64_t start, int device, const void *address,
                             const void *host, size_t bytes, size_t span);

void dm_trace_kernel(uint64_t start, int device, const void *kernel);

#endif
