#include "buffer/trace.h"

#include "buffer/mapping.h"

#include <string.h>

static void record(struct dm_trace_event event, const struct dm_buffer *buffer)
{
    char label[DM_TRACE_LABEL_MAX + 4]; /* the writer cuts it between characters */
    dm_buffer_copy_name(buffer, label, sizeof label);
    event.label = label;
    event.buffer = buffer->slot.handle;
    /* A copy through a handle that only borrows a mapping belongs to that mapping's array. */
    if (event.start && !label[0] && buffer->first_mapping.borrows &&
        buffer->first_mapping.device->id == event.device) {
        event.buffer = (uintptr_t)buffer->host + event.offset;
        event.offset = 0;
        event.directive = true;
    }
    event.call = dm_this_call.function;
    event.queued = dm_this_call.is_background;
    event.site = event.queued ? 0 : dm_trace_caller();
    dm_trace_file_write(&event);
}

void dm_trace_buffer(const char *name, const struct dm_buffer *buffer)
{
    if (!buffer->parent) {
        record((struct dm_trace_event){.name = name,
                                       .device = DM_TRACE_NO_DEVICE,
                                       .bytes = buffer->size,
                                       .borrowed = buffer->foreign},
               buffer);
    }
}

static struct dm_trace_event window_event(const char *name, const struct dm_mapping *mapping)
{
    const struct dm_buffer *buffer = mapping->buffer;
    return (struct dm_trace_event){
        .name = name,
        .device = mapping->device->id,
        .offset = dm_mapping_offset(mapping),
        .bytes = dm_mapping_bytes(mapping),
        .borrowed = mapping->onto ||
                    (!buffer->device_only && (!mapping->device->own_memory ||
                                              buffer->memory.unified_with == mapping->device))};
}

void dm_trace_map(const struct dm_mapping *mapping)
{
    record(window_event("map", mapping), mapping->buffer);
}

void dm_trace_unmap(const struct dm_mapping *mapping)
{
    if (dm_mapping_is_mapped(mapping)) {
        struct dm_trace_event event = window_event("unmap", mapping);
        event.kept = mapping->onto || mapping->has_queued_exit ||
                     (mapping->buffer->device_only && mapping->buffer->foreign) ||
                     strcmp(dm_this_call.function, "devmem_buffer_resize") == 0;
        record(event, mapping->buffer);
    }
}

void dm_trace_copy(uint64_t start, const struct dm_position *to, const struct dm_position *from,
                   size_t bytes, size_t span, bool steady)
{
    const struct dm_position *there = to->address.device || !from ? to : from;
    if (!start || !there->address.device || !there->buffer || bytes == 0) {
        return;
    }
    struct dm_trace_event event = {.start = start,
                                   .end = dm_trace_now(),
                                   .device = there->address.device->id,
                                   .offset = there->offset,
                                   .bytes = bytes,
                                   .span = span};
    if (!from) {
        event.name = "fill";
    } else if (to->address.device && from->address.device) {
        event.name = "copy";
        event.source = from->buffer ? from->buffer->slot.handle : 0;
        event.source_device_plus_1 = (uint64_t)from->address.device->id + 1;
    } else {
        event.name = there == to ? "upload" : "download";
        if (!span && steady) {
            event.hash = dm_trace_hash((there == to ? from : to)->address.pointer, bytes);
        }
    }
    record(event, there->buffer);
}
