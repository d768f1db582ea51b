/* The pools' settings, which must never change a byte, and their books. */
#include "model.h"

static devmem_pool_stats books_of(int device)
{
    devmem_pool_stats stats = {.struct_size = sizeof stats};
    expect(devmem_pool_get_stats(device, &stats) == DEVMEM_OK);
    expect(stats.in_use <= stats.reserved && stats.in_use <= stats.peak_in_use);
    expect(stats.reserved <= stats.peak_reserved);
    expect(stats.largest_free_block <= stats.reserved - stats.in_use);
    return stats;
}

static void set_limit(int variant)
{
    (void)variant;
    const int device = draw_device();
    const size_t limit = one_in(4) ? below(3) * below(16 * KIB) : DEVMEM_NO_LIMIT;
    note(" %zu", limit);
    if (judge(devmem_pool_set_limit(device, limit))) {
        my.limit[device] = limit;
        expect(my.shared || books_of(device).limit == limit);
    }
}

static void set_idle_limit(int variant)
{
    (void)variant;
    const int device = draw_device();
    const size_t limit = below(4) * 4 * MIB;
    if (judge(devmem_pool_set_idle_limit(device, limit))) {
        expect(my.shared || books_of(device).idle_limit == limit);
    }
}

static void set_headroom(int variant)
{
    (void)variant;
    const int device = draw_device();
    const size_t headroom = below(16 * MIB);
    if (judge(devmem_pool_set_headroom(device, headroom))) {
        expect(my.shared || books_of(device).headroom == headroom);
    }
}

/* A run that began with the pool off has it mostly off, and the other way round. */
static void set_enabled(int variant)
{
    (void)variant;
    const int device = draw_device();
    const bool enabled = is_pooled() != one_in(5);
    note(" %d", enabled);
    judge(devmem_pool_set_enabled(device, enabled));
}

static void trim(int variant)
{
    (void)variant;
    const int device = draw_device();
    judge(devmem_pool_trim(device, below(2) * 2 * MIB));
    judge(one_in(2) ? devmem_pinned_trim() : devmem_pinned_set_limit(below(4) * 16 * MIB));
}

/* A request that no reserved memory could hold, and that is beyond the limit, whoever set it. */
static void exceed_limit(int variant)
{
    (void)variant;
    const int device = (int)below((size_t)machine.devices);
    if (my.limit[device] == DEVMEM_NO_LIMIT) {
        return;
    }
    const size_t size =
        my.shared ? (size_t)1 << 60 : my.limit[device] + books_of(device).reserved + 1;
    devmem_buffer *handle = NULL;
    fault(true, IS(DEVICE_MEMORY));
    judge(devmem_buffer_create_on(device, size, 1, 0, &handle));
}

static void audit(int variant)
{
    (void)variant;
    const int device = draw_device();
    size_t available = 1;
    if (!judge(devmem_pool_available(device, &available))) {
        expect(available == 0);
        return;
    }
    const devmem_pool_stats stats = books_of(device);
    size_t bytes = 0;
    for (const struct body *body = my.bodies; body < my.bodies + BODIES; body++) {
        if (body->live &&
            (body->on[device].allocated || (body->home == device && !body->borrowed))) {
            bytes += body->on[device].bytes;
        }
    }
    expect(stats.in_use >= bytes);
    expect(my.shared || available <= (stats.limit > stats.reserved ? stats.limit : stats.reserved));
}

#define SETS (SUCCEEDS | IS(NO_DEVICE))

const struct operation pool_operations[] = {
    {"pool_set_limit", set_limit, 0, 4, SETS},
    {"pool_set_idle_limit", set_idle_limit, 0, 3, SETS},
    {"pool_set_headroom", set_headroom, 0, 3, SETS},
    {"pool_set_enabled", set_enabled, 0, 3, SETS},
    {"pool_trim", trim, 0, 3, SETS},
    {"exceed the limit", exceed_limit, 0, 3, IS(DEVICE_MEMORY)},
    {"pool_available", audit, 0, 4, SETS},
    {0}};
