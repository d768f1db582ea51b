/*
 * Whether staging on several threads is faster depends on the machine and on the cores that the
 * process has, so it is measured. The trials are pieces of real copies, and move no extra byte.
 */
#include "base/error.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/trace_file.h"
#include "devices/fast_path.h"
#include "devices/registry.h"
#include "transfer/staging.h"

enum {
    TRIALS_EACH = 3, /* the best one counts, as the first also pins the chunks */
    TRIAL_BYTES = DM_THREADED_STAGING_MIN
};

enum way {
    PLAIN,
    THREADS,
    WAYS
};

/* Threads that copy at once may each make the same trial, which does no harm. */
struct contest {
    atomic_uint trials;
    _Atomic(uint64_t) best_time[WAYS]; /* in nanoseconds; 0 if that way has not worked yet */
};

static struct contest contests[DM_DEVICES_MAX][DM_STAGING_RIVALS][2];
static enum dm_choice setting;

static void read_setting(void)
{
    setting = dm_setting_choice("DEVMEM_STAGING");
}

bool dm_staging_may_help(size_t bytes)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    return bytes >= DM_THREADED_STAGING_MIN && pthread_once(&once, read_setting) == 0 &&
           setting != DM_OFF;
}

static bool is_decided(const struct contest *contest)
{
    return setting != DM_AUTO || contest->trials >= WAYS * TRIALS_EACH;
}

/* The threads take cores from the program, so they must win clearly. */
static enum way winner(const struct contest *contest)
{
    const uint64_t threads = contest->best_time[THREADS];
    const bool is_faster = threads && threads + threads / 8 < contest->best_time[PLAIN];
    return setting == DM_ON || is_faster ? THREADS : PLAIN;
}

static double speed(uint64_t nanoseconds)
{
    return nanoseconds ? (double)TRIAL_BYTES / (double)nanoseconds : 0;
}

struct rivals {
    dm_plain_copy plain;
    void *context;
    size_t *staged;
};

/* Makes `*way` PLAIN if staging fails, as it can for want of pinned memory or of an event. */
static devmem_status copy_one_way(struct dm_stream stream, const struct dm_copy *copy,
                                  const struct rivals *rivals, enum way *way)
{
    if (*way == THREADS) {
        const struct dm_error earlier = dm_error_save();
        if (dm_stage_on_threads(stream, copy)) {
            *rivals->staged += copy->bytes;
            return DEVMEM_OK;
        }
        dm_error_restore(&earlier);
        *way = PLAIN;
    }
    return rivals->plain(stream, copy, rivals->context);
}

static devmem_status run_trial(struct dm_stream stream, const struct dm_copy *piece,
                               const struct rivals *rivals, struct contest *contest)
{
    enum way way = contest->trials % WAYS == 0 ? PLAIN : THREADS;
    const uint64_t start = dm_trace_now();
    devmem_status status = copy_one_way(stream, piece, rivals, &way);
    if (status == DEVMEM_OK) { /* the driver's own upload returns before it has ended */
        status = dm_stream_wait(stream.device, stream.handle);
    }
    if (status != DEVMEM_OK) {
        return status;
    }
    const uint64_t time = dm_trace_now() - start + 1;
    if (!contest->best_time[way] || time < contest->best_time[way]) {
        contest->best_time[way] = time;
    }
    if (++contest->trials == WAYS * TRIALS_EACH) {
        dm_log(DEVMEM_LOG_INFO,
               "device %d: pageable %s ran at %.1f GB/s staged on several threads, and at %.1f "
               "GB/s otherwise; large ones will%s be staged so",
               stream.device->id, piece->to.address.device ? "uploads" : "downloads",
               speed(contest->best_time[THREADS]), speed(contest->best_time[PLAIN]),
               winner(contest) == THREADS ? "" : " not");
    }
    return DEVMEM_OK;
}

devmem_status dm_copy_the_faster_way(struct dm_stream stream, const struct dm_copy *copy,
                                     enum dm_staging_rival rival, dm_plain_copy plain,
                                     void *context, size_t *staged)
{
    struct contest *contest = &contests[stream.device->id][rival][copy->to.address.device != NULL];
    const struct rivals rivals = {plain, context, staged};
    if (is_decided(contest) && winner(contest) == PLAIN) {
        return plain(stream, copy, context);
    }
    /* Earlier work on the stream may write the host bytes that an upload is about to read. */
    devmem_status status = dm_stream_wait(stream.device, stream.handle);
    size_t done = 0;
    for (; status == DEVMEM_OK && !is_decided(contest) && copy->bytes - done >= TRIAL_BYTES;
         done += TRIAL_BYTES) {
        const struct dm_copy piece = dm_copy_part(copy, done, TRIAL_BYTES);
        status = run_trial(stream, &piece, &rivals, contest);
    }
    if (status != DEVMEM_OK || done == copy->bytes) {
        return status;
    }
    const struct dm_copy rest = dm_copy_part(copy, done, copy->bytes - done);
    enum way way = rest.bytes >= DM_THREADED_STAGING_MIN ? winner(contest) : PLAIN;
    return copy_one_way(stream, &rest, &rivals, &way);
}
