#include "plugin/imports.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static uintptr_t page_size(void)
{
    return (uintptr_t)sysconf(_SC_PAGESIZE);
}

static const ElfW(Phdr) * find_segment(const struct dl_phdr_info *object, ElfW(Word) type)
{
    for (int number = 0; number < object->dlpi_phnum; number++) {
        if (object->dlpi_phdr[number].p_type == type) {
            return &object->dlpi_phdr[number];
        }
    }
    return NULL;
}

static const ElfW(Dyn) * dynamic_entries(const struct dl_phdr_info *object)
{
    static const ElfW(Dyn) none = {.d_tag = DT_NULL};
    const ElfW(Phdr) *segment = find_segment(object, PT_DYNAMIC);
    return segment ? (const ElfW(Dyn) *)(object->dlpi_addr + segment->p_vaddr) : &none;
}

/* 0 if the file has no such entry. */
static uintptr_t dynamic_value(const struct dl_phdr_info *object, ElfW(Sxword) tag)
{
    const ElfW(Dyn) *entry = dynamic_entries(object);
    while (entry->d_tag != DT_NULL && entry->d_tag != tag) {
        entry++;
    }
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

/* The loader adds the file's base to these on some processors, and not on others. */
static const void *dynamic_address(const struct dl_phdr_info *object, ElfW(Sxword) tag)
{
    const uintptr_t value = dynamic_value(object, tag);
    return (const void *)(value < object->dlpi_addr ? value + object->dlpi_addr : value);
}

/* The loader protects some pages once it has relocated them. */
static bool is_read_only(const struct dl_phdr_info *object, uintptr_t slot)
{
    const ElfW(Phdr) *segment = find_segment(object, PT_GNU_RELRO);
    const uintptr_t start = segment ? object->dlpi_addr + segment->p_vaddr : 0;
    return segment && slot >= (start & -page_size()) &&
           slot < ((start + segment->p_memsz) & -page_size());
}

static bool store(const struct dl_phdr_info *object, uintptr_t slot, void (*replacement)(void))
{
    void *page = (void *)(slot & -page_size());
    const bool is_protected = is_read_only(object, slot);
    if (is_protected && mprotect(page, page_size(), PROT_READ | PROT_WRITE) != 0) {
        return false;
    }
    __atomic_store_n((void (**)(void))slot, replacement, __ATOMIC_RELEASE);
    if (is_protected) {
        mprotect(page, page_size(), PROT_READ);
    }
    return true;
}

/* A relocation of another type is of the program's own data, which may have changed since. */
static bool is_import(const ElfW(Rela) * entry, ElfW(Sxword) table)
{
#if defined(__x86_64__)
    const ElfW(Xword) address_type = R_X86_64_GLOB_DAT;
#elif defined(__aarch64__)
    const ElfW(Xword) address_type = R_AARCH64_GLOB_DAT;
#else
    const ElfW(Xword) address_type = 0;
#endif
    return table == DT_JMPREL || ELF64_R_TYPE(entry->r_info) == address_type;
}

/* Gives the number of slots that it has written in one table of relocations. */
static int redirect_in(const struct dl_phdr_info *object, ElfW(Sxword) table,
                       ElfW(Sxword) table_size, const struct dm_redirection *redirection)
{
    const ElfW(Sym) *symbols = dynamic_address(object, DT_SYMTAB);
    const char *names = dynamic_address(object, DT_STRTAB);
    const ElfW(Rela) *relocations = dynamic_address(object, table);
    const size_t count = dynamic_value(object, table_size) / sizeof *relocations;
    int written = 0;
    for (size_t index = 0; index < count; index++) {
        const ElfW(Rela) *entry = &relocations[index];
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(entry->r_info)];
        /* With a value, everyone's calls come through this file, and so would the replacement's. */
        if (is_import(entry, table) && symbol->st_value == 0 &&
            strcmp(names + symbol->st_name, redirection->function) == 0) {
            written += store(object, object->dlpi_addr + entry->r_offset, redirection->replacement);
        }
    }
    return written;
}

int dm_object_redirect(const struct dl_phdr_info *object, const struct dm_redirection *redirections,
                       size_t count)
{
    int written = 0;
    for (size_t index = 0; index < count; index++) {
        written += redirect_in(object, DT_JMPREL, DT_PLTRELSZ, &redirections[index]);
        if (!redirections[index].keeps_address) {
            written += redirect_in(object, DT_RELA, DT_RELASZ, &redirections[index]);
        }
    }
    return written;
}

bool dm_object_needs(const struct dl_phdr_info *object, const char *soname)
{
    const char *names = dynamic_address(object, DT_STRTAB);
    for (const ElfW(Dyn) *entry = dynamic_entries(object); entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_NEEDED && strcmp(names + entry->d_un.d_val, soname) == 0) {
            return true;
        }
    }
    return false;
}

struct request {
    const struct link_map *library;
    struct dm_redirection redirection;
    int written;
};

static int redirect_if_wanted(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct request *request = context;
    if (dynamic_entries(object) != request->library->l_ld) {
        return 0;
    }
    request->written = dm_object_redirect(object, &request->redirection, 1);
    return 1;
}

bool dm_redirect_import(const char *soname, const char *function, void (*replacement)(void))
{
    void *handle = dlopen(soname, RTLD_LAZY | RTLD_NOLOAD);
    struct request request = {.redirection = {function, replacement, false}};
    if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &request.library) != 0) {
        return false;
    }
    dl_iterate_phdr(redirect_if_wanted, &request);
    return request.written > 0;
}
