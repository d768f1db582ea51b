/* The accesses that the code in the program cannot settle by itself. */
#include "base/compiler.h"
#include "plugin/checker/blocks.h"
#include "plugin/checker/exact/exact.h"
#include "plugin/checker/exact/host_bytes.h"
#include "plugin/checker/exact/races.h"
#include "plugin/checker/kernel.h"
#include "plugin/checker/process.h"

#include <errno.h>

struct dm_exact_view DM_EXACT_VIEW;
bool dm_is_exact;

static bool has_checker, is_wanted;

static void see(enum dm_sighting_kind kind, const unsigned char *address, bool writes,
                const void *code)
{
    dm_sightings_lock();
    dm_add_sighting((struct dm_sighting){kind, code, address, false, writes},
                    kind == DM_SAW_STATIC);
    dm_sightings_unlock();
}

/* Code that does not report its accesses may have filled them, and then they have changed. */
static bool is_unwritten(const unsigned char *address, size_t bytes)
{
    const unsigned char *states = dm_states_at(address);
    const unsigned char *values = dm_open_address(address);
    const unsigned char fresh = dm_fresh_byte();
    size_t index = 0;
    while (index < bytes && !(states[index] & DM_BYTE_FILLED) && values[index] == fresh) {
        index++;
    }
    return index == bytes;
}

/* Faults explain what is not in the pages of a live block of the kernel's device. */
static void check_device_access(const unsigned char *address, size_t bytes, bool writes,
                                const void *code, bool may_be_unwritten)
{
    const struct dm_checked *block = dm_block_near(address);
    if (!block || !block->is_live || !block->is_exact || address < block->pages ||
        address >= block->pages_end ||
        (block->device != dm_arena.shared->running.launch.device && block->kind != DM_UNIFIED)) {
        return;
    }
    const size_t room = (size_t)(block->pages_end - address);
    const size_t count = bytes < room ? bytes : room;
    unsigned char *states = dm_states_at(address);
    size_t mapped = 0;
    for (; mapped < count && (states[mapped] & DM_BYTE_MAPPED); mapped++) {
    }
    if (mapped < count) {
        see(DM_SAW_OUTSIDE, address + mapped, writes, code);
    } else if (!writes && may_be_unwritten && is_unwritten(address, count)) {
        see(DM_SAW_UNWRITTEN, address, false, code);
    }
    for (size_t index = 0; index < mapped; index++) {
        if (writes) {
            states[index] |= DM_BYTE_FILLED | DM_BYTE_SEEN | DM_BYTE_WRITTEN;
        } else if (!(states[index] & DM_BYTE_SEEN)) {
            states[index] |= DM_BYTE_SEEN | DM_BYTE_READ;
        }
    }
    const size_t offset = dm_arena_offset(address);
    for (size_t page = offset / DM_PAGE; page <= (offset + count - 1) / DM_PAGE; page++) {
        dm_arena.touched_pages[page] = true;
    }
}

/* While a kernel runs, a variable's newest bytes are at its host address and not in its block. */
static void check_variable_access(const unsigned char *address, size_t bytes, bool writes,
                                  const void *code)
{
    static DM_THREAD_LOCAL const struct dm_binding *last; /* a kernel's threads end with it */
    if (!last || (size_t)(address - last->host) >= last->bytes) {
        last = dm_binding_at(address);
    }
    if (!last) {
        if (dm_is_host_static(address)) {
            see(DM_SAW_STATIC, address, writes, code);
            dm_end_failed_kernel();
        }
        return;
    }
    const unsigned char *on_device = last->address + (address - last->host);
    struct dm_checked *block = dm_block_near(on_device);
    if (block && !(writes ? block->written : block->read)) {
        dm_sightings_lock();
        dm_note_touch(block, !writes, writes);
        dm_sightings_unlock();
    }
    check_device_access(on_device, bytes, writes, code, *address == dm_fresh_byte());
}

static void check(const void *address, size_t bytes, bool writes, const void *code)
{
    const void *call = (const char *)code - 1;
    if (bytes == 0) {
        return;
    }
    if (dm_kernel_device() < 0) {
        const int saved = errno;
        dm_check_host_access(address, bytes, writes, call);
        errno = saved;
    } else if (dm_arena_holds(address)) {
        check_device_access(address, bytes, writes, call, true);
    } else if (dm_is_kernel_process) {
        check_variable_access(address, bytes, writes, call);
    }
}

static void begin_if_ready(void)
{
    if (!has_checker || !is_wanted || dm_is_exact) {
        return;
    }
    struct dm_exact_view *view = &DM_EXACT_VIEW;
    view->check = check;
    view->enter_function = dm_forget_stack_below;
    view->device_start = (uintptr_t)dm_arena.start + dm_arena.cell_zone;
    view->device_states = dm_arena.states + dm_arena.cell_zone;
    view->touched_pages = dm_arena.touched_pages + dm_arena.cell_zone / DM_PAGE;
    view->device_size = dm_arena.size - dm_arena.cell_zone;
    dm_is_exact = true;
    dm_state->queue_checks = &dm_queue_races;
}

void dm_exact_start(void)
{
    has_checker = true;
    begin_if_ready();
}

void dm_check_become_exact(void)
{
    is_wanted = true;
    begin_if_ready();
}

void dm_exact_enter_kernel_process(void)
{
    struct dm_exact_view *view = &DM_EXACT_VIEW;
    uintptr_t start = UINTPTR_MAX;
    uintptr_t end = 0;
    for (const struct dm_object *object = dm_objects; object; object = object->next) {
        start = (uintptr_t)object->data < start ? (uintptr_t)object->data : start;
        end = (uintptr_t)object->data_end > end ? (uintptr_t)object->data_end : end;
    }
    view->statics_start = start;
    view->statics_size = start < end ? end - start : 0;
}
