#include "base/parse.h"
#include "base/text.h"

#include "check.h"

static void sizes_are_read(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        size_t bytes;
    } cases[] = {
        {"0", 0},
        {"4096", 4096},
        {"4096 B", 4096},
        {"12 bytes", 12},
        {"64k", 64 * KIB},
        {"512M", 512 * MIB},
        {"512 MiB", 512 * MIB},
        {"512mb", 512 * MIB},
        {"\t2Gi\r\n", 2 * GIB},
        {"1.5g", 1536 * MIB},
        {".25 G", 256 * MIB},
        {"1.50000000000000000000000 T", 1536 * GIB},
        {"18446744073709551615", SIZE_MAX},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        size_t bytes = 1;
        assert_true(dm_parse_size(cases[index].text, &bytes));
        assert_int_equal(bytes, cases[index].bytes);
    }
}

static void other_text_is_no_size(void **state)
{
    (void)state;
    static const char *const cases[] = {
        "",       " ",     "M",     ".",         ".G",    "-1",
        "1,5G",   "1.5",   "1.000", "1 000",     "1e9",   "0x10",
        "1 GiBs", "1G 2M", "50%",   "16777216T", "1..5G", "18446744073709551616"};
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        size_t bytes = 7;
        if (dm_parse_size(cases[index], &bytes) || bytes != 7) {
            fail_msg("\"%s\" was read as %zu", cases[index], bytes);
        }
    }
}

static void switches_and_counts_are_read(void **state)
{
    (void)state;
    bool on = false;
    assert_true(dm_parse_switch(" TRUE ", &on) && on);
    assert_true(dm_parse_switch("No", &on) && !on);
    assert_false(dm_parse_switch("onward", &on) || dm_parse_switch("o", &on));
    size_t count = 0;
    assert_true(dm_parse_count(" 08 ", &count) && count == 8);
    assert_false(dm_parse_count("1.7", &count) || dm_parse_count("", &count) ||
                 dm_parse_count("2 3", &count) || dm_parse_count("99999999999999999999", &count));
}

static void sizes_are_written_for_people(void **state)
{
    (void)state;
    assert_string_equal(dm_size(1).text, "1 byte");
    assert_string_equal(dm_size(1023).text, "1023 bytes");
    assert_string_equal(dm_size(1536 * KIB).text, "1.5 MiB");
    assert_string_equal(dm_size(80 * GIB).text, "80 GiB");
    assert_string_equal(dm_size(SIZE_MAX).text, "15.9 EiB");
}

static void long_quotes_are_cut_between_characters(void **state)
{
    (void)state;
    char text[202] = "x";
    for (size_t index = 1; index < 201; index += 2) {
        text[index] = '\xC3';
        text[index + 1] = '\xA9';
    }
    assert_contains(dm_quote(text).text, "\xC3\xA9...\"");
    assert_string_equal(dm_quote("a\x1B[0m\n").text, "\"a?[0m?\"");
    assert_string_equal(dm_quote("\xC2\x9B \xFF \xC2\xA0 \xE2\x82").text, "\"?? ? \xC2\xA0 ??\"");
}

int main(void)
{
    const struct CMUnitTest parse[] = {
        cmocka_unit_test(sizes_are_read),
        cmocka_unit_test(other_text_is_no_size),
        cmocka_unit_test(switches_and_counts_are_read),
        cmocka_unit_test(sizes_are_written_for_people),
        cmocka_unit_test(long_quotes_are_cut_between_characters),
    };
    return cmocka_run_group_tests(parse, NULL, NULL) != 0;
}
