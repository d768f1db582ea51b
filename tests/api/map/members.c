/* Lists whose members share data, are empty or change, and regions that are made of lists. */
#include "../suite.h"

#include <devmem/access.h>
#include <devmem/region.h>

#include <omp.h>
#include <stdlib.h>

enum {
    SIZE = 512
};

static _Alignas(8) unsigned char one[SIZE], two[SIZE];

static struct pair {
    unsigned char *first, *second;
    unsigned char inline_bytes[SIZE];
} pair;

#define PAIR(members) &pair, sizeof pair, members, COUNT_OF(members), 0

static void prepare(unsigned char *first, unsigned char *second)
{
    need_own_memory();
    pair.first = first;
    pair.second = second;
    fill_pattern(one, SIZE, 1);
    fill_pattern(two, SIZE, 2);
    fill_pattern(pair.inline_bytes, SIZE, 3);
}

static void assert_nothing_mapped(void)
{
    assert_false(omp_target_is_present(&pair, 0) || omp_target_is_present(one, 0) ||
                 omp_target_is_present(two, 0));
}

static void one_array_is_both_an_input_and_a_result(void **state)
{
    (void)state;
    for (size_t round = 0; round < 4; round++) {
        const int first = round % 2 ? DEVMEM_TO : DEVMEM_FROM;
        const int second = round % 2 ? DEVMEM_FROM : DEVMEM_TO;
        const size_t inset = round / 2 * 8; /* so that the smaller one is listed first */
        prepare(one + inset, one);
        const devmem_member members[] = {DEVMEM_MEMBER_AS(pair.first, SIZE - inset, first),
                                         DEVMEM_MEMBER_AS(pair.second, SIZE, second)};
        assert_ok(devmem_map_struct(PAIR(members), DEVMEM_TO));
        assert_device_pattern(one, 0, inset, SIZE, 1);
        poke_pattern(one, 0, 0, SIZE, 4);
        assert_ok(devmem_unmap_struct(PAIR(members), DEVMEM_FROM));
        assert_pattern(one, 0, inset, first == DEVMEM_FROM ? 1 : 4);
        assert_pattern(one, inset, SIZE, 4);
        assert_nothing_mapped();
    }
}

static void all_the_members_of_one_mapping_come_back(void **state)
{
    (void)state;
    prepare(one + 8, one + 256);
    const devmem_member members[] = {DEVMEM_MEMBER(pair.first, 100),
                                     DEVMEM_MEMBER(pair.second, 100)};
    assert_ok(devmem_map(one, SIZE, 0, DEVMEM_ALLOC));
    assert_ok(devmem_map_struct(PAIR(members), DEVMEM_TO));
    assert_ok(devmem_map_struct(PAIR(members), DEVMEM_TO));
    assert_ok(devmem_unmap(one, SIZE, 0, DEVMEM_RELEASE));
    poke_pattern(one, 0, 0, SIZE, 4);
    assert_ok(devmem_unmap_struct(PAIR(members), DEVMEM_FROM));
    assert_pattern(one, 0, SIZE, 1);
    assert_ok(devmem_unmap_struct(PAIR(members), DEVMEM_FROM));
    assert_pattern(one, 8, 108, 4);
    assert_pattern(one, 108, 256, 1);
    assert_pattern(one, 256, 356, 4);
    assert_nothing_mapped();
}

static void a_member_may_point_into_its_struct(void **state)
{
    (void)state;
    prepare(pair.inline_bytes + 8, NULL);
    const devmem_member members[] = {DEVMEM_MEMBER(pair.first, 16)};
    assert_ok(devmem_map_struct(PAIR(members), DEVMEM_TO));
    assert_ptr_equal(pointer_on_device(&pair.first), runtime_address(pair.first, 0));
    poke_pattern(pair.inline_bytes, 0, 0, SIZE, 4);
    assert_ok(devmem_unmap_struct(PAIR(members), DEVMEM_FROM));
    assert_pattern(pair.inline_bytes, 0, SIZE, 4);
    assert_ptr_equal(pair.first, pair.inline_bytes + 8);
}

