/* Enter, update and exit, for the layers that run them on a queue. */
#ifndef DM_BUFFER_MATRIX_H
#define DM_BUFFER_MATRIX_H

#include "buffer/pending.h"

struct dm_request {
    enum dm_action action;
    devmem_direction direction;
    bool has_range;
    size_t offset, bytes;
    const struct dm_view *onto;
    struct dm_work *work; /* if set, it receives the copy instead */
};

/* Whether the matrix has this cell. */
devmem_status dm_check_direction(enum dm_action action, devmem_direction direction);

devmem_status dm_matrix_apply(devmem_buffer *handle, int device, struct dm_request request);

#endif
