#include "plugin/emulator/objects.h"

#include "plugin/checker/checker.h"
#include "plugin/checker/exact/view.h"
#include "plugin/emulator/plugin.h"
#include "plugin/emulator/variables.h"
#include "plugin/imports.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct dm_object *_Atomic dm_objects;
atomic_bool dm_program_starts_threads;

DM_MUTEX(lock)
static _Atomic(unsigned long long) changes_seen;

static struct dm_extent extent_of(const struct dl_phdr_info *info)
{
    struct dm_extent extent = {UINTPTR_MAX, 0};
    for (size_t index = 0; index < info->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[index];
        const uintptr_t start = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD) {
            extent.start = start < extent.start ? start : extent.start;
            extent.end = start + segment->p_memsz;
        }
    }
    return extent;
}

/* The loader makes the start of the writable segment read-only once it has relocated it. */
static void find_data(const struct dl_phdr_info *info, struct dm_object *object)
{
    uintptr_t start = 0;
    uintptr_t fixed_end = 0;
    for (size_t index = 0; index < info->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[index];
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W) && !start) {
            start = info->dlpi_addr + segment->p_vaddr;
        } else if (segment->p_type == PT_GNU_RELRO) {
            fixed_end = info->dlpi_addr + segment->p_vaddr + segment->p_memsz;
        }
    }
    object->data = dm_page_start((void *)(start > fixed_end ? start : fixed_end));
    object->data_end = start ? dm_page_end((void *)object->end) : object->data;
}

static bool begins_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The threads that these start never run the program's own code. */
static bool is_runtime(const char *path)
{
    static const char *const prefixes[] = {"libgomp",     "libdevmem", "emulator.so", "libstdc++",
                                           "libgfortran", "libmpi",    "libopen",     "libpmix",
                                           "libuc",       "libfabric", "mca_"};
    bool is = false;
    for (size_t index = 0; index < sizeof prefixes / sizeof *prefixes; index++) {
        is |= begins_with(basename(path), prefixes[index]);
    }
    return is;
}

static void read_imports(const struct dm_object_file *file, struct dm_object *object)
{
    bool starts_threads = false;
    const struct dm_symbols symbols = dm_object_file_symbols(file, SHT_DYNSYM);
    for (size_t index = 0; index < symbols.count; index++) {
        const char *name = dm_symbol_name(&symbols, index);
        if (symbols.entries[index].st_shndx == SHN_UNDEF) {
            object->has_kernels |= strcmp(name, "GOMP_target_ext") == 0;
            object->has_openacc |= begins_with(name, "GOACC_");
            object->is_exact |= strcmp(name, DM_EXACT_VIEW_NAME) == 0;
            starts_threads |= strcmp(name, "pthread_create") == 0 ||
                              strcmp(name, "thrd_create") == 0 ||
                              begins_with(name, "_ZNSt6thread15_M_start_thread");
        }
    }
    dm_program_starts_threads |= starts_threads && !is_runtime(file->path);
}

/*
 * Names that begin with a dot or an underscore are reserved, but for C++'s and those of Fortran's
 * modules. One with a version is a library's variable, which the loader has moved here.
 */
static bool is_programs_name(const char *name)
{
    if (strchr(name, '@') || strstr(name, "___") || begins_with(name, "_ZG") ||
        begins_with(name, "_ZT")) {
        return false;
    }
    return (name[0] != '_' && name[0] != '.') || begins_with(name, "_Z") || strstr(name, "_MOD_");
}

