/*
 * The log. A line is delivered when the call frame ends. The GPU plugin has no frame, and holds
 * libgomp's lock, under which no callback may run: its lines go straight to standard error.
 */
#ifndef DM_BASE_LOG_H
#define DM_BASE_LOG_H

#include "base/call.h"

/* The most detailed level that is logged. It is above all until DEVMEM_LOG has been read. */
extern atomic_int dm_log_level;

void dm_log_write(devmem_log_level level, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

static inline bool dm_log_wants(devmem_log_level level)
{
    return (int)level <= atomic_load_explicit(&dm_log_level, memory_order_relaxed);
}

/* Evaluates its arguments only when the level is logged. */
#define dm_log(level, ...)                                                                         \
    do {                                                                                           \
        if (dm_log_wants(level)) {                                                                 \
            dm_log_write(level, __VA_ARGS__);                                                      \
        }                                                                                          \
    } while (0)

#endif
