/* Reads a trace as a stream. yajl parses the JSON, and calls this file for each key and value. */
#include "report_tally.h"

#include "base/unicode.h"

#include <devmem/trace.h>
#include <yajl/yajl_parse.h>

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

/* yajl keeps a whole value in memory, and a byte for each open bracket, so both have a limit. */
enum {
    CHUNK_SIZE = 1 << 16,
    VALUE_SIZE_MAX = 1 << 20,
    DEPTH_MAX = 1000
};

/* The brackets that matter, from the outermost to the innermost. */
enum level {
    OUTSIDE,
    IN_TRACE,
    IN_EVENTS,
    IN_EVENT,
    IN_ARGUMENTS
};

struct reader {
    struct tally *tally;
    enum level level;
    int depth;      /* of the open brackets; those beyond `level` are being skipped */
    size_t pending; /* the bytes of the chunks since the last one in which a value ended */
    char key[32];
    struct event event;
    bool is_event_damaged;
    long version;
    yajl_status status;
    uint64_t line, bytes;
};

/* ---- The members of an event ---- */

enum type {
    COUNT,
    TIME,
    TEXT
};

struct member {
    const char *key;
    enum type type;
    size_t offset, size;
};

#define PLACE(field) offsetof(struct event, field), sizeof(((struct event *)NULL)->field)

static const struct member event_members[] = {
    {"name", TEXT, PLACE(name)}, {"ts", TIME, PLACE(start)}, {"dur", TIME, PLACE(duration)}, {0}};

static const struct member arguments[] = {
    {"bytes", COUNT, PLACE(bytes)},       {"device", COUNT, PLACE(device)},
    {"buffer", COUNT, PLACE(buffer)},     {"label", TEXT, PLACE(label)},
    {"hash", COUNT, PLACE(hash)},         {"call", TEXT, PLACE(call)},
    {"site", COUNT, PLACE(site)},         {"directive", COUNT, PLACE(directive)},
    {"address", COUNT, PLACE(address)},   {"offset", COUNT, PLACE(offset)},
    {"clause", COUNT, PLACE(clause)},     {"packed", COUNT, PLACE(packed)},
    {"span", COUNT, PLACE(span)},         {"source_device", COUNT, PLACE(source_device)},
    {"borrowed", COUNT, PLACE(borrowed)}, {"kept", COUNT, PLACE(kept)},
    {"rank", COUNT, PLACE(rank)},         {"object", TEXT, PLACE(object)},
    {"build_id", TEXT, PLACE(build_id)},  {0}};

/* Returns the member that the last key names, or NULL if the report does not use it. */
static const struct member *find_member(const struct reader *in)
{
    const struct member *member = in->level == IN_EVENT ? event_members : arguments;
    for (; in->level >= IN_EVENT && member->key; member++) {
        if (member->key[0] == in->key[0] && strcmp(member->key, in->key) == 0) {
            return member;
        }
    }
    return NULL;
}

/* Copies as much as fits, with '?' in place of a NUL. */
static void copy_text(char *out, size_t size, const char *text, size_t length)
{
    for (size_t index = 0; index < length && index < size - 1; index++) {
        *out++ = (char)(text[index] ? text[index] : '?');
    }
    *out = '\0';
}

/* Returns false if the text is not of the member's type. */
static bool set_member(struct event *event, const struct member *member, const char *text,
                       size_t length)
{
    void *field = (char *)event + member->offset;
    if (member->type == TEXT) {
        copy_text(field, member->size, text, length);
        return true;
    }
    char digits[64] = "";
    char *end = NULL;
    copy_text(digits, sizeof digits, text, length);
    if (!isdigit((unsigned char)digits[0]) || length >= sizeof digits) {
        return false;
    }
    if (member->type == TIME) {
        *(double *)field = strtod(digits, &end);
        return !*end && *(double *)field < 1e18;
    }
    errno = 0;
    *(uint64_t *)field = strtoull(digits, &end, digits[1] == 'x' ? 16 : 10);
    end += *end == '.' ? 1 + strspn(end + 1, "0") : 0; /* as some tools rewrite it */
    return !*end && errno == 0;
}

/* Returns false if the event is damaged. One that the report does not know may hold anything. */
static bool end_event(struct reader *in)
{
    struct event *event = &in->event;
    if (tally_skip_if_unknown(in->tally, event)) {
        return true;
    }
    /* No total exceeds the sum of all the devices' bytes, and no real trace overflows that. */
    if (in->is_event_damaged || (event->device < DEVICES_MAX &&
                                 __builtin_add_overflow(in->bytes, event->bytes, &in->bytes))) {
        return false;
    }
    dm_make_printable(event->label);
    tally_add(in->tally, event);
    return true;
}

/* ---- yajl's callbacks. Each returns false to stop at a value that a trace cannot have. ---- */

/* Returns the bracket that must open the next value, or 0 if that value leads to no new level. */
static int wanted_bracket(const struct reader *in)
{
    return in->level == OUTSIDE || in->level == IN_EVENTS                 ? '{'
           : in->level == IN_TRACE && strcmp(in->key, "traceEvents") == 0 ? '['
           : in->level == IN_EVENT && strcmp(in->key, "args") == 0        ? '{'
                                                                          : 0;
}

static bool is_skipping(const struct reader *in)
{
    return in->depth > (int)in->level;
}

/* Inside an event the verdict waits for the event's end, when its name is known. */
static bool reject_value(struct reader *in)
{
    in->is_event_damaged = true;
    return in->level >= IN_EVENT;
}

