/* Attached pointers, and structs that are mapped with their members. */
#include "../suite.h"

#include <devmem/map.h>
#include <devmem/queue.h>

#include <omp.h>

enum {
    SIZE = 512,
    ROWS = 3
};

struct child {
    long tag;
    unsigned char *data;
};

static struct model {
    long step;
    unsigned char *input, *output, *absent;
    struct child *child;
    unsigned char **rows;
    long last;
} model;

static unsigned char input[SIZE], output[SIZE], nested[SIZE], rows[ROWS][SIZE];
static unsigned char *table[ROWS];
static struct child child;
static devmem_member members[7];

static void prepare(void)
{
    need_own_memory();
    child = (struct child){1, nested};
    model = (struct model){1, input, output, NULL, &child, table, 1};
    for (unsigned row = 0; row < ROWS; row++) {
        table[row] = rows[row];
        fill_pattern(rows[row], SIZE, 10 + row);
    }
    fill_pattern(input, SIZE, 1);
    fill_pattern(output, SIZE, 2);
    fill_pattern(nested, SIZE, 3);
    /* NOLINTBEGIN(bugprone-sizeof-expression): the table's elements are pointers */
    const devmem_member list[] = {DEVMEM_MEMBER_AS(model.input, SIZE, DEVMEM_TO),
                                  DEVMEM_MEMBER_AS(model.output, SIZE, DEVMEM_FROM),
                                  DEVMEM_MEMBER(model.absent, SIZE),
                                  DEVMEM_MEMBER(model.child, 1),
                                  DEVMEM_EACH(model.child, 1, data, SIZE),
                                  DEVMEM_MEMBER(model.rows, ROWS),
                                  DEVMEM_ROWS(model.rows, ROWS, SIZE)};
    /* NOLINTEND(bugprone-sizeof-expression) */
    memcpy(members, list, sizeof members);
}

static void assert_pointers_apart(void)
{
    assert_ptr_equal(model.input, input);
    assert_ptr_equal(model.child, &child);
    assert_ptr_equal(child.data, nested);
    assert_ptr_equal(table[2], rows[2]);
    assert_ptr_equal(pointer_on_device(&model.input), runtime_address(input, 0));
    assert_ptr_equal(pointer_on_device(&model.rows), runtime_address(table, 0));
    assert_ptr_equal(pointer_on_device(&child.data), runtime_address(nested, 0));
    assert_ptr_equal(pointer_on_device(&table[2]), runtime_address(rows[2], 0));
    assert_null(pointer_on_device(&model.absent));
}

static void assert_nothing_mapped(void)
{
    const void *const all[] = {&model, input, output, &child, nested, table, rows[0]};
    for (size_t index = 0; index < COUNT_OF(all); index++) {
        assert_false(omp_target_is_present(all[index], 0));
    }
}

#define WHOLE &model, sizeof model, members, COUNT_OF(members), 0

static void a_struct_makes_a_round_trip(void **state)
{
    (void)state;
    prepare();
    assert_ok(devmem_map_struct(WHOLE, DEVMEM_TO));
    assert_pointers_apart();
    assert_device_pattern(input, 0, 0, SIZE, 1);
    assert_device_pattern(rows[1], 0, 0, SIZE, 11);
    poke_pattern(input, 0, 0, SIZE, 4);
    poke_pattern(output, 0, 0, SIZE, 5);
    poke_pattern(rows[2], 0, 0, SIZE, 6);
    poke_device(&child.tag, 0, &(long){7}, sizeof(long));
    assert_ok(devmem_unmap_struct(WHOLE, DEVMEM_FROM));
    assert_nothing_mapped();
    assert_pattern(input, 0, SIZE, 1);
    assert_pattern(output, 0, SIZE, 5);
    assert_pattern(rows[2], 0, SIZE, 6);
    assert_int_equal(child.tag, 7);
    assert_ptr_equal(model.output, output);
    assert_ptr_equal(child.data, nested);
    assert_ptr_equal(table[0], rows[0]);
}

static void a_struct_is_counted(void **state)
{
    (void)state;
    prepare();
    assert_ok(devmem_map_struct(WHOLE, DEVMEM_TO));
    assert_ok(devmem_map_struct(WHOLE, DEVMEM_TO));
    poke_pattern(nested, 0, 0, SIZE, 4);
    assert_ok(devmem_unmap_struct(WHOLE, DEVMEM_FROM));
    assert_pointers_apart();
    assert_pattern(nested, 0, SIZE, 3);
    assert_ok(devmem_unmap_struct(WHOLE, DEVMEM_FROM));
    assert_pattern(nested, 0, SIZE, 4);
    assert_nothing_mapped();
}

