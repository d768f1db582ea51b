#include "plugin/checker/findings.h"

#include "base/mpi_rank.h"
#include "base/output.h"
#include "plugin/checker/run_records.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *const names[] = {
    [DM_OUT_OF_BOUNDS] = "out-of-bounds",
    [DM_UNMAPPED_POINTER] = "unmapped-pointer",
    [DM_UNMAPPED_MEMBER] = "unmapped-member",
    [DM_HOST_POINTER] = "host-pointer",
    [DM_WRONG_DEVICE] = "wrong-device",
    [DM_USE_AFTER_UNMAP] = "use-after-unmap",
    [DM_UNINITIALISED_READ] = "uninitialised-read",
    [DM_HOST_ACCESS] = "host-access",
    [DM_MAP_OVERRUN] = "map-overrun",
    [DM_BAD_COPY] = "bad-copy",
    [DM_KERNEL_CRASH] = "kernel-crash",
    [DM_STALE_HOST_READ] = "stale-host-read",
    [DM_RACE] = "race",
    [DM_STALE_KERNEL_READ] = "missing-update",
    [DM_MISSING_UPDATE] = "missing-update",
    [DM_RESULTS_DROPPED] = "results-dropped",
    [DM_HOST_OVERWRITTEN] = "host-overwritten",
    [DM_LEFT_MAPPED] = "left-mapped",
    [DM_NOT_CHECKED] = "not-checked",
};

DM_MUTEX(lock)

static int compare_keys(const void *left, const void *right)
{
    return memcmp(left, right, 3 * sizeof(uintptr_t));
}

bool dm_is_new(enum dm_kind kind, const void *place, const void *other)
{
    static void *seen;
    const uintptr_t key[3] = {kind, (uintptr_t)place, (uintptr_t)other};
    pthread_mutex_lock(&lock);
    const bool is_new = !tfind(key, &seen, compare_keys);
    void *kept = is_new ? malloc(sizeof key) : NULL;
    if (kept && !tsearch(memcpy(kept, key, sizeof key), &seen, compare_keys)) {
        free(kept);
    }
    pthread_mutex_unlock(&lock);
    return is_new;
}

void dm_say(struct dm_finding *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(finding->text + finding->length, sizeof finding->text - finding->length, format,
              arguments);
    va_end(arguments);
    finding->length += strlen(finding->text + finding->length);
}

void dm_say_place(struct dm_finding *finding, const char *role, const void *code)
{
    const struct dm_source_line place = dm_source_of(code);
    if (place.line) {
        dm_say(finding, "%s:%u", basename(place.file), place.line);
    } else {
        dm_say(finding, "%s", place.file[0] ? place.file : "an unknown place");
    }
    const bool is_in_same_function =
        finding->place_count > 0 &&
        strcmp(finding->places[finding->place_count - 1].function, place.function) == 0;
    if (place.function[0] && !is_in_same_function) {
        dm_say(finding, " (%.120s)", place.function);
    }
    if (code && finding->place_count < DM_MOST_PLACES) {
        finding->roles[finding->place_count] = role;
        finding->places[finding->place_count++] =
            (struct dm_source_line){place.function, place.line ? place.file : "", place.line};
    }
}

void dm_check_record(const char *line)
{
    const char *path = getenv(DM_RUN_RECORDS_VARIABLE);
    char *whole = NULL;
    const int length = path ? asprintf(&whole, "%s\n", line) : -1;
    if (length < 0) {
        return;
    }
    struct dm_output_guard guard;
    dm_output_begin(&guard);
    const int file = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    const bool has_failed = file >= 0 && write(file, whole, (size_t)length) < 0;
    const int error = has_failed ? errno : 0;
    if (file >= 0) {
        close(file);
    }
    dm_output_end(&guard, error);
    free(whole);
}

static void put_field(FILE *line, const char *text)
{
    fputc('\t', line);
    for (; *text; text++) {
        fputc(*text == '\t' || *text == '\n' ? ' ' : *text, line);
    }
}

static void record(const struct dm_finding *finding, const char *severity, const char *rank,
                   size_t rule)
{
    char *text = NULL;
    size_t length = 0;
    FILE *line = open_memstream(&text, &length);
    if (!line) {
        return;
    }
    fprintf(line, DM_RECORD_FINDING "\t%s\t%s\t%s\t%zu", severity, names[finding->kind],
            rank ? rank : "", rule);
    put_field(line, finding->text);
    for (size_t index = 0; index < finding->place_count; index++) {
        put_field(line, finding->roles[index]);
        put_field(line, finding->places[index].function);
        put_field(line, finding->places[index].file);
        fprintf(line, "\t%u", finding->places[index].line);
    }
    if (fclose(line) == 0) {
        dm_check_record(text);
    }
    free(text);
}

static uintptr_t add_text_to_hash(uintptr_t hash, const char *text)
{
    for (; *text; text++) {
        hash = hash * 31 + (unsigned char)*text;
    }
    return hash;
}

/* The compiler may make several instructions, or several copies, of one line. */
static bool is_new_in_source(const struct dm_finding *finding)
{
    uintptr_t hash = 0;
    for (size_t index = 0; index < finding->place_count; index++) {
        const struct dm_source_line *place = &finding->places[index];
        if (!place->line) {
            return true;
        }
        hash = add_text_to_hash(hash * 1000003 + place->line, place->file);
    }
    /* One directive can have several clauses that each deserve a warning. Of those, only
     * missing-update is raised for each copy of a kernel, and its text tells the arrays apart. */
    if (finding->kind == DM_MISSING_UPDATE) {
        hash = add_text_to_hash(hash, finding->text);
    }
    return finding->kind > DM_MISSING_UPDATE || dm_is_new(finding->kind, (void *)hash, names);
}

void dm_send(const struct dm_finding *finding)
{
    if (!is_new_in_source(finding)) {
        return;
    }
    const char *severity = finding->kind < DM_MISSING_UPDATE ? DM_RECORD_ERROR : DM_RECORD_WARNING;
    const char *rank = dm_mpi_rank();
    const size_t rule =
        dm_suppression_find(getenv(DM_RUN_SUPPRESSIONS_VARIABLE), names[finding->kind],
                            finding->places, finding->place_count);
    if (rule == 0) {
        dm_print("devmem: %s: %s: %s%s%s%s\n", severity, names[finding->kind], rank ? "[rank " : "",
                 rank ? rank : "", rank ? "] " : "", finding->text);
    }
    record(finding, severity, rank, rule);
}

void dm_stop(void)
{
    if (ftrylockfile(stdout) == 0) {
        fflush_unlocked(stdout);
    }
    dm_check_record(DM_RECORD_STOPPED);
    _exit(1);
}
