/* The DEVMEM_* variables, for a program that has the emulator preloaded and no libdevmem. */
#include "base/host_memory.h"
#include "base/output.h"
#include "base/parse.h"
#include "plugin/emulator/plugin.h"

enum {
    LEAST_BYTES = 4096
};

static bool parse_count(const char *text, size_t *out)
{
    bool on = false;
    if (dm_parse_switch(text, &on)) {
        *out = on;
        return true;
    }
    return dm_parse_count(text, out);
}

static size_t read_count(const char *variable, size_t most, size_t fallback)
{
    const char *text = getenv(variable);
    size_t value = 0;
    if (dm_parse_is_unset(text)) {
        return fallback;
    }
    if (parse_count(text, &value) && value <= most) {
        return value;
    }
    dm_print("devmem: error: %s=\"%s\" is ignored: it takes on, off or a whole number from 0 to "
             "%zu\n",
             variable, text, most);
    return fallback;
}

static size_t refuse_size(const char *variable, const char *accepted, size_t fallback)
{
    dm_print("devmem: error: %s=\"%s\" is ignored: it takes %s; the least is %d bytes\n", variable,
             getenv(variable), accepted, LEAST_BYTES);
    return fallback;
}

static size_t read_capacity(const char *variable)
{
    const char *text = getenv(variable);
    const size_t half = dm_host_memory_total() / 2 >> 20 << 20;
    size_t bytes = 0;
    if (dm_parse_is_unset(text)) {
        return half;
    }
    return dm_parse_host_size(text, &bytes) && bytes >= LEAST_BYTES
               ? bytes
               : refuse_size(variable, DM_AN_AMOUNT, half);
}

static size_t read_bandwidth(const char *variable)
{
    const char *text = getenv(variable);
    size_t bytes = 0;
    if (dm_parse_is_unset(text) || dm_parse_is_off(text)) {
        return 0;
    }
    return dm_parse_bandwidth(text, &bytes) && bytes >= LEAST_BYTES
               ? bytes
               : refuse_size(variable, DM_A_BANDWIDTH, 0);
}

void dm_read_settings(struct dm_emulator_state *state)
{
    state->requested = (int)read_count("DEVMEM_EMULATE", DEVMEM_EMULATE_MAX, 0);
    state->capacity = read_capacity("DEVMEM_EMULATE_MEMORY");
    state->poison = read_count("DEVMEM_EMULATE_POISON", 1, 1);
    state->link_bandwidth = read_bandwidth("DEVMEM_EMULATE_BANDWIDTH");
    state->link_latency = 1000 * read_count("DEVMEM_EMULATE_LATENCY_US", 1000000, 0);
    state->check = read_count("DEVMEM_CHECK", 1, 0);
}
