/**
 * @file devmem/trace.h
 * Recording allocations, mappings and transfers in Chrome's trace format, for Perfetto and for
 * `devmem report`.
 *
 * Each event goes to the file as it happens, so a trace takes no memory, and the file is complete
 * JSON after a crash too. A forked child does not write to its parent's trace.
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
 * Starts a trace of all threads and devices, like `DEVMEM_TRACE`, replacing the file's contents.
 * `%p` in the path stands for the process id. It touches no device.
 *
 * @retval DEVMEM_ERR_ARGUMENT The path is NULL or empty, or names no regular file that can be
 *         written.
 * @retval DEVMEM_ERR_BUSY A trace is being written already, or another process is tracing to that
 *         file.
 */
DEVMEM_API devmem_status devmem_trace_start(const char *path);

/**
 * Ends the trace, if there is one; so does the end of the process. Queued copies are recorded as
 * they finish, so wait for them first.
 */
DEVMEM_API void devmem_trace_stop(void);

/** Whether events are recorded. A write that fails ends the trace, and logs an error. */
DEVMEM_API bool devmem_trace_is_active(void);

#ifdef __cplusplus
}
#endif

#endif
