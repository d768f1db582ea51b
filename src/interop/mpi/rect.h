/* A rectangle of a buffer: its checks, and its copies to and from packed bytes on the host. */
#ifndef DM_INTEROP_MPI_RECT_H
#define DM_INTEROP_MPI_RECT_H

#include <devmem/mpi.h>

#include <stdint.h>

struct dm_mpi_rect {
    devmem_mpi_rect given;
    size_t bytes;
    /* From its first byte to the end of its first row, of its first plane, and so on. */
    size_t spans[DEVMEM_RECT_MAX];
    /* Where it was when it was checked. This only serves to find overlaps. */
    int memory;
    uintptr_t address;
};

/* Makes the checks of a copy, but moves nothing. A failure sets the last error. */
devmem_status dm_mpi_rect_check(struct dm_mpi_rect *rect, const devmem_mpi_rect *given,
                                bool writes);

/* Whether dm_mpi_rect_unpack() would be accepted now. This changes no contents. */
devmem_status dm_mpi_rect_check_unpack(const struct dm_mpi_rect *rect);

/* Whether they have a byte in common. Rows of one may lie in the gaps of the other. */
bool dm_mpi_rects_overlap(const struct dm_mpi_rect *a, const struct dm_mpi_rect *b);

/* A host buffer, and the address of its bytes. */
struct dm_mpi_staging {
    devmem_buffer *buffer;
    unsigned char *bytes;
};

devmem_status dm_mpi_rect_pack(const struct dm_mpi_rect *rect, struct dm_mpi_staging staging,
                               size_t offset);
devmem_status dm_mpi_rect_unpack(const struct dm_mpi_rect *rect, struct dm_mpi_staging staging,
                                 size_t offset);

#endif
