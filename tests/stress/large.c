/* Sizes and offsets beyond 32 bits. It needs 4.1 GiB on the device, and as much on the host. */
#include "places.h"

static const size_t SIZE = 4 * GIB + 4096;

static void buffers_above_4_gib_work(void **state)
{
    (void)state;
    devmem_buffer *only = NULL;
    devmem_buffer *mirrored = NULL;
    devmem_buffer *tail = NULL;
    size_t free_bytes = 0;
    assert_ok(devmem_pool_available(0, &free_bytes));
    if (free_bytes < SIZE + 2 * GIB) {
        skip();
    }
    assert_ok(devmem_buffer_create_on(0, SIZE / 8, 8, DEVMEM_UNINITIALIZED, &only));
    assert_ok(devmem_fill(only, 0, 0, SIZE, "abcdefgh", 8));
    assert_ok(devmem_write(only, 0, 4 * GIB + 8, 3, "END"));
    assert_ok(devmem_buffer_clone(HOST, only, 0, 0, &mirrored));
    assert_ok(devmem_buffer_destroy(only));
    assert_int_equal(devmem_buffer_count(mirrored), SIZE / 8);
    char *host = devmem_buffer_data(mirrored);
    assert_memory_equal(host, "abcdefghabcdefgh", 16);
    assert_memory_equal(host + 4 * GIB, "abcdefghENDdefgh", 16);

    assert_ok(devmem_enter(mirrored, 0, DEVMEM_TO));
    assert_ok(devmem_copy_rect(mirrored, 0, 0, NULL, mirrored, 0, 8, (size_t[]){4 * GIB}, 2,
                               (size_t[]){3, 2}));
    assert_ok(devmem_buffer_slice(mirrored, 4 * GIB, 16, &tail));
    assert_ok(devmem_copy(tail, 0, 0, mirrored, 0, 0, 6));
    assert_ok(devmem_update(tail, 0, DEVMEM_FROM));
    assert_memory_equal(host + 4 * GIB, "abcENDghEND", 11);
    assert_memory_equal(host, "abcdefgh", 8);
    assert_ok(devmem_buffer_destroy(tail));
    assert_ok(devmem_buffer_destroy(mirrored));
}

int main(void)
{
    devmem_emulate_set_poison(false);
    fixture_start();
    const struct CMUnitTest large[] = {DEVICE_TEST(buffers_above_4_gib_work)};
    return cmocka_run_group_tests(large, NULL, NULL) != 0;
}
