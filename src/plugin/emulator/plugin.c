/* What the emulator tells libgomp about itself. */
#include "plugin/checker/checker.h"
#include "plugin/emulator/objects.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    CAPABILITY_NATIVE_EXEC = 1 << 1,
    CAPABILITY_OPENMP_400 = 1 << 2,
    /* No compiler makes images of this type, so libgomp offers the emulator only its own. */
    TYPE_HOST = 2,
    /* Kernels can reach all of the host's memory, but cannot call back into the host. */
    REQUIRES_REVERSE_OFFLOAD = 0x80,
    REQUIRES_SHARED_MEMORY = 0x20,
};

static struct dm_emulator_state unattached;
struct dm_emulator_state *dm_state = &unattached;
bool dm_checking;
bool dm_is_preloaded;
bool dm_shares_host_memory;

static bool has_started;

static void start(void)
{
    if (!has_started && environ) { /* a library that does not need libc may begin before it */
        has_started = true;
        const char *preloaded = getenv("LD_PRELOAD");
        dm_is_preloaded = preloaded && strstr(preloaded, "emulator.so") &&
                          dm_extent_holding(dlsym(RTLD_DEFAULT, "GOMP_target_ext")).start ==
                              dm_extent_holding(&unattached).start;
        if (dm_is_preloaded) {
            dm_read_settings(&unattached);
        }
        if (dm_is_preloaded && unattached.requested > 0 && unattached.check) {
            dm_check_prepare();
        }
    }
}

/*
 * Every program and library calls this hook of the profiler's before its constructors, if anything
 * defines it. That is when its `declare target` variables still have their initial values.
 */
void __gmon_start__(void);

void __gmon_start__(void)
{
    start();
    if (dm_state->requested > 0) {
        dm_objects_scan_for_start(__builtin_return_address(0));
    }
}

/* A preloaded library's constructor runs after those of the others, and before the program's. */
__attribute__((constructor)) static void start_if_preloaded(void)
{
    start();
    if (dm_state->requested > 0) {
        dm_objects_scan();
        dm_check_begin_program();
    }
}

bool devmem_emulator_attach(int interface, struct dm_emulator_state *state)
{
    if (interface != DM_EMULATOR_INTERFACE) {
        return false;
    }
    start();
    if (dm_state->offered > 0) { /* it was preloaded, and the program has used it already */
        state->offered = dm_state->offered;
        state->check = dm_checking;
        for (int device = 0; device < state->offered; device++) {
            state->used[device] = dm_state->used[device];
        }
    }
    state->note_objects = dm_objects_scan;
    state->allocate_unified = dm_allocate_unified;
    state->free_unified = dm_free_unified;
    state->expect = dm_check_expect_buffer;
    state->queue_checks = dm_state->queue_checks;
    state->fill = GOMP_OFFLOAD_memset;
    dm_state = state;
    return true;
}

/* libgomp takes only its own interface version, which shows in the symbols that it exports. */
unsigned GOMP_OFFLOAD_version(void)
{
    if (dlsym(RTLD_DEFAULT, "GOMP_target_map_indirect_ptr")) {
        return 3; /* GCC 14 and later */
    }
    return dlsym(RTLD_DEFAULT, "GOMP_PLUGIN_target_rev") ? 2 : 1;
}

const char *GOMP_OFFLOAD_get_name(void)
{
    return "devmem";
}

unsigned GOMP_OFFLOAD_get_caps(void)
{
    return CAPABILITY_NATIVE_EXEC | CAPABILITY_OPENMP_400;
}

int GOMP_OFFLOAD_get_type(void)
{
    return TYPE_HOST;
}

/* Version 1 passes no argument. Later ones take -1 for "cannot meet the program's `requires`". */
int GOMP_OFFLOAD_get_num_devices(unsigned requirements)
{
    if (GOMP_OFFLOAD_version() > 1 && (requirements & REQUIRES_REVERSE_OFFLOAD)) {
        return -1;
    }
    dm_shares_host_memory = GOMP_OFFLOAD_version() > 1 && (requirements & REQUIRES_SHARED_MEMORY);
    const int count = dm_state->requested;
    dm_checking = count > 0 && dm_state->check && dm_check_start();
    dm_state->offered = count;
    return count;
}

bool GOMP_OFFLOAD_init_device(int device)
{
    return device < dm_state->offered;
}

bool GOMP_OFFLOAD_fini_device(int device)
{
    if (dm_checking) {
        dm_check_leaks(device);
    }
    return device < dm_state->offered;
}
