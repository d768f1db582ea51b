/* Each event overwrites the brackets that close the file, and ends with new ones, in one write. */
#include "base/trace_file.h"

#include "base/output.h"
#include "base/unicode.h"

#include <devmem/trace.h>

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static const char closing[] = "\n]}\n";

static struct dm_trace_file own = {.lock = PTHREAD_MUTEX_INITIALIZER};
struct dm_trace_file *_Atomic dm_trace_file = &own;

/* Room for every member, and a label whose bytes all need an escape. */
struct line {
    size_t length;
    char text[1024 + 6 * DM_TRACE_LABEL_MAX];
};

uint64_t dm_trace_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static uint64_t mix(uint64_t state, uint64_t word)
{
    state = (state ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    state = (state ^ state >> 32) * UINT64_C(0xD6E8FEB86659FD93);
    return state ^ state >> 29;
}

uint64_t dm_trace_hash(const void *bytes, size_t count)
{
    uint64_t states[4] = {1, 2, 3, 4};
    for (size_t done = 0; done < count; done += sizeof states) {
        uint64_t words[4] = {0};
        if (count - done >= sizeof words) {
            memcpy(words, (const char *)bytes + done, sizeof words);
        } else {
            memcpy(words, (const char *)bytes + done, count - done);
        }
        for (int word = 0; word < 4; word++) {
            states[word] = mix(states[word], words[word]);
        }
    }
    return mix(mix(mix(mix(count, states[0]), states[1]), states[2]), states[3]) | 1;
}

/* ---- Text ---- */

__attribute__((format(printf, 2, 3))) static void add(struct line *line, const char *format, ...)
{
    const size_t room = sizeof line->text - line->length;
    va_list arguments;
    va_start(arguments, format);
    const size_t length = (size_t)vsnprintf(line->text + line->length, room, format, arguments);
    va_end(arguments);
    line->length += length < room ? length : room - 1;
}

static void add_text(struct line *line, const char *key, const char *text)
{
    if (!text || !text[0]) {
        return;
    }
    add(line, ",\"%s\":\"", key);
    const unsigned char *bytes = (const unsigned char *)text;
    for (size_t at = 0, length = 0; at < DM_TRACE_LABEL_MAX && bytes[at]; at += length) {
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
static void add_identity(struct line *line, const char *key, uint64_t value)
{
    if (value) {
        add(line, ",\"%s\":\"0x%" PRIx64 "\"", key, value);
    }
}

static void add_count(struct line *line, const char *key, uint64_t value)
{
    if (value) {
        add(line, ",\"%s\":%" PRIu64, key, value);
    }
}

/* Not with %f, which follows the locale. */
static void add_time(struct line *line, const char *key, uint64_t nanoseconds)
{
    add(line, ",\"%s\":%" PRIu64 ".%03u", key, nanoseconds / 1000, (unsigned)(nanoseconds % 1000));
}

static void format_event(struct line *line, const struct dm_trace_event *event, uint64_t origin)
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
    add_text(line, "label", event->label);
    add_count(line, "offset", event->offset);
    add_count(line, "span", event->span);
    add_identity(line, "address", event->address);
    add_identity(line, "hash", event->hash);
    add_identity(line, "source", event->source);
    if (event->source_device_plus_1) {
        add(line, ",\"source_device\":%" PRIu64, event->source_device_plus_1 - 1);
    }
    add_text(line, "call", event->call);
    add_count(line, "queued", event->queued);
    add_count(line, "directive", event->directive);
    add_count(line, "borrowed", event->borrowed);
    add_count(line, "kept", event->kept);
    add(line, "}}");
}

/* ---- The file. The caller holds its lock, and has called dm_output_begin(). ---- */

/* A program that closes every descriptor may since have got this number for a file of its own. */
static bool is_still_ours(const struct dm_trace_file *file)
{
    struct stat status;
    return fstat(file->descriptor, &status) == 0 && status.st_dev == file->filesystem &&
           status.st_ino == file->inode;
}

static void close_descriptor(struct dm_trace_file *file)
{
    if (file->state == DM_TRACE_OPEN && is_still_ours(file)) {
        close(file->descriptor);
    }
    file->state = DM_TRACE_OFF;
}

/* Gives 0 or an errno. A write that fails may have written some of the bytes. */
static int write_at(int descriptor, off_t offset, const char *bytes, size_t count)
{
    for (size_t done = 0; done < count;) {
        const ssize_t written =
            pwrite(descriptor, bytes + done, count - done, offset + (off_t)done);
        if (written <= 0 && (written == 0 || errno != EINTR)) {
            return written ? errno : ENOSPC;
        }
        done += written > 0 ? (size_t)written : 0;
    }
    return 0;
}

/*
 * Takes back what a failed write has left. This needs no new space. Under a lowered size limit it
 * restores just the brackets below the limit, and those are all that the write can have changed.
 */
static void undo_append(const struct dm_trace_file *file)
{
    const size_t brackets = file->end > 0 ? strlen(closing) : 0;
    if (ftruncate(file->descriptor, file->end + (off_t)brackets) == 0) {
        write_at(file->descriptor, file->end, closing, brackets);
    }
}

static int append(struct dm_trace_file *file, struct line *line)
{
    if (!is_still_ours(file)) {
        return EBADF;
    }
    const off_t end = file->end + (off_t)line->length;
    add(line, "%s", closing);
    const int error = write_at(file->descriptor, file->end, line->text, line->length);
    if (error) {
        undo_append(file);
    } else {
        file->end = end;
    }
    return error;
}

static int append_event(struct dm_trace_file *file, const struct dm_trace_event *event)
{
    struct line line;
    line.length = 0;
    format_event(&line, event, file->origin);
    return append(file, &line);
}

static int append_mark(struct dm_trace_file *file, const char *name)
{
    return append_event(file, &(struct dm_trace_event){.name = name, .device = DM_TRACE_NO_DEVICE});
}

static bool expand(const char *path, char out[DM_TRACE_PATH_MAX])
{
    size_t length = 0;
    for (; *path && length < DM_TRACE_PATH_MAX - 16; path++) {
        if (path[0] == '%' && path[1] == 'p') {
            length += (size_t)snprintf(out + length, 16, "%d", (int)getpid());
            path++;
        } else {
            out[length++] = *path;
        }
    }
    out[length] = '\0';
    return !*path;
}

static int create(struct dm_trace_file *file, const char *path)
{
    char expanded[DM_TRACE_PATH_MAX];
    if (!expand(path, expanded)) {
        return ENAMETOOLONG;
    }
    const int opened = open(expanded, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666);
    if (opened < 0) {
        return errno;
    }
    /* Never in the place of a standard stream that the program has closed. */
    const int descriptor = fcntl(opened, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(opened);
    if (descriptor < 0) {
        return EMFILE;
    }
    struct stat status = {0};
    int error = 0;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
        error = ESPIPE;
    } else if ((flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
               ftruncate(descriptor, 0) != 0) {
        error = errno;
    } else {
        file->descriptor = descriptor;
        file->filesystem = status.st_dev;
        file->inode = status.st_ino;
        file->end = 0;
        file->has_said_so = false;
        struct line line = {0};
        add(&line,
            "{\"devmem_trace_version\":%d,\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
            "{\"name\":\"process_name\",\"ph\":\"M\",\"pid\":%d,\"args\":{\"bytes\":0",
            DEVMEM_TRACE_VERSION, (int)getpid());
        add_text(&line, "name", program_invocation_short_name);
        add(&line, "}}");
        error = append(file, &line);
    }
    if (error) {
        close(descriptor);
    } else {
        file->state = DM_TRACE_OPEN;
    }
    return error;
}

/* ---- Entry points ---- */

const char *dm_trace_file_explain(int error)
{
    switch (error) {
    case EALREADY:
        return "a trace is being written already; stop that first";
    case EWOULDBLOCK:
        return "another process is tracing to it; put %p in the name for a file each";
    case ESPIPE:
        return "it is not a regular file";
    case EBADF:
        return "the program closed its descriptor";
    default:
        return strerror(error);
    }
}

void dm_trace_file_arm(void)
{
    const char *path = secure_getenv("DEVMEM_TRACE");
    if (!path || dm_trace_file != &own) {
        return;
    }
    path += strspn(path, " \t\r\n");
    size_t length = strlen(path);
    while (length > 0 && isspace((unsigned char)path[length - 1])) {
        length--;
    }
    /* A switch names no file. */
    static const char *const switches[] = {"", "0", "off", "no", "false", "1", "on", "yes", "true"};
    for (size_t index = 0; index < sizeof switches / sizeof *switches; index++) {
        if (strlen(switches[index]) == length && strncasecmp(path, switches[index], length) == 0) {
            if (index > 4) {
                dm_trace_complain("DEVMEM_TRACE is ignored: it takes a file's name, such as "
                                  "trace.json, not a switch");
            }
            return;
        }
    }
    /* The program may change its directory before the first event. */
    size_t used = 0;
    if (path[0] != '/' && getcwd(own.path, sizeof own.path - 1)) {
        used = strlen(own.path);
        own.path[used++] = '/';
    }
    snprintf(own.path + used, sizeof own.path - used, "%.*s", (int)length, path);
    own.origin = dm_trace_now();
    own.state = DM_TRACE_ARMED;
}

static void lock_file(struct dm_trace_file *file, struct dm_output_guard *guard)
{
    dm_output_begin(guard);
    pthread_mutex_lock(&file->lock);
}

/* An error ends the trace, and is reported. */
static void unlock_file(struct dm_trace_file *file, const struct dm_output_guard *guard, int error)
{
    char message[400];
    if (error) {
        snprintf(message, sizeof message, "tracing has stopped: cannot write %.240s: %s",
                 file->path, dm_trace_file_explain(error));
        close_descriptor(file);
    }
    pthread_mutex_unlock(&file->lock);
    if (error) {
        dm_trace_complain(message);
    }
    dm_output_end(guard, error);
}

int dm_trace_file_open(const char *path)
{
    struct dm_trace_file *file = dm_trace_file;
    struct dm_output_guard guard;
    lock_file(file, &guard);
    const int error = file->state == DM_TRACE_OPEN ? EALREADY : create(file, path);
    if (!error) {
        snprintf(file->path, sizeof file->path, "%s", path);
        file->origin = dm_trace_now();
    }
    pthread_mutex_unlock(&file->lock);
    dm_output_end(&guard, error);
    return error;
}

void dm_trace_file_write(const struct dm_trace_event *event)
{
    struct dm_trace_file *file = dm_trace_file;
    struct dm_output_guard guard;
    lock_file(file, &guard);
    int error = file->state == DM_TRACE_ARMED ? create(file, file->path) : 0;
    if (file->state == DM_TRACE_OPEN && file->sees_kernels && !file->has_said_so) {
        file->has_said_so = true;
        error = append_mark(file, "kernels are recorded");
    }
    if (file->state == DM_TRACE_OPEN && !error) {
        error = append_event(file, event);
    }
    unlock_file(file, &guard, error);
}

static void finish(struct dm_trace_file *file)
{
    struct dm_output_guard guard;
    lock_file(file, &guard);
    const bool is_open = file->state == DM_TRACE_OPEN && is_still_ours(file);
    const int error = is_open ? append_mark(file, "end") : 0;
    if (is_open) {
        flock(file->descriptor, LOCK_UN); /* a new child may not have closed its copy yet */
    }
    close_descriptor(file);
    unlock_file(file, &guard, error);
}

void dm_trace_file_close(void)
{
    finish(dm_trace_file);
}

/* The thread that held the lock, if any, does not exist in the child. */
static void leave_to_parent(void)
{
    pthread_mutex_init(&own.lock, NULL);
    if (own.state == DM_TRACE_OPEN) {
        struct dm_output_guard guard;
        lock_file(&own, &guard);
        close_descriptor(&own);
        own.state = strstr(own.path, "%p") ? DM_TRACE_ARMED : DM_TRACE_OFF;
        unlock_file(&own, &guard, 0);
    }
}

__attribute__((constructor(101))) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, leave_to_parent);
}

__attribute__((destructor(101))) static void finish_at_exit(void)
{
    finish(&own);
}
