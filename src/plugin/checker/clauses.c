#include "plugin/checker/clauses.h"

#include "plugin/checker/blocks.h"
#include "plugin/checker/findings.h"
#include "plugin/checker/host_heap.h"

#include <dlfcn.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>

enum {
    KIND_MASK = 0xFF,
    ALIGNMENT_SHIFT = 8,
    KIND_TO_FROM = 0x03,
    KIND_POINTER = 0x04, /* this and the next are set up only as the clause before is mapped */
    KIND_ALWAYS_POINTER = 0x1D,
    KIND_FIRSTPRIVATE = 0x0C,
    KIND_EMPTY_SECTION = 0x0F, /* as which a kernel takes a pointer that has no clause */
    KIND_ALWAYS = 0x10,
    KIND_TO = 0x01,
    KIND_RELEASE = 0x17,
    KIND_STRUCT = 0x1C, /* its size counts the members that follow */
    KIND_STRUCT_UNORDERED = 0x1F,
    KIND_IMPLICIT = 0x60,
};

static int kind_of(const struct dm_clauses *clauses, size_t i)
{
    return clauses->kinds[i] & KIND_MASK;
}

static size_t alignment_of(const struct dm_clauses *clauses, size_t i)
{
    return (size_t)1 << (clauses->kinds[i] >> ALIGNMENT_SHIFT);
}

static bool is_data(const struct dm_clauses *clauses, size_t i)
{
    const int modifier = kind_of(clauses, i) & ~KIND_TO_FROM;
    return clauses->hosts[i] && clauses->sizes[i] > 0 &&
           (modifier == 0 || modifier == KIND_IMPLICIT ||
            (modifier == KIND_ALWAYS && (clauses->kinds[i] & KIND_TO_FROM)));
}

static bool is_struct(const struct dm_clauses *clauses, size_t i)
{
    return kind_of(clauses, i) == KIND_STRUCT || kind_of(clauses, i) == KIND_STRUCT_UNORDERED;
}

struct frame_search {
    uintptr_t address;
    size_t room;
};

/* A frame ends with its return address, just below what the unwinder calls its address. */
static _Unwind_Reason_Code measure_frame(struct _Unwind_Context *frame, void *argument)
{
    struct frame_search *search = argument;
    const uintptr_t end = _Unwind_GetCFA(frame) - sizeof(void *);
    if (end < search->address) {
        return _URC_NO_REASON;
    }
    search->room = end - search->address;
    return _URC_END_OF_STACK;
}

/* At most how many bytes the host has from there on, or SIZE_MAX if that is not known. */
static size_t room_at(const unsigned char *host, size_t bytes)
{
    enum {
        NEARBY_STACK = 64 << 20,
        SCALAR_BYTES = 16
    };
    const struct dm_static *variable = dm_static_at(host);
    if (variable) {
        return (size_t)(variable->address + variable->bytes - host);
    }
    const struct dm_allocation allocation = dm_heap_find(host, bytes);
    if (allocation.start) {
        return (size_t)(allocation.start + allocation.bytes - host);
    }
    struct frame_search search = {(uintptr_t)host, SIZE_MAX};
    if (bytes > SCALAR_BYTES && search.address - (uintptr_t)&search < NEARBY_STACK) {
        _Unwind_Backtrace(measure_frame, &search);
    }
    return search.room;
}

void dm_clauses_check_extents(const struct dm_clauses *clauses)
{
    for (size_t i = 0; i < clauses->count; i++) {
        const size_t room =
            is_data(clauses, i) ? room_at(clauses->hosts[i], clauses->sizes[i]) : SIZE_MAX;
        if (clauses->sizes[i] > room) {
            struct dm_finding finding = {.kind = DM_MAP_OVERRUN};
            dm_say(&finding, "the directive at ");
            dm_say_place(&finding, "the directive", dm_call_site());
            dm_say(&finding, " names %zu bytes where there is room for %zu, from ",
                   clauses->sizes[i], room);
            dm_say_host_memory(&finding, clauses->hosts[i]);
            dm_say(&finding, "; correct the section's bounds. The program ends before the copy");
            dm_send(&finding);
            dm_stop();
        }
    }
}

