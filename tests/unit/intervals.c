#include "base/intervals.h"

#include "check.h"
#include "random.h"

#include <stdbool.h>

static void random_operations_match_a_byte_map(void **state)
{
    (void)state;
    enum {
        SPACE = 4000,
        NODES = 300
    };
    static struct dm_interval nodes[NODES];
    static struct dm_interval *owner[SPACE + 32];
    struct dm_intervals set = {0};
    uint64_t random = 1;
    for (int step = 0; step < 200000; step++) {
        struct dm_interval *node = &nodes[random_below(&random, NODES)];
        const bool was_member = owner[node->start] == node;
        if (was_member) {
            dm_intervals_remove(&set, node);
        } else {
            node->start = random_below(&random, SPACE);
            node->end = node->start + 1 + random_below(&random, 30);
            const struct dm_interval *other = dm_intervals_insert(&set, node);
            if (other) {
                assert_ptr_equal(owner[other->start], other);
                assert_true(other->start < node->end && node->start < other->end);
                continue;
            }
        }
        for (uintptr_t byte = node->start; byte < node->end; byte++) {
            assert_ptr_equal(owner[byte], was_member ? node : NULL);
            owner[byte] = was_member ? NULL : node;
        }
    }
}

/* ---- Members that overlap, beside a plain array of them ---- */

enum {
    FEW = 200
};

static struct dm_interval few[FEW];
static bool is_member[FEW];

static uintptr_t length_of(const struct dm_interval *interval)
{
    return interval->end - interval->start;
}

static bool is_every_nth(const struct dm_interval *interval, const void *stride)
{
    return (interval - few) % *(const ptrdiff_t *)stride == 0;
}

/* Members are in the order of their starts, and then of their ends. */
static const struct dm_interval *first_overlapping(uintptr_t start, uintptr_t end, ptrdiff_t stride)
{
    const struct dm_interval *first = NULL;
    for (ptrdiff_t index = 0; index < FEW && start < end; index += stride) {
        const struct dm_interval *next = &few[index];
        if (is_member[index] && next->start < end && start < next->end &&
            (!first || next->start < first->start ||
             (next->start == first->start && next->end < first->end))) {
            first = next;
        }
    }
    return first;
}

static void check_shortest_at(const struct dm_intervals *set, uintptr_t address)
{
    uintptr_t shortest = UINTPTR_MAX;
    for (size_t index = 0; index < FEW; index++) {
        const struct dm_interval *next = &few[index];
        if (is_member[index] && next->start <= address && address < next->end &&
            length_of(next) < shortest) {
            shortest = length_of(next);
        }
    }
    const struct dm_interval *found = dm_intervals_at(set, address);
    assert_int_equal(found ? length_of(found) : UINTPTR_MAX, shortest);
    assert_true(!found ||
                (is_member[found - few] && found->start <= address && address < found->end));
}

static void searches_match_a_scan_of_the_members(void **state)
{
    (void)state;
    struct dm_intervals set = {0};
    uint64_t random = 2;
    for (int step = 0; step < 50000; step++) {
        const size_t index = random_below(&random, FEW);
        if (is_member[index]) {
            dm_intervals_remove(&set, &few[index]);
        } else {
            /* The starts are few, so that some members are equal. */
            few[index].start = 8 * random_below(&random, 100);
            few[index].end = few[index].start + random_size(&random, 0, 7);
            dm_intervals_add(&set, &few[index]);
        }
        is_member[index] = !is_member[index];

        const uintptr_t start = random_below(&random, 1000);
        const uintptr_t end = start + random_below(&random, 40);
        const ptrdiff_t stride = 1 + step % 5;
        check_shortest_at(&set, start);
        assert_ptr_equal(dm_intervals_first_from(&set, start),
                         first_overlapping(start, UINTPTR_MAX, 1));
        assert_ptr_equal(dm_intervals_find(&set, start, end, is_every_nth, &stride),
                         first_overlapping(start, end, stride));
    }
}

