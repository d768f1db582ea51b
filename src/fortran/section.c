#include "section.h"

#include "outcome.h"

/* A dimension that has more than one element. */
struct step {
    size_t count, bytes;
};

/*
 * gfortran does not raise a negative extent to 0. So the -1 that marks an assumed-size array is
 * also the last extent of a(3:1), and the two cannot be told apart.
 */
static bool is_empty(const CFI_cdesc_t *array)
{
    for (int index = 0; index < array->rank; index++) {
        const CFI_index_t extent = array->dim[index].extent;
        if (extent <= 0 && (extent != -1 || index < array->rank - 1)) {
            return true;
        }
    }
    return array->elem_len == 0;
}

/* Lists the steps from the shortest up, and moves the section's start to its lowest address. */
static size_t list_steps(const CFI_cdesc_t *array, struct dm_section *section, struct step *steps)
{
    size_t count = 0;
    for (int index = 0; index < array->rank; index++) {
        const CFI_index_t extent = array->dim[index].extent;
        CFI_index_t stride = array->dim[index].sm;
        if (extent == 1) {
            continue;
        }
        if (stride < 0) {
            section->start += stride * (extent - 1);
            section->is_reordered = true;
            stride = -stride;
        }
        size_t position = count++;
        for (; position > 0 && steps[position - 1].bytes > (size_t)stride; position--) {
            steps[position] = steps[position - 1];
            section->is_reordered = true;
        }
        steps[position] = (struct step){(size_t)extent, (size_t)stride};
    }
    return count;
}

/* A step that goes on where the last dimension ends only makes that one longer. */
static void add_step(struct dm_section *section, struct step step)
{
    const size_t last = section->dimensions - 1;
    const size_t last_pitch = last == 0 ? 1 : section->pitches[last - 1];
    if (step.bytes == section->extent[last] * last_pitch) {
        section->extent[last] *= step.count;
    } else if (section->dimensions < DEVMEM_RECT_MAX) {
        section->pitches[last] = step.bytes;
        section->extent[section->dimensions++] = step.count;
    } else {
        section->fault = DM_SECTION_TOO_MANY_STRIDES;
    }
    section->span += (step.count - 1) * step.bytes;
}

struct dm_section dm_section_of(const CFI_cdesc_t *array)
{
    struct dm_section section = {.start = array->base_addr, .dimensions = 1};
    if (!array->base_addr) {
        section.fault = DM_SECTION_UNALLOCATED;
    } else if (is_empty(array)) {
        return section;
    } else if (array->rank > 0 && array->dim[array->rank - 1].extent == -1) {
        section.fault = DM_SECTION_ASSUMED_SIZE;
    } else {
        struct step steps[CFI_MAX_RANK];
        const size_t count = list_steps(array, &section, steps);
        section.span = section.extent[0] = array->elem_len;
        for (size_t index = 0; index < count; index++) {
            add_step(&section, steps[index]);
        }
    }
    return section;
}

devmem_status dm_section_check(const struct dm_section *section)
{
    switch (section->fault) {
    case DM_SECTION_OK:
        return DEVMEM_OK;
    case DM_SECTION_UNALLOCATED:
        return dm_refuse(DEVMEM_ERR_ARGUMENT,
                         "the array is not allocated, or is a pointer that is not associated");
    case DM_SECTION_ASSUMED_SIZE:
        return dm_refuse(DEVMEM_ERR_ARGUMENT,
                         "the array is assumed-size, so give its last bound, as in a(:, 1:n); or "
                         "its last bounds are like 3:1, so write that empty range as 3:2");
    default:
        return dm_refuse(DEVMEM_ERR_UNSUPPORTED,
                         "the section has gaps in more than %d dimensions; name it in parts",
                         DEVMEM_RECT_MAX - 1);
    }
}

devmem_status dm_section_check_contiguous(const struct dm_section *section, const char *remedy)
{
    if (section->dimensions > 1) {
        return dm_refuse(DEVMEM_ERR_ARGUMENT,
                         "the section is not contiguous: it has runs of %zu bytes that begin %zu "
                         "bytes apart; %s",
                         section->extent[0], section->pitches[0], remedy);
    }
    return dm_section_check(section);
}
