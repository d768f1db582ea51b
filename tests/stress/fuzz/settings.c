/* The settings' parsers, against a grammar and wide arithmetic that share no code with them. */
#include "fuzz.h"

#include "base/parse.h"
#include "base/text.h"

#include <regex.h>

#define SPACE "[ \t\r\n]*"
#define WHOLLY(pattern) "^" SPACE pattern SPACE "$"
#define DECIMAL "([0-9]+\\.?[0-9]*|\\.[0-9]+)"
#define EXPONENT "e\\+?0*[0-9][0-9]?"
#define NUMBER DECIMAL "(" EXPONENT ")?"

__extension__ typedef unsigned __int128 wide;

enum form {
    BLANK,
    ON,
    OFF,
    COUNT,
    BYTES,
    SCALED,
    PERCENTAGE,
    PER_SECOND,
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
        [BYTES] = WHOLLY("([0-9]+|" DECIMAL EXPONENT ")" SPACE "(b|bytes)?"),
        [SCALED] = WHOLLY(NUMBER SPACE "[kmgt]" SPACE "(b|ib|i)?"),
        [PERCENTAGE] = WHOLLY(NUMBER SPACE "%"),
        [PER_SECOND] = WHOLLY("/" SPACE "(s|sec)"),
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

struct reading {
    wide millionths; /* a fraction counts only that far; it sticks once it is too large */
    bool is_whole;
};

/* The number that a well-formed text starts with. */
static struct reading read_number(const char *text)
{
    text += strspn(text, " \t\r\n");
    const char *end = text + strspn(text, "0123456789.");
    const unsigned long exponent =
        *end == 'e' || *end == 'E' ? strtoul(end + 1, NULL, 10) % 100 : 0;
    const wide most = (wide)SIZE_MAX * 2000000;
    wide value = 0;
    for (; text < end && *text != '.'; text++) {
        value = value > most ? value : value * 10 + (unsigned)(*text - '0');
    }
    text += text < end;
    const char *fraction = exponent < (size_t)(end - text) ? text + exponent : end;
    const bool is_whole = fraction + strspn(fraction, "0") == end;
    for (unsigned long place = 0; place < exponent + 6; place++) {
        value = value > most ? value : value * 10 + (text < end ? (unsigned)(*text++ - '0') : 0);
    }
    return (struct reading){value, is_whole};
}

static void check_number(bool (*parse)(const char *, size_t *), const char *text,
                         bool is_well_formed, int shift)
{
    const wide number = read_number(text).millionths;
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
    const bool is_bytes = has_form(text, BYTES) && read_number(text).is_whole;
    check_number(dm_parse_size, text, is_scaled || is_bytes, 10 * (int)power);
}

/* The next two rely on dm_parse_size(), which check_size() tests. */
static void check_amount(const char *text)
{
    const wide share = read_number(text).millionths;
    const bool is_percentage = has_form(text, PERCENTAGE) && share <= 100000000;
    size_t bytes = UNTOUCHED;
    struct dm_amount amount = {UNTOUCHED, false};
    REQUIRE(dm_parse_amount(text, &amount) == (is_percentage || dm_parse_size(text, &bytes)));
    REQUIRE(dm_amount_bytes(amount, SIZE_MAX) ==
            (is_percentage ? share * SIZE_MAX / 100000000 : bytes));
}

static void check_bandwidth(const char *text)
{
    const size_t length = strcspn(text, "/");
    char *size = strndup(text, length);
    REQUIRE(size);
    const bool counts_bits = strpbrk(size, "KMGT") && strchr(size, 'b') && !strpbrk(size, "yY");
    size_t wanted = UNTOUCHED;
    const bool is_valid =
        (!text[length] || (has_form(text + length, PER_SECOND) && !counts_bits)) &&
        dm_parse_size(size, &wanted);
    size_t value = UNTOUCHED;
    REQUIRE(dm_parse_bandwidth(text, &value) == is_valid && value == wanted);
    free(size);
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
    check_amount(text);
    check_bandwidth(text);
    /* A setting that is refused is quoted in a warning. */
    const struct dm_phrase quoted = dm_quote(text);
    REQUIRE(is_plain_text(quoted.text, strlen(quoted.text)) && !strchr(quoted.text, '\n'));
    free(text);
    return 0;
}
