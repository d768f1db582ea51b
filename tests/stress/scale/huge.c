/* A buffer of 8 GiB, with no second copy: its host bytes are the same few pages over and over. */
#include "caps.h"
#include "places.h"

#include <devmem/access.h>

#include <sys/mman.h>

/* It does not divide 4 GiB, so an offset that lost its high bits finds other bytes. */
static const size_t PERIOD = 3 * MIB;
static const size_t SIZE = 8 * GIB + 4096;

static unsigned char *repeated_pages(void)
{
    const size_t span = (SIZE / PERIOD + 1) * PERIOD;
    unsigned char *bytes = mmap(NULL, span, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(bytes != MAP_FAILED);
    require(mmap(bytes, PERIOD, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1,
                 0) == bytes);
    fill_pattern(bytes, PERIOD, 1);
    for (size_t offset = PERIOD; offset < span; offset += PERIOD) {
        require(mremap(bytes, 0, PERIOD, MREMAP_MAYMOVE | MREMAP_FIXED, bytes + offset) ==
                bytes + offset);
    }
    return bytes;
}

static void check_samples(const unsigned char *host)
{
    unsigned char sample[64];
    for (size_t offset = 0; offset < SIZE; offset += 64 * MIB) {
        peek_device(host + offset, 0, sample, sizeof sample);
        assert_memory_equal(sample, host + offset, sizeof sample);
    }
}

static void eight_gib_go_to_the_device_and_parts_come_back(void **state)
{
    (void)state;
    size_t available = 0;
    assert_ok(devmem_pool_available(0, &available));
    if (available < SIZE + GIB) {
        print_message("skipped: device 0 has room for only %zu MiB\n", available / MIB);
        exit(77);
    }
    unsigned char *host = repeated_pages();
    devmem_buffer *buffer = NULL;
    devmem_buffer *tail = NULL;
    /* The second buffer takes over the first one's pages. */
    assert_ok(devmem_pool_set_idle_limit(0, DEVMEM_NO_LIMIT));
    assert_ok(devmem_buffer_wrap(host, SIZE / 8, 8, 0, &buffer));
    assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
    check_samples(host);
    assert_ok(devmem_fill(buffer, 0, 8, SIZE - 8, "abcdefgh", 8));
    assert_ok(devmem_write(buffer, 0, 4 * GIB, 3, "MID"));
    assert_ok(devmem_buffer_slice(buffer, 8 * GIB, 16, &tail));
    assert_ok(devmem_copy(tail, 0, 8, buffer, 0, 4 * GIB, 3));
    assert_ok(devmem_update(tail, 0, DEVMEM_FROM));
    assert_memory_equal(host + 8 * GIB, "abcdefghMIDdefgh", 16);
    assert_ok(devmem_buffer_destroy(tail));
    assert_ok(devmem_buffer_destroy(buffer));

    devmem_access *access = NULL;
    size_t stale = 0;
    assert_ok(devmem_buffer_wrap(host, SIZE, 1, DEVMEM_TRACKED, &buffer));
    assert_ok(devmem_write(buffer, 0, SIZE - 3, 3, "END"));
    assert_ok(devmem_stale_bytes(buffer, 0, 0, SIZE, &stale));
    assert_int_equal(stale, SIZE - 3);
    assert_ok(devmem_access_begin(buffer, 0, DEVMEM_READ, 0, SIZE, &access));
    check_samples(host);
    assert_ok(devmem_access_end(access));
    assert_ok(devmem_evict(buffer, 0));
    assert_memory_equal(host + SIZE - 3, "END", 3);
    assert_int_equal(stats_of(0).bytes_from_device, 16 + 3);
    assert_ok(devmem_buffer_destroy(buffer));
}

int main(void)
{
    cap_memory(9 * GIB);
    cap_seconds(200);
    devmem_emulate_set_poison(false);
    fixture_start();
    const struct CMUnitTest huge[] = {DEVICE_TEST(eight_gib_go_to_the_device_and_parts_come_back)};
    return cmocka_run_group_tests(huge, NULL, NULL) != 0;
}
