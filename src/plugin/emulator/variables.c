/* Which variables there are, their copies on each device, and what libgomp knows of them. */
#include "plugin/emulator/variables.h"

#include "base/output.h"
#include "plugin/checker/checker.h"

#include <omp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

void GOMP_offload_register_ver(unsigned version, const void *table, int type, const void *image);
void GOMP_offload_unregister_ver(unsigned version, const void *table, int type, const void *image);

enum {
    IMAGE_VERSION = 1 << 16,
    HUGE_PAGE = 2 << 20,
};

/* An object's variables, as an image with no kernels. */
struct image {
    const void *table[6]; /* the start and end of its kernels, variables and indirect functions */
    size_t count;
    struct dm_declaration declarations[];
};

/* All the variables, in the order of their addresses. A change makes a new list. */
struct list {
    const struct list *older; /* which a reader may still have */
    size_t count;
    struct dm_variable *variables[];
};

static const struct list *_Atomic all;
DM_MUTEX(lock)

/*
 * A kernel's thread comes here only from an exit handler. The thread that launched the kernel holds
 * the lock, and will never release it.
 */
void dm_variables_lock(void)
{
    if (dm_kernel_device() < 0) {
        pthread_mutex_lock(&lock);
    }
}

void dm_variables_unlock(void)
{
    if (dm_kernel_device() < 0) {
        pthread_mutex_unlock(&lock);
    }
}

/* The index of the first variable that ends after the address. */
static size_t first_after(const struct list *list, const unsigned char *address)
{
    size_t first = 0;
    for (size_t beyond = list->count; first < beyond;) {
        const size_t middle = (first + beyond) / 2;
        if (list->variables[middle]->host + list->variables[middle]->bytes <= address) {
            first = middle + 1;
        } else {
            beyond = middle;
        }
    }
    return first;
}

static struct dm_variable *find(const struct list *list, const unsigned char *start, size_t bytes)
{
    const size_t index = list ? first_after(list, start) : 0;
    struct dm_variable *found = list && index < list->count ? list->variables[index] : NULL;
    return found && (found->host <= start || (size_t)(found->host - start) < bytes) ? found : NULL;
}

const struct dm_variable *dm_variable_in(const void *start, size_t bytes)
{
    return find(all, start, bytes);
}

/* Zeroed room for a variable. A large one's lies as the variable does, so that pages can move. */
static unsigned char *make_room(const struct dm_variable *variable)
{
    if (variable->bytes < DM_LARGE_VARIABLE) {
        return calloc(1, variable->bytes);
    }
    unsigned char *pages = mmap(NULL, variable->bytes + HUGE_PAGE, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return pages == MAP_FAILED ? NULL
                               : pages + ((uintptr_t)variable->host - (uintptr_t)pages) % HUGE_PAGE;
}

/* Leaves pages of zeros alone, so that a large array takes no memory until it is used. */
static void copy_to_zeros(unsigned char *to, const unsigned char *from, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += DM_PAGE) {
        const size_t length = bytes - at < DM_PAGE ? bytes - at : DM_PAGE;
        if (from[at] != 0 || memcmp(from + at, from + at + 1, length - 1) != 0) {
            memcpy(to + at, from + at, length);
        }
    }
}

static struct dm_variable *make(const struct dm_object *object,
                                const struct dm_declaration *declaration, bool may_be_mapped)
{
    struct dm_variable *variable = calloc(1, sizeof *variable);
    if (!variable) {
        return NULL;
    }
    variable->host = declaration->address;
    variable->bytes = dm_declared_size(declaration);
    variable->object = object;
    variable->is_link = may_be_mapped || dm_is_declared_link(declaration);
    const struct dm_object *holder = dm_object_at(variable->host);
    variable->is_constant = holder && variable->host < holder->data;
    variable->initial = variable->is_link ? NULL : make_room(variable);
    if (variable->initial) {
        copy_to_zeros(variable->initial, variable->host, variable->bytes);
        variable->parked = variable->bytes < DM_LARGE_VARIABLE ? NULL : make_room(variable);
    } else if (!variable->is_link) {
        free(variable);
        return NULL;
    }
    return variable;
}

/* A copy of the list with room for more, and without the variables of `gone`. */
static struct list *copy_list(size_t more, const struct dm_object *gone)
{
    const struct list *old = all;
    const size_t count = old ? old->count : 0;
    struct list *list = calloc(1, sizeof *list + (count + more) * sizeof(struct dm_variable *));
    for (size_t index = 0; list && index < count; index++) {
        if (old->variables[index]->object != gone) {
            list->variables[list->count++] = old->variables[index];
        }
    }
    if (list) {
        list->older = old;
    }
    return list;
}

static void insert(struct list *list, struct dm_variable *variable)
{
    const size_t index = first_after(list, variable->host);
    memmove(list->variables + index + 1, list->variables + index,
            (list->count++ - index) * sizeof(struct dm_variable *));
    list->variables[index] = variable;
}

/* libgomp is not told of link variables. To it they are ordinary ones, which the program maps. */
void dm_variables_add(struct dm_object *object, const struct dm_declaration *declarations,
                      size_t count, bool may_be_mapped)
{
    if (count == 0) {
        return;
    }
    struct image *image = calloc(1, sizeof *image + count * sizeof *declarations);
    struct list *list = image ? copy_list(count, NULL) : NULL;
    bool has_all = list != NULL;
    for (size_t index = 0; has_all && index < count; index++) {
        const size_t bytes = dm_declared_size(&declarations[index]);
        if (bytes == 0 || find(list, declarations[index].address, bytes)) {
            continue; /* several files may declare one variable */
        }
        struct dm_variable *variable = make(object, &declarations[index], may_be_mapped);
        has_all = variable != NULL;
        if (variable) {
            insert(list, variable);
        }
        if (variable && !variable->is_link) {
            image->declarations[image->count++] = declarations[index];
        }
    }
    if (!has_all) {
        dm_print("devmem: error: the host has no memory for the emulated devices' copies of the "
                 "`declare target` variables, so kernels use the host's\n");
    }
    if (!list) {
        free(image);
        return;
    }
    all = list;
    image->table[2] = image->declarations;
    image->table[3] = image->declarations + image->count;
    object->image = image;
    GOMP_offload_register_ver(IMAGE_VERSION, image->table, GOMP_OFFLOAD_get_type(), image);
}

