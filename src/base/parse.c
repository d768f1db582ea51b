#include "base/parse.h"

#include "base/host_memory.h"

#include <stdint.h>
#include <string.h>

enum {
    DECIMALS = 6, /* later digits of a fraction are dropped */
    MILLION = 1000 * 1000,
    ALL = 100 * MILLION, /* 100%, in millionths of a percent */
    EXPONENT_MAX = 99
};

static const char *skip_space(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

static int lower(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

bool dm_parse_is_blank(const char *text)
{
    return !text || !*skip_space(text);
}

/* Returns what follows any white space and `word`, or NULL if the text does not start so. */
static const char *skip_word(const char *text, const char *word)
{
    for (text = skip_space(text); *word; text++, word++) {
        if (lower(*text) != lower(*word)) {
            return NULL;
        }
    }
    return text;
}

bool dm_parse_is_word(const char *text, const char *word)
{
    const char *rest = skip_word(text, word);
    return rest && dm_parse_is_blank(rest);
}

bool dm_parse_switch(const char *text, bool *out)
{
    static const char *const words[][2] = {{"off", "on"}, {"false", "true"},
                                           {"no", "yes"}, {"disabled", "enabled"},
                                           {"n", "y"},    {"0", "1"}};
    for (size_t pair = 0; pair < sizeof words / sizeof *words; pair++) {
        for (int on = 0; on < 2; on++) {
            if (dm_parse_is_word(text, words[pair][on])) {
                *out = on;
                return true;
            }
        }
    }
    return false;
}

/* Returns false on overflow. */
static bool append_digit(size_t *value, int digit)
{
    return !__builtin_mul_overflow(*value, 10, value) &&
           !__builtin_add_overflow(*value, digit, value);
}

/* Reads any digits at `text`, and returns what follows them, or NULL on overflow. */
static const char *read_digits(const char *text, size_t *value)
{
    for (*value = 0; is_digit(*text); text++) {
        if (!append_digit(value, *text - '0')) {
            return NULL;
        }
    }
    return text;
}

bool dm_parse_count(const char *text, size_t *out)
{
    text = skip_space(text);
    size_t value = 0;
    const char *rest = read_digits(text, &value);
    if (!rest || rest == text || !dm_parse_is_blank(rest)) {
        return false;
    }
    *out = value;
    return true;
}

struct number {
    size_t whole, millionths;
    bool can_count_bytes;
};

/*
 * Reads 12, 1.5, .5 or 1.5e9, and returns what follows it, or NULL. The arithmetic is in integers,
 * because strtod() follows the locale and rounds large values.
 */
static const char *read_number(const char *text, struct number *out)
{
    static const char digits[] = "0123456789";
    text = skip_space(text);
    const size_t before = strspn(text, digits);
    const bool has_point = text[before] == '.';
    const size_t count = before + (has_point ? strspn(text + before + 1, digits) : 0);
    const char *rest = text + count + has_point;
    const bool has_exponent = lower(*rest) == 'e' && is_digit(rest[1 + (rest[1] == '+')]);
    size_t exponent = 0;
    if (has_exponent) {
        rest = read_digits(rest + 1 + (rest[1] == '+'), &exponent);
    }
    if (count == 0 || !rest || exponent > EXPONENT_MAX) {
        return NULL;
    }
    /* In "1.5" or "1.000" the point is a mistake: a forgotten "G", or a thousands separator. */
    *out = (struct number){.can_count_bytes = has_exponent || !has_point};
    const size_t point = before + exponent;
    for (size_t place = 0; place < count || place < point + DECIMALS; place++) {
        const int digit = place < count ? text[place + (place >= before)] - '0' : 0;
        if (place < point + DECIMALS &&
            !append_digit(place < point ? &out->whole : &out->millionths, digit)) {
            return NULL;
        }
        if (place >= point && digit != 0) {
            out->can_count_bytes = false;
        }
    }
    return rest;
}

/* Reads a unit, if there is one, and returns what follows it. */
static const char *read_unit(const char *text, size_t *unit)
{
    static const char prefixes[] = "kmgt";
    text = skip_space(text);
    const char *prefix = *text ? strchr(prefixes, lower(*text)) : NULL;
    *unit = prefix ? (size_t)1024 << (10 * (prefix - prefixes)) : 1;
    if (prefix) {
        text = skip_space(text + 1);
        text += lower(*text) == 'i';
    } else if (skip_word(text, "bytes")) {
        return skip_word(text, "bytes");
    }
    return text + (lower(*text) == 'b');
}

/* Reads a number and its unit, and returns what follows them, or NULL. */
static const char *read_size(const char *text, size_t *bytes)
{
    struct number number;
    size_t unit = 0;
    text = read_number(text, &number);
    text = text ? read_unit(text, &unit) : NULL;
    if (!text || (unit == 1 && !number.can_count_bytes) ||
        __builtin_mul_overflow(number.whole, unit, bytes) ||
        __builtin_add_overflow(*bytes, number.millionths * unit / MILLION, bytes)) {
        return NULL;
    }
    return text;
}

bool dm_parse_size(const char *text, size_t *out)
{
    size_t bytes = 0;
    const char *rest = read_size(text, &bytes);
    if (!rest || !dm_parse_is_blank(rest)) {
        return false;
    }
    *out = bytes;
    return true;
}

bool dm_parse_bandwidth(const char *text, size_t *out)
{
    size_t bytes = 0;
    const char *end = read_size(text, &bytes);
    const char *time = end ? skip_word(end, "/") : NULL;
    if (!time) {
        return dm_parse_size(text, out);
    }
    /* A capital and a small "b", as in "100Gb/s" or "100Gib/s", is how bits are written. */
    const bool counts_bits = end[-1] == 'b' && strpbrk(text, "KMGT");
    if (counts_bits || !(dm_parse_is_word(time, "s") || dm_parse_is_word(time, "sec"))) {
        return false;
    }
    *out = bytes;
    return true;
}

bool dm_parse_amount(const char *text, struct dm_amount *out)
{
    struct number number;
    const char *rest = read_number(text, &number);
    if (rest && dm_parse_is_word(rest, "%")) {
        if (number.whole > 100 || number.whole * MILLION + number.millionths > ALL) {
            return false;
        }
        *out = (struct dm_amount){number.whole * MILLION + number.millionths, true};
        return true;
    }
    if (!dm_parse_size(text, &out->value)) {
        return false;
    }
    out->is_percentage = false;
    return true;
}

size_t dm_amount_bytes(struct dm_amount amount, size_t total)
{
    return amount.is_percentage ? total / ALL * amount.value + total % ALL * amount.value / ALL
                                : amount.value;
}

bool dm_parse_host_size(const char *text, size_t *out)
{
    struct dm_amount amount;
    if (!dm_parse_amount(text, &amount)) {
        return false;
    }
    *out = dm_amount_bytes(amount, dm_host_memory_total());
    return true;
}

bool dm_parse_is_unset(const char *text)
{
    return dm_parse_is_blank(text) || dm_parse_is_word(text, "none") ||
           dm_parse_is_word(text, "unlimited");
}

bool dm_parse_is_off(const char *text)
{
    bool on = true;
    return text && !dm_parse_is_word(text, "0") && dm_parse_switch(text, &on) && !on;
}
