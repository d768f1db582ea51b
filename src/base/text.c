#include "base/text.h"

#include "base/unicode.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum {
    QUOTED_MAX = 80
};

struct dm_phrase dm_phrase(const char *format, ...)
{
    struct dm_phrase phrase;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

struct dm_phrase dm_size(size_t bytes)
{
    static const char prefixes[] = "KMGTPE";
    if (bytes < 1024) {
        return dm_phrase("%zu byte%s", bytes, bytes == 1 ? "" : "s");
    }
    size_t unit = 1024;
    const char *prefix = prefixes;
    for (; bytes / unit >= 1024; unit *= 1024) {
        prefix++;
    }
    if (bytes % unit == 0) {
        return dm_phrase("%zu %ciB", bytes / unit, *prefix);
    }
    /* In integers, so that the locale's decimal comma stays out. */
    return dm_phrase("%zu.%zu %ciB", bytes / unit, bytes % unit * 10 / unit, *prefix);
}

static bool continues_utf8(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

struct dm_phrase dm_quote(const char *text)
{
    size_t length = strnlen(text, QUOTED_MAX);
    while (length > 0 && continues_utf8(text[length])) {
        length--;
    }
    struct dm_phrase quoted = dm_phrase("\"%.*s%s\"", (int)length, text, text[length] ? "..." : "");
    dm_make_printable(quoted.text);
    return quoted;
}
