/* Where the files that this process uses are. Nothing is compiled in, so the prefix can move. */
#ifndef DEVMEM_CLI_INSTALLATION_H
#define DEVMEM_CLI_INSTALLATION_H

#include <stdbool.h>

/* Whether libdevmem was built for LLVM's runtime, rather than for GCC's. */
bool installation_is_llvm(void);

/* Each of the rest returns a static, resolved path, or "" if the file cannot be found. */

/* libdevmem.so, and its folder. */
const char *installation_library(void);
const char *installation_library_folder(void);

/* The folder that holds devmem.h. */
const char *installation_include_folder(void);

/* The folder that holds this compiled Fortran module, such as "devmem". */
const char *installation_module_folder(const char *module);

/* The OpenMP runtime that libdevmem calls. */
const char *installation_runtime(void);

#endif
