/* Pinning and tracking arrays that the program owns. */
#include "arrays.h"
#include "outcome.h"
#include "section.h"

#include <devmem/access.h>

static const char pinner[] = "devmem_pin";
static const char tracker[] = "devmem_track";

/* A second buffer would hide the first from every search by address. */
static devmem_status check_has_no_buffer(const char *byte)
{
    devmem_buffer *found = NULL;
    const devmem_status status = devmem_buffer_find(byte, DEVMEM_PLACE_HOST, &found, NULL);
    if (status != DEVMEM_OK || !found) {
        return status;
    }
    const char *name = devmem_buffer_name(found);
    return dm_refuse(DEVMEM_ERR_OVERLAP, "some of the array is in a buffer already, from %s",
                     name[0] ? name : "an MPI plan or from C code");
}

static devmem_status wrap(const CFI_cdesc_t *array, unsigned flags, const char *procedure)
{
    const struct dm_section section = dm_section_of(array);
    devmem_status status = dm_section_check_contiguous(&section, "name the whole array");
    if (status != DEVMEM_OK || section.span == 0) {
        return status;
    }
    status = check_has_no_buffer(section.start);
    if (status == DEVMEM_OK) {
        status = check_has_no_buffer(section.start + section.span - 1);
    }
    devmem_buffer *buffer = NULL;
    if (status == DEVMEM_OK) {
        status = devmem_buffer_wrap(section.start, section.span / array->elem_len, array->elem_len,
                                    flags, &buffer);
    }
    return status == DEVMEM_OK ? dm_array_label(buffer, procedure) : status;
}

/* A destroy copies nothing back, and the program goes on using its array. */
static devmem_status fetch_to_host(devmem_buffer *buffer)
{
    devmem_access *access = NULL;
    const devmem_status status = devmem_access_begin(buffer, DEVMEM_PLACE_HOST, DEVMEM_READ, 0,
                                                     devmem_buffer_size(buffer), &access);
    return status == DEVMEM_OK ? devmem_access_end(access) : status;
}

static devmem_status unwrap(const CFI_cdesc_t *array, const char *procedure)
{
    const struct dm_section section = dm_section_of(array);
    devmem_status status = dm_section_check_contiguous(&section, "name the whole array");
    if (status != DEVMEM_OK || section.span == 0) {
        return status;
    }
    devmem_buffer *buffer = NULL;
    status = dm_array_find(section.start, section.span, procedure, &buffer);
    if (status == DEVMEM_OK && devmem_buffer_is_tracked(buffer)) {
        status = fetch_to_host(buffer);
    }
    return status == DEVMEM_OK ? devmem_buffer_destroy(buffer) : status;
}

void devmem_fortran_pin(const CFI_cdesc_t *array, int *stat, const CFI_cdesc_t *errmsg)
{
    dm_finish(pinner, wrap(array, DEVMEM_PINNED, pinner), stat, errmsg);
}

void devmem_fortran_unpin(const CFI_cdesc_t *array, int *stat, const CFI_cdesc_t *errmsg)
{
    dm_finish("devmem_unpin", unwrap(array, pinner), stat, errmsg);
}

void devmem_fortran_track(const CFI_cdesc_t *array, const unsigned *flags, int *stat,
                          const CFI_cdesc_t *errmsg)
{
    dm_finish(tracker, wrap(array, DEVMEM_TRACKED | (flags ? *flags : 0), tracker), stat, errmsg);
}

void devmem_fortran_untrack(const CFI_cdesc_t *array, int *stat, const CFI_cdesc_t *errmsg)
{
    dm_finish("devmem_untrack", unwrap(array, tracker), stat, errmsg);
}

bool devmem_fortran_is_pinned(const CFI_cdesc_t *array)
{
    const struct dm_section section = dm_section_of(array);
    devmem_buffer *found = NULL;
    size_t offset = 0;
    return section.span > 0 &&
           devmem_buffer_find(section.start, DEVMEM_PLACE_HOST, &found, &offset) == DEVMEM_OK &&
           found && devmem_buffer_is_pinned(found) &&
           offset + section.span <= devmem_buffer_size(found);
}
