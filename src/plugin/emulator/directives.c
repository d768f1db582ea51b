/*
 * The program's directives, which pass through here when the emulator is preloaded.
 *
 * libgomp packs the variables of a construct into one allocation, and does not tell a plugin whose
 * they are. So under the checker each plain clause is first mapped by a data region of its own.
 */
#include "plugin/emulator/check.h"

#include <dlfcn.h>
#include <omp.h>

enum {
    KIND_MASK = 0xFF,
    ALIGNMENT_SHIFT = 8,
    KIND_TO_FROM = 0x03,
    KIND_POINTER = 0x04, /* these three depend on the clause before them being new */
    KIND_DESCRIPTOR = 0x05,
    KIND_ALWAYS_POINTER = 0x1D,
    KIND_EMPTY_SECTION = 0x0F, /* as which a kernel takes a pointer that has no clause */
    KIND_ALWAYS = 0x10,
    KIND_STRUCT = 0x1C, /* its size counts the members that follow */
    KIND_STRUCT_UNORDERED = 0x1F,
    KIND_IMPLICIT = 0x60,
    FLAG_NOWAIT = 1,
    FLAG_EXIT_DATA = 2,
    DEFAULT_DEVICE = -1,
    MOST_NESTED = 32,
};

void GOMP_target_ext(int device, void (*kernel)(void *), size_t count, void **hosts, size_t *sizes,
                     unsigned short *kinds, unsigned flags, void **depend, void **arguments);
void GOMP_target_data_ext(int device, size_t count, void **hosts, size_t *sizes,
                          unsigned short *kinds);
void GOMP_target_end_data(void);
void GOMP_target_enter_exit_data(int device, size_t count, void **hosts, size_t *sizes,
                                 unsigned short *kinds, unsigned flags, void **depend);

struct clauses {
    size_t count;
    void **hosts;
    size_t *sizes;
    unsigned short *kinds;
};

/* For each open data region of this thread, the regions that were added round it. */
static _Thread_local size_t added[MOST_NESTED];
static _Thread_local size_t depth;

static bool is_checked(int device)
{
    if (!dm_state->check || omp_get_num_devices() == 0) {
        return false;
    }
    device = device == DEFAULT_DEVICE ? omp_get_default_device() : device;
    return dm_checking && device >= 0 && device < dm_state->offered && !dm_check_is_expecting();
}

static bool is_data(const struct clauses *clauses, size_t i)
{
    const int modifier = clauses->kinds[i] & KIND_MASK & ~KIND_TO_FROM;
    return clauses->hosts[i] && clauses->sizes[i] > 0 &&
           (modifier == 0 || modifier == KIND_IMPLICIT ||
            (modifier == KIND_ALWAYS && (clauses->kinds[i] & KIND_TO_FROM)));
}

static bool is_struct(const struct clauses *clauses, size_t i)
{
    const int kind = clauses->kinds[i] & KIND_MASK;
    return kind == KIND_STRUCT || kind == KIND_STRUCT_UNORDERED;
}

static void check_extents(const struct clauses *clauses)
{
    for (size_t i = 0; i < clauses->count; i++) {
        const size_t size = is_data(clauses, i) ? dm_host_allocation_size(clauses->hosts[i]) : 0;
        const void *site = size && clauses->sizes[i] > size ? dm_call_site() : NULL;
        if (site && dm_finding_is_new("map-overrun", site)) {
            dm_finding(true, "map-overrun",
                       "the directive at %s maps %zu bytes of a host allocation of %zu bytes",
                       dm_describe_code(site).text, clauses->sizes[i], size);
        }
    }
}

static bool can_separate(const struct clauses *clauses)
{
    for (size_t i = 0; i < clauses->count; i++) {
        const int kind = clauses->kinds[i] & KIND_MASK;
        if (kind == KIND_POINTER || kind == KIND_DESCRIPTOR || kind == KIND_ALWAYS_POINTER) {
            return false;
        }
    }
    return !omp_get_cancellation();
}

/* Clauses on the same bytes combine their directions, so they must stay together. */
static bool stands_alone(const struct clauses *clauses, size_t i)
{
    const uintptr_t start = (uintptr_t)clauses->hosts[i];
    for (size_t j = 0; j < clauses->count; j++) {
        const uintptr_t other = (uintptr_t)clauses->hosts[j];
        if (j != i && is_data(clauses, j) && start < other + clauses->sizes[j] &&
            other < start + clauses->sizes[i]) {
            return false;
        }
    }
    return is_data(clauses, i);
}

