#include "devices/runtime.h"

#include "base/error.h"
#include "base/host_memory.h"
#include "devices/loss.h"
#include "devices/modules.h"

#include <omp.h>

/* With offloading disabled libomptarget keeps its devices' numbers, so the host's is not 0. */
static int number_of(const struct dm_device *device)
{
    return device->is_host ? omp_get_initial_device() : device->id;
}

bool dm_runtime_is_host(int number)
{
    return number == omp_get_initial_device();
}

/*
 * libomptarget's `update from` unlocks its mapping's mutex twice, the second time perhaps under
 * another thread that has looked up a neighbouring address.
 */
bool dm_directive_can_copy(const struct dm_device *device, enum dm_way way)
{
    return !device->avoids_directives &&
           !(DM_LIBOMPTARGET && way == DM_DOWNLOAD && device->own_memory);
}

void *dm_runtime_allocate(const struct dm_device *device, size_t bytes)
{
    void *address = dm_device_is_lost(device) ? NULL : omp_target_alloc(bytes, number_of(device));
    if (!address) {
        dm_device_proves_lost(device); /* so that the caller can tell why */
    }
    return address;
}

void dm_runtime_free(const struct dm_device *device, void *address)
{
    if (!dm_device_proves_lost(device)) {
        omp_target_free(address, number_of(device));
    }
}

/*
 * libomptarget accepts an association that overlaps a mapping. Testing both ends finds all such
 * mappings but one that lies wholly inside. That one shows afterwards: a lookup tries only the
 * mapping that starts nearest below the address, and so misses our last byte.
 */
static bool associate_checking(const struct dm_device *device, const char *host, size_t bytes,
                               void *address)
{
    const char *last = host + bytes - 1;
    if (dm_runtime_is_present(device, host) || dm_runtime_is_present(device, last) ||
        omp_target_associate_ptr(host, address, bytes, 0, device->id) != 0) {
        return false;
    }
    if (!dm_runtime_is_present(device, last)) {
        dm_runtime_disassociate(device, host);
        return false;
    }
    return true;
}

bool dm_runtime_associate(const struct dm_device *device, const void *host, size_t bytes,
                          void *address)
{
    return DM_LIBOMPTARGET ? associate_checking(device, host, bytes, address)
                           : omp_target_associate_ptr(host, address, bytes, 0, device->id) == 0;
}

/*
 * libomptarget frees a mapping's record, 96 bytes in version 19, and then unlocks the mutex inside
 * it. If another thread has allocated those bytes by then, the unlock corrupts them. So this makes
 * room for the record in glibc's cache for this thread, from which no other thread allocates: a
 * block that has just been freed is in that cache, and allocating it again leaves a free place.
 * docs/compilers.md says why nothing sounder can replace this.
 */
static void disassociate_keeping_the_record(const struct dm_device *device, const void *host)
{
    enum {
        SMALLEST = 80,
        SIZE_STEP = 16,
        SIZES = 4
    };
    void *volatile taken[SIZES];
    for (size_t index = 0; index < SIZES; index++) {
        taken[index] = dm_malloc(SMALLEST + index * SIZE_STEP);
        dm_free(taken[index]);
        taken[index] = dm_malloc(SMALLEST + index * SIZE_STEP);
    }
    omp_target_disassociate_ptr(host, device->id);
    for (size_t index = 0; index < SIZES; index++) {
        dm_free(taken[index]);
    }
}

void dm_runtime_disassociate(const struct dm_device *device, const void *host)
{
    if (DM_LIBOMPTARGET) {
        disassociate_keeping_the_record(device, host);
    } else {
        omp_target_disassociate_ptr(host, device->id);
    }
}

/*
 * omp_target_is_present tests one byte, but an association tests the range. It is undone before
 * anything can use it, so any address serves that no real mapping has.
 */
bool dm_runtime_is_unmapped(const struct dm_device *device, const void *host, size_t bytes)
{
    if (!dm_runtime_associate(device, host, bytes, (void *)1)) {
        return false;
    }
    dm_runtime_disassociate(device, host);
    return true;
}

bool dm_runtime_is_present(const struct dm_device *device, const void *host)
{
    return omp_target_is_present(host, number_of(device));
}

/* libgomp 12 has no omp_get_mapped_ptr. */
void *dm_runtime_translate(const struct dm_device *device, void *host)
{
    void *address = NULL;
#pragma omp target data device(device->id) use_device_ptr(host)
    address = host;
    return address;
}

/*
 * Where copies can return early, libgomp 12 and 14 copy within a device in whatever context the
 * thread has, and do not wait. Downloading one byte beforehand attaches the right context, and
 * another afterwards waits.
 */
static int copy_within(const struct dm_device *device, void *to, const void *from, size_t bytes)
{
    const int id = number_of(device);
    if (!device->hardware->runtime_wait) {
        return omp_target_memcpy(to, from, bytes, 0, 0, id, id);
    }
    const int host = omp_get_initial_device();
    char byte = 0;
    int error = omp_target_memcpy(&byte, from, 1, 0, 0, host, id);
    if (!error) {
        error = omp_target_memcpy(to, from, bytes, 0, 0, id, id);
    }
    return error ? error : omp_target_memcpy(&byte, to, 1, 0, 0, host, id);
}

static devmem_status copy(const struct dm_device *device, enum dm_way way, void *to,
                          const void *from, size_t bytes)
{
    if (dm_device_is_lost(device)) {
        return dm_device_check_not_lost(device);
    }
    if (device->hardware->copy && bytes > 0) {
        return dm_module_copy(device, way, to, from, bytes);
    }
    const int host = omp_get_initial_device();
    const int id = number_of(device);
    const int error = way == DM_WITHIN   ? copy_within(device, to, from, bytes)
                      : way == DM_UPLOAD ? omp_target_memcpy(to, from, bytes, 0, 0, id, host)
                                         : omp_target_memcpy(to, from, bytes, 0, 0, host, id);
    if (error && dm_device_proves_lost(device)) {
        return dm_device_check_not_lost(device);
    }
    if (error) {
        return dm_fail(DEVMEM_ERR_DEVICE,
                       "the OpenMP runtime failed to copy %zu bytes %s device %d (error %d); its "
                       "own message is on standard error",
                       bytes, dm_way_preposition(way), device->id, error);
    }
    return DEVMEM_OK;
}

devmem_status dm_runtime_copy(struct dm_device *device, enum dm_way way, void *to, const void *from,
                              size_t bytes)
{
    const devmem_status status = copy(device, way, to, from, bytes);
    if (status == DEVMEM_OK) {
        dm_device_count_copy(device, way, bytes);
    }
    return status;
}
