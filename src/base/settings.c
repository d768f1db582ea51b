#include "base/settings.h"

#include "base/log.h"
#include "base/parse.h"
#include "base/text.h"

#include <stdlib.h>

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

size_t dm_setting_size(const char *variable, size_t least, size_t fallback)
{
    const char *text = getenv(variable);
    if (dm_parse_is_blank(text) || dm_parse_is_word(text, "none") ||
        dm_parse_is_word(text, "unlimited")) {
        return fallback;
    }
    size_t bytes = 0;
    if (!dm_parse_size(text, &bytes)) {
        refuse(variable, text, "a size, such as 65536, 512M, 512 MiB or 1.5G");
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
