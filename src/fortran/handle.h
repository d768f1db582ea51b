/* A buffer handle for a section, since Fortran programs name arrays where C ones name buffers. */
#ifndef DEVMEM_FORTRAN_HANDLE_H
#define DEVMEM_FORTRAN_HANDLE_H

#include "section.h"

struct dm_handle {
    devmem_buffer *buffer;
    size_t offset; /* Of the section's start. */
    bool is_owned; /* It was made for this section, and is not that of a whole array. */
};

/* Whether the section's start is in a tracked buffer. If so, it gives that buffer's handle. */
bool dm_handle_find_tracked(const struct dm_section *section, struct dm_handle *out);

/* A handle for the bytes that the section has on the host, or on a device where it is mapped. */
devmem_status dm_handle_open(const struct dm_section *section, int place, struct dm_handle *out);

/* Ends a handle from either function. It does not wait for the handle's queued work. */
void dm_handle_close(const struct dm_handle *handle);

#endif
