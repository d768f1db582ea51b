/*
 * The program's directives, which pass through here when the emulator is preloaded. Under the
 * checker, one with `nowait` becomes a task of the host's that makes the same directive without it.
 * That is what OpenMP says that it means, and it lets each directive be checked in one way.
 */
#include "base/compiler.h"
#include "plugin/checker/blocks.h"
#include "plugin/checker/clauses.h"
#include "plugin/checker/findings.h"
#include "plugin/checker/tasks.h"
#include "plugin/checker/verdicts.h"
#include "plugin/launch_arguments.h"

#include <dlfcn.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_DEVICE = -1,
};

void GOMP_target_ext(int device, void (*kernel)(void *), size_t count, void **hosts, size_t *sizes,
                     unsigned short *kinds, unsigned flags, void **depend, void **arguments);

void GOMP_target_update_ext(int device, size_t count, void **hosts, size_t *sizes,
                            unsigned short *kinds, unsigned flags, void **depend);

struct directive {
    enum {
        KERNEL,
        ENTER_OR_EXIT,
        UPDATE
    } kind;
    int device;
    struct dm_clauses *clauses;
    unsigned flags;
    void (*kernel)(void *);
    intptr_t teams, thread_limit;
    const void *site;
};

/* A data region that this thread has open, and the regions that were added round it. */
struct region {
    struct region *outer;
    size_t unrecorded; /* regions inside it that have no record */
    size_t added;
    const void *site;
    int device;
    size_t struct_count;
    const void *structs[];
};

static DM_THREAD_LOCAL struct region *innermost;

/* libdevmem says for itself what its own directives are for. */
static bool is_checked(int *device, const void *caller)
{
    if (!dm_state->check || dm_is_in_library() || dm_kernel_device() >= 0 ||
        omp_get_num_devices() == 0) {
        return false;
    }
    const int number = *device == DEFAULT_DEVICE ? omp_get_default_device() : *device;
    if (!dm_checking || number < 0 || number >= dm_state->offered) {
        return false;
    }
    *device = number;
    dm_set_call_site(dm_owner_of(caller) == DM_PROGRAM_CODE ? (const char *)caller - 1
                                                            : dm_call_site());
    return true;
}

static void launch(const struct directive *directive)
{
    enum {
        VALUE_FOLLOWS = 0x80
    };
    const struct dm_clauses *clauses = directive->clauses;
    void *arguments[] = {(void *)(DM_NUM_TEAMS | VALUE_FOLLOWS), (void *)directive->teams,
                         (void *)(DM_THREAD_LIMIT | VALUE_FOLLOWS), (void *)directive->thread_limit,
                         NULL};
    dm_note_unmapped_pointer(dm_clauses_clear_unmapped(directive->device, clauses));
    DM_NEXT(GOMP_target_ext)
    (directive->device, directive->kernel, clauses->count, clauses->hosts, clauses->sizes,
     clauses->kinds, directive->flags, NULL, arguments);
    dm_note_unmapped_pointer(NULL);
}

static void end_unmapped(int device, const void *const *hosts, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        dm_block_end_if_unmapped(device, hosts[index]);
    }
}

static void perform(const struct directive *directive)
{
    const struct dm_clauses *clauses = directive->clauses;
    const bool maps = directive->kind != UPDATE && !(directive->flags & DM_FLAG_EXIT_DATA);
    const void *outer_site = dm_set_call_site(directive->site);
    if (maps) {
        dm_clauses_check_extents(clauses);
    }
    /* An enter's own reference keeps each mapping when its region closes. */
    const size_t opened = maps ? dm_clauses_separate(directive->device, clauses, false) : 0;
    if (directive->kind == KERNEL) {
        launch(directive);
    } else {
        (directive->kind == UPDATE ? DM_NEXT(GOMP_target_update_ext)
                                   : DM_NEXT(GOMP_target_enter_exit_data))(
            directive->device, clauses->count, clauses->hosts, clauses->sizes, clauses->kinds,
            directive->flags, NULL);
    }
    dm_close_regions(opened);
    if (directive->kind == KERNEL) {
        const void *structs[clauses->count + 1];
        end_unmapped(directive->device, structs, dm_clauses_structs(clauses, structs));
    } else if (directive->flags &
               DM_FLAG_EXIT_DATA) { /* which names members as it does variables */
        end_unmapped(directive->device, (const void *const *)clauses->hosts, clauses->count);
    }
    dm_set_call_site(outer_site);
}

static void perform_as_task(void *argument)
{
    const struct directive *directive = argument;
    perform(directive);
    free(directive->clauses);
}

