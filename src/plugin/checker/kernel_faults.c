/*
 * What a running kernel's faults tell. A block's pages are opened as the kernel reaches them. In a
 * careful launch, a page that is only partly the kernel's to use is opened for one instruction at a
 * time, for a while, so that each access is seen.
 */
#include "base/compiler.h"
#include "plugin/checker/findings.h"
#include "plugin/checker/kernel.h"
#include "plugin/checker/process.h"
#include "plugin/checker/signals.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

enum {
    OPEN = PROT_READ | PROT_WRITE,
    FEW_STEPS = 16,    /* an access before a block's start tends to come first */
    MANY_STEPS = 1100, /* one after its end comes last, after a page of others */
    STATIC_STEPS = 200,
    MOST_STEPPED_PAGES = 4,
    SCALAR_BYTES = 16,
};

DM_MUTEX(lock)
static DM_THREAD_LOCAL unsigned char *stepped[MOST_STEPPED_PAGES];

static struct dm_running *running(void)
{
    return &dm_arena.shared->running;
}

void dm_sightings_lock(void)
{
    pthread_mutex_lock(&lock);
}

void dm_sightings_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

/* The last place is kept for the sighting that ends the kernel. */
void dm_add_sighting(struct dm_sighting sighting, bool is_fatal)
{
    struct dm_running *kernel = running();
    for (unsigned index = 0; index < kernel->sighting_count; index++) {
        if (kernel->sightings[index].code == sighting.code &&
            kernel->sightings[index].kind == sighting.kind) {
            kernel->has_failed |= is_fatal;
            return;
        }
    }
    if (!kernel->has_failed && kernel->sighting_count + !is_fatal < DM_MOST_SIGHTINGS) {
        kernel->sightings[kernel->sighting_count++] = sighting;
    }
    kernel->has_failed |= is_fatal;
}

static bool see(enum dm_sighting_kind kind, const struct dm_fault *fault, bool is_fatal)
{
    /* Only the end of a kernel is worth the search for the caller of a function such as memcpy. */
    const void *caller =
        is_fatal && dm_owner_of(fault->code) != DM_PROGRAM_CODE ? dm_call_site() : NULL;
    dm_add_sighting((struct dm_sighting){kind, caller ? caller : fault->code, fault->address,
                                         fault->has_no_address,
                                         fault->writes && kind != DM_SAW_UNWRITTEN},
                    is_fatal);
    return !is_fatal;
}

void dm_note_touch(struct dm_checked *block, bool reads, bool writes)
{
    if (!block->touched) {
        block->touched = true;
        block->next_touched = running()->first_touched;
        running()->first_touched = dm_block_number(block);
    }
    block->read |= reads;
    block->written |= writes;
}

bool dm_is_mapped_byte(const struct dm_checked *block, const unsigned char *address)
{
    const size_t offset = (size_t)(address - block->start);
    bool is_mapped = block->members.count == 0 && offset < block->bytes;
    for (unsigned index = 0; index < block->members.count; index++) {
        is_mapped |=
            offset >= block->members.parts[index].start && offset < block->members.parts[index].end;
    }
    return is_mapped;
}

/* If the system's limit on separate ranges is reached, all blocks are closed, to open again. */
static bool protect(unsigned char *start, const unsigned char *end, int protection)
{
    return mprotect(start, (size_t)(end - start), protection) == 0 ||
           (mprotect(dm_arena.start + dm_arena.cell_zone, dm_arena.size - dm_arena.cell_zone,
                     PROT_NONE) == 0 &&
            mprotect(start, (size_t)(end - start), protection) == 0);
}

static bool step(const struct dm_fault *fault)
{
    unsigned char *page = dm_page_start(fault->address);
    for (size_t index = 0; index < MOST_STEPPED_PAGES; index++) {
        if (!stepped[index]) {
            stepped[index] = page;
            dm_set_stepping(fault->context, true);
            break;
        }
    }
    return protect(page, page + DM_PAGE, OPEN);
}

bool dm_finish_step(ucontext_t *context)
{
    const bool was_stepping = stepped[0] != NULL;
    for (size_t index = 0; index < MOST_STEPPED_PAGES && stepped[index]; index++) {
        mprotect(stepped[index], DM_PAGE, PROT_NONE);
        stepped[index] = NULL;
    }
    dm_set_stepping(context, false);
    return was_stepping;
}

static bool is_still_stepped(const struct dm_checked *block, const unsigned char *page)
{
    if (!running()->is_careful || !dm_is_kernel_process || block->kind != DM_MAPPING) {
        return false;
    }
    const bool has_gaps = block->members.count > 0;
    const bool lies_before = page < block->start && (has_gaps || block->bytes > SCALAR_BYTES);
    const bool lies_after = page + DM_PAGE > block->start + block->bytes;
    return ((lies_before || has_gaps || lies_after) && block->steps < FEW_STEPS) ||
           (lies_after && block->steps < MANY_STEPS && running()->steps_left > 0);
}

static bool opens_with_neighbour(const struct dm_checked *block, const unsigned char *page)
{
    return page >= block->pages && page < block->pages_end && *dm_page_flags_at(page) &&
           !is_still_stepped(block, page);
}

