/* dladdr is not used: its lock is held while a library loads, and that may wait for libgomp's. */
#include "base/trace_sites.h"

#include <execinfo.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FRAMES = 24
};

static bool holds(const struct dl_phdr_info *object, uintptr_t address)
{
    for (int number = 0; number < object->dlpi_phnum; number++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[number];
        if (segment->p_type == PT_LOAD &&
            address - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz) {
            return true;
        }
    }
    return false;
}

static bool name_begins(const char *path, const char *prefix)
{
    const char *slash = strrchr(path, '/');
    return strncmp(slash ? slash + 1 : path, prefix, strlen(prefix)) == 0;
}

bool dm_trace_is_runtime(const char *path)
{
    return name_begins(path, "libgomp") || name_begins(path, "libdevmem.so") ||
           name_begins(path, "libdevmem_mpi.so") || name_begins(path, "libdevmem_fortran") ||
           name_begins(path, "emulator.so");
}

/* ---- Finding the caller ---- */

struct stack {
    void *frames[FRAMES];
    bool is_runtime[FRAMES];
    int count;
};

static int mark_frames(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct stack *stack = context;
    if (dm_trace_is_runtime(object->dlpi_name) || name_begins(object->dlpi_name, "libc.so")) {
        for (int index = 0; index < stack->count; index++) {
            stack->is_runtime[index] |= holds(object, (uintptr_t)stack->frames[index]);
        }
    }
    return 0;
}

void dm_trace_prepare_sites(void)
{
    void *frame = NULL;
    backtrace(&frame, 1);
}

uint64_t dm_trace_caller(void)
{
    struct stack stack = {0};
    stack.count = backtrace(stack.frames, FRAMES);
    dl_iterate_phdr(mark_frames, &stack);
    /* The first frame is this function's, or that of a sanitizer's backtrace(). */
    for (int index = 1; index < stack.count; index++) {
        if (!stack.is_runtime[index]) {
            return (uintptr_t)stack.frames[index] - 1; /* in the call, not after it */
        }
    }
    return 0;
}

/* ---- Describing a site ---- */

static void read_build_id(const unsigned char *notes, const ElfW(Phdr) * segment,
                          struct dm_trace_site *site)
{
    const size_t padding = segment->p_align == 8 ? 7 : 3;
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment->p_memsz;) {
        ElfW(Nhdr) note;
        memcpy(&note, notes + at, sizeof note);
        const size_t value = (at + sizeof note + note.n_namesz + padding) & ~padding;
        if (note.n_type == NT_GNU_BUILD_ID && value + note.n_descsz <= segment->p_memsz &&
            note.n_namesz == 4 && memcmp(notes + at + sizeof note, "GNU", 4) == 0) {
            for (size_t index = 0; index < note.n_descsz && index < sizeof site->build_id / 2;
                 index++) {
                snprintf(site->build_id + 2 * index, 3, "%02x", notes[value + index]);
            }
        }
        at = (value + note.n_descsz + padding) & ~padding;
    }
}

static int describe_if_inside(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct dm_trace_site *site = context;
    if (!holds(object, site->address)) {
        return 0;
    }
    site->address_in_object = site->address - object->dlpi_addr;
    const char *name = object->dlpi_name[0] ? object->dlpi_name : "/proc/self/exe";
    char path[PATH_MAX];
    snprintf(site->object, sizeof site->object, "%.*s", DM_TRACE_OBJECT_MAX - 1,
             realpath(name, path) ? path : name);
    for (int number = 0; number < object->dlpi_phnum; number++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[number];
        const uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_NOTE && holds(object, start)) {
            read_build_id((const unsigned char *)start, segment, site);
        }
    }
    return 1;
}

bool dm_trace_describe_site(uint64_t address, struct dm_trace_site *site)
{
    *site = (struct dm_trace_site){.address = address};
    return dl_iterate_phdr(describe_if_inside, site) != 0;
}
