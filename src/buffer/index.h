/* Buffers by address. Most programs never ask, so it is kept only from the first question on. */
#ifndef DM_BUFFER_INDEX_H
#define DM_BUFFER_INDEX_H

#include "buffer/buffer.h"

/* Changes only while calls are paused. */
extern atomic_bool dm_index_is_kept;

/* For a buffer that is no slice, from just before it gets its handle until that is revoked. */
void dm_index_add(struct dm_buffer *buffer);
void dm_index_remove(struct dm_buffer *buffer);

#endif