/*
 * Clauses on the same bytes combine their directions, and a pointer inside them is set up as they
 * are mapped, so such clauses must stay together. Those from `first` to `end` are the range's own.
 */
static bool stands_alone(const struct dm_clauses *clauses, size_t first, size_t end,
                         const unsigned char *start, size_t bytes)
{
    for (size_t i = 0; i < clauses->count; i++) {
        const unsigned char *other = clauses->hosts[i];
        const bool is_pointer =
            kind_of(clauses, i) == KIND_POINTER || kind_of(clauses, i) == KIND_ALWAYS_POINTER;
        const size_t other_bytes = is_data(clauses, i) ? clauses->sizes[i] : is_pointer;
        if ((i < first || i >= end) && other_bytes > 0 && start < other + other_bytes &&
            other < start + bytes) {
            return false;
        }
    }
    return true;
}

static void open_region(int device, const struct dm_clauses *clauses, size_t first, size_t count,
                        struct dm_expected expected, bool enters)
{
    unsigned short kinds[count];
    for (size_t i = 0; i < count; i++) {
        kinds[i] = clauses->kinds[first + i];
        if (is_data(clauses, first + i) && (kinds[i] & KIND_ALWAYS)) {
            /* The construct itself makes those copies. */
            kinds[i] &= (unsigned short)~(KIND_ALWAYS | KIND_TO_FROM);
        }
    }
    expected.clause = (unsigned)first;
    expected.alignment = alignment_of(clauses, first) > sizeof(void *)
                             ? alignment_of(clauses, first)
                             : sizeof(void *);
    dm_expect(&expected);
    if (enters) {
        kinds[0] &= (unsigned short)~(KIND_TO_FROM ^ KIND_TO);
        DM_NEXT(GOMP_target_enter_exit_data)
        (device, 1, clauses->hosts + first, clauses->sizes + first, kinds, 0, NULL);
    } else {
        DM_NEXT(GOMP_target_data_ext)
        (device, count, clauses->hosts + first, clauses->sizes + first, kinds);
    }
    dm_expect(NULL);
}

/* Where the parts are too many, the last takes in the rest. */
static void add_member(struct dm_members *members, size_t start, size_t end)
{
    if (members->count == 0 ||
        (members->count < DM_MOST_MEMBERS && members->parts[members->count - 1].end < start)) {
        members->parts[members->count++].start = (uint32_t)start;
    }
    members->parts[members->count - 1].end = (uint32_t)end;
}

/* The members follow in the order of their addresses. */
static bool separate_struct(int device, const struct dm_clauses *clauses, size_t first)
{
    const size_t end = first + 1 + clauses->sizes[first];
    unsigned char *start = end > first + 1 ? clauses->hosts[first + 1] : NULL;
    struct dm_members members = {.offset =
                                     (size_t)(start - (unsigned char *)clauses->hosts[first])};
    size_t bytes = 0;
    for (size_t i = first + 1; i < end; i++) {
        const size_t offset = (size_t)((unsigned char *)clauses->hosts[i] - start);
        if (!is_data(clauses, i) || offset < bytes || offset + clauses->sizes[i] > UINT32_MAX) {
            return false;
        }
        bytes = offset + clauses->sizes[i];
        add_member(&members, offset, bytes);
    }
    if (bytes == 0 || !stands_alone(clauses, first, end, start, bytes)) {
        return false;
    }
    open_region(device, clauses, first, end - first,
                (struct dm_expected){.host = start, .bytes = bytes, .members = &members}, false);
    return true;
}

static bool can_separate(const struct dm_clauses *clauses, size_t i)
{
    return is_data(clauses, i) &&
           stands_alone(clauses, i, i + 1, clauses->hosts[i], clauses->sizes[i]);
}

