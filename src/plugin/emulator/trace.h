/* The emulator's events in a trace: kernels, and what the program's own directives do. */
#ifndef DM_EMULATOR_TRACE_H
#define DM_EMULATOR_TRACE_H

#include "base/trace_file.h"

#include <stddef.h>

/*
 * The start of something that takes time, or 0 if there is no trace. By the first call, which an
 * allocation makes too, DEVMEM_TRACE is read; after it dm_trace_file_is_active() is enough.
 */
uint64_t dm_emulator_trace_begin(void);

/* `name` is "allocate" or "free". */
void dm_emulator_trace_memory(const char *name, int device, const void *address, size_t bytes);

/* `name` is "upload" or "download"; or "copy" or "fill", and then `host` is NULL. */
void dm_emulator_trace_copy(const char *name, uint64_t start, int device, const void *address,
                            const void *host, size_t bytes);

void dm_emulator_trace_kernel(uint64_t start, int device, const void *kernel);

#endif
