/* The slab pool, over a provider that hands out addresses with no memory behind them. */
#include "memory/slabs.h"

#include "check.h"

static struct fake {
    uintptr_t next_address;
    devmem_status failure;
    size_t obtained, released;
    size_t released_sizes[8];
} fake;

static devmem_status obtain(struct dm_slab_pool *from, struct dm_slab *slab)
{
    assert_false(dm_try_lock(&from->provider_lock));
    if (fake.failure == DEVMEM_OK) {
        slab->allocation = &fake;
        slab->addresses.start = fake.next_address;
        fake.next_address += GIB;
        fake.obtained++;
    }
    return fake.failure;
}

/* A provider may be slow, so the pool's short lock must be free meanwhile. */
static void release(struct dm_slab_pool *from, const struct dm_slab *slab)
{
    assert_false(dm_try_lock(&from->provider_lock));
    require(dm_try_lock(&from->lock));
    dm_unlock(&from->lock);
    require(slab->allocation == &fake && fake.released < COUNT_OF(fake.released_sizes));
    fake.released_sizes[fake.released++] = slab->size;
}

static struct dm_slab_pool pool;
static struct dm_account accounts[2];
static struct dm_arena arenas[2];

static bool is_beyond(const struct dm_slab_pool *from, const struct dm_slab *slab, size_t keep)
{
    (void)slab;
    return from->idle > keep;
}

static bool has_size(const struct dm_slab_pool *from, const struct dm_slab *slab, size_t size)
{
    (void)from;
    return slab->size == size;
}

static int set_up(void **state)
{
    (void)state;
    static const struct dm_provider provider = {obtain, release};
    fake = (struct fake){.next_address = GIB};
    pool = (struct dm_slab_pool){
        .provider = &provider, .provider_lock.rank = DM_RANK_PROVIDER, .idle_limit = SIZE_MAX};
    TAILQ_INIT(&pool.idle_slabs);
    for (size_t index = 0; index < COUNT_OF(arenas); index++) {
        accounts[index] = (struct dm_account){0};
        arenas[index] = (struct dm_arena){.account = &accounts[index]};
    }
    return 0;
}

/* Each test frees its blocks. Everything must then be able to go back. */
static int tear_down(void **state)
{
    (void)state;
    dm_slabs_shed(&pool, is_beyond, 0);
    assert_int_equal(fake.released, fake.obtained);
    assert_true(!pool.slabs.root && pool.idle == 0 && dm_holds_no_lock());
    for (size_t index = 0; index < COUNT_OF(arenas); index++) {
        assert_int_equal(accounts[index].reserved | accounts[index].idle, 0);
        assert_true(arenas[index].reserved == 0 && !arenas[index].heap.chunks);
    }
    return 0;
}

static struct dm_block *grow(size_t slab_size, size_t size)
{
    struct dm_block *block = NULL;
    require(dm_slabs_grow(&pool, &arenas[0], slab_size, size, &block) == DEVMEM_OK && block);
    return block;
}

static void give_back(struct dm_block *block)
{
    const struct dm_slab *slab = block->slab;
    slab->arena->account->in_use -= block->size;
    dm_slabs_give_back(&pool, block);
}

static void add_idle_slab(size_t size)
{
    give_back(grow(size, size));
}

static void a_slab_is_idle_only_when_all_its_blocks_are_free(void **state)
{
    (void)state;
    const struct dm_account *account = &accounts[0];
    struct dm_block *first = grow(MIB, KIB);
    struct dm_block *second = dm_heap_find(&arenas[0].heap, 2 * KIB);
    require(second && dm_slabs_take(&pool, second, 2 * KIB));
    assert_true(first->address == GIB && second->address == GIB + KIB);
    assert_true(account->in_use == 3 * KIB && account->reserved == MIB);
    assert_int_equal(account->allocations, 1);

    give_back(first);
    dm_slabs_shed(&pool, has_size, MIB);
    assert_true(pool.idle == 0 && fake.released == 0);
    give_back(second);
    assert_true(pool.idle == MIB && account->idle == MIB && account->reserved == MIB);

    struct dm_block *again = dm_heap_find(&arenas[0].heap, KIB);
    require(again && dm_slabs_take(&pool, again, KIB));
    assert_true(pool.idle == 0 && account->idle == 0 && fake.obtained == 1);
    give_back(again);
    dm_slabs_shed(&pool, has_size, MIB);
    assert_true(account->frees == 1 && account->reserved == 0);
    assert_true(account->peak_in_use == 3 * KIB && account->peak_reserved == MIB);
}

static void a_slab_is_found_by_any_of_its_addresses(void **state)
{
    (void)state;
    arenas[0].heap.spread = 1; /* so that it spans twice its size */
    struct dm_block *block = grow(MIB, KIB);
    assert_null(dm_slabs_find(&pool, GIB - 1));
    assert_ptr_equal(dm_slabs_find(&pool, GIB), block->slab);
    assert_ptr_equal(dm_slabs_find(&pool, GIB + 2 * MIB - 1), block->slab);
    assert_null(dm_slabs_find(&pool, GIB + 2 * MIB));
    give_back(block);
}

