#include "plugin/trace_clauses.h"

#include "base/trace_file.h"

#include <omp.h>
#include <stdlib.h>

enum {
    KIND_MASK = 0xFF,
    KIND_TO = 0x01,
    KIND_TO_FROM = 0x03,
    KIND_POINTER = 0x04,
    KIND_DELETE = 0x07,
    KIND_FIRSTPRIVATE = 0x0C,
    KIND_EMPTY_SECTION = 0x0F,
    KIND_ALWAYS = 0x10,
    KIND_RELEASE = 0x17,
    KIND_ALWAYS_POINTER = 0x1D,
    KIND_DELETE_EMPTY_SECTION = 0x1F,
    KIND_ATTACH = 0x50,
    KIND_ATTACH_EMPTY_SECTION = 0x52,
    KIND_IMPLICIT = 0x60,
    KIND_ALWAYS_PRESENT = 0x94,
    DEFAULT_DEVICE = -1,
    DEFERRED_MAX = 256
};

DM_THREAD_LOCAL struct dm_traced_directive *dm_this_directive;

static bool can_map(int kind)
{
    const int modifier = kind & ~KIND_TO_FROM;
    return modifier == 0 || modifier == KIND_IMPLICIT ||
           (modifier == KIND_ALWAYS && (kind & KIND_TO_FROM));
}

static bool names_data(enum dm_construct construct, int kind, size_t bytes)
{
    if (construct == DM_CONSTRUCT_EXIT &&
        (kind == KIND_DELETE || kind == KIND_RELEASE || kind == KIND_EMPTY_SECTION ||
         kind == KIND_DELETE_EMPTY_SECTION)) {
        return true;
    }
    return bytes > 0 && (construct == DM_CONSTRUCT_UPDATE || can_map(kind) ||
                         (kind & ~KIND_TO_FROM) == KIND_ALWAYS_PRESENT ||
                         (kind == KIND_FIRSTPRIVATE && bytes > DM_PACKED_MAX));
}

static struct dm_traced_clause *clause_at(struct dm_traced_directive *directive, const void *host)
{
    for (size_t index = 0; directive && index < directive->count; index++) {
        struct dm_traced_clause *clause = &directive->clauses[index];
        if ((uintptr_t)host - (uintptr_t)clause->host < clause->bytes) {
            return clause;
        }
    }
    return NULL;
}

static void add_clause(struct dm_traced_directive *directive, const char *host, size_t bytes,
                       int kind)
{
    const enum dm_construct construct = directive->construct;
    struct dm_traced_clause *earlier = clause_at(directive, host);
    if (earlier && earlier->host == host && earlier->bytes == bytes) {
        earlier->uploads |= (kind & KIND_TO) != 0;
        return;
    }
    const bool is_present =
        construct == DM_CONSTRUCT_UPDATE || omp_target_is_present(host, directive->device);
    directive->clauses[directive->count++] = (struct dm_traced_clause){
        .host = host,
        .bytes = bytes,
        .plain_bytes = bytes,
        .uploads = (kind & KIND_TO) != 0,
        .was_present = is_present,
        .is_new = !is_present && !earlier && construct != DM_CONSTRUCT_EXIT && can_map(kind)};
}

static bool replaces_pointer(int kind)
{
    return kind == KIND_POINTER || kind == KIND_ALWAYS_POINTER || kind == KIND_ATTACH ||
           kind == KIND_ATTACH_EMPTY_SECTION;
}

/* If the pointer is in the plain part of a clause, the longer side of it remains. */
static void exclude_pointer(struct dm_traced_clause *clause, const char *pointer)
{
    const size_t before = (uintptr_t)pointer - (uintptr_t)clause->host - clause->plain_offset;
    if (before >= clause->plain_bytes || clause->plain_bytes - before < sizeof(void *)) {
        return;
    }
    const size_t after = clause->plain_bytes - before - sizeof(void *);
    clause->plain_offset += after > before ? before + sizeof(void *) : 0;
    clause->plain_bytes = after > before ? after : before;
}

