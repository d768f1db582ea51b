#include "fixture.h"

#include "driver.h"

#include <dlfcn.h>
#include <omp.h>
#include <stdio.h>

enum {
    SKIPPED = 77
};

static bool pooled;
static devmem_pool_stats at_start;

bool is_module(const char *name)
{
    const char *module = devmem_device_module(0);
    return module && strcmp(module, name) == 0;
}

void fixture_start(void)
{
    const char *library = getenv("DEVMEM_TEST_LOAD");
    if (library && !dlopen(library, RTLD_NOW)) {
        fprintf(stderr, "%s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    const char *expected = getenv("DEVMEM_TEST_MODULE");
    if (expected && strcmp(expected, "GPU") == 0) {
        if (!is_module("NVIDIA_GPU") && !is_module("AMD_GPU")) {
            puts("skipped: device 0 is not a GPU");
            exit(SKIPPED);
        }
    } else if (!expected || !is_module(expected)) {
        fprintf(stderr, "DEVMEM_TEST_MODULE is %s, but device 0 is %s; run this through ctest\n",
                expected ? expected : "not set", devmem_device_name(0));
        exit(EXIT_FAILURE);
    }
    const char *devices = getenv("DEVMEM_TEST_DEVICES");
    if (devices && devmem_device_count() != strtol(devices, NULL, 10)) {
        fprintf(stderr, "there are %d devices, not %s\n", devmem_device_count(), devices);
        exit(EXIT_FAILURE);
    }
    printf("device 0: %s\n", devmem_device_name(0));
    pooled = !getenv("DEVMEM_POOL");
}

int fixture_setup(void **state)
{
    (void)state;
    assert_ok(devmem_pool_trim(0, 0));
    at_start = stats_of(0);
    return 0;
}

static void check_nothing_is_left_in_the_driver(void)
{
    const struct driver *driver = standin_driver();
    assert_ok(devmem_pinned_trim());
    if (driver) {
        struct standin_cuda_live live;
        driver->inject(NULL, 0, 0, 0);
        driver->live(&live);
        assert_int_equal(driver->violations(), 0);
        assert_int_equal(live.streams + live.registrations + live.managed, 0);
        /* Each device keeps one event. */
        assert_in_range(live.events, 0, 2);
    }
}

int fixture_teardown(void **state)
{
    (void)state;
    check_nothing_is_left_in_the_driver();
    devmem_log_set_callback(NULL, NULL);
    assert_ok(devmem_log_set_level(DEVMEM_LOG_WARNING));
    assert_ok(devmem_pool_set_limit(0, at_start.limit));
    assert_ok(devmem_pool_set_idle_limit(0, at_start.idle_limit));
    assert_ok(devmem_pool_set_headroom(0, at_start.headroom));
    assert_ok(devmem_pool_set_enabled(0, pooled));
    assert_ok(devmem_pool_trim(0, 0));
    const devmem_pool_stats now = stats_of(0);
    assert_int_equal(now.in_use, at_start.in_use);
    assert_int_equal(now.reserved, at_start.reserved);
    assert_int_equal(now.mappings, at_start.mappings);
    return 0;
}

bool has_own_memory(void)
{
    return !is_module("HOST") && !getenv("STANDIN_PLUGIN_SHARED");
}

bool has_bounded_memory(void)
{
    return !getenv("DEVMEM_TEST_UNBOUNDED");
}

bool is_pooled(void)
{
    return pooled && has_own_memory();
}

void need_own_memory(void)
{
    if (!has_own_memory()) {
        skip();
    }
}

void need_pool(void)
{
    if (!is_pooled()) {
        skip();
    }
}

void need_two_devices(void)
{
    if (devmem_device_count() < 2) {
        skip();
    }
}

devmem_pool_stats stats_of(int device)
{
    devmem_pool_stats stats = {.struct_size = sizeof stats};
    assert_ok(devmem_pool_get_stats(device, &stats));
    return stats;
}

enum {
    PATTERN_PIECE = 4096
};

/*
 * Instrumented, this loop would take most of the tests' time. It writes only to its callers' own
 * memory, and the sanitizers still see their memcpy and memcmp.
 */
#ifndef __clang__
__attribute__((optimize("O2"), no_profile_instrument_function))
#endif
__attribute__((no_sanitize("address", "undefined", "thread"))) static void
make_pattern(unsigned char *piece, unsigned seed, size_t first, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        piece[index] = (unsigned char)(((first + index) * UINT64_C(0x9E3779B97F4A7C15) >> 56) +
                                       (size_t)seed * 37);
    }
}

unsigned char pattern_at(unsigned seed, size_t index)
{
    unsigned char byte = 0;
    make_pattern(&byte, seed, index, 1);
    return byte;
}

void fill_pattern(void *bytes, size_t size, unsigned seed)
{
    unsigned char piece[PATTERN_PIECE];
    for (size_t first = 0; first < size; first += PATTERN_PIECE) {
        const size_t count = size - first < PATTERN_PIECE ? size - first : PATTERN_PIECE;
        make_pattern(piece, seed, first, count);
        memcpy((unsigned char *)bytes + first, piece, count);
    }
}

void check_pattern(const void *bytes, size_t first, size_t end, unsigned seed, const char *file,
                   int line)
{
    unsigned char piece[PATTERN_PIECE];
    for (; first < end; first += PATTERN_PIECE) {
        const unsigned char *actual = (const unsigned char *)bytes + first;
        const size_t count = end - first < PATTERN_PIECE ? end - first : PATTERN_PIECE;
        make_pattern(piece, seed, first, count);
        for (size_t index = memcmp(actual, piece, count) == 0 ? count : 0; index < count; index++) {
            if (actual[index] != piece[index]) {
                print_error("byte %zu is %u, not pattern %u's %u\n", first + index, actual[index],
                            seed, piece[index]);
                _fail(file, line);
            }
        }
    }
}

devmem_buffer *patterned_buffer(size_t size, unsigned seed)
{
    devmem_buffer *buffer = NULL;
    assert_ok(devmem_buffer_create(size, 1, DEVMEM_UNINITIALIZED, &buffer));
    fill_pattern(devmem_buffer_data(buffer), size, seed);
    return buffer;
}

int runtime_number(int device)
{
    return is_module("HOST") ? omp_get_initial_device() : device;
}

void *runtime_address(const void *host, int device)
{
    device = runtime_number(device);
    require(!has_own_memory() || omp_target_is_present(host, device));
    void *address = (void *)host;
    void *translated = NULL;
#pragma omp target data device(device) use_device_ptr(address)
    translated = address;
    return translated;
}

void peek_device(const void *host, int device, void *copy, size_t size)
{
    require(omp_target_memcpy(copy, runtime_address(host, device), size, 0, 0,
                              omp_get_initial_device(), runtime_number(device)) == 0);
}

void *pointer_on_device(const void *pointer_address)
{
    void *value = NULL;
    peek_device(pointer_address, 0, &value, sizeof value);
    return value;
}

void poke_device(const void *host, int device, const void *contents, size_t size)
{
    require(omp_target_memcpy(runtime_address(host, device), contents, size, 0, 0,
                              runtime_number(device), omp_get_initial_device()) == 0);
}

void poke_pattern(const void *host, int device, size_t first, size_t end, unsigned seed)
{
    unsigned char *contents = malloc(end);
    require(contents);
    fill_pattern(contents, end, seed);
    poke_device((const char *)host + first, device, contents + first, end - first);
    free(contents);
}

void check_device_pattern(const void *host, int device, size_t first, size_t end, unsigned seed,
                          const char *file, int line)
{
    unsigned char *copy = calloc(end, 1);
    require(copy);
    peek_device((const char *)host + first, device, copy + first, end - first);
    check_pattern(copy, first, end, seed, file, line);
    free(copy);
}