static void no_update_moves_a_pointer(void **state)
{
    (void)state;
    prepare();
    devmem_queue *queue = NULL;
    devmem_buffer *whole = NULL;
    devmem_buffer *tail = NULL;
    unsigned char *bytes = (unsigned char *)&model;
    assert_ok(devmem_map_struct(WHOLE, DEVMEM_TO));
    assert_ok(devmem_queue_create(0, &queue));
    assert_ok(devmem_buffer_borrow(&model, 1, sizeof model, 0, 0, &whole));
    assert_ok(devmem_buffer_borrow(bytes + 12, sizeof model - 12, 1, 0, 0, &tail));
    for (long round = 0; round < 12; round++) {
        const devmem_direction way = round % 2 ? DEVMEM_FROM : DEVMEM_TO;
        const size_t skipped = round / 2 == 1 ? 16 : round / 2 == 2 ? 11 : 0;
        model.last = way == DEVMEM_TO ? 100 + round : 0;
        assert_ok(round < 6    ? devmem_sync(bytes + skipped, sizeof model - skipped, 0, way)
                  : round < 8  ? devmem_sync_struct(WHOLE, way)
                  : round < 10 ? devmem_queue_update(queue, whole, way)
                               : devmem_update(tail, 0, way));
        assert_ok(devmem_queue_wait(queue));
        assert_int_equal(model.last, 100 + round / 2 * 2);
        assert_pointers_apart();
    }
#pragma omp target update to(model) device(0)
    assert_pointers_apart();
    assert_ok(devmem_queue_destroy(queue));
    assert_ok(devmem_buffer_destroy(whole));
    assert_ok(devmem_buffer_destroy(tail));
    assert_ok(devmem_unmap_struct(WHOLE, DEVMEM_DELETE));
    assert_nothing_mapped();
}

static void a_failed_map_leaves_nothing(void **state)
{
    (void)state;
    prepare();
    assert_ok(devmem_map(rows[2] + 8, 8, 0, DEVMEM_TO));
    assert_refused(devmem_map_struct(WHOLE, DEVMEM_TO), OVERLAP, "member 6, pointer 2");
    assert_nothing_mapped();
    assert_ok(devmem_unmap(rows[2] + 8, 8, 0, DEVMEM_RELEASE));
    members[5].bytes = 0; /* so the table is missing when the others have been attached */
    assert_refused(devmem_map_struct(WHOLE, DEVMEM_TO), NOT_MAPPED, "member 6");
    assert_nothing_mapped();
}

static void a_failed_sync_or_unmap_changes_nothing(void **state)
{
    (void)state;
    prepare();
    assert_ok(devmem_map_struct(WHOLE, DEVMEM_TO));
    poke_pattern(output, 0, 0, SIZE, 5);
    members[6].bytes++;
    assert_refused(devmem_sync_struct(WHOLE, DEVMEM_FROM), RANGE, "member 6, pointer 0");
    assert_refused(devmem_unmap_struct(WHOLE, DEVMEM_FROM), RANGE, "member 6, pointer 0");
    members[6].bytes--;
    model.absent = input;
    assert_refused(devmem_sync_struct(WHOLE, DEVMEM_TO), NOT_MAPPED, "not attached");
    model.absent = NULL;
    assert_pattern(output, 0, SIZE, 2);
    assert_pointers_apart();
    assert_ok(devmem_unmap_struct(WHOLE, DEVMEM_RELEASE));
    assert_nothing_mapped();
}

static void a_plain_list_and_jagged_rows_need_no_struct(void **state)
{
    (void)state;
    prepare();
    const size_t lengths[ROWS] = {2, 0, 3};
    const devmem_member list[] = {{table, 8, 0, ROWS, sizeof *table, lengths, NULL}};
    assert_ok(devmem_map_struct(NULL, 0, list, 1, 0, DEVMEM_TO));
    assert_device_pattern(rows[2], 0, 0, 24, 12);
    assert_false(omp_target_is_present(rows[0] + 16, 0));
    assert_false(omp_target_is_present(rows[1], 0));
    assert_ok(devmem_unmap_struct(NULL, 0, list, 1, 0, DEVMEM_FROM));
    assert_nothing_mapped();
}

/* There are more of them than a short list has room for. */
static void rows_that_are_inputs_do_not_come_back(void **state)
{
    (void)state;
    enum {
        MANY = 64,
        WIDTH = SIZE / MANY
    };
    prepare();
    unsigned char *many[MANY];
    for (size_t row = 0; row < MANY; row++) {
        many[row] = input + row * WIDTH;
    }
    const devmem_member list[] = {DEVMEM_ROWS_AS(many, MANY, WIDTH, DEVMEM_TO)};
    assert_ok(devmem_map_struct(many, sizeof many, list, 1, 0, DEVMEM_TO));
    for (size_t row = 0; row < MANY; row++) { /* which asks about the table between changes to it */
        assert_ok(devmem_detach(&many[row], 0));
        assert_refused(devmem_detach(&many[row], 0), NOT_MAPPED, "not attached");
        assert_ok(devmem_attach(&many[row], 0));
        assert_ptr_equal(pointer_on_device(&many[row]), runtime_address(many[row], 0));
    }
    fill_pattern(input, SIZE, 4);
    assert_ok(devmem_unmap_struct(many, sizeof many, list, 1, 0, DEVMEM_FROM));
    assert_pattern(input, 0, SIZE, 4);
    assert_ptr_equal(many[1], input + WIDTH);
}

