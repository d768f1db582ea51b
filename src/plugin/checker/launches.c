/* Starting the checker, and what it does before and after each kernel. */
#include "base/output.h"
#include "plugin/checker/blocks.h"
#include "plugin/checker/exact/exact.h"
#include "plugin/checker/host_heap.h"
#include "plugin/checker/kernel.h"
#include "plugin/checker/process.h"
#include "plugin/checker/signals.h"
#include "plugin/checker/verdicts.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Comparing a large mapping costs as much as a kernel, so a long run of kernels is sampled. */
    ALWAYS_COMPARED_BYTES = 64 << 10,
    FIRST_READS = 4,
    READ_INTERVAL = 16,
    KERNELS = 4096,
    LONG_STEPS = 10000,
    EXTRA_CAREFUL_LAUNCHES = 16,
    SMALL_VARIABLE = 256,
};

static bool uses_processes, has_program_begun;
static unsigned objects_at_start;

void dm_check_prepare(void)
{
    uses_processes = dm_processor_is_supported && dm_arena_create();
    if (uses_processes) {
        dm_exact_start();
    }
}

void dm_check_begin_program(void)
{
    if (!uses_processes) {
        return;
    }
    bool has_kernels = false;
    for (const struct dm_object *object = dm_objects; object; object = object->next) {
        has_kernels |= object->has_kernels;
    }
    dm_places_start();
    dm_heap_record(true);
    has_program_begun = true;
    objects_at_start = dm_objects ? dm_objects->number : 0;
    if (has_kernels) {
        dm_processes_disconnect(); /* a library's constructor may have needed one already */
        dm_process_start(NULL);
    }
}

/* By its first launch, the library's own threads and locks could be in any state. */
void dm_check_begin_library(const struct dm_object *library)
{
    if (has_program_begun && library->has_kernels && library->number > objects_at_start &&
        !dm_is_kernel_process) {
        dm_kernel_lock();
        dm_process_start(library);
        dm_kernel_unlock();
    }
}

bool dm_check_start(void)
{
    if (!dm_processor_is_supported) {
        dm_print("devmem: warning: nothing is checked: the checker needs x86-64\n");
        return false;
    }
    if (dm_is_kernel_process) {
        return true;
    }
    if (!dm_arena_create()) {
        struct dm_finding finding = {.kind = DM_NOT_CHECKED};
        dm_say(&finding,
               "nothing is checked: the system refuses the checker's shared memory (%s); "
               "raise `ulimit -v`, and do not run it under Valgrind",
               strerror(errno));
        dm_send(&finding);
        return false;
    }
    dm_arena.shared->running.steps_left = LONG_STEPS;
    dm_places_start();
    dm_signals_take();
    return true;
}

static bool has_changed_variable(const struct dm_launch *launch)
{
    for (size_t index = 0; index < launch->binding_count; index++) {
        const struct dm_checked *block = dm_block_near(launch->bindings[index].address);
        if (block && block->bytes <= SMALL_VARIABLE &&
            dm_mirror_host_change(block, 0, block->bytes).is_found) {
            return true;
        }
    }
    return false;
}

/*
 * A kernel's first launch is careful, and so are its second, fourth, eighth and so on. So are a few
 * more while the host has changed a variable that the kernel might read.
 */
static bool deserves_care(const struct dm_launch *launch)
{
    static struct {
        uintptr_t kernel;
        unsigned long launches, extras;
    } kernels[KERNELS];
    const uintptr_t kernel = (uintptr_t)launch->kernel + (uintptr_t)launch->device;
    size_t index = kernel / 16 % KERNELS;
    for (size_t tries = 1;
         kernels[index].kernel && kernels[index].kernel != kernel && tries < KERNELS; tries++) {
        index = (index + 1) % KERNELS;
    }
    kernels[index].kernel = kernel;
    const unsigned long count = ++kernels[index].launches;
    if ((count & (count - 1)) == 0) {
        return true;
    }
    const bool is_extra =
        kernels[index].extras < EXTRA_CAREFUL_LAUNCHES && has_changed_variable(launch);
    kernels[index].extras += is_extra;
    return is_extra;
}

static void describe(const struct dm_launch *launch, struct dm_running *running)
{
    const void *kernel = (const void *)(uintptr_t)launch->kernel;
    const struct dm_object *object = dm_object_at(kernel);
    const void *site = dm_call_site();
    dm_kernel_site = site ? site : kernel;
    dm_note_kernel_of(dm_kernel_site, kernel);
    running->launch = *launch;
    running->launch.bindings = dm_arena.shared->bindings;
    if (running->launch.binding_count > DM_MOST_BINDINGS) {
        running->launch.binding_count = DM_MOST_BINDINGS;
    }
    for (size_t index = 0; index < running->launch.binding_count; index++) {
        running->launch.bindings[index] = launch->bindings[index];
    }
    running->is_exact = dm_is_exact && object && object->is_exact;
    running->is_careful = !running->is_exact && deserves_care(launch);
    running->has_failed = running->has_exited = false;
    running->static_steps = running->sighting_count = running->first_touched = 0;
}

