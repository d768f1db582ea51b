/* Choosing victims, against a search of every run of blocks. */
#include "memory/victims.h"

#include "check.h"
#include "random.h"

enum {
    SLABS = 3,
    BLOCKS = 16, /* in each slab */
    ALL = SLABS * BLOCKS
};

static const size_t UNIT = DM_GRANULE;

static devmem_status obtain(struct dm_slab_pool *from, struct dm_slab *slab)
{
    static uintptr_t next_address;
    (void)from;
    slab->addresses.start = next_address += GIB;
    return DEVMEM_OK;
}

static void release(struct dm_slab_pool *from, const struct dm_slab *slab)
{
    (void)from, (void)slab;
}

static bool is_any(const struct dm_slab_pool *from, const struct dm_slab *slab, size_t unused)
{
    (void)from, (void)slab, (void)unused;
    return true;
}

static struct dm_slab_pool pool;
static struct dm_account account;
static struct dm_arena arenas[SLABS];
static struct dm_block *blocks[ALL]; /* in the order of their addresses; NULL once freed */
static size_t sizes[ALL];
static bool is_victim[ALL];
static uint64_t random_state = 1;

/* Fills the slabs with blocks of 1 to `most_units` units. */
static void fill(size_t most_units)
{
    static const struct dm_provider provider = {obtain, release};
    pool = (struct dm_slab_pool){
        .provider = &provider, .provider_lock.rank = DM_RANK_PROVIDER, .idle_limit = SIZE_MAX};
    TAILQ_INIT(&pool.idle_slabs);
    for (size_t slab = 0; slab < SLABS; slab++) {
        const size_t first = slab * BLOCKS;
        size_t total = 0;
        for (size_t index = first; index < first + BLOCKS; index++) {
            total += sizes[index] = (1 + random_below(&random_state, most_units)) * UNIT;
        }
        arenas[slab].account = &account;
        require(dm_slabs_grow(&pool, &arenas[slab], total, sizes[first], &blocks[first]) ==
                DEVMEM_OK);
        for (size_t index = first + 1; index < first + BLOCKS; index++) {
            blocks[index] = blocks[index - 1]->after;
            require(dm_slabs_take(&pool, blocks[index], sizes[index]));
        }
    }
}

static void free_block(size_t index)
{
    if (blocks[index]) {
        account.in_use -= sizes[index];
        dm_slabs_give_back(&pool, blocks[index]);
        blocks[index] = NULL;
    }
}

static int empty(void **state)
{
    (void)state;
    for (size_t index = 0; index < ALL; index++) {
        free_block(index);
    }
    dm_slabs_shed(&pool, is_any, 0);
    return 0;
}

/*
 * Offers blocks in this order, and marks the victims. Gives the offers made, or 0 if none suffice.
 */
static size_t choose(struct dm_shortage shortage, const size_t *order, size_t count)
{
    struct dm_victims victims = {.shortage = shortage};
    size_t offers = 0;
    bool makes_room = false;
    for (; offers < count && !makes_room; offers++) {
        makes_room = dm_victims_offer(&victims, blocks[order[offers]], 0);
    }
    memset(is_victim, 0, sizeof is_victim);
    for (size_t at = 0; makes_room && at < offers; at++) {
        is_victim[order[at]] = dm_victims_include(&victims, blocks[order[at]], 0);
    }
    for (size_t at = 0; at < offers; at++) {
        dm_victims_withdraw(blocks[order[at]]);
    }
    return makes_room ? offers : 0;
}

/* Whether losing the marked blocks would make up for the shortage. */
static bool would_make_room(struct dm_shortage shortage, const bool *is_lost)
{
    size_t whole_slabs = 0;
    for (size_t slab = 0; slab < SLABS; slab++) {
        size_t run = 0;
        size_t total = 0;
        for (size_t index = slab * BLOCKS; index < (slab + 1) * BLOCKS; index++) {
            run = !blocks[index] || is_lost[index] ? run + sizes[index] : 0;
            total += sizes[index];
            if (shortage.block_size > 0 && run >= shortage.block_size) {
                return true;
            }
        }
        whole_slabs += run == total ? total : 0;
    }
    return whole_slabs >= shortage.slab_bytes;
}

