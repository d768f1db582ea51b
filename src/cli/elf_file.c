#include "elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static const char damaged[] = "it is truncated or damaged";

static bool holds(const struct elf_file *file, uint64_t offset, uint64_t bytes)
{
    return offset <= file->size && bytes <= file->size - offset;
}

/* Copies, since a table in a damaged file need not be aligned. Past the end it gives zeros. */
static void read_entry(const struct elf_file *file, uint64_t table, size_t index, void *entry,
                       size_t size)
{
    memset(entry, 0, size);
    if (holds(file, table, (index + 1) * size)) {
        memcpy(entry, file->bytes + table + index * size, size);
    }
}

static const char *string_at(const struct elf_file *file, uint64_t table, uint64_t size,
                             uint64_t offset)
{
    if (!holds(file, table, size) || offset >= size) {
        return NULL;
    }
    const char *text = (const char *)file->bytes + table + offset;
    return memchr(text, '\0', size - offset) ? text : NULL;
}

Elf64_Phdr elf_file_segment(const struct elf_file *file, size_t index)
{
    Elf64_Phdr segment;
    read_entry(file, file->header.e_phoff, index, &segment, sizeof segment);
    return segment;
}

static uint64_t offset_of_address(const struct elf_file *file, uint64_t address)
{
    for (size_t index = 0; index < file->header.e_phnum; index++) {
        const Elf64_Phdr segment = elf_file_segment(file, index);
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz) {
            return segment.p_offset + (address - segment.p_vaddr);
        }
    }
    return UINT64_MAX;
}

static bool read_dynamic(struct elf_file *file, const Elf64_Phdr *segment)
{
    uint64_t strings = 0;
    file->dynamic_offset = segment->p_offset;
    for (; file->dynamic_count < segment->p_filesz / sizeof(Elf64_Dyn); file->dynamic_count++) {
        Elf64_Dyn entry;
        read_entry(file, file->dynamic_offset, file->dynamic_count, &entry, sizeof entry);
        if (entry.d_tag == DT_NULL) {
            break;
        }
        if (entry.d_tag == DT_STRTAB) {
            strings = entry.d_un.d_ptr;
        } else if (entry.d_tag == DT_STRSZ) {
            file->strings_size = entry.d_un.d_val;
        }
    }
    file->strings_offset = offset_of_address(file, strings);
    return holds(file, file->strings_offset, file->strings_size);
}

static const char *read_segments(struct elf_file *file)
{
    const Elf64_Ehdr *header = &file->header;
    if (header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phnum == 0 ||
        !holds(file, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr))) {
        return damaged;
    }
    Elf64_Phdr dynamic = {.p_type = PT_NULL};
    for (size_t index = 0; index < header->e_phnum; index++) {
        const Elf64_Phdr segment = elf_file_segment(file, index);
        if (segment.p_filesz > 0 && !holds(file, segment.p_offset, segment.p_filesz)) {
            return damaged;
        }
        if (segment.p_type == PT_DYNAMIC) {
            dynamic = segment;
        }
    }
    return dynamic.p_type == PT_NULL || read_dynamic(file, &dynamic) ? NULL : damaged;
}

static const char *read_headers(struct elf_file *file)
{
    /* The linker's name for this program's own header, which says what the machine is. */
    extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));
    Elf64_Ehdr *header = &file->header;
    if (file->size >= 2 && memcmp(file->bytes, "#!", 2) == 0) {
        return "it is a script; name the program or shared library that holds the kernels";
    }
    if (file->size < SELFMAG || memcmp(file->bytes, ELFMAG, SELFMAG) != 0) {
        return "it is not an ELF program or shared library";
    }
    if (file->size < sizeof *header) {
        return damaged;
    }
    memcpy(header, file->bytes, sizeof *header);
    if (header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_ident[EI_DATA] != __ehdr_start.e_ident[EI_DATA] ||
        header->e_machine != __ehdr_start.e_machine) {
        return "it was built for another kind of machine";
    }
    if (header->e_type != ET_EXEC && header->e_type != ET_DYN) {
        return "it is not a linked program or shared library; the link makes the device image";
    }
    return read_segments(file);
}

static const char *map_file(struct elf_file *file, int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0) {
        return strerror(errno);
    }
    if (status.st_size == 0) {
        return "it is empty";
    }
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED) {
        return strerror(errno);
    }
    file->bytes = bytes;
    file->size = (size_t)status.st_size;
    return read_headers(file);
}

const char *elf_file_open(struct elf_file *file, const char *path)
{
    *file = (struct elf_file){0};
    /* A file can name anything as its library, and merely opening a device may disturb it. */
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        return "it is not a regular file";
    }
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) {
        return strerror(errno);
    }
    const char *failure = map_file(file, descriptor);
    close(descriptor);
    if (failure) {
        elf_file_close(file);
    }
    return failure;
}

void elf_file_close(struct elf_file *file)
{
    if (file->bytes) {
        munmap((void *)file->bytes, file->size);
    }
    *file = (struct elf_file){0};
}

const char *elf_file_dynamic_string(const struct elf_file *file, Elf64_Sxword tag, size_t nth)
{
    for (size_t index = 0; index < file->dynamic_count; index++) {
        Elf64_Dyn entry;
        read_entry(file, file->dynamic_offset, index, &entry, sizeof entry);
        if (entry.d_tag == tag && nth-- == 0) {
            return string_at(file, file->strings_offset, file->strings_size, entry.d_un.d_val);
        }
    }
    return NULL;
}

uint64_t elf_file_dynamic_value(const struct elf_file *file, Elf64_Sxword tag)
{
    for (size_t index = 0; index < file->dynamic_count; index++) {
        Elf64_Dyn entry;
        read_entry(file, file->dynamic_offset, index, &entry, sizeof entry);
        if (entry.d_tag == tag) {
            return entry.d_un.d_val;
        }
    }
    return 0;
}

bool elf_file_names_symbol(const struct elf_file *file, const char *text)
{
    return memmem(file->bytes + file->strings_offset, file->strings_size, text, strlen(text));
}

uint64_t elf_file_section_size(const struct elf_file *file, const char *name)
{
    Elf64_Shdr names;
    read_entry(file, file->header.e_shoff, file->header.e_shstrndx, &names, sizeof names);
    for (size_t index = 0; index < file->header.e_shnum; index++) {
        Elf64_Shdr section;
        read_entry(file, file->header.e_shoff, index, &section, sizeof section);
        const char *found = string_at(file, names.sh_offset, names.sh_size, section.sh_name);
        if (found && strcmp(found, name) == 0) {
            return section.sh_size;
        }
    }
    return 0;
}

bool elf_file_has_section(const struct elf_file *file, const char *name)
{
    return elf_file_section_size(file, name) > 0;
}

const unsigned char *elf_file_at(const struct elf_file *file, uint64_t address, uint64_t bytes)
{
    const uint64_t offset = offset_of_address(file, address);
    return holds(file, offset, bytes) ? file->bytes + offset : NULL;
}

bool elf_file_contains(const struct elf_file *file, const char *text)
{
    return memmem(file->bytes, file->size, text, strlen(text));
}
