/* Reads a program or shared library without loading it. No content of the file is trusted. */
#ifndef DEVMEM_CLI_ELF_FILE_H
#define DEVMEM_CLI_ELF_FILE_H

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct elf_file {
    const unsigned char *bytes;
    size_t size;
    Elf64_Ehdr header;
    size_t dynamic_offset, dynamic_count; /* the entries before DT_NULL */
    size_t strings_offset, strings_size;  /* their string table */
};

/* Returns NULL, or why the file cannot be read; it then needs no closing. */
const char *elf_file_open(struct elf_file *file, const char *path);
void elf_file_close(struct elf_file *file);

/* The string of the nth dynamic entry with this tag, such as DT_NEEDED, or NULL. */
const char *elf_file_dynamic_string(const struct elf_file *file, Elf64_Sxword tag, size_t nth);

/* Whether the name of a symbol that it imports or exports contains `text`. */
bool elf_file_names_symbol(const struct elf_file *file, const char *text);

/* The number in the first dynamic entry with this tag, such as DT_RELA, or 0. */
uint64_t elf_file_dynamic_value(const struct elf_file *file, Elf64_Sxword tag);

/* Whether it has this section, with something in it. */
bool elf_file_has_section(const struct elf_file *file, const char *name);

/* The size of this section, or 0 if it has none. */
uint64_t elf_file_section_size(const struct elf_file *file, const char *name);

/* One of its `header.e_phnum` segments. The file holds all the bytes that this names. */
Elf64_Phdr elf_file_segment(const struct elf_file *file, size_t index);

/* What the loader would put at `address`, before relocation, or NULL if the file lacks it. */
const unsigned char *elf_file_at(const struct elf_file *file, uint64_t address, uint64_t bytes);

bool elf_file_contains(const struct elf_file *file, const char *text);

#endif
