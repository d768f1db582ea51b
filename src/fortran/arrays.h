/*
 * The buffers behind allocated, pinned and tracked arrays. The module keeps no table of them. It
 * finds one by its address, and knows by its name which procedure made it.
 */
#ifndef DEVMEM_FORTRAN_ARRAYS_H
#define DEVMEM_FORTRAN_ARRAYS_H

#include <devmem.h>

/* Names a new buffer after the procedure that made it. A failure destroys the buffer. */
devmem_status dm_array_label(devmem_buffer *buffer, const char *procedure);

/* Finds the buffer that this procedure made for exactly these bytes. */
devmem_status dm_array_find(const void *start, size_t bytes, const char *procedure,
                            devmem_buffer **out);

#endif
