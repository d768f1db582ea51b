/* Fills and rectangular copies, which go to the real plugin once their bounds are checked. */
#include "base/log.h"
#include "memory/program_blocks.h"
#include "plugin/gpu/gpu.h"
#include "plugin/trace_events.h"

static bool is_in_bounds(struct dm_gpu *gpu, const void *address, size_t bytes)
{
    struct dm_pool *pool = bytes > 0 ? dm_gpu_pool(gpu) : NULL;
    if (pool && dm_program_locate(pool, address, bytes) == DM_OUT_OF_BOUNDS) {
        dm_log(DEVMEM_LOG_ERROR,
               "the %zu bytes at %p on device %d reach beyond their allocation, or it has been "
               "freed",
               bytes, address, gpu->id);
        return false;
    }
    return true;
}

bool dm_gpu_memset(struct dm_plugin *plugin, int ordinal, void *address, int value, size_t bytes)
{
    struct dm_gpu *gpu = dm_gpu_at(plugin, ordinal);
    const uint64_t start = dm_gpu_is_traced(gpu) ? dm_trace_now() : 0;
    const bool is_done =
        is_in_bounds(gpu, address, bytes) && plugin->real.memset(ordinal, address, value, bytes);
    if (is_done && start) {
        dm_trace_directive_copy("fill", start, gpu->id, address, NULL, bytes, 0);
    }
    return is_done;
}

/* One side of a rectangle. */
struct side {
    struct dm_gpu *gpu; /* NULL for the host */
    const char *first;
    size_t span; /* from the first byte to the last */
};

struct shape {
    size_t row, rows, planes;
};

static struct side side_of(struct dm_gpu *gpu, const void *base, struct shape origin, size_t pitch,
                           size_t plane_rows, struct shape shape)
{
    const size_t offset = (origin.planes * plane_rows + origin.rows) * pitch + origin.row;
    const size_t span = ((shape.planes - 1) * plane_rows + shape.rows - 1) * pitch + shape.row;
    return (struct side){gpu, (const char *)((uintptr_t)base + offset),
                         shape.row && shape.rows && shape.planes ? span : 0};
}

/* A `result` is 1 for success, 0 for failure, or -1 if libgomp is to copy row by row instead. */
static void trace_rectangle(int result, uint64_t start, struct side to, struct side from,
                            struct shape shape)
{
    const struct dm_gpu *gpu = to.gpu ? to.gpu : from.gpu;
    if (result == 1 && start && dm_gpu_is_traced(gpu)) {
        const struct side there = to.gpu ? to : from;
        const struct side other = to.gpu ? from : to;
        const char *name = other.gpu ? "copy" : to.gpu ? "upload" : "download";
        dm_trace_directive_copy(name, start, gpu->id, there.first, other.gpu ? NULL : other.first,
                                shape.row * shape.rows * shape.planes, other.span);
    }
}

static bool sides_are_in_bounds(struct side to, struct side from)
{
    return is_in_bounds(to.gpu, to.first, to.span) && is_in_bounds(from.gpu, from.first, from.span);
}

int dm_gpu_memcpy2d(struct dm_plugin *plugin, int to_ordinal, int from_ordinal, size_t row,
                    size_t rows, void *to, size_t to_x, size_t to_y, size_t to_pitch,
                    const void *from, size_t from_x, size_t from_y, size_t from_pitch)
{
    const struct shape shape = {row, rows, 1};
    const struct side target = side_of(dm_gpu_at(plugin, to_ordinal), to,
                                       (struct shape){to_x, to_y, 0}, to_pitch, 0, shape);
    const struct side source = side_of(dm_gpu_at(plugin, from_ordinal), from,
                                       (struct shape){from_x, from_y, 0}, from_pitch, 0, shape);
    const uint64_t start = dm_trace_begin();
    const int result =
        !sides_are_in_bounds(target, source)
            ? 0
            : plugin->real.memcpy2d(to_ordinal, from_ordinal, row, rows, to, to_x, to_y, to_pitch,
                                    from, from_x, from_y, from_pitch);
    trace_rectangle(result, start, target, source, shape);
    return result;
}

int dm_gpu_memcpy3d(struct dm_plugin *plugin, int to_ordinal, int from_ordinal, size_t row,
                    size_t rows, size_t planes, void *to, size_t to_x, size_t to_y, size_t to_z,
                    size_t to_pitch, size_t to_rows, const void *from, size_t from_x, size_t from_y,
                    size_t from_z, size_t from_pitch, size_t from_rows)
{
    const struct shape shape = {row, rows, planes};
    const struct side target = side_of(dm_gpu_at(plugin, to_ordinal), to,
                                       (struct shape){to_x, to_y, to_z}, to_pitch, to_rows, shape);
    const struct side source =
        side_of(dm_gpu_at(plugin, from_ordinal), from, (struct shape){from_x, from_y, from_z},
                from_pitch, from_rows, shape);
    const uint64_t start = dm_trace_begin();
    const int result = !sides_are_in_bounds(target, source)
                           ? 0
                           : plugin->real.memcpy3d(to_ordinal, from_ordinal, row, rows, planes, to,
                                                   to_x, to_y, to_z, to_pitch, to_rows, from,
                                                   from_x, from_y, from_z, from_pitch, from_rows);
    trace_rectangle(result, start, target, source, shape);
    return result;
}
