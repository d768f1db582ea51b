/* Counted mappings under libgomp. Its entry points are called for kinds that have no pragma in
 * GCC 12. */
#include "devices/counted.h"
#include "devices/link_variables.h"
#include "devices/runtime.h"

#include <omp.h>

#if !DM_LIBOMPTARGET

void GOMP_target_data_ext(int device, size_t count, const void **hosts, size_t *sizes,
                          unsigned short *kinds);
void GOMP_target_end_data(void);
void GOMP_target_enter_exit_data(int device, size_t count, const void **hosts, size_t *sizes,
                                 unsigned short *kinds, unsigned flags, void **depend);

enum {
    KIND_ALLOC = 0x00,
    KIND_TO = 0x01,
    KIND_FROM = 0x02,
    KIND_DELETE = 0x07,
    KIND_COUNT_IF_PRESENT = 0x0F,
    KIND_TRANSLATE_IF_PRESENT = 0x10,
    KIND_RELEASE = 0x17,
    KIND_ATTACH = 0x50,
    KIND_DETACH = 0x51,
    KIND_IMPLICIT = 0x60, /* joins a mapping that lies within the range, where libgomp would exit */
    FLAG_EXIT = 2,
};

static void enter_or_exit(const struct dm_device *device, const void *host, size_t bytes,
                          unsigned short kind, unsigned flags)
{
    GOMP_target_enter_exit_data(device->id, 1, &host, &bytes, &kind, flags, NULL);
}

/* libgomp also translates the byte just after a mapping, and leaves any other unmapped one as it
 * is. */
static unsigned char *translate(const struct dm_device *device, const unsigned char *host)
{
    const void *address = host;
    GOMP_target_data_ext(device->id, 1, &address, &(size_t){0},
                         &(unsigned short){KIND_TRANSLATE_IF_PRESENT});
    GOMP_target_end_data();
    return (unsigned char *)address;
}

/* To libgomp a `link` variable is always present. If it is not mapped, a map gives it a new
 * address. */
bool dm_counted_is_present(const struct dm_device *device, const unsigned char *host)
{
    const bool is_present = dm_runtime_is_present(device, host);
    if (!is_present || !dm_may_be_link_variable(host)) {
        return is_present;
    }
    const unsigned char *before = translate(device, host);
    const void *start = host;
    GOMP_target_data_ext(device->id, 1, &start, &(size_t){1}, &(unsigned short){KIND_ALLOC});
    const bool was_mapped = translate(device, host) == before;
    GOMP_target_end_data();
    return was_mapped;
}

unsigned char *dm_counted_translate(const struct dm_device *device, const unsigned char *host)
{
    unsigned char *address = translate(device, host);
    return dm_counted_is_present(device, host) ? address : NULL;
}

/*
 * Opens a data region, which holds the byte's mapping if it has one. It gives the byte's device
 * address only if that proves that it had: the next byte's must follow it, and neither may be the
 * host's own.
 */
static unsigned char *open_region(const struct dm_device *device, const unsigned char *host)
{
    const void *hosts[] = {host, host + 1, host};
    size_t sizes[] = {0, 0, 0};
    unsigned short kinds[] = {KIND_TRANSLATE_IF_PRESENT, KIND_TRANSLATE_IF_PRESENT,
                              KIND_COUNT_IF_PRESENT};
    GOMP_target_data_ext(device->id, 3, hosts, sizes, kinds);
    unsigned char *address = (unsigned char *)hosts[0];
    return address != host && hosts[1] == address + 1 ? address : NULL;
}

/*
 * Where something is mapped, an association changes nothing. It succeeds only if one mapping holds
 * the whole range, and that mapping begins at the device address that it is given.
 */
bool dm_counted_is_in_mapping(const struct dm_device *device, const unsigned char *start,
                              const unsigned char *host, size_t bytes, const unsigned char *address)
{
    const uintptr_t first = (uintptr_t)address - ((uintptr_t)host - (uintptr_t)start);
    return start && start <= host &&
           omp_target_associate_ptr(host, (void *)first, bytes, 0, device->id) == 0;
}

