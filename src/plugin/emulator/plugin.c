/* What the emulator tells libgomp about itself. */
#include "plugin/emulator/check.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum {
    CAPABILITY_NATIVE_EXEC = 1 << 1,
    CAPABILITY_OPENMP_400 = 1 << 2,
    /* No compiler makes images of this type, so libgomp offers the emulator none. */
    TYPE_HOST = 2,
    /* Kernels can reach all of the host's memory, but cannot call back into the host. */
    REQUIRES_REVERSE_OFFLOAD = 0x80,
    REQUIRES_SHARED_MEMORY = 0x20,
};

static struct dm_emulator_state unattached;
struct dm_emulator_state *dm_state = &unattached;
bool dm_checking;
bool dm_host_pointers_are_mistakes;

/* Before the program's first directive, which asks whether it is to be checked. */
__attribute__((constructor)) static void configure_if_preloaded(void)
{
    const char *preloaded = getenv("LD_PRELOAD");
    if (preloaded && strstr(preloaded, "emulator.so")) {
        dm_read_settings(&unattached);
    }
}

bool devmem_emulator_attach(int interface, struct dm_emulator_state *state)
{
    if (interface != DM_EMULATOR_INTERFACE) {
        return false;
    }
    if (dm_state->offered > 0) { /* it was preloaded, and the program has used it already */
        state->offered = dm_state->offered;
        state->check = dm_checking;
        for (int device = 0; device < state->offered; device++) {
            state->used[device] = dm_state->used[device];
        }
    }
    state->expect = dm_check_expect;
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
    dm_host_pointers_are_mistakes =
        GOMP_OFFLOAD_version() > 1 && !(requirements & REQUIRES_SHARED_MEMORY);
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

/* libgomp insists on these two, and never calls them for this type. Their arguments vary. */
int GOMP_OFFLOAD_load_image(void)
{
    return -1;
}

bool GOMP_OFFLOAD_unload_image(void)
{
    return false;
}
