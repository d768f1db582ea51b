#include "crowds.h"

#include "places.h"
#include "stall.h"

#include <devmem/access.h>

#define WORD sizeof(size_t)

void (*crowd_at_peak)(void);

struct member {
    devmem_buffer *buffer, *slice;
    devmem_access *access;
    devmem_event *event;
};

static struct member *gather(size_t count)
{
    struct member *members = calloc(count, sizeof *members);
    require(members);
    return members;
}

static void disperse(struct member *members, size_t count)
{
    if (crowd_at_peak) {
        crowd_at_peak();
    }
    /* Neither the oldest first nor the newest, either of which may suit a list. */
    for (size_t turn = 0; turn < count; turn++) {
        const struct member *member = &members[(turn + count / 2) % count];
        assert_ok(devmem_access_end(member->access));
        assert_ok(devmem_event_destroy(member->event));
        assert_ok(devmem_buffer_destroy(member->slice));
        assert_ok(devmem_buffer_destroy(member->buffer));
    }
    free(members);
}

static size_t word_at(devmem_buffer *buffer, int place, size_t index)
{
    size_t word = 0;
    assert_ok(devmem_read(buffer, place, index * WORD, WORD, &word));
    return word;
}

static devmem_buffer *counting_buffer(size_t count, unsigned flags)
{
    devmem_buffer *buffer = NULL;
    assert_ok(devmem_buffer_create(count, WORD, flags, &buffer));
    size_t *words = devmem_buffer_data(buffer);
    for (size_t index = 0; index < count; index++) {
        words[index] = index;
    }
    return buffer;
}

static void map_slice_and_find(size_t count)
{
    struct member *members = gather(count);
    for (size_t index = 0; index < count; index++) {
        struct member *member = &members[index];
        const size_t words[] = {0, index};
        assert_ok(devmem_buffer_create_from(HOST, words, 2, WORD, 0, &member->buffer));
        assert_ok(devmem_enter(member->buffer, 0, DEVMEM_TO));
        assert_ok(devmem_buffer_slice(member->buffer, WORD, WORD, &member->slice));
    }
    assert_int_equal(stats_of(0).mappings, count);
    for (size_t index = 0; index < count; index++) {
        size_t *word = devmem_buffer_data(members[index].slice);
        devmem_buffer *found = NULL;
        assert_ok(devmem_buffer_find(word, HOST, &found, NULL));
        assert_ptr_equal(found, members[index].buffer);
        *word = SIZE_MAX;
        assert_ok(devmem_update(members[index].slice, 0, DEVMEM_FROM));
        assert_int_equal(*word, index);
    }
    disperse(members, count);
}

static void keep_on_the_device(size_t count)
{
    struct member *members = gather(count);
    for (size_t index = 0; index < count; index++) {
        assert_ok(devmem_buffer_create_from(0, &index, 1, WORD, 0, &members[index].buffer));
    }
    for (size_t index = 0; index < count; index++) {
        assert_int_equal(word_at(members[index].buffer, 0, 0), index);
    }
    disperse(members, count);
}

/* The first `held` stay open on the device. The rest take turns in what room is left. */
static void track(size_t count, size_t held, size_t room)
{
    struct member *members = gather(count);
    assert_ok(devmem_pool_trim(0, 0));
    assert_ok(devmem_pool_set_limit(0, (held + room) * 256));
    const uint64_t evictions = stats_of(0).evictions;
    for (size_t index = 0; index < count; index++) {
        struct member *member = &members[index];
        assert_ok(devmem_buffer_create(1, WORD, DEVMEM_TRACKED, &member->buffer));
        assert_ok(devmem_write(member->buffer, 0, 0, WORD, &index));
        if (index < held) {
            assert_ok(
                devmem_access_begin(member->buffer, 0, DEVMEM_READ, 0, WORD, &member->access));
        }
    }
    assert_true(stats_of(0).evictions - evictions >= count - held - room);
    for (size_t index = 0; index < count; index++) {
        assert_int_equal(word_at(members[index].buffer, HOST, 0), index);
    }
    disperse(members, count);
    assert_ok(devmem_pool_set_limit(0, DEVMEM_NO_LIMIT));
}

static void track_and_evict(size_t count)
{
    track(count, 0, count / 2);
}

static void evict_among_open_accesses(size_t count)
{
    track(count, count / 2, 16);
}

static void slice_one_buffer(size_t count)
{
    struct member *members = gather(count);
    devmem_buffer *whole = counting_buffer(count, 0);
    assert_ok(devmem_enter(whole, 0, DEVMEM_TO));
    for (size_t index = 0; index < count; index++) {
        assert_ok(devmem_buffer_slice(whole, index * WORD, WORD, &members[index].slice));
    }
    assert_ok(devmem_buffer_destroy(whole));
    for (size_t index = 0; index < count; index++) {
        assert_int_equal(word_at(members[index].slice, 0, 0), index);
    }
    disperse(members, count);
}