struct dm_traced_directive *dm_directive_describe(enum dm_construct construct, uint64_t site,
                                                  int device, struct dm_clause_list list)
{
    device = device == DEFAULT_DEVICE ? omp_get_default_device() : device;
    if (device < 0 || device >= omp_get_num_devices()) {
        return NULL;
    }
    struct dm_traced_directive *directive =
        malloc(sizeof *directive + list.count * sizeof *directive->clauses);
    if (!directive) {
        return NULL;
    }
    *directive =
        (struct dm_traced_directive){.construct = construct, .site = site, .device = device};
    /* The first question may open the device, and libgomp 13 and later then upload its settings. */
    struct dm_traced_directive *outer = dm_this_directive;
    dm_this_directive = directive;
    for (size_t index = 0; index < list.count; index++) {
        const int kind = list.kinds[index] & KIND_MASK;
        if (list.hosts[index] && names_data(construct, kind, list.sizes[index])) {
            add_clause(directive, list.hosts[index], list.sizes[index], kind);
        }
    }
    dm_this_directive = outer;
    for (size_t index = 0; index < list.count; index++) {
        struct dm_traced_clause *clause = replaces_pointer(list.kinds[index] & KIND_MASK)
                                              ? clause_at(directive, list.hosts[index])
                                              : NULL;
        if (clause) {
            exclude_pointer(clause, list.hosts[index]);
        }
    }
    return directive;
}

void dm_directive_record_unmaps(const struct dm_traced_directive *directive)
{
    /* A region, too, can hold the last reference to a mapping that it did not make. */
    const bool ends_any =
        directive->construct == DM_CONSTRUCT_EXIT || directive->construct == DM_CONSTRUCT_REGION;
    for (size_t index = 0; index < directive->count && dm_trace_file->sees_kernels; index++) {
        const struct dm_traced_clause *clause = &directive->clauses[index];
        if ((clause->is_mapped || (ends_any && clause->was_present)) &&
            !omp_target_is_present(clause->host, directive->device)) {
            dm_trace_file_write(&(struct dm_trace_event){.name = "unmap",
                                                         .device = directive->device,
                                                         .buffer = (uintptr_t)clause->host,
                                                         .bytes = clause->bytes,
                                                         .site = directive->site,
                                                         .directive = true,
                                                         .borrowed = true});
        }
    }
}

/* ---- Directives with both `nowait` and `depend`, which libgomp turns into tasks ---- */

/* A slot is taken by swapping its host address for 0. The oldest gives way when all are in use. */
static struct {
    _Atomic(uintptr_t) host;
    _Atomic(uint64_t) site;
} deferred[DEFERRED_MAX];
static atomic_size_t deferred_count;

void dm_directive_defer(struct dm_traced_directive *directive)
{
    directive->may_be_deferred = true;
    for (size_t index = 0; index < directive->count; index++) {
        const size_t slot = deferred_count++ % DEFERRED_MAX;
        deferred[slot].site = directive->site;
        deferred[slot].host = (uintptr_t)directive->clauses[index].host;
    }
}

/* Tasks on one array depend on each other, so the oldest comes first. */
static bool claim_deferred(const void *host, uint64_t *site)
{
    const size_t end = deferred_count;
    for (size_t at = end > DEFERRED_MAX ? end - DEFERRED_MAX : 0; at < end; at++) {
        uintptr_t wanted = (uintptr_t)host;
        if (deferred[at % DEFERRED_MAX].host == wanted &&
            atomic_compare_exchange_strong(&deferred[at % DEFERRED_MAX].host, &wanted, 0)) {
            *site = deferred[at % DEFERRED_MAX].site;
            return true;
        }
    }
    return false;
}

bool dm_directive_claim_copy(const void *host, uint64_t *site)
{
    struct dm_traced_directive *directive = dm_this_directive;
    struct dm_traced_clause *clause = clause_at(directive, host);
    if (!clause) {
        return claim_deferred(host, site);
    }
    if (directive->may_be_deferred) {
        claim_deferred(host, site);
    }
    clause->is_copied = true;
    *site = directive->site;
    return true;
}