static void the_longest_idle_goes_first_after_any_that_is_over_the_limit(void **state)
{
    (void)state;
    pool.idle_limit = 10 * MIB;
    struct dm_block *oldest = grow(MIB, MIB);
    add_idle_slab(3 * MIB);
    add_idle_slab(2 * MIB);
    give_back(oldest);
    add_idle_slab(11 * MIB);
    dm_slabs_shed(&pool, is_beyond, 3 * MIB);
    assert_int_equal(fake.released, 2);
    dm_slabs_shed(&pool, is_beyond, 0);
    const size_t order[] = {11 * MIB, 3 * MIB, 2 * MIB, MIB};
    assert_memory_equal(fake.released_sizes, order, sizeof order);
}

static void shedding_passes_over_the_slabs_that_are_to_stay(void **state)
{
    (void)state;
    for (size_t index = 0; index < 4; index++) {
        add_idle_slab(index % 2 ? MIB : 2 * MIB);
    }
    dm_slabs_shed(&pool, has_size, MIB);
    assert_true(fake.released == 2 && pool.idle == 4 * MIB);
    assert_null(dm_slabs_find(&pool, 2 * GIB));
}

static void an_arena_adopts_the_smallest_idle_slab_that_suits(void **state)
{
    (void)state;
    struct dm_block *busy = grow(2 * MIB, KIB);
    add_idle_slab(4 * MIB);
    add_idle_slab(3 * MIB);
    add_idle_slab(MIB);
    assert_null(dm_slabs_adopt_idle(&pool, &arenas[1], 2 * MIB, 2 * MIB, false));
    struct dm_block *block = dm_slabs_adopt_idle(&pool, &arenas[1], 2 * MIB, SIZE_MAX, false);
    require(block && block->size == 3 * MIB);
    assert_ptr_equal(dm_heap_find(&arenas[1].heap, KIB), block);
    assert_true(accounts[0].reserved == 7 * MIB && accounts[0].idle == 5 * MIB);
    assert_true(accounts[1].reserved == 3 * MIB && accounts[1].idle == 3 * MIB);
    assert_true(pool.idle == 8 * MIB && accounts[1].allocations == 0 && fake.released == 0);

    assert_ptr_equal(dm_slabs_adopt_idle(&pool, &arenas[1], 2 * MIB, SIZE_MAX, false), block);
    require(dm_slabs_take(&pool, block, KIB));
    assert_true(accounts[1].in_use == KIB && accounts[1].reserved == 3 * MIB);
    give_back(block);
    give_back(busy);
}

static void a_slab_off_the_granule_is_adopted_only_where_that_is_allowed(void **state)
{
    (void)state;
    fake.next_address += DM_GRANULE / 2;
    add_idle_slab(MIB);
    assert_null(dm_slabs_adopt_idle(&pool, &arenas[1], MIB, MIB, true));
    assert_non_null(dm_slabs_adopt_idle(&pool, &arenas[1], MIB, MIB, false));
}

static void a_slab_that_cannot_be_had_changes_nothing(void **state)
{
    (void)state;
    add_idle_slab(MIB);
    const struct dm_account before = accounts[0];
    struct dm_block *block = NULL;
    fake.failure = DEVMEM_ERR_DEVICE_MEMORY;
    assert_int_equal(dm_slabs_grow(&pool, &arenas[0], MIB, KIB, &block), DEVMEM_ERR_DEVICE_MEMORY);

    /* A provider that gives the same memory twice gets it back. */
    fake.failure = DEVMEM_OK;
    fake.next_address = GIB + KIB;
    assert_int_equal(dm_slabs_grow(&pool, &arenas[0], MIB, KIB, &block), DEVMEM_ERR_HOST_MEMORY);
    assert_true(!block && fake.released == 1);
    assert_memory_equal(&accounts[0], &before, sizeof before);
}

#define POOL_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest slabs[] = {
        POOL_TEST(a_slab_is_idle_only_when_all_its_blocks_are_free),
        POOL_TEST(a_slab_is_found_by_any_of_its_addresses),
        POOL_TEST(the_longest_idle_goes_first_after_any_that_is_over_the_limit),
        POOL_TEST(shedding_passes_over_the_slabs_that_are_to_stay),
        POOL_TEST(an_arena_adopts_the_smallest_idle_slab_that_suits),
        POOL_TEST(a_slab_off_the_granule_is_adopted_only_where_that_is_allowed),
        POOL_TEST(a_slab_that_cannot_be_had_changes_nothing),
    };
    return cmocka_run_group_tests(slabs, NULL, NULL) != 0;
}
