/* Attaching and detaching pointers. */
#include "base/error.h"
#include "buffer/overlaps.h"
#include "devices/attachment_records.h"
#include "devices/plugin_link.h"
#include "devices/runtime.h"
#include "transfer/by_address.h"

#include <devmem/map.h>

#include <stdlib.h>
#include <string.h>

devmem_status dm_check_pointer_address(const void *pointer_address)
{
    if (!pointer_address) {
        return dm_fail(DEVMEM_ERR_ARGUMENT, "the pointer's address is NULL");
    }
    return (uintptr_t)pointer_address % sizeof(void *)
               ? dm_fail(DEVMEM_ERR_ARGUMENT,
                         "%p is not aligned as a pointer is; give the pointer's own address, as in "
                         "&s.v",
                         pointer_address)
               : DEVMEM_OK;
}

void *dm_pointer_value(const void *pointer_address)
{
    void *value = NULL;
    memcpy(&value, pointer_address, sizeof value);
    return value;
}

devmem_status dm_pointers_examine(struct dm_device *device, const void *first, size_t bytes,
                                  struct dm_pointer_run *out)
{
    *out = (struct dm_pointer_run){
        .span = {.device = device, .host = (unsigned char *)first, .bytes = bytes}};
    devmem_status status = dm_span_locate(&out->span);
    if (status == DEVMEM_ERR_NOT_MAPPED) {
        return dm_fail(status,
                       "the pointer at %p is not itself mapped on device %d; map the struct or "
                       "table that holds it",
                       first, device->id);
    }
    if (status == DEVMEM_OK) {
        status = dm_counted_find_attached(dm_on_device(device, out->span.address), first, bytes,
                                          &out->attached);
    }
    return status;
}

int dm_compare_addresses(const void *left, const void *right)
{
    const uintptr_t a = *(const uintptr_t *)left;
    const uintptr_t b = *(const uintptr_t *)right;
    return (a > b) - (a < b);
}

bool dm_pointer_is_attached(const struct dm_pointer_run *run, const void *pointer_address)
{
    return run->attached &&
           bsearch(&(uintptr_t){(uintptr_t)pointer_address}, run->attached->pointers,
                   run->attached->count, sizeof(uintptr_t), dm_compare_addresses);
}

/* Where the record shows that the pointer is as it was, the device need not be asked. */
devmem_status dm_pointer_check_unchanged(const struct dm_pointer_run *run,
                                         const void *pointer_address)
{
    struct dm_device *device = run->span.device;
    if (!dm_pointer_is_attached(run, pointer_address)) {
        return DEVMEM_OK;
    }
    const void *data = dm_pointer_value(pointer_address);
    const void *wanted = data ? dm_counted_translate(device, data) : NULL;
    const void *current = dm_attachment_of(device, pointer_address).on_device;
    const devmem_status status =
        wanted && current == wanted
            ? DEVMEM_OK
            : dm_runtime_copy(device, DM_DOWNLOAD, &current,
                              run->span.address +
                                  ((const unsigned char *)pointer_address - run->span.host),
                              sizeof current);
    return status == DEVMEM_OK && current != wanted
               ? dm_fail(DEVMEM_ERR_BUSY,
                         "the pointer at %p has changed, but is still attached to other data on "
                         "device %d; "
                         "detach it first, and attach it again after the change",
                         pointer_address, device->id)
               : status;
}

devmem_status dm_pointer_attach(const struct dm_pointer_run *run, const void *pointer_address)
{
    struct dm_device *device = run->span.device;
    struct dm_attachment record = dm_attachment_of(device, pointer_address);
    record.on_host = dm_pointer_value(pointer_address);
    record.on_device = dm_counted_translate(device, record.on_host);
    if (!record.on_device) {
        return dm_fail(
            DEVMEM_ERR_NOT_MAPPED,
            "the pointer at %p points to %p, which is not mapped on device %d; map that first",
            pointer_address, record.on_host, device->id);
    }
    if (dm_look_for_window(device, (uintptr_t)record.on_host, 1).has_policy) {
        return dm_fail_tracked(device, record.on_host);
    }
    /*
     * libgomp counts a mapping's words from the mapping's start. If that is not aligned, libgomp
     * would copy some of the pointer's bytes.
     */
    if (!DM_LIBOMPTARGET && (uintptr_t)run->span.start % sizeof(void *)) {
        return dm_fail(
            DEVMEM_ERR_UNSUPPORTED,
            "the pointer at %p is in a mapping that begins at %p, which is not aligned as a "
            "pointer is; map the whole struct",
            pointer_address, (const void *)run->span.start);
    }
    /* libgomp would count an attachment to other data, and leave the device's pointer as it is. */
    devmem_status status = dm_pointer_check_unchanged(run, pointer_address);
    if (status == DEVMEM_OK) {
        status = dm_attachment_record(device, pointer_address, record);
    }
    if (status != DEVMEM_OK) {
        return status;
    }
    devmem_status upload = DEVMEM_OK;
    dm_directive_failure = &upload;
    status = dm_counted_attach(device, (void *)pointer_address);
    if (status == DEVMEM_OK && upload != DEVMEM_OK) {
        status = upload;
        dm_counted_detach(device, (void *)pointer_address);
    }
    dm_directive_failure = NULL;
    return status;
}

devmem_status dm_pointer_detach(struct dm_device *device, const void *pointer_address)
{
    devmem_status upload = DEVMEM_OK;
    dm_directive_failure = &upload;
    const devmem_status status = dm_counted_detach(device, (void *)pointer_address);
    dm_directive_failure = NULL;
    return status == DEVMEM_OK ? upload : status;
}

struct call {
    struct dm_device *device;
    void *pointer_address;
    bool attaches;
};

static devmem_status run(void *argument)
{
    const struct call *call = argument;
    const void *at = call->pointer_address;
    struct dm_pointer_run pointers;
    devmem_status status = dm_pointers_examine(call->device, at, sizeof(void *), &pointers);
    if (status == DEVMEM_OK && !call->attaches && dm_pointer_is_attached(&pointers, at)) {
        status = dm_pointer_detach(call->device, at);
    } else if (status == DEVMEM_OK && dm_pointer_value(at)) {
        status = call->attaches ? dm_pointer_attach(&pointers, at)
                                : dm_fail(DEVMEM_ERR_NOT_MAPPED,
                                          "the pointer at %p is not attached on device %d", at,
                                          call->device->id);
    }
    dm_attached_drop(pointers.attached);
    return status;
}

static devmem_status perform(const char *function, void *pointer_address, int id, bool attaches)
{
    dm_call_begin(function);
    struct call call = {NULL, pointer_address, attaches};
    devmem_status status = dm_span_check_call(DM_UPDATE, DEVMEM_TO, id, &call.device);
    if (status == DEVMEM_OK) {
        status = dm_check_pointer_address(pointer_address);
    }
    return dm_call_end(status == DEVMEM_OK && call.device ? dm_counted_run(call.device, run, &call)
                                                          : status);
}

devmem_status devmem_attach(void *pointer_address, int device)
{
    return perform(__func__, pointer_address, device, true);
}

devmem_status devmem_detach(void *pointer_address, int device)
{
    return perform(__func__, pointer_address, device, false);
}
