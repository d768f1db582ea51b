/* The bytes of a Fortran scalar, array or array section, as a rectangle of the C API. */
#ifndef DEVMEM_FORTRAN_SECTION_H
#define DEVMEM_FORTRAN_SECTION_H

#include <devmem/copy.h>

#include <ISO_Fortran_binding.h>

/* Why a descriptor has no rectangle. */
enum dm_section_fault {
    DM_SECTION_OK,
    DM_SECTION_UNALLOCATED,
    DM_SECTION_ASSUMED_SIZE,
    DM_SECTION_TOO_MANY_STRIDES,
};

/* The type devmem_mpi_message in devmem_mpi.f90 has room for one of these. */
struct dm_section {
    char *start;       /* The lowest address. */
    size_t span;       /* The bytes from there to the end of the highest element; 0 if empty. */
    size_t dimensions; /* It is 1 if there are no gaps. */
    size_t extent[DEVMEM_RECT_MAX];
    size_t pitches[DEVMEM_RECT_MAX - 1];
    bool is_reordered; /* The order of the elements is not that of their addresses. */
    enum dm_section_fault fault;
};

struct dm_section dm_section_of(const CFI_cdesc_t *array);

/* Fails with the section's fault, if it has one. */
devmem_status dm_section_check(const struct dm_section *section);

/* The same, and also refuses a section with gaps, with `remedy` as the advice. */
devmem_status dm_section_check_contiguous(const struct dm_section *section, const char *remedy);

#endif
