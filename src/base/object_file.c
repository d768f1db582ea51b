#include "base/object_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* NULL unless all those bytes are in the file. */
static const void *part(const struct dm_object_file *file, size_t offset, size_t bytes)
{
    return offset <= file->size && bytes <= file->size - offset ? file->bytes + offset : NULL;
}

static bool open_as(const struct dl_phdr_info *object, const char *path, struct dm_object_file *out)
{
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        return false;
    }
    struct stat status;
    void *bytes = fstat(descriptor, &status) == 0
                      ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0)
                      : MAP_FAILED;
    close(descriptor);
    if (bytes == MAP_FAILED) {
        return false;
    }
    *out = (struct dm_object_file){bytes, (size_t)status.st_size, path, object->dlpi_addr};
    const ElfW(Ehdr) *header = part(out, 0, sizeof *header);
    const size_t table_bytes = object->dlpi_phnum * sizeof *object->dlpi_phdr;
    const void *segments = header ? part(out, header->e_phoff, table_bytes) : NULL;
    if (segments && memcmp(segments, object->dlpi_phdr, table_bytes) == 0) {
        return true;
    }
    dm_object_file_close(out);
    return false;
}

/*
 * The main program has an empty name, so it is opened through /proc/self/exe. If the loader was run
 * as a command, that path is the loader's, and the program's invocation name is tried next.
 */
bool dm_object_file_open(const struct dl_phdr_info *object, struct dm_object_file *out)
{
    return object->dlpi_name[0] ? open_as(object, object->dlpi_name, out)
                                : open_as(object, "/proc/self/exe", out) ||
                                      open_as(object, program_invocation_name, out);
}

void dm_object_file_close(const struct dm_object_file *file)
{
    munmap((void *)file->bytes, file->size);
}

static const ElfW(Shdr) * section_at(const struct dm_object_file *file, size_t index)
{
    const ElfW(Ehdr) *header = (const void *)file->bytes;
    return index < header->e_shnum
               ? part(file, header->e_shoff + index * sizeof(ElfW(Shdr)), sizeof(ElfW(Shdr)))
               : NULL;
}

/* Gives a table that has only the names of that section. */
static struct dm_symbols names_in(const struct dm_object_file *file, size_t index)
{
    const ElfW(Shdr) *section = section_at(file, index);
    const char *names = section ? part(file, section->sh_offset, section->sh_size) : NULL;
    const bool is_whole = names && section->sh_size > 0 && names[section->sh_size - 1] == '\0';
    return (struct dm_symbols){.names = names, .names_size = is_whole ? section->sh_size : 0};
}

static const char *name_at(const struct dm_symbols *symbols, size_t offset)
{
    return offset < symbols->names_size ? symbols->names + offset : "";
}

struct dm_symbols dm_object_file_symbols(const struct dm_object_file *file, unsigned type)
{
    const ElfW(Shdr) *section = NULL;
    for (size_t index = 0; (section = section_at(file, index)); index++) {
        if (section->sh_type == type) {
            struct dm_symbols symbols = names_in(file, section->sh_link);
            symbols.entries = part(file, section->sh_offset, section->sh_size);
            symbols.count = symbols.entries ? section->sh_size / sizeof *symbols.entries : 0;
            return symbols;
        }
    }
    return (struct dm_symbols){0};
}

const char *dm_symbol_name(const struct dm_symbols *symbols, size_t index)
{
    return name_at(symbols, symbols->entries[index].st_name);
}

const struct dm_declaration *dm_object_file_declarations(const struct dm_object_file *file,
                                                         size_t *count)
{
    const ElfW(Ehdr) *header = (const void *)file->bytes;
    const struct dm_symbols names = names_in(file, header->e_shstrndx);
    const ElfW(Shdr) *section = NULL;
    for (size_t index = 0; (section = section_at(file, index)); index++) {
        if ((section->sh_flags & SHF_ALLOC) &&
            strcmp(name_at(&names, section->sh_name), ".gnu.offload_vars") == 0) {
            *count = section->sh_size / sizeof(struct dm_declaration);
            return (const void *)(file->bias + section->sh_addr);
        }
    }
    *count = 0;
    return NULL;
}

bool dm_object_holds(const struct dl_phdr_info *object, const void *address)
{
    for (size_t index = 0; index < object->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[index];
        if (segment->p_type == PT_LOAD &&
            (uintptr_t)address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
            return true;
        }
    }
    return false;
}

struct range {
    const void *start;
    size_t bytes;
    bool may_be_link;
};

static int holds_range(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    return dm_object_holds(object, ((const struct range *)argument)->start);
}

static int declares_range(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    const struct range *range = argument;
    struct dm_object_file file;
    if (!dm_object_file_open(object, &file)) {
        return false;
    }
    size_t count = 0;
    const struct dm_declaration *table = dm_object_file_declarations(&file, &count);
    dm_object_file_close(&file);
    for (size_t index = 0; index < count; index++) {
        const size_t offset = (uintptr_t)range->start - (uintptr_t)table[index].address;
        const size_t declared = dm_declared_size(&table[index]);
        if (offset < declared && range->bytes <= declared - offset &&
            (range->may_be_link || !dm_is_declared_link(&table[index]))) {
            return true;
        }
    }
    return false;
}

/* A library's variable may have been moved into the program, so any object may declare it. */
static bool is_declared(struct range range)
{
    return dl_iterate_phdr(holds_range, &range) && dl_iterate_phdr(declares_range, &range);
}

bool dm_is_declared_target(const void *start, size_t bytes)
{
    return is_declared((struct range){start, bytes, true});
}

bool dm_is_always_on_device(const void *start, size_t bytes)
{
    return is_declared((struct range){start, bytes, false});
}