/* libgomp can only confirm a guess. The last guess takes a search, so its results are kept. */
const unsigned char *dm_counted_find_start(const struct dm_device *device,
                                           const unsigned char *host, const unsigned char *address)
{
    enum {
        KEPT = 8
    };
    static DM_THREAD_LOCAL const unsigned char *found[KEPT];
    static DM_THREAD_LOCAL unsigned searches;
    const unsigned char *block = dm_lent_block_of(address);
    const unsigned char *start = block ? host - (address - block) : host;
    for (size_t index = 0; !dm_counted_is_in_mapping(device, start, host, 1, address); index++) {
        if (index > KEPT) {
            return NULL;
        }
        start = index < KEPT
                    ? found[index]
                    : (found[searches++ % KEPT] = dm_counted_reach(device, host, address, -1));
    }
    return start;
}

/*
 * An end that is mapped is held while the other is looked at, so another thread's maps and unmaps
 * of the same range cannot make it seem partly present. Where no hold can be proved, as for memory
 * that is mapped onto itself, the same answer must come many times.
 */
struct dm_hold dm_counted_hold(const struct dm_device *device, const unsigned char *host,
                               size_t bytes)
{
    enum {
        TRIES = 256 /* a thread that maps and unmaps in a loop can spoil many in a row */
    };
    const unsigned char *last = host + bytes - 1;
    struct dm_hold hold = {.presence = DM_PARTLY_PRESENT};
    while (!hold.address && hold.regions < TRIES) {
        const bool has_first = dm_counted_is_present(device, host);
        if (!has_first && !dm_counted_is_present(device, last)) {
            hold.presence = DM_ABSENT;
            return hold;
        }
        unsigned char *address = open_region(device, has_first ? host : last);
        hold.regions++;
        if (address && !has_first && !dm_counted_is_present(device, host)) {
            return hold;
        }
        hold.address = has_first ? address : NULL;
    }
    /* Without a hold, a question about the start could itself make an association. */
    hold.start = hold.address ? dm_counted_find_start(device, host, hold.address) : NULL;
    hold.address = hold.address ? hold.address : dm_counted_translate(device, host);
    if (!hold.address && !dm_counted_is_present(device, last)) {
        hold.presence = DM_ABSENT;
    }
    if (hold.start
            ? dm_counted_is_in_mapping(device, hold.start, host, bytes, hold.address)
            : hold.address && dm_counted_translate(device, last) == hold.address + bytes - 1) {
        hold.presence = DM_INSIDE;
    }
    return hold;
}

void dm_counted_let_go(const struct dm_device *device, const struct dm_hold *hold)
{
    (void)device;
    for (unsigned region = 0; region < hold->regions; region++) {
        GOMP_target_end_data();
    }
}

/* The region makes or joins the mapping in one step, and gives up just what it took if that was
 * wrong. */
bool dm_counted_enter(const struct dm_device *device, const unsigned char *host, size_t bytes,
                      bool uploads)
{
    const void *start = host;
    unsigned short kind = KIND_IMPLICIT | (uploads ? KIND_TO : KIND_ALLOC);
    GOMP_target_data_ext(device->id, 1, &start, &(size_t){bytes}, &kind);
    const bool is_whole =
        dm_counted_is_present(device, host) && dm_counted_is_present(device, host + bytes - 1);
    if (is_whole) {
        enter_or_exit(device, host, bytes, KIND_ALLOC, 0);
    }
    GOMP_target_end_data();
    return is_whole;
}

void dm_counted_exit(const struct dm_device *device, unsigned char *host, size_t bytes,
                     devmem_direction direction)
{
    enter_or_exit(device, host, bytes,
                  direction == DEVMEM_DELETE    ? KIND_DELETE
                  : direction == DEVMEM_RELEASE ? KIND_RELEASE
                                                : KIND_FROM,
                  FLAG_EXIT);
}

devmem_status dm_counted_attach(struct dm_device *device, void *pointer_address)
{
    enter_or_exit(device, pointer_address, 0, KIND_ATTACH, 0);
    dm_counted_note_attachment(device, pointer_address, true);
    return DEVMEM_OK;
}

devmem_status dm_counted_detach(struct dm_device *device, void *pointer_address)
{
    const unsigned uploads = dm_own_word_uploads; /* only the last detach makes one */
    enter_or_exit(device, pointer_address, 0, KIND_DETACH, FLAG_EXIT);
    dm_counted_note_attachment(device, pointer_address, dm_own_word_uploads == uploads);
    return DEVMEM_OK;
}

#endif
