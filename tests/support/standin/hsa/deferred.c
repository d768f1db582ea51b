/* Locked host memory, signals, and the asynchronous copies that use both. */
#include "hsa/api.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

enum {
    HSA_SIGNAL_CONDITION_LT = 2
};

/* An agent's address for locked memory has this bit, so using it on the host faults. */
static const uintptr_t AGENT_BIT = (uintptr_t)1 << 55;

struct locked_range {
    LIST_ENTRY(locked_range) link;
    uintptr_t start;
    size_t bytes;
};

struct signal {
    LIST_ENTRY(signal) link;
    int64_t value;
    bool has_woken_early;
    /* The copy that it waits for, if `bytes` is not 0. */
    unsigned char *to;
    const unsigned char *from;
    size_t bytes;
};

static LIST_HEAD(, locked_range) locked_ranges;
static LIST_HEAD(, signal) signals;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static bool is_held;
static struct {
    int skip, count;
} faults[STANDIN_HSA_FAULTS];

void standin_hsa_inject(enum standin_hsa_fault fault, int skip, int count)
{
    pthread_mutex_lock(&lock);
    faults[fault].skip = skip;
    faults[fault].count = count;
    pthread_mutex_unlock(&lock);
}

static bool strikes(enum standin_hsa_fault fault)
{
    return faults[fault].count > 0 && faults[fault].skip-- <= 0 && faults[fault].count-- > 0;
}

