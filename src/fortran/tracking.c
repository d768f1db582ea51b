/* Accesses to tracked arrays, and moving such arrays ahead of time. */
#include "handle.h"
#include "outcome.h"
#include "places.h"
#include "queues.h"

#include <devmem/access.h>

/* Gives a NULL buffer for an empty section. */
static devmem_status find_tracked(const struct dm_section *section, struct dm_handle *out)
{
    *out = (struct dm_handle){0};
    const devmem_status status = dm_section_check(section);
    if (status == DEVMEM_OK && section->span > 0 && !dm_handle_find_tracked(section, out)) {
        return dm_refuse(DEVMEM_ERR_UNSUPPORTED,
                         "the array is not tracked; call devmem_track on it first");
    }
    return status;
}

static devmem_status begin(const CFI_cdesc_t *array, devmem_access_mode mode, int place,
                           devmem_access **access)
{
    if (*access) {
        return dm_refuse(DEVMEM_ERR_BUSY,
                         "this access variable is still open; call devmem_access_end on it first");
    }
    const struct dm_section section = dm_section_of(array);
    struct dm_handle handle;
    const devmem_status status = find_tracked(&section, &handle);
    if (status != DEVMEM_OK || !handle.buffer) {
        return status;
    }
    /* The access covers the section's gaps too, whose contents must not be lost. */
    if (mode == DEVMEM_WRITE && section.dimensions > 1) {
        mode = DEVMEM_READ_WRITE;
    }
    return devmem_access_begin(handle.buffer, place, mode, handle.offset, section.span, access);
}

void devmem_fortran_access_begin(const CFI_cdesc_t *array, devmem_access_mode mode,
                                 devmem_access **access, const int *place, int *stat,
                                 const CFI_cdesc_t *errmsg)
{
    dm_finish("devmem_access_begin", begin(array, mode, dm_place_or_default(place), access), stat,
              errmsg);
}

void devmem_fortran_access_end(devmem_access **access, int *stat, const CFI_cdesc_t *errmsg)
{
    const devmem_status status = devmem_access_end(*access);
    *access = NULL;
    dm_finish("devmem_access_end", status, stat, errmsg);
}

void devmem_fortran_evict(const CFI_cdesc_t *array, const int *device, int *stat,
                          const CFI_cdesc_t *errmsg)
{
    const struct dm_section section = dm_section_of(array);
    struct dm_handle handle;
    devmem_status status = find_tracked(&section, &handle);
    if (status == DEVMEM_OK && handle.buffer) {
        status = devmem_evict(handle.buffer, dm_device_or_default(device));
    }
    dm_finish("devmem_evict", status, stat, errmsg);
}

static devmem_status prefetch(const struct dm_fortran_queue *queue, const CFI_cdesc_t *array,
                              int place)
{
    const struct dm_section section = dm_section_of(array);
    devmem_status status = dm_section_check(&section);
    if (status != DEVMEM_OK || section.span == 0) {
        return status;
    }
    devmem_buffer *buffer = NULL;
    size_t offset = 0;
    status = devmem_buffer_find(section.start, DEVMEM_PLACE_HOST, &buffer, &offset);
    if (status == DEVMEM_OK && !buffer) {
        return dm_refuse(DEVMEM_ERR_UNSUPPORTED,
                         "the array is neither tracked nor managed; use devmem_queue_sync");
    }
    return status == DEVMEM_OK
               ? devmem_queue_prefetch(queue->handle, buffer, place, offset, section.span)
               : status;
}

void devmem_fortran_queue_prefetch(const struct dm_fortran_queue *queue, const CFI_cdesc_t *array,
                                   const int *place, int *stat, const CFI_cdesc_t *errmsg)
{
    devmem_status status = dm_queue_check(queue);
    if (status == DEVMEM_OK) {
        status = prefetch(queue, array, dm_place_or_default(place ? place : &queue->device));
    }
    dm_finish("devmem_queue_prefetch", status, stat, errmsg);
}
