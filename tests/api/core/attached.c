/*
 * A pointer that the program's own directive has attached keeps its value on each side, as it does
 * under `target update`, while the words round it move.
 */
#include "cases.h"
#include "objects.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

enum {
    CELLS = 10,
    STRUCT_SIZE = 64,
    SMALL = 4096
};

struct record {
    long before[2];
    double *cells;
};

static devmem_buffer *buffer;
static devmem_queue *queue;
static unsigned char *host;
static size_t size;
static size_t pointer_offset;
static double cells[CELLS];
static void *device_cells;

static void create_buffer(size_t bytes, unsigned flags)
{
    size = bytes;
    /* Where libgomp cannot be asked, only an array of structs is searched all through. */
    assert_ok(devmem_buffer_create(size / STRUCT_SIZE, STRUCT_SIZE, flags, &buffer));
    fill_pattern(devmem_buffer_data(buffer), size, 1);
    queue = new_queue();
    host = devmem_buffer_data(buffer);
    pointer_offset = size / 4 * 3 + offsetof(struct record, cells);
}

static void *pointer_in(const unsigned char *bytes)
{
    void *pointer = NULL;
    memcpy(&pointer, bytes + pointer_offset, sizeof pointer);
    return pointer;
}

/* Gives one side's image of the buffer a pattern, and that side's pointer. */
static void compose(unsigned char *bytes, unsigned seed, void *pointer)
{
    fill_pattern(bytes, size, seed);
    memcpy(bytes + pointer_offset, &pointer, sizeof pointer);
}

static void attach(void)
{
    compose(host, 1, cells);
    struct record *record = (void *)(host + pointer_offset - offsetof(struct record, cells));
    (void)record; /* GCC 12 does not count a clause as a use. */
#ifdef __SANITIZE_ADDRESS__
    /* omp_target_disassociate_ptr does not free libgomp's counts of a mapping's attachments. */
    __lsan_disable();
#endif
#pragma omp target enter data map(to : record->cells [0:CELLS]) device(0)
#ifdef __SANITIZE_ADDRESS__
    __lsan_enable();
#endif
    peek_device(host + pointer_offset, 0, &device_cells, sizeof device_cells);
    assert_ptr_equal(device_cells, runtime_address(cells, 0));
}

static void set_device(unsigned seed)
{
    unsigned char *bytes = malloc(size);
    require(bytes);
    compose(bytes, seed, device_cells);
    poke_device(host, 0, bytes, size);
    free(bytes);
}

static void check_image(const unsigned char *bytes, size_t end, unsigned seed, void *pointer)
{
    assert_ptr_equal(pointer_in(bytes), pointer);
    assert_pattern(bytes, 0, pointer_offset, seed);
    assert_pattern(bytes, pointer_offset + sizeof pointer, end, seed);
}

static void check_device(size_t end, unsigned seed)
{
    unsigned char *bytes = malloc(size);
    require(bytes);
    peek_device(host, 0, bytes, size);
    check_image(bytes, end, seed, device_cells);
    free(bytes);
}

enum memory {
    PAGEABLE,
    PINNED,
    BESIDE_A_PINNED_WRAP,
    LARGE, /* A copy of it has several chunks, and the pointer is not in the first. */
    MEMORIES
};

static void create_in(size_t memory, unsigned flags)
{
    if (memory == BESIDE_A_PINNED_WRAP) {
        static _Alignas(SMALL) unsigned char page[SMALL];
        devmem_buffer *wrap = NULL;
        assert_ok(devmem_buffer_wrap(page, sizeof page, 1, DEVMEM_PINNED, &wrap));
    }
    create_buffer(memory == LARGE ? 6 * MIB : SMALL,
                  flags | (memory == PINNED ? DEVMEM_PINNED : 0));
}

enum update {
    WHOLE,
    QUEUED_WHOLE,
    RANGE,
    QUEUED_RANGE,
    CONTIGUOUS_RECTANGLE,
    RECTANGLE_WITH_GAP,
    UPDATES
};

/* Gives the end of the run of bytes that has moved, which starts at 0 and holds the pointer. */
static size_t update(size_t kind, devmem_direction direction)
{
    const size_t part = pointer_offset + 64;
    const size_t pitch = part + 64;
    switch (kind) {
    case WHOLE:
        assert_ok(devmem_update(buffer, 0, direction));
        return size;
    case QUEUED_WHOLE:
        assert_ok(devmem_queue_update(queue, buffer, direction));
        return size;
    case RANGE:
        assert_ok(devmem_update_range(buffer, 0, direction, 0, part));
        return part;
    case QUEUED_RANGE:
        assert_ok(devmem_queue_update_range(queue, buffer, direction, 0, part));
        return part;
    case CONTIGUOUS_RECTANGLE:
        assert_ok(
            devmem_update_rect(buffer, 0, direction, 0, NULL, 2, (const size_t[]){size / 4, 4}));
        return size;
    default:
        assert_ok(
            devmem_update_rect(buffer, 0, direction, 0, &pitch, 2, (const size_t[]){part, 2}));
        return part;
    }
}

