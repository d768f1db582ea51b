/*
 * The pointers inside a mapping that the program's directives have attached, as
 * `map(to: grid->cells[0:n])` does. Each has one value on the host and another on the device, so an
 * update must leave it out.
 */
#ifndef DM_DEVICES_ATTACHMENTS_H
#define DM_DEVICES_ATTACHMENTS_H

#include "devices/address.h"

/* Their host addresses, in ascending order. The list is shared, and does not change. */
struct dm_attached {
    atomic_uint references;
    size_t count;
    uintptr_t pointers[];
};

/* An empty list with room for all the words of that many bytes, or NULL. */
struct dm_attached *dm_attached_make(size_t bytes);

/* It takes NULL. */
void dm_attached_drop(struct dm_attached *attached);

/*
 * Finds the next run of host bytes from `*start` that has none of the pointers, and gives false if
 * there is none before `end`. The list may be NULL.
 */
bool dm_next_run_between(const struct dm_attached *attached, uintptr_t *start, uintptr_t end,
                         size_t *bytes);

/*
 * Replaces the list, which may be NULL, with one that also has these pointers. The pointers are in
 * ascending order.
 */
devmem_status dm_attached_add(struct dm_attached **attached, const uintptr_t *pointers,
                              size_t count);

/* What was last found out about one mapping. */
struct dm_attachments {
    uint64_t pointer_uploads; /* their count at that time */
    struct dm_attached *attached;
};

/* For a new mapping, or one that has ended. */
void dm_attachments_reset(struct dm_attachments *known);

/* Whether devmem hears of the device's uploads, and so can ask. It may write a word at `probe`. */
bool dm_can_ask_for_attached(const struct dm_device *device, void *probe);

/* A count that grows whenever a pointer may have been attached or detached. */
uint64_t dm_attachments_changes(void);

/* devmem has attached or detached a pointer. It gives the new count. */
uint64_t dm_attachments_note_change(void);

/* How many uploads of one word this thread has made inside devmem's calls. */
extern DM_THREAD_LOCAL unsigned dm_own_word_uploads;

/* Asks whether the mapping that holds the byte has ever had an attached pointer. */
bool dm_may_have_attached(struct dm_device *device, unsigned char *host);

/* Asks about bytes that begin with a mapping. `*out` is a new reference. */
devmem_status dm_list_attached(struct dm_device *device, unsigned char *host, size_t bytes,
                               struct dm_attached **out);

/* Asks about a whole mapping. `*out` is a new reference, or NULL if nothing was ever attached. */
devmem_status dm_ask_for_attached(struct dm_attachments *known, struct dm_device *device,
                                  unsigned char *host, size_t bytes, struct dm_attached **out);

/*
 * Otherwise this searches the bytes of a range, whose device copy is at `copy`. Unless they
 * `are_structs`, or devmem has attached one of them, it gives up if there is none near either end.
 */
devmem_status dm_search_for_attached(struct dm_address copy, const unsigned char *host,
                                     size_t bytes, bool are_structs, struct dm_attached **out);

/* The GPU plugin and the emulator call this before every upload, and skip it if this says so. */
bool dm_attachments_intercept(const void *host, size_t bytes);

#endif
