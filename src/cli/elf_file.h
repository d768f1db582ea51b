/* Reads a program or shared library without loading it. No content of the file is trusted. */
#ifndef DEVMEM_CLI_ELF_FILE_H
#define DEVMEM_CLI_ELF_FILE_H

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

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

/* Whether it has this section, with something in it. */
bool elf_file_has_section(const struct elf_file *file, const char *name);

bool elf_file_contains(const struct elf_file *file, const char *text);

#endif
