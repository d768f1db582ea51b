#include "devices/attachment_records.h"

#include "base/error.h"
#include "base/host_memory.h"
#include "base/intervals.h"
#include "devices/registry.h"

struct record {
    struct dm_interval pointer;
    struct dm_attachment attachment;
};

static struct dm_lock lock;
static struct dm_intervals records[DM_DEVICES_MAX];

static struct record *first_in(const struct dm_device *device, const void *host, size_t bytes)
{
    struct dm_interval *next = dm_intervals_first_from(&records[device->id], (uintptr_t)host);
    return next && next->start < (uintptr_t)host + bytes ? (struct record *)next : NULL;
}

struct dm_attachment dm_attachment_of(const struct dm_device *device, const void *pointer_address)
{
    dm_lock(&lock);
    const struct record *record = first_in(device, pointer_address, 1);
    const struct dm_attachment attachment = record ? record->attachment : (struct dm_attachment){0};
    dm_unlock(&lock);
    return attachment;
}

devmem_status dm_attachment_record(const struct dm_device *device, const void *pointer_address,
                                   struct dm_attachment attachment)
{
    dm_lock(&lock);
    struct record *record = first_in(device, pointer_address, 1);
    if (!record && (record = dm_calloc(sizeof *record))) {
        record->pointer.start = (uintptr_t)pointer_address;
        record->pointer.end = record->pointer.start + sizeof(void *);
        dm_intervals_add(&records[device->id], &record->pointer);
    }
    if (record) {
        record->attachment = attachment;
    }
    dm_unlock(&lock);
    return record ? DEVMEM_OK : dm_fail_bookkeeping();
}

bool dm_has_attachment_records(const struct dm_device *device, const void *host, size_t bytes)
{
    dm_lock(&lock);
    const bool has = first_in(device, host, bytes);
    dm_unlock(&lock);
    return has;
}

void dm_forget_attachment_records(const struct dm_device *device, const void *host, size_t bytes)
{
    dm_lock(&lock);
    for (struct record *record = NULL; (record = first_in(device, host, bytes));) {
        dm_intervals_remove(&records[device->id], &record->pointer);
        dm_free(record);
    }
    dm_unlock(&lock);
}
