/* Buffers by address. Most programs never ask, so it is kept only from the first question on. */
#ifndef DM_BUFFER_INDEX_H
#define DM_BUFFER_INDEX_H

#include "buffer/buffer.h"

/* Call these just before a buffer gets its handle, and when that has been revoked. */
void dm_index_add(struct dm_buffer *buffer);
void dm_index_remove(struct dm_buffer *buffer);

#endif
