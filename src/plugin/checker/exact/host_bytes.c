#include "plugin/checker/exact/host_bytes.h"

#include "base/compiler.h"
#include "plugin/checker/blocks.h"
#include "plugin/checker/exact/exact.h"
#include "plugin/checker/exact/races.h"
#include "plugin/checker/findings.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    LEAF = 1 << DM_LEAF_BITS,
    REMEMBERED = 256,
    WORTH_DISCARDING = 1 << 20,
};

static struct dm_checked ended[REMEMBERED];
static size_t ended_count;

static DM_THREAD_LOCAL const unsigned char *stack_end;
static DM_THREAD_LOCAL const unsigned char *lowest_with_state; /* on this thread's stack */

static unsigned char **leaf_of(const void *address)
{
    return &DM_EXACT_VIEW.host_leaves[((uintptr_t)address >> DM_LEAF_BITS) % DM_LEAVES];
}

static struct dm_host_states existing_states(const void *address, size_t bytes)
{
    unsigned char *leaf = __atomic_load_n(leaf_of(address), __ATOMIC_ACQUIRE);
    const size_t offset = (uintptr_t)address % LEAF;
    return (struct dm_host_states){leaf ? leaf + offset : NULL,
                                   leaf ? leaf + LEAF + DM_PAGE + offset : NULL,
                                   bytes < LEAF - offset ? bytes : LEAF - offset};
}

static void note_if_on_stack(const unsigned char *address)
{
    pthread_attr_t attributes;
    if (!stack_end && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        void *start = NULL;
        size_t bytes = 0;
        pthread_attr_getstack(&attributes, &start, &bytes);
        pthread_attr_destroy(&attributes);
        stack_end = (unsigned char *)start + bytes;
    }
    if ((uintptr_t)address > (uintptr_t)__builtin_frame_address(0) && address < stack_end &&
        (!lowest_with_state || address < lowest_with_state)) {
        lowest_with_state = address;
    }
}

/*
 * A leaf uses only address space until it is written. One page separates its states from its
 * values.
 */
