/*
 * Finds the libraries that the loader would give a program. It follows ld.so(8) itself, because ldd
 * may run code from the files, and can crash on a damaged one.
 */
#ifndef DEVMEM_CLI_DOCTOR_LIBRARIES_H
#define DEVMEM_CLI_DOCTOR_LIBRARIES_H

#include "elf_file.h"

#include <limits.h>

struct linked_file {
    struct linked_file *next;
    const struct linked_file *parent; /* the first that asks for it; NULL for the program */
    bool is_found;                    /* if not, the rest is empty */
    char path[PATH_MAX];              /* resolved */
    char origin[PATH_MAX];            /* its $ORIGIN */
    struct elf_file elf;
    char name[]; /* as it was asked for */
};

/* Lists the program, then its libraries in loading order. Returns NULL, or why it cannot. */
const char *linked_files_read(const char *program, struct linked_file **list);

void linked_files_free(struct linked_file *list);

#endif
