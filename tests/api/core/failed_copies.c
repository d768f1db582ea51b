/*
 * After a copy into a tracked buffer has failed or been skipped, each byte reads as old or new, and
 * the same at every place, or else the read fails. The stand-in driver makes the copies fail.
 */
#include "cases.h"
#include "driver.h"
#include "objects.h"

#include <sched.h>

enum {
    OLD = 1,
    NEW = 2,
    UNKNOWN_ERROR = 999
};

/* The bytes at each end of a buffer that are not written. */
static const size_t MARGIN = 512;

static const int places[] = {HOST, 0, 1};

/* Each kind of copy succeeds `skip` times, and then fails once. */
static void fail_copies_after(int skip)
{
    static const char *const copies[] = {
        "cuMemcpy",          "cuMemcpyHtoD_v2",      "cuMemcpyHtoDAsync_v2",
        "cuMemcpyDtoH_v2",   "cuMemcpyDtoHAsync_v2", "cuMemcpyDtoDAsync_v2",
        "cuMemcpyPeerAsync", "cuMemcpy2D_v2",        "cuMemcpy2DAsync_v2",
        "cuMemcpy3D_v2",     "cuMemcpy3DAsync_v2",   "cuMemcpy2DUnaligned_v2"};
    for (size_t index = 0; index < COUNT_OF(copies); index++) {
        standin_driver()->inject(copies[index], skip, 1, UNKNOWN_ERROR);
    }
}

static void stop_failing(void)
{
    standin_driver()->inject(NULL, 0, 0, 0);
}

static void check_old_or_new(const unsigned char *bytes, size_t size)
{
    assert_pattern(bytes, 0, MARGIN, OLD);
    assert_pattern(bytes, size - MARGIN, size, OLD);
    for (size_t index = MARGIN; index < size - MARGIN; index++) {
        if (bytes[index] != pattern_at(OLD, index) && bytes[index] != pattern_at(NEW, index)) {
            fail_msg("byte %zu is %u, which is neither old nor new", index, bytes[index]);
        }
    }
}

static void check_every_place(devmem_buffer *buffer, size_t first_place)
{
    const size_t size = devmem_buffer_size(buffer);
    unsigned char *first = malloc(size);
    unsigned char *later = malloc(size);
    require(first && later);
    bool has_read = false;
    for (size_t turn = 0; turn <= COUNT_OF(places); turn++) {
        const int place = places[(first_place + turn) % COUNT_OF(places)];
        const devmem_status status = devmem_read(buffer, place, 0, size, has_read ? later : first);
        if (status != DEVMEM_OK) {
            assert_status(status, DEVMEM_ERR_DEVICE);
        } else if (has_read) {
            assert_true(memcmp(first, later, size) == 0);
        } else {
            check_old_or_new(first, size);
            has_read = true;
        }
    }

    /* The bytes beside the range are not lost, and writing the range makes it readable again. */
    fill_pattern(first, size, OLD);
    assert_ok(devmem_write(buffer, places[first_place], MARGIN, size - 2 * MARGIN, first + MARGIN));
    assert_holds(buffer, HOST, OLD);
    free(first);
    free(later);
}

enum way {
    SKIPPED,
    SKIPPED_BEHIND_AN_EVENT,
    QUEUED,
    SYNCHRONOUS,
    RECTANGLE,
    WRITE,
    PREFETCH,
    SKIPPED_PREFETCH,
    WAYS
};

static devmem_queue *queue, *other_queue;
static devmem_buffer *unrelated;

static void make_the_queue_skip(bool through_event)
{
    standin_driver()->inject("cuMemcpyHtoDAsync_v2", 0, 1, UNKNOWN_ERROR);
    assert_ok(devmem_queue_update(through_event ? other_queue : queue, unrelated, DEVMEM_TO));
    devmem_event *event = new_event(through_event ? other_queue : queue);
    while (!devmem_event_is_done(event)) {
        sched_yield();
    }
    if (through_event) {
        assert_ok(devmem_queue_wait_event(queue, event));
        assert_status(devmem_queue_wait(other_queue), DEVMEM_ERR_DEVICE);
    }
    assert_ok(devmem_event_destroy(event));
}

