/* The checker's messages. One is put together piece by piece, and then sent. */
#ifndef DM_CHECKER_FINDINGS_H
#define DM_CHECKER_FINDINGS_H

#include "plugin/checker/arena.h"
#include "plugin/checker/suppressions.h"

enum dm_kind {
    DM_OUT_OF_BOUNDS,
    DM_UNMAPPED_POINTER,
    DM_UNMAPPED_MEMBER,
    DM_HOST_POINTER,
    DM_WRONG_DEVICE,
    DM_USE_AFTER_UNMAP,
    DM_UNINITIALISED_READ,
    DM_HOST_ACCESS,
    DM_MAP_OVERRUN,
    DM_BAD_COPY,
    DM_KERNEL_CRASH,
    DM_STALE_HOST_READ,
    DM_RACE,
    DM_STALE_KERNEL_READ, /* a missing update that the exact mode is sure of */
    /* The rest are warnings. */
    DM_MISSING_UPDATE,
    DM_RESULTS_DROPPED,
    DM_HOST_OVERWRITTEN,
    DM_LEFT_MAPPED,
    DM_NOT_CHECKED,
};

enum {
    DM_MOST_PLACES = 6
};

struct dm_finding {
    enum dm_kind kind;
    size_t length, place_count;
    char text[1536];
    const char *roles[DM_MOST_PLACES];
    struct dm_source_line places[DM_MOST_PLACES];
};

/* ---- findings.c ---- */

/* True the first time that it is asked about these. A mistake is reported once for its code. */
bool dm_is_new(enum dm_kind kind, const void *place, const void *other);

void dm_say(struct dm_finding *finding, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Says "file:line (function)". The first place that a finding names is its main one. */
void dm_say_place(struct dm_finding *finding, const char *role, const void *code);

void dm_send(const struct dm_finding *finding);

/* Ends the program, after an error from which it cannot go on. */
_Noreturn void dm_stop(void);

/* ---- phrases.c ---- */

/* Such as "the mapping of 800 bytes on device 0 made at solver.c:12 (main)". */
void dm_say_block(struct dm_finding *finding, const struct dm_checked *block);

/* "at byte 4", or "between bytes 4 and 7". */
void dm_say_span(struct dm_finding *finding, size_t first, size_t last);

/* What the host has at the address, and where it came from, as far as that is known. */
void dm_say_host_memory(struct dm_finding *finding, const void *address);

/* A variable's name as the source has it, in quotes, for the caller to free. */
char *dm_quote_symbol(const char *symbol);

/* ---- places.c ---- */

/* The strings last for good. If the line is unknown, `file` names the object and an offset. */
struct dm_source_line dm_source_of(const void *code);

/* A kernel keeps the name of the function that it is written in, even if that has been inlined. */
void dm_note_kernel_of(const void *site, const void *kernel);

/* The program's call that this thread is working for. */
const void *dm_call_site(void);

/* Makes that known, or with NULL unknown, and gives what it was. */
const void *dm_set_call_site(const void *site);

/* Stands for this thread's callers, for code that may be in a library's header. It can be NULL. */
const void *dm_capture_callers(void);

enum dm_code_owner {
    DM_PROGRAM_CODE,
    DM_CXX_LIBRARY_CODE,
    DM_RUNTIME_CODE, /* of libc, the loader, libgomp or libgfortran */
    DM_DEVMEM_CODE,
};

void dm_places_start(void);
enum dm_code_owner dm_owner_of(const void *code);

#endif
