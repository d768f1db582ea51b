#include "memory/heap.h"

#include "check.h"
#include "random.h"

enum {
    GRANULES = 8192,
    SLABS = 2,
    SLAB_GRANULES = GRANULES / SLABS
};

static struct dm_heap heap;
static bool used[GRANULES];

/* The slabs lie end to end, and a free run must not cross from one to the next. */
static size_t longest_free_run(void)
{
    size_t longest = 0;
    size_t run = 0;
    for (size_t granule = 0; granule < GRANULES; granule++) {
        run = used[granule] ? 0 : granule % SLAB_GRANULES ? run + 1 : 1;
        longest = run > longest ? run : longest;
    }
    return longest * DM_GRANULE;
}

static void mark(const struct dm_block *block, bool in_use)
{
    for (size_t offset = 0; offset < block->size; offset += DM_GRANULE) {
        const size_t granule = (block->address + offset) / DM_GRANULE;
        require(granule < GRANULES && used[granule] != in_use);
        used[granule] = in_use;
    }
}

static void random_operations_match_a_granule_map(void **state)
{
    (void)state;
    const size_t slab_size = (size_t)SLAB_GRANULES * DM_GRANULE;
    for (size_t slab = 0; slab < SLABS; slab++) {
        require(dm_heap_add(&heap, NULL, slab * slab_size, slab_size));
    }
    enum {
        BLOCKS = 400
    };
    struct dm_block *blocks[BLOCKS] = {0};
    uint64_t random = 1;
    size_t refusals = 0;
    for (size_t step = 0; step < 20000 + BLOCKS; step++) {
        struct dm_block **block =
            &blocks[step < 20000 ? random_below(&random, BLOCKS) : step % BLOCKS];
        const size_t longest = longest_free_run();
        assert_int_equal(dm_heap_largest_free(&heap), longest);
        if (*block) {
            mark(*block, false);
            dm_heap_give_back(&heap, *block);
            *block = NULL;
        } else if (step < 20000) {
            const size_t size = random_size(&random, 0, 9) * DM_GRANULE;
            assert_int_equal(dm_heap_find_exactly(&heap, size) != NULL, size <= longest);
            *block = dm_heap_find(&heap, size);
            assert_true(*block || longest < size + size / 25);
            refusals += !*block;
            if (*block) {
                require((*block)->size >= size && dm_heap_take(&heap, *block, size));
                assert_int_equal((*block)->size, size);
                mark(*block, true);
            }
        }
    }
    assert_true(refusals > 0);
    for (size_t slab = 0; slab < SLABS; slab++) {
        struct dm_block *whole = dm_heap_find(&heap, slab_size);
        require(whole && dm_block_is_whole_slab(whole));
        dm_heap_remove(&heap, whole);
    }
    assert_int_equal(dm_heap_largest_free(&heap), 0);
    dm_heap_shrink(&heap);
}

static void sizes_use_all_64_bits(void **state)
{
    (void)state;
    const size_t size = SIZE_MAX - DM_GRANULE + 1;
    struct dm_block *block = dm_heap_add(&heap, NULL, 0, size);
    require(block && dm_heap_find(&heap, 5 * GIB) == block && dm_heap_take(&heap, block, 5 * GIB));
    assert_int_equal(dm_heap_largest_free(&heap), size - 5 * GIB);
    assert_null(dm_heap_find(&heap, size));
    dm_heap_remove(&heap, dm_heap_give_back(&heap, block));
    dm_heap_shrink(&heap);
}

int main(void)
{
    const struct CMUnitTest heaps[] = {
        cmocka_unit_test(random_operations_match_a_granule_map),
        cmocka_unit_test(sizes_use_all_64_bits),
    };
    return cmocka_run_group_tests(heaps, NULL, NULL) != 0;
}