static devmem_status copy_badly(size_t way, int skip, devmem_buffer *target, int to,
                                devmem_buffer *source, int from)
{
    const size_t bytes = devmem_buffer_size(target) - 2 * MARGIN;
    const size_t pitch = bytes / 4;
    if (way == SKIPPED || way == SKIPPED_BEHIND_AN_EVENT || way == SKIPPED_PREFETCH) {
        make_the_queue_skip(way == SKIPPED_BEHIND_AN_EVENT);
    } else {
        fail_copies_after(skip);
    }
    switch (way) {
    case SYNCHRONOUS:
        return devmem_copy(target, to, MARGIN, source, from, MARGIN, bytes);
    case RECTANGLE:
        return devmem_copy_rect(target, to, MARGIN, &pitch, source, from, MARGIN, &pitch, 2,
                                (const size_t[]){pitch / 2, 4});
    case WRITE:
        return devmem_write(target, to, MARGIN, bytes, (char *)devmem_buffer_data(source) + MARGIN);
    default: {
        const devmem_status submitted =
            way >= PREFETCH
                ? devmem_queue_prefetch(queue, target, to, MARGIN, bytes)
                : devmem_queue_copy(queue, target, to, MARGIN, source, from, MARGIN, bytes);
        const devmem_status waited = devmem_queue_wait(queue);
        return submitted == DEVMEM_OK ? waited : submitted;
    }
    }
}

/* Gives whether the copy failed. Bit `i` of `holders` says that `places[i]` has the old bytes. */
static bool try_copy(size_t way, int skip, devmem_buffer *source, size_t route, unsigned holders)
{
    const int to = places[choose(&route, COUNT_OF(places))];
    const int from = places[route];
    const size_t size = devmem_buffer_size(source);
    devmem_buffer *target = new_buffer(size, DEVMEM_TRACKED, OLD);
    devmem_access_mode mode = DEVMEM_READ_WRITE;
    for (size_t index = 0; index < COUNT_OF(places); index++) {
        if (holders >> index & 1) {
            touch(target, places[index], mode);
            mode = DEVMEM_READ;
        }
    }
    if (!(holders & 1)) { /* Stale host bytes must not pass for the old ones. */
        memset(devmem_buffer_data(target), 0, size);
    }
    const devmem_status status = copy_badly(way, skip, target, to, source, from);
    stop_failing();
    if (status != DEVMEM_OK) {
        assert_status(status, DEVMEM_ERR_DEVICE);
    }
    check_every_place(target, (route + holders) % COUNT_OF(places));
    assert_ok(devmem_buffer_destroy(target));
    restart_watchdog();
    return status != DEVMEM_OK;
}

static devmem_buffer *new_source(size_t size, unsigned flags)
{
    if (!standin_driver()) {
        skip_case();
    }
    queue = new_queue();
    other_queue = new_queue();
    unrelated = new_buffer(100, DEVMEM_PINNED, 3);
    assert_ok(devmem_enter(unrelated, 0, DEVMEM_ALLOC));
    devmem_buffer *source = new_buffer(size, flags, NEW);
    assert_ok(devmem_enter(source, 0, DEVMEM_TO));
    assert_ok(devmem_enter(source, 1, DEVMEM_TO));
    return source;
}

static void a_failed_copy_leaves_old_or_new_bytes(size_t variant)
{
    const size_t way = choose(&variant, WAYS);
    devmem_buffer *source = new_source(4096, variant ? DEVMEM_PINNED : 0);
    size_t failures = 0;
    for (size_t route = 0; route < COUNT_OF(places) * COUNT_OF(places); route++) {
        for (unsigned holders = 1; holders < 1U << COUNT_OF(places); holders++) {
            failures += try_copy(way, 0, source, route, holders);
            failures += try_copy(way, 1, source, route, holders);
        }
    }
    assert_true(failures > 0);
}

/* The copy has several chunks, and fails after the first. It goes to or from device 0. */
static void a_copy_that_fails_half_way_leaves_old_or_new_bytes(size_t variant)
{
    devmem_buffer *source = new_source(9 * MIB, 0);
    const size_t way = variant ? SYNCHRONOUS : QUEUED;
    static const size_t upload = 1, download = 3, from_other_device = 7;
    size_t failures = try_copy(way, 1, source, upload, 1) + try_copy(way, 1, source, upload, 2);
    failures += try_copy(way, 1, source, download, 1) + try_copy(way, 1, source, download, 2);
    failures += try_copy(way, 1, source, from_other_device, 3);
    if (failures == 0) { /* Each went to the driver in one piece. */
        skip_case();
    }
}

const struct core_case failed_copy_cases[] = {
    CASE(a_failed_copy_leaves_old_or_new_bytes, (size_t)WAYS * 2),
    CASE(a_copy_that_fails_half_way_leaves_old_or_new_bytes, 2),
    {0}};
