#include "transfer/staging.h"

#include "base/error.h"
#include "base/host_memory.h"
#include "base/threads.h"
#include "devices/fast_path.h"
#include "devices/host_cpus.h"
#include "memory/pinned.h"

#include <string.h>

bool dm_staging_prepare(struct dm_staging *staging, const struct dm_device *device)
{
    for (int index = 0; index < DM_STAGING_CHUNKS; index++) {
        if (!staging->chunks[index]) {
            staging->chunks[index] = dm_pinned_allocate_with(device, DM_STAGING_CHUNK);
        }
        if (!staging->chunks[index]) {
            return false;
        }
    }
    return true;
}

void *dm_staging_any_chunk(struct dm_staging *staging, const struct dm_device *device)
{
    staging->chunks[0] = device->fast ? dm_pinned_allocate_with(device, DM_STAGING_CHUNK) : NULL;
    if (staging->chunks[0]) {
        return (void *)staging->chunks[0]->address;
    }
    staging->pageable = dm_malloc(DM_STAGING_CHUNK);
    return staging->pageable;
}

void dm_staging_release(struct dm_staging *staging, const struct dm_device *device)
{
    for (int index = 0; index < DM_STAGING_CHUNKS; index++) {
        if (device) {
            dm_marker_destroy(device, staging->markers[index]);
            staging->markers[index] = NULL;
        }
        if (staging->chunks[index]) {
            dm_pinned_free(staging->chunks[index]);
            staging->chunks[index] = NULL;
        }
    }
    dm_free(staging->pageable);
    staging->pageable = NULL;
}

/* The host fills or empties one chunk while the device works on the other. */
static devmem_status alternate(struct dm_stream stream, const struct dm_copy *copy,
                               struct dm_staging *staging)
{
    const bool uploads = copy->to.address.device != NULL;
    const size_t count = (copy->bytes + DM_STAGING_CHUNK - 1) / DM_STAGING_CHUNK;
    devmem_status status = DEVMEM_OK;
    for (size_t step = 0; step < count + DM_STAGING_CHUNKS && status == DEVMEM_OK; step++) {
        const struct dm_address chunk =
            dm_on_host((void *)staging->chunks[step % DM_STAGING_CHUNKS]->address);
        void **marker = &staging->markers[step % DM_STAGING_CHUNKS];
        if (step >= DM_STAGING_CHUNKS) {
            const size_t offset = (step - DM_STAGING_CHUNKS) * DM_STAGING_CHUNK;
            status = dm_marker_wait(stream.device, *marker);
            if (status == DEVMEM_OK && !uploads) {
                memcpy(copy->to.address.pointer + offset, chunk.pointer,
                       dm_min(DM_STAGING_CHUNK, copy->bytes - offset));
            }
        }
        if (status != DEVMEM_OK || step >= count) {
            continue;
        }
        const size_t offset = step * DM_STAGING_CHUNK;
        const struct dm_copy part =
            dm_copy_part(copy, offset, dm_min(DM_STAGING_CHUNK, copy->bytes - offset));
        if (uploads) {
            memcpy(chunk.pointer, part.from.address.pointer, part.bytes);
        }
        status = dm_stream_copy(stream.device, stream.handle, uploads ? part.to.address : chunk,
                                uploads ? chunk : part.from.address, part.bytes);
        if (status == DEVMEM_OK) {
            status = dm_marker_record(stream.device, marker, stream.handle, true);
        }
    }
    return status;
}

devmem_status dm_stage_on_this_thread(struct dm_stream stream, const struct dm_copy *copy,
                                      struct dm_staging *staging)
{
    dm_context_begin(stream.device);
    const devmem_status status = alternate(stream, copy, staging);
    if (status != DEVMEM_OK) { /* the device may still be using a chunk */
        const struct dm_error failure = dm_error_save();
        dm_stream_wait(stream.device, stream.handle);
        dm_error_restore(&failure);
    }
    dm_context_end(stream.device);
    return status;
}

/* One thread's part of a copy. All parts go onto the same stream, and so keep its order. */
struct share {
    struct dm_stream stream;
    struct dm_copy part;
    struct dm_staging staging;
    pthread_t thread;
    bool has_thread;
    bool is_done;
};

static void *stage_share(void *argument)
{
    struct share *share = argument;
    if (!dm_this_call.function) { /* a message, which nobody reads here, begins with that */
        dm_this_call.function = "staging";
    }
    share->is_done =
        dm_stage_on_this_thread(share->stream, &share->part, &share->staging) == DEVMEM_OK;
    return NULL;
}

/* The threads last for one copy, so a fork or an exit never finds any waiting. */
static void stage_shares(struct share *shares, size_t count, const cpu_set_t *cpus)
{
    int cancellation = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    for (size_t index = 1; index < count; index++) {
        struct share *share = &shares[index];
        share->has_thread = dm_thread_start(&share->thread, cpus, stage_share, share) == 0;
    }
    for (size_t index = 0; index < count; index++) {
        if (shares[index].has_thread) {
            pthread_join(shares[index].thread, NULL);
        } else {
            stage_share(&shares[index]);
        }
    }
    pthread_setcancelstate(cancellation, &cancellation);
}

bool dm_stage_on_threads(struct dm_stream stream, const struct dm_copy *copy)
{
    cpu_set_t cpus;
    const size_t wanted = dm_max(dm_min((size_t)dm_host_cpus(&cpus), DM_STAGING_THREADS), 1);
    struct share shares[DM_STAGING_THREADS] = {0};
    size_t count = 0;
    while (count < wanted && dm_staging_prepare(&shares[count].staging, stream.device)) {
        count++;
    }
    const size_t chunks = (copy->bytes + DM_STAGING_CHUNK - 1) / DM_STAGING_CHUNK;
    for (size_t index = 0; index < count; index++) {
        const size_t start = chunks * index / count * DM_STAGING_CHUNK;
        const size_t end = dm_min(chunks * (index + 1) / count * DM_STAGING_CHUNK, copy->bytes);
        shares[index].stream = stream;
        shares[index].part = dm_copy_part(copy, start, end - start);
    }
    stage_shares(shares, count, &cpus);

    bool is_done = count > 0;
    for (size_t index = 0; index < wanted; index++) {
        dm_staging_release(&shares[index].staging, stream.device);
        is_done &= index >= count || shares[index].is_done;
    }
    return is_done;
}