static void an_update_leaves_attached_pointers(size_t variant)
{
    const size_t kind = choose(&variant, UPDATES);
    create_in(variant, 0);
    if (kind == RECTANGLE_WITH_GAP) { /* The pointer is in the first of two rows. */
        pointer_offset -= size / 2;
    }
    assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
    attach();

    compose(host, 2, cells);
    size_t end = update(kind, DEVMEM_TO);
    assert_ok(devmem_queue_wait(queue));
    check_device(end, 2);

    set_device(3);
    end = update(kind, DEVMEM_FROM);
    assert_ok(devmem_queue_wait(queue));
    check_image(host, end, 3, cells);
}

/* libgomp 12's own update leaves out the wrong words of these, and moves bytes beyond them. */
static void any_range_round_a_pointer_moves_exactly(size_t is_queued)
{
    enum {
        REACH = 12
    };
    create_in(PAGEABLE, 0);
    assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
    attach();
    set_device(2);
    const size_t after = pointer_offset + sizeof(void *);
    unsigned char expected[SMALL];
    for (size_t start = pointer_offset - REACH; start < after + REACH; start++) {
        for (size_t end = start + 1; end <= after + REACH; end++) {
            compose(host, 1, cells);
            memcpy(expected, host, size);
            for (size_t at = start; at < end; at++) {
                expected[at] = at < pointer_offset || at >= after ? pattern_at(2, at) : host[at];
            }
            assert_ok(is_queued ? devmem_queue_update_range(queue, buffer, DEVMEM_FROM, start,
                                                            end - start)
                                : devmem_update_range(buffer, 0, DEVMEM_FROM, start, end - start));
            assert_ok(devmem_queue_wait(queue));
            assert_memory_equal(host, expected, size);
        }
    }
}

static void an_exit_leaves_the_hosts_pointer(size_t variant)
{
    const bool is_queued = choose(&variant, 2);
    create_in(variant, 0);
    assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
    attach();
    set_device(2);
    assert_ok(is_queued ? devmem_queue_exit(queue, buffer, DEVMEM_FROM)
                        : devmem_exit(buffer, 0, DEVMEM_FROM));
    assert_ok(devmem_queue_wait(queue));
    check_image(host, size, 2, cells);
}

enum move {
    FETCH,
    PREFETCH,
    EVICT,
    EVICT_FOR_ROOM,
    MOVES
};

static void bring_to(int place, size_t move)
{
    if (move == PREFETCH) {
        assert_ok(devmem_queue_prefetch(queue, buffer, place, 0, size));
        assert_ok(devmem_queue_wait(queue));
    }
    touch(buffer, place, DEVMEM_READ);
}

static void tracking_leaves_attached_pointers(size_t variant)
{
    const size_t move = choose(&variant, MOVES);
    create_in(variant, DEVMEM_TRACKED);
    devmem_access *access = NULL;
    touch(buffer, 0, DEVMEM_READ);
    assert_ok(devmem_access_begin(buffer, HOST, DEVMEM_WRITE, 0, size, &access));
    attach();
    compose(host, 2, cells);
    assert_ok(devmem_access_end(access));
    bring_to(0, move);
    check_device(size, 2);

    assert_ok(devmem_access_begin(buffer, 0, DEVMEM_WRITE, 0, size, &access));
    set_device(3);
    assert_ok(devmem_access_end(access));
    if (move == EVICT) {
        assert_ok(devmem_evict(buffer, 0));
    } else if (move == EVICT_FOR_ROOM) {
        const size_t reserved = stats_of(0).reserved;
        devmem_buffer *rival = NULL;
        assert_ok(devmem_pool_set_limit(0, reserved));
        assert_ok(devmem_buffer_create_on(0, reserved, 1, 0, &rival));
        assert_false(devmem_is_mapped(buffer, 0));
    }
    bring_to(HOST, move);
    check_image(host, size, 3, cells);
}

static void reads_writes_and_copies_move_every_byte(size_t is_queued)
{
    create_in(PAGEABLE, 0);
    assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
    attach();
    unsigned char bytes[SMALL];
    assert_ok(devmem_read(buffer, 0, 0, size, bytes));
    assert_ptr_equal(pointer_in(bytes), device_cells);

    assert_ok(is_queued ? devmem_queue_copy(queue, buffer, HOST, 0, buffer, 0, 0, size)
                        : devmem_copy(buffer, HOST, 0, buffer, 0, 0, size));
    assert_ok(devmem_queue_wait(queue));
    assert_ptr_equal(pointer_in(host), device_cells);

    fill_pattern(bytes, size, 2);
    assert_ok(devmem_write(buffer, 0, 0, size, bytes));
    assert_device_pattern(host, 0, 0, size, 2);
}

const struct core_case attached_cases[] = {
    CASE(an_update_leaves_attached_pointers, (size_t)UPDATES *MEMORIES),
    CASE(any_range_round_a_pointer_moves_exactly, 2),
    CASE(an_exit_leaves_the_hosts_pointer, (size_t)2 * MEMORIES),
    CASE(tracking_leaves_attached_pointers, (size_t)MOVES *MEMORIES),
    CASE(reads_writes_and_copies_move_every_byte, 2),
    {0}};
