/*
 * Telling AddressSanitizer or Valgrind's memcheck which bytes the program may touch. The library
 * need not be built for either: it finds out as it loads. Call these only while `dm_is_watched`.
 */
#ifndef DM_BASE_WATCH_H
#define DM_BASE_WATCH_H

#include <stdbool.h>
#include <stddef.h>

extern __attribute__((visibility("hidden"))) bool dm_is_watched;

/* Makes any access an error. The tool forgets this when the memory is passed to free(). */
void dm_watch_forbid(void *address, size_t bytes);

/* Has Valgrind count the bytes as written. */
void dm_watch_define(void *address, size_t bytes);

/* Pages that are all forbidden, as is the page before them. NULL if there are none to be had. */
void *dm_watch_map(size_t bytes);
void dm_watch_unmap(void *pages, size_t bytes);

/* The life of a block of those pages. To end it, any size that stays clear of the next will do. */
void dm_watch_begin(void *block, size_t bytes);
void dm_watch_resize(void *block, size_t before, size_t after);
void dm_watch_end(void *block, size_t bytes);

#endif
