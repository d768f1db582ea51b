/* A full handle table. One of buffers would take 20 GiB, so this fills one of bare slots. */
#include "base/handles.h"

#include "caps.h"

static void a_full_table_refuses_until_a_slot_is_freed(void **state)
{
    (void)state;
    static struct dm_handle_table table;
    const struct dm_handle_kind kind = {&table, sizeof(struct dm_slot), 't', DM_RANK_SHORT};
    struct dm_slot *last = NULL;
    size_t count = 0;
    for (struct dm_slot *slot = NULL; (slot = dm_handle_allocate(&kind)); count++) {
        last = slot;
    }
    assert_int_equal(count, DM_HANDLES_MAX);
    require(last);
    const void *handle = dm_handle_publish(last);
    assert_ptr_equal(dm_handle_peek(&kind, handle), last);
    dm_handle_revoke(last);
    dm_handle_free(&kind, last);
    assert_ptr_equal(dm_handle_allocate(&kind), last);
    assert_ptr_equal(dm_handle_peek(&kind, dm_handle_publish(last)), last);
    assert_null(dm_handle_peek(&kind, handle));
    assert_null(dm_handle_allocate(&kind));
}

int main(void)
{
    cap_memory(3 * GIB);
    cap_seconds(60);
    const struct CMUnitTest table[] = {
        cmocka_unit_test(a_full_table_refuses_until_a_slot_is_freed)};
    return cmocka_run_group_tests(table, NULL, NULL) != 0;
}