void standin_hsa_hold_copies(bool hold)
{
    pthread_mutex_lock(&lock);
    is_held = hold;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

static bool overlap(uintptr_t a, size_t a_bytes, uintptr_t b, size_t b_bytes)
{
    return a < b + b_bytes && b < a + a_bytes;
}

bool is_being_copied(const void *start, size_t bytes)
{
    for (struct signal *signal = LIST_FIRST(&signals); signal; signal = LIST_NEXT(signal, link)) {
        if (signal->bytes > 0 &&
            (overlap((uintptr_t)start, bytes, (uintptr_t)signal->to, signal->bytes) ||
             overlap((uintptr_t)start, bytes, (uintptr_t)signal->from, signal->bytes))) {
            return true;
        }
    }
    return false;
}

/* ---- Locked memory ---- */

static struct locked_range *find_locked(uintptr_t start, size_t bytes)
{
    struct locked_range *range = LIST_FIRST(&locked_ranges);
    while (range && !overlap(start, bytes, range->start, range->bytes)) {
        range = LIST_NEXT(range, link);
    }
    return range;
}

STANDIN_EXPORT hsa_status_t hsa_amd_memory_lock(void *host, size_t bytes, hsa_agent_t *agents,
                                                int agent_count, void **out)
{
    pthread_mutex_lock(&lock);
    if (!host || bytes == 0 || !out || agents || agent_count != 0) {
        return unlock(refuse(__func__, "it needs a range and a pointer, and takes no agents"));
    }
    if (find_locked((uintptr_t)host, bytes)) {
        return unlock(refuse(__func__, "two locks of the same bytes need not be coherent"));
    }
    struct locked_range *range = strikes(STANDIN_HSA_REFUSE_LOCK) ? NULL : malloc(sizeof *range);
    if (!range) {
        return unlock(HSA_STATUS_ERROR_OUT_OF_RESOURCES);
    }
    *range = (struct locked_range){.start = (uintptr_t)host, .bytes = bytes};
    LIST_INSERT_HEAD(&locked_ranges, range, link);
    counters.locked_ranges++;
    *out = (void *)(range->start | AGENT_BIT);
    return unlock(HSA_STATUS_SUCCESS);
}

STANDIN_EXPORT hsa_status_t hsa_amd_memory_unlock(void *host)
{
    pthread_mutex_lock(&lock);
    struct locked_range *range = find_locked((uintptr_t)host, 1);
    if (!range || range->start != (uintptr_t)host || is_being_copied(host, range->bytes)) {
        return unlock(refuse(__func__, "no lock starts there, or a copy still uses it"));
    }
    LIST_REMOVE(range, link);
    free(range);
    counters.locked_ranges--;
    return unlock(HSA_STATUS_SUCCESS);
}

/* Where the bytes really are, or NULL if the agent cannot reach them. */
static unsigned char *resolve(const void *address, size_t bytes, hsa_agent_t agent)
{
    const uintptr_t start = (uintptr_t)address & ~AGENT_BIT;
    const struct locked_range *range = find_locked(start, bytes);
    const bool is_reachable =
        start == (uintptr_t)address
            ? !range && is_on_gpu(address, bytes, agent)
            : range && range->start <= start && start + bytes <= range->start + range->bytes;
    return is_reachable ? (unsigned char *)start : NULL;
}

/* ---- Signals and copies ---- */

static struct signal *find_signal(hsa_signal_t handle)
{
    struct signal *signal = LIST_FIRST(&signals);
    while (signal && (uintptr_t)signal != handle.handle) {
        signal = LIST_NEXT(signal, link);
    }
    return signal;
}

STANDIN_EXPORT hsa_status_t hsa_signal_create(int64_t value, uint32_t consumer_count,
                                              const hsa_agent_t *consumers, hsa_signal_t *out)
{
    (void)consumer_count, (void)consumers;
    pthread_mutex_lock(&lock);
    struct signal *signal = strikes(STANDIN_HSA_REFUSE_SIGNAL) ? NULL : calloc(1, sizeof *signal);
    if (!signal) {
        return unlock(HSA_STATUS_ERROR_OUT_OF_RESOURCES);
    }
    signal->value = value;
    LIST_INSERT_HEAD(&signals, signal, link);
    counters.signals++;
    out->handle = (uintptr_t)signal;
    return unlock(HSA_STATUS_SUCCESS);
}

STANDIN_EXPORT hsa_status_t hsa_signal_destroy(hsa_signal_t handle)
{
    pthread_mutex_lock(&lock);
    struct signal *signal = find_signal(handle);
    if (!signal || signal->bytes > 0) {
        return unlock(refuse(__func__, "there is no such signal, or a copy still uses it"));
    }
    LIST_REMOVE(signal, link);
    free(signal);
    counters.signals--;
    return unlock(HSA_STATUS_SUCCESS);
}

STANDIN_EXPORT void hsa_signal_store_screlease(hsa_signal_t handle, int64_t value)
{
    pthread_mutex_lock(&lock);
    struct signal *signal = find_signal(handle);
    if (!signal || signal->bytes > 0) {
        refuse(__func__, "there is no such signal, or a copy still uses it");
    } else {
        signal->value = value;
        pthread_cond_broadcast(&changed);
    }
    pthread_mutex_unlock(&lock);
}

STANDIN_EXPORT hsa_status_t hsa_amd_memory_async_copy(void *to, hsa_agent_t to_agent,
                                                      const void *from, hsa_agent_t from_agent,
                                                      size_t bytes, uint32_t awaited_count,
                                                      const hsa_signal_t *awaited,
                                                      hsa_signal_t completion)
{
    (void)awaited;
    pthread_mutex_lock(&lock);
    struct signal *signal = find_signal(completion);
    unsigned char *target = resolve(to, bytes, to_agent);
    const unsigned char *source = resolve(from, bytes, from_agent);
    if (!signal || signal->bytes > 0 || awaited_count > 0 || bytes == 0) {
        return unlock(refuse(__func__, "it needs bytes and a signal of its own, and awaits none"));
    }
    if (!target || !source || overlap((uintptr_t)target, bytes, (uintptr_t)source, bytes)) {
        return unlock(refuse(__func__, "a range is out of the agent's reach, or the two overlap"));
    }
    if (strikes(STANDIN_HSA_REFUSE_COPY)) {
        return unlock(HSA_STATUS_ERROR_OUT_OF_RESOURCES);
    }
    signal->to = target;
    signal->from = source;
    signal->bytes = bytes;
    signal->has_woken_early = false;
    counters.pending_copies++;
    return unlock(HSA_STATUS_SUCCESS);
}

static void make_copy(struct signal *signal)
{
    if (strikes(STANDIN_HSA_FAIL_COPY)) {
        signal->value = -1;
    } else {
        memcpy(signal->to, signal->from, signal->bytes);
        signal->to[0] ^= strikes(STANDIN_HSA_CORRUPT_COPY) ? 0xFF : 0;
        signal->value--;
        counters.async_copies++;
    }
    signal->bytes = 0;
    counters.pending_copies--;
    pthread_cond_broadcast(&changed);
}

/* HSA lets a wait end before its condition holds, and the first one for each copy does. */
STANDIN_EXPORT int64_t hsa_signal_wait_scacquire(hsa_signal_t handle, int condition, int64_t bound,
                                                 uint64_t timeout, int wait_state)
{
    (void)timeout, (void)wait_state;
    pthread_mutex_lock(&lock);
    struct signal *signal = find_signal(handle);
    if (!signal || condition != HSA_SIGNAL_CONDITION_LT) {
        unlock(refuse(__func__, "it needs a signal, and knows only the condition LT"));
        return -1;
    }
    while (signal->value >= bound && signal->has_woken_early) {
        if (signal->bytes > 0 && !is_held) {
            make_copy(signal);
        } else {
            pthread_cond_wait(&changed, &lock);
        }
    }
    signal->has_woken_early = true;
    const int64_t value = signal->value;
    pthread_mutex_unlock(&lock);
    return value;
}