size_t dm_clauses_separate(int device, const struct dm_clauses *clauses, bool enters)
{
    size_t opened = 0;
    for (size_t i = 0; i < clauses->count; i++) {
        if (is_struct(clauses, i)) {
            opened += separate_struct(device, clauses, i);
            i += clauses->sizes[i];
        } else if (can_separate(clauses, i)) {
            open_region(device, clauses, i, 1,
                        (struct dm_expected){.host = clauses->hosts[i], .bytes = clauses->sizes[i]},
                        enters);
            opened += !enters;
        }
    }
    return opened;
}

void dm_clauses_release(int device, const struct dm_clauses *clauses)
{
    for (size_t i = 0; i < clauses->count; i++) {
        unsigned short kind = KIND_RELEASE;
        if (is_struct(clauses, i)) {
            i += clauses->sizes[i];
        } else if (can_separate(clauses, i)) {
            DM_NEXT(GOMP_target_enter_exit_data)
            (device, 1, clauses->hosts + i, clauses->sizes + i, &kind, DM_FLAG_EXIT_DATA, NULL);
        }
    }
}

size_t dm_clauses_structs(const struct dm_clauses *clauses, const void **out)
{
    size_t count = 0;
    for (size_t i = 1; i < clauses->count; i++) {
        if (is_struct(clauses, i - 1)) {
            out[count++] = clauses->hosts[i];
        }
    }
    return count;
}

void dm_close_regions(size_t count)
{
    for (; count > 0; count--) {
        DM_NEXT(GOMP_target_end_data)();
    }
}

/* As libgomp judges it, which takes one past the end too. A device address needs no mapping. */
static bool will_be_mapped(int device, const struct dm_clauses *clauses, const char *pointer)
{
    for (size_t i = 0; i < clauses->count; i++) {
        if (is_data(clauses, i) &&
            (uintptr_t)pointer - (uintptr_t)clauses->hosts[i] <= clauses->sizes[i]) {
            return true;
        }
    }
    return dm_arena_holds(pointer) || omp_target_is_present(pointer, device) ||
           omp_target_is_present(pointer - 1, device);
}

/*
 * libgomp 12 gives a kernel NULL for a pointer that is in no mapping. Later ones pass the host's
 * address. This makes them all alike, so that a finding does not depend on the version.
 */
const void *dm_clauses_clear_unmapped(int device, const struct dm_clauses *clauses)
{
    const void *unmapped = NULL;
    for (size_t i = 0; i < clauses->count && !dm_shares_host_memory; i++) {
        if (kind_of(clauses, i) == KIND_EMPTY_SECTION && clauses->hosts[i] &&
            !will_be_mapped(device, clauses, clauses->hosts[i])) {
            unmapped = clauses->hosts[i];
            clauses->hosts[i] = NULL;
        }
    }
    return unmapped;
}

struct dm_clauses *dm_clauses_copy(const struct dm_clauses *clauses)
{
    const size_t count = clauses->count;
    size_t bytes = sizeof *clauses + count * (sizeof(void *) + sizeof(size_t) + sizeof(short));
    for (size_t i = 0; i < count; i++) {
        bytes += kind_of(clauses, i) == KIND_FIRSTPRIVATE ? clauses->sizes[i] : 0;
    }
    struct dm_clauses *copy = malloc(bytes);
    if (!copy) {
        return NULL;
    }
    copy->count = count;
    copy->hosts = (void **)(copy + 1);
    copy->sizes = (size_t *)(copy->hosts + count);
    copy->kinds = (unsigned short *)(copy->sizes + count);
    unsigned char *values = (unsigned char *)(copy->kinds + count);
    for (size_t i = 0; i < count; i++) {
        copy->hosts[i] = clauses->hosts[i];
        copy->sizes[i] = clauses->sizes[i];
        copy->kinds[i] = clauses->kinds[i];
        if (kind_of(clauses, i) == KIND_FIRSTPRIVATE && clauses->hosts[i]) {
            copy->hosts[i] = memcpy(values, clauses->hosts[i], clauses->sizes[i]);
            values += clauses->sizes[i];
        }
    }
    return copy;
}
