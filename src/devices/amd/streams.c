/*
 * Pinned memory and streams on an AMD GPU.
 *
 * HSA has asynchronous copies, but no streams. A copy can be told to wait until another's signal is
 * 0, but a failed copy makes its signal negative, and the next would then wait for ever. So a
 * stream here is a list, of which the runtime is given one copy at a time. Whichever thread waits
 * for the stream starts the next copy, or skips it after a failure. A queue's thread is always
 * waiting.
 */
#include "base/error.h"
#include "base/host_memory.h"
#include "base/intervals.h"
#include "devices/amd/amd.h"

#include <math.h>

/* ---- Pinned memory, which the GPUs know by another address than the host does ---- */

struct pin {
    struct dm_interval host;
    unsigned char *address_for_gpus;
};

static struct dm_lock pins_lock;
static struct dm_intervals pins;

bool dm_hsa_pin(const devmem_module_device *device, void *host, size_t bytes, bool read_only)
{
    (void)device, (void)read_only; /* the runtime refuses the pages that it cannot pin */
    struct pin *pin = dm_malloc(sizeof *pin);
    void *address = NULL;
    if (!pin ||
        dm_hsa.hsa_amd_memory_lock(host, bytes, NULL, 0, &address) != DM_HSA_STATUS_SUCCESS) {
        dm_free(pin);
        return false;
    }
    *pin = (struct pin){{.start = (uintptr_t)host, .end = (uintptr_t)host + bytes}, address};
    dm_lock(&pins_lock);
    dm_intervals_add(&pins, &pin->host);
    dm_unlock(&pins_lock);
    return true;
}

void dm_hsa_unpin(const devmem_module_device *device, void *host)
{
    (void)device;
    dm_lock(&pins_lock);
    struct dm_interval *pin = dm_intervals_at(&pins, (uintptr_t)host);
    dm_intervals_remove(&pins, pin);
    dm_unlock(&pins_lock);
    dm_hsa.hsa_amd_memory_unlock(host);
    dm_free(pin);
}

/* NULL for host memory that does not lie in one pin. */
static void *address_for_gpus(devmem_module_address address, size_t bytes)
{
    if (address.device) {
        return address.pointer;
    }
    const uintptr_t start = (uintptr_t)address.pointer;
    dm_lock(&pins_lock);
    const struct pin *pin = (const struct pin *)dm_intervals_at(&pins, start);
    void *found = pin && bytes <= pin->host.end - start
                      ? pin->address_for_gpus + (start - pin->host.start)
                      : NULL;
    dm_unlock(&pins_lock);
    return found;
}

/* ---- A stream's list ---- */

struct failure {
    int status; /* 0 if there is none */
    enum dm_way way;
    size_t bytes;
};

/* A copy, which the list owns; or, if it has no bytes, an event. */
struct step {
    struct step *next;
    void *to;
    const void *from;
    size_t bytes;
    enum dm_way way;
    /* The rest is an event's. */
    _Atomic(struct stream *) pending_on; /* NULL once the stream has reached it */
    struct failure failure;              /* the stream's at that moment */
    bool may_spin;
    bool clears_failure;
};

struct stream {
    dm_hsa_object agent, signal;
    struct dm_lock lock;       /* guards the rest */
    struct step *first, **end; /* the first, if there is one, is a copy that the runtime has */
    struct failure failure;
    bool has_waiter; /* a thread waits for the signal, so others wait for that thread */
    atomic_int copies_ended;
};

static void remove_first(struct stream *stream, int status)
{
    struct step *step = stream->first;
    stream->first = step->next;
    stream->end = step->next ? stream->end : &stream->first;
    if (status != DM_HSA_STATUS_SUCCESS) {
        stream->failure = (struct failure){status, step->way, step->bytes};
    }
    if (step->bytes > 0) {
        dm_free(step);
        return;
    }
    step->failure = stream->failure;
    if (step->clears_failure) {
        stream->failure = (struct failure){0};
    }
    step->pending_on = NULL;
}

/* Goes on until a copy has started or the list is empty. The GPU's agent reaches both ends. */
static void start_next(struct stream *stream)
{
    for (const struct step *step = NULL; (step = stream->first);) {
        int status = DM_HSA_STATUS_SUCCESS;
        if (step->bytes > 0 && !stream->failure.status) {
            dm_hsa.hsa_signal_store_screlease(stream->signal, 1);
            status =
                dm_hsa.hsa_amd_memory_async_copy(step->to, stream->agent, step->from, stream->agent,
                                                 step->bytes, 0, NULL, stream->signal);
            if (status == DM_HSA_STATUS_SUCCESS) {
                return;
            }
        }
        remove_first(stream, status);
    }
}

static void append(struct stream *stream, struct step *step)
{
    dm_lock(&stream->lock);
    step->next = NULL;
    *stream->end = step;
    stream->end = &step->next;
    if (stream->first == step) {
        start_next(stream);
    }
    dm_unlock(&stream->lock);
}