static void submit(struct directive directive, void **depend)
{
    directive.site = dm_set_call_site(NULL);
    struct dm_clauses *copy =
        directive.flags & DM_FLAG_NOWAIT ? dm_clauses_copy(directive.clauses) : NULL;
    directive.flags &= ~(unsigned)DM_FLAG_NOWAIT;
    if (copy) {
        directive.clauses = copy;
        dm_start_target_task(perform_as_task, &directive, sizeof directive, depend, directive.site);
        return;
    }
    if (depend) {
        GOMP_taskwait_depend(depend);
    }
    perform(&directive);
}

void GOMP_target_ext(int device, void (*kernel)(void *), size_t count, void **hosts, size_t *sizes,
                     unsigned short *kinds, unsigned flags, void **depend, void **arguments)
{
    struct dm_clauses clauses = {count, hosts, sizes, kinds};
    if (is_checked(&device, __builtin_return_address(0))) {
        submit((struct directive){KERNEL, device, &clauses, flags, kernel,
                                  dm_launch_argument(arguments, DM_NUM_TEAMS),
                                  dm_launch_argument(arguments, DM_THREAD_LIMIT), NULL},
               depend);
    } else {
        dm_order_unchecked_construct(depend);
        DM_NEXT(GOMP_target_ext)
        (device, kernel, count, hosts, sizes, kinds, flags, depend, arguments);
    }
}

void GOMP_target_enter_exit_data(int device, size_t count, void **hosts, size_t *sizes,
                                 unsigned short *kinds, unsigned flags, void **depend)
{
    struct dm_clauses clauses = {count, hosts, sizes, kinds};
    if (is_checked(&device, __builtin_return_address(0))) {
        submit(
            (struct directive){
                .kind = ENTER_OR_EXIT, .device = device, .clauses = &clauses, .flags = flags},
            depend);
    } else {
        dm_order_unchecked_construct(depend);
        DM_NEXT(GOMP_target_enter_exit_data)(device, count, hosts, sizes, kinds, flags, depend);
    }
}

void GOMP_target_update_ext(int device, size_t count, void **hosts, size_t *sizes,
                            unsigned short *kinds, unsigned flags, void **depend)
{
    struct dm_clauses clauses = {count, hosts, sizes, kinds};
    if (is_checked(&device, __builtin_return_address(0))) {
        submit(
            (struct directive){
                .kind = UPDATE, .device = device, .clauses = &clauses, .flags = flags},
            depend);
    } else {
        dm_order_unchecked_construct(depend);
        DM_NEXT(GOMP_target_update_ext)(device, count, hosts, sizes, kinds, flags, depend);
    }
}

/* libgomp changes the list of addresses, to hand back those that the region is to use. */
static void begin_region(int device, const struct dm_clauses *clauses, struct region *region)
{
    void *hosts[clauses->count + 1];
    struct dm_clauses before = *clauses;
    before.hosts = memcpy(hosts, clauses->hosts, clauses->count * sizeof *hosts);
    dm_clauses_check_extents(clauses);
    /* In a cancelled construct libgomp would skip an enter, but not the release that follows. */
    const bool enters = !omp_get_cancellation();
    *region = (struct region){innermost,      0,      dm_clauses_separate(device, clauses, enters),
                              dm_call_site(), device, 0};
    region->struct_count = dm_clauses_structs(clauses, region->structs);
    innermost = region;
    DM_NEXT(GOMP_target_data_ext)
    (device, clauses->count, clauses->hosts, clauses->sizes, clauses->kinds);
    if (enters) {
        dm_clauses_release(device, &before);
    }
}

void GOMP_target_data_ext(int device, size_t count, void **hosts, size_t *sizes,
                          unsigned short *kinds)
{
    const bool checks = is_checked(&device, __builtin_return_address(0));
    struct region *region = checks ? malloc(sizeof *region + count * sizeof(void *)) : NULL;
    if (region) {
        begin_region(device, &(struct dm_clauses){count, hosts, sizes, kinds}, region);
    } else {
        if (innermost) {
            innermost->unrecorded++;
        }
        DM_NEXT(GOMP_target_data_ext)(device, count, hosts, sizes, kinds);
    }
    if (checks) {
        dm_set_call_site(NULL);
    }
}

/* The compiler gives the end of a region no line of its own, so it has that of the directive. */
void GOMP_target_end_data(void)
{
    struct region *region = innermost;
    if (!region || region->unrecorded > 0) {
        if (region) {
            region->unrecorded--;
        }
        dm_close_regions(1);
        return;
    }
    innermost = region->outer;
    const void *outer_site = dm_set_call_site(region->site);
    dm_close_regions(1 + region->added);
    end_unmapped(region->device, region->structs, region->struct_count);
    dm_set_call_site(outer_site);
    free(region);
}
