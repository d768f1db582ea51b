/* The synchronous calls on buffers that are not tracked. */
#include "scenarios.h"

static unsigned char bytes[SIZE], other_bytes[SIZE];

static void count_release(void *data, void *releases)
{
    child_require(data);
    ++*(int *)releases;
}

void host_buffers(void)
{
    devmem_buffer *buffer = NULL;
    devmem_buffer *wrapped = NULL;
    devmem_buffer *constant = NULL;
    devmem_buffer *slice = NULL;
    devmem_buffer *found = NULL;
    int releases = 0;
    make_patterned(&buffer, SIZE, DEVMEM_UNINITIALIZED, 1);
    TRY(devmem_buffer_set_name(buffer, "first"));
    ATTEMPT(NULL, HOST, devmem_buffer_set_name(buffer, "second"))
    {
        child_require(strcmp(devmem_buffer_name(buffer), "first") == 0);
    }
    ASK(strcmp(devmem_buffer_name(buffer), "second") == 0);
    ASK(devmem_buffer_data(buffer) && devmem_buffer_size(buffer) == SIZE);
    ASK(devmem_buffer_count(buffer) == SIZE && devmem_buffer_element_size(buffer) == 1);
    MAKE(wrapped, devmem_buffer_wrap(bytes, SIZE, 1, 0, &wrapped));
    TRY(devmem_buffer_set_release(wrapped, count_release, &releases));
    MAKE(found, devmem_buffer_find(bytes + 1, HOST, &found, NULL));
    child_require(found == wrapped);
    MAKE(constant, devmem_buffer_wrap_const(other_bytes, SIZE, 1, 0, &constant));
    ASK(devmem_buffer_is_read_only(constant));
    MAKE(slice, devmem_buffer_slice(wrapped, KIB, KIB, &slice));
    TRY(devmem_enter(slice, 0, DEVMEM_TO));
    MAKE(found, devmem_buffer_find(other_bytes, HOST, &found, NULL));
    child_require(found == constant);
    DESTROY(wrapped);
    child_require(releases == 0);
    DESTROY(slice);
    child_require(releases == 1);
    DESTROY(constant);
    DESTROY(buffer);
}

void matrix(void)
{
    devmem_buffer *buffer = NULL;
    devmem_buffer *neighbour = NULL;
    void *address = NULL;
    size_t offset = 0;
    make_patterned(&buffer, SIZE, 0, 1);
    make_patterned(&neighbour, SIZE, 0, 2);
    TRY(devmem_enter(buffer, 0, DEVMEM_TO));
    TRY(devmem_enter(neighbour, 0, DEVMEM_TOFROM));
    TRY(devmem_enter_range(buffer, 1, DEVMEM_TO, KIB, 4 * KIB));
    ASK(devmem_is_mapped(buffer, 1) && devmem_is_present(devmem_buffer_data(buffer), 0));
    TRY(devmem_mapped_range(buffer, 1, &offset, NULL));
    MAKE(address, devmem_device_pointer(buffer, 1, offset, &address));
    scribble(buffer, HOST, 3);
    WRITE(buffer, 0, devmem_update(buffer, 0, DEVMEM_TO));
    WRITE(buffer, HOST, devmem_update_range(buffer, 1, DEVMEM_FROM, 2 * KIB, KIB));
    scribble(buffer, 0, 4);
    WRITE(buffer, HOST, devmem_exit(buffer, 0, DEVMEM_FROM));
    TRY(devmem_exit(buffer, 1, DEVMEM_RELEASE));
    TRY(devmem_enter(buffer, 1, DEVMEM_TO));
    TRY(devmem_exit(neighbour, 0, DEVMEM_DELETE));
    DESTROY(buffer);
    DESTROY(neighbour);
}

void device_buffers(void)
{
    enum {
        MADE = 4
    };
    devmem_buffer *made[MADE] = {0};
    devmem_buffer *adopted = NULL;
    void *address = NULL;
    int place = HOST;
    fill_pattern(bytes, SIZE, 1);
    for (size_t index = 0; index < MADE; index++) {
        watch(&made[index]);
    }
    MAKE(made[0], devmem_buffer_create_on(0, SIZE, 1, 0, &made[0]));
    MAKE(made[1], devmem_buffer_create_from(0, bytes, SIZE, 1, 0, &made[1]));
    MAKE(made[2], devmem_buffer_clone(1, made[1], 0, 0, &made[2]));
    MAKE(made[3], devmem_buffer_clone(HOST, made[2], 1, 0, &made[3]));
    child_require(memcmp(devmem_buffer_data(made[3]), bytes, SIZE) == 0);
    TRY(devmem_buffer_place(made[2], &place));
    MAKE(address, devmem_buffer_address(made[2], place, &address));
    MAKE(adopted, devmem_buffer_adopt(place, address, SIZE, 1, 0, &adopted));
    DESTROY(adopted);
    WRITE(made[0], 0, devmem_enter_onto(made[3], made[0], DEVMEM_TO));
    for (size_t index = 0; index < MADE; index++) {
        DESTROY(made[index]);
    }
}