/* Gives the runtime's verdict on the copy that it has. A wait for a signal may end early. */
static int wait_for_signal(const struct stream *stream, bool may_spin)
{
    int64_t value = 1;
    while (value > 0) {
        value = dm_hsa.hsa_signal_wait_scacquire(
            stream->signal, DM_HSA_SIGNAL_CONDITION_LT, 1, UINT64_MAX,
            may_spin ? DM_HSA_WAIT_STATE_ACTIVE : DM_HSA_WAIT_STATE_BLOCKED);
    }
    return value == 0 ? DM_HSA_STATUS_SUCCESS : DM_HSA_STATUS_ERROR;
}

static void run_up_to(const struct step *event)
{
    for (struct stream *stream = NULL; (stream = event->pending_on);) {
        dm_lock(&stream->lock);
        const int copies_ended = stream->copies_ended;
        const bool is_waiter = event->pending_on && !stream->has_waiter;
        stream->has_waiter |= is_waiter;
        dm_unlock(&stream->lock);
        if (is_waiter) {
            const int status = wait_for_signal(stream, event->may_spin);
            dm_lock(&stream->lock);
            remove_first(stream, status);
            start_next(stream);
            stream->has_waiter = false;
            stream->copies_ended++;
            dm_wake_all(&stream->copies_ended);
            dm_unlock(&stream->lock);
        } else if (event->pending_on) {
            dm_sleep_while(&stream->copies_ended, copies_ended, INFINITY);
        }
    }
}

static struct failure drain(struct stream *stream)
{
    struct step event = {.pending_on = stream, .clears_failure = true};
    append(stream, &event);
    run_up_to(&event);
    return event.failure; /* NOLINT(clang-analyzer-core.StackAddressEscape): it has left the list */
}

static devmem_status report(const devmem_module_device *device, struct failure failure)
{
    return failure.status ? dm_hsa_fail_copy(device, failure.way, failure.bytes, failure.status)
                          : DEVMEM_OK;
}

/* ---- Streams and events ---- */

devmem_status dm_hsa_stream_create(const devmem_module_device *device, void **out)
{
    if (dm_hsa.missing) {
        return dm_fail(DEVMEM_ERR_UNSUPPORTED, "the HSA runtime has no %s", dm_hsa.missing);
    }
    struct stream *stream = dm_malloc(sizeof *stream);
    if (!stream) {
        return dm_fail_bookkeeping();
    }
    *stream = (struct stream){
        .agent = dm_hsa_agent(device), .lock.rank = DM_RANK_DRIVER, .end = &stream->first};
    const int status = dm_hsa.hsa_signal_create(0, 0, NULL, &stream->signal);
    if (status != DM_HSA_STATUS_SUCCESS) {
        dm_free(stream);
        return dm_fail(DEVMEM_ERR_DEVICE,
                       "the HSA runtime failed to create a signal for device %d (error %#x: %s)",
                       device->id, (unsigned)status, dm_hsa_error_text(status));
    }
    *out = stream;
    return DEVMEM_OK;
}

void dm_hsa_stream_destroy(const devmem_module_device *device, void *handle)
{
    (void)device;
    struct stream *stream = handle;
    drain(stream);
    dm_hsa.hsa_signal_destroy(stream->signal);
    dm_free(stream);
}

devmem_status dm_hsa_stream_copy(const devmem_module_device *device, void *handle,
                                 devmem_module_address to, devmem_module_address from, size_t bytes)
{
    (void)device;
    void *target = address_for_gpus(to, bytes);
    const void *source = address_for_gpus(from, bytes);
    if (!target || !source) {
        return DEVMEM_ERR_UNSUPPORTED;
    }
    struct step *step = dm_malloc(sizeof *step);
    if (!step) {
        return dm_fail_bookkeeping();
    }
    *step =
        (struct step){.to = target, .from = source, .bytes = bytes, .way = dm_hsa_way(to, from)};
    append(handle, step);
    return DEVMEM_OK;
}

devmem_status dm_hsa_stream_wait(const devmem_module_device *device, void *handle)
{
    return report(device, drain(handle));
}

devmem_status dm_hsa_event_record(const devmem_module_device *device, void **event, void *handle,
                                  bool may_spin)
{
    (void)device;
    struct step *step = *event ? *event : dm_calloc(sizeof *step);
    if (!step) {
        return dm_fail_bookkeeping();
    }
    *event = step;
    run_up_to(step); /* it can be in only one place */
    step->may_spin = may_spin;
    step->pending_on = handle;
    append(handle, step);
    return DEVMEM_OK;
}

devmem_status dm_hsa_event_wait(const devmem_module_device *device, void *event)
{
    const struct step *step = event;
    run_up_to(step);
    return report(device, step->failure);
}

void dm_hsa_event_destroy(const devmem_module_device *device, void *event)
{
    (void)device;
    run_up_to(event);
    dm_free(event);
}
