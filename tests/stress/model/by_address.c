/*
 * Mapping by address. One operation is a short story on one array, in which calls and directives
 * share the counts, and which ends with nothing mapped.
 */
#include "model.h"

#include <devmem/map.h>

#include <omp.h>

enum {
    SIZE = 2048,
    CALLS = 16,
    /* Ranges of whole grains can be neighbours on the device as well as on the host. */
    GRAIN = 256
};

struct counted {
    struct range range;
    int references; /* 0 for a free entry */
};

struct story {
    int device;
    unsigned char host[SIZE];
    cell on_host[SIZE], on_device[SIZE];
    struct counted mappings[CALLS];
};

static struct range draw_part(const struct story *story)
{
    struct range range = story->mappings[below(CALLS / 4)].range;
    if (range.bytes == 0 || one_in(2)) {
        const size_t unit = one_in(2) ? GRAIN : 1;
        range.offset = below(SIZE / unit) * unit;
        range.bytes = below((SIZE - range.offset) / unit / (1 + below(4)) + 1) * unit;
    }
    note("; %zu+%zu", range.offset, range.bytes);
    return range;
}

static struct counted *holder_of(struct story *story, struct range range)
{
    for (struct counted *each = story->mappings; each < story->mappings + CALLS; each++) {
        if (each->references && is_inside(range, each->range.offset, each->range.bytes)) {
            return each;
        }
    }
    return NULL;
}

static bool overlaps_any(struct story *story, struct range range)
{
    bool overlaps = false;
    for (size_t at = range.offset; at < range.offset + range.bytes; at++) {
        overlaps |= holder_of(story, (struct range){at, 1}) != NULL;
    }
    return overlaps;
}

static bool does_nothing(struct range range)
{
    return range.bytes == 0 || !machine.own_memory;
}

static void copy_cells(struct story *story, struct range range, bool uploads)
{
    memcpy((uploads ? story->on_device : story->on_host) + range.offset,
           (uploads ? story->on_host : story->on_device) + range.offset,
           range.bytes * sizeof(cell));
}

static void map(struct story *story)
{
    const struct range range = draw_part(story);
    const devmem_direction direction =
        draw_direction(DIRECTION(TO) | DIRECTION(TOFROM) | DIRECTION(ALLOC));
    const bool acts = !does_nothing(range);
    struct counted *holder = acts ? holder_of(story, range) : NULL;
    unsigned char *host = story->host + range.offset;
    fault(acts && !holder && overlaps_any(story, range), IS(OVERLAP));
    if (acts && !is_faulty() && direction == DEVMEM_TO && one_in(3)) {
        note(" enter data");
#pragma omp target enter data map(to : host [0:range.bytes]) device(story->device)
    } else {
        need_device_memory(story->device, acts && !holder ? range.bytes : 0);
        hazard(acts && !holder && my.limit[story->device] != DEVMEM_NO_LIMIT, IS(DEVICE_MEMORY));
        if (!judge(devmem_map(host, range.bytes, story->device, direction)) || !acts) {
            return;
        }
    }
    if (!holder) {
        for (holder = story->mappings; holder->references; holder++) {
        }
        holder->range = range;
        copy_cells(story, range, true);
        for (size_t at = 0; at < range.bytes && direction == DEVMEM_ALLOC; at++) {
            story->on_device[range.offset + at] = UNKNOWN;
        }
    }
    holder->references++;
}

/* The mapping that a sync or an unmap acts on, or NULL. */
static struct counted *need_holder(struct story *story, struct range range)
{
    if (does_nothing(range)) {
        return NULL;
    }
    const bool has_an_end = holder_of(story, (struct range){range.offset, 1}) ||
                            holder_of(story, (struct range){range.offset + range.bytes - 1, 1});
    struct counted *holder = holder_of(story, range);
    fault(!holder, has_an_end ? IS(RANGE) : IS(NOT_MAPPED));
    return holder;
}

static void sync_part(struct story *story)
{
    const struct range range = draw_part(story);
    const devmem_direction direction = draw_direction(DIRECTION(TO) | DIRECTION(FROM));
    const struct counted *holder = need_holder(story, range);
    unsigned char *host = story->host + range.offset;
    devmem_buffer *borrowed = NULL;
    if (holder && !is_faulty() && one_in(3)) {
        judge(devmem_buffer_borrow(host, range.bytes, 1, story->device, 0, &borrowed));
    }
    if (judge(borrowed ? devmem_update(borrowed, story->device, direction)
                       : devmem_sync(host, range.bytes, story->device, direction)) &&
        holder) {
        copy_cells(story, range, direction == DEVMEM_TO);
    }
    judge(devmem_buffer_destroy(borrowed));
}

