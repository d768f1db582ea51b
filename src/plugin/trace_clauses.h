/*
 * The directive, or the OpenMP routine, that a thread is in while a trace is on. libgomp tells a
 * plugin nothing of it, and packs small uploads together, so this is what lets a trace name each
 * array and its line.
 */
#ifndef DM_PLUGIN_TRACE_CLAUSES_H
#define DM_PLUGIN_TRACE_CLAUSES_H

#include "base/compiler.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    /* libgomp packs uploads up to this size, and its own arguments, into a temporary block. */
    DM_PACKED_MAX = 32 << 10
};

enum dm_construct {
    DM_CONSTRUCT_KERNEL,
    DM_CONSTRUCT_REGION,
    DM_CONSTRUCT_ENTER,
    DM_CONSTRUCT_EXIT,
    DM_CONSTRUCT_UPDATE,
    DM_CONSTRUCT_ROUTINE /* omp_target_alloc and its kin, which have no clauses */
};

/* A directive's clauses, as the compiler hands them to libgomp. */
struct dm_clause_list {
    size_t count;
    void **hosts;
    const size_t *sizes;
    const unsigned short *kinds;
};

/* A clause that names some of the program's data, and not a pointer or a descriptor. */
struct dm_traced_clause {
    const char *host;
    size_t bytes;
    /* A part with no pointer that libgomp replaces, by which to know it in a packed upload. */
    size_t plain_offset, plain_bytes;
    bool uploads;     /* if it makes a new mapping */
    bool was_present; /* before the directive */
    bool is_new;      /* it is to make a mapping, for which libgomp has not yet allocated */
    bool is_mapped;   /* it has made one */
    bool is_copied;
};

struct dm_traced_directive {
    enum dm_construct construct;
    const char *routine; /* its name, or NULL for a directive */
    uint64_t site;
    int device;
    bool may_be_deferred;
    struct dm_traced_directive *outer; /* for whoever keeps it in a list */
    size_t depth;
    size_t count;
    struct dm_traced_clause clauses[];
};

/* NULL outside a directive, and in one that is not watched. */
extern DM_THREAD_LOCAL struct dm_traced_directive *dm_this_directive;

/*
 * Describes a directive that is about to run; free() the result. It calls OpenMP, so libgomp's lock
 * must not be held. NULL if the directive is for the host, or if there is no memory.
 */
struct dm_traced_directive *dm_directive_describe(enum dm_construct construct, uint64_t site,
                                                  int device, struct dm_clause_list list);

/* Records the end of each mapping that the directive has just removed. This calls OpenMP too. */
void dm_directive_record_unmaps(const struct dm_traced_directive *directive);

/* Notes the clauses of a directive that libgomp may run later, on any thread. */
void dm_directive_defer(struct dm_traced_directive *directive);

/*
 * Whether a clause of this thread's directive, or of a deferred one, asks for a copy at that host
 * address. If so, it gives the directive's site.
 */
bool dm_directive_claim_copy(const void *host, uint64_t *site);

#endif
