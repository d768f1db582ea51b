#include "operand.h"
#include "allocations.h"
#include "host.h"

/* Adds count * size to *total; false on overflow. */
static bool add_product(size_t *total, size_t count, size_t size)
{
    size_t product = 0;
    return !__builtin_mul_overflow(count, size, &product) &&
           !__builtin_add_overflow(*total, product, total);
}

/*
 * Fills in all of `rows` but the start, which lies `offset` bytes past the side's address. A pitch
 * or a height may be left as 0 only where nothing depends on it. *
 */
static CUresult measure(struct side_3d side, struct shape shape, struct rows *rows, size_t *offset)
{
    bool one_slice = shape.depth == 1 && side.z == 0;
    bool one_row = one_slice && shape.height == 1 && side.y == 0;
    if (!one_row || side.pitch != 0) {
        REQUIRE(side.pitch <= MAX_PITCH);
        REQUIRE(side.x <= side.pitch && shape.width <= side.pitch - side.x);
    }
    if (!one_slice || side.height != 0) {
        REQUIRE(side.y <= side.height && shape.height <= side.height - side.y);
    }
    *rows = (struct rows){.pitch = side.pitch, .extent = shape.width};
    *offset = side.x;
    if (!add_product(&rows->slice, side.height, side.pitch) ||
        !add_product(offset, side.y, side.pitch) || !add_product(offset, side.z, rows->slice) ||
        !add_product(&rows->extent, shape.height - 1, side.pitch) ||
        !add_product(&rows->extent, shape.depth - 1, rows->slice)) {
        return calls_refuse(CUDA_ERROR_INVALID_VALUE, "the sizes overflow");
    }
    return CUDA_SUCCESS;
}

static CUresult find_on_device(CUdeviceptr address, struct operand *operand)
{
    const struct allocation *allocation = allocations_find(address, operand->rows.extent);
    if (allocation == NULL) {
        return calls_refuse(CUDA_ERROR_INVALID_VALUE, "not within one live device allocation");
    }
    operand->rows.start = (unsigned char *)address;
    operand->kind = MEMORY_DEVICE;
    operand->owner = allocation->context;
    return CUDA_SUCCESS;
}

static CUresult find_on_host(CUdeviceptr address, const struct context *user,
                             struct operand *operand)
{
    if (operand->rows.extent > UINT64_MAX - address ||
        allocations_overlapping(address, operand->rows.extent) != NULL) {
        return calls_refuse(CUDA_ERROR_INVALID_VALUE, "not host memory");
    }
    operand->rows.start = (unsigned char *)address;
    const struct host_range *range = host_find(address, operand->rows.extent);
    if (range != NULL && !host_contains(range, address, operand->rows.extent)) {
        return calls_refuse(CUDA_ERROR_INVALID_VALUE, "crosses an end of pinned or managed memory");
    }
    if (range != NULL && (range->portable || range->context == user)) {
        operand->kind = range->kind == HOST_MANAGED ? MEMORY_MANAGED : MEMORY_PINNED;
        operand->read_only = range->read_only;
        operand->owner = range->context;
    }
    return CUDA_SUCCESS;
}

CUresult operand_find(struct side_3d side, struct shape shape, const struct context *user,
                      struct operand *operand)
{
    REQUIRE(side.type == CU_MEMORYTYPE_HOST || side.type == CU_MEMORYTYPE_DEVICE ||
            side.type == CU_MEMORYTYPE_UNIFIED);
    REQUIRE(side.level == 0 && side.reserved == NULL);
    *operand = (struct operand){.kind = MEMORY_PAGEABLE};
    size_t offset = 0;
    TRY(measure(side, shape, &operand->rows, &offset));

    CUdeviceptr base = side.type == CU_MEMORYTYPE_HOST ? (uintptr_t)side.host : side.device;
    REQUIRE(base != 0 && offset <= UINT64_MAX - base);
    if (side.type != CU_MEMORYTYPE_HOST && allocations_find(base + offset, 1) != NULL) {
        operand->on_device = true;
        return find_on_device(base + offset, operand);
    }
    TRY(find_on_host(base + offset, user, operand));
    operand->on_device = side.type == CU_MEMORYTYPE_DEVICE;
    if (operand->on_device && operand->kind != MEMORY_MANAGED) {
        return calls_refuse(CUDA_ERROR_INVALID_VALUE, "not a device address");
    }
    return CUDA_SUCCESS;
}