static void fill_all(const struct dm_checked *block)
{
    memset(dm_page_flags_at(block->pages), DM_PAGE_FILLED,
           (size_t)(block->pages_end - block->pages) / DM_PAGE);
}

/* A careful launch also learns which pages a kernel fills. In others, a write counts for all. */
static void check_filled(const struct dm_checked *block, const struct dm_fault *fault)
{
    unsigned char *flags = dm_page_flags_at(fault->address);
    if (*flags) {
        return;
    }
    const bool is_mistake =
        fault->reads && !running()->is_exact && !dm_begins_bit_field_store(fault->code);
    if (is_mistake) {
        see(DM_SAW_UNWRITTEN, fault, false);
    }
    if (is_mistake || !running()->is_careful) {
        fill_all(block);
    }
    *flags = DM_PAGE_FILLED;
}

static bool admit(struct dm_checked *block, const struct dm_fault *fault)
{
    /* libc reads whole aligned vectors, which may begin before the bytes that it was given. */
    const bool is_programs = dm_owner_of(fault->code) == DM_PROGRAM_CODE;
    dm_note_touch(block, fault->reads, fault->writes);
    block->accumulated |= fault->is_atomic;
    if (is_programs && !running()->is_exact && !dm_is_mapped_byte(block, fault->address)) {
        see(DM_SAW_OUTSIDE, fault, false);
    } else {
        check_filled(block, fault);
    }
    unsigned char *start = dm_page_start(fault->address);
    if (is_programs && is_still_stepped(block, start)) {
        running()->steps_left -= block->steps++ >= FEW_STEPS;
        return step(fault);
    }
    unsigned char *end = start + DM_PAGE;
    for (; opens_with_neighbour(block, start - DM_PAGE); start -= DM_PAGE) {
    }
    for (; opens_with_neighbour(block, end); end += DM_PAGE) {
    }
    return protect(start, end, block->written ? OPEN : PROT_READ);
}

const struct dm_binding *dm_binding_at(const unsigned char *address)
{
    const struct dm_binding *bindings = running()->launch.bindings;
    size_t first = 0;
    for (size_t beyond = running()->launch.binding_count; first < beyond;) {
        const size_t middle = (first + beyond) / 2;
        if (bindings[middle].host + bindings[middle].bytes <= address) {
            first = middle + 1;
        } else {
            beyond = middle;
        }
    }
    return first < running()->launch.binding_count && bindings[first].host <= address &&
                   bindings[first].address
               ? &bindings[first]
               : NULL;
}

bool dm_is_host_static(const unsigned char *address)
{
    const struct dm_static *variable = dm_static_at(address);
    const struct dm_variable *declared = dm_variable_in(address, 1);
    return declared ? declared->is_link : variable && variable->is_programs;
}

/* The pages of the program's variables, which hold the device's and the host's side by side. */
static bool admit_to_statics(const struct dm_fault *fault)
{
    const struct dm_binding *binding = dm_binding_at(fault->address);
    unsigned char *page = dm_page_start(fault->address);
    const bool is_programs = dm_owner_of(fault->code) == DM_PROGRAM_CODE;
    if (binding) {
        struct dm_fault on_device = *fault;
        on_device.address = binding->address + (fault->address - binding->host);
        struct dm_checked *block = dm_block_near(on_device.address);
        if (block) {
            dm_note_touch(block, fault->reads, fault->writes);
            check_filled(block, &on_device);
        }
        unsigned char *start = dm_page_end(binding->host);
        unsigned char *end = dm_page_start(binding->host + binding->bytes);
        if (page >= start && page < end) {
            return protect(start, end, OPEN);
        }
    } else if (is_programs && dm_is_host_static(fault->address)) {
        return see(DM_SAW_STATIC, fault, true);
    }
    return running()->static_steps++ < STATIC_STEPS ? step(fault)
                                                    : protect(page, page + DM_PAGE, OPEN);
}

static bool resolve(const struct dm_fault *fault)
{
    struct dm_checked *block = fault->has_no_address ? NULL : dm_block_near(fault->address);
    if (block) {
        const bool is_usable =
            block->is_live && fault->address >= block->pages && fault->address < block->pages_end &&
            (block->kind == DM_UNIFIED || block->device == running()->launch.device);
        return is_usable ? admit(block, fault) || see(DM_SAW_STRAY, fault, true)
                         : see(DM_SAW_OUTSIDE, fault, true);
    }
    const struct dm_object *object = dm_object_at(dm_page_start(fault->address));
    if (dm_is_kernel_process && object && fault->address >= object->data &&
        fault->address < object->data_end && fault->address != fault->code) {
        return admit_to_statics(fault);
    }
    return see(DM_SAW_STRAY, fault, true);
}

bool dm_resolve_kernel_fault(const struct dm_fault *fault)
{
    dm_sightings_lock();
    const bool is_resolved = resolve(fault);
    dm_sightings_unlock();
    return is_resolved;
}

void dm_close_touched_blocks(void)
{
    for (const struct dm_checked *block = dm_block_numbered(running()->first_touched); block;
         block = dm_block_numbered(block->next_touched)) {
        if (dm_is_kernel_process || !block->is_open_to_host) {
            mprotect(block->pages, (size_t)(block->pages_end - block->pages), PROT_NONE);
        }
    }
}