static size_t victims_bytes(void)
{
    size_t bytes = 0;
    for (size_t index = 0; index < ALL; index++) {
        bytes += is_victim[index] ? sizes[index] : 0;
    }
    return bytes;
}

static void the_earliest_offers_that_make_room_are_chosen(void **state)
{
    size_t outcomes[2] = {0, 0};
    for (int round = 0; round < 5000; round++) {
        fill(4);
        size_t order[ALL];
        size_t count = 0;
        const size_t kept_in_64 = random_below(&random_state, 8);
        for (size_t index = 0; index < ALL; index++) {
            if (index % BLOCKS > 0 && random_below(&random_state, 6) == 0) {
                free_block(index);
            } else if (random_below(&random_state, 64) >= kept_in_64) {
                const size_t place = random_below(&random_state, ++count);
                order[count - 1] = place < count - 1 ? order[place] : index;
                order[place] = index;
            }
        }
        const size_t size = (1 + random_below(&random_state, 70)) * UNIT;
        const struct dm_shortage shortage = {.block_size = round % 4 ? size : 0,
                                             .slab_bytes = size};
        bool is_offered[ALL] = {false};
        if (!would_make_room(shortage, is_offered)) {
            size_t needed = 0;
            while (needed < count && !would_make_room(shortage, is_offered)) {
                is_offered[order[needed++]] = true;
            }
            const bool is_possible = would_make_room(shortage, is_offered);
            assert_int_equal(choose(shortage, order, count), is_possible ? needed : 0);
            assert_int_equal(would_make_room(shortage, is_victim), is_possible);
            outcomes[is_possible]++;
        }
        empty(state);
    }
    assert_true(outcomes[false] > 100 && outcomes[true] > 100);
}

static void only_as_much_of_a_run_goes_as_the_request_needs(void **state)
{
    (void)state;
    fill(1);
    const size_t order[] = {20, 1, 2, 3, 5, 6, 7, 4};
    assert_int_equal(choose((struct dm_shortage){4 * UNIT, 4 * UNIT, 0, false}, order, 8), 8);
    assert_int_equal(victims_bytes(), 4 * UNIT);
    assert_true(is_victim[4] && !is_victim[20]);
}

static void a_lowered_limit_takes_more_than_the_run(void **state)
{
    (void)state;
    fill(1);
    const size_t order[] = {20, 1, 2, 40, 30};
    assert_int_equal(choose((struct dm_shortage){2 * UNIT, GIB, 4 * UNIT, false}, order, 5), 4);
    assert_true(victims_bytes() == 4 * UNIT && is_victim[1] && is_victim[2] && !is_victim[30]);
    assert_int_equal(choose((struct dm_shortage){2 * UNIT, GIB, UNIT, true}, order, 5), 1);
    assert_true(victims_bytes() == UNIT && is_victim[20]);
}

static void allocations_of_their_own_count_as_slabs(void **state)
{
    (void)state;
    struct dm_victims victims = {.shortage = {.block_size = UNIT, .slab_bytes = 3 * UNIT}};
    assert_false(dm_victims_offer(&victims, NULL, 2 * UNIT));
    assert_true(dm_victims_offer(&victims, NULL, UNIT));
    assert_true(dm_victims_include(&victims, NULL, 2 * UNIT));
    assert_true(dm_victims_include(&victims, NULL, UNIT));
}

int main(void)
{
    const struct CMUnitTest victims[] = {
        cmocka_unit_test(the_earliest_offers_that_make_room_are_chosen),
        cmocka_unit_test_teardown(only_as_much_of_a_run_goes_as_the_request_needs, empty),
        cmocka_unit_test_teardown(a_lowered_limit_takes_more_than_the_run, empty),
        cmocka_unit_test(allocations_of_their_own_count_as_slabs),
    };
    return cmocka_run_group_tests(victims, NULL, NULL) != 0;
}