static void a_pointer_may_be_listed_twice(void **state)
{
    (void)state;
    prepare(one, NULL);
    const devmem_member once[] = {DEVMEM_MEMBER(pair.first, SIZE)};
    const devmem_member twice[] = {once[0], once[0]};
    for (int round = 0; round < 2; round++) {
        assert_ok(round ? devmem_map_struct(PAIR(twice), DEVMEM_TO)
                        : devmem_map_struct(PAIR(once), DEVMEM_TO));
        poke_pattern(one, 0, 0, SIZE, 4);
        assert_ok(devmem_unmap_struct(PAIR(twice), DEVMEM_FROM));
        assert_pattern(one, 0, SIZE, 4);
        assert_nothing_mapped();
        fill_pattern(one, SIZE, 1);
    }
}

static void a_listed_pointer_with_no_data_is_never_copied(void **state)
{
    (void)state;
    prepare(NULL, two);
    const devmem_member members[] = {DEVMEM_MEMBER(pair.first, SIZE),
                                     DEVMEM_MEMBER(pair.second, 0)};
    assert_ok(devmem_map_struct(PAIR(members), DEVMEM_TO));
    void *scratch = runtime_address(pair.inline_bytes, 0);
    poke_device(&pair.first, 0, &scratch, sizeof scratch);
    poke_device(&pair.second, 0, &scratch, sizeof scratch);
    assert_ok(devmem_sync_struct(PAIR(members), DEVMEM_FROM));
    assert_ok(devmem_sync_struct(PAIR(members), DEVMEM_TO));
    assert_true(pointer_on_device(&pair.first) == scratch &&
                pointer_on_device(&pair.second) == scratch);
    assert_ok(devmem_unmap_struct(PAIR(members), DEVMEM_FROM));
    assert_true(pair.first == NULL && pair.second == two);
}

static void changed_pointers_are_refused_and_kept_apart(void **state)
{
    (void)state;
    prepare(one, two);
    const devmem_member members[] = {DEVMEM_MEMBER(pair.first, SIZE),
                                     DEVMEM_MEMBER(pair.second, SIZE)};
    assert_ok(devmem_map_struct(PAIR(members), DEVMEM_TO));
    pair.first = NULL;
    assert_refused(devmem_unmap_struct(PAIR(members), DEVMEM_FROM), BUSY, "member 0");
    pair.first = two;
    pair.second = one;
    assert_refused(devmem_sync_struct(PAIR(members), DEVMEM_TO), BUSY, "has changed");
    assert_ok(devmem_sync(&pair.second, sizeof pair - 8, 0, DEVMEM_FROM));
    assert_ok(devmem_sync(&pair, sizeof pair, 0, DEVMEM_TO));
    assert_true(pair.first == two && pair.second == one);
    assert_ptr_equal(pointer_on_device(&pair.first), runtime_address(one, 0));
    poke_pattern(one, 0, 0, SIZE, 4);
    assert_ok(devmem_unmap_struct(PAIR(members), DEVMEM_FROM));
    assert_true(pair.first == two && pair.second == one);
    assert_pattern(one, 0, SIZE, 4);
    assert_nothing_mapped();
}

/* libgomp 12 would download all of such a mapping, and a whole word at its end. */
static void an_unmap_downloads_only_its_range_after_an_attach(void **state)
{
    (void)state;
    static const size_t ranges[][2] = {{0, 116}, {116, 100}, {0, 16 + 301}};
    for (size_t index = 0; index < COUNT_OF(ranges); index++) {
        const size_t first = ranges[index][0];
        const size_t end = first + ranges[index][1];
        prepare(one, NULL);
        assert_ok(devmem_map(&pair, 16 + 301, 0, DEVMEM_TO));
        assert_ok(devmem_map(one, SIZE, 0, DEVMEM_TO));
        assert_ok(devmem_attach(&pair.first, 0));
        poke_pattern(pair.inline_bytes, 0, 0, 301, 4);
        assert_ok(devmem_unmap((unsigned char *)&pair + first, end - first, 0, DEVMEM_FROM));
        assert_ok(devmem_unmap(one, SIZE, 0, DEVMEM_RELEASE));
        const size_t before = first > 16 ? first - 16 : 0;
        assert_ptr_equal(pair.first, one);
        assert_pattern(pair.inline_bytes, 0, before, 3);
        assert_pattern(pair.inline_bytes, before, end - 16, 4);
        assert_pattern(pair.inline_bytes, end - 16, SIZE, 3);
    }
}

