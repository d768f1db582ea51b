/* Reads a trace as a stream of JSON, in any layout. */
#include "report_tally.h"

#include "base/unicode.h"

#include <devmem/trace.h>

#include <ctype.h>
#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

struct reader {
    FILE *file;
    int next;
    unsigned long line;
    uint64_t bytes;
    unsigned long high;   /* the first half of a surrogate pair, until the next escape */
    char text[PATH_SIZE]; /* the last string or number, cut short */
};

static void advance(struct reader *in)
{
    in->line += in->next == '\n';
    in->next = getc_unlocked(in->file);
}

static bool take(struct reader *in, int wanted)
{
    while (in->next == ' ' || in->next == '\n' || in->next == '\r' || in->next == '\t') {
        advance(in);
    }
    if (in->next != wanted) {
        return false;
    }
    advance(in);
    return true;
}

/* Control characters and malformed escapes become '?'. */
static size_t read_escape(struct reader *in, char *out)
{
    advance(in);
    unsigned long code =
        in->next == '"' || in->next == '\\' || in->next == '/' ? (unsigned)in->next : '?';
    if (in->next == 'u') {
        char digits[5] = "";
        for (int index = 0; index < 4; index++) {
            advance(in);
            digits[index] = (char)in->next;
        }
        code = strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtoul(digits, NULL, 16) : '?';
    }
    const bool ends_pair = in->high && code >= 0xDC00 && code < 0xE000;
    code = ends_pair ? 0x10000 + ((in->high & 0x3FF) << 10 | (code & 0x3FF)) : code;
    in->high = code >= 0xD800 && code < 0xDC00 ? code : 0;
    if (in->high) {
        return 0;
    }
    if (code < 0xA0 || (code >= 0xD800 && code < 0xE000)) {
        out[0] = (char)(code < ' ' || code > '~' ? '?' : code);
        return 1;
    }
    const size_t length = code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t index = length - 1; index > 0; index--, code >>= 6) {
        out[index] = (char)(0x80 | (code & 0x3F));
    }
    out[0] = (char)((0xF00U >> length & 0xFF) | code);
    return length;
}

static bool read_scalar(struct reader *in)
{
    const bool quoted = take(in, '"');
    size_t length = 0;
    while (quoted ? in->next != '"' && in->next >= ' '
                  : isalnum(in->next) || in->next == '.' || in->next == '-' || in->next == '+') {
        char bytes[4] = {(char)in->next};
        const size_t count = in->next == '\\' ? read_escape(in, bytes) : 1;
        for (size_t index = 0; index < count && length < sizeof in->text - 1; index++) {
            in->text[length++] = bytes[index];
        }
        advance(in);
    }
    in->text[length] = '\0';
    return quoted ? in->next == '"' && take(in, '"') : length > 0;
}

static bool skip_value(struct reader *in)
{
    size_t depth = 0;
    do {
        if (take(in, '{') || take(in, '[')) {
            depth++;
        } else if (depth > 0 && (take(in, '}') || take(in, ']'))) {
            depth--;
        } else if (!(depth > 0 && (take(in, ',') || take(in, ':'))) && !read_scalar(in)) {
            return false;
        }
    } while (depth > 0);
    return true;
}

static bool read_time(struct reader *in, double *out)
{
    char *end = in->text;
    *out = read_scalar(in) ? strtod(in->text, &end) : -1;
    return end > in->text && !*end && *out >= 0 && *out < 1e18;
}

static bool read_text(struct reader *in, char *out, size_t size)
{
    const bool ok = read_scalar(in);
    const size_t length = strnlen(in->text, size - 1);
    memcpy(out, in->text, length);
    out[length] = '\0';
    return ok;
}

