/*
 * Values as people type them: any letter case, with white space around. The locale plays no part.
 * A parser that returns false leaves `*out` alone.
 */
#ifndef DM_BASE_PARSE_H
#define DM_BASE_PARSE_H

#include <stdbool.h>
#include <stddef.h>

/* True for NULL too. */
bool dm_parse_is_blank(const char *text);

/* Blank, "none" or "unlimited": a number that is not set. */
bool dm_parse_is_unset(const char *text);

/* "off", "no" or "false", but not "0", which is a size. */
bool dm_parse_is_off(const char *text);

bool dm_parse_is_word(const char *text, const char *word);

/* on, true, yes, 1 and their opposites. */
bool dm_parse_switch(const char *text, bool *out);

/* A whole number with no sign. */
bool dm_parse_count(const char *text, size_t *out);

/* 4096, 1e9, 1.5e9, 512M, 512 MiB, 512MB, 1.5g. Every unit is a power of 1024. */
bool dm_parse_size(const char *text, size_t *out);

/* Bytes a second: a size, with or without "/s". It refuses bits, as in "100Gb/s". */
bool dm_parse_bandwidth(const char *text, size_t *out);

/* A size, or a percentage of some memory whose size the parser does not know. */
struct dm_amount {
    size_t value; /* bytes, or millionths of a percent */
    bool is_percentage;
};

/* A size, or 0% to 100%. */
bool dm_parse_amount(const char *text, struct dm_amount *out);

/* The amount in bytes, rounded down, where 100% is `total`. */
size_t dm_amount_bytes(struct dm_amount amount, size_t total);

/* A size, or a percentage of the host's memory, in bytes. */
bool dm_parse_host_size(const char *text, size_t *out);

/* How messages describe what these parsers accept. */
#define DM_A_SIZE "a size, such as 65536, 512M, 1.5 GiB or 1e9"
#define DM_AN_AMOUNT DM_A_SIZE ", or a percentage up to 100%"
#define DM_A_BANDWIDTH "bytes (not bits) a second, such as 12GB/s or 1.2e10, or off"

#endif
