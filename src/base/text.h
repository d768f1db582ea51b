/* Pieces of messages. They are returned by value, for use as `dm_size(n).text` in a format call. */
#ifndef DM_BASE_TEXT_H
#define DM_BASE_TEXT_H

#include <stddef.h>

struct dm_phrase {
    char text[160];
};

struct dm_phrase dm_phrase(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A size for people: "640 bytes", "1.5 MiB". */
struct dm_phrase dm_size(size_t bytes);

/* The user's text in double quotes, shortened, and with control characters made harmless. */
struct dm_phrase dm_quote(const char *text);

#endif
