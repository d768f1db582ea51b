/* Which buffers are evicted when a large request meets a device that is full of small ones. */
#include "cases.h"
#include "objects.h"
#include "random.h"

static const size_t TILE = 64 * KIB;
static const size_t REQUEST = 4 * MIB;

enum {
    TILES_MAX = 8192
};

static devmem_buffer *tiles[TILES_MAX];
static size_t tile_count;

static void write_number(size_t tile)
{
    devmem_access *access = NULL;
    assert_ok(devmem_access_begin(tiles[tile], 0, DEVMEM_WRITE, 0, TILE, &access));
    assert_ok(devmem_access_end(access));
    assert_ok(devmem_write(tiles[tile], 0, 0, sizeof tile, &tile));
}

/*
 * Fills the limit with tiles that only the device holds, and then uses them in random order, so
 * that a tile's age says nothing of its address. Each `mapped_every`th one cannot be evicted.
 */
static void fill_with_tiles(size_t limit, size_t mapped_every)
{
    assert_ok(devmem_pool_set_limit(0, limit));
    tile_count = limit / TILE;
    require(tile_count <= TILES_MAX);
    for (size_t tile = 0; tile < tile_count; tile++) {
        const bool is_tracked = mapped_every == 0 || tile % mapped_every != 0;
        assert_ok(devmem_buffer_create(
            TILE, 1, DEVMEM_UNINITIALIZED | (is_tracked ? DEVMEM_TRACKED : 0), &tiles[tile]));
        if (is_tracked) {
            write_number(tile);
        } else {
            assert_ok(devmem_enter(tiles[tile], 0, DEVMEM_ALLOC));
            assert_ok(devmem_write(tiles[tile], 0, 0, sizeof tile, &tile));
        }
        restart_watchdog();
    }
    uint64_t random = random_seed(1);
    for (size_t use = 0; use < 4 * tile_count; use++) {
        const size_t tile = random_below(&random, tile_count);
        if (devmem_buffer_is_tracked(tiles[tile])) {
            write_number(tile);
        }
    }
    assert_int_equal(stats_of(0).evictions, 0);
}

static void check_numbers(void)
{
    for (size_t tile = 0; tile < tile_count; tile++) {
        size_t number = SIZE_MAX;
        const int place = devmem_is_mapped(tiles[tile], 0) ? 0 : HOST;
        assert_ok(devmem_read(tiles[tile], place, 0, sizeof number, &number));
        assert_int_equal(number, tile);
    }
}

enum request {
    CREATE,
    ENTER,
    ACCESS,
    REQUESTS
};

/* Makes a request, which must evict little if it succeeds, and nothing if it fails. */
static devmem_status request_room(size_t request, size_t size)
{
    devmem_buffer *buffer = NULL;
    devmem_access *access = NULL;
    const devmem_pool_stats before = stats_of(0);
    if (request != CREATE) {
        assert_ok(devmem_buffer_create(size, 1, request == ACCESS ? DEVMEM_TRACKED : 0, &buffer));
    }
    const devmem_status status =
        request == CREATE  ? devmem_buffer_create_on(0, size, 1, DEVMEM_UNINITIALIZED, &buffer)
        : request == ENTER ? devmem_enter(buffer, 0, DEVMEM_ALLOC)
                           : devmem_access_begin(buffer, 0, DEVMEM_WRITE, 0, size, &access);
    const devmem_pool_stats after = stats_of(0);
    const size_t most = status == DEVMEM_OK ? 8 * size : 0;
    assert_in_range(after.evictions - before.evictions, 0, most / TILE);
    assert_in_range(after.bytes_from_device - before.bytes_from_device, 0, most);
    assert_ok(devmem_access_end(access));
    assert_ok(devmem_buffer_destroy(buffer));
    check_numbers();
    return status;
}

static void a_request_evicts_at_most_eight_times_its_size(size_t variant)
{
    static const struct {
        size_t limit, request, size;
    } trials[] = {{64 * MIB, ENTER, REQUEST},   {64 * MIB, ACCESS, REQUEST},
                  {64 * MIB, CREATE, MIB},      {64 * MIB, ACCESS, TILE},
                  {256 * MIB, CREATE, REQUEST}, {512 * MIB, CREATE, REQUEST}};
    fill_with_tiles(trials[variant].limit, 0);
    assert_ok(request_room(trials[variant].request, trials[variant].size));
}

/* With the pool on, the mappings leave no run that is long enough and no slab that can go. */
static void scattered_mappings_cause_no_useless_eviction(size_t request)
{
    fill_with_tiles(64 * MIB, 16);
    assert_status(request_room(request, REQUEST),
                  is_pooled() ? DEVMEM_ERR_DEVICE_MEMORY : DEVMEM_OK);
    assert_ok(request_room(request, 4 * TILE));
}

static void a_request_that_can_never_fit_evicts_nothing(size_t request)
{
    fill_with_tiles(8 * MIB, 2);
    assert_status(request_room(request, REQUEST + 4 * TILE), DEVMEM_ERR_DEVICE_MEMORY);
    assert_status(request_room(request, 3 * REQUEST), DEVMEM_ERR_DEVICE_MEMORY);
}

const struct core_case eviction_cases[] = {
    CASE(a_request_evicts_at_most_eight_times_its_size, 6),
    CASE(scattered_mappings_cause_no_useless_eviction, REQUESTS),
    CASE(a_request_that_can_never_fit_evicts_nothing, REQUESTS),
    {0}};
