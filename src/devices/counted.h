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

/* What a look-up has found, and the references that it has taken to keep that true. */
struct dm_hold {
    enum dm_presence presence;
    unsigned char *address; /* the device's copy of a range that is inside */
    const unsigned char
        *start;       /* where its mapping begins on the host, or NULL if that is unknown */
    unsigned regions; /* the data regions that are open, under libgomp */
    const unsigned char *held[2]; /* the bytes that have a reference, under libomptarget */
};

/*
 * While a mapping is held, no other thread's exit is its last, so none downloads. So whoever wants
 * a reference of their own takes it before they let go.
 */
struct dm_hold dm_counted_hold(const struct dm_device *device, const unsigned char *host,
                               size_t bytes);
void dm_counted_let_go(const struct dm_device *device, const struct dm_hold *hold);

/*
 * `target enter data`, on a range that was not partly present. It gives false, and changes nothing,
 * if another mapping lies within the range.
 */
bool dm_counted_enter(const struct dm_device *device, const unsigned char *host, size_t bytes,
                      bool uploads);

/* `target exit data`, on a range that is inside. */
void dm_counted_exit(const struct dm_device *device, unsigned char *host, size_t bytes,
                     devmem_direction direction);

/*
 * Both the pointer and its data are mapped, and the pointer has its record. A detach is only for a
 * pointer that is attached.
 */
devmem_status dm_counted_attach(struct dm_device *device, void *pointer_address);
devmem_status dm_counted_detach(struct dm_device *device, void *pointer_address);

/* Where the mapping of a mapped byte begins on the host, or NULL if that cannot be found out. */
const unsigned char *dm_counted_find_start(const struct dm_device *device,
                                           const unsigned char *host, const unsigned char *address);

/* Whether one mapping holds the range, whose first byte is mapped at `address`, and begins at
 * `start`. */
bool dm_counted_is_in_mapping(const struct dm_device *device, const unsigned char *start,
                              const unsigned char *host, size_t bytes,
                              const unsigned char *address);

/* The memory layer hands this down. It gives the start of the lent block that holds an address, or
 * NULL. */
extern unsigned char *(*dm_lent_block_of)(const unsigned char *address);

bool dm_counted_is_present(const struct dm_device *device, const unsigned char *host);

/* The device's copy of a byte, or NULL. Another thread may end the mapping meanwhile. */
unsigned char *dm_counted_translate(const struct dm_device *device, const unsigned char *host);

/* ---- counted.c ---- */

/*
 * Goes from a mapped byte in steps of 1 or -1, for as long as the bytes lie on the device as they
 * do on the host. The byte that it stops at is the end of the mapping, or of a like mapping beyond
 * it.
 */
const unsigned char *dm_counted_reach(const struct dm_device *device, const unsigned char *host,
                                      const unsigned char *address, int step);

/*
 * Runs `work` while no other thread runs any on the device, and where a cancelled taskgroup cannot
 * make the runtime skip its directives. The caller holds no lock.
 */
devmem_status dm_counted_run(const struct dm_device *device, devmem_status (*work)(void *),
                             void *argument);

/* ---- counted_attached.c ---- */

/* The attached pointers in a range that is inside a mapping, as a new reference or NULL. */
devmem_status dm_counted_find_attached(struct dm_address copy, const unsigned char *host,
                                       size_t bytes, struct dm_attached **out);

/*
 * These keep the remembered attachments up to date. Call the first when a mapping has been made,
 * the second when a call begins, and the third when a pointer is attached or detached.
 */
void dm_counted_forget_attached(const struct dm_device *device);
void dm_counted_begin_call(const struct dm_device *device);
void dm_counted_note_attachment(const struct dm_device *device, const void *pointer_address,
                                bool is_attached);

#endif
