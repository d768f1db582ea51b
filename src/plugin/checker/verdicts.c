#include "plugin/checker/verdicts.h"

#include "base/compiler.h"
#include "plugin/checker/kernel.h"

#include <string.h>
#include <sys/mman.h>

enum {
    NEAR_NULL = 1 << 30 /* an index may be added to a null pointer */
};

const void *dm_kernel_site;
static DM_THREAD_LOCAL const void *unmapped_pointer;

void dm_note_unmapped_pointer(const void *pointer)
{
    unmapped_pointer = pointer;
}

void dm_say_kernel(struct dm_finding *finding, const void *code)
{
    if (code && dm_owner_of(code) == DM_PROGRAM_CODE) {
        dm_say_place(finding, "the access", code);
        dm_say(finding, ", in the kernel at ");
        dm_say_place(finding, "the kernel", dm_kernel_site);
        dm_say(finding, ",");
    } else {
        dm_say(finding, "the kernel at ");
        dm_say_place(finding, "the kernel", dm_kernel_site);
    }
}

static bool begin(struct dm_finding *finding, enum dm_kind kind, const struct dm_sighting *sighting)
{
    if (!dm_is_new(kind, sighting->code, dm_kernel_site)) {
        return false;
    }
    finding->kind = kind;
    dm_say_kernel(finding, sighting->code);
    if (kind != DM_KERNEL_CRASH && !sighting->has_no_address) {
        dm_say(finding, " %s ", sighting->writes ? "writes" : "reads");
    }
    return true;
}

static enum dm_kind kind_of_outside(const struct dm_checked *block, const unsigned char *address)
{
    const ptrdiff_t offset = address - block->start;
    if (!block->is_live) {
        return DM_USE_AFTER_UNMAP;
    }
    if (block->kind != DM_UNIFIED && block->device != dm_arena.shared->running.launch.device) {
        return DM_WRONG_DEVICE;
    }
    return block->members.count > 0 && offset >= -(ptrdiff_t)block->members.offset
               ? DM_UNMAPPED_MEMBER
               : DM_OUT_OF_BOUNDS;
}

static void explain_outside(struct dm_finding *finding, const struct dm_checked *block,
                            const struct dm_sighting *sighting)
{
    const ptrdiff_t offset = sighting->address - block->start;
    if (finding->kind == DM_UNMAPPED_MEMBER) {
        dm_say(finding,
               "at byte %td from the start of a struct, but only part of the struct is "
               "mapped, by ",
               offset + (ptrdiff_t)block->members.offset);
    } else {
        dm_say(finding, "byte %td of ", offset);
    }
    dm_say_block(finding, block);
    if (finding->kind == DM_UNMAPPED_MEMBER) {
        dm_say(finding, "; map that member too, or the whole struct");
    } else if (finding->kind == DM_WRONG_DEVICE) {
        dm_say(finding, ", but runs on device %d; run it on device %d, or copy the data",
               dm_arena.shared->running.launch.device, block->device);
    } else if (finding->kind == DM_USE_AFTER_UNMAP) {
        dm_say(finding, ", which ended at ");
        dm_say_place(finding, "ended here", block->end_site);
        dm_say(finding, "; keep it until its last use, or take the pointer again");
    } else {
        dm_say(finding, ", which is outside it; correct the index, or %s more",
               block->host ? "map" : "allocate");
    }
}

static bool is_host_memory(const void *address)
{
    unsigned char is_resident = 0;
    return !dm_arena_holds(address) && mincore(dm_page_start(address), 1, &is_resident) == 0;
}

static void explain_unmapped(struct dm_finding *finding, const struct dm_sighting *sighting)
{
    if (sighting->has_no_address) {
        dm_say(finding,
               " uses an address that no memory can have, or one that is misaligned; check "
               "that each pointer that it reads was mapped, and set");
        return;
    }
    dm_say(finding, "address %#zx, which is in no mapping", (size_t)sighting->address);
    if (unmapped_pointer && (uintptr_t)sighting->address < NEAR_NULL) {
        dm_say(finding, ". The kernel was given NULL for a pointer to ");
        dm_say_host_memory(finding, unmapped_pointer);
        dm_say(finding, ", since that is not on device %d; map it",
               dm_arena.shared->running.launch.device);
    } else {
        dm_say(finding,
               "; check that the pointer is set on the device, and that its data is mapped");
    }
}

static void judge_stray(struct dm_finding *finding, const struct dm_sighting *sighting)
{
    const struct dm_variable *variable = dm_variable_in(sighting->address, 1);
    const bool is_link = sighting->kind == DM_SAW_STATIC && variable;
    const bool is_host = !is_link && !sighting->has_no_address && !dm_shares_host_memory &&
                         is_host_memory(sighting->address);
    if (!begin(finding, is_host ? DM_HOST_POINTER : DM_UNMAPPED_POINTER, sighting)) {
        return;
    }
    if (!is_host && !is_link) {
        explain_unmapped(finding, sighting);
        return;
    }
    dm_say_host_memory(finding, sighting->address);
    dm_say(finding, "%s",
           is_link ? ", which is declared `link` and is not mapped there; map it before the kernel"
           : dm_static_at(sighting->address)
               ? ", which only the host has; map it, or name it in `declare target`"
               : ", through a host pointer, which a GPU cannot follow; map the data that it points "
                 "to as well");
}

static void judge(const struct dm_sighting *sighting)
{
    struct dm_finding finding = {0};
    const struct dm_checked *block = dm_block_near(sighting->address);
    if (sighting->kind == DM_SAW_CRASH) {
        if (begin(&finding, DM_KERNEL_CRASH, sighting)) {
            dm_say(&finding, " is ended by a signal: %s; run it without --check in a debugger",
                   strsignal((int)(uintptr_t)sighting->address));
        }
    } else if (sighting->kind == DM_SAW_UNWRITTEN && block) {
        if (begin(&finding, DM_UNINITIALISED_READ, sighting)) {
            dm_say(&finding, "byte %td of ", sighting->address - block->start);
            dm_say_block(&finding, block);
            dm_say(&finding, ", which was never uploaded or written; %s, or write it first",
                   block->host ? "map it `to` the device" : "copy data there");
        }
    } else if (block) {
        if (begin(&finding, kind_of_outside(block, sighting->address), sighting)) {
            explain_outside(&finding, block, sighting);
        }
    } else {
        judge_stray(&finding, sighting);
    }
    if (finding.length > 0) {
        dm_send(&finding);
    }
}

void dm_judge_sightings(void)
{
    struct dm_running *running = &dm_arena.shared->running;
    /* A pointer that was read from the wrong place explains a wild access that follows. */
    bool has_explanation = false;
    dm_sightings_lock();
    for (unsigned index = 0; index < running->sighting_count; index++) {
        const struct dm_sighting *sighting = &running->sightings[index];
        const bool is_wild = sighting->kind == DM_SAW_STRAY &&
                             (sighting->has_no_address || (intptr_t)sighting->address < 0);
        if (!is_wild || !has_explanation) {
            judge(sighting);
        }
        has_explanation = true;
    }
    running->sighting_count = 0;
    dm_sightings_unlock();
}
