/*
 * Read before each source of the `program` target. The input may name any path, so only the
 * target's own files can be found; and libelf reads them into the heap, whose bounds ASan knows.
 */
#ifndef TEST_FUZZ_PROGRAM_FILES_H
#define TEST_FUZZ_PROGRAM_FILES_H

#include <libelf.h>
#include <stdbool.h>
#include <stdlib.h>

char *fuzz_realpath(const char *path, char *resolved);
extern bool fuzz_is_llvm;

#define realpath fuzz_realpath
#define ELF_C_READ_MMAP ELF_C_READ
#define FOR_LIBOMPTARGET fuzz_is_llvm

#endif
