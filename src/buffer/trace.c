#include "buffer/trace.h"

#include "buffer/mapping.h"

#include <string.h>

static void record(struct dm_trace_event event, const struct dm_buffer *buffer)
{
    char label[DM_TRACE_LABEL_MAX + 4]; /* the writer cuts it between characters */
    dm_buffer_copy_name(buffer, label, sizeof label);
    event.label = label;
    event.buffer = buffer->slot.handle;
    event.call = dm_this_call.function;
    event.queued = dm_this_call.is_background;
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
        .borrowed = mapping->lender ||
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
        event.kept = mapping->lender || mapping->was_exited_later ||
                     (mapping->buffer->device_only && mapping->buffer->foreign) ||
                     strcmp(dm_this_call.function, "devmem_buffer_resize") == 0;
        record(event, mapping->buffer);
    }
}

void dm_trace_copy(uint64_t start, const struct dm_traced_copy *copy)
{
    const struct dm_device *to = copy->to.device;
    const struct dm_device *from = copy->from.device;
    const struct dm_device *device = to ? to : from;
    const struct dm_spot spot = to ? copy->target : copy->source;
    if (!device || !spot.buffer || copy->bytes == 0) {
        return;
    }
    struct dm_trace_event event = {.start = start,
                                   .end = dm_trace_now(),
                                   .device = device->id,
                                   .offset = spot.offset,
                                   .bytes = copy->bytes,
                                   .span = copy->span};
    if (to && from) {
        event.name = "copy";
        event.source = copy->source.buffer ? copy->source.buffer->slot.handle : 0;
        event.source_device_plus_1 = (uint64_t)from->id + 1;
    } else if (!copy->from.pointer) {
        event.name = "fill";
    } else {
        event.name = to ? "upload" : "download";
        if (!copy->span && !copy->is_unsteady) {
            event.hash = dm_trace_hash(to ? copy->from.pointer : copy->to.pointer, copy->bytes);
        }
    }
    record(event, spot.buffer);
}

void dm_trace_update(uint64_t start, const struct dm_mapping *mapping, enum dm_way way,
                     unsigned char *host, size_t bytes)
{
    const struct dm_spot spot = {mapping->buffer, (size_t)(host - mapping->buffer->host)};
    const struct dm_address here = dm_on_host(host);
    const struct dm_address there = dm_on_device(mapping->device, host);
    dm_trace_copy(start, &(struct dm_traced_copy){.to = way == DM_UPLOAD ? there : here,
                                                  .from = way == DM_UPLOAD ? here : there,
                                                  .target = spot,
                                                  .source = spot,
                                                  .bytes = bytes});
}
