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
        {"1e9", 1000000000},
        {"1.5e9", 1500000000},
        {" 1.500000E+09 bytes", 1500000000},
        {"2.e3", 2000},
        {".5e1k", 5 * KIB},
        {"1.0005e3 K", 1000 * KIB + 512},
        {"1.8446744073709551615e19", SIZE_MAX},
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
    static const char *const cases[] = {"",
                                        " ",
                                        "M",
                                        ".",
                                        ".G",
                                        "-1",
                                        "1,5G",
                                        "1.5",
                                        "1.000",
                                        "1 000",
                                        "1e20",
                                        "0x10",
                                        "1e",
                                        "e9",
                                        "1e+",
                                        "1 e9",
                                        "1e 9",
                                        "1e-3",
                                        "1e1.5",
                                        "1.25e1",
                                        "1,5e9",
                                        "1.0000000001e1",
                                        "1e99999999999999999999",
                                        "0e100",
                                        "1.8446744073709551616e19",
                                        "1G/s",
                                        "off",
                                        "1E",
                                        "1EB",
                                        "1 GiBs",
                                        "1G 2M",
                                        "50%",
                                        "16777216T",
                                        "1..5G",
                                        "18446744073709551616"};
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        size_t bytes = 7;
        if (dm_parse_size(cases[index], &bytes) || bytes != 7) {
            fail_msg("\"%s\" was read as %zu", cases[index], bytes);
        }
    }
}

static size_t amount_of(const char *text, size_t total)
{
    struct dm_amount amount;
    assert_true(dm_parse_amount(text, &amount));
    return dm_amount_bytes(amount, total);
}

static void percentages_are_read(void **state)
{
    (void)state;
    assert_int_equal(amount_of("50%", 80 * GIB), 40 * GIB);
    assert_int_equal(amount_of(" 12.5 %\r", 80 * GIB), 10 * GIB);
    assert_int_equal(amount_of(".1%", 1999), 1);
    assert_int_equal(amount_of("0%", GIB), 0);
    assert_int_equal(amount_of("100%", SIZE_MAX), SIZE_MAX);
    assert_int_equal(amount_of("50", GIB), 50);
    static const char *const others[] = {"%",    "100.01%", "-5%",  "12,5%",
                                         "50%%", "50%G",    "50G%", "18446744073710%"};
    for (size_t index = 0; index < COUNT_OF(others); index++) {
        struct dm_amount amount = {7, false};
        assert_false(dm_parse_amount(others[index], &amount));
        assert_int_equal(amount.value, 7);
    }
}

static void bandwidths_are_read(void **state)
{
    (void)state;
    static const char *const same[] = {"12G",   "12Gb",          "12GB/s",         "12gb/s",
                                       "12G/s", "12 GiB / Sec ", "12884901888 B/s"};
    for (size_t index = 0; index < COUNT_OF(same); index++) {
        size_t bytes = 0;
        assert_true(dm_parse_bandwidth(same[index], &bytes));
        assert_int_equal(bytes, 12 * GIB);
    }
    static const char *const others[] = {"100Gb/s", "100Gib/s", "100Gbit/s", "100Gbps", "50%",
                                         "1G/",     "1G/ms",    "/s",        "1G/s/s"};
    for (size_t index = 0; index < COUNT_OF(others); index++) {
        size_t bytes = 7;
        assert_false(dm_parse_bandwidth(others[index], &bytes));
        assert_int_equal(bytes, 7);
    }
}

static void switches_and_counts_are_read(void **state)
{
    (void)state;
    bool on = false;
    assert_true(dm_parse_switch(" TRUE ", &on) && on);
    assert_true(dm_parse_switch("No", &on) && !on);
    assert_false(dm_parse_switch("onward", &on) || dm_parse_switch("o", &on));
    assert_true(dm_parse_is_off(" OFF") && dm_parse_is_off("no"));
    assert_false(dm_parse_is_off("0") || dm_parse_is_off("on") || dm_parse_is_off(NULL));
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
        cmocka_unit_test(percentages_are_read),
        cmocka_unit_test(bandwidths_are_read),
        cmocka_unit_test(switches_and_counts_are_read),
        cmocka_unit_test(sizes_are_written_for_people),
        cmocka_unit_test(long_quotes_are_cut_between_characters),
    };
    return cmocka_run_group_tests(parse, NULL, NULL) != 0;
}
