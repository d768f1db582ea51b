/* Tracked buffers against a byte-by-byte model. */
#include "suite.h"

#include "access_model.h"

static void check_model(bool squeezed)
{
    for (uint64_t seed = 1; seed <= 3; seed++) {
        const struct model_outcome outcome = run_access_model(seed, 3000, squeezed);
        if (outcome.fault) {
            fail_msg("seed %d: %s; the last error is: %s", (int)seed, outcome.fault,
                     devmem_last_error());
        }
        assert_int_equal(outcome.moved, outcome.minimum);
        assert_int_equal(outcome.moved > 0, has_own_memory());
        assert_true(outcome.refusals > 0);
        assert_int_equal(outcome.evictions > 0, squeezed);
    }
}

static void only_the_stale_bytes_move(void **state)
{
    (void)state;
    check_model(false);
}

static void eviction_loses_nothing_and_writes_back_the_least(void **state)
{
    (void)state;
    need_own_memory();
    check_model(true);
}

int run_access_model_tests(void)
{
    const struct CMUnitTest access_model[] = {
        DEVICE_TEST(only_the_stale_bytes_move),
        DEVICE_TEST(eviction_loses_nothing_and_writes_back_the_least),
    };
    return cmocka_run_group_tests(access_model, NULL, NULL);
}
