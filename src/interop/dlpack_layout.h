/* The memory that a tensor's type, shape and strides describe. */
#ifndef DM_INTEROP_DLPACK_LAYOUT_H
#define DM_INTEROP_DLPACK_LAYOUT_H

#include "interop/dlpack_abi.h"

#include <devmem.h>

struct dm_dl_layout {
    size_t element_size, count;
    size_t bytes;  /* from the first element to the end of the last */
    bool is_dense; /* each of those bytes is in exactly one element */
};

/* What is good DLPack, but more than a buffer can hold, fails with the status `refusal`. */
devmem_status dm_dl_measure(const struct dm_dl_tensor *tensor, devmem_status refusal,
                            struct dm_dl_layout *out);

#endif