static void a_pointer_in_an_unaligned_mapping_is_refused(void **state)
{
    (void)state;
    prepare(NULL, two);
#ifdef __clang__
    skip(); /* its runtime does not count words */
#endif
    unsigned char *start = (unsigned char *)&pair + 4;
    assert_ok(devmem_map(start, 64, 0, DEVMEM_TO));
    assert_ok(devmem_map(two, SIZE, 0, DEVMEM_TO));
    assert_refused(devmem_attach(&pair.second, 0), UNSUPPORTED, "whole struct");
    assert_ok(devmem_unmap(start, 64, 0, DEVMEM_RELEASE));
    devmem_buffer *window = NULL;
    assert_ok(devmem_buffer_wrap(start, 64, 1, 0, &window));
    assert_ok(devmem_enter(window, 0, DEVMEM_TO));
    assert_refused(devmem_attach(&pair.second, 0), UNSUPPORTED, "whole struct");
    assert_ok(devmem_buffer_destroy(window));
    assert_ok(devmem_unmap(two, SIZE, 0, DEVMEM_RELEASE));
}

static void one_reference_may_serve_several_entries(void **state)
{
    (void)state;
    need_own_memory();
    static struct {
        unsigned char front[SIZE], back[SIZE];
    } both;
    const devmem_member halves[] = {DEVMEM_ARRAY(both.front, SIZE, 0),
                                    DEVMEM_ARRAY(both.back, SIZE, 0)};
    /* libgomp 12 leaks its record of several members, which a leak checker would report. */
#ifdef __SANITIZE_ADDRESS__
    const unsigned rounds = 1;
#else
    const unsigned rounds = getenv("DEVMEM_TEST_VALGRIND") ? 1 : 3;
#endif
    for (unsigned round = 0; round < rounds; round++) {
        if (round == 0) {
#pragma omp target enter data map(alloc : both) device(0)
        } else if (round == 1) {
#pragma omp target enter data map(to : both.front, both.back) device(0)
        } else {
#pragma omp target data map(to : both.front, both.back) device(0)
            assert_ok(devmem_map_struct(NULL, 0, halves, 2, 0, DEVMEM_TO));
        }
        poke_pattern(both.front, 0, 0, SIZE, 1 + round);
        poke_pattern(both.back, 0, 0, SIZE, 4 + round);
        assert_ok(devmem_unmap_struct(NULL, 0, halves, 2, 0, DEVMEM_FROM));
        assert_pattern(both.front, 0, SIZE, 1 + round);
        assert_pattern(both.back, 0, SIZE, 4 + round);
        assert_false(omp_target_is_present(both.front, 0) || omp_target_is_present(both.back, 0));
    }
}

static void a_null_member_is_null_on_the_device(void **state)
{
    (void)state;
    prepare(one, NULL);
    const devmem_member members[] = {DEVMEM_MEMBER(pair.first, SIZE),
                                     DEVMEM_MEMBER(pair.second, SIZE)};
    assert_ok(devmem_map_struct(PAIR(members), DEVMEM_TO));
    poke_device(&pair.second, 0, &pair.first, sizeof pair.first); /* for the next mapping to find */
    assert_ok(devmem_unmap_struct(PAIR(members), DEVMEM_RELEASE));
    assert_ok(devmem_map_struct(PAIR(members), DEVMEM_ALLOC));
    assert_null(pointer_on_device(&pair.second));
    assert_ok(devmem_unmap_struct(PAIR(members), DEVMEM_RELEASE));
}

