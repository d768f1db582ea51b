/* A buffer's getters. */
#include "buffer/buffer.h"

struct properties {
    size_t size, element_size;
    const char *name;
    bool read_only, pinned, managed;
};

/* All zero for a bad handle. */
static struct properties read_properties(const char *function, const devmem_buffer *handle)
{
    dm_call_begin(function);
    struct properties properties = {0};
    struct dm_buffer *buffer = NULL;
    const devmem_status status = dm_buffer_lock(handle, &buffer);
    if (status == DEVMEM_OK) {
        const struct dm_host_bytes *memory = &dm_view_of(buffer).buffer->memory;
        properties = (struct properties){
            .size = buffer->size,
            .element_size = buffer->element_size,
            .name = buffer->name ? buffer->name : "",
            .read_only = buffer->read_only,
            .pinned = dm_host_bytes_are_pinned(memory),
            .managed = memory->unified_with != NULL,
        };
        dm_buffer_unlock(buffer);
    }
    dm_call_end(status);
    return properties;
}

size_t devmem_buffer_size(const devmem_buffer *buffer)
{
    return read_properties(__func__, buffer).size;
}

size_t devmem_buffer_count(const devmem_buffer *buffer)
{
    const struct properties properties = read_properties(__func__, buffer);
    return properties.size ? properties.size / properties.element_size : 0;
}

size_t devmem_buffer_element_size(const devmem_buffer *buffer)
{
    return read_properties(__func__, buffer).element_size;
}

const char *devmem_buffer_name(const devmem_buffer *buffer)
{
    return read_properties(__func__, buffer).name;
}

bool devmem_buffer_is_read_only(const devmem_buffer *buffer)
{
    return read_properties(__func__, buffer).read_only;
}

bool devmem_buffer_is_pinned(const devmem_buffer *buffer)
{
    return read_properties(__func__, buffer).pinned;
}

bool devmem_buffer_is_managed(const devmem_buffer *buffer)
{
    return read_properties(__func__, buffer).managed;
}
