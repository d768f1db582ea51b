#include "devices/attachments.h"

#include "base/error.h"
#include "base/host_memory.h"
#include "base/watch.h"
#include "devices/attachment_records.h"
#include "devices/runtime.h"

#include <omp.h>
#include <string.h>

enum {
    WORD = sizeof(uintptr_t)
};

struct dm_attached *dm_attached_make(size_t bytes)
{
    struct dm_attached *list = dm_calloc(sizeof *list + bytes + WORD);
    if (list) {
        list->references = 1;
    }
    return list;
}

void dm_attached_drop(struct dm_attached *attached)
{
    if (attached && --attached->references == 0) {
        dm_free(attached);
    }
}

bool dm_next_run_between(const struct dm_attached *attached, uintptr_t *start, uintptr_t end,
                         size_t *bytes)
{
    const size_t count = attached ? attached->count : 0;
    size_t next = 0; /* the first pointer that ends after the start */
    for (size_t beyond = count; next < beyond;) {
        const size_t middle = (next + beyond) / 2;
        if (attached->pointers[middle] + WORD <= *start) {
            next = middle + 1;
        } else {
            beyond = middle;
        }
    }
    for (; next < count && attached->pointers[next] <= *start; next++) {
        *start = attached->pointers[next] + WORD;
    }
    *bytes = (next < count ? dm_min(attached->pointers[next], end) : end) - *start;
    return *start < end;
}

devmem_status dm_attached_add(struct dm_attached **attached, const uintptr_t *pointers,
                              size_t count)
{
    const struct dm_attached *old = *attached;
    const size_t old_count = old ? old->count : 0;
    struct dm_attached *list = dm_attached_make((old_count + count) * WORD);
    if (!list) {
        return dm_fail_bookkeeping();
    }
    for (size_t kept = 0, added = 0; kept < old_count || added < count;) {
        const bool keeps =
            added == count || (kept < old_count && old->pointers[kept] < pointers[added]);
        list->pointers[list->count++] = keeps ? old->pointers[kept++] : pointers[added++];
    }
    dm_attached_drop(*attached);
    *attached = list;
    return DEVMEM_OK;
}

/*
 * ---- Asking libgomp ----
 *
 * It updates a mapping that has had attachments a word at a time, and leaves the attached words
 * out. So devmem runs an update whose uploads the plugin only notes. (libgomp leaves out the right
 * words only if the update starts where the mapping does, so real updates cannot be left to it.)
 */

/* Attaching and detaching upload one word. Until there is such an upload, nothing changes. */
static _Atomic(uint64_t) pointer_uploads;

DM_THREAD_LOCAL unsigned dm_own_word_uploads;

struct question {
    uintptr_t reached;           /* the end of the last upload */
    struct dm_attached *skipped; /* receives the words that lie between uploads, if it is set */
};

static DM_THREAD_LOCAL struct question *question;

static void note_skipped(struct question *asked, uintptr_t end)
{
    for (; asked->skipped && asked->reached + WORD <= end; asked->reached += WORD) {
        asked->skipped->pointers[asked->skipped->count++] = asked->reached;
    }
}

bool dm_attachments_intercept(const void *host, size_t bytes)
{
    if (question) {
        note_skipped(question, (uintptr_t)host);
        question->reached = (uintptr_t)host + bytes;
    } else if (bytes == WORD && dm_this_call.depth == 0) {
        pointer_uploads++;
    } else if (bytes == WORD) {
        dm_own_word_uploads++;
    }
    return question != NULL;
}

/* Gives the end of the last upload. */
static uintptr_t pretend_to_update(struct dm_device *device, unsigned char *host, size_t bytes,
                                   struct dm_attached *skipped)
{
    struct question asked = {(uintptr_t)host, skipped};
    question = &asked;
    dm_run_directive(device, DM_UPDATE, DEVMEM_TO, host, bytes);
    question = NULL;
    note_skipped(&asked, (uintptr_t)host + (bytes + WORD - 1) / WORD * WORD);
    return asked.reached;
}

void dm_attachments_reset(struct dm_attachments *known)
{
    dm_attached_drop(known->attached);
    *known = (struct dm_attachments){pointer_uploads, NULL};
}

bool dm_can_ask_for_attached(const struct dm_device *device, void *probe)
{
    const uintptr_t word = 0;
    struct question asked = {0};
    question = &asked;
    omp_target_memcpy(probe, &word, sizeof word, 0, 0, device->id, omp_get_initial_device());
    question = NULL;
    return asked.reached != 0;
}

