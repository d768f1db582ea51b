#include "base/settings.h"

#include "base/error.h"
#include "base/host_memory.h"
#include "base/log.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static void refuse(const char *variable, const char *text, const char *accepted)
{
    dm_log(DEVMEM_LOG_ERROR, "%s=%s is ignored: it takes %s", variable, dm_quote(text).text,
           accepted);
}

bool dm_setting_switch(const char *variable, bool fallback)
{
    const char *text = getenv(variable);
    bool on = fallback;
    if (!dm_parse_is_blank(text) && !dm_parse_switch(text, &on)) {
        refuse(variable, text, "on or off (also true or false, yes or no, 1 or 0)");
    }
    return on;
}

enum dm_choice dm_setting_choice(const char *variable)
{
    const char *text = getenv(variable);
    bool on = false;
    if (dm_parse_is_blank(text) || dm_parse_is_word(text, "auto")) {
        return DM_AUTO;
    }
    if (!dm_parse_switch(text, &on)) {
        refuse(variable, text, "auto, on or off");
        return DM_AUTO;
    }
    return on ? DM_ON : DM_OFF;
}

static bool is_enough(const char *variable, const char *text, bool is_percentage, size_t bytes,
                      size_t least)
{
    if (bytes < least) {
        refuse(variable, text,
               dm_phrase("at least %s%s", dm_size(least).text,
                         is_percentage
                             ? ""
                             : ", and a number counts bytes unless it has a unit, such as M or G")
                   .text);
    }
    return bytes >= least;
}

/* Returns whether `text` is a size or a percentage, of at least `least` bytes out of `total`. */
static bool read_amount(const char *variable, const char *text, const char *accepted, size_t least,
                        size_t total, struct dm_amount *out)
{
    if (!dm_parse_amount(text, out)) {
        refuse(variable, text, accepted);
        return false;
    }
    return is_enough(variable, text, out->is_percentage, dm_amount_bytes(*out, total), least);
}

size_t dm_setting_host_size(const char *variable, size_t least, size_t fallback)
{
    const char *text = getenv(variable);
    const size_t total = dm_host_memory_total();
    struct dm_amount amount;
    return !dm_parse_is_unset(text) &&
                   read_amount(variable, text, DM_AN_AMOUNT, least, total, &amount)
               ? dm_amount_bytes(amount, total)
               : fallback;
}

static const char a_limit[] = DM_AN_AMOUNT ", or off for no limit";

size_t dm_setting_host_limit(const char *variable, size_t fallback)
{
    const char *text = getenv(variable);
    if (dm_parse_is_blank(text)) {
        return fallback;
    }
    if (dm_parse_is_off(text)) {
        return SIZE_MAX;
    }
    /* Version 0.1.0 read "none" and "unlimited" as the default, so they keep that meaning. */
    if (dm_parse_is_unset(text)) {
        dm_log(DEVMEM_LOG_WARNING, "%s=%s keeps the default limit, %s; write off for no limit",
               variable, dm_quote(text).text, dm_size(fallback).text);
        return fallback;
    }
    const size_t total = dm_host_memory_total();
    struct dm_amount amount;
    return read_amount(variable, text, a_limit, 0, total, &amount) ? dm_amount_bytes(amount, total)
                                                                   : fallback;
}

bool dm_setting_device_limit(const char *variable, size_t least, struct dm_amount *out)
{
    const char *text = getenv(variable);
    if (dm_parse_is_blank(text)) {
        return false;
    }
    if (dm_parse_is_off(text) || dm_parse_is_unset(text)) {
        *out = (struct dm_amount){SIZE_MAX, false};
        return true;
    }
    /* No device is known yet, so of the percentages only 0% is sure to be too little. */
    return read_amount(variable, text, a_limit, least, SIZE_MAX, out);
}

size_t dm_setting_bandwidth(const char *variable, size_t least)
{
    const char *text = getenv(variable);
    size_t bytes = 0;
    if (dm_parse_is_unset(text) || dm_parse_is_off(text)) {
        return 0;
    }
    if (!dm_parse_bandwidth(text, &bytes)) {
        refuse(variable, text, DM_A_BANDWIDTH);
        return 0;
    }
    return is_enough(variable, text, false, bytes, least) ? bytes : 0;
}

size_t dm_setting_count(const char *variable, size_t most)
{
    const char *text = getenv(variable);
    bool on = false;
    if (dm_parse_is_blank(text) || dm_parse_switch(text, &on)) {
        return on;
    }
    size_t count = 0;
    if (!dm_parse_count(text, &count) || count > most) {
        refuse(variable, text, dm_phrase("a whole number from 0 to %zu, on or off", most).text);
        return 0;
    }
    return count;
}

static devmem_status parse_size(const char *text, size_t *bytes)
{
    if (!bytes) {
        return dm_fail_null("bytes");
    }
    *bytes = 0;
    if (!text) {
        return dm_fail_null("text");
    }
    if (dm_parse_size(text, bytes)) {
        return DEVMEM_OK;
    }
    return dm_fail(DEVMEM_ERR_ARGUMENT, "%s is not " DM_A_SIZE "%s", dm_quote(text).text,
                   strchr(text, '%') ? "; this call has no total to take a percentage of" : "");
}

devmem_status devmem_parse_size(const char *text, size_t *bytes)
{
    dm_call_begin(__func__);
    return dm_call_end(parse_size(text, bytes));
}
