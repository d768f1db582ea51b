/* Map, sync and unmap. devmem.f90 declares the exported functions, and states their contracts. */
#include "handle.h"
#include "outcome.h"
#include "places.h"

#include <devmem/map.h>

void devmem_fortran_map(const CFI_cdesc_t *array, devmem_direction direction, const int *device,
                        int *stat, const CFI_cdesc_t *errmsg)
{
    const struct dm_section section = dm_section_of(array);
    devmem_status status = dm_section_check_contiguous(
        &section, "map the whole array, and move the section with devmem_sync");
    if (status == DEVMEM_OK) {
        status = devmem_map(section.start, section.span, dm_device_or_default(device), direction);
    }
    dm_finish("devmem_map", status, stat, errmsg);
}

static devmem_status sync_rectangle(const struct dm_section *section, devmem_direction direction,
                                    int device)
{
    /* An empty sync checks the device and the direction, as a contiguous one does. */
    devmem_status status = devmem_sync(section->start, 0, device, direction);
    if (status != DEVMEM_OK || device == omp_get_initial_device()) {
        return status;
    }
    struct dm_handle handle;
    status = dm_handle_open(section, device, &handle);
    if (status == DEVMEM_OK) {
        status = devmem_update_rect(handle.buffer, device, direction, handle.offset,
                                    section->pitches, section->dimensions, section->extent);
        dm_handle_close(&handle);
    }
    return status;
}

void devmem_fortran_sync(const CFI_cdesc_t *array, devmem_direction direction, const int *device,
                         int *stat, const CFI_cdesc_t *errmsg)
{
    const struct dm_section section = dm_section_of(array);
    devmem_status status = dm_section_check(&section);
    if (status == DEVMEM_OK) {
        const int id = dm_device_or_default(device);
        status = section.dimensions > 1 ? sync_rectangle(&section, direction, id)
                                        : devmem_sync(section.start, section.span, id, direction);
    }
    if (status == DEVMEM_ERR_NOT_MAPPED && section.dimensions == 1) {
        status = dm_refuse(
            status, "%s. A component section such as p(:)%%x is a copy, so sync p(:) instead",
            dm_cause());
    }
    dm_finish("devmem_sync", status, stat, errmsg);
}

void devmem_fortran_unmap(const CFI_cdesc_t *array, devmem_direction direction, const int *device,
                          int *stat, const CFI_cdesc_t *errmsg)
{
    const struct dm_section section = dm_section_of(array);
    devmem_status status = dm_section_check_contiguous(
        &section, "move the section with devmem_sync, and unmap the whole array");
    if (status == DEVMEM_OK) {
        status = devmem_unmap(section.start, section.span, dm_device_or_default(device), direction);
    }
    dm_finish("devmem_unmap", status, stat, errmsg);
}

bool devmem_fortran_is_present(const CFI_cdesc_t *array, const int *device)
{
    const struct dm_section section = dm_section_of(array);
    const int id = dm_device_or_default(device);
    return section.span > 0 && devmem_is_present(section.start, id) &&
           devmem_is_present(section.start + section.span - 1, id);
}
