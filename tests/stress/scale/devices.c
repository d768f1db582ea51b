/* The most devices, arrays and dimensions that devmem allows, with kernels. */
#include "caps.h"
#include "places.h"

#include <devmem/access.h>
#include <devmem/pipeline.h>
#include <devmem/queue.h>

enum {
    DEVICES = DEVMEM_EMULATE_MAX,
    COUNT = 10000
};

static void add(int *values, int amount, int device)
{
#pragma omp target teams distribute parallel for device(device)
    for (int index = 0; index < COUNT; index++) {
        values[index] += amount + index;
    }
}

static void one_buffer_is_on_every_device(void **state)
{
    (void)state;
    devmem_buffer *buffer = NULL;
    devmem_queue *queues[DEVICES];
    assert_int_equal(devmem_device_count(), DEVICES);
    assert_ok(devmem_buffer_create(COUNT, sizeof(int), 0, &buffer));
    int *values = devmem_buffer_data(buffer);
    for (int device = 0; device < DEVICES; device++) {
        assert_ok(devmem_queue_create(device, &queues[device]));
        assert_ok(devmem_queue_enter(queues[device], buffer, DEVMEM_TO));
    }
    assert_refused(devmem_enter(buffer, DEVICES, DEVMEM_TO), NO_DEVICE, "64");
    for (int device = 0; device < DEVICES; device++) {
        assert_ok(devmem_queue_destroy(queues[device]));
        add(values, device, device);
    }
    assert_int_equal(values[COUNT - 1], 0);
    assert_ok(devmem_buffer_resize(buffer, (size_t)2 * COUNT));
    values = devmem_buffer_data(buffer);
    for (int device = 0; device < DEVICES; device++) {
        assert_ok(devmem_exit(buffer, device, DEVMEM_FROM));
        for (int index = 0; index < 2 * COUNT; index++) {
            assert_int_equal(values[index], index < COUNT ? device + index : 0);
        }
    }
    assert_ok(devmem_buffer_destroy(buffer));
}

static void a_tracked_buffer_visits_every_device(void **state)
{
    (void)state;
    devmem_buffer *buffer = NULL;
    devmem_access *access = NULL;
    const size_t size = COUNT * sizeof(int);
    assert_ok(devmem_buffer_create(COUNT, sizeof(int), DEVMEM_TRACKED, &buffer));
    int *values = devmem_buffer_data(buffer);
    for (int device = 0; device < DEVICES; device++) {
        assert_ok(devmem_access_begin(buffer, device, DEVMEM_READ_WRITE, 0, size, &access));
        add(values, device, device);
        assert_ok(devmem_access_end(access));
    }
    assert_ok(devmem_access_begin(buffer, HOST, DEVMEM_READ, 0, size, &access));
    for (int index = 0; index < COUNT; index++) {
        assert_int_equal(values[index], DEVICES * (DEVICES - 1) / 2 + DEVICES * index);
    }
    assert_ok(devmem_access_end(access));
    assert_ok(devmem_buffer_destroy(buffer));
}

static devmem_status number_each_array(const devmem_chunk *chunk, void *context)
{
    (void)context;
    const size_t count = chunk->count;
    for (int array = 0; array < DEVMEM_PIPELINE_MAX; array++) {
        int *values = chunk->data[array];
#pragma omp target device(chunk->device) is_device_ptr(values)
        for (size_t index = 0; index < count; index++) {
            values[index] += array;
        }
    }
    return DEVMEM_OK;
}

static void a_pipeline_has_the_most_arrays_and_devices(void **state)
{
    (void)state;
    static int arrays[DEVMEM_PIPELINE_MAX + 1][COUNT];
    devmem_pipeline *pipeline = NULL;
    assert_ok(devmem_pipeline_create(COUNT, &pipeline));
    assert_ok(devmem_pipeline_set_chunk_size(pipeline, COUNT / (3 * DEVICES)));
    for (int array = 0; array < DEVMEM_PIPELINE_MAX; array++) {
        for (int index = 0; index < COUNT; index++) {
            arrays[array][index] = index;
        }
        assert_ok(devmem_pipeline_add_in_place(pipeline, arrays[array], sizeof(int)));
        assert_ok(devmem_pipeline_add_device(pipeline, array));
    }
    assert_refused(devmem_pipeline_add_input(pipeline, arrays[DEVMEM_PIPELINE_MAX], sizeof(int)),
                   ARGUMENT, "at most 64");
    assert_ok(devmem_pipeline_run(pipeline, number_each_array, NULL, NULL));
    for (int array = 0; array < DEVMEM_PIPELINE_MAX; array++) {
        for (int index = 0; index < COUNT; index++) {
            assert_int_equal(arrays[array][index], index + array);
        }
    }
    assert_ok(devmem_pipeline_destroy(pipeline));
}

/* From the first device to the last, a cube of side 2 out of one of side 3. */
static void a_rectangle_has_the_most_dimensions(void **state)
{
    (void)state;
    size_t extent[DEVMEM_RECT_MAX + 1];
    size_t pitches[DEVMEM_RECT_MAX];
    for (size_t axis = 0, pitch = 3; axis < DEVMEM_RECT_MAX; axis++, pitch *= 3) {
        extent[axis] = extent[axis + 1] = 2;
        pitches[axis] = pitch;
    }
    const size_t volume = (size_t)1 << DEVMEM_RECT_MAX;
    devmem_buffer *from = buffer_at((struct site){0, true}, pitches[DEVMEM_RECT_MAX - 1], 1);
    devmem_buffer *to = buffer_at((struct site){DEVICES - 1, true}, volume, 2);
    assert_refused(devmem_copy_rect(to, DEVICES - 1, 0, NULL, from, 0, 0, pitches,
                                    DEVMEM_RECT_MAX + 1, extent),
                   ARGUMENT, "dimensions");
    assert_ok(
        devmem_copy_rect(to, DEVICES - 1, 0, NULL, from, 0, 0, pitches, DEVMEM_RECT_MAX, extent));
    const unsigned char *bytes = contents_at(to, DEVICES - 1);
    for (size_t corner = 0; corner < volume; corner++) {
        size_t offset = corner & 1;
        for (size_t axis = 1; axis < DEVMEM_RECT_MAX; axis++) {
            offset += (corner >> axis & 1) * pitches[axis - 1];
        }
        assert_int_equal(bytes[corner], pattern_at(1, offset));
    }
    assert_ok(devmem_buffer_destroy(from));
    assert_ok(devmem_buffer_destroy(to));
}

int main(void)
{
    /* Most of this is the untouched stacks of a pipeline's threads. */
    cap_memory(4 * GIB);
    cap_seconds(60);
    assert_refused(devmem_emulate(DEVICES + 1), ARGUMENT, "64");
    assert_ok(devmem_emulate(DEVICES));
    fixture_start();
    const struct CMUnitTest devices[] = {
        DEVICE_TEST(one_buffer_is_on_every_device),
        DEVICE_TEST(a_tracked_buffer_visits_every_device),
        DEVICE_TEST(a_pipeline_has_the_most_arrays_and_devices),
        DEVICE_TEST(a_rectangle_has_the_most_dimensions),
    };
    return cmocka_run_group_tests(devices, NULL, NULL) != 0;
}
