#include "json.h"

/* The length of the multi-byte character at `text`, or 0 if it is not valid UTF-8. */
static size_t character_length(const unsigned char *text)
{
    static const unsigned long least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text[0] < 0xC0 || text[0] > 0xF4) {
        return 0;
    }
    const size_t length = text[0] >= 0xF0 ? 4 : text[0] >= 0xE0 ? 3 : 2;
    unsigned long code = text[0] & (0x7FU >> length);
    for (size_t index = 1; index < length; index++) {
        if ((text[index] & 0xC0) != 0x80) {
            return 0;
        }
        code = code << 6 | (text[index] & 0x3FU);
    }
    const int is_surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code < least[length] || code > 0x10FFFF || is_surrogate ? 0 : length;
}

void json_print_string(FILE *stream, const char *text)
{
    if (!text) {
        fputs("null", stream);
        return;
    }
    fputc('"', stream);
    for (const unsigned char *next = (const unsigned char *)text; *next; next++) {
        const size_t length = character_length(next);
        if (length > 0) {
            fwrite(next, 1, length, stream);
            next += length - 1;
        } else if (*next >= 0x80) {
            fputs("\\ufffd", stream);
        } else if (*next < 0x20) {
            fprintf(stream, "\\u%04x", *next);
        } else if (*next == '"' || *next == '\\') {
            fprintf(stream, "\\%c", *next);
        } else {
            fputc(*next, stream);
        }
    }
    fputc('"', stream);
}
