/* Statistics and limits. The module's types set their own `struct_size`. */
#include "outcome.h"
#include "places.h"

#include <devmem/pool.h>

/* Fortran's integers are signed, so a negative size would otherwise be taken for a huge one. */
static devmem_status check_size(int64_t bytes)
{
    return bytes >= 0 ? DEVMEM_OK
                      : dm_refuse(DEVMEM_ERR_ARGUMENT, "the size, %lld bytes, is negative",
                                  (long long)bytes);
}

/* DEVMEM_NO_LIMIT is the largest integer in both languages, which in Fortran has one bit less. */
static size_t for_fortran(size_t limit)
{
    return limit > INT64_MAX ? INT64_MAX : limit;
}

void devmem_fortran_pool_get_stats(devmem_pool_stats *stats, const int *device, int *stat,
                                   const CFI_cdesc_t *errmsg)
{
    const devmem_status status = devmem_pool_get_stats(dm_device_or_default(device), stats);
    stats->limit = for_fortran(stats->limit);
    stats->idle_limit = for_fortran(stats->idle_limit);
    dm_finish("devmem_pool_get_stats", status, stat, errmsg);
}

void devmem_fortran_pinned_get_stats(devmem_pinned_stats *stats, int *stat,
                                     const CFI_cdesc_t *errmsg)
{
    const devmem_status status = devmem_pinned_get_stats(stats);
    stats->limit = for_fortran(stats->limit);
    dm_finish("devmem_pinned_get_stats", status, stat, errmsg);
}

void devmem_fortran_pool_set_limit(int64_t bytes, const int *device, int *stat,
                                   const CFI_cdesc_t *errmsg)
{
    devmem_status status = check_size(bytes);
    if (status == DEVMEM_OK) {
        status = devmem_pool_set_limit(dm_device_or_default(device),
                                       bytes == INT64_MAX ? DEVMEM_NO_LIMIT : (size_t)bytes);
    }
    dm_finish("devmem_pool_set_limit", status, stat, errmsg);
}

void devmem_fortran_pool_trim(const int64_t *keep_bytes, const int *device, int *stat,
                              const CFI_cdesc_t *errmsg)
{
    const int64_t keep = keep_bytes ? *keep_bytes : 0;
    devmem_status status = check_size(keep);
    if (status == DEVMEM_OK) {
        status = devmem_pool_trim(dm_device_or_default(device), (size_t)keep);
    }
    dm_finish("devmem_pool_trim", status, stat, errmsg);
}

int devmem_fortran_device_count(void)
{
    return devmem_device_count();
}

bool devmem_fortran_device_has_own_memory(const int *device)
{
    return devmem_device_has_own_memory(dm_device_or_default(device));
}