/* Finds writes that missed the block and fell short of its guards. */
static void check_canary(const struct dm_checked *block, unsigned char *from,
                         const unsigned char *to)
{
    unsigned char *bytes = dm_open_address(from);
    const size_t count = (size_t)(to - from);
    if (count == 0 || (*bytes == DM_CANARY && memcmp(bytes, bytes + 1, count - 1) == 0)) {
        return;
    }
    size_t first = 0;
    for (; bytes[first] == DM_CANARY; first++) {
    }
    memset(bytes, DM_CANARY, count);
    struct dm_running *running = &dm_arena.shared->running;
    for (unsigned index = 0; index < running->sighting_count; index++) {
        if (dm_block_near(running->sightings[index].address) == block) {
            return; /* the write was seen as it happened */
        }
    }
    if (running->sighting_count < DM_MOST_SIGHTINGS) {
        running->sightings[running->sighting_count++] =
            (struct dm_sighting){.kind = DM_SAW_OUTSIDE, .address = from + first, .writes = true};
    }
}

static void check_staleness(struct dm_checked *block)
{
    const unsigned reads = block->reads_since_copy++;
    if (block->bytes > ALWAYS_COMPARED_BYTES && reads >= FIRST_READS && reads % READ_INTERVAL) {
        return;
    }
    const struct dm_change change = dm_mirror_host_change(block, 0, block->bytes);

    if (!change.is_found || !dm_is_new(DM_MISSING_UPDATE, dm_kernel_site, dm_block_origin(block))) {
        return;
    }
    struct dm_finding finding = {.kind = DM_MISSING_UPDATE};
    dm_say_kernel(&finding, NULL);
    dm_say(&finding, " reads ");
    dm_say_block(&finding, block);
    dm_say(&finding, ", whose host copy has changed, ");
    dm_say_span(&finding, change.first, change.last);
    dm_say(&finding, ", since they were last the same; use `target update to` first");
    dm_send(&finding);
}

/* A link variable is written back whether or not a fault has shown that the kernel wrote to it. */
static void note_links(const struct dm_running *running)
{
    for (size_t index = 0; !running->is_exact && index < running->launch.binding_count; index++) {
        const struct dm_binding *binding = &running->launch.bindings[index];
        if (binding->is_link && dm_block_near(binding->address)) {
            dm_block_mark_filled(binding->address, binding->bytes);
        }
    }
}

static void examine_touched_blocks(struct dm_running *running)
{
    bool has_race = false;
    note_links(running);
    for (struct dm_checked *block = dm_block_numbered(running->first_touched); block;
         block = dm_block_numbered(block->next_touched)) {
        if (block->written) {
            check_canary(block, block->pages, block->start);
            check_canary(block, block->start + block->bytes, block->pages_end);
            block->writer = dm_kernel_site;
        }
        if (running->is_exact && block->is_exact) {
            has_race |= dm_exact_after_kernel(block);
        } else if (block->read && block->synced) {
            check_staleness(block);
        }
        block->is_unsaved = block->written;
        block->has_sum = block->accumulated;
        block->touched = block->read = block->written = block->accumulated = false;
        block->steps = 0;
    }
    /* What else a racing kernel saw depends on who won. */
    running->sighting_count = has_race && !running->has_failed ? 0 : running->sighting_count;
}

/* It gives the status to exit with. */
static int explain_end(struct dm_running *running)
{
    const bool is_explained = running->has_failed || running->has_exited;
    dm_judge_sightings();
    if (running->has_exited) {
        return running->exit_status;
    }
    if (!is_explained) {
        struct dm_finding finding = {.kind = DM_KERNEL_CRASH};
        dm_say_kernel(&finding, NULL);
        dm_say(&finding, " ended abruptly. It may have overflowed its stack, which `ulimit -s` and "
                         "OMP_STACKSIZE set, or been killed for want of memory");
        dm_send(&finding);
    }
    dm_stop();
}

static void say_host_pointers_are_unseen(void)
{
    if (dm_is_new(DM_NOT_CHECKED, NULL, NULL)) {
        struct dm_finding finding = {.kind = DM_NOT_CHECKED};
        dm_say_kernel(&finding, NULL);
        dm_say(&finding,
               " cannot be given a process of its own, so its use of host pointers is not "
               "checked; raise the limits on processes and open files");
        dm_send(&finding);
    }
}

void dm_check_launch(const struct dm_launch *launch)
{
    struct dm_running *running = &dm_arena.shared->running;
    int cancellation = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    dm_signals_take();
    dm_kernel_lock();
    dm_blocks_lock();
    describe(launch, running);
    dm_blocks_unlock();
    const bool wants_process = uses_processes && !dm_shares_host_memory;
    const enum dm_outcome outcome = wants_process ? dm_process_run() : DM_KERNEL_NOT_RUN;
    if (outcome == DM_PROCESS_ENDED) {
        const int status = explain_end(running);
        running->first_touched = 0;
        dm_processes_disconnect();
        dm_kernel_unlock();
        exit(status); /* the kernel called exit, so this is the program's own wish */
    }
    if (outcome == DM_KERNEL_NOT_RUN) {
        if (wants_process) {
            say_host_pointers_are_unseen();
        }
        dm_run_kernel_with_variables(launch);
        dm_close_touched_blocks();
    }
    dm_blocks_lock();
    examine_touched_blocks(running);
    dm_judge_sightings();
    dm_blocks_unlock();
    dm_kernel_unlock();
    pthread_setcancelstate(cancellation, NULL);
}