/* Gives the number of data regions that it has opened. */
static size_t separate(int device, const struct clauses *clauses)
{
    size_t opened = 0;
    const size_t count = can_separate(clauses) ? clauses->count : 0;
    for (size_t i = 0; i < count; i++) {
        if (is_struct(clauses, i)) {
            i += clauses->sizes[i];
        } else if (stands_alone(clauses, i)) {
            dm_check_expect(clauses->hosts[i], clauses->sizes[i], NULL);
            dm_check_expect_alignment((size_t)1 << (clauses->kinds[i] >> ALIGNMENT_SHIFT));
            unsigned short kind = clauses->kinds[i];
            if (kind & KIND_ALWAYS) { /* the construct itself makes those copies */
                kind &= (unsigned short)~(KIND_ALWAYS | KIND_TO_FROM);
            }
            DM_NEXT(GOMP_target_data_ext)(device, 1, clauses->hosts + i, clauses->sizes + i, &kind);
            dm_check_expect(NULL, 0, NULL);
            opened++;
        }
    }
    return opened;
}

static void close_regions(size_t count)
{
    for (; count > 0; count--) {
        DM_NEXT(GOMP_target_end_data)();
    }
}

/* As libgomp judges it, which takes one past the end too. A device address needs no mapping. */
static bool will_be_mapped(int device, const struct clauses *clauses, const char *pointer)
{
    for (size_t i = 0; i < clauses->count; i++) {
        if (is_data(clauses, i) &&
            (uintptr_t)pointer - (uintptr_t)clauses->hosts[i] <= clauses->sizes[i]) {
            return true;
        }
    }
    dm_blocks_lock();
    const bool is_on_device = dm_block_near(pointer) != NULL;
    dm_blocks_unlock();
    return is_on_device || omp_target_is_present(pointer, device) ||
           omp_target_is_present(pointer - 1, device);
}

/*
 * libgomp 12 gives a kernel NULL for a pointer that is in no mapping. Later ones pass the host's
 * address, which faults on a GPU but would work here.
 */
static void clear_unmapped_pointers(int device, const struct clauses *clauses)
{
    device = device == DEFAULT_DEVICE ? omp_get_default_device() : device;
    for (size_t i = 0; i < clauses->count; i++) {
        if ((clauses->kinds[i] & KIND_MASK) == KIND_EMPTY_SECTION && clauses->hosts[i] &&
            !will_be_mapped(device, clauses, clauses->hosts[i])) {
            clauses->hosts[i] = NULL;
        }
    }
}

void GOMP_target_ext(int device, void (*kernel)(void *), size_t count, void **hosts, size_t *sizes,
                     unsigned short *kinds, unsigned flags, void **depend, void **arguments)
{
    const struct clauses clauses = {count, hosts, sizes, kinds};
    size_t opened = 0;
    if (is_checked(device)) {
        check_extents(&clauses);
        opened = depend || (flags & FLAG_NOWAIT) ? 0 : separate(device, &clauses);
        if (dm_host_pointers_are_mistakes && !depend) { /* an awaited task may yet map them */
            clear_unmapped_pointers(device, &clauses);
        }
    }
    DM_NEXT(GOMP_target_ext)(device, kernel, count, hosts, sizes, kinds, flags, depend, arguments);
    close_regions(opened);
}

void GOMP_target_data_ext(int device, size_t count, void **hosts, size_t *sizes,
                          unsigned short *kinds)
{
    const struct clauses clauses = {count, hosts, sizes, kinds};
    if (depth < MOST_NESTED) {
        added[depth] = 0;
        if (is_checked(device)) {
            check_extents(&clauses);
            added[depth] = separate(device, &clauses);
        }
    }
    depth++;
    DM_NEXT(GOMP_target_data_ext)(device, count, hosts, sizes, kinds);
}

void GOMP_target_end_data(void)
{
    close_regions(1 + (depth > 0 && --depth < MOST_NESTED ? added[depth] : 0));
}

void GOMP_target_enter_exit_data(int device, size_t count, void **hosts, size_t *sizes,
                                 unsigned short *kinds, unsigned flags, void **depend)
{
    const struct clauses clauses = {count, hosts, sizes, kinds};
    size_t opened = 0;
    if (!(flags & FLAG_EXIT_DATA) && is_checked(device)) {
        check_extents(&clauses);
        /* The directive's own reference keeps each mapping when its region closes. */
        opened = depend || (flags & FLAG_NOWAIT) ? 0 : separate(device, &clauses);
    }
    DM_NEXT(GOMP_target_enter_exit_data)(device, count, hosts, sizes, kinds, flags, depend);
    close_regions(opened);
}
