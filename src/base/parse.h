/*
 * Values as people type them: any letter case, with white space around. The locale plays no part.
 * A parser that gives false leaves `*out` alone.
 */
#ifndef DM_BASE_PARSE_H
#define DM_BASE_PARSE_H

#include <stdbool.h>
#include <stddef.h>

/* True for NULL too. */
bool dm_parse_is_blank(const char *text);

/* Blank, "none" or "unlimited": a number that is not set. */
bool dm_parse_is_unset(const char *text);

bool dm_parse_is_word(const char *text, const char *word);

/* on, true, yes, 1 and their opposites. */
bool dm_parse_switch(const char *text, bool *out);

/* A whole number with no sign. */
bool dm_parse_count(const char *text, size_t *out);

/* 4096, 512M, 512 MiB, 512MB, 1.5g. Every unit is a power of 1024. */
bool dm_parse_size(const char *text, size_t *out);

#endif
