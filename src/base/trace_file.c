/* Each event overwrites the brackets that close the file, and ends with new ones, in one write. */
#include "base/trace_file.h"

#include "base/output.h"
#include "base/trace_format.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static const char closing[] = "\n]}\n";

static struct dm_trace_file own = {.lock = PTHREAD_MUTEX_INITIALIZER};
struct dm_trace_file *_Atomic dm_trace_file = &own;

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

static int append(struct dm_trace_file *file, struct dm_trace_line *line)
{
    if (!is_still_ours(file)) {
        return EBADF;
    }
    const off_t end = file->end + (off_t)line->length;
    dm_trace_format_text(line, closing);
    const int error = write_at(file->descriptor, file->end, line->text, line->length);
    if (error) {
        undo_append(file);
    } else {
        file->end = end;
    }
    return error;
}

/* Whether this file may still lack the site's description. One that is given twice does no harm. */
static bool is_new_site(const struct dm_trace_file *file, uint64_t site)
{
    static struct {
        uint64_t site, origin;
        pid_t process;
    } described[1021];
    const size_t slot = site % (sizeof described / sizeof *described);
    const pid_t process = getpid();
    const bool is_new = described[slot].site != site || described[slot].origin != file->origin ||
                        described[slot].process != process;
    described[slot].site = site;
    described[slot].origin = file->origin;
    described[slot].process = process;
    return is_new;
}

static int append_event(struct dm_trace_file *file, const struct dm_trace_event *event)
{
    struct dm_trace_line line;
    line.length = 0;
    dm_trace_format_event(&line, event, file->origin);
    return append(file, &line);
}

static int append_site(struct dm_trace_file *file, const struct dm_trace_site *site)
{
    struct dm_trace_line line;
    line.length = 0;
    dm_trace_format_site(&line, site);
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
        struct dm_trace_line line = {0};
        dm_trace_format_header(&line);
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
    struct dm_trace_site site;
    bool describes_site = event->site && is_new_site(file, event->site);
    if (describes_site) { /* without the lock, as that takes one of the loader's */
        pthread_mutex_unlock(&file->lock);
        describes_site = dm_trace_describe_site(event->site, &site);
        pthread_mutex_lock(&file->lock);
    }
    int error = file->state == DM_TRACE_ARMED ? create(file, file->path) : 0;
    if (file->state == DM_TRACE_OPEN && file->sees_kernels && !file->has_said_so) {
        file->has_said_so = true;
        error = append_mark(file, "kernels are recorded");
    }
    if (file->state == DM_TRACE_OPEN && !error && describes_site) {
        error = append_site(file, &site);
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
