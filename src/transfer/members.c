#include "transfer/members.h"

#include "base/host_memory.h"
#include "buffer/creation.h"

#include <stdlib.h>

static size_t parts_of(const devmem_member *member)
{
    return member->stride ? member->count : 1;
}

static devmem_status check_member(const devmem_member *member)
{
    size_t reach = 0;
    if (member->direction != 0 &&
        (member->direction < DEVMEM_TO || member->direction > DEVMEM_ALLOC)) {
        return dm_fail(DEVMEM_ERR_DIRECTION,
                       "its direction is %d, and must be 0, to, from, tofrom or alloc",
                       member->direction);
    }
    if (member->stride % sizeof(void *) || (member->count > 1 && !member->stride)) {
        return dm_fail(DEVMEM_ERR_ARGUMENT,
                       "its stride of %zu bytes does not lead from one pointer to the next",
                       member->stride);
    }
    if (member->data && (member->pointer || member->stride)) {
        return dm_fail(DEVMEM_ERR_ARGUMENT,
                       "it has both `data` and pointers; give one or the other");
    }
    if (parts_of(member) == 0) {
        return DEVMEM_OK;
    }
    if (!member->pointer && !member->stride) {
        return dm_check_memory(member->data, member->bytes, "data");
    }
    devmem_status status = dm_check_pointer_address(member->pointer);
    if (status == DEVMEM_OK && member->stride) {
        status = dm_check_size(member->count, member->stride, &reach);
    }
    return status == DEVMEM_OK ? dm_check_memory(member->pointer, reach, "pointer") : status;
}

static devmem_status add_parts(struct dm_parts *parts, struct dm_device *device,
                               const devmem_member *member)
{
    devmem_status status = DEVMEM_OK;
    for (size_t index = 0; index < parts_of(member) && status == DEVMEM_OK; index++) {
        struct dm_part *part = &parts->all[parts->count++];
        part->member = member;
        part->pointer = member->pointer
                            ? (const unsigned char *)member->pointer + index * member->stride
                            : NULL;
        part->value = part->pointer ? dm_pointer_value(part->pointer) : member->data;
        part->span = (struct dm_span){.device = device,
                                      .host = (unsigned char *)part->value,
                                      .bytes = part->value ? member->bytes : 0};
        if (member->lengths && part->span.bytes > 0) {
            status = dm_check_size(member->lengths[index], member->bytes, &part->span.bytes);
        }
        if (status == DEVMEM_OK) {
            status = dm_check_memory(part->value, part->span.bytes, "pointer");
        }
    }
    return status;
}

static int compare_spans(const void *left, const void *right)
{
    const struct dm_span *a = *(struct dm_span *const *)left;
    const struct dm_span *b = *(struct dm_span *const *)right;
    return a->host != b->host ? ((uintptr_t)a->host < (uintptr_t)b->host ? -1 : 1)
                              : (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

static int compare_pointers(const void *left, const void *right)
{
    const struct dm_part *a = DM_CONTAINER(*(struct dm_span *const *)left, struct dm_part, span);
    const struct dm_part *b = DM_CONTAINER(*(struct dm_span *const *)right, struct dm_part, span);
    return a->pointer != b->pointer ? ((uintptr_t)a->pointer < (uintptr_t)b->pointer ? -1 : 1)
                                    : compare_spans(left, right);
}

/* Two structs may share a nested one, so a list may name a pointer twice. */
static void sort_parts(struct dm_parts *parts)
{
    for (size_t index = 0; index < parts->count; index++) {
        parts->spans[index] = &parts->all[index].span;
    }
    /* NOLINTBEGIN(bugprone-sizeof-expression): the elements are pointers */
    qsort(parts->spans, parts->count, sizeof *parts->spans, compare_pointers);
    const struct dm_part *first = NULL; /* of those with the same pointer */
    for (size_t index = 0; index < parts->count; index++) {
        struct dm_part *part = DM_CONTAINER(parts->spans[index], struct dm_part, span);
        part->is_repeat = first && part->pointer == first->pointer;
        if (part->is_repeat && part->member->direction == first->member->direction) {
            part->span.bytes = 0; /* the first is no smaller */
        } else if (part->pointer && !part->is_repeat) {
            parts->pointers[parts->pointer_count++] = (uintptr_t)part->pointer;
            first = part;
        }
        if (part->span.bytes > 0) {
            parts->spans[parts->span_count++] = &part->span;
        }
    }
    qsort(parts->spans, parts->span_count, sizeof *parts->spans, compare_spans);
    /* NOLINTEND(bugprone-sizeof-expression) */
}

static devmem_status name_member(devmem_status status, size_t index)
{
    if (status != DEVMEM_OK) {
        dm_error_add_subject(dm_phrase("member %zu", index).text);
    }
    return status;
}

devmem_status dm_parts_list(struct dm_parts *parts, struct dm_span whole, size_t member_count)
{
    devmem_status status = DEVMEM_OK;
    size_t most = 1;
    for (size_t index = 0; index < member_count && status == DEVMEM_OK; index++) {
        status = name_member(check_member(&parts->members[index]), index);
        most = dm_min(most + parts_of(&parts->members[index]), PTRDIFF_MAX / sizeof *parts->all);
    }
    if (status != DEVMEM_OK) {
        return status;
    }
    const bool are_few = most <= DM_FEW_PARTS;
    parts->all = are_few ? parts->few_parts : dm_calloc(most * sizeof *parts->all);
    parts->spans = are_few ? parts->few_spans : dm_malloc(most * sizeof(void *));
    parts->pointers = are_few ? parts->few_pointers : dm_malloc(most * sizeof *parts->pointers);
    if (!parts->all || !parts->spans || !parts->pointers) {
        return dm_fail_bookkeeping();
    }
    parts->all[parts->count++].span = whole;
    for (size_t index = 0; index < member_count && status == DEVMEM_OK; index++) {
        status = name_member(add_parts(parts, whole.device, &parts->members[index]), index);
    }
    sort_parts(parts);
    return status;
}

void dm_parts_free(const struct dm_parts *parts)
{
    if (parts->all != parts->few_parts) {
        dm_free(parts->all);
        dm_free(parts->spans);
        dm_free(parts->pointers);
    }
}

void dm_parts_add_to_error(const struct dm_parts *parts, const struct dm_span *span)
{
    const struct dm_part *part = span ? DM_CONTAINER(span, struct dm_part, span) : NULL;
    const devmem_member *member = part ? part->member : NULL;
    if (member) {
        const size_t index = (size_t)(member - parts->members);
        dm_error_add_subject(
            member->stride
                ? dm_phrase("member %zu, pointer %zu", index,
                            (size_t)(part->pointer - (const unsigned char *)member->pointer) /
                                member->stride)
                      .text
                : dm_phrase("member %zu", index).text);
    }
}
