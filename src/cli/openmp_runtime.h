/* Recognises OpenMP runtimes from their files. */
#ifndef DEVMEM_CLI_OPENMP_RUNTIME_H
#define DEVMEM_CLI_OPENMP_RUNTIME_H

#include "elf_file.h"

/* "libgomp", "libomp", "libiomp5" or "libnvomp", from the SONAME; NULL for any other file. */
const char *openmp_runtime_name(const struct elf_file *file);

bool openmp_runtime_is_libgomp(const struct elf_file *file);

/* Whether a libgomp was built with offloading. */
bool openmp_runtime_loads_plugins(const struct elf_file *file);

#endif
