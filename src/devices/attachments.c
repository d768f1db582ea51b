#include "devices/attachments.h"

#include "base/host_memory.h"
#include "base/watch.h"
#include "devices/emulation.h"
#include "devices/registry.h"
#include "devices/runtime.h"

#include <string.h>

/* Attaching uploads one pointer. While a device has seen no such upload, nothing has changed. */
static _Atomic(uint32_t) pointer_uploads[DM_DEVICES_MAX];

/* Set while this thread asks libgomp. It receives the size of the upload that libgomp tries. */
static DM_THREAD_LOCAL size_t *tried_upload;

bool dm_attachments_intercept(int device, size_t bytes)
{
    if (tried_upload) {
        *tried_upload = bytes;
    } else if (bytes == sizeof(void *) && dm_this_call.depth == 0 &&
               (unsigned)device < DM_DEVICES_MAX) {
        pointer_uploads[device]++;
    }
    return tried_upload != NULL;
}

struct dm_attachments dm_attachments_none(const struct dm_device *device)
{
    return (struct dm_attachments){pointer_uploads[device->id], false};
}

/*
 * libgomp updates a mapping that has had attachments a word at a time, and leaves those words out.
 * So an update of one byte, which the plugin does not carry out, tells the two kinds apart.
 */
static bool ask_libgomp(struct dm_device *device, unsigned char *host)
{
    size_t bytes = 0;
    tried_upload = &bytes;
    dm_run_directive(device, DM_UPDATE, DEVMEM_TO, host, 1);
    tried_upload = NULL;
    return bytes != 1;
}

/*
 * With no plugin of devmem's the runtime cannot be asked. But an attached pointer's host value
 * points at mapped memory. A struct or a table of rows has such a pointer near its start.
 */
static bool starts_with_mapped_pointer(const struct dm_device *device, const unsigned char *host,
                                       size_t bytes)
{
    static const size_t SEARCHED_BYTES = 64 << 10;
    static const uintptr_t LOWEST_POINTER = 64 << 10;
    static const uintptr_t HIGHEST_POINTER = (uintptr_t)1 << 48;
    const uintptr_t end = (uintptr_t)host + dm_min(bytes, SEARCHED_BYTES);
    uintptr_t word = 0;
    for (uintptr_t at = dm_round_up((uintptr_t)host, sizeof word); at + sizeof word <= end;
         at += sizeof word) {
        memcpy(&word, (void *)at, sizeof word);
        if (dm_is_watched) {
            dm_watch_define(&word, sizeof word);
        }
        if (word >= LOWEST_POINTER && word < HIGHEST_POINTER &&
            dm_runtime_is_present(device, (void *)word)) {
            return true;
        }
    }
    return false;
}

bool dm_attachments_exist(struct dm_attachments *known, struct dm_device *device,
                          unsigned char *host, size_t bytes)
{
    if (known->exist || bytes < sizeof(void *)) {
        return known->exist;
    }
    if (!device->has_plugin && device->id >= dm_emulator.offered) {
        return starts_with_mapped_pointer(device, host, bytes);
    }
    const uint32_t count = pointer_uploads[device->id];
    if (count != known->pointer_uploads) {
        *known = (struct dm_attachments){count, ask_libgomp(device, host)};
    }
    return known->exist;
}
