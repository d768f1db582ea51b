#include "json.h"

#include "base/unicode.h"

void json_print_string(FILE *stream, const char *text)
{
    if (!text) {
        fputs("null", stream);
        return;
    }
    fputc('"', stream);
    for (const unsigned char *next = (const unsigned char *)text; *next; next++) {
        const size_t length = dm_utf8_length(next);
        if (length > 1) {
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
