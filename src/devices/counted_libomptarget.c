/* Counted mappings under libomptarget, through the entry points that Clang's directives call. */
#include "base/error.h"
#include "base/host_memory.h"
#include "base/intervals.h"
#include "devices/counted.h"
#include "devices/registry.h"
#include "devices/runtime.h"

#include <string.h>

#if DM_LIBOMPTARGET

typedef void mapper(void *location, int64_t device, int32_t count, const void **bases,
                    const void **starts, int64_t *sizes, int64_t *types, void **names,
                    void **mappers);
mapper __tgt_target_data_begin_mapper, __tgt_target_data_end_mapper;

enum {
    TYPE_TO = 0x1,
    TYPE_FROM = 0x2,
    TYPE_DELETE = 0x8,
    TYPE_POINTER_AND_DATA = 0x10,
    TYPE_RETURN_ADDRESS = 0x40,
    TYPE_IMPLICIT =
        0x200, /* joins a mapping that overlaps the range, where the runtime would abort */
};

static const int64_t MEMBER_OF_FIRST = INT64_C(1) << 48;

/* Gives what the runtime leaves in the clause's base. */
static unsigned char *run(mapper *call, const struct dm_device *device, const void *host,
                          size_t bytes, int64_t type)
{
    const void *base = host;
    call(NULL, device->id, 1, &base, &host, &(int64_t){(int64_t)bytes}, &type, NULL, NULL);
    return (unsigned char *)base;
}

/* An empty clause adds a reference if the byte is mapped, and otherwise gives NULL. */
static unsigned char *hold(const struct dm_device *device, const unsigned char *host)
{
    return run(__tgt_target_data_begin_mapper, device, host, 0, TYPE_RETURN_ADDRESS);
}

static void let_go(const struct dm_device *device, const unsigned char *host)
{
    run(__tgt_target_data_end_mapper, device, host, 0, 0);
}

unsigned char *dm_counted_translate(const struct dm_device *device, const unsigned char *host)
{
    unsigned char *address = hold(device, host);
    if (address) {
        let_go(device, host);
    }
    return address;
}

bool dm_counted_begins_at(const struct dm_device *device, const unsigned char *start,
                          const unsigned char *host, size_t bytes)
{
    (void)bytes;
    const unsigned char *address = dm_counted_translate(device, start);
    return dm_counted_translate(device, host) == address + (host - start) &&
           dm_counted_translate(device, start - 1) + 1 != address;
}

enum dm_presence dm_counted_look_up(const struct dm_device *device, const unsigned char *host,
                                    size_t bytes, unsigned char **address)
{
    const unsigned char *last = host + bytes - 1;
    const unsigned char *end = hold(device, last);
    *address = hold(device, host);
    /* Another thread may have mapped the range between the two. */
    end = *address && !end ? hold(device, last) : end;
    if (*address) {
        let_go(device, host);
    }
    if (end) {
        let_go(device, last);
    }
    return !*address && !end                         ? DM_ABSENT
           : *address && end == *address + bytes - 1 ? DM_INSIDE
                                                     : DM_PARTLY_PRESENT;
}

bool dm_counted_enter(const struct dm_device *device, const unsigned char *host, size_t bytes,
                      bool uploads)
{
    run(__tgt_target_data_begin_mapper, device, host, bytes,
        TYPE_IMPLICIT | (uploads ? TYPE_TO : 0));
    const bool is_whole =
        dm_runtime_is_present(device, host) && dm_runtime_is_present(device, host + bytes - 1);
    if (!is_whole) {
        run(__tgt_target_data_end_mapper, device, host, bytes, TYPE_IMPLICIT);
    }
    return is_whole;
}

void dm_counted_exit(const struct dm_device *device, unsigned char *host, size_t bytes,
                     devmem_direction direction)
{
    run(__tgt_target_data_end_mapper, device, host, bytes,
        direction == DEVMEM_DELETE    ? TYPE_DELETE
        : direction == DEVMEM_RELEASE ? 0
                                      : TYPE_FROM);
}

/*
 * ---- Attachments ----
 *
 * This runtime neither counts them nor undoes them, so devmem does both. It is told of them all the
 * same, so that the program's own updates keep the pointers apart.
 */

struct attachment {
    struct dm_interval pointer;
    size_t count;
};

static struct dm_lock lock = {.rank = DM_RANK_DRIVER};
static struct dm_intervals attachments[DM_DEVICES_MAX];

static struct attachment *find(const struct dm_device *device, const void *pointer_address)
{
    return (struct attachment *)dm_intervals_at(&attachments[device->id],
                                                (uintptr_t)pointer_address);
}

static void tell_runtime(const struct dm_device *device, const void *pointer_address,
                         const void *data)
{
    mapper *const calls[] = {__tgt_target_data_begin_mapper, __tgt_target_data_end_mapper};
    for (size_t index = 0; index < 2; index++) {
        const void *bases[] = {pointer_address, pointer_address};
        const void *starts[] = {pointer_address, data};
        int64_t sizes[] = {sizeof data, 1};
        int64_t types[] = {0, TYPE_POINTER_AND_DATA | MEMBER_OF_FIRST};
        calls[index](NULL, device->id, 2, bases, starts, sizes, types, NULL, NULL);
    }
}

static devmem_status attach(struct dm_device *device, void *pointer_address,
                            struct attachment *record)
{
    const void *data = NULL;
    const void *old = NULL;
    memcpy(&data, pointer_address, sizeof data);
    const void *on_device = dm_counted_translate(device, data);
    unsigned char *slot = dm_counted_translate(device, pointer_address);
    devmem_status status = dm_runtime_copy(device, DM_DOWNLOAD, &old, slot, sizeof old);
    if (status == DEVMEM_OK && old != on_device) {
        tell_runtime(device, pointer_address, data);
        status = dm_runtime_copy(device, DM_UPLOAD, slot, &on_device, sizeof on_device);
        record->count = 0; /* any count was for a mapping that has ended */
    } else if (record->count == 0) {
        record->count = 1; /* a directive has attached it */
    }
    record->count += status == DEVMEM_OK;
    return status;
}

devmem_status dm_counted_attach(struct dm_device *device, void *pointer_address)
{
    dm_lock(&lock);
    struct attachment *record = find(device, pointer_address);
    if (!record && (record = dm_calloc(sizeof *record))) {
        record->pointer.start = (uintptr_t)pointer_address;
        record->pointer.end = record->pointer.start + 1;
        dm_intervals_add(&attachments[device->id], &record->pointer);
    }
    const devmem_status status =
        record ? attach(device, pointer_address, record) : dm_fail_bookkeeping();
    dm_unlock(&lock);
    dm_attachments_note_change();
    return status;
}

devmem_status dm_counted_detach(struct dm_device *device, void *pointer_address)
{
    devmem_status status = DEVMEM_OK;
    dm_lock(&lock);
    struct attachment *record = find(device, pointer_address);
    if (record && record->count > 1) {
        record->count--;
    } else {
        status = dm_runtime_copy(device, DM_UPLOAD, dm_counted_translate(device, pointer_address),
                                 pointer_address, sizeof(void *));
        if (record && status == DEVMEM_OK) {
            dm_intervals_remove(&attachments[device->id], &record->pointer);
            dm_free(record);
        }
    }
    dm_unlock(&lock);
    return status;
}

#endif
