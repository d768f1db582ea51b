/* What libdevmem shares with the emulator, the libgomp plugin in src/plugin/emulator. */
#ifndef DM_DEVICES_EMULATOR_STATE_H
#define DM_DEVICES_EMULATOR_STATE_H

#include <devmem.h>

#include <stdatomic.h>

enum {
    DM_EMULATOR_INTERFACE = 4, /* raise it with any change to this file */
    DM_EMULATOR_ALIGNMENT = 256,
    DM_EMULATOR_POISON = 0xFF,
};

struct dm_emulator_state {
    /* Written by libdevmem. */
    atomic_int requested;
    atomic_size_t capacity;
    atomic_bool poison;
    atomic_size_t link_bandwidth; /* bytes a second, or 0 for no limit */
    atomic_size_t link_latency;   /* nanoseconds */
    atomic_bool check;
    bool (*intercepts_upload)(const void *host, size_t bytes); /* then skip it */
    /* Written by the emulator. */
    /* Tells the checker what this thread's next allocations are for. No bytes ends that. */
    void (*expect)(void *host, size_t bytes, const char *name);
    bool (*fill)(int device, void *address, int value, size_t bytes);
    atomic_int offered; /* the devices that libgomp took; 0 until it asks */
    atomic_size_t used[DEVMEM_EMULATE_MAX];
};

/* The emulator's entry point for libdevmem. False if `interface` is not its own. */
bool devmem_emulator_attach(int interface, struct dm_emulator_state *state);

#endif
