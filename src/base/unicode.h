/* Text that comes from outside. It is all inline, so that the command can share it. */
#ifndef DM_BASE_UNICODE_H
#define DM_BASE_UNICODE_H

#include <stddef.h>

/* The length of the UTF-8 character at `text`, or 0 if it is malformed. */
static inline size_t dm_utf8_length(const unsigned char *text)
{
    const unsigned lead = text[0];
    if (lead < 0xC2 || lead > 0xF4) {
        return lead < 0x80;
    }
    if ((lead == 0xE0 && text[1] < 0xA0) || (lead == 0xED && text[1] > 0x9F) ||
        (lead == 0xF0 && text[1] < 0x90) || (lead == 0xF4 && text[1] > 0x8F)) {
        return 0;
    }
    const size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    for (size_t index = 1; index < length; index++) {
        if ((text[index] & 0xC0) != 0x80) {
            return 0;
        }
    }
    return length;
}

/*
 * Puts '?' for each byte that is malformed or of a control character, which could steer a terminal.
 */
static inline void dm_make_printable(char *text)
{
    for (unsigned char *at = (unsigned char *)text; *at;) {
        const size_t length = dm_utf8_length(at);
        if (length == 0 || *at < ' ' || *at == 0x7F || (*at == 0xC2 && at[1] < 0xA0)) {
            *at++ = '?';
        } else {
            at += length;
        }
    }
}

#endif
