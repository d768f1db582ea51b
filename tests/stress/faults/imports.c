#include "imports.h"

#include "child.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

static uintptr_t dynamic_value(const struct link_map *library, Elf64_Sxword tag)
{
    const Elf64_Dyn *entry = library->l_ld;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag) {
        entry++;
    }
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

/* Not every loader adds the library's base to these. */
static const void *dynamic_address(const struct link_map *library, Elf64_Sxword tag)
{
    const uintptr_t value = dynamic_value(library, tag);
    return (const void *)(value < library->l_addr ? value + library->l_addr : value);
}

static void redirect_table(const struct link_map *library, Elf64_Sxword table, Elf64_Sxword size,
                           any_function (*choose)(const char *name))
{
    const Elf64_Sym *symbols = dynamic_address(library, DT_SYMTAB);
    const char *names = dynamic_address(library, DT_STRTAB);
    const Elf64_Rela *relocations = dynamic_address(library, table);
    const uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    for (size_t index = 0; index < dynamic_value(library, size) / sizeof *relocations; index++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocations[index].r_info)];
        const any_function replacement =
            symbol->st_shndx == SHN_UNDEF ? choose(names + symbol->st_name) : NULL;
        if (replacement) {
            const uintptr_t slot = library->l_addr + relocations[index].r_offset;
            child_require(!mprotect((void *)(slot / page * page), page, PROT_READ | PROT_WRITE));
            *(any_function *)slot = replacement;
        }
    }
}

void redirect_imports(const char *soname, any_function (*choose)(const char *name))
{
    void *handle = dlopen(soname, RTLD_LAZY | RTLD_NOLOAD);
    struct link_map *library = NULL;
    child_require(handle && dlinfo(handle, RTLD_DI_LINKMAP, &library) == 0);
    redirect_table(library, DT_RELA, DT_RELASZ, choose);
    redirect_table(library, DT_JMPREL, DT_PLTRELSZ, choose);
}
