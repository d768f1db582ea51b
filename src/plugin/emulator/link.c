/*
 * Copies between the host and a device, and the optional model of how long they take.
 *
 * libgomp holds the device's lock round each, which gives a device its one copy engine. A launch
 * needs that lock too, so as on a GPU with no fast path it waits for the copy in progress.
 */
#include "plugin/emulator/check.h"
#include "plugin/emulator/trace.h"

#include <errno.h>
#include <string.h>
#include <time.h>

enum {
    NANOSECONDS = 1000000000
};

/* The copy's own time counts towards the link's. */
static void copy_slowly(void *to, const void *from, size_t bytes, size_t bandwidth, size_t latency)
{
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    const double seconds = (double)((size_t)end.tv_nsec + latency) / NANOSECONDS +
                           (bandwidth ? (double)bytes / (double)bandwidth : 0);
    const time_t whole = (time_t)seconds;
    end.tv_sec += whole;
    end.tv_nsec = (long)((seconds - (double)whole) * NANOSECONDS);
    dm_move(to, from, bytes);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == EINTR) {
    }
}

static inline bool copy(void *to, const void *from, size_t bytes)
{
    const size_t bandwidth = atomic_load_explicit(&dm_state->link_bandwidth, memory_order_relaxed);
    const size_t latency = atomic_load_explicit(&dm_state->link_latency, memory_order_relaxed);
    if (bandwidth || latency) {
        copy_slowly(to, from, bytes, bandwidth, latency);
    } else {
        dm_move(to, from, bytes);
    }
    return true;
}

__attribute__((cold, noinline)) static bool copy_traced(int device, void *to, const void *from,
                                                        size_t bytes, bool uploads)
{
    const uint64_t start = dm_emulator_trace_begin();
    copy(to, from, bytes);
    dm_emulator_trace_copy(uploads ? "upload" : "download", start, device, uploads ? to : from,
                           uploads ? from : to, bytes);
    return true;
}

bool GOMP_OFFLOAD_host2dev(int device, void *to, const void *from, size_t bytes)
{
    if (dm_state->intercepts_upload && dm_state->intercepts_upload(from, bytes)) {
        return true;
    }
    return dm_trace_file_is_active() ? copy_traced(device, to, from, bytes, true)
                                     : copy(to, from, bytes);
}

bool GOMP_OFFLOAD_dev2host(int device, void *to, const void *from, size_t bytes)
{
    return dm_trace_file_is_active() ? copy_traced(device, to, from, bytes, false)
                                     : copy(to, from, bytes);
}
