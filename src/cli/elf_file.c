#include "elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char damaged[] = "it is truncated or damaged";

static bool holds(const struct elf_file *file, uint64_t offset, uint64_t bytes)
{
    return offset <= file->size && bytes <= file->size - offset;
}

/* It finds the dynamic table as the loader does, since a program need not have sections. */
static const char *read_segments(struct elf_file *file)
{
    size_t count = 0;
    if (file->header.e_phentsize != sizeof(Elf64_Phdr) || elf_getphdrnum(file->elf, &count) != 0 ||
        count == 0 || count != file->header.e_phnum) {
        return damaged;
    }
    GElf_Phdr segment, dynamic = {.p_type = PT_NULL};
    for (int index = 0; index < file->header.e_phnum; index++) {
        if (!gelf_getphdr(file->elf, index, &segment) ||
            (segment.p_filesz > 0 && !holds(file, segment.p_offset, segment.p_filesz))) {
            return damaged;
        }
        dynamic = segment.p_type == PT_DYNAMIC ? segment : dynamic;
    }
    if (dynamic.p_type == PT_NULL) {
        return NULL;
    }
    file->dynamic =
        elf_getdata_rawchunk(file->elf, (int64_t)dynamic.p_offset, dynamic.p_filesz, ELF_T_DYN);
    file->strings_size = elf_file_dynamic_value(file, DT_STRSZ);
    file->strings = (const char *)elf_file_at(file, elf_file_dynamic_value(file, DT_STRTAB),
                                              file->strings_size);
    return file->dynamic && file->strings ? NULL : damaged;
}

static const char *read_headers(struct elf_file *file)
{
    /* The linker's name for this program's own header, which says what the machine is. */
    extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));
    GElf_Ehdr *header = &file->header;
    file->bytes = (const unsigned char *)elf_rawfile(file->elf, &file->size);
    if (!file->bytes) {
        return damaged;
    }
    if (file->size >= 2 && memcmp(file->bytes, "#!", 2) == 0) {
        return "it is a script; name the program or shared library that holds the kernels";
    }
    if (file->size < SELFMAG || memcmp(file->bytes, ELFMAG, SELFMAG) != 0) {
        return "it is not an ELF program or shared library";
    }
    if (!gelf_getehdr(file->elf, header)) {
        return damaged;
    }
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

const char *elf_file_open(struct elf_file *file, const char *path)
{
    *file = (struct elf_file){0};
    /* A file can name anything as its library, and merely opening a device may disturb it. */
    struct stat status;
    if (stat(path, &status) == 0 && (!S_ISREG(status.st_mode) || status.st_size == 0)) {
        return S_ISREG(status.st_mode) ? "it is empty" : "it is not a regular file";
    }
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) {
        return strerror(errno);
    }
    elf_version(EV_CURRENT);
    file->elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    const char *failure = read_headers(file);
    elf_cntl(file->elf, ELF_C_FDDONE);
    close(descriptor);
    if (failure) {
        elf_file_close(file);
    }
    return failure;
}

void elf_file_close(struct elf_file *file)
{
    elf_end(file->elf);
    *file = (struct elf_file){0};
}

static bool find_dynamic(const struct elf_file *file, Elf64_Sxword tag, size_t nth, GElf_Dyn *entry)
{
    for (int index = 0; gelf_getdyn(file->dynamic, index, entry) && entry->d_tag != DT_NULL;
         index++) {
        if (entry->d_tag == tag && nth-- == 0) {
            return true;
        }
    }
    return false;
}

const char *elf_file_dynamic_string(const struct elf_file *file, Elf64_Sxword tag, size_t nth)
{
    GElf_Dyn entry;
    if (!find_dynamic(file, tag, nth, &entry) || entry.d_un.d_val >= file->strings_size) {
        return NULL;
    }
    const char *text = file->strings + entry.d_un.d_val;
    return memchr(text, '\0', file->strings_size - entry.d_un.d_val) ? text : NULL;
}

uint64_t elf_file_dynamic_value(const struct elf_file *file, Elf64_Sxword tag)
{
    GElf_Dyn entry;
    return find_dynamic(file, tag, 0, &entry) ? entry.d_un.d_val : 0;
}

bool elf_file_names_symbol(const struct elf_file *file, const char *text)
{
    return file->strings && memmem(file->strings, file->strings_size, text, strlen(text));
}

uint64_t elf_file_section_size(const struct elf_file *file, const char *name)
{
    size_t names = SHN_UNDEF;
    elf_getshdrstrndx(file->elf, &names);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL;
         (section = elf_nextscn(file->elf, section)) && gelf_getshdr(section, &header);) {
        const char *found = elf_strptr(file->elf, names, header.sh_name);
        if (found && strcmp(found, name) == 0) {
            return header.sh_size;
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
    GElf_Phdr segment;
    for (int index = 0; gelf_getphdr(file->elf, index, &segment); index++) {
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz) {
            const uint64_t offset = segment.p_offset + (address - segment.p_vaddr);
            return holds(file, offset, bytes) ? file->bytes + offset : NULL;
        }
    }
    return NULL;
}

bool elf_file_contains(const struct elf_file *file, const char *text)
{
    return memmem(file->bytes, file->size, text, strlen(text));
}
