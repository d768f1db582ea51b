/* Matching a finding against suppression rules. It needs only libc, so the command shares it. */
#ifndef DM_PLUGIN_CHECKER_SUPPRESSIONS_H
#define DM_PLUGIN_CHECKER_SUPPRESSIONS_H

#include <stddef.h>

enum {
    DM_SUPPRESSION_PATTERN_MAX = 1000 /* bytes; a longer pattern matches nothing */
};

/* What is unknown is NULL or empty, and 0. */
struct dm_source_line {
    const char *function, *file;
    unsigned line;
};

/*
 * Gives the number of the first rule that matches, from 1, or else 0. `rules` may be NULL. Each of
 * its lines is "KIND<tab>PATTERN", and both are patterns for fnmatch.
 *
 * PATTERN must match one of the places: its function, FILE or FILE:LINE. FILE is the path or any
 * tail of it that follows a slash. The function may be named as in the source, without what the
 * compiler adds. "*" also matches a finding that has no place.
 */
size_t dm_suppression_find(const char *rules, const char *kind, const struct dm_source_line *lines,
                           size_t count);

#endif