static int on_scalar(void *context, const char *text, size_t length)
{
    struct reader *in = context;
    in->pending = 0;
    if (is_skipping(in)) {
        return true;
    }
    if (in->level == IN_TRACE && strcmp(in->key, "devmem_trace_version") == 0) {
        char digits[32];
        copy_text(digits, sizeof digits, text, length);
        in->version = strtol(digits, NULL, 10);
        return in->version <= DEVMEM_TRACE_VERSION;
    }
    const struct member *member = find_member(in);
    const bool fits = member ? set_member(&in->event, member, text, length) : !wanted_bracket(in);
    return fits || reject_value(in);
}

static int on_string(void *context, const unsigned char *text, size_t length)
{
    return on_scalar(context, (const char *)text, length);
}

static int on_null(void *context)
{
    return on_scalar(context, "", 0);
}

static int on_boolean(void *context, int value)
{
    return on_scalar(context, value ? "1" : "0", 1);
}

static int on_key(void *context, const unsigned char *text, size_t length)
{
    struct reader *in = context;
    in->pending = 0;
    copy_text(in->key, sizeof in->key, (const char *)text, length);
    return true;
}

static int on_open(struct reader *in, int bracket)
{
    const bool was_skipping = is_skipping(in);
    in->pending = 0;
    in->depth++;
    if (was_skipping) {
        return in->depth <= DEPTH_MAX;
    }
    if (bracket != wanted_bracket(in)) {
        return !(wanted_bracket(in) || find_member(in)) || reject_value(in);
    }
    if (++in->level == IN_EVENT) {
        in->event =
            (struct event){.device = DEVICES_MAX, .source_device = DEVICES_MAX, .rank = NO_RANK};
        in->is_event_damaged = false;
    }
    return true;
}

static int on_open_object(void *context)
{
    return on_open(context, '{');
}

static int on_open_array(void *context)
{
    return on_open(context, '[');
}

static int on_close(void *context)
{
    struct reader *in = context;
    const bool was_skipping = is_skipping(in);
    in->depth--;
    return was_skipping || in->level-- != IN_EVENT || end_event(in);
}

/* ---- The file ---- */

/* Returns false if the parse stopped before the end of the file, at `in->line`. */
static bool parse_chunks(FILE *file, yajl_handle parser, struct reader *in, bool *is_blank)
{
    static char chunk[CHUNK_SIZE + 1];
    bool ok = true;
    for (size_t size = 0; ok && (size = fread(chunk, 1, CHUNK_SIZE, file)) > 0;) {
        chunk[size] = '\0';
        const size_t mark = *is_blank && strncmp(chunk, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
        const char *text = chunk + mark;
        size -= mark;
        const bool is_space = strspn(text, " \t\r\n") == size;
        *is_blank &= is_space;
        in->pending += is_space && in->depth == 0 ? 0 : size;
        in->status = yajl_parse(parser, (const unsigned char *)text, size);
        ok = in->status == yajl_status_ok;
        const char *end = text + (ok ? size : yajl_get_bytes_consumed(parser));
        for (; (text = memchr(text, '\n', (size_t)(end - text))); text++) {
            in->line++;
        }
        ok &= in->pending <= VALUE_SIZE_MAX;
    }
    return ok;
}

static const char *read_trace(FILE *file, yajl_handle parser, struct reader *in)
{
    static char message[200];
    bool is_blank = true;
    const bool reached_end = parse_chunks(file, parser, in, &is_blank);
    if (ferror(file)) {
        return strerror(errno);
    }
    in->status = reached_end ? yajl_complete_parse(parser) : in->status;
    const bool is_whole = reached_end && in->status == yajl_status_ok;
    if (is_blank && reached_end) {
        return "the file is empty";
    }
    if (in->version <= 0 && in->pending <= VALUE_SIZE_MAX) {
        return "it is not a devmem trace (UTF-8 JSON with a devmem_trace_version); make one with "
               "DEVMEM_TRACE=FILE";
    }
    if (in->version > DEVMEM_TRACE_VERSION) {
        snprintf(
            message, sizeof message,
            "it is a trace of version %ld, and this devmem reads version %d; use a newer devmem",
            in->version, DEVMEM_TRACE_VERSION);
        return message;
    }
    if (!is_whole && (!reached_end || in->level == OUTSIDE)) {
        snprintf(message, sizeof message, "the trace is damaged at line %" PRIu64 ": %s", in->line,
                 in->pending > VALUE_SIZE_MAX ? "a value is longer than 1 MiB"
                 : in->depth > DEPTH_MAX      ? "brackets are nested more than 1000 deep"
                 : in->status == yajl_status_error
                     ? "it is not valid JSON"
                     : "a value is of the wrong type or out of range");
        return message;
    }
    in->tally->trace->truncated = !is_whole;
    return NULL;
}

const char *report_read(FILE *file, const char *path, struct report *report)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_scalar,
        .yajl_string = on_string,
        .yajl_map_key = on_key,
        .yajl_start_map = on_open_object,
        .yajl_start_array = on_open_array,
        .yajl_end_map = on_close,
        .yajl_end_array = on_close,
    };
    struct reader in = {.tally = tally_begin(report, path), .line = 1};
    yajl_handle parser = report_need(yajl_alloc(&callbacks, NULL, &in));
    yajl_config(parser, yajl_dont_validate_strings, 1); /* a bad byte in a label becomes '?' */
    const char *problem = read_trace(file, parser, &in);
    yajl_free(parser);
    tally_end(in.tally);
    return problem;
}
