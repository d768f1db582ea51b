/* Reads a program or shared library with libelf, without loading it or trusting its content. */
#ifndef DEVMEM_CLI_ELF_FILE_H
#define DEVMEM_CLI_ELF_FILE_H

#include <gelf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct elf_file {
    Elf *elf;
    const unsigned char *bytes; /* the whole file */
    size_t size;
    GElf_Ehdr header;
    Elf_Data *dynamic;   /* the dynamic table, or NULL if the file has none */
    const char *strings; /* that table's strings */
    size_t strings_size;
};

/*
 * Returns NULL, or why the file cannot be read; it then needs no closing. A file that opens holds
 * all the bytes that its segments name.
 */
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

/* What the loader would put at `address`, before relocation, or NULL if the file lacks it. */
const unsigned char *elf_file_at(const struct elf_file *file, uint64_t address, uint64_t bytes);

bool elf_file_contains(const struct elf_file *file, const char *text);

#endif