static bool read_argument(struct reader *in, struct event *event)
{
#define MEMBER(name)                                                                               \
    {                                                                                              \
#name, offsetof(struct event, name)                                                        \
    }
    static const struct {
        const char *key;
        size_t offset;
    } members[] = {MEMBER(bytes),     MEMBER(device),   MEMBER(buffer), MEMBER(hash),
                   MEMBER(offset),    MEMBER(address),  MEMBER(span),   MEMBER(source_device),
                   MEMBER(directive), MEMBER(borrowed), MEMBER(kept),   MEMBER(site),
                   MEMBER(clause),    MEMBER(packed),   MEMBER(rank)};
    for (size_t index = 0; index < sizeof members / sizeof *members; index++) {
        if (strcmp(in->text, members[index].key) == 0) {
            char *end = NULL;
            const bool ok = read_scalar(in);
            errno = 0;
            const uint64_t value =
                strtoull(in->text, &end, in->text[0] && in->text[1] == 'x' ? 16 : 10);
            memcpy((char *)event + members[index].offset, &value, sizeof value);
            end += *end == '.' ? 1 + strspn(end + 1, "0") : 0; /* as some tools rewrite it */
            return ok && isdigit((unsigned char)in->text[0]) && !*end && errno == 0;
        }
    }
    if (strcmp(in->text, "label") == 0) {
        const bool ok = read_text(in, event->label, sizeof event->label);
        dm_make_printable(event->label);
        return ok;
    }
    return strcmp(in->text, "call") == 0     ? read_text(in, event->call, sizeof event->call)
           : strcmp(in->text, "object") == 0 ? read_text(in, event->object, sizeof event->object)
           : strcmp(in->text, "build_id") == 0
               ? read_text(in, event->build_id, sizeof event->build_id)
               : skip_value(in);
}

static bool read_object(struct reader *in, struct event *event,
                        bool (*member)(struct reader *, struct event *))
{
    if (!take(in, '{')) {
        return false;
    }
    if (take(in, '}')) {
        return true;
    }
    do {
        if (!read_scalar(in) || !take(in, ':') || !member(in, event)) {
            return false;
        }
    } while (take(in, ','));
    return take(in, '}');
}

static bool read_member(struct reader *in, struct event *event)
{
    if (strcmp(in->text, "name") == 0) {
        return read_text(in, event->name, sizeof event->name);
    }
    return strcmp(in->text, "ts") == 0     ? read_time(in, &event->start)
           : strcmp(in->text, "dur") == 0  ? read_time(in, &event->duration)
           : strcmp(in->text, "args") == 0 ? read_object(in, event, read_argument)
                                           : skip_value(in);
}

/* No total exceeds the sum of all the devices' bytes, and no real trace overflows that. */
static bool can_be_totalled(struct reader *in, const struct event *event)
{
    return event->device >= DEVICES_MAX ||
           !__builtin_add_overflow(in->bytes, event->bytes, &in->bytes);
}

static bool read_events(struct reader *in, struct tally *tally)
{
    if (!take(in, '[')) {
        return false;
    }
    if (take(in, ']')) {
        return true;
    }
    do {
        struct event event = {.device = DEVICES_MAX, .source_device = DEVICES_MAX, .rank = NO_RANK};
        if (!read_object(in, &event, read_member) || !can_be_totalled(in, &event)) {
            return false;
        }
        tally_add(tally, &event);
    } while (take(in, ','));
    return take(in, ']');
}

static const char *read_trace(FILE *file, struct tally *tally)
{
    static char message[200];
    struct reader in = {.file = file, .next = ' ', .line = 1};
    if (take(&in, 0xEF) && take(&in, 0xBB)) {
        take(&in, 0xBF);
    }
    if (take(&in, EOF)) {
        return "the file is empty";
    }
    long version = 0;
    bool ok = take(&in, '{');
    for (bool more = ok; more; more = ok && take(&in, ',')) {
        ok = read_scalar(&in) && take(&in, ':');
        if (ok && strcmp(in.text, "devmem_trace_version") == 0) {
            ok = read_scalar(&in);
            version = strtol(in.text, NULL, 10);
            if (version > DEVMEM_TRACE_VERSION) {
                snprintf(message, sizeof message,
                         "it is a trace of version %ld, and this devmem reads version %d; use a "
                         "newer devmem",
                         version, DEVMEM_TRACE_VERSION);
                return message;
            }
        } else if (ok) {
            ok = strcmp(in.text, "traceEvents") == 0 ? read_events(&in, tally) : skip_value(&in);
        }
    }
    ok = ok && take(&in, '}');
    if (version <= 0) {
        return "it is not a devmem trace (UTF-8 JSON with a devmem_trace_version); make one with "
               "DEVMEM_TRACE=FILE";
    }
    if (!take(&in, EOF)) {
        snprintf(message, sizeof message, "the trace is damaged at line %lu", in.line);
        return message;
    }
    tally->trace->truncated = !ok;
    return NULL;
}

const char *report_read(FILE *file, const char *path, struct report *report)
{
    struct tally *tally = tally_begin(report, path);
    const char *problem = read_trace(file, tally);
    const int error = errno;
    tally_end(tally);
    return ferror(file) ? strerror(error) : problem;
}