static void attachments_are_counted_and_checked(void **state)
{
    (void)state;
    prepare();
    assert_refused(devmem_attach(&child.data, 0), NOT_MAPPED, "not itself mapped");
    assert_ok(devmem_map(&child, sizeof child, 0, DEVMEM_TO));
    assert_refused(devmem_attach(&child.data, 0), NOT_MAPPED, "points to");
    assert_refused(devmem_detach(&child.data, 0), NOT_MAPPED, "not attached");
    assert_ok(devmem_map(nested, SIZE, 0, DEVMEM_TO));
    assert_ok(devmem_attach(&child.data, 0));
    assert_ok(devmem_attach(&child.data, 0));
    assert_ok(devmem_detach(&child.data, 0));
    assert_ptr_equal(pointer_on_device(&child.data), runtime_address(nested, 0));
    child.data++;
    assert_refused(devmem_attach(&child.data, 0), BUSY, "detach it first");
    child.data--;
    assert_ok(devmem_detach(&child.data, 0));
    assert_ptr_equal(pointer_on_device(&child.data), nested);
    assert_refused(devmem_detach(&child.data, 0), NOT_MAPPED, "not attached");
    assert_ok(devmem_unmap(nested, SIZE, 0, DEVMEM_RELEASE));
    assert_ok(devmem_unmap(&child, sizeof child, 0, DEVMEM_FROM));
    assert_nothing_mapped();
}

static void bad_lists_are_named(void **state)
{
    (void)state;
    assert_refused(devmem_attach(NULL, 0), ARGUMENT, "NULL");
    assert_refused(devmem_detach((char *)&model + 1, 0), ARGUMENT, "aligned");
    assert_refused(devmem_map_struct(&model, 8, NULL, 1, 0, DEVMEM_TO), ARGUMENT, "members");
    const size_t vast[] = {SIZE_MAX};
    const devmem_member bad[] = {
        {.bytes = 8},
        {.pointer = table, .count = 2},
        {.pointer = table, .count = 2, .stride = 4},
        {.pointer = table, .count = SIZE_MAX, .stride = 8},
        {.pointer = (char *)table + 1, .count = 1, .stride = 8},
        {.count = 1, .stride = 8},
        {.pointer = table, .data = input},
        {.count = 1, .stride = 8, .data = input},
        {.pointer = table, .bytes = SIZE_MAX},
        {.pointer = table, .bytes = 8, .count = 1, .stride = 8, .lengths = vast}};
    table[0] = rows[0];
    for (size_t index = 0; index < COUNT_OF(bad); index++) {
        const devmem_member list[] = {DEVMEM_ARRAY(input, SIZE, 0), bad[index],
                                      DEVMEM_ARRAY(output, SIZE, 0)};
        assert_refused(devmem_map_struct(NULL, 0, list, 3, 0, DEVMEM_TO), ARGUMENT, "member 1");
    }
    for (int direction = -1; direction <= DEVMEM_DELETE; direction += DEVMEM_DELETE + 1) {
        const devmem_member list[] = {{.pointer = table, .direction = direction}};
        assert_refused(devmem_map_struct(NULL, 0, list, 1, 0, DEVMEM_TO), DIRECTION, "member 0");
    }
    assert_refused(devmem_map_struct(NULL, 8, NULL, 0, 0, DEVMEM_TO), ARGUMENT, "NULL");
    assert_refused(devmem_sync_struct(NULL, 0, NULL, 0, 0, DEVMEM_ALLOC), DIRECTION, "alloc");
    const devmem_member no_rows[] = {DEVMEM_ROWS(table, 0, SIZE)};
    assert_ok(devmem_map_struct(NULL, 0, no_rows, 1, 0, DEVMEM_TO));
    assert_false(has_own_memory() && omp_target_is_present(input, 0));
}

int run_map_struct_tests(void)
{
    const struct CMUnitTest map_structs[] = {
        DEVICE_TEST(a_struct_makes_a_round_trip),
        DEVICE_TEST(a_struct_is_counted),
        DEVICE_TEST(no_update_moves_a_pointer),
        DEVICE_TEST(a_failed_map_leaves_nothing),
        DEVICE_TEST(a_failed_sync_or_unmap_changes_nothing),
        DEVICE_TEST(a_plain_list_and_jagged_rows_need_no_struct),
        DEVICE_TEST(rows_that_are_inputs_do_not_come_back),
        DEVICE_TEST(attachments_are_counted_and_checked),
        DEVICE_TEST(bad_lists_are_named),
    };
    return cmocka_run_group_tests(map_structs, NULL, NULL);
}
