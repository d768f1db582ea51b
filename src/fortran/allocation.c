/* Pointer arrays in pinned, managed or tracked memory. */
#include "arrays.h"
#include "outcome.h"
#include "places.h"
#include "section.h"

#include <devmem/access.h>

#include <omp.h>
#include <stdint.h>

static const char maker[] = "devmem_allocate";

/* Reads a bound for each dimension, from integers of 4 or 8 bytes. */
static devmem_status read_bounds(const CFI_cdesc_t *list, const char *name, int rank,
                                 CFI_index_t *out)
{
    if (!list->base_addr || list->rank > 1 ||
        (list->type != CFI_type_int32_t && list->type != CFI_type_int64_t)) {
        return dm_refuse(DEVMEM_ERR_ARGUMENT, "%s must be a list of integers of 4 or 8 bytes",
                         name);
    }
    const CFI_index_t count = list->rank == 0 ? 1 : list->dim[0].extent;
    if (count != rank) {
        return dm_refuse(DEVMEM_ERR_ARGUMENT, "%s has %td bounds, but the array has rank %d", name,
                         count, rank);
    }
    for (int index = 0; index < rank; index++) {
        const void *bound = (char *)list->base_addr + (index ? index * list->dim[0].sm : 0);
        out[index] =
            list->type == CFI_type_int32_t ? *(const int32_t *)bound : *(const int64_t *)bound;
    }
    return DEVMEM_OK;
}

/* Lays the array out in `dim`, and gives its size. */
static devmem_status lay_out(const CFI_cdesc_t *array, const CFI_cdesc_t *upper,
                             const CFI_cdesc_t *lower, CFI_dim_t *dim, size_t *out)
{
    CFI_index_t lowest[CFI_MAX_RANK] = {0};
    CFI_index_t highest[CFI_MAX_RANK] = {0};
    devmem_status status = read_bounds(upper, "upper", array->rank, highest);
    if (status == DEVMEM_OK && lower) {
        status = read_bounds(lower, "lower", array->rank, lowest);
    }
    CFI_index_t bytes = (CFI_index_t)array->elem_len;
    for (int index = 0; status == DEVMEM_OK && index < array->rank; index++) {
        const CFI_index_t first = lower ? lowest[index] : 1;
        CFI_index_t extent = 0;
        const bool overflows =
            highest[index] >= first && (__builtin_sub_overflow(highest[index], first, &extent) ||
                                        __builtin_add_overflow(extent, 1, &extent));
        dim[index] = (CFI_dim_t){.lower_bound = first, .extent = extent, .sm = bytes};
        if (overflows || __builtin_mul_overflow(bytes, extent, &bytes)) {
            status = dm_refuse(DEVMEM_ERR_ARGUMENT, "the size of the array overflows 63 bits");
        }
    }
    *out = (size_t)bytes;
    return status;
}

/* An empty array takes one element, so that it has an address to be found by. */
static size_t bytes_to_reserve(const CFI_cdesc_t *array, size_t bytes)
{
    return bytes > 0 ? bytes : array->elem_len;
}

static devmem_status create(size_t count, size_t element_size, unsigned flags, const int *device,
                            devmem_buffer **out)
{
    if (!(flags & DEVMEM_MANAGED)) {
        return devmem_buffer_create(count, element_size, flags, out);
    }
    const int id = dm_device_or_default(device);
    devmem_status status = devmem_buffer_create_on(id, count, element_size, flags, out);
    if (status == DEVMEM_OK) {
        /* This copies nothing, and lets kernels name the array with no clause. */
        status = devmem_enter(*out, id, DEVMEM_ALLOC);
        if (status != DEVMEM_OK) {
            devmem_buffer_destroy(*out);
        }
    }
    return status;
}

static void allocate(CFI_cdesc_t *array, const CFI_cdesc_t *upper, unsigned flags,
                     const CFI_cdesc_t *lower, const int *device, int *stat,
                     const CFI_cdesc_t *errmsg)
{
    CFI_dim_t dim[CFI_MAX_RANK];
    size_t bytes = 0;
    devmem_buffer *buffer = NULL;
    array->base_addr = NULL;
    devmem_status status = lay_out(array, upper, lower, dim, &bytes);
    if (status == DEVMEM_OK) {
        status = create(bytes_to_reserve(array, bytes) / array->elem_len, array->elem_len, flags,
                        device, &buffer);
    }
    if (status == DEVMEM_OK) {
        status = dm_array_label(buffer, maker);
    }
    if (status == DEVMEM_OK) {
        array->base_addr = devmem_buffer_data(buffer);
        for (int index = 0; index < array->rank; index++) {
            array->dim[index] = dim[index];
        }
    }
    dm_finish(maker, status, stat, errmsg);
}

/* Whatever took the memory next would seem to be mapped already. */
static devmem_status check_unmapped(devmem_buffer *buffer)
{
    if (devmem_buffer_is_managed(buffer) || devmem_buffer_is_tracked(buffer)) {
        return DEVMEM_OK;
    }
    for (int device = 0; device < devmem_device_count(); device++) {
        if (omp_target_is_present(devmem_buffer_data(buffer), device) &&
            devmem_device_has_own_memory(device)) {
            return dm_refuse(DEVMEM_ERR_BUSY,
                             "the array is still mapped on device %d; unmap it first", device);
        }
    }
    return DEVMEM_OK;
}

static void deallocate(CFI_cdesc_t *array, int *stat, const CFI_cdesc_t *errmsg)
{
    const struct dm_section section = dm_section_of(array);
    devmem_buffer *buffer = NULL;
    devmem_status status = dm_section_check_contiguous(&section, "name the whole array");
    if (status == DEVMEM_OK) {
        status =
            dm_array_find(section.start, bytes_to_reserve(array, section.span), maker, &buffer);
    }
    if (status == DEVMEM_OK) {
        status = check_unmapped(buffer);
    }
    if (status == DEVMEM_OK) {
        status = devmem_buffer_destroy(buffer);
    }
    if (status == DEVMEM_OK) {
        array->base_addr = NULL;
    }
    dm_finish("devmem_deallocate", status, stat, errmsg);
}

/* A pointer cannot be assumed-type, so each type has an interface, and each of those a symbol. */
#define EXPORT_FOR(type)                                                                           \
    __typeof__(allocate) devmem_fortran_allocate_##type __attribute__((alias("allocate")));        \
    __typeof__(deallocate) devmem_fortran_deallocate_##type __attribute__((alias("deallocate")))

EXPORT_FOR(real32);
EXPORT_FOR(real64);
EXPORT_FOR(complex32);
EXPORT_FOR(complex64);
EXPORT_FOR(int32);
EXPORT_FOR(int64);
