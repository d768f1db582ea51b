#include "memory/heap.h"

#include "child.h"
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

static struct dm_block *take(size_t granules)
{
    struct dm_block *block = dm_heap_find_exactly(&heap, granules * DM_GRANULE);
    require(block && dm_heap_take(&heap, block, granules * DM_GRANULE));
    return block;
}

static void give_back_the_last(struct dm_block *block)
{
    dm_heap_remove(&heap, dm_heap_give_back(&heap, block));
    dm_heap_shrink(&heap);
}

static void a_shortened_block_frees_its_end(void **state)
{
    (void)state;
    require(dm_heap_add(&heap, NULL, 0, 16 * KIB));
    struct dm_block *block = take(32);
    dm_heap_shorten(&heap, block, 8 * KIB);
    assert_int_equal(dm_heap_largest_free(&heap), 8 * KIB);
    dm_heap_shorten(&heap, block, KIB);
    assert_int_equal(block->size, KIB);
    assert_int_equal(dm_heap_largest_free(&heap), 15 * KIB); /* merged with what was free */
    assert_int_equal(dm_heap_find(&heap, 15 * KIB)->address, KIB);
    give_back_the_last(block);
}

static void only_the_exact_search_looks_through_a_bin(void **state)
{
    (void)state;
    const size_t size = MIB;
    assert_int_equal(dm_heap_bin(size), dm_heap_bin(size + DM_GRANULE));
    struct dm_block *larger = dm_heap_add(&heap, NULL, 0, size + DM_GRANULE);
    struct dm_block *smaller = dm_heap_add(&heap, NULL, 2 * size, size);
    require(larger && smaller);
    assert_null(dm_heap_find(&heap, size + DM_GRANULE));
    assert_ptr_equal(dm_heap_find_exactly(&heap, size + DM_GRANULE), larger);
    assert_int_equal(dm_heap_largest_free(&heap), size + DM_GRANULE);
    dm_heap_remove(&heap, larger);
    dm_heap_remove(&heap, smaller);
    dm_heap_shrink(&heap);
}

static void red_zones_move_blocks_apart_and_take_no_room(void **state)
{
    (void)state;
    heap.spread = 1;
    require(dm_heap_add(&heap, &heap, MIB, 4 * KIB));
    struct dm_block *first = take(4);
    struct dm_block *second = take(12);
    assert_int_equal(first->address, MIB);
    assert_int_equal(second->address, MIB + 2 * KIB);
    assert_ptr_equal(second->slab, &heap);
    assert_int_equal(dm_heap_largest_free(&heap), 0);
    assert_false(dm_block_is_whole_slab(dm_heap_give_back(&heap, first)));
    give_back_the_last(second);
    heap.spread = 0;
}

/* There are more blocks than one allocation of records holds. */
static void scattered_frees_merge_into_the_whole_slab(void **state)
{
    (void)state;
    enum {
        COUNT = 1000
    };
    static struct dm_block *blocks[COUNT];
    require(dm_heap_add(&heap, NULL, 0, (size_t)COUNT * DM_GRANULE));
    for (size_t index = 0; index < COUNT; index++) {
        blocks[index] = take(1);
    }
    for (size_t index = 0; index < COUNT; index += 2) {
        dm_heap_give_back(&heap, blocks[index]);
    }
    assert_int_equal(dm_heap_largest_free(&heap), DM_GRANULE);
    for (size_t index = 1; index < COUNT - 1; index += 2) {
        assert_int_equal(dm_heap_give_back(&heap, blocks[index])->size, (index + 2) * DM_GRANULE);
    }
    give_back_the_last(blocks[COUNT - 1]);
    assert_null(heap.chunks);
}

static void free_a_block_twice(void)
{
    dm_heap_add(&heap, NULL, 0, MIB);
    dm_heap_give_back(&heap, dm_heap_give_back(&heap, take(1)));
}

static void a_second_free_is_caught(void **state)
{
    (void)state;
    assert_true(child_aborts(free_a_block_twice));
}

int main(void)
{
    const struct CMUnitTest heaps[] = {
        cmocka_unit_test(random_operations_match_a_granule_map),
        cmocka_unit_test(sizes_use_all_64_bits),
        cmocka_unit_test(a_shortened_block_frees_its_end),
        cmocka_unit_test(only_the_exact_search_looks_through_a_bin),
        cmocka_unit_test(red_zones_move_blocks_apart_and_take_no_room),
        cmocka_unit_test(scattered_frees_merge_into_the_whole_slab),
        cmocka_unit_test(a_second_free_is_caught),
    };
    return cmocka_run_group_tests(heaps, NULL, NULL) != 0;
}