static int by_address(const void *left, const void *right)
{
    const struct dm_static *a = left;
    const struct dm_static *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

/* The names stay in the file, which must therefore stay open. */
static void read_statics(const struct dm_object_file *file, struct dm_object *object)
{
    const struct dm_symbols symbols = dm_object_file_symbols(file, SHT_SYMTAB);
    object->statics = calloc(symbols.count + 1, sizeof *object->statics);
    for (size_t index = 0; object->statics && index < symbols.count; index++) {
        const ElfW(Sym) *symbol = &symbols.entries[index];
        const char *name = dm_symbol_name(&symbols, index);
        if (ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT && symbol->st_size > 0 &&
            symbol->st_shndx != SHN_UNDEF) {
            object->statics[object->static_count++] =
                (struct dm_static){(const void *)(file->bias + symbol->st_value), symbol->st_size,
                                   name, is_programs_name(name)};
        }
    }
    if (object->statics) {
        qsort(object->statics, object->static_count, sizeof *object->statics, by_address);
    }
}

/* What one pass over the loader's list finds. libgomp is told later, with that list unlocked. */
struct found {
    struct found *next;
    struct dm_object *object;
    bool is_new;
    const struct dm_declaration *declarations;
    size_t declaration_count;
};

static struct dm_object *examine(const struct dl_phdr_info *info, struct found *found)
{
    const struct dm_extent extent = extent_of(info);
    struct dm_object object = {.bias = info->dlpi_addr, .start = extent.start, .end = extent.end};
    struct dm_object_file file;
    if (!dm_object_file_open(info, &file)) {
        return NULL;
    }
    read_imports(&file, &object);
    found->declarations = dm_object_file_declarations(&file, &found->declaration_count);
    const bool matters =
        object.has_kernels || object.has_openacc || object.is_exact || found->declaration_count > 0;
    struct dm_object *kept = matters ? malloc(sizeof *kept) : NULL;
    if (kept && dm_state->check) {
        read_statics(&file, &object);
    } else {
        dm_object_file_close(&file);
    }
    if (kept) {
        find_data(info, &object);
        *kept = object;
    }
    return kept;
}

static int visit(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    struct found **list = argument;
    struct found found = {.next = *list};
    const struct dm_extent extent = extent_of(info);
    for (struct dm_object *known = dm_objects; known && !found.object; known = known->next) {
        if (known->is_loaded && known->start == extent.start && known->end == extent.end) {
            found.object = known;
        }
    }
    found.is_new = !found.object;
    found.object = found.is_new ? examine(info, &found) : found.object;
    struct found *entry = found.object ? malloc(sizeof *entry) : NULL;
    if (entry) {
        *entry = found;
        *list = entry;
    }
    return 0; /* NOLINT(clang-analyzer-unix.Malloc): an object's record is never freed */
}

static int count_changes(struct dl_phdr_info *info, size_t size, void *count)
{
    (void)size;
    *(unsigned long long *)count = info->dlpi_adds + info->dlpi_subs;
    return 1;
}

static void forget_unloaded(const struct found *list)
{
    for (struct dm_object *object = dm_objects; object; object = object->next) {
        const struct found *found = list;
        for (; found && found->object != object; found = found->next) {
        }
        if (!found && atomic_exchange(&object->is_loaded, false)) {
            dm_variables_remove(object);
        }
    }
}

static int is_object(struct dl_phdr_info *info, size_t size, void *object)
{
    (void)size;
    return extent_of(info).start == ((const struct dm_object *)object)->start;
}

/* The addresses of a closed library's variables may be malloc's at once, and then be mapped. */
static int close_library(void *handle)
{
    const int result = dlclose(handle);
    pthread_mutex_lock(&lock);
    for (struct dm_object *object = dm_objects; object; object = object->next) {
        if (object->is_loaded && !dl_iterate_phdr(is_object, object)) {
            object->is_loaded = false;
            dm_variables_remove(object);
        }
    }
    pthread_mutex_unlock(&lock);
    return result;
}

static int watch_closing(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    const struct dm_redirection redirection = {"dlclose", (void (*)(void))close_library, false};
    if (!dm_object_holds(info, &lock)) {
        dm_object_redirect(info, &redirection, 1);
    }
    return 0;
}

/* `late_code` is in the object, if any, that may already have mapped its variables. */
static void scan(const void *late_code)
{
    static bool has_scanned, has_late_library;
    unsigned long long changes = 0;
    dl_iterate_phdr(count_changes, &changes);
    if (changes == changes_seen) {
        return;
    }
    pthread_mutex_lock(&lock);
    struct found *list = NULL;
    dl_iterate_phdr(visit, &list);
    forget_unloaded(list);
    for (struct found *found = list; found; found = found->next) {
        if (found->is_new) {
            found->object->next = dm_objects;
            found->object->number = dm_objects ? dm_objects->number + 1 : 1;
            found->object->is_loaded = true;
            dm_objects = found->object;
        }
    }
    for (struct found *next = NULL; list; list = next) {
        next = list->next;
        if (list->is_new) {
            dm_variables_add(list->object, list->declarations, list->declaration_count,
                             list->object == dm_object_at(late_code));
            has_late_library |= has_scanned;
            dm_object_has_come(list->object);
        }
        free(list);
    }
    if (has_late_library) {
        dl_iterate_phdr(watch_closing, NULL);
    }
    has_scanned = true;
    changes_seen = changes;
    pthread_mutex_unlock(&lock);
}

void dm_objects_scan(void)
{
    scan(NULL);
}

void dm_objects_scan_for_kernel(const void *kernel)
{
    if (!dm_object_at(kernel)) {
        scan(kernel);
    }
}

/* A library that is closed and opened again looks the same to a scan, but begins a second time. */
void dm_objects_scan_for_start(const void *code)
{
    struct dm_object *object = (struct dm_object *)dm_object_at(code);
    if (object && object->has_begun) {
        pthread_mutex_lock(&lock);
        object->is_loaded = false;
        dm_variables_remove(object);
        changes_seen = 0;
        pthread_mutex_unlock(&lock);
    }
    dm_objects_scan();
    object = (struct dm_object *)dm_object_at(code);
    if (object) {
        object->has_begun = true;
        dm_check_begin_library(object);
    }
}

const struct dm_object *dm_object_at(const void *address)
{
    const struct dm_object *object = dm_objects;
    while (object && !(object->is_loaded &&
                       dm_extent_holds((struct dm_extent){object->start, object->end}, address))) {
        object = object->next;
    }
    return object;
}

static int locate_static(const void *address, const void *entry)
{
    const struct dm_static *variable = entry;
    const unsigned char *byte = address;
    return (byte >= variable->address + variable->bytes) - (byte < variable->address);
}

const struct dm_static *dm_static_at(const void *address)
{
    const struct dm_object *object = dm_object_at(address);
    return object && object->statics ? bsearch(address, object->statics, object->static_count,
                                               sizeof *object->statics, locate_static)
                                     : NULL;
}

struct search {
    const char *prefix;
    const void *address;
    struct dm_extent extent;
};

static int match(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    struct search *search = argument;
    const bool matches = search->prefix ? begins_with(basename(info->dlpi_name), search->prefix)
                                        : dm_object_holds(info, search->address);
    if (matches) {
        search->extent = extent_of(info);
    }
    return matches;
}

struct dm_extent dm_extent_named(const char *prefix)
{
    struct search search = {.prefix = prefix};
    dl_iterate_phdr(match, &search);
    return search.extent;
}

struct dm_extent dm_extent_holding(const void *address)
{
    struct search search = {.address = address};
    dl_iterate_phdr(match, &search);
    return search.extent;
}
