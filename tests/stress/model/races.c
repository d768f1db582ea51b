/* Objects that all threads race on, with checks that hold in any order. */
#include "model.h"

enum {
    SIZE = 1024,
    COUNTERS = 8,
    SEED = 7
};

/* Wherever these have bytes, they are those of `pattern`. */
static unsigned char pattern[SIZE];
static devmem_buffer *mirrored, *resized;
static _Atomic(devmem_buffer *) replaced;

static devmem_buffer *counters; /* tracked */
static devmem_queue *queue;
static atomic_long mappings[DEVICES], increments, wraps, releases;

static int any_device(void)
{
    return (int)below((size_t)machine.devices);
}

static void read_pattern(devmem_buffer *buffer, int place)
{
    unsigned char bytes[SIZE];
    const size_t offset = below(SIZE);
    if (judge(devmem_read(buffer, place, offset, SIZE - offset, bytes))) {
        expect(memcmp(bytes, pattern + offset, SIZE - offset) == 0);
    }
}

/* Enters and exits succeed in turn, and no call sees half of one. */
static void race_to_map(int variant)
{
    (void)variant;
    const int device = any_device();
    if (one_in(3)) {
        hazard(true, IS(ALREADY_MAPPED) | IS(DEVICE_MEMORY));
        mappings[device] += judge(devmem_enter(mirrored, device, DEVMEM_TO));
        return;
    }
    hazard(true, IS(NOT_MAPPED));
    if (one_in(3)) {
        mappings[device] -= judge(devmem_exit(mirrored, device, DEVMEM_RELEASE));
    } else if (one_in(2)) {
        read_pattern(mirrored, device);
    } else if (one_in(2)) {
        judge(devmem_update(mirrored, device, DEVMEM_TO));
    } else if (judge(devmem_queue_update(queue, mirrored, DEVMEM_TO)) && one_in(2)) {
        judge(devmem_queue_wait(queue));
    }
}

/* No increment is lost, wherever it is made and whatever is evicted. */
static void race_to_count(int variant)
{
    (void)variant;
    const int place = one_in(3) ? HOST : any_device();
    devmem_access *access = NULL;
    uint64_t count = 0;
    hazard(true, IS(BUSY) | IS(DEVICE_MEMORY));
    if (one_in(6)) {
        judge(devmem_evict(counters, any_device()));
    } else if (judge(devmem_access_begin(counters, place, DEVMEM_READ_WRITE,
                                         below(COUNTERS) * sizeof count, sizeof count, &access))) {
        peek(place, devmem_access_address(access), (unsigned char *)&count, sizeof count);
        count++;
        poke(place, devmem_access_address(access), (unsigned char *)&count, sizeof count);
        increments++;
        judge(devmem_access_end(access));
    }
}

/* A resize keeps the first bytes, for a reader through the buffer or through a slice. */
static void race_to_resize(int variant)
{
    (void)variant;
    devmem_buffer *slice = NULL;
    if (one_in(2)) {
        hazard(true, IS(BUSY) | IS(DEVICE_MEMORY));
        judge(devmem_buffer_resize(resized, SIZE + below(SIZE)));
    } else if (one_in(2)) {
        read_pattern(resized, 0);
    } else {
        judge(devmem_buffer_slice(resized, 0, SIZE, &slice));
        read_pattern(slice, 0);
        judge(devmem_buffer_destroy(slice));
    }
}

static void release(void *data, void *context)
{
    (void)context;
    memset(data, 0, SIZE);
    free(data);
    releases++;
}

static void replace(void)
{
    devmem_buffer *fresh = NULL;
    void *data = malloc(SIZE);
    expect(data);
    memcpy(data, pattern, SIZE);
    judge(devmem_buffer_wrap(data, SIZE, 1, one_in(2) ? DEVMEM_TRACKED : 0, &fresh));
    judge(devmem_buffer_set_release(fresh, release, NULL));
    wraps++;
    if (one_in(2)) { /* A slice is then the last handle. */
        devmem_buffer *parent = fresh;
        judge(devmem_buffer_slice(parent, 0, SIZE, &fresh));
        judge(devmem_buffer_destroy(parent));
    }
    judge(devmem_buffer_destroy(atomic_exchange(&replaced, fresh)));
}

/* A call on a buffer that is being destroyed works in full, or finds a bad handle. */
static void race_to_destroy(int variant)
{
    (void)variant;
    if (one_in(4)) {
        replace();
        return;
    }
    hazard(true, IS(HANDLE) | IS(DEVICE_MEMORY));
    if (one_in(3)) {
        hazard(true, IS(ALREADY_MAPPED) | IS(UNSUPPORTED));
        judge(one_in(2) ? devmem_enter(replaced, any_device(), DEVMEM_TO)
                        : devmem_queue_enter(queue, replaced, DEVMEM_TO));
    } else if (one_in(2)) {
        hazard(true, IS(NOT_MAPPED) | IS(UNSUPPORTED));
        judge(one_in(2)   ? devmem_queue_update(queue, replaced, DEVMEM_TO)
              : one_in(2) ? devmem_queue_exit(queue, replaced, DEVMEM_RELEASE)
                          : devmem_exit(replaced, any_device(), DEVMEM_RELEASE));
    } else {
        hazard(true, IS(NOT_MAPPED));
        read_pattern(replaced, one_in(2) ? HOST : any_device());
    }
}

void races_start(void)
{
    fill_pattern(pattern, SIZE, SEED);
    judge(devmem_buffer_wrap_const(pattern, SIZE, 1, 0, &mirrored));
    judge(devmem_buffer_create_from(0, pattern, SIZE, 1, 0, &resized));
    judge(devmem_buffer_create(COUNTERS, sizeof(uint64_t), DEVMEM_TRACKED, &counters));
    judge(devmem_queue_create(0, &queue));
    replace();
}

void races_finish(void)
{
    uint64_t counts[COUNTERS];
    judge(devmem_read(counters, HOST, 0, sizeof counts, counts));
    for (size_t index = 0; index < COUNTERS; index++) {
        increments -= (long)counts[index];
    }
    expect(increments == 0);
    for (int device = 0; device < machine.devices; device++) {
        expect(mappings[device] == devmem_is_mapped(mirrored, device));
    }
    judge(devmem_queue_destroy(queue));
    judge(devmem_buffer_destroy(mirrored));
    judge(devmem_buffer_destroy(resized));
    judge(devmem_buffer_destroy(counters));
    judge(devmem_buffer_destroy(replaced));
    expect(releases == wraps);
}

const struct operation race_operations[] = {
    {"race to map", race_to_map, 0, 100, SUCCEEDS | IS(ALREADY_MAPPED) | IS(NOT_MAPPED)},
    {"race to count", race_to_count, 0, 100, SUCCEEDS},
    {"race to resize", race_to_resize, 0, 50, SUCCEEDS},
    {"race to destroy", race_to_destroy, 0, 100, SUCCEEDS},
    {0}};