void dm_variables_remove(struct dm_object *object)
{
    struct image *image = object->image;
    if (image) {
        GOMP_offload_unregister_ver(IMAGE_VERSION, image->table, GOMP_OFFLOAD_get_type(), image);
        all = copy_list(0, object);
    }
}

static bool make_copy(struct dm_variable *variable, int device)
{
    unsigned char *address =
        dm_checking ? dm_check_allocate_variable(device, variable) : make_room(variable);
    if (address) {
        copy_to_zeros(dm_checking ? dm_check_reach(address) : address, variable->initial,
                      variable->bytes);
    }
    variable->copies[device] = address;
    return address != NULL;
}

/* libgomp wants each variable's addresses on the device, and one more entry, which may be empty. */
int GOMP_OFFLOAD_load_image(int device, unsigned version, const void *data, struct dm_extent **out)
{
    (void)version;
    const struct image *image = data;
    struct dm_extent *addresses = *out = calloc(image->count + 1, sizeof *addresses);
    for (size_t index = 0; addresses && index < image->count; index++) {
        struct dm_variable *variable = find(all, image->declarations[index].address, 1);
        if (!variable || !make_copy(variable, device)) {
            return -1;
        }
        addresses[index].start = (uintptr_t)variable->host;
        addresses[index].end = (uintptr_t)variable->host + variable->bytes;
    }
    return addresses ? (int)image->count + 1 : -1;
}

bool GOMP_OFFLOAD_unload_image(void)
{
    return true;
}

/* ---- Bindings ---- */

/* An association fails if any byte of its range is mapped. It is undone before it can be used. */
static bool is_partly_mapped(int device, unsigned char *host, size_t bytes)
{
    if (omp_target_associate_ptr(host, (void *)1, bytes, 0, device) != 0) {
        return true;
    }
    omp_target_disassociate_ptr(host, device);
    return false;
}

static unsigned char *mapped_address(int device, unsigned char *host)
{
    unsigned char *address = NULL;
    if (omp_target_is_present(host, device)) {
#pragma omp target data device(device) use_device_ptr(host)
        address = host;
    }
    return address;
}

/*
 * The offset of some mapped byte, or `bytes`. Another thread could take the trial association for a
 * mapping, so where there may be one this only tries single bytes.
 */
static size_t find_mapped_byte(int device, unsigned char *host, size_t bytes)
{
    enum {
        TRIALS = 256
    };
    size_t first = 0;
    if (omp_target_is_present(host, device)) {
        return 0;
    }
    if (dm_may_have_other_threads()) {
        while (first < bytes && !omp_target_is_present(host + first, device)) {
            first += bytes / TRIALS + sizeof(int);
        }
        return first < bytes ? first : bytes;
    }
    if (!is_partly_mapped(device, host, bytes)) {
        return bytes;
    }
    for (size_t beyond = bytes; first + 1 < beyond;) {
        const size_t middle = (first + beyond) / 2;
        *(is_partly_mapped(device, host, middle) ? &beyond : &first) = middle;
    }
    return first;
}

/* How many bytes, up to `most`, follow or precede a mapped one in the same mapping. */
static size_t measure_mapping(int device, unsigned char *host, size_t most, ptrdiff_t direction)
{
    const unsigned char *address = mapped_address(device, host);
    size_t known = 0;
    for (size_t beyond = most + 1, trial = most; known + 1 < beyond; trial = (known + beyond) / 2) {
        const ptrdiff_t step = direction * (ptrdiff_t)trial;
        *(mapped_address(device, host + step) == address + step ? &known : &beyond) = trial;
    }
    return known;
}

/* The program may have mapped all of the variable, or one section. */
static void find_mapped_part(int device, struct dm_binding *binding)
{
    const size_t offset = find_mapped_byte(device, binding->host, binding->bytes);
    if (offset < binding->bytes) {
        unsigned char *found = binding->host + offset;
        const size_t before = measure_mapping(device, found, offset, -1);
        binding->bytes =
            before + 1 + measure_mapping(device, found, binding->bytes - offset - 1, 1);
        binding->host = found - before;
        binding->address = mapped_address(device, binding->host);
    }
}

struct dm_binding *dm_variables_bind(int device, size_t *count)
{
    const struct list *list = all;
    struct dm_binding *bindings = list ? malloc((list->count + 1) * sizeof *bindings) : NULL;
    *count = 0;
    for (size_t index = 0; bindings && index < list->count; index++) {
        const struct dm_variable *variable = list->variables[index];
        if (variable->is_constant) {
            continue;
        }
        struct dm_binding *binding = &bindings[(*count)++];
        *binding = (struct dm_binding){.host = variable->host,
                                       .bytes = variable->bytes,
                                       .address = variable->copies[device],
                                       .parked = dm_checking ? NULL : variable->parked,
                                       .is_link = variable->is_link};
        if (variable->is_link) {
            find_mapped_part(device, binding);
        }
        binding->copy = dm_checking ? dm_check_reach(binding->address) : binding->address;
    }
    return bindings;
}
