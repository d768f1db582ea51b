#include "object.h"
#include "mappings.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const Elf64_Ehdr *header(const struct object *object)
{
    return (const void *)object->file;
}

/* NULL past the last one. */
static const Elf64_Shdr *section_at(const struct object *object, size_t index)
{
    const Elf64_Shdr *sections = (const void *)(object->file + header(object)->e_shoff);
    return index < header(object)->e_shnum ? &sections[index] : NULL;
}

static const void *contents(const struct object *object, size_t index)
{
    return object->file + section_at(object, index)->sh_offset;
}

static bool is_loaded_from_file(const Elf64_Shdr *section)
{
    return (section->sh_flags & SHF_ALLOC) != 0 && section->sh_type != SHT_NOBITS;
}

/* The loader's own list is not used, since its lock may be held by a thread that awaits ours. */
bool object_open(const void *address, struct object *object)
{
    struct mapping mapping;
    int file =
        mappings_find((uintptr_t)address, &mapping) ? open(mapping.path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0) {
        return false;
    }
    object->file_bytes = (size_t)lseek(file, 0, SEEK_END);
    object->file = mmap(NULL, object->file_bytes, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (object->file == MAP_FAILED) {
        return false;
    }
    uint64_t offset = mapping.offset + ((uintptr_t)address - mapping.start);
    bool is_elf = memcmp(object->file, ELFMAG, SELFMAG) == 0;
    for (size_t i = 0; is_elf && section_at(object, i) != NULL; i++) {
        const Elf64_Shdr *section = section_at(object, i);
        if (is_loaded_from_file(section) && offset - section->sh_offset < section->sh_size) {
            object->bias = (uintptr_t)address - (section->sh_addr + offset - section->sh_offset);
            return true;
        }
    }
    object_close(object);
    return false;
}

void object_close(const struct object *object)
{
    munmap((void *)object->file, object->file_bytes);
}

const void *object_section(const struct object *object, const char *name, size_t *bytes)
{
    const char *names = contents(object, header(object)->e_shstrndx);
    for (size_t i = 0; section_at(object, i) != NULL; i++) {
        const Elf64_Shdr *section = section_at(object, i);
        if (strcmp(names + section->sh_name, name) == 0) {
            *bytes = section->sh_size;
            return (const void *)(object->bias + section->sh_addr);
        }
    }
    *bytes = 0;
    return NULL;
}

/* How many relocations the loader finds in a section. */
static size_t relocation_count(const Elf64_Shdr *section)
{
    bool applied = section->sh_type == SHT_RELA && is_loaded_from_file(section);
    return applied ? section->sh_size / sizeof(Elf64_Rela) : 0;
}

void object_initial_value(const struct object *object, const void *variable, size_t bytes,
                          void *value)
{
    uintptr_t address = (uintptr_t)variable - object->bias;
    memset(value, 0, bytes);
    for (size_t i = 0; section_at(object, i) != NULL; i++) {
        const Elf64_Shdr *section = section_at(object, i);
        if (is_loaded_from_file(section) && address - section->sh_addr < section->sh_size) {
            memcpy(value, (const char *)contents(object, i) + (address - section->sh_addr), bytes);
        }
    }
    /* The file lacks the pointers that the loader filled in. */
    for (size_t i = 0; section_at(object, i) != NULL; i++) {
        for (size_t j = 0; j < relocation_count(section_at(object, i)); j++) {
            size_t at = ((const Elf64_Rela *)contents(object, i))[j].r_offset - address;
            if (at < bytes && bytes - at >= sizeof(void *)) {
                memcpy((char *)value + at, (const char *)variable + at, sizeof(void *));
            }
        }
    }
}

static void overwrite(uintptr_t slot, int (*replacement)(void))
{
    void *page = (void *)(slot & ~((uintptr_t)sysconf(_SC_PAGESIZE) - 1));
    struct mapping mapping;
    if (!mappings_find(slot, &mapping) || mprotect(page, 1, mapping.protection | PROT_WRITE) != 0) {
        perror("stand-in CUDA driver: redirecting a call");
        abort();
    }
    *(int (**)(void))slot = replacement;
    mprotect(page, 1, mapping.protection);
}

void object_redirect(const struct object *object, const char *name, int (*replacement)(void))
{
    for (size_t i = 0; section_at(object, i) != NULL; i++) {
        const Elf64_Shdr *section = section_at(object, i);
        for (size_t j = 0; j < relocation_count(section); j++) {
            const Elf64_Rela *relocation = (const Elf64_Rela *)contents(object, i) + j;
            const Elf64_Sym *symbols = contents(object, section->sh_link);
            const char *names = contents(object, section_at(object, section->sh_link)->sh_link);
            if (strcmp(names + symbols[ELF64_R_SYM(relocation->r_info)].st_name, name) == 0) {
                overwrite(object->bias + relocation->r_offset, replacement);
            }
        }
    }
}
