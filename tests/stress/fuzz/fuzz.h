/*
 * What the fuzz targets share. A property that does not hold aborts, and libFuzzer keeps the input.
 */
#ifndef TEST_FUZZ_H
#define TEST_FUZZ_H

#include <locale.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(property)                                                                          \
    ((property) ? (void)0                                                                          \
                : (fprintf(stderr, "%s:%d: does not hold: %s\n", __FILE__, __LINE__, #property),   \
                   abort()))

/* Whether libc reads it as UTF-8 with no control character but the line feed. */
static inline bool is_plain_text(const char *text, size_t size)
{
    static locale_t utf8;
    utf8 = utf8 ? utf8 : newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    REQUIRE(utf8);
    const locale_t before = uselocale(utf8);
    bool plain = true;
    for (size_t at = 0, length = 0; plain && at < size; at += length) {
        wchar_t code = (unsigned char)text[at];
        length = code < 0x80 ? 1 : mbrtowc(&code, text + at, size - at, &(mbstate_t){0});
        plain = length <= 4 &&
                (code == '\n' || (code >= ' ' && code <= '~') || (code >= 0xA0 && code < 0x110000));
    }
    uselocale(before);
    return plain;
}

static inline size_t occurrences(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text++) {
        count++;
    }
    return count;
}

#endif
