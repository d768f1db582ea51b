#include "plugin/trace_events.h"

#include "base/trace_sites.h"
#include "plugin/trace_clauses.h"
#include "plugin/trace_hooks.h"

#include <string.h>

#if __has_include(<valgrind/valgrind.h>)
#include <valgrind/valgrind.h>
#else
#define VALGRIND_DISABLE_ERROR_REPORTING (void)0
#define VALGRIND_ENABLE_ERROR_REPORTING (void)0
#endif

/* In the place of an array's address, for copies that belong to no known array. */
enum {
    UNKNOWN_SMALL_COPIES = 1,
    ARGUMENTS = 2
};

/* An event of the directive that this thread is in. */
static struct dm_trace_event new_event(const char *name, int device, const void *address,
                                       size_t bytes)
{
    const struct dm_traced_directive *directive = dm_this_directive;
    if (!directive) { /* it may be in a library that was loaded after the trace began */
        dm_trace_watch_new_files();
    }
    return (struct dm_trace_event){.name = name,
                                   .device = device,
                                   .address = (uintptr_t)address,
                                   .bytes = bytes,
                                   .call = directive ? directive->routine : NULL,
                                   .site = directive ? directive->site : dm_trace_caller(),
                                   .directive = true};
}

/* ---- Memory ---- */

/*
 * libgomp makes one allocation for all of a directive's new arrays, whereas the checker makes one
 * for each array.
 */
static void record_maps(struct dm_traced_directive *directive, int device, size_t room)
{
    for (size_t index = 0; index < directive->count; index++) {
        struct dm_traced_clause *clause = &directive->clauses[index];
        if (clause->is_new && clause->bytes <= room) {
            room -= clause->bytes;
            clause->is_new = false;
            clause->is_mapped = true;
            struct dm_trace_event event = new_event("map", device, NULL, clause->bytes);
            event.buffer = (uintptr_t)clause->host;
            event.clause = index + 1;
            event.borrowed = true;
            dm_trace_file_write(&event);
            dm_trace_watch_array(clause->host);
        }
    }
}

void dm_trace_directive_memory(const char *name, int device, const void *address, size_t bytes)
{
    struct dm_traced_directive *directive = dm_this_directive;
    const bool allocates = strcmp(name, "allocate") == 0;
    struct dm_trace_event event = new_event(name, device, address, bytes);
    dm_trace_file_write(&event);
    if (directive && directive->routine) {
        /* Such memory has no host array, so it goes by its device address. */
        event.name = allocates ? "map" : "unmap";
        event.buffer = event.address;
        event.borrowed = true;
        dm_trace_file_write(&event);
    } else if (directive && allocates) {
        record_maps(directive, device, bytes);
    }
}

/* ---- Copies ---- */

/* Records `part` as the next `bytes` of the `rest` of an upload, with their share of its time. */
static void record_part(struct dm_trace_event *rest, struct dm_trace_event part)
{
    const double share = (double)part.bytes / (double)rest->bytes;
    part.end = rest->start + (uint64_t)((double)(rest->end - rest->start) * share);
    dm_trace_file_write(&part);
    rest->start = part.end;
    rest->bytes -= part.bytes;
}

/* Where the clause's bytes are between `next` and `end`, or NULL. */
static const char *find_clause(const struct dm_traced_clause *clause, const char *next,
                               const char *end)
{
    const size_t room = (size_t)(end - next);
    if (clause->bytes > room) {
        return NULL;
    }
    const char *found =
        memmem(next + clause->plain_offset, room - clause->bytes + clause->plain_bytes,
               clause->host + clause->plain_offset, clause->plain_bytes);
    return found ? found - clause->plain_offset : NULL;
}

/*
 * An upload from libgomp's own memory. It holds, in the order of their clauses, any small arrays
 * that the directive has newly mapped. The rest is a kernel's arguments, pointers and padding.
 */
static void record_packed_upload(struct dm_traced_directive *directive, struct dm_trace_event rest,
                                 const char *block)
{
    const char *end = block + rest.bytes;
    const char *next = block;
    rest.packed = true;
    for (size_t index = 0; index < directive->count; index++) {
        struct dm_traced_clause *clause = &directive->clauses[index];
        if (!clause->is_mapped || !clause->uploads || clause->is_copied ||
            clause->bytes > DM_PACKED_MAX) {
            continue;
        }
        const char *found = find_clause(clause, next, end);
        if (found) {
            clause->is_copied = true;
            next = found + clause->bytes;
            struct dm_trace_event part = rest;
            part.address += (uint64_t)(found - block);
            part.bytes = clause->bytes;
            part.buffer = (uintptr_t)clause->host;
            part.hash = dm_trace_hash(clause->host, clause->bytes);
            record_part(&rest, part);
        }
    }
    if (rest.bytes > 0) {
        rest.buffer = ARGUMENTS;
        rest.label = "(directives' arguments and pointers)";
        dm_trace_file_write(&rest);
    }
}

static void record_copy(struct dm_trace_event event, const void *host)
{
    struct dm_traced_directive *directive = dm_this_directive;
    const bool is_known = event.call || (host && dm_directive_claim_copy(host, &event.site));
    if (!host) {
        event.source_device_plus_1 = (uint64_t)event.device + 1;
    } else if (!is_known && directive && strcmp(event.name, "upload") == 0) {
        record_packed_upload(directive, event, host);
        return;
    } else if (!is_known && !directive && event.bytes <= DM_PACKED_MAX) {
        event.buffer = UNKNOWN_SMALL_COPIES;
        event.label = "(directives, up to 32 KiB each)";
    } else {
        event.buffer = (uintptr_t)host;
        event.hash = event.span ? 0 : dm_trace_hash(host, event.bytes);
    }
    dm_trace_file_write(&event);
}

void dm_trace_directive_copy(const char *name, uint64_t start, int device, const void *address,
                             const void *host, size_t bytes, size_t span)
{
    const uint64_t end = dm_trace_now();
    struct dm_trace_event event = new_event(name, device, address, bytes);
    event.start = start;
    event.end = end;
    event.span = span;
    /* Looking at bytes that were never written, such as padding, is no mistake of the program's. */
    VALGRIND_DISABLE_ERROR_REPORTING;
    record_copy(event, host);
    VALGRIND_ENABLE_ERROR_REPORTING;
}

void dm_trace_kernel(uint64_t start, int device, const void *kernel)
{
    const uint64_t end = dm_trace_now();
    struct dm_trace_event event = new_event("kernel", device, kernel, 0);
    event.start = start;
    event.end = end;
    event.directive = false;
    dm_trace_file_write(&event);
}
