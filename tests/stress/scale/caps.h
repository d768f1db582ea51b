/*
 * Caps on this process, so that work that outgrows its size fails and does not swamp the machine.
 */
#ifndef SCALE_CAPS_H
#define SCALE_CAPS_H

#include "check.h"

#include <sys/resource.h>

/* All private writable memory, touched or not. A later call may raise it again. */
static inline void cap_memory(size_t bytes)
{
    struct rlimit limit;
    require(getrlimit(RLIMIT_DATA, &limit) == 0);
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    require(setrlimit(RLIMIT_DATA, &limit) == 0);
}

/* Processor time, which a busy machine does not use up. */
static inline void cap_seconds(rlim_t seconds)
{
    require(setrlimit(RLIMIT_CPU, &(struct rlimit){seconds, seconds}) == 0);
}

#endif
