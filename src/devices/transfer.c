#include "devices/transfer.h"

#include "base/error.h"
#include "base/host_memory.h"
#include "devices/fast_path.h"
#include "devices/runtime.h"

#include <string.h>

enum {
    STAGING_MAX = 8 << 20,
    /* Below this, two copies through the host beat the many that an overlap takes on a device. */
    DIRECT_STEP_MIN = 1 << 20,
    /* Needs no allocation, so that short rows and fills cannot fail halfway. */
    ON_STACK = 4096,
};

/* Not between two devices. */
static devmem_status copy_directly(struct dm_address to, struct dm_address from, size_t bytes)
{
    if (!to.device && !from.device) {
        memmove(to.pointer, from.pointer, bytes);
        return DEVMEM_OK;
    }
    if (to.device && from.device && dm_is_native(to) && dm_is_native(from)) {
        return dm_native_copy(to, from, bytes);
    }
    const enum dm_way way = !from.device ? DM_UPLOAD : !to.device ? DM_DOWNLOAD : DM_WITHIN;
    return dm_runtime_copy(to.device ? to.device : from.device, way, to.pointer, from.pointer,
                           bytes);
}

/* In steps, through `staging` if there is one, and in the order that an overlap needs. */
static devmem_status copy_in_steps(struct dm_address to, struct dm_address from, size_t bytes,
                                   size_t step, void *staging)
{
    const bool backwards = to.device == from.device && to.pointer > from.pointer;
    devmem_status status = DEVMEM_OK;
    for (size_t done = 0; done < bytes && status == DEVMEM_OK; done += step) {
        const size_t length = dm_min(step, bytes - done);
        const size_t offset = backwards ? bytes - done - length : done;
        struct dm_address source = dm_address_plus(from, offset);
        if (staging) {
            status = copy_directly(dm_on_host(staging), source, length);
            source = dm_on_host(staging);
        }
        if (status == DEVMEM_OK) {
            status = copy_directly(dm_address_plus(to, offset), source, length);
        }
    }
    return status;
}

/* Short of memory, it takes smaller steps rather than fail. */
static devmem_status copy_through_host(struct dm_address to, struct dm_address from, size_t bytes)
{
    unsigned char small[ON_STACK];
    const size_t step = dm_min(bytes, STAGING_MAX);
    void *large = step > sizeof small ? dm_malloc(step) : NULL;
    const devmem_status status =
        copy_in_steps(to, from, bytes, large ? step : sizeof small, large ? large : small);
    dm_free(large);
    return status;
}

/* Only the fast path copies between two devices, and nothing between ranges that overlap. */
devmem_status dm_move(struct dm_address to, struct dm_address from, size_t bytes)
{
    if (bytes == 0 || (to.device == from.device && to.pointer == from.pointer)) {
        return DEVMEM_OK;
    }
    if (!to.device || !from.device) {
        return copy_directly(to, from, bytes);
    }
    if (to.device != from.device && dm_is_native(to) && dm_is_native(from)) {
        return dm_native_copy(to, from, bytes);
    }
    const uintptr_t a = (uintptr_t)to.pointer;
    const uintptr_t b = (uintptr_t)from.pointer;
    const size_t distance = a > b ? a - b : b - a;
    if (to.device == from.device && distance >= dm_min(bytes, DIRECT_STEP_MIN)) {
        return copy_in_steps(to, from, bytes, dm_min(distance, bytes), NULL);
    }
    return copy_through_host(to, from, bytes);
}

/* Repeats the first `filled` bytes up to `bytes`, doubling them with each copy. */
static devmem_status repeat(struct dm_address start, size_t filled, size_t bytes)
{
    /* The host rereads a piece that stays in its cache. */
    size_t piece = filled;
    devmem_status status = DEVMEM_OK;
    while (filled < bytes && status == DEVMEM_OK) {
        const size_t length = dm_min(piece, bytes - filled);
        status = copy_directly(dm_address_plus(start, filled), start, length);
        filled += length;
        piece = start.device || filled <= (size_t)16 * ON_STACK ? filled : piece;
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
    if (pattern_size == 1 && to.device->hardware->set_bytes) {
        return to.device->hardware->set_bytes(to.device, to.pointer, first, bytes);
    }
    devmem_status status =
        to.device ? dm_native_fill(to, bytes, pattern, pattern_size) : DEVMEM_ERR_UNSUPPORTED;
    if (status != DEVMEM_ERR_UNSUPPORTED) {
        return status;
    }
    unsigned char seed[ON_STACK];
    size_t seed_size = pattern_size;
    if (to.device && pattern_size < sizeof seed) {
        seed_size = dm_min(bytes, sizeof seed / pattern_size * pattern_size);
        memcpy(seed, pattern, pattern_size);
        repeat(dm_on_host(seed), pattern_size, seed_size);
        pattern = seed;
    }
    status = copy_directly(to, dm_on_host(pattern), seed_size);
    return status == DEVMEM_OK ? repeat(to, seed_size, bytes) : status;
}
