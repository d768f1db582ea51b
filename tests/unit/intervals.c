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

int main(void)
{
    const struct CMUnitTest intervals[] = {cmocka_unit_test(random_operations_match_a_byte_map)};
    return cmocka_run_group_tests(intervals, NULL, NULL) != 0;
}
