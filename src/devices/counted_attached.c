/*
 * Finding the attached pointers in a range of a counted mapping.
 *
 * libgomp can be asked only about all the words from a mapping's start, so each device keeps the
 * last answer. Otherwise a loop over a table of rows would take quadratic time.
 */
#include "base/error.h"
#include "base/host_memory.h"
#include "devices/counted.h"
#include "devices/registry.h"

enum {
    WORD = sizeof(void *)
};

static struct answer {
    const unsigned char *start; /* of the mapping; NULL if there is no answer */
    size_t bytes;
    bool *is_attached; /* for each word */
    uint64_t changes;  /* see dm_attachments_changes() */
    /*
     * devmem notices the end of a mapping only if it is in a lent block. For any other mapping, the
     * answer is valid for just one call.
     */
    bool is_lent;
} answers[DM_DEVICES_MAX];

static struct dm_lock lock = {.rank = DM_RANK_DRIVER};

static void forget(struct answer *answer)
{
    dm_free(answer->is_attached);
    *answer = (struct answer){0};
}

void dm_counted_forget_attached(const struct dm_device *device)
{
    dm_lock(&lock);
    forget(&answers[device->id]);
    dm_unlock(&lock);
}

void dm_counted_begin_call(const struct dm_device *device)
{
    dm_lock(&lock);
    if (!answers[device->id].is_lent) {
        forget(&answers[device->id]);
    }
    dm_unlock(&lock);
}

void dm_counted_note_attachment(const struct dm_device *device, const void *pointer_address,
                                bool is_attached)
{
    struct answer *answer = &answers[device->id];
    dm_lock(&lock);
    const size_t offset = (uintptr_t)pointer_address - (uintptr_t)answer->start;
    if (dm_attachments_note_change() == answer->changes + 1) {
        answer->changes++;
    }
    if (offset < answer->bytes) {
        answer->is_attached[offset / WORD] = is_attached;
    }
    dm_unlock(&lock);
}

/* It asks about up to twice the bytes that are needed, as far as the mapping has them. */
static devmem_status ask(struct answer *answer, struct dm_address copy, const unsigned char *start,
                         size_t needed)
{
    size_t more = needed;
    while (more > 0 &&
           !dm_counted_is_in_mapping(copy.device, start, start, needed + more, copy.pointer)) {
        more /= 2;
    }
    const struct answer asked = {start, needed + more, dm_calloc((needed + more) / WORD + 1),
                                 dm_attachments_changes(), dm_lent_block_of(copy.pointer)};
    struct dm_attached *list = NULL;
    const devmem_status status =
        asked.is_attached
            ? dm_list_attached(copy.device, (unsigned char *)start, asked.bytes, &list)
            : dm_fail_bookkeeping();
    forget(answer);
    *answer = asked;
    if (status != DEVMEM_OK) {
        forget(answer);
        return status;
    }
    for (size_t index = 0; index < list->count; index++) {
        asked.is_attached[(list->pointers[index] - (uintptr_t)start) / WORD] = true;
    }
    dm_attached_drop(list);
    return DEVMEM_OK;
}

static devmem_status list_from_answer(struct dm_address copy, const unsigned char *start,
                                      size_t offset, size_t bytes, struct dm_attached **out)
{
    struct answer *answer = &answers[copy.device->id];
    const struct dm_address first = {copy.device, copy.pointer - offset};
    dm_lock(&lock);
    const bool is_current = answer->start == start && answer->bytes >= offset + bytes &&
                            answer->changes == dm_attachments_changes() &&
                            (answer->is_lent ? dm_lent_block_of(first.pointer) != NULL
                                             : dm_this_call.acts_as_directive);
    devmem_status status = is_current ? DEVMEM_OK : ask(answer, first, start, offset + bytes);
    if (status == DEVMEM_OK && !(*out = dm_attached_make(bytes + WORD))) {
        status = dm_fail_bookkeeping();
    }
    for (size_t word = offset / WORD; status == DEVMEM_OK && word * WORD < offset + bytes; word++) {
        if (answer->is_attached[word]) {
            (*out)->pointers[(*out)->count++] = (uintptr_t)start + word * WORD;
        }
    }
    dm_unlock(&lock);
    return status;
}

devmem_status dm_counted_find_attached(struct dm_address copy, const unsigned char *host,
                                       size_t bytes, struct dm_attached **out)
{
    struct dm_device *device = copy.device;
    *out = NULL;
    if (device->can_ask_for_attached) {
        if (!dm_may_have_attached(device, (unsigned char *)host)) {
            return DEVMEM_OK;
        }
        const unsigned char *start = dm_counted_find_start(device, host, copy.pointer);
        if (start) {
            return list_from_answer(copy, start, (size_t)(host - start), bytes, out);
        }
    }
    /* The range may begin or end inside a pointer. */
    const size_t before = (uintptr_t)host % WORD;
    const size_t after = -((uintptr_t)host + bytes) % WORD;
    const size_t lead =
        dm_counted_translate(device, host - before) == copy.pointer - before ? before : 0;
    const size_t last = bytes + after - 1;
    const size_t trail =
        dm_counted_translate(device, host + last) == copy.pointer + last ? after : 0;
    return dm_search_for_attached((struct dm_address){device, copy.pointer - lead}, host - lead,
                                  lead + bytes + trail, device->can_ask_for_attached, out);
}
