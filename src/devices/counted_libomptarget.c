/* Counted mappings under libomptarget, through the entry points that Clang's directives call. */
#include "base/error.h"
#include "devices/attachment_records.h"
#include "devices/counted.h"
#include "devices/runtime.h"

#include <omp.h>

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
static unsigned char *add_reference(const struct dm_device *device, const unsigned char *host)
{
    return run(__tgt_target_data_begin_mapper, device, host, 0, TYPE_RETURN_ADDRESS);
}

bool dm_counted_is_present(const struct dm_device *device, const unsigned char *host)
{
    return dm_runtime_is_present(device, host);
}

unsigned char *dm_counted_translate(const struct dm_device *device, const unsigned char *host)
{
    return omp_get_mapped_ptr(host, device->id);
}

bool dm_counted_is_in_mapping(const struct dm_device *device, const unsigned char *start,
                              const unsigned char *host, size_t bytes, const unsigned char *address)
{
    (void)device, (void)start, (void)host, (void)bytes, (void)address;
    return false; /* this runtime cannot be asked */
}

const unsigned char *dm_counted_find_start(const struct dm_device *device,
                                           const unsigned char *host, const unsigned char *address)
{
    (void)device, (void)host, (void)address;
    return NULL;
}

struct dm_hold dm_counted_hold(const struct dm_device *device, const unsigned char *host,
                               size_t bytes)
{
    const unsigned char *last = host + bytes - 1;
    const unsigned char *end = add_reference(device, last);
    unsigned char *address = add_reference(device, host);
    /* Another thread may have mapped the range between the two. */
    end = address && !end ? add_reference(device, last) : end;
    return (struct dm_hold){.presence = !address && !end                        ? DM_ABSENT
                                        : address && end == address + bytes - 1 ? DM_INSIDE
                                                                                : DM_PARTLY_PRESENT,
                            .address = address,
                            .held = {address ? host : NULL, end ? last : NULL}};
}

void dm_counted_let_go(const struct dm_device *device, const struct dm_hold *hold)
{
    for (size_t index = 0; index < 2; index++) {
        if (hold->held[index]) {
            run(__tgt_target_data_end_mapper, device, hold->held[index], 0, 0);
        }
    }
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

devmem_status dm_counted_attach(struct dm_device *device, void *pointer_address)
{
    struct dm_attachment record = dm_attachment_of(device, pointer_address);
    const void *old = NULL;
    unsigned char *slot = dm_counted_translate(device, pointer_address);
    devmem_status status = dm_runtime_copy(device, DM_DOWNLOAD, &old, slot, sizeof old);
    if (status == DEVMEM_OK && old != record.on_device) {
        tell_runtime(device, pointer_address, record.on_host);
        status = dm_runtime_copy(device, DM_UPLOAD, slot, &record.on_device, sizeof old);
        record.count = 0; /* any count was for a mapping that has ended */
    } else if (record.count == 0) {
        record.count = 1; /* a directive has attached it */
    }
    record.count++;
    return status == DEVMEM_OK ? dm_attachment_record(device, pointer_address, record) : status;
}

devmem_status dm_counted_detach(struct dm_device *device, void *pointer_address)
{
    struct dm_attachment record = dm_attachment_of(device, pointer_address);
    const devmem_status status =
        record.count > 1
            ? DEVMEM_OK
            : dm_runtime_copy(device, DM_UPLOAD, dm_counted_translate(device, pointer_address),
                              pointer_address, sizeof(void *));
    if (status != DEVMEM_OK || record.count == 0) {
        return status;
    }
    record.count--;
    return dm_attachment_record(device, pointer_address, record);
}

#endif
