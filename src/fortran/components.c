/*
 * Attaching the allocatable and pointer components of derived types.
 *
 * Fortran cannot name the address of a component's descriptor. But the descriptor is inside the
 * parent, and holds the address of the component's first element, so a search finds that word.
 */
#include "outcome.h"
#include "places.h"
#include "section.h"

#include <devmem/map.h>

#include <stdint.h>
#include <string.h>

typedef devmem_status (*pointer_call)(void *pointer_address, int device);

/* The first word of `parent` at or after `from` that holds `address`, or NULL. */
static char *next_pointer(const struct dm_section *parent, char *from, const void *address)
{
    const char *end = parent->start + parent->span;
    for (char *word = from + -(uintptr_t)from % sizeof address; word + sizeof address <= end;
         word += sizeof address) {
        if (memcmp(word, &address, sizeof address) == 0) {
            return word;
        }
    }
    return NULL;
}

/* Several components may point to the same data. The call is made for all of them, or for none. */
static devmem_status change_pointers(const struct dm_section *parent, const void *address,
                                     int device, pointer_call change, pointer_call undo)
{
    char *first = next_pointer(parent, parent->start, address);
    if (!first) {
        return dm_refuse(DEVMEM_ERR_ARGUMENT,
                         "no allocatable or pointer component of the parent begins where this "
                         "array does; pass a variable and all of one such component, as in "
                         "(grid, grid%%cells)");
    }
    struct dm_outcome outcome = {DEVMEM_OK};
    for (char *word = first; word; word = next_pointer(parent, word + 1, address)) {
        dm_keep_first_failure(&outcome, change(word, device));
        if (outcome.status != DEVMEM_OK) {
            for (char *done = first; done != word; done = next_pointer(parent, done + 1, address)) {
                undo(done, device);
            }
            break;
        }
    }
    return dm_restore(&outcome);
}

/* gfortran's descriptor of an array, up to its dimensions, which have three words each. */
struct descriptor {
    void *address;
    size_t offset, element_size;
    int32_t version;
    int8_t rank, type;
    int16_t attribute;
    size_t span;
};

/* The component may have been allocated anew since its parent went up, or that had no upload. */
static devmem_status upload_bounds(const struct dm_section *parent, const CFI_cdesc_t *component,
                                   int device)
{
    const size_t bytes = sizeof(struct descriptor) + (size_t)component->rank * 3 * sizeof(size_t);
    const void *address = component->base_addr;
    devmem_status status = DEVMEM_OK;
    for (char *word = next_pointer(parent, parent->start, address); word && status == DEVMEM_OK;
         word = next_pointer(parent, word + 1, address)) {
        const struct descriptor *found = (const void *)word;
        if (component->rank > 0 && bytes <= (size_t)(parent->start + parent->span - word) &&
            found->rank == component->rank && found->element_size == component->elem_len) {
            status = devmem_sync(word + sizeof address, bytes - sizeof address, device, DEVMEM_TO);
        }
    }
    return status;
}

static devmem_status change_component(const CFI_cdesc_t *parent, const CFI_cdesc_t *component,
                                      const int *device, pointer_call change, pointer_call undo)
{
    const struct dm_section outer = dm_section_of(parent);
    const struct dm_section inner = dm_section_of(component);
    devmem_status status =
        dm_section_check_contiguous(&outer, "pass the one element that has the component");
    if (status == DEVMEM_OK) {
        status = dm_section_check(&inner);
    }
    if (status != DEVMEM_OK || inner.span == 0) {
        return status;
    }
    const int id = dm_device_or_default(device);
    status = change_pointers(&outer, component->base_addr, id, change, undo);
    if (status != DEVMEM_OK || change != devmem_attach) {
        return status;
    }
    struct dm_outcome outcome = {DEVMEM_OK};
    dm_keep_first_failure(&outcome, upload_bounds(&outer, component, id));
    if (outcome.status != DEVMEM_OK) {
        change_pointers(&outer, component->base_addr, id, undo, change);
    }
    return dm_restore(&outcome);
}

void devmem_fortran_attach(const CFI_cdesc_t *parent, const CFI_cdesc_t *component,
                           const int *device, int *stat, const CFI_cdesc_t *errmsg)
{
    dm_finish("devmem_attach",
              change_component(parent, component, device, devmem_attach, devmem_detach), stat,
              errmsg);
}

void devmem_fortran_detach(const CFI_cdesc_t *parent, const CFI_cdesc_t *component,
                           const int *device, int *stat, const CFI_cdesc_t *errmsg)
{
    dm_finish("devmem_detach",
              change_component(parent, component, device, devmem_detach, devmem_attach), stat,
              errmsg);
}
