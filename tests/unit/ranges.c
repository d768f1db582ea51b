#include "base/ranges.h"

#include "check.h"
#include "random.h"

enum {
    SPACE = 300
};

/* A set, and a flag for each offset that should be in it. */
struct modelled {
    struct dm_intervals set;
    bool has[SPACE];
};

/* Each run must be as long as it can be, which also shows that no two members touch. */
static void check_runs(struct modelled *ranges)
{
    for (size_t start = 0, end = 0; start < SPACE; start = end) {
        while (end < SPACE && ranges->has[end] == ranges->has[start]) {
            end++;
        }
        struct dm_range run = {start, SPACE};
        assert_int_equal(dm_ranges_run(&ranges->set, &run), ranges->has[start]);
        assert_int_equal(run.end, end);
    }
}

/* It has one spare node, so an assertion fails if a change takes more. */
static void change(struct modelled *ranges, struct dm_range range, bool adds)
{
    struct dm_spare_nodes spares = {0};
    require(dm_spare_nodes_fill(&spares, 1));
    (adds ? dm_ranges_add : dm_ranges_remove)(&ranges->set, range, &spares);
    dm_spare_nodes_free(&spares);
    memset(ranges->has + range.start, adds, range.end - range.start);
}

static void move(struct modelled *from, struct modelled *into)
{
    struct dm_spare_nodes spares = {0};
    dm_ranges_move(&from->set, into ? &into->set : NULL, &spares);
    dm_spare_nodes_free(&spares);
    for (size_t offset = 0; into && offset < SPACE; offset++) {
        into->has[offset] |= from->has[offset];
    }
    memset(from->has, false, SPACE);
}

static struct dm_range random_range(uint64_t *random)
{
    const size_t start = random_below(random, SPACE);
    const size_t end = start + random_size(random, 0, 6);
    return (struct dm_range){start, end < SPACE ? end : SPACE};
}

static void random_changes_match_a_flag_for_each_offset(void **state)
{
    (void)state;
    static struct modelled sets[2];
    uint64_t random = 1;
    for (int step = 1; step <= 50000; step++) {
        struct modelled *ranges = &sets[step % 2];
        change(ranges, random_range(&random), random_below(&random, 2));
        if (step % 101 == 0) {
            move(&sets[!(step % 2)], step % 3 ? ranges : NULL);
        }
        check_runs(ranges);
        const struct dm_range range = random_range(&random);
        assert_int_equal(dm_ranges_contain(&ranges->set, range),
                         !memchr(ranges->has + range.start, false, range.end - range.start));
    }
    move(&sets[0], NULL);
    move(&sets[1], NULL);
}

static void ranges_reach_both_ends_of_the_offsets(void **state)
{
    (void)state;
    struct dm_intervals set = {0};
    struct dm_spare_nodes spares = {0};
    require(dm_spare_nodes_fill(&spares, 2));
    dm_ranges_add(&set, (struct dm_range){SIZE_MAX - 1, SIZE_MAX}, &spares);
    dm_ranges_add(&set, (struct dm_range){0, SIZE_MAX - 1}, &spares);
    assert_true(dm_ranges_contain(&set, (struct dm_range){0, SIZE_MAX}));
    dm_ranges_remove(&set, (struct dm_range){0, SIZE_MAX}, &spares);
    assert_null(set.root);
    assert_int_equal(spares.count, 2);
    dm_spare_nodes_free(&spares);
}

static void spares_cover_their_promises_and_do_not_pile_up(void **state)
{
    (void)state;
    struct dm_spare_nodes spares = {.promised = 100};
    require(dm_spare_nodes_fill(&spares, 3));
    assert_int_equal(spares.count, 103);
    spares.promised = 0;
    require(dm_spare_nodes_fill(&spares, 3));
    assert_in_range(spares.count, 3, 32);
    dm_spare_nodes_free(&spares);
    assert_null(spares.nodes);
}

int main(void)
{
    const struct CMUnitTest ranges[] = {
        cmocka_unit_test(random_changes_match_a_flag_for_each_offset),
        cmocka_unit_test(ranges_reach_both_ends_of_the_offsets),
        cmocka_unit_test(spares_cover_their_promises_and_do_not_pile_up),
    };
    return cmocka_run_group_tests(ranges, NULL, NULL) != 0;
}
