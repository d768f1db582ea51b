#include "plugin/gpu/imports.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct library {
    const struct link_map *map;
    uintptr_t read_only_start, read_only_end; /* what the loader protects once it has relocated */
};

static uintptr_t page_size(void)
{
    return (uintptr_t)sysconf(_SC_PAGESIZE);
}

static int find_read_only_pages(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct library *library = context;
    if (object->dlpi_addr != library->map->l_addr) {
        return 0;
    }
    for (int number = 0; number < object->dlpi_phnum; number++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[number];
        if (segment->p_type == PT_GNU_RELRO) {
            const uintptr_t start = object->dlpi_addr + segment->p_vaddr;
            library->read_only_start = start & -page_size();
            library->read_only_end = (start + segment->p_memsz) & -page_size();
        }
    }
    return 1;
}

/* 0 if the library has no such entry. */
static uintptr_t dynamic_value(const struct library *library, ElfW(Sxword) tag)
{
    const ElfW(Dyn) *entry = library->map->l_ld;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag) {
        entry++;
    }
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

/* The loader adds the library's base to these on some processors, and not on others. */
static const void *dynamic_address(const struct library *library, ElfW(Sxword) tag)
{
    const uintptr_t value = dynamic_value(library, tag);
    return (const void *)(value < library->map->l_addr ? value + library->map->l_addr : value);
}

static bool store(const struct library *library, uintptr_t slot, void (*replacement)(void))
{
    void *page = (void *)(slot & -page_size());
    const bool is_protected = slot >= library->read_only_start && slot < library->read_only_end;
    if (is_protected && mprotect(page, page_size(), PROT_READ | PROT_WRITE) != 0) {
        return false;
    }
    __atomic_store_n((void (**)(void))slot, replacement, __ATOMIC_RELEASE);
    if (is_protected) {
        mprotect(page, page_size(), PROT_READ);
    }
    return true;
}

/* Gives the number of slots that it has written in one table of relocations. */
static int redirect_in(const struct library *library, ElfW(Sxword) table, ElfW(Sxword) table_size,
                       const char *function, void (*replacement)(void))
{
    const ElfW(Sym) *symbols = dynamic_address(library, DT_SYMTAB);
    const char *names = dynamic_address(library, DT_STRTAB);
    const ElfW(Rela) *relocations = dynamic_address(library, table);
    const size_t count = dynamic_value(library, table_size) / sizeof *relocations;
    int written = 0;
    for (const ElfW(Rela) *entry = relocations; entry < relocations + count; entry++) {
        if (strcmp(names + symbols[ELF64_R_SYM(entry->r_info)].st_name, function) == 0) {
            written += store(library, library->map->l_addr + entry->r_offset, replacement);
        }
    }
    return written;
}

bool dm_redirect_import(const char *soname, const char *function, void (*replacement)(void))
{
    void *handle = dlopen(soname, RTLD_LAZY | RTLD_NOLOAD);
    struct library library = {0};
    if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &library.map) != 0) {
        return false;
    }
    dl_iterate_phdr(find_read_only_pages, &library);
    const int written = redirect_in(&library, DT_RELA, DT_RELASZ, function, replacement) +
                        redirect_in(&library, DT_JMPREL, DT_PLTRELSZ, function, replacement);
    return written > 0;
}
