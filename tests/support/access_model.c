#include "access_model.h"

#include "random.h"

#include <devmem/access.h>
#include <devmem/pool.h>
#include <devmem/queue.h>

#include <omp.h>
#include <string.h>

enum {
    BUFFERS = 4,
    SIZE = 512,
    OPEN_MAX = 3,
    PLACES = 3 /* the host, then the devices */
};

struct span {
    size_t buffer, start, end;
    int place;
};

static struct {
    uint64_t random;
    int places;
    bool aliased;
    devmem_buffer *buffers[BUFFERS];
    devmem_queue *queue;
    unsigned char bytes[BUFFERS][SIZE];
    unsigned char current[BUFFERS][SIZE]; /* a bit for each place */
    bool resident[BUFFERS][PLACES];
    struct {
        devmem_access *access;
        struct span span;
        devmem_access_mode mode;
    } open[OPEN_MAX];
    struct model_outcome outcome;
} model;

#define EXPECT(condition)                                                                          \
    ((condition) || model.outcome.fault ? 0 : (model.outcome.fault = #condition))

static int place_id(int place)
{
    return place ? place - 1 : DEVMEM_PLACE_HOST;
}

static unsigned char bit(int place)
{
    return (unsigned char)(model.aliased ? 1 : 1 << place);
}

static uint64_t total(bool evictions)
{
    uint64_t sum = 0;
    for (int place = 1; place < model.places; place++) {
        devmem_pool_stats stats = {.struct_size = sizeof stats};
        devmem_pool_get_stats(place_id(place), &stats);
        sum += evictions ? stats.evictions : stats.bytes_to_device + stats.bytes_from_device;
    }
    return sum;
}

/* The model does not choose victims: it sees which left, and works out what that had to cost. */
static void follow_evictions(void)
{
    for (size_t buffer = 0; buffer < BUFFERS; buffer++) {
        for (int place = 1; place < model.places && !model.aliased; place++) {
            const bool resident = devmem_is_mapped(model.buffers[buffer], place_id(place));
            for (size_t at = 0; model.resident[buffer][place] && !resident && at < SIZE; at++) {
                unsigned char *current = &model.current[buffer][at];
                model.outcome.minimum += *current == bit(place);
                *current = *current == bit(place) ? bit(0) : *current & (unsigned char)~bit(place);
            }
            model.resident[buffer][place] = resident;
        }
    }
}

/* A byte that goes from one device to the other counts on both. */
static void account(struct span span, devmem_access_mode mode)
{
    for (size_t at = span.start; at < span.end; at++) {
        unsigned char *current = &model.current[span.buffer][at];
        if ((mode & DEVMEM_READ) && !(*current & bit(span.place))) {
            model.outcome.minimum += span.place && !(*current & bit(0)) ? 2 : 1;
        }
        *current = (mode & DEVMEM_WRITE ? 0 : *current) | bit(span.place);
    }
}

static bool conflicts(struct span span, devmem_access_mode mode)
{
    bool found = false;
    for (size_t index = 0; index < OPEN_MAX; index++) {
        const struct span other = model.open[index].span;
        found |= model.open[index].access && other.buffer == span.buffer &&
                 ((mode | model.open[index].mode) & DEVMEM_WRITE) && other.start < span.end &&
                 span.start < other.end && span.start < span.end && other.start < other.end;
    }
    return found;
}

/* Whether the call succeeded; if not, it must have had its reason. */
static bool judge(devmem_status status, bool must_be_busy, bool squeezed)
{
    follow_evictions();
    EXPECT(status == (must_be_busy ? DEVMEM_ERR_BUSY : DEVMEM_OK) ||
           (squeezed && status == DEVMEM_ERR_DEVICE_MEMORY));
    model.outcome.refusals += status != DEVMEM_OK;
    return status == DEVMEM_OK;
}

static struct span random_span(size_t length)
{
    const size_t start = random_below(&model.random, SIZE - length + 1);
    return (struct span){random_below(&model.random, BUFFERS), start, start + length,
                         (int)random_below(&model.random, (size_t)model.places)};
}

/* Checks and changes the bytes through the runtime, as a kernel would. */
static void use(devmem_access *access, struct span span, devmem_access_mode mode)
{
    const int host = omp_get_initial_device();
    const int there = span.place ? place_id(span.place) : host;
    const size_t length = span.end - span.start;
    unsigned char *expected = &model.bytes[span.buffer][span.start];
    unsigned char seen[SIZE];
    if (length > 0 && (mode & DEVMEM_READ)) {
        omp_target_memcpy(seen, devmem_access_address(access), length, 0, 0, host, there);
        EXPECT(memcmp(seen, expected, length) == 0);
    }
    if (length > 0 && (mode & DEVMEM_WRITE)) {
        for (size_t at = 0; at < length; at++) {
            expected[at] = (unsigned char)random_next(&model.random);
        }
        omp_target_memcpy(devmem_access_address(access), expected, length, 0, 0, there, host);
    }
}

static void begin_through_a_slice(struct span span, size_t slot, bool squeezed)
{
    const devmem_access_mode mode = (devmem_access_mode)(1 + random_below(&model.random, 3));
    const size_t origin = random_below(&model.random, span.start + 1);
    devmem_buffer *slice = NULL;
    devmem_access *access = NULL;
    devmem_buffer_slice(model.buffers[span.buffer], origin, span.end - origin, &slice);
    const devmem_status status = devmem_access_begin(
        slice, place_id(span.place), mode, span.start - origin, span.end - span.start, &access);
    devmem_buffer_destroy(slice);
    if (judge(status, conflicts(span, mode), squeezed)) {
        account(span, mode);
        use(access, span, mode);
        model.open[slot].access = access;
        model.open[slot].span = span;
        model.open[slot].mode = mode;
    }
}

static void copy(struct span to, struct span from, bool queued, bool squeezed)
{
    /* Pending work protects other buffers, so the source might leave and return unseen. */
    EXPECT(!squeezed || devmem_queue_wait(model.queue) == DEVMEM_OK);
    const size_t length = to.end - to.start;
    devmem_buffer *dst = model.buffers[to.buffer];
    devmem_buffer *src = model.buffers[from.buffer];
    const devmem_status status =
        queued ? devmem_queue_copy(model.queue, dst, place_id(to.place), to.start, src,
                                   place_id(from.place), from.start, length)
               : devmem_copy(dst, place_id(to.place), to.start, src, place_id(from.place),
                             from.start, length);
    if (judge(status, conflicts(to, DEVMEM_WRITE) || conflicts(from, DEVMEM_READ), squeezed)) {
        account(from, DEVMEM_READ);
        account(to, DEVMEM_WRITE);
        if (!model.aliased && to.place != from.place) {
            model.outcome.minimum += length * (size_t)((to.place > 0) + (from.place > 0));
        }
        memmove(&model.bytes[to.buffer][to.start], &model.bytes[from.buffer][from.start], length);
    }
}

static void step(bool squeezed)
{
    const size_t length = random_size(&model.random, 0, 9) - 1;
    const struct span span = random_span(length);
    const size_t slot = random_below(&model.random, OPEN_MAX);
    const size_t kind = random_below(&model.random, 10);
    devmem_buffer *buffer = model.buffers[span.buffer];
    EXPECT(devmem_access_end(model.open[slot].access) == DEVMEM_OK);
    model.open[slot].access = NULL;
    if (kind < 6) {
        begin_through_a_slice(span, slot, squeezed);
    } else if (kind < 8) {
        /* A copy within one device that overlaps passes through the host, and counts more. */
        struct span from = random_span(length);
        from.buffer = from.place == span.place ? (span.buffer + 1) % BUFFERS : from.buffer;
        copy(span, from, kind == 7, squeezed);
    } else if (kind == 8) {
        if (judge(devmem_queue_prefetch(model.queue, buffer, place_id(span.place), span.start,
                                        length),
                  conflicts(span, DEVMEM_READ), squeezed)) {
            account(span, DEVMEM_READ);
            size_t stale = 1; /* asking waits, so that a later prefetch can use this one's bytes */
            EXPECT(!devmem_stale_bytes(buffer, place_id(span.place), span.start, length, &stale) &&
                   !stale);
        }
    } else if (squeezed && span.place) {
        devmem_evict(buffer, place_id(span.place));
        follow_evictions();
    }
}

struct model_outcome run_access_model(uint64_t seed, int steps, bool squeezed)
{
    memset(&model, 0, sizeof model);
    model.random = seed;
    model.places = devmem_device_count() > 1 ? PLACES : 2;
    model.aliased = !devmem_device_has_own_memory(0);
    memset(model.current, bit(0), sizeof model.current);
    for (int place = 1; place < model.places; place++) {
        devmem_pool_set_limit(place_id(place), squeezed ? (size_t)2 * SIZE : DEVMEM_NO_LIMIT);
    }
    for (size_t buffer = 0; buffer < BUFFERS; buffer++) {
        EXPECT(devmem_buffer_create(SIZE, 1, DEVMEM_TRACKED, &model.buffers[buffer]) == DEVMEM_OK);
    }
    EXPECT(devmem_queue_create(0, &model.queue) == DEVMEM_OK);
    const uint64_t moved = total(false);
    const uint64_t evictions = total(true);
    while (steps-- > 0 && !model.outcome.fault) {
        step(squeezed);
    }
    EXPECT(devmem_queue_destroy(model.queue) == DEVMEM_OK);
    model.outcome.moved = total(false) - moved;
    model.outcome.evictions = total(true) - evictions;
    for (size_t slot = 0; slot < OPEN_MAX; slot++) {
        devmem_access_end(model.open[slot].access);
    }
    for (size_t buffer = 0; buffer < BUFFERS; buffer++) {
        unsigned char seen[SIZE];
        EXPECT(!devmem_read(model.buffers[buffer], DEVMEM_PLACE_HOST, 0, SIZE, seen) &&
               memcmp(seen, model.bytes[buffer], SIZE) == 0);
        devmem_buffer_destroy(model.buffers[buffer]);
    }
    for (int place = 1; place < model.places; place++) {
        devmem_pool_set_limit(place_id(place), DEVMEM_NO_LIMIT);
    }
    return model.outcome;
}