static void unmap(struct story *story)
{
    const struct range range = draw_part(story);
    const devmem_direction direction = draw_direction(DIRECTION(FROM) | DIRECTION(TOFROM) |
                                                      DIRECTION(RELEASE) | DIRECTION(DELETE));
    struct counted *holder = need_holder(story, range);
    unsigned char *host = story->host + range.offset;
    if (holder && !is_faulty() && direction == DEVMEM_FROM && one_in(3)) {
        note(" exit data");
#pragma omp target exit data map(from : host [0:range.bytes]) device(story->device)
    } else if (!judge(devmem_unmap(host, range.bytes, story->device, direction)) || !holder) {
        return;
    }
    holder->references = direction == DEVMEM_DELETE ? 0 : holder->references - 1;
    if (!holder->references && direction != DEVMEM_DELETE && direction != DEVMEM_RELEASE) {
        copy_cells(story, range, false);
    }
}

static void check_story(struct story *story)
{
    unsigned char actual[SIZE];
    match_cells(story->on_host, story->host, SIZE);
    for (struct counted *each = story->mappings; each < story->mappings + CALLS; each++) {
        const struct range range = each->range;
        if (range.bytes > 0) {
            expect(!omp_target_is_present(story->host + range.offset, story->device) ==
                   !holder_of(story, (struct range){range.offset, 1}));
        }
        if (each->references) {
            peek(story->device, runtime_address(story->host + range.offset, story->device), actual,
                 range.bytes);
            match_cells(story->on_device + range.offset, actual, range.bytes);
        }
    }
}

static void tell_story(int variant)
{
    (void)variant;
    struct story story = {.device = (int)below((size_t)machine.devices)};
    for (int call = 0; call < CALLS; call++) {
        if (call % 4 == 0) {
            draw_bytes(story.host, SIZE);
            set_cells(story.on_host, story.host, SIZE);
        }
        (one_in(3) ? map : one_in(2) ? sync_part : one_in(4) ? map : unmap)(&story);
        check_story(&story);
    }
    for (struct counted *each = story.mappings; each < story.mappings + CALLS; each++) {
        for (; each->references; each->references--) {
            judge(devmem_unmap(story.host + each->range.offset, each->range.bytes, story.device,
                               DEVMEM_RELEASE));
        }
    }
    check_story(&story);
}

/* A struct is mapped whole or not at all, and its pointers keep their value on each side. */
static void map_a_struct(int variant)
{
    (void)variant;
    const int device = (int)below((size_t)machine.devices);
    unsigned char data[3][GRAIN];
    unsigned char *rows[3] = {data[0], one_in(4) ? NULL : data[1], data[2]};
    const size_t bytes = 2 + below(GRAIN - 1);
    const devmem_member members[] = {DEVMEM_ROWS(rows, 3, bytes)};
    const bool has_obstacle = machine.own_memory && one_in(4);
    draw_bytes(&data[0][0], sizeof data);
    if (has_obstacle) {
#pragma omp target enter data map(alloc : data[2] [0:1]) device(device)
    }
    fault(has_obstacle, IS(OVERLAP));
    need_device_memory(device, (size_t)4 * GRAIN);
    hazard(my.limit[device] != DEVMEM_NO_LIMIT, IS(DEVICE_MEMORY));
    if (judge(devmem_map_struct(rows, sizeof rows, members, 1, device, DEVMEM_TO))) {
        const unsigned char first = data[2][0];
        unsigned char *seen[3];
        data[2][0]++;
        judge(devmem_sync_struct(rows, sizeof rows, members, 1, device,
                                 one_in(2) ? DEVMEM_TO : DEVMEM_FROM));
        const unsigned char synced = data[2][0];
        peek(device, runtime_address(rows, device), (unsigned char *)seen, sizeof seen);
        expect(seen[2] == runtime_address(data[2], device) && !seen[1] == !rows[1]);
        data[2][0] = machine.own_memory ? (unsigned char)(first + 2) : synced;
        judge(devmem_unmap_struct(rows, sizeof rows, members, 1, device, DEVMEM_FROM));
        expect(rows[0] == data[0] && rows[2] == data[2] && data[2][0] == synced);
    }
    if (has_obstacle) {
        judge(devmem_unmap(data[2], 1, device, DEVMEM_RELEASE));
    }
    expect(!machine.own_memory ||
           !(omp_target_is_present(rows, device) || omp_target_is_present(data[0], device) ||
             omp_target_is_present(data[2], device)));
}

const struct operation address_operations[] = {
    {"map, sync and unmap", tell_story, 0, 3, SUCCEEDS | IS(DIRECTION)},
    {"map_struct", map_a_struct, 0, 3, SUCCEEDS},
    {0}};
