#include "plugin/trace_events.h"

/* libgomp packs uploads up to this size, and its own arguments, into a temporary block. */
enum {
    PACKED_MAX = 32 << 10
};

void dm_trace_directive_memory(const char *name, int device, const void *address, size_t bytes)
{
    dm_trace_file_write(&(struct dm_trace_event){.name = name,
                                                 .device = device,
                                                 .address = (uintptr_t)address,
                                                 .bytes = bytes,
                                                 .directive = true});
}

void dm_trace_directive_copy(const char *name, uint64_t start, int device, const void *address,
                             const void *host, size_t bytes, size_t span)
{
    struct dm_trace_event event = {.name = name,
                                   .start = start,
                                   .end = dm_trace_now(),
                                   .device = device,
                                   .address = (uintptr_t)address,
                                   .bytes = bytes,
                                   .span = span,
                                   .directive = true};
    if (!host) {
        event.source_device_plus_1 = (uint64_t)device + 1;
    } else if (bytes <= PACKED_MAX) {
        event.buffer = 1;
        event.label = "(directives, up to 32 KiB each)";
    } else {
        event.buffer = (uintptr_t)host;
        event.hash = span ? 0 : dm_trace_hash(host, bytes);
    }
    dm_trace_file_write(&event);
}

void dm_trace_kernel(uint64_t start, int device, const void *kernel)
{
    dm_trace_file_write(&(struct dm_trace_event){.name = "kernel",
                                                 .start = start,
                                                 .end = dm_trace_now(),
                                                 .device = device,
                                                 .address = (uintptr_t)kernel});
}
