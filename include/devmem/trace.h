/**
 * @file devmem/trace.h
 * Records allocations, mappings and transfers in Chrome's trace format, for Perfetto and for
 * `devmem report`.
 *
 * Each event is written to the file as it happens. A trace therefore takes no memory, and the file
 * is complete JSON even after a crash. A forked child does not write to its parent's trace.
 */
#ifndef DEVMEM_TRACE_H
#define DEVMEM_TRACE_H

#include <devmem.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The value of `devmem_trace_version` in the files that this version writes. */
#define DEVMEM_TRACE_VERSION 1

/**
 * Starts tracing all threads and devices to a file, as `DEVMEM_TRACE` does. The trace replaces the
 * file's contents. `%p` in the path stands for the process id. The call uses no device.
 *
 * @retval DEVMEM_ERR_ARGUMENT The path is NULL or empty, or does not name a regular file that can
 *         be written.
 * @retval DEVMEM_ERR_BUSY A trace is being written already, or another process is tracing to that
 *         file.
 */
DEVMEM_API devmem_status devmem_trace_start(const char *path);

/**
 * Stops the trace, if there is one. A trace also stops when the process ends. Queued copies are
 * recorded as they finish, so wait for them before this call.
 */
DEVMEM_API void devmem_trace_stop(void);

/**
 * Returns whether events are being recorded. If a write to the file fails, devmem stops the trace
 * and logs an error.
 */
DEVMEM_API bool devmem_trace_is_active(void);

#ifdef __cplusplus
}
#endif

#endif
