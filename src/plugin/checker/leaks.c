/* Mappings that are still there at exit. Those from one clause or call are counted together. */
#include "plugin/checker/blocks.h"
#include "plugin/checker/findings.h"

#include <stdlib.h>
#include <string.h>

static bool is_left(const struct dm_checked *block, int device)
{
    return block->is_live && block->device == device && block->site && block->kind != DM_UNIFIED &&
           (block->host || block->name);
}

static int by_origin(const void *left, const void *right)
{
    const struct dm_checked *a = *(const struct dm_checked *const *)left;
    const struct dm_checked *b = *(const struct dm_checked *const *)right;
    if (a->site != b->site) {
        return a->site < b->site ? -1 : 1;
    }
    if (a->clause != b->clause) {
        return a->clause < b->clause ? -1 : 1;
    }
    return strcmp(a->name ? a->name : "", b->name ? b->name : "");
}

static void report(const struct dm_checked *const *left, size_t count, size_t all_bytes)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        size_t bytes = 0;
        for (; end < count && by_origin(&left[first], &left[end]) == 0; end++) {
            bytes += left[end]->bytes;
        }
        struct dm_finding finding = {.kind = DM_LEFT_MAPPED};
        dm_say_block(&finding, left[first]);
        dm_say(&finding, " is still mapped at exit");
        if (end - first > 1) {
            dm_say(&finding, ", as one of %zu made there, with %zu bytes together", end - first,
                   bytes);
        }
        dm_say(&finding, "; end it with %s",
               left[first]->name ? "devmem_exit" : "`target exit data`");
        if (end == count && first > 0) {
            dm_say(&finding, ". In total, %zu mappings of %zu bytes are left on device %d", count,
                   all_bytes, left[first]->device);
        }
        dm_send(&finding);
    }
}

void dm_check_leaks(int device)
{
    dm_blocks_lock();
    const uint32_t blocks = dm_arena.shared->block_count;
    const struct dm_checked **left = calloc(blocks + 1, sizeof(struct dm_checked *));
    size_t count = 0;
    size_t bytes = 0;
    for (uint32_t index = 0; left && index < blocks; index++) {
        if (is_left(&dm_arena.blocks[index], device)) {
            left[count++] = &dm_arena.blocks[index];
            bytes += dm_arena.blocks[index].bytes;
        }
    }
    if (left) {
        qsort(left, count, sizeof(struct dm_checked *), by_origin);
        report(left, count, bytes);
    }
    dm_blocks_unlock();
    free(left);
}
