#include "plugin/checker/suppressions.h"

#include "check.h"

#include <stdio.h>
#include <string.h>

static size_t find(const char *pattern, const char *function, const char *file, unsigned line)
{
    char rule[2 * DM_SUPPRESSION_PATTERN_MAX];
    snprintf(rule, sizeof rule, "race\t%s\n", pattern);
    return dm_suppression_find(rule, "race", &(struct dm_source_line){function, file, line}, 1);
}

static void a_file_matches_by_any_whole_tail(void **state)
{
    (void)state;
    static const char path[] = "/home/my work/src/solve.c";
    static const char *const matching[] = {
        path,         "solve.c",        "src/solve.c", "my work/src/solve.c",
        "solve.c:42", "src/solve.c:4?", "src/*",       "*.c"};
    static const char *const others[] = {"olve.c",      "rc/solve.c", "/src/solve.c", "solve.c:4",
                                         "solve.c:420", "solve",      "src",          ""};
    for (size_t index = 0; index < sizeof matching / sizeof *matching; index++) {
        assert_int_equal(find(matching[index], "step", path, 42), 1);
    }
    for (size_t index = 0; index < sizeof others / sizeof *others; index++) {
        assert_int_equal(find(others[index], "step", path, 42), 0);
    }
    assert_int_equal(find("solve.c:0", "step", path, 0), 0);
}

static void a_function_matches_by_its_name_in_the_source(void **state)
{
    (void)state;
    assert_int_equal(find("main", "main._omp_fn.0", NULL, 0), 1);
    assert_int_equal(find("main._omp_fn.0", "main._omp_fn.0", NULL, 0), 1);
    assert_int_equal(find("main._omp_fn.1", "main._omp_fn.0", NULL, 0), 0);
    assert_int_equal(find("main", "main_loop._omp_fn.0", NULL, 0), 0);
    assert_int_equal(find("grid::step", "grid::step(int) [clone ._omp_fn.0]", "a.cpp", 1), 1);
    assert_int_equal(find("grid::step(int)", "grid::step(int) [clone ._omp_fn.0]", "a.cpp", 1), 1);
    assert_int_equal(find("grid::step(long)", "grid::step(int)", "a.cpp", 1), 0);
    assert_int_equal(find("step", "__grid_MOD_step._omp_fn.0", "a.F90", 1), 1);
    assert_int_equal(find("step", "step_._omp_fn.0", "a.f90", 1), 1);
    assert_int_equal(find("step", "step_", "a.c", 1), 0);
}

static void the_first_rule_that_matches_any_place_is_given(void **state)
{
    (void)state;
    static const struct dm_source_line places[] = {{"step", "/a.c", 1}, {"setup", "/b.c", 2}};
    static const char rules[] = "race\tc.c\nno tab\n\nleft-*\tb.c:2\n*\tsetup\nrace\tstep";
    assert_int_equal(dm_suppression_find(rules, "left-mapped", places, 2), 4);
    assert_int_equal(dm_suppression_find(rules, "race", places, 2), 5);
    assert_int_equal(dm_suppression_find(rules, "race", places, 1), 6);
    assert_int_equal(dm_suppression_find(rules, "bad-copy", places, 1), 0);
    assert_int_equal(dm_suppression_find(NULL, "race", places, 2), 0);
}

static void only_a_star_matches_what_has_no_place(void **state)
{
    (void)state;
    assert_int_equal(dm_suppression_find("race\tmain\nrace\t*\n", "race", NULL, 0), 2);
    assert_int_equal(dm_suppression_find("race\t*\n", "bad-copy", NULL, 0), 0);
    assert_int_equal(find("*", NULL, NULL, 0), 1);
    assert_int_equal(find("", "", "", 0), 0);
}

static void a_pattern_over_the_limit_is_not_cut_short(void **state)
{
    (void)state;
    char pattern[DM_SUPPRESSION_PATTERN_MAX + 2] = {0};
    memset(pattern, '*', DM_SUPPRESSION_PATTERN_MAX);
    assert_int_equal(find(pattern, "main", NULL, 0), 1);
    pattern[DM_SUPPRESSION_PATTERN_MAX] = 'x';
    assert_int_equal(find(pattern, "main", NULL, 0), 0);
}

int main(void)
{
    const struct CMUnitTest suppressions[] = {
        cmocka_unit_test(a_file_matches_by_any_whole_tail),
        cmocka_unit_test(a_function_matches_by_its_name_in_the_source),
        cmocka_unit_test(the_first_rule_that_matches_any_place_is_given),
        cmocka_unit_test(only_a_star_matches_what_has_no_place),
        cmocka_unit_test(a_pattern_over_the_limit_is_not_cut_short),
    };
    return cmocka_run_group_tests(suppressions, NULL, NULL) != 0;
}
