/* Accesses and exported tensors, whose bytes are reached through the OpenMP runtime. */
#include "../../../api/dlpack/tensors.h"
#include "contention.h"

#include <omp.h>

static devmem_access_mode draw_mode(void)
{
    return (devmem_access_mode)(DEVMEM_READ + below(3));
}

/* The stand-in's faults strike these copies too, so they are tried until they work. */
static void copy_through_runtime(void *to, int to_place, const void *from, int from_place,
                                 size_t bytes)
{
    const int host = omp_get_initial_device();
    const int to_device = to_place == HOST || !own_memory ? host : to_place;
    const int from_device = from_place == HOST || !own_memory ? host : from_place;
    while (omp_target_memcpy(to, from, bytes, 0, 0, to_device, from_device) != 0) {
        expect(this_round.has_faults);
    }
}

static void use(const struct range *range, devmem_access_mode mode, void *address)
{
    unsigned char bytes[LANE_MAX];
    if (mode & DEVMEM_READ) {
        copy_through_runtime(bytes, HOST, address, range->place, range->bytes);
        match_cells(range->cells, bytes, range->bytes);
    }
    if (mode & DEVMEM_WRITE) {
        draw_bytes(bytes, range->bytes);
        copy_through_runtime(address, range->place, bytes, HOST, range->bytes);
        set_cells(range->cells, bytes, range->bytes);
    }
}

static devmem_status run_deleter(DLManagedTensorVersioned *tensor)
{
    delete_tensor(tensor);
    return DEVMEM_OK;
}

static void use_as_tensor(const struct range *range, devmem_access_mode mode)
{
    devmem_buffer *slice = NULL;
    DLManagedTensorVersioned *tensor = NULL;
    const devmem_status status =
        CALL(devmem_buffer_slice(range->handle, range->offset, range->bytes, &slice));
    if (!judge(status, FALLIBLE | if_replaced(range))) {
        return;
    }
    judge(CALL(export_bytes(slice, range->place, mode, (int64_t)range->bytes, &tensor)), FALLIBLE);
    MUST(devmem_buffer_destroy(slice));
    if (tensor) {
        use(range, mode, (char *)tensor->dl_tensor.data + tensor->dl_tensor.byte_offset);
        MUST(run_deleter(tensor));
    }
}

static void use_in_access(const struct range *range, devmem_access_mode mode)
{
    devmem_access *access = NULL;
    const devmem_status status = CALL(devmem_access_begin(range->handle, range->place, mode,
                                                          range->offset, range->bytes, &access));
    if (judge(status, FALLIBLE | if_replaced(range))) {
        use(range, mode, devmem_access_address(access));
        MUST(devmem_access_end(access));
    }
}

void access_range(void)
{
    struct range range = draw_tracked_range();
    const bool holds = range.place != HOST && begin_hold(1);
    range.place = holds ? range.place : HOST;
    (one_in(4) ? use_as_tensor : use_in_access)(&range, draw_mode());
    if (holds) {
        end_hold(1);
    }
}

void access_two_ranges(void)
{
    struct range ranges[2];
    draw_pair(&ranges[0], &ranges[1]);
    if (ranges[0].slot == ranges[1].slot || !ranges[0].view->is_tracked ||
        !ranges[1].view->is_tracked || !begin_hold(2)) {
        return;
    }
    devmem_access_request requests[2];
    devmem_access *accesses[2];
    for (size_t index = 0; index < 2; index++) {
        const struct range *range = &ranges[index];
        requests[index] = (devmem_access_request){range->handle, range->place, draw_mode(),
                                                  range->offset, range->bytes};
    }
    const devmem_status status = CALL(devmem_access_begin_all(requests, 2, accesses));
    if (judge(status, FALLIBLE | if_replaced(&ranges[0]) | if_replaced(&ranges[1]))) {
        for (size_t index = 0; index < 2; index++) {
            use(&ranges[index], requests[index].mode, devmem_access_address(accesses[index]));
        }
        MUST(devmem_access_end_all(accesses, 2));
    }
    end_hold(2);
}