struct dm_host_states dm_host_states(const void *address, size_t bytes)
{
    const size_t size = 2 * (size_t)LEAF + DM_PAGE;
    unsigned char *none = NULL;
    void *leaf = *leaf_of(address) ? MAP_FAILED
                                   : mmap(NULL, size, PROT_READ | PROT_WRITE,
                                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (leaf != MAP_FAILED && !__atomic_compare_exchange_n(leaf_of(address), &none, leaf, false,
                                                           __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {
        munmap(leaf, size);
    }
    note_if_on_stack(address);
    return existing_states(address, bytes);
}

void dm_host_states_set(const void *address, size_t bytes, unsigned char bits)
{
    for (size_t done = 0; done < bytes;) {
        const struct dm_host_states part =
            dm_host_states((const char *)address + done, bytes - done);
        for (size_t index = 0; part.states && index < part.count; index++) {
            part.states[index] |= bits;
        }
        done += part.count;
    }
}

/* It writes only to pages that have such states, since the others take no memory. */
static void clear_part(unsigned char *states, size_t count, unsigned char bits)
{
    for (size_t at = 0; at < count; at += DM_PAGE) {
        const size_t end = count - at < DM_PAGE ? count : at + DM_PAGE;
        unsigned char found = 0;
        for (size_t index = at; index < end; index++) {
            found |= states[index];
        }
        if (found & bits) {
            for (size_t index = at; index < end; index++) {
                states[index] &= (unsigned char)~bits;
            }
        }
    }
}

void dm_host_states_clear(const void *address, size_t bytes, unsigned char bits)
{
    for (size_t done = 0; done < bytes;) {
        const struct dm_host_states part =
            existing_states((const char *)address + done, bytes - done);
        if (part.states && bits == UINT8_MAX && part.count >= WORTH_DISCARDING) {
            const size_t head = (size_t)(dm_page_end(part.states) - part.states);
            const size_t whole = (part.count - head) / DM_PAGE * DM_PAGE;
            madvise(part.states + head, whole, MADV_DONTNEED);
            madvise(part.values + head, whole, MADV_DONTNEED);
            clear_part(part.states, head, bits);
            clear_part(part.states + head + whole, part.count - head - whole, bits);
        } else if (part.states) {
            clear_part(part.states, part.count, bits);
        }
        done += part.count;
    }
}

void dm_exact_host_freed(const void *address, size_t bytes)
{
    if (!dm_is_exact) {
        return;
    }
    /* The checker's own blocks, some of which it frees under its locks, are never in use so. */
    const struct dm_host_states first =
        existing_states(address, dm_races_are_possible() ? bytes : 0);
    unsigned char found = 0;
    for (size_t index = 0; first.states && index < first.count; index++) {
        found |= first.states[index];
    }
    if (found & DM_HOST_BEING_USED) {
        dm_races_check(&(struct dm_use){DM_BY_FREE, address, bytes, true, dm_call_site(), false});
        dm_races_forget(address, bytes);
    }
    dm_host_states_clear(address, bytes, UINT8_MAX);
}

void dm_forget_stack_below(const void *frame)
{
    const unsigned char *end = frame;
    if (lowest_with_state && lowest_with_state < end && end < stack_end) {
        dm_host_states_clear(lowest_with_state, (size_t)(end - lowest_with_state), UINT8_MAX);
        dm_races_forget(lowest_with_state, (size_t)(end - lowest_with_state));
        lowest_with_state = end;
    }
}

void dm_remember_mapping(const struct dm_checked *block)
{
    struct dm_checked *entry = &ended[ended_count++ % REMEMBERED];
    free(entry->name);
    *entry = *block;
    entry->name = block->name ? strdup(block->name) : NULL;
    entry->is_live = false;
}

static bool explains(const struct dm_checked *block, const unsigned char *address,
                     bool needs_writer)
{
    return block->host && (size_t)(address - block->host) < block->bytes &&
           (block->writer || !needs_writer);
}

static bool is_newer(struct dm_checked *block, const void *address)
{
    const unsigned char *state =
        dm_states_at(block->start + ((const unsigned char *)address - block->host));
    return block->writer && (*state & DM_BYTE_NEWER);
}

static bool is_any(struct dm_checked *block, const void *address)
{
    (void)block, (void)address;
    return true;
}

/* The live mapping of a host byte, or else the last that ended. */
static const struct dm_checked *find_mapping(const unsigned char *address, bool is_stale)
{
    const struct dm_checked *live =
        dm_mirror_find(address, 1, is_stale ? is_newer : is_any, address);
    if (live) {
        return live;
    }
    for (size_t back = 1; back <= REMEMBERED && back <= ended_count; back++) {
        if (explains(&ended[(ended_count - back) % REMEMBERED], address, is_stale)) {
            return &ended[(ended_count - back) % REMEMBERED];
        }
    }
    return NULL;
}

static void explain_stale(struct dm_finding *finding, const struct dm_checked *block)
{
    if (!block) {
        dm_say(finding, ", for which a device had a newer value; copy it back with `from` first");
        return;
    }
    dm_say(finding, ", whose copy on the device was changed at ");
    dm_say_place(finding, "written here", block->writer);
    if (block->is_live) {
        dm_say(finding, "; use `target update from` first");
    } else {
        dm_say(finding,
               " and was not copied back when the mapping ended; use `from` for all that the "
               "host needs");
    }
}

static void report_read(const unsigned char *address, bool is_stale, const void *code)
{
    struct dm_finding finding = {.kind = is_stale ? DM_STALE_HOST_READ : DM_UNINITIALISED_READ};
    if (!dm_is_new(finding.kind, code, NULL)) {
        return;
    }
    dm_say(&finding, "host code at ");
    dm_say_place(&finding, "the access", code);
    dm_say(&finding, " reads ");
    dm_blocks_lock();
    const struct dm_checked *block = find_mapping(address, is_stale);
    if (block) {
        dm_say(&finding, "byte %td of ", address - block->host);
        dm_say_block(&finding, block);
    } else {
        dm_say_host_memory(&finding, address);
    }
    if (is_stale) {
        explain_stale(&finding, block);
    } else {
        dm_say(&finding,
               ", which was downloaded from device memory that nothing had written; map it "
               "`tofrom`, or write all of it on the device");
    }
    dm_blocks_unlock();
    dm_send(&finding);
}

/* A kernel that sets up a table of pointers writes values that the host must never have. */
static bool is_host_pointer(const unsigned char *address)
{
    const void *pointer = NULL;
    unsigned char is_resident = 0;
    memcpy(&pointer, address - (uintptr_t)address % sizeof pointer, sizeof pointer);
    return (uintptr_t)pointer > UINT16_MAX && mincore(dm_page_start(pointer), 1, &is_resident) == 0;
}

/* A struct's padding may be garbage, so a read counts as one of garbage only if all of it is. */
static void check_read(const unsigned char *address, struct dm_host_states part, const void *code)
{
    size_t stale = part.count;
    size_t garbage = 0;
    for (size_t index = 0; index < part.count; index++) {
        if (!(part.states[index] & (DM_HOST_STALE | DM_HOST_GARBAGE))) {
            continue;
        }
        if (part.values[index] != address[index]) {
            clear_part(part.states, part.count, DM_HOST_STALE | DM_HOST_GARBAGE);
            return;
        }
        if (stale == part.count && (part.states[index] & DM_HOST_STALE)) {
            stale = is_host_pointer(address + index) ? stale : index;
            part.states[index] &= stale == index ? UINT8_MAX : (unsigned char)~DM_HOST_STALE;
        }
        garbage += (part.states[index] & DM_HOST_GARBAGE) != 0;
    }
    if (stale < part.count || garbage == part.count) {
        const bool is_one_value = part.count <= 2 * sizeof(double);
        report_read(is_one_value || stale == part.count ? address : address + stale,
                    stale < part.count, code);
    }
}

void dm_check_host_access(const unsigned char *address, size_t bytes, bool writes, const void *code)
{
    for (size_t done = 0; done < bytes;) {
        const struct dm_host_states part = existing_states(address + done, bytes - done);
        unsigned char found = 0;
        for (size_t index = 0; part.states && index < part.count; index++) {
            found |= part.states[index];
        }
        const bool races = (found & (writes ? DM_HOST_BEING_USED : DM_HOST_BEING_WRITTEN)) &&
                           dm_races_check_host(address + done, part.count, writes, code);
        const bool is_wrong = found & (DM_HOST_STALE | DM_HOST_GARBAGE);
        for (size_t index = 0; is_wrong && writes && index < part.count; index++) {
            const unsigned char state = part.states[index];
            part.states[index] = (unsigned char)((state & ~(DM_HOST_STALE | DM_HOST_GARBAGE)) |
                                                 (state & DM_HOST_STALE ? DM_HOST_NEWER : 0));
        }
        if (is_wrong && !writes && !races) {
            check_read(address + done, part, code);
        }
        done += part.count;
    }
}
