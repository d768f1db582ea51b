#include "base/settings.h"

#include "base/error.h"
#include "base/log.h"
#include "base/parse.h"
#include "base/text.h"

#include <stdlib.h>

static const char a_size[] = "a size, such as 65536, 512M, 512 MiB or 1.5G";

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

size_t dm_setting_size(const char *variable, size_t least, size_t fallback)
{
    const char *text = getenv(variable);
    if (dm_parse_is_unset(text)) {
        return fallback;
    }
    size_t bytes = 0;
    if (!dm_parse_size(text, &bytes)) {
        refuse(variable, text, a_size);
        return fallback;
    }
    if (bytes < least) {
        refuse(variable, text,
               dm_phrase("at least %s, and a number with no unit, such as M or G, counts bytes",
                         dm_size(least).text)
                   .text);
        return fallback;
    }
    return bytes;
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
    return dm_parse_size(text, bytes)
               ? DEVMEM_OK
               : dm_fail(DEVMEM_ERR_ARGUMENT, "%s is not %s", dm_quote(text).text, a_size);
}

devmem_status devmem_parse_size(const char *text, size_t *bytes)
{
    dm_call_begin(__func__);
    return dm_call_end(parse_size(text, bytes));
}
