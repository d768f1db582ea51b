/*
 * The OpenMP runtime's own counted mappings, which devmem shares with the program's directives. The
 * device has its own memory, and no range is empty. counted_libgomp.c and counted_libomptarget.c
 * each supply these for their runtime.
 */
#ifndef DM_DEVICES_COUNTED_H
#define DM_DEVICES_COUNTED_H

#include "devices/attachments.h"

enum dm_presence {
    DM_ABSENT, /* neither its first byte nor its last is mapped */
    DM_INSIDE, /* it lies in one mapping */
    DM_PARTLY_PRESENT,
};

/* `*address` gets the device's copy of a range that is inside. It changes no count for good. */
enum dm_presence dm_counted_look_up(const struct dm_device *device, const unsigned char *host,
                                    size_t bytes, unsigned char **address);

/*
 * `target enter data`, on a range that was not partly present. It gives false, and changes nothing,
 * if another mapping lies within the range.
 */
bool dm_counted_enter(const struct dm_device *device, const unsigned char *host, size_t bytes,
                      bool uploads);

/* `target exit data`, on a range that is inside. */
void dm_counted_exit(const struct dm_device *device, unsigned char *host, size_t bytes,
                     devmem_direction direction);

/* Both the pointer and its data are mapped. A detach is only for a pointer that is attached. */
devmem_status dm_counted_attach(struct dm_device *device, void *pointer_address);
devmem_status dm_counted_detach(struct dm_device *device, void *pointer_address);

/* Whether the mapping that holds the range begins at `start`, which is mapped and not after it. */
bool dm_counted_begins_at(const struct dm_device *device, const unsigned char *start,
                          const unsigned char *host, size_t bytes);

/* The device's copy of a byte, or NULL. Another thread may end the mapping meanwhile. */
unsigned char *dm_counted_translate(const struct dm_device *device, const unsigned char *host);

/* ---- counted.c ---- */

/* The attached pointers in a range that is inside a mapping, as a new reference or NULL. */
devmem_status dm_counted_find_attached(struct dm_address copy, const unsigned char *host,
                                       size_t bytes, struct dm_attached **out);

/* Runs `work` where a cancelled taskgroup cannot make the runtime skip its directives. */
devmem_status dm_counted_run(devmem_status (*work)(void *), void *argument);

#endif
