#include "emulator/trace.h"

#include <stdio.h>

/* libgomp packs uploads up to this size, and its own arguments, into a temporary block. */
enum {
    PACKED_MAX = 32 << 10
};

static bool (*_Atomic in_library)(void);

void dm_trace_complain(const char *message)
{
    fprintf(stderr, "devmem: error: %s\n", message);
}

static void arm(void)
{
    if (!in_library) {
        dm_trace_file_arm();
    }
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
    if (dm_emulator_trace_begin() && is_the_programs()) {
        dm_trace_file_write(&(struct dm_trace_event){.name = name,
                                                     .device = device,
                                                     .address = (uintptr_t)address,
                                                     .bytes = bytes,
                                                     .directive = true});
    }
}

void dm_emulator_trace_copy(const char *name, uint64_t start, int device, const void *address,
                            const void *host, size_t bytes)
{
    if (!start || !is_the_programs()) {
        return;
    }
    struct dm_trace_event event = {.name = name,
                                   .start = start,
                                   .end = dm_trace_now(),
                                   .device = device,
                                   .address = (uintptr_t)address,
                                   .bytes = bytes,
                                   .directive = true};
    if (!host) {
        event.source_device_plus_1 = (uint64_t)device + 1;
    } else if (bytes <= PACKED_MAX) {
        event.buffer = 1;
        event.label = "(directives, up to 32 KiB each)";
    } else {
        event.buffer = (uintptr_t)host;
        event.hash = dm_trace_hash(host, bytes);
    }
    dm_trace_file_write(&event);
}

void dm_emulator_trace_kernel(uint64_t start, int device, const void *kernel)
{
    if (start) {
        dm_trace_file_write(&(struct dm_trace_event){.name = "kernel",
                                                     .start = start,
                                                     .end = dm_trace_now(),
                                                     .device = device,
                                                     .address = (uintptr_t)kernel});
    }
}
