#include "memory/host_bytes.h"

#include "base/error.h"
#include "base/host_memory.h"
#include "base/text.h"
#include "base/watch.h"
#include "devices/emulation.h"
#include "devices/fast_path.h"
#include "devices/registry.h"
#include "memory/pinned.h"
#include "memory/pool.h"

#include <string.h>
#include <sys/mman.h>

static const size_t HUGE_PAGE = 2 * DM_MIB;

#define fail_host_memory(size)                                                                     \
    dm_fail(DEVMEM_ERR_HOST_MEMORY, "the host cannot supply %zu bytes (%s)", size,                 \
            dm_size(size).text)

static devmem_status check_unified(struct dm_device *device, size_t size)
{
    if (!device->has_managed_memory) {
        return dm_fail(DEVMEM_ERR_UNSUPPORTED, "device %d (%s) has no unified memory%s", device->id,
                       device->name,
                       device->info.has_managed_memory && device->hardware->managed_allocate
                           ? " without the fast path"
                           : "");
    }
    /* The driver would grant more than fits, and a kernel that then touches it all can hang. */
    return device->own_memory ? dm_pool_check_room(device, size) : DEVMEM_OK;
}

/* A tool's own red zones begin only beyond what dm_alloc_aligned() adds. */
static void forbid_padding(unsigned char *allocation, unsigned char *address, size_t size)
{
    const size_t before = (size_t)(address - allocation);
    dm_watch_forbid(allocation, before);
    dm_watch_forbid(address + size, DM_HOST_ALIGNMENT - 1 - before);
}

/* Memory that was to be pinned is meant for transfers, in which the kernel looks up every page. */
static void *allocate_huge_pages(size_t size, void **allocation)
{
    *allocation =
        size <= DM_REQUEST_MAX ? aligned_alloc(HUGE_PAGE, dm_round_up(size, HUGE_PAGE)) : NULL;
    if (*allocation) {
        madvise(*allocation, size, MADV_HUGEPAGE);
    }
    return *allocation;
}

devmem_status dm_host_bytes_allocate(size_t size, unsigned flags, struct dm_device *device,
                                     struct dm_host_bytes *out, unsigned char **address)
{
    const bool zeroed = !(flags & DEVMEM_UNINITIALIZED);
    struct dm_host_bytes bytes = {
        .unified_with = device, .size = size, .flags = flags & DEVMEM_PINNED};
    devmem_status status = device ? check_unified(device, size) : DEVMEM_OK;
    if (status != DEVMEM_OK) {
        return status;
    }
    struct dm_block *block = bytes.flags ? dm_pinned_allocate(size) : NULL;
    if (block) {
        bytes.kind = DM_HOST_PINNED_BLOCK;
        bytes.allocation = block;
        *address = (unsigned char *)block->address;
    } else if (device && device->info.has_managed_memory && device->native->managed_allocate) {
        bytes.kind = DM_HOST_MANAGED;
        status = dm_managed_allocate(device, dm_max(size, 1), &bytes.allocation);
        *address = bytes.allocation;
    } else if (device && device->own_memory && device->id < dm_emulator.offered) {
        bytes.kind = DM_HOST_EMULATED;
        *address = bytes.allocation = dm_emulator.allocate_unified(dm_max(size, 1));
        status = *address ? DEVMEM_OK : fail_host_memory(size);
    } else {
        bytes.kind = DM_HOST_HEAP;
        *address = bytes.flags && !zeroed && size >= HUGE_PAGE && !dm_is_watched
                       ? allocate_huge_pages(size, &bytes.allocation)
                       : dm_alloc_aligned(size, zeroed, &bytes.allocation);
        if (!bytes.allocation) {
            status = fail_host_memory(size);
        } else if (dm_is_watched) {
            forbid_padding(bytes.allocation, *address, size);
        }
    }
    if (status == DEVMEM_OK) {
        if (zeroed && bytes.kind != DM_HOST_HEAP) {
            memset(*address, 0, size);
        }
        if (device && device->own_memory) {
            dm_pool_of(device)->unified_bytes += size;
        }
        *out = bytes;
    }
    return status;
}

struct dm_host_bytes dm_host_bytes_pin(void *address, size_t size, bool read_only)
{
    struct dm_pin *pin = dm_pin(address, size, read_only);
    return (struct dm_host_bytes){.allocation = pin,
                                  .kind = pin ? DM_HOST_PINNED_IN_PLACE : DM_HOST_NOT_OURS};
}

void dm_host_bytes_free(struct dm_host_bytes *bytes)
{
    if (bytes->unified_with && bytes->unified_with->own_memory) {
        dm_pool_of(bytes->unified_with)->unified_bytes -= bytes->size;
    }
    switch (bytes->kind) {
    case DM_HOST_NOT_OURS:
        break;
    case DM_HOST_HEAP:
        dm_free(bytes->allocation);
        break;
    case DM_HOST_PINNED_BLOCK:
        dm_pinned_free(bytes->allocation);
        break;
    case DM_HOST_PINNED_IN_PLACE:
        dm_unpin(bytes->allocation);
        break;
    case DM_HOST_EMULATED:
        dm_emulator.free_unified(bytes->allocation);
        break;
    case DM_HOST_MANAGED:
        if (dm_registry_is_running()) {
            dm_managed_free(bytes->unified_with, bytes->allocation);
        }
        break;
    }
    *bytes = (struct dm_host_bytes){0};
}

devmem_status dm_host_bytes_check(const struct dm_host_bytes *bytes)
{
    return bytes->kind == DM_HOST_MANAGED ? dm_registry_check_usable() : DEVMEM_OK;
}
