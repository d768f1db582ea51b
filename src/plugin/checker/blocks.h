/* Making and ending the blocks of checked device memory, and what each is known to be for. */
#ifndef DM_CHECKER_BLOCKS_H
#define DM_CHECKER_BLOCKS_H

#include "plugin/checker/arena.h"

/* In the program's process, this guards the blocks' records and the free lists. */
void dm_blocks_lock(void);
void dm_blocks_unlock(void);

/* One kernel runs at a time, with this held. It comes before the lock of the blocks. */
void dm_kernel_lock(void);
void dm_kernel_unlock(void);

void dm_blocks_after_fork(void);

/* libgomp does not tell a plugin whose bytes an allocation is for, so its caller says so first. */
struct dm_expected {
    unsigned char *host;
    size_t bytes;
    size_t alignment;
    unsigned clause;
    char *name;
    const struct dm_members *members; /* or NULL */
};

/* It applies to this thread until it is replaced, or ended by NULL. */
void dm_expect(const struct dm_expected *next);

/* The byte with which new device memory is filled. */
unsigned char dm_fresh_byte(void);

void dm_block_mark_filled(const unsigned char *start, size_t bytes);

/* Whether the block's host bytes are known to have been freed. */
bool dm_block_has_lost_host(const struct dm_checked *block);

/*
 * libgomp 12 never frees a mapping of several members of a struct. This ends the block of such a
 * mapping, if the host address is no longer mapped. No lock may be held.
 */
void dm_block_end_if_unmapped(int device, const void *host);

/* ---- slots.c. The caller holds the lock. ---- */

/* A record with pages for that many bytes, which may hold anything. NULL if there is no room. */
struct dm_checked *dm_slot_take(size_t bytes);
void dm_slot_give_back(struct dm_checked *block);

/* Cells are for a launch's arguments, and have no guards. Taking one gives NULL for more bytes. */
void *dm_cell_take(size_t bytes);
size_t dm_cell_room(const void *address); /* from there to its end; 0 if that is in no cell */
size_t dm_cell_give_back(void *address);  /* its size, or 0 if no cell starts there */

/* ---- mirror.c: comparing a mapping with its host bytes. The caller holds the lock. ---- */

/* These keep the index of live mappings by their host bytes. */
void dm_mirror_add(struct dm_checked *block);
void dm_mirror_remove(struct dm_checked *block);

/* The first that overlaps the range and passes the test, or NULL. */
struct dm_checked *dm_mirror_find(const void *host, size_t bytes,
                                  bool (*test)(struct dm_checked *, const void *),
                                  const void *argument);

/* Notes that the host's and the device's bytes have just been made the same. */
void dm_mirror_sync(struct dm_checked *block, size_t offset, size_t bytes);

/* The first and last of the host's bytes that differ from both their last copy and the device's. */
struct dm_change {
    bool is_found;
    size_t first, last;
};

struct dm_change dm_mirror_host_change(const struct dm_checked *block, size_t offset, size_t bytes);

/* The same, for a download. One device's results may replace another's. */
struct dm_change dm_mirror_lost_change(const struct dm_checked *block, size_t offset, size_t bytes);

/* Whether the device's bytes differ from those of the last copy, or there has been none. */
bool dm_mirror_device_has_changed(const struct dm_checked *block);

#endif
