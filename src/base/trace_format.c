#include "base/trace_format.h"

#include "base/unicode.h"

#include <devmem/trace.h>

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__attribute__((format(printf, 2, 3))) static void add(struct dm_trace_line *line,
                                                      const char *format, ...)
{
    const size_t room = sizeof line->text - line->length;
    va_list arguments;
    va_start(arguments, format);
    const size_t length = (size_t)vsnprintf(line->text + line->length, room, format, arguments);
    va_end(arguments);
    line->length += length < room ? length : room - 1;
}

static void add_text(struct dm_trace_line *line, const char *key, const char *text, size_t most)
{
    if (!text || !text[0]) {
        return;
    }
    add(line, ",\"%s\":\"", key);
    const unsigned char *bytes = (const unsigned char *)text;
    for (size_t at = 0, length = 0; at < most && bytes[at]; at += length) {
        length = dm_utf8_length(bytes + at);
        if (length == 0 || bytes[at] < ' ' || bytes[at] == '"' || bytes[at] == '\\') {
            add(line, "\\u%04x", length ? bytes[at] : 0xFFFDU);
            length = 1;
        } else {
            memcpy(line->text + line->length, bytes + at, length);
            line->length += length;
        }
    }
    add(line, "\"");
}

/* As a string, since many readers of JSON keep only 53 bits of a number. */
static void add_identity(struct dm_trace_line *line, const char *key, uint64_t value)
{
    if (value) {
        add(line, ",\"%s\":\"0x%" PRIx64 "\"", key, value);
    }
}

static void add_count(struct dm_trace_line *line, const char *key, uint64_t value)
{
    if (value) {
        add(line, ",\"%s\":%" PRIu64, key, value);
    }
}

/* Not with %f, which follows the locale. */
static void add_time(struct dm_trace_line *line, const char *key, uint64_t nanoseconds)
{
    add(line, ",\"%s\":%" PRIu64 ".%03u", key, nanoseconds / 1000, (unsigned)(nanoseconds % 1000));
}

void dm_trace_format_event(struct dm_trace_line *line, const struct dm_trace_event *event,
                           uint64_t origin)
{
    const uint64_t end = event->start ? event->end : dm_trace_now();
    const uint64_t began = event->start ? event->start : end;
    const uint64_t start = began > origin ? began : origin;
    add(line, ",\n{\"name\":\"%s\",\"ph\":\"%s\",\"pid\":%d,\"tid\":%d", event->name,
        event->start ? "X" : "i", (int)getpid(), (int)gettid());
    add_time(line, "ts", start - origin);
    if (event->start) {
        add_time(line, "dur", end > start ? end - start : 0);
    }
    add(line, ",\"args\":{\"bytes\":%" PRIu64, event->bytes);
    if (event->device != DM_TRACE_NO_DEVICE) {
        add(line, ",\"device\":%d", event->device);
    }
    add_identity(line, "buffer", event->buffer);
    add_text(line, "label", event->label, DM_TRACE_LABEL_MAX);
    add_count(line, "offset", event->offset);
    add_count(line, "span", event->span);
    add_identity(line, "address", event->address);
    add_identity(line, "hash", event->hash);
    add_identity(line, "source", event->source);
    if (event->source_device_plus_1) {
        add(line, ",\"source_device\":%" PRIu64, event->source_device_plus_1 - 1);
    }
    add_text(line, "call", event->call, DM_TRACE_LABEL_MAX);
    add_count(line, "queued", event->queued);
    add_count(line, "directive", event->directive);
    add_count(line, "borrowed", event->borrowed);
    add_count(line, "kept", event->kept);
    add_identity(line, "site", event->site);
    add_count(line, "clause", event->clause);
    add_count(line, "packed", event->packed);
    add(line, "}}");
}

void dm_trace_format_site(struct dm_trace_line *line, const struct dm_trace_site *site)
{
    add(line, ",\n{\"name\":\"site\",\"ph\":\"M\",\"pid\":%d,\"args\":{\"bytes\":0", (int)getpid());
    add_identity(line, "site", site->address);
    add_text(line, "object", site->object, sizeof site->object);
    add_identity(line, "address", site->address_in_object);
    add_text(line, "build_id", site->build_id, sizeof site->build_id);
    add(line, "}}");
}

/* The launchers' variables, since MPI itself may not have started yet. */
static void add_rank(struct dm_trace_line *line)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                        "SLURM_PROCID"};
    for (size_t index = 0; index < sizeof names / sizeof *names; index++) {
        const char *value = getenv(names[index]);
        const size_t digits = value ? strspn(value, "0123456789") : 0;
        if (digits > 0 && digits < 10 && !value[digits]) {
            add(line, ",\"rank\":%ld", strtol(value, NULL, 10));
            return;
        }
    }
}

void dm_trace_format_header(struct dm_trace_line *line)
{
    add(line,
        "{\"devmem_trace_version\":%d,\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
        "{\"name\":\"process_name\",\"ph\":\"M\",\"pid\":%d,\"args\":{\"bytes\":0",
        DEVMEM_TRACE_VERSION, (int)getpid());
    add_text(line, "name", program_invocation_short_name, DM_TRACE_LABEL_MAX);
    add_rank(line);
    add(line, "}}");
}

void dm_trace_format_text(struct dm_trace_line *line, const char *text)
{
    add(line, "%s", text);
}