uint64_t dm_attachments_changes(void)
{
    return pointer_uploads;
}

uint64_t dm_attachments_note_change(void)
{
    return ++pointer_uploads;
}

/* Asked for one byte, libgomp uploads just that only if the mapping never had attachments. */
bool dm_may_have_attached(struct dm_device *device, unsigned char *host)
{
    return pretend_to_update(device, host, 1, NULL) != (uintptr_t)host + 1;
}

devmem_status dm_list_attached(struct dm_device *device, unsigned char *host, size_t bytes,
                               struct dm_attached **out)
{
    *out = dm_attached_make(bytes);
    if (!*out) {
        return dm_fail_bookkeeping();
    }
    pretend_to_update(device, host, bytes, *out);
    return DEVMEM_OK;
}

devmem_status dm_ask_for_attached(struct dm_attachments *known, struct dm_device *device,
                                  unsigned char *host, size_t bytes, struct dm_attached **out)
{
    const uint64_t uploads = pointer_uploads;
    if (uploads != known->pointer_uploads && dm_may_have_attached(device, host)) {
        struct dm_attached *list = NULL;
        const devmem_status status = dm_list_attached(device, host, bytes, &list);
        if (status != DEVMEM_OK) {
            return status;
        }
        dm_attached_drop(known->attached);
        known->attached = list;
    }
    known->pointer_uploads = uploads;
    *out = known->attached;
    if (*out) {
        (*out)->references++;
    }
    return DEVMEM_OK;
}

/*
 * ---- Searching ----
 *
 * An attached pointer points at mapped memory on the host, and at that memory's copy on the device.
 */

static uintptr_t word_at(const void *address)
{
    uintptr_t word = 0;
    memcpy(&word, address, sizeof word);
    if (dm_is_watched) {
        dm_watch_define(&word, sizeof word);
    }
    return word;
}

static bool is_mapped(const struct dm_device *device, uintptr_t word)
{
    const bool could_be_address = word >= (uintptr_t)1 << 16 && word < (uintptr_t)1 << 48;
    return could_be_address && dm_runtime_is_present(device, (void *)word);
}

static bool has_mapped_pointer(const struct dm_device *device, const unsigned char *host,
                               size_t bytes)
{
    for (size_t at = -(uintptr_t)host % WORD; at + WORD <= bytes; at += WORD) {
        if (is_mapped(device, word_at(host + at))) {
            return true;
        }
    }
    return false;
}

devmem_status dm_search_for_attached(struct dm_address copy, const unsigned char *host,
                                     size_t bytes, bool are_structs, struct dm_attached **out)
{
    /* Reading all of a large array of numbers would take longer than its copy does. */
    static const size_t END_BYTES = 64 << 10;
    const size_t front = are_structs || bytes <= 2 * END_BYTES ? bytes : END_BYTES;
    *out = NULL;
    const bool has_records = dm_has_attachment_records(copy.device, host, bytes);
    if (!has_records && !has_mapped_pointer(copy.device, host, front) &&
        (front == bytes || !has_mapped_pointer(copy.device, host + bytes - END_BYTES, END_BYTES))) {
        return DEVMEM_OK;
    }
    struct dm_attached *list = dm_attached_make(bytes);
    unsigned char *theirs = dm_malloc(bytes);
    const devmem_status status =
        list && theirs ? dm_runtime_copy(copy.device, DM_DOWNLOAD, theirs, copy.pointer, bytes)
                       : dm_fail_bookkeeping();
    for (size_t at = -(uintptr_t)host % WORD; status == DEVMEM_OK && at + WORD <= bytes;
         at += WORD) {
        const uintptr_t ours = word_at(host + at);
        const void *its = (const void *)word_at(theirs + at);
        /* The record still knows a pointer that the host has changed since it was attached. */
        if ((has_records && its && its == dm_attachment_of(copy.device, host + at).on_device) ||
            (is_mapped(copy.device, ours) &&
             its == dm_runtime_translate(copy.device, (void *)ours))) {
            list->pointers[list->count++] = (uintptr_t)host + at;
        }
    }
    dm_free(theirs);
    if (status == DEVMEM_OK) {
        *out = list;
    } else {
        dm_free(list);
    }
    return status;
}
