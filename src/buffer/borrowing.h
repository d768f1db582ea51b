/* Ranges that the OpenMP runtime has mapped, and the buffers that borrow those mappings. */
#ifndef DM_BUFFER_BORROWING_H
#define DM_BUFFER_BORROWING_H

#include "buffer/buffer.h"
#include "devices/counted.h"

/* Like dm_counted_look_up(), but it also tells neighbouring buffers' windows apart. */
enum dm_presence dm_look_up_range(struct dm_device *device, const unsigned char *host, size_t bytes,
                                  unsigned char **address);

/* Fails, with the remedy, unless the range is inside one mapping. */
devmem_status dm_check_presence(enum dm_presence presence, const struct dm_device *device,
                                const void *host, size_t bytes);

/* Waits for the queued work of each buffer that has some of the range on the device. */
devmem_status dm_await_range(struct dm_device *device, const void *host, size_t bytes);

/* Finds out where the locked mapping's bytes are now, if anywhere. */
void dm_borrowed_refresh(struct dm_mapping *mapping);

#endif