/* Every other word is written on the device, which also leaves as many stale ranges. */
static void access_one_buffer(size_t count)
{
    struct member *members = gather(count);
    devmem_buffer *whole = counting_buffer(count, DEVMEM_TRACKED);
    for (size_t index = 0; index < count; index++) {
        assert_ok(devmem_access_begin(whole, 0, index % 2 ? DEVMEM_READ_WRITE : DEVMEM_READ,
                                      index * WORD, WORD, &members[index].access));
    }
    for (size_t index = 0; index < count; index++) {
        size_t word = index;
        assert_status(devmem_read(whole, HOST, index * WORD, WORD, &word),
                      index % 2 ? DEVMEM_ERR_BUSY : DEVMEM_OK);
        assert_int_equal(word, index);
    }
    disperse(members, count);
    size_t stale = 0;
    assert_ok(devmem_stale_bytes(whole, HOST, 0, count * WORD, &stale));
    assert_int_equal(stale, count / 2 * WORD);
    assert_ok(devmem_buffer_destroy(whole));
}

/* Two queues, of which the second waits for each step of the first. Nothing runs until the end. */
static void queue_on_one_buffer(size_t count)
{
    struct member *members = gather(count);
    devmem_buffer *whole = counting_buffer(count, 0);
    devmem_queue *up = NULL;
    devmem_queue *along = NULL;
    devmem_buffer *copy = NULL;
    assert_ok(devmem_buffer_create_on(0, count, WORD, 0, &copy));
    assert_ok(devmem_enter(whole, 0, DEVMEM_ALLOC));
    assert_ok(devmem_queue_create(0, &up));
    assert_ok(devmem_queue_create(0, &along));
    stall(up);
    for (size_t index = 0; index < count; index++) {
        assert_ok(devmem_queue_update_range(up, whole, DEVMEM_TO, index * WORD, WORD));
        assert_ok(devmem_queue_record(up, &members[index].event));
        assert_ok(devmem_queue_wait_event(along, members[index].event));
        assert_ok(devmem_queue_copy(along, copy, 0, index * WORD, whole, 0, index * WORD, WORD));
    }
    disperse(members, count);
    resume();
    for (size_t index = 0; index < count; index++) {
        assert_int_equal(word_at(copy, 0, index), index);
    }
    assert_ok(devmem_queue_destroy(up));
    assert_ok(devmem_queue_destroy(along));
    assert_ok(devmem_buffer_destroy(copy));
    assert_ok(devmem_buffer_destroy(whole));
}

/* Each buffer is entered onto its own part of one arena, and exited on a queue. */
static void queue_exits_from_one_arena(size_t count)
{
    struct member *members = gather(count);
    devmem_buffer *source = counting_buffer(count, 0);
    devmem_buffer *arena = NULL;
    devmem_queue *queue = NULL;
    assert_ok(devmem_buffer_clone(0, source, HOST, 0, &arena));
    assert_ok(devmem_queue_create(0, &queue));
    for (size_t index = 0; index < count; index++) {
        struct member *member = &members[index];
        assert_ok(devmem_buffer_create(1, WORD, 0, &member->buffer));
        assert_ok(devmem_buffer_slice(arena, index * WORD, WORD, &member->slice));
        assert_ok(devmem_enter_onto(member->buffer, member->slice, DEVMEM_ALLOC));
    }
    stall(queue);
    for (size_t index = 0; index < count; index++) {
        assert_ok(devmem_queue_exit(queue, members[index].buffer, DEVMEM_FROM));
    }
    resume();
    assert_ok(devmem_queue_destroy(queue));
    for (size_t index = 0; index < count; index++) {
        assert_int_equal(word_at(members[index].buffer, HOST, 0), index);
    }
    disperse(members, count);
    assert_ok(devmem_buffer_destroy(arena));
    assert_ok(devmem_buffer_destroy(source));
}

const struct crowd crowds[] = {{"mapped, sliced and found buffers", map_slice_and_find, 1000000},
                               {"device-only buffers", keep_on_the_device, 1000000},
                               {"tracked buffers, half evicted", track_and_evict, 1000000},
                               {"evictions among open accesses", evict_among_open_accesses, 200000},
                               {"slices of one buffer", slice_one_buffer, 1000000},
                               {"open accesses to one buffer", access_one_buffer, 200000},
                               {"steps waiting in two queues", queue_on_one_buffer, 100000},
                               {"queued exits from one arena", queue_exits_from_one_arena, 100000},
                               {0}};
