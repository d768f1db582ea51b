/*
 * Environment variables. One that is unset or blank gives `fallback`. One that cannot be read gives
 * it too, and logs an error that says what the variable takes.
 */
#ifndef DM_BASE_SETTINGS_H
#define DM_BASE_SETTINGS_H

#include "base/parse.h"

#include <stdbool.h>
#include <stddef.h>

bool dm_setting_switch(const char *variable, bool fallback);

enum dm_choice {
    DM_OFF,
    DM_ON,
    DM_AUTO
};

/* A switch, or "auto", which is also the fallback. */
enum dm_choice dm_setting_choice(const char *variable);

/*
 * A size of at least `least` bytes, or a percentage of the host's memory. "none" and "unlimited"
 * return the fallback.
 */
size_t dm_setting_host_size(const char *variable, size_t least, size_t fallback);

/* A size, a percentage of the host's memory, or "off", which returns SIZE_MAX. */
size_t dm_setting_host_limit(const char *variable, size_t fallback);

/*
 * A size of at least `least` bytes, a percentage of a device's memory, or one of "off", "none" and
 * "unlimited", which store SIZE_MAX. Returns whether it has stored a value.
 */
bool dm_setting_device_limit(const char *variable, size_t least, struct dm_amount *out);

/* At least `least` bytes a second. The fallback is 0, which stands for no limit. */
size_t dm_setting_bandwidth(const char *variable, size_t least);

/* A number from 0 to `most`, or a switch, which counts as 0 or 1. The fallback is 0. */
size_t dm_setting_count(const char *variable, size_t most);

#endif
