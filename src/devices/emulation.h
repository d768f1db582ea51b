/* Switching the emulator on, and its settings. */
#ifndef DM_DEVICES_EMULATION_H
#define DM_DEVICES_EMULATION_H

#include "devices/emulator_state.h"

extern struct dm_emulator_state dm_emulator;

static inline bool dm_is_checked(int device)
{
    return atomic_load_explicit(&dm_emulator.check, memory_order_relaxed) &&
           device < dm_emulator.offered;
}

/* Tells the checker that the program has waited for a queue's job, or for a buffer's work. */
static inline void dm_emulator_note_wait(const void *awaited)
{
    const struct dm_queue_checks *checks = dm_emulator.queue_checks;
    if (checks && awaited) {
        checks->awaited(awaited);
    }
}

/*
 * The nvptx plugin of libgomp 14 and later ends the process if the driver does not start. In that
 * case this puts the emulator, with no device, in its place. Call it before the runtime starts.
 */
void dm_hide_broken_driver(void);

/* Warns if DEVMEM_EMULATE asked for devices that the runtime, which has started, did not take. */
void dm_emulation_check(void);

#endif
