/* Exchanging the host's bytes of the `declare target` variables for a device's, and back. */
#include "base/watch.h"
#include "plugin/emulator/plugin.h"
#include "plugin/emulator/variables.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/*
 * The two ranges lie alike in their pages. The source is left with any contents, but stays mapped,
 * since another thread's mmap could otherwise be given its place.
 */
static void move_pages(unsigned char *to, unsigned char *from, size_t bytes)
{
    const size_t head = (size_t)(dm_page_end(from) - from);
    const size_t whole = (size_t)(dm_page_start(from + bytes) - from) - head;
    const int flags = MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP;
    if (dm_is_watched || mremap(from + head, whole, whole, flags, to + head) == MAP_FAILED) {
        memcpy(to + head, from + head, whole);
    }
    memcpy(to, from, head);
    memcpy(to + head + whole, from + head + whole, bytes - head - whole);
}

/*
 * The host's bytes are saved. For a link variable, so are the device's bytes as they were before
 * the kernel.
 */
static size_t saved_bytes(const struct dm_binding *binding)
{
    return !binding->copy || binding->parked ? 0 : binding->bytes * (binding->is_link ? 2 : 1);
}

void *dm_swap_in(const struct dm_binding *bindings, size_t count)
{
    size_t total = 1;
    for (size_t index = 0; index < count; index++) {
        total += saved_bytes(&bindings[index]);
    }
    unsigned char *all_saved = malloc(total);
    unsigned char *saved = all_saved;
    for (const struct dm_binding *binding = bindings; saved && binding < bindings + count;
         saved += saved_bytes(binding++)) {
        if (binding->copy && binding->parked) {
            move_pages(binding->parked, binding->host, binding->bytes);
            move_pages(binding->host, binding->copy, binding->bytes);
        } else if (binding->copy) {
            memcpy(saved, binding->host, binding->bytes);
            memcpy(binding->host, binding->copy, binding->bytes);
        }
        if (binding->copy && binding->is_link) {
            memcpy(saved + binding->bytes, binding->host, binding->bytes);
        }
    }
    return all_saved;
}

/*
 * A kernel can also write to a link variable's mapping through a pointer, and those writes must not
 * be overwritten.
 */
static void copy_changes(const struct dm_binding *binding, const unsigned char *before)
{
    for (size_t at = 0; at < binding->bytes; at += DM_PAGE) {
        const size_t end = binding->bytes - at < DM_PAGE ? binding->bytes : at + DM_PAGE;
        if (memcmp(binding->host + at, before + at, end - at) == 0) {
            continue;
        }
        for (size_t index = at; index < end; index++) {
            if (binding->host[index] != before[index]) {
                binding->copy[index] = binding->host[index];
            }
        }
    }
}

void dm_swap_out(const struct dm_binding *bindings, size_t count, void *saved)
{
    const unsigned char *next = saved;
    for (const struct dm_binding *binding = bindings; next && binding < bindings + count;
         next += saved_bytes(binding++)) {
        if (binding->copy && binding->parked) {
            move_pages(binding->copy, binding->host, binding->bytes);
            move_pages(binding->host, binding->parked, binding->bytes);
        } else if (binding->copy) {
            if (binding->is_link) {
                copy_changes(binding, next + binding->bytes);
            } else {
                memcpy(binding->copy, binding->host, binding->bytes);
            }
            memcpy(binding->host, next, binding->bytes);
        }
    }
    free(saved);
}
