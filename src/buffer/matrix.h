/* Everything that is checked before an enter, an update or an exit may go ahead. */
#ifndef DM_BUFFER_MATRIX_H
#define DM_BUFFER_MATRIX_H

#include "buffer/mapping.h"

struct dm_request {
    enum dm_action action;
    devmem_direction direction;
    bool has_range;
    size_t offset, bytes; /* in the handle */
    const struct dm_view *onto;
};

/* Whether the matrix has this cell. */
devmem_status dm_check_direction(enum dm_action action, devmem_direction direction);

/* Whether the mapping allows the request. It fills in the range if the request has none. */
devmem_status dm_check_request(const struct dm_locked_mapping *locked, struct dm_request *request);

/* Such as "enter to". */
struct dm_phrase dm_request_describe(const struct dm_request *request);

#endif
