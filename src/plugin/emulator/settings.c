/* The DEVMEM_* variables, for a program that has the emulator preloaded and no libdevmem. */
#include "base/host_memory.h"
#include "base/output.h"
#include "base/parse.h"
#include "plugin/emulator/plugin.h"

static size_t read_number(const char *variable, bool (*parse)(const char *, size_t *), size_t least,
                          size_t most, size_t fallback)
{
    const char *text = getenv(variable);
    if (dm_parse_is_unset(text)) {
        return fallback;
    }
    size_t value = 0;
    if (parse(text, &value) && value >= least && value <= most) {
        return value;
    }
    dm_print("devmem: error: %s=\"%s\" is ignored: it takes ", variable, text);
    if (parse == dm_parse_size) {
        dm_print("a size of at least %zu bytes, such as 512M\n", least);
    } else {
        dm_print("on, off or a whole number from 0 to %zu\n", most);
    }
    return fallback;
}

static bool parse_count(const char *text, size_t *out)
{
    bool on = false;
    if (dm_parse_switch(text, &on)) {
        *out = on;
        return true;
    }
    return dm_parse_count(text, out);
}

void dm_read_settings(struct dm_emulator_state *state)
{
    const size_t half = dm_host_memory_total() / 2 >> 20 << 20;
    state->requested = (int)read_number("DEVMEM_EMULATE", parse_count, 0, DEVMEM_EMULATE_MAX, 0);
    state->capacity = read_number("DEVMEM_EMULATE_MEMORY", dm_parse_size, 4096, SIZE_MAX, half);
    state->poison = read_number("DEVMEM_EMULATE_POISON", parse_count, 0, 1, 1);
    state->link_bandwidth =
        read_number("DEVMEM_EMULATE_BANDWIDTH", dm_parse_size, 4096, SIZE_MAX, 0);
    state->link_latency =
        1000 * read_number("DEVMEM_EMULATE_LATENCY_US", parse_count, 0, 1000000, 0);
    state->check = read_number("DEVMEM_CHECK", parse_count, 0, 1, 0);
}
