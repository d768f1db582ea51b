/*
 * Read before each source of the `program` target. The input may name any path, so only the
 * target's own files can be found; and they are "mapped" from the heap, whose bounds ASan knows.
 */
#ifndef TEST_FUZZ_PROGRAM_FILES_H
#define TEST_FUZZ_PROGRAM_FILES_H

#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>

char *fuzz_realpath(const char *path, char *resolved);
void *fuzz_mmap(size_t size, int descriptor);
extern bool fuzz_is_llvm;

#define realpath fuzz_realpath
#define mmap(address, size, access, flags, descriptor, offset) fuzz_mmap(size, descriptor)
#define munmap(address, size) free(address)
#define FOR_LIBOMPTARGET fuzz_is_llvm

#endif