/* ---- The cost, as counts ---- */

enum {
    MANY = 1 << 15,
    /* A random tree of that many nodes is about 37 deep, and very seldom 50. */
    DEPTH_MAX = 64,
    /* A search makes up to five calls for each node that it visits. */
    CALLS_MAX = 8 * DEPTH_MAX,
};

static size_t calls;

/* This test is compiled with -finstrument-functions, so each function calls these two. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
__attribute__((no_instrument_function)) void __cyg_profile_func_enter(void *function, void *caller)
{
    (void)function, (void)caller;
    calls++;
}

__attribute__((no_instrument_function)) void __cyg_profile_func_exit(void *function, void *caller)
{
    (void)function, (void)caller;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static size_t depth_of(const struct dm_interval *node) // NOLINT(misc-no-recursion)
{
    if (!node) {
        return 0;
    }
    const size_t left = depth_of(node->children[0]);
    const size_t right = depth_of(node->children[1]);
    return 1 + (left > right ? left : right);
}

/* A node's priority comes from its address, so evenly spaced nodes are the hard case. */
static void sorted_insertions_from_an_array_keep_the_tree_shallow(void **state)
{
    (void)state;
    static const size_t strides[] = {sizeof(struct dm_interval), 64, 80, 256, 320, 1024};
    for (size_t turn = 0; turn < 2 * COUNT_OF(strides); turn++) {
        const size_t stride = strides[turn / 2];
        char *array = calloc(MANY, stride);
        require(array);
        struct dm_intervals set = {0};
        for (size_t index = 0; index < MANY; index++) {
            struct dm_interval *node = (void *)(array + index * stride);
            node->start = turn % 2 ? index : MANY - index;
            node->end = node->start + 1;
            dm_intervals_add(&set, node);
        }
        assert_in_range(depth_of(set.root), 16, DEPTH_MAX);
        for (size_t index = 0; index < MANY; index += 2) {
            dm_intervals_remove(&set, (void *)(array + index * stride));
        }
        assert_in_range(depth_of(set.root), 15, DEPTH_MAX);
        free(array);
    }
}

/* Window i is from `start + i * start_step` to `end + i * end_step`. */
static void check_calls_among_windows(intptr_t start, intptr_t start_step, intptr_t end,
                                      intptr_t end_step)
{
    static struct dm_interval windows[MANY];
    struct dm_intervals set = {0};
    for (intptr_t index = 0; index < MANY; index++) {
        windows[index].start = (uintptr_t)(start + index * start_step);
        windows[index].end = (uintptr_t)(end + index * end_step);
        dm_intervals_add(&set, &windows[index]);
    }
    for (uintptr_t address = 0; address < set.root->furthest_end; address += 7) {
        calls = 0;
        require(dm_intervals_at(&set, address));
        assert_in_range(calls, 2, CALLS_MAX);
    }
}

static void the_shortest_of_many_windows_is_found_in_few_steps(void **state)
{
    (void)state;
    check_calls_among_windows(0, 1, MANY, 1);       /* sliding */
    check_calls_among_windows(0, 1, 2L * MANY, -1); /* nested */
    check_calls_among_windows(0, 0, 1, 1);          /* prefixes */
    check_calls_among_windows(0, 1, MANY, 0);       /* suffixes */
    check_calls_among_windows(0, 0, MANY, 0);       /* all the same */
}

int main(void)
{
    const struct CMUnitTest intervals[] = {
        cmocka_unit_test(random_operations_match_a_byte_map),
        cmocka_unit_test(searches_match_a_scan_of_the_members),
        cmocka_unit_test(sorted_insertions_from_an_array_keep_the_tree_shallow),
        cmocka_unit_test(the_shortest_of_many_windows_is_found_in_few_steps),
    };
    return cmocka_run_group_tests(intervals, NULL, NULL) != 0;
}
