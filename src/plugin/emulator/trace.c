#include "plugin/emulator/trace.h"

#include "base/output.h"
#include "plugin/emulator/plugin.h"
#include "plugin/trace_events.h"
#include "plugin/trace_hooks.h"

#include <stdlib.h>
#include <string.h>

static bool (*_Atomic in_library)(void);

void dm_trace_complain(const char *message)
{
    dm_print("devmem: error: %s\n", message);
}

static void read_environment(void)
{
    static bool has_read;
    if (!in_library && !has_read && getenv("DEVMEM_TRACE")) {
        has_read = true;
        dm_trace_file_arm();
    }
}

/* The program's first directive must be watched too, and that is what brings libgomp here. */
__attribute__((constructor)) static void watch_if_preloaded(void)
{
    const char *preloaded = getenv("LD_PRELOAD");
    if (preloaded && strstr(preloaded, "emulator.so")) {
        read_environment();
    }
    if (dm_trace_file_is_active()) {
        dm_trace_watch_directives();
    }
}

static void arm(void)
{
    read_environment();
    dm_trace_file->sees_kernels = true;
}

struct dm_trace_file *devmem_emulator_share_trace(struct dm_trace_file *offered,
                                                  bool (*is_in_library)(void))
{
    if (dm_trace_file->state != DM_TRACE_OPEN) {
        offered->sees_kernels = dm_trace_file->sees_kernels;
        dm_trace_file = offered;
    }
    in_library = is_in_library;
    if (dm_trace_file_is_active()) {
        dm_trace_watch_directives();
    }
    return dm_trace_file;
}

uint64_t dm_emulator_trace_begin(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, arm);
    return dm_trace_file_is_active() ? dm_trace_now() : 0;
}

static bool is_the_programs(void)
{
    return !in_library || !in_library();
}

void dm_emulator_trace_memory(const char *name, int device, const void *address, size_t bytes)
{
    /* A call that maps by address records its own copies, but not libgomp's memory. */
    if (dm_emulator_trace_begin() &&
        (is_the_programs() || (dm_state->is_in_call && !dm_state->is_in_call()))) {
        dm_trace_directive_memory(name, device, address, bytes);
    }
}

void dm_emulator_trace_copy(const char *name, uint64_t start, int device, const void *address,
                            const void *host, size_t bytes)
{
    if (start && is_the_programs()) {
        dm_trace_directive_copy(name, start, device, address, host, bytes, 0);
    }
}

void dm_emulator_trace_kernel(uint64_t start, int device, const void *kernel)
{
    if (start) {
        dm_trace_kernel(start, device, kernel);
    }
}
