#include "base/parse.h"

#include <stdint.h>
#include <string.h>

enum {
    FRACTION_SCALE_MAX = 1000 * 1000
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

bool dm_parse_is_word(const char *text, const char *word)
{
    for (text = skip_space(text); *word; text++, word++) {
        if (lower(*text) != lower(*word)) {
            return false;
        }
    }
    return dm_parse_is_blank(text);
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

/* Reads any digits at `text`, and gives what follows them, or NULL on overflow. */
static const char *read_digits(const char *text, size_t *value)
{
    for (*value = 0; is_digit(*text); text++) {
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, *text - '0', value)) {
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

/* The bytes in the unit that `text` names, or 0. */
static size_t read_unit(const char *text)
{
    text = skip_space(text);
    if (!*text || dm_parse_is_word(text, "b") || dm_parse_is_word(text, "bytes")) {
        return 1;
    }
    static const char prefixes[] = "kmgt";
    const char *prefix = strchr(prefixes, lower(*text));
    const char *rest = text + 1;
    if (prefix && (dm_parse_is_blank(rest) || dm_parse_is_word(rest, "b") ||
                   dm_parse_is_word(rest, "ib") || dm_parse_is_word(rest, "i"))) {
        return (size_t)1024 << (10 * (prefix - prefixes));
    }
    return 0;
}

bool dm_parse_size(const char *text, size_t *out)
{
    text = skip_space(text);
    if (!is_digit(text[*text == '.'])) {
        return false;
    }
    size_t whole = 0;
    text = read_digits(text, &whole);
    if (!text) {
        return false;
    }
    const bool has_point = *text == '.';
    size_t fraction = 0;
    size_t scale = 1;
    for (text += has_point; is_digit(*text); text++) {
        if (scale < FRACTION_SCALE_MAX) {
            fraction = fraction * 10 + (size_t)(*text - '0');
            scale *= 10;
        }
    }
    /* With no unit a point is a mistake: a forgotten "G", or a thousands separator. */
    const size_t unit = read_unit(text);
    size_t bytes = 0;
    if (unit == 0 || (unit == 1 && has_point) || __builtin_mul_overflow(whole, unit, &bytes) ||
        __builtin_add_overflow(bytes, fraction * unit / scale, &bytes)) {
        return false;
    }
    *out = bytes;
    return true;
}

bool dm_parse_is_unset(const char *text)
{
    return dm_parse_is_blank(text) || dm_parse_is_word(text, "none") ||
           dm_parse_is_word(text, "unlimited");
}
