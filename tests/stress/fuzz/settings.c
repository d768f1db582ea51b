/* The settings' parsers, against a grammar and wide arithmetic that share no code with them. */
#include "fuzz.h"

#include "base/parse.h"
#include "base/text.h"

#include <regex.h>

#define SPACE "[ \t\r\n]*"
#define WHOLLY(pattern) "^" SPACE pattern SPACE "$"

__extension__ typedef unsigned __int128 wide;

enum form {
    BLANK,
    ON,
    OFF,
    COUNT,
    BYTES,
    SCALED,
    FORMS
};

enum {
    UNTOUCHED = 12345
};

static bool has_form(const char *text, enum form form)
{
    static const char *const patterns[FORMS] = {
        [BLANK] = WHOLLY(""),
        [ON] = WHOLLY("(on|true|yes|enabled|y|1)"),
        [OFF] = WHOLLY("(off|false|no|disabled|n|0)"),
        [COUNT] = WHOLLY("[0-9]+"),
        [BYTES] = WHOLLY("[0-9]+" SPACE "(b|bytes)?"),
        [SCALED] = WHOLLY("([0-9]+\\.?[0-9]*|\\.[0-9]+)" SPACE "[kmgt]" SPACE "(b|ib|i)?"),
    };
    static regex_t compiled[FORMS];
    static bool is_compiled[FORMS];
    if (!is_compiled[form]) {
        REQUIRE(regcomp(&compiled[form], patterns[form], REG_EXTENDED | REG_ICASE | REG_NOSUB) ==
                0);
        is_compiled[form] = true;
    }
    return regexec(&compiled[form], text, 0, NULL, 0) == 0;
}

/*
 * The number in millionths, which is as far as a fraction counts. It sticks once it is too large.
 */
static wide millionths(const char *text)
{
    text += strspn(text, " \t\r\n");
    wide value = 0;
    for (; *text >= '0' && *text <= '9'; text++) {
        value = value > SIZE_MAX ? value : value * 10 + (unsigned)(*text - '0');
    }
    text += *text == '.';
    for (int place = 0; place < 6; place++) {
        value = value * 10 + (*text >= '0' && *text <= '9' ? (unsigned)(*text++ - '0') : 0);
    }
    return value;
}

static void check_number(bool (*parse)(const char *, size_t *), const char *text,
                         bool is_well_formed, int shift)
{
    const wide number = millionths(text);
    const wide wanted = number / 1000000 > SIZE_MAX ? number : (number << shift) / 1000000;
    const bool is_valid = is_well_formed && wanted <= SIZE_MAX;
    size_t value = UNTOUCHED;
    REQUIRE(parse(text, &value) == is_valid);
    REQUIRE(value == (is_valid ? wanted : UNTOUCHED));
}

static void check_size(const char *text)
{
    static const char prefixes[] = "kKmMgGtT";
    const bool is_scaled = has_form(text, SCALED);
    const long power =
        is_scaled ? (strchr(prefixes, *strpbrk(text, prefixes)) - prefixes) / 2 + 1 : 0;
    check_number(dm_parse_size, text, is_scaled || has_form(text, BYTES), 10 * (int)power);
}

static void check_switch(const char *text)
{
    const bool is_on = has_form(text, ON);
    const bool is_valid = is_on || has_form(text, OFF);
    for (int before = 0; before < 2; before++) {
        bool value = before;
        REQUIRE(dm_parse_switch(text, &value) == is_valid);
        REQUIRE(value == (is_valid ? is_on : before));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    REQUIRE(text);
    REQUIRE(dm_parse_is_blank(text) == has_form(text, BLANK));
    check_switch(text);
    check_number(dm_parse_count, text, has_form(text, COUNT), 0);
    check_size(text);
    /* A setting that is refused is quoted in a warning. */
    const struct dm_phrase quoted = dm_quote(text);
    REQUIRE(is_plain_text(quoted.text, strlen(quoted.text)) && !strchr(quoted.text, '\n'));
    free(text);
    return 0;
}
