/* Making buffers. */
#ifndef DM_BUFFER_CREATION_H
#define DM_BUFFER_CREATION_H

#include "buffer/buffer.h"

/* The flags that a constructor with a place takes. */
unsigned dm_flags_at(int place, unsigned flags);

/* The device of a new buffer at a place, or the one that it is unified with; else NULL. */
devmem_status dm_home_for(int place, unsigned flags, struct dm_device **out);

/* Checks what every constructor takes, clears `*out`, and gives the size in bytes. */
devmem_status dm_check_new_buffer(size_t count, size_t element_size, unsigned flags,
                                  unsigned known_flags, devmem_buffer **out, size_t *size);

devmem_status dm_check_size(size_t count, size_t element_size, size_t *size);

/* Checks that `size` bytes could lie at `address`, which the argument `name` gave. */
devmem_status dm_check_memory(const void *address, size_t size, const char *name);

/*
 * A buffer with its own bytes, on the host if `device` is NULL. Bytes on a device are not zeroed.
 * No handle finds it until dm_buffer_publish(); letting go of its plain use ends it instead.
 */
devmem_status dm_buffer_make(struct dm_device *device, size_t size, size_t element_size,
                             unsigned flags, struct dm_buffer **out);

devmem_buffer *dm_buffer_publish(struct dm_buffer *buffer);

struct dm_foreign_memory {
    int place;
    const void *address;
    struct dm_device *mapped_on; /* whose mapping of the host bytes it borrows, or NULL */
    bool read_only;
    bool is_private;           /* the handle stays inside devmem */
    devmem_release_fn deleter; /* a release callback for good, or NULL; not called on failure */
    void *context;
};

/* Checks the arguments, and makes and publishes a wrapped or adopted buffer. */
devmem_status dm_buffer_wrap(const struct dm_foreign_memory *memory, size_t count,
                             size_t element_size, unsigned flags, devmem_buffer **out);

#endif