static void a_plain_list_leaves_its_pointers_detached(void **state)
{
    (void)state;
    prepare(one, NULL);
    const devmem_member list[] = {DEVMEM_MEMBER(pair.first, SIZE)};
    assert_ok(devmem_map_struct(NULL, 0, list, 1, 0, DEVMEM_TO));
    assert_ok(devmem_map(&pair, sizeof pair, 0, DEVMEM_TO));
    assert_ok(devmem_unmap_struct(NULL, 0, list, 1, 0, DEVMEM_FROM));
    assert_ok(devmem_map_struct(NULL, 0, list, 1, 0, DEVMEM_TO));
    assert_ok(devmem_map_struct(NULL, 0, list, 1, 0, DEVMEM_TO));
    assert_ok(devmem_unmap_struct(NULL, 0, list, 1, 0, DEVMEM_DELETE));
    assert_ptr_equal(pointer_on_device(&pair.first), one);
    assert_ok(devmem_unmap(&pair, sizeof pair, 0, DEVMEM_RELEASE));
    assert_nothing_mapped();
}

static void a_tracked_buffer_is_refused(void **state)
{
    (void)state;
    devmem_buffer *tracked = NULL;
    prepare(one, NULL);
    const devmem_member members[] = {DEVMEM_MEMBER(pair.first, SIZE)};
    assert_ok(devmem_buffer_wrap(one, SIZE, 1, DEVMEM_TRACKED, &tracked));
    assert_ok(devmem_fill(tracked, 0, 0, SIZE, "x", 1));
    assert_refused(devmem_map_struct(PAIR(members), DEVMEM_TO), UNSUPPORTED, "tracked");
    assert_refused(devmem_sync(one, SIZE, 0, DEVMEM_TO), UNSUPPORTED, "tracked");
    assert_ok(devmem_map(&pair, sizeof pair, 0, DEVMEM_TO));
    assert_refused(devmem_attach(&pair.first, 0), UNSUPPORTED, "tracked");
    assert_ok(devmem_unmap(&pair, sizeof pair, 0, DEVMEM_RELEASE));
    assert_ok(devmem_buffer_destroy(tracked));
    assert_nothing_mapped();
}

static bool return_from_a_region(void)
{
    unsigned char *moving = two;
    DEVMEM_REGION(0, DEVMEM_MEMBER(pair.first, SIZE), DEVMEM_ARRAY(&pair, 1, DEVMEM_TO)) {
        DEVMEM_REGION(0, DEVMEM_ARRAY(moving, SIZE, DEVMEM_FROM)) {
            moving = one;
            poke_pattern(moving, 0, 0, SIZE, 4);
            poke_pattern(two, 0, 0, SIZE, 5);
            poke_pattern(pair.inline_bytes, 0, 0, SIZE, 6);
            return pointer_on_device(&pair.first) == runtime_address(one, 0);
        }
    }
    return false;
}

static void a_region_unmaps_however_it_is_left(void **state)
{
    (void)state;
    prepare(one, NULL);
    assert_true(return_from_a_region());
    assert_pattern(one, 0, SIZE, 4);
    assert_pattern(two, 0, SIZE, 5);
    assert_pattern(pair.inline_bytes, 0, SIZE, 3);
    assert_nothing_mapped();
}

int run_map_member_tests(void)
{
    const struct CMUnitTest map_members[] = {
        DEVICE_TEST(one_array_is_both_an_input_and_a_result),
        DEVICE_TEST(all_the_members_of_one_mapping_come_back),
        DEVICE_TEST(a_member_may_point_into_its_struct),
        DEVICE_TEST(a_pointer_may_be_listed_twice),
        DEVICE_TEST(a_listed_pointer_with_no_data_is_never_copied),
        DEVICE_TEST(changed_pointers_are_refused_and_kept_apart),
        DEVICE_TEST(an_unmap_downloads_only_its_range_after_an_attach),
        DEVICE_TEST(a_pointer_in_an_unaligned_mapping_is_refused),
        DEVICE_TEST(one_reference_may_serve_several_entries),
        DEVICE_TEST(a_null_member_is_null_on_the_device),
        DEVICE_TEST(a_plain_list_leaves_its_pointers_detached),
        DEVICE_TEST(a_tracked_buffer_is_refused),
        DEVICE_TEST(a_region_unmaps_however_it_is_left),
    };
    return cmocka_run_group_tests(map_members, NULL, NULL);
}
