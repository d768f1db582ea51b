/*
 * Copies and fills, and the optional model of how long a copy to or from the host takes.
 *
 * libgomp holds the device's lock round each, which gives a device its one copy engine. A launch
 * needs that lock too, so as on a GPU with no fast path it waits for the copy in progress.
 */
#include "base/output.h"
#include "base/watch.h"
#include "plugin/checker/checker.h"
#include "plugin/emulator/trace.h"
#include "plugin/emulator/variables.h"

#include <errno.h>
#include <string.h>
#include <time.h>

enum {
    NANOSECONDS = 1000000000
};

/* Where the device keeps a variable that libgomp names by its host address. */
static unsigned char *locate(int device, const unsigned char *address, size_t *room)
{
    const struct dm_variable *variable = dm_variable_in(address, 1);
    if (!variable || !variable->copies[device]) {
        return NULL;
    }
    *room = (size_t)(variable->host + variable->bytes - address);
    return variable->copies[device] + (address - variable->host);
}

/*
 * Makes `*address` the device's own, and refuses a range that the real plugin would. libdevmem can
 * be told that any memory is an emulated device's, so its copies need not begin in an allocation.
 * Nor do the blocks of its pools under ASan or Valgrind, which check the copy themselves.
 */
static bool resolve(int device, const unsigned char **address, size_t bytes)
{
    size_t room = 0;
    const unsigned char *in_variable = locate(device, *address, &room);
    *address = in_variable ? in_variable : *address;
    if (dm_checking) {
        return true;
    }
    room = in_variable ? room : dm_allocated_from(*address);
    const bool may_be_pooled = dm_is_watched && dm_state->is_in_call;
    if (bytes <= room || (room == 0 && (may_be_pooled || dm_is_in_library()))) {
        return true;
    }
    if (room == 0) {
        dm_print("devmem: error: a copy of %zu bytes is refused: %p is not device memory\n", bytes,
                 (const void *)*address);
    } else {
        dm_print("devmem: error: a copy of %zu bytes is refused: the device memory at %p ends "
                 "after %zu\n",
                 bytes, (const void *)*address, room);
    }
    return false;
}

static bool move(struct dm_device_copy copy)
{
    const bool has_variable =
        dm_variable_in(copy.to, copy.bytes) || (copy.from && dm_variable_in(copy.from, copy.bytes));
    if ((copy.to_device && !resolve(copy.device, (const unsigned char **)&copy.to, copy.bytes)) ||
        (copy.from_device && !resolve(copy.device, &copy.from, copy.bytes))) {
        return false;
    }
    if (has_variable) {
        dm_variables_lock();
    }
    bool is_done = true;
    if (dm_checking) {
        is_done = dm_check_copy(&copy);
    } else if (copy.from) {
        memmove(copy.to, copy.from, copy.bytes);
    } else {
        memset(copy.to, copy.value, copy.bytes);
    }
    if (has_variable) {
        dm_variables_unlock();
    }
    return is_done;
}

/* The copy's own time counts towards the link's. */
static bool move_slowly(struct dm_device_copy copy, size_t bandwidth, size_t latency)
{
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    const double seconds = (double)((size_t)end.tv_nsec + latency) / NANOSECONDS +
                           (bandwidth ? (double)copy.bytes / (double)bandwidth : 0);
    const time_t whole = (time_t)seconds;
    end.tv_sec += whole;
    end.tv_nsec = (long)((seconds - (double)whole) * NANOSECONDS);
    const bool is_done = move(copy);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == EINTR) {
    }
    return is_done;
}

static inline bool cross_link(int device, void *to, const void *from, size_t bytes, bool uploads)
{
    if ((!to || !from) && dm_checking) {
        dm_check_null_copy(bytes, !to);
        return false;
    }
    if (!to || !from) {
        dm_print("devmem: error: a copy of %zu bytes %s NULL is refused\n", bytes,
                 to ? "from" : "to");
        return false;
    }
    const struct dm_device_copy copy = {device, to, from, bytes, uploads, !uploads, 0};
    const size_t bandwidth = atomic_load_explicit(&dm_state->link_bandwidth, memory_order_relaxed);
    const size_t latency = atomic_load_explicit(&dm_state->link_latency, memory_order_relaxed);
    const uint64_t start = dm_trace_file_is_active() ? dm_emulator_trace_begin() : 0;
    const bool is_done = bandwidth || latency ? move_slowly(copy, bandwidth, latency) : move(copy);
    if (start && is_done) {
        dm_emulator_trace_copy(uploads ? "upload" : "download", start, device, uploads ? to : from,
                               uploads ? from : to, bytes);
    }
    return is_done;
}

bool GOMP_OFFLOAD_host2dev(int device, void *to, const void *from, size_t bytes)
{
    return bytes == 0 ||
           (dm_state->intercepts_upload && dm_state->intercepts_upload(from, bytes)) ||
           cross_link(device, to, from, bytes, true);
}

static bool download(void *device, void *to, const void *from, size_t bytes)
{
    return bytes == 0 || cross_link(*(int *)device, to, from, bytes, false);
}

bool GOMP_OFFLOAD_dev2host(int device, void *to, const void *from, size_t bytes)
{
    struct dm_download_override *override =
        dm_state->download_override ? dm_state->download_override() : NULL;
    return override ? override->run(override, download, &device)
                    : download(&device, to, from, bytes);
}

static bool move_within(const char *name, struct dm_device_copy copy)
{
    const uint64_t start = dm_emulator_trace_begin();
    const bool is_done = copy.bytes == 0 || move(copy);
    if (is_done) {
        dm_emulator_trace_copy(name, start, copy.device, copy.to, NULL, copy.bytes);
    }
    return is_done;
}

bool GOMP_OFFLOAD_dev2dev(int device, void *to, const void *from, size_t bytes)
{
    return move_within("copy", (struct dm_device_copy){device, to, from, bytes, true, true, 0});
}

bool GOMP_OFFLOAD_memset(int device, void *address, int value, size_t bytes)
{
    return move_within("fill",
                       (struct dm_device_copy){device, address, NULL, bytes, true, false, value});
}
