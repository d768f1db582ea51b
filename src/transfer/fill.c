/* Filling a range with a pattern. */
#include "base/host_memory.h"
#include "devices/fast_path.h"
#include "transfer/copy.h"

#include <string.h>

enum {
    SEED_BYTES = 4096,
    CACHED_BYTES = 64 << 10
};

/* Repeats the first `filled` bytes up to `bytes`, doubling them with each copy. */
static devmem_status repeat(struct dm_address start, size_t filled, size_t bytes)
{
    /* The host rereads a piece that stays in its cache. */
    size_t piece = filled;
    devmem_status status = DEVMEM_OK;
    while (filled < bytes && status == DEVMEM_OK) {
        const size_t length = dm_min(piece, bytes - filled);
        status = dm_move(dm_address_plus(start, filled), start, length);
        filled += length;
        piece = start.device || filled <= CACHED_BYTES ? filled : piece;
    }
    return status;
}

/* A zero of any type repeats every byte, and many other patterns every two or four. */
static size_t shortest_period(const unsigned char *pattern, size_t size)
{
    for (size_t period = 1; period <= 4 && size % period == 0; period *= 2) {
        if (memcmp(pattern, pattern + period, size - period) == 0) {
            return period;
        }
    }
    return size;
}

devmem_status dm_fill(struct dm_address to, size_t bytes, const void *pattern, size_t pattern_size)
{
    if (bytes == 0) {
        return DEVMEM_OK;
    }
    pattern_size = shortest_period(pattern, pattern_size);
    const int first = *(const unsigned char *)pattern;
    if (pattern_size == 1 && !to.device) {
        memset(to.pointer, first, bytes);
        return DEVMEM_OK;
    }
    devmem_status status =
        to.device ? dm_native_fill(to, bytes, pattern, pattern_size) : DEVMEM_ERR_UNSUPPORTED;
    if (status != DEVMEM_ERR_UNSUPPORTED) {
        return status;
    }
    unsigned char seed[SEED_BYTES];
    size_t seed_size = pattern_size;
    if (to.device && pattern_size < sizeof seed) {
        seed_size = dm_min(bytes, sizeof seed / pattern_size * pattern_size);
        memcpy(seed, pattern, pattern_size);
        repeat(dm_on_host(seed), pattern_size, seed_size);
        pattern = seed;
    }
    status = dm_move(to, dm_on_host(pattern), seed_size);
    return status == DEVMEM_OK ? repeat(to, seed_size, bytes) : status;
}