/* Different bytes on the host and on each device. */
static void make_everywhere(devmem_buffer **buffer, unsigned seed)
{
    make_patterned(buffer, SIZE, 0, seed);
    for (int device = 0; device < DEVICES; device++) {
        child_require(!devmem_enter(*buffer, device, DEVMEM_ALLOC));
        scribble(*buffer, device, seed + 1 + (unsigned)device);
    }
}

void copies(void)
{
    devmem_buffer *a = NULL;
    devmem_buffer *b = NULL;
    make_everywhere(&a, 1);
    make_everywhere(&b, 4);
    WRITE(a, 0, devmem_copy(a, 0, 0, b, HOST, KIB, KIB));
    WRITE(a, HOST, devmem_copy(a, HOST, KIB, b, 1, 0, KIB));
    WRITE(a, 1, devmem_copy(a, 1, KIB, b, 0, 0, 6 * KIB));
    WRITE(b, 0, devmem_copy(b, 0, 0, a, 0, 0, 2 * KIB));
    scribble(a, 0, 7);
    ATTEMPT(a, 0, devmem_copy(a, 0, KIB, a, 0, 0, 6 * KIB))
    {
        scribble(a, 0, 7);
    }
    fill_pattern(bytes, SIZE, 8);
    WRITE(b, 1, devmem_write(b, 1, KIB, KIB, bytes));
    TRY(devmem_read(b, 1, KIB, KIB, other_bytes));
    child_require(memcmp(bytes, other_bytes, KIB) == 0);
    WRITE(b, 0, devmem_fill(b, 0, 0, KIB, bytes, 1));
    WRITE(b, 0, devmem_fill(b, 0, KIB, KIB, bytes, 2));
    WRITE(b, 0, devmem_fill(b, 0, 2 * KIB, KIB, bytes, 4));
    WRITE(b, 1, devmem_fill(b, 1, 0, 7 * KIB, bytes, 7));
    DESTROY(a);
    DESTROY(b);
}

void rectangles(void)
{
    devmem_buffer *a = NULL;
    devmem_buffer *b = NULL;
    const size_t extent[] = {100, 2, 2};
    const size_t wide[] = {512, 2048};
    const size_t narrow[] = {256, 1024};
    make_everywhere(&a, 1);
    make_everywhere(&b, 4);
    WRITE(a, 0, devmem_copy_rect(a, 0, 0, wide, b, HOST, 0, narrow, 3, extent));
    WRITE(a, 1, devmem_copy_rect(a, 1, 0, NULL, b, 0, 0, narrow, 2, extent));
    WRITE(b, HOST, devmem_update_rect(b, 1, DEVMEM_FROM, 8, wide, 2, extent));
    scribble(a, 0, 7);
    ATTEMPT(a, 0, devmem_copy_rect(a, 0, 50, wide, a, 0, 0, narrow, 3, extent))
    {
        scribble(a, 0, 7);
    }
    DESTROY(a);
    DESTROY(b);
}

void resizing(void)
{
    devmem_buffer *buffer = NULL;
    devmem_buffer *array = NULL;
    make_everywhere(&buffer, 1);
    TRY(devmem_buffer_resize(buffer, 3 * SIZE));
    TRY(devmem_buffer_resize(buffer, SIZE / 2));
    watch(&array);
    child_require(!devmem_buffer_clone(0, buffer, 1, 0, &array));
    TRY(devmem_buffer_resize(array, 2 * SIZE));
    TRY(devmem_buffer_resize(array, KIB));
    DESTROY(buffer);
    DESTROY(array);
}

void pinned_and_managed(void)
{
    devmem_buffer *pinned = NULL;
    devmem_buffer *wrapped = NULL;
    devmem_buffer *managed = NULL;
    devmem_queue *queue = NULL;
    make_patterned(&pinned, SIZE, DEVMEM_PINNED, 1);
    DO((void)devmem_buffer_is_pinned(pinned));
    TRY(devmem_buffer_resize(pinned, 2 * SIZE));
    fill_pattern(bytes, SIZE, 2);
    watch(&wrapped);
    MAKE(wrapped, devmem_buffer_wrap(bytes, SIZE, 1, DEVMEM_PINNED, &wrapped));
    TRY(devmem_enter(wrapped, 0, DEVMEM_TO));
    DESTROY(wrapped);
    DESTROY(pinned);
    TRY(devmem_pinned_trim());

    make_patterned(&managed, SIZE, DEVMEM_MANAGED, 3);
    ASK(devmem_buffer_is_managed(managed));
    TRY(devmem_enter(managed, 0, DEVMEM_TO));
    child_require(!devmem_queue_create(0, &queue));
    TRY(then_wait(queue, devmem_queue_prefetch(queue, managed, 0, 0, SIZE)));
    TRY(devmem_queue_destroy(queue));
    TRY(devmem_buffer_resize(managed, 2 * SIZE));
    DESTROY(managed);
}
