#include "base/log.h"

#include "base/error.h"
#include "base/host_memory.h"
#include "base/lock.h"
#include "base/output.h"
#include "base/parse.h"
#include "base/text.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    UNREAD = INT_MAX,
    LINE_MAX_BYTES = DM_MESSAGE_MAX + 64
};

struct sink {
    devmem_log_fn callback;
    void *context;
};

struct dm_log_line {
    struct dm_deferred delivery;
    struct sink sink;
    devmem_log_level level;
    char text[];
};

static const char *const level_names[] = {"off", "error", "warning", "info", "debug"};

atomic_int dm_log_level = UNREAD;

static struct dm_lock sink_lock = {.rank = DM_RANK_LOG};
static struct sink sink;
static DM_THREAD_LOCAL struct sink thread_sink;
static DM_THREAD_LOCAL bool delivering;

static void print(devmem_log_level level, const char *text)
{
    dm_print("devmem: %s: %s\n", level_names[level], text);
}

static void deliver(struct dm_deferred *delivery)
{
    struct dm_log_line *line = (struct dm_log_line *)delivery;
    const bool was_delivering = delivering;
    delivering = true;
    if (line->sink.callback) {
        line->sink.callback(line->level, line->text, line->sink.context);
    } else {
        print(line->level, line->text);
    }
    delivering = was_delivering;
    dm_free(line);
}

static void enqueue(devmem_log_level level, const char *text)
{
    const size_t bytes = strlen(text) + 1;
    struct dm_log_line *line = dm_this_call.depth > 0 ? dm_malloc(sizeof *line + bytes) : NULL;
    if (!line) {
        print(level, text);
        return;
    }
    dm_lock(&sink_lock);
    line->sink = thread_sink.callback ? thread_sink : sink;
    dm_unlock(&sink_lock);
    line->level = level;
    memcpy(line->text, text, bytes);
    dm_call_defer(&line->delivery, deliver);
}

static bool parse_level(const char *text, int *level)
{
    for (int named = DEVMEM_LOG_OFF; named <= DEVMEM_LOG_DEBUG; named++) {
        if (dm_parse_is_word(text, level_names[named])) {
            *level = named;
            return true;
        }
    }
    bool on = false;
    if (dm_parse_switch(text, &on)) {
        *level = on ? DEVMEM_LOG_INFO : DEVMEM_LOG_OFF;
        return true;
    }
    return dm_parse_is_word(text, "warn");
}

/* A wait logs outside a counted call. */
__attribute__((constructor(101))) static void prepare_log(void)
{
    dm_calls_hold_across_fork(&sink_lock);
}

static void read_level(void)
{
    const char *text = getenv("DEVMEM_LOG");
    int level = DEVMEM_LOG_WARNING;
    const bool readable = dm_parse_is_blank(text) || parse_level(text, &level);
    int unread = UNREAD;
    if (atomic_compare_exchange_strong(&dm_log_level, &unread, level) && !readable) {
        char message[LINE_MAX_BYTES];
        snprintf(message, sizeof message,
                 "DEVMEM_LOG=%s is ignored: it takes off, error, warning, info (or on) or debug",
                 dm_quote(text).text);
        enqueue(DEVMEM_LOG_ERROR, message);
    }
}

void dm_log_write(devmem_log_level level, const char *format, ...)
{
    if (atomic_load(&dm_log_level) == UNREAD) {
        read_level();
    }
    if ((int)level > atomic_load(&dm_log_level) || (delivering && level > DEVMEM_LOG_WARNING)) {
        return;
    }
    char text[LINE_MAX_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    enqueue(level, text);
}

devmem_status devmem_log_set_level(devmem_log_level level)
{
    dm_call_begin(__func__);
    if ((unsigned)level > DEVMEM_LOG_DEBUG) {
        return dm_call_end(dm_fail(DEVMEM_ERR_ARGUMENT,
                                   "%d is not a log level; they run from DEVMEM_LOG_OFF (0) "
                                   "to DEVMEM_LOG_DEBUG (4)",
                                   (int)level));
    }
    atomic_store(&dm_log_level, (int)level);
    return dm_call_end(DEVMEM_OK);
}

void devmem_log_set_callback(devmem_log_fn callback, void *context)
{
    dm_call_begin(__func__);
    dm_lock(&sink_lock);
    sink = (struct sink){callback, context};
    dm_unlock(&sink_lock);
    dm_call_end(DEVMEM_OK);
}

void devmem_log_set_thread_callback(devmem_log_fn callback, void *context)
{
    thread_sink = (struct sink){callback, context};
}
