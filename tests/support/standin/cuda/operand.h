/* One side of a copy or fill: which memory it is, and whether a caller may name it. */
#ifndef STANDIN_CUDA_OPERAND_H
#define STANDIN_CUDA_OPERAND_H

#include "work.h"

enum memory_kind {
    MEMORY_PAGEABLE,
    MEMORY_PINNED,
    MEMORY_MANAGED,
    MEMORY_DEVICE
};

struct operand {
    struct rows rows;
    enum memory_kind kind;
    bool on_device; /* Named by a device address, as managed memory may or may not be. */
    bool read_only;
    struct context *owner; /* NULL for pageable memory. */
};

/* `user` is the context of the stream. No dimension of `shape` is 0. */
CUresult operand_find(struct side_3d side, struct shape shape, const struct context *user,
                      struct operand *operand);

#endif
