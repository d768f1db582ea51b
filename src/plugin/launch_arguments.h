/* How libgomp hands a plugin the clauses of a target construct: a list of words, ending in NULL. */
#ifndef DM_PLUGIN_LAUNCH_ARGUMENTS_H
#define DM_PLUGIN_LAUNCH_ARGUMENTS_H

#include <stdint.h>

enum dm_launch_argument {
    DM_NUM_TEAMS = 0x100,
    DM_THREAD_LIMIT = 0x200
};

/* The clause's value, or 0 or less if the choice is the device's. */
static inline intptr_t dm_launch_argument(void **arguments, enum dm_launch_argument which)
{
    enum {
        DEVICE_MASK = 0x7F, /* 0 means every kind of device */
        VALUE_FOLLOWS = 0x80,
        ID_MASK = 0xFF00,
        VALUE_SHIFT = 16,
    };
    while (arguments && *arguments) {
        const intptr_t word = (intptr_t)*arguments++;
        const intptr_t value = word & VALUE_FOLLOWS ? (intptr_t)*arguments++ : word >> VALUE_SHIFT;
        if ((word & (DEVICE_MASK | ID_MASK)) == which) {
            return value;
        }
    }
    return 0;
}

#endif
