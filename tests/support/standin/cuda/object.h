/*
 * The executable or shared library that holds a GPU image, read from its file. GCC lists the host
 * versions of the image's kernels, and its `declare target` variables, in two of its sections. *
 */
#ifndef STANDIN_CUDA_OBJECT_H
#define STANDIN_CUDA_OBJECT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct object {
    const unsigned char *file;
    size_t file_bytes;
    uintptr_t bias; /* What the loader added to the file's addresses. */
};

/* False unless the address lies in an ELF file that is loaded and can still be read. */
bool object_open(const void *address, struct object *object);
void object_close(const struct object *object);

/* Where the section is in memory. If there is none, `bytes` is 0. */
const void *object_section(const struct object *object, const char *name, size_t *bytes);

/* Copies the value that a variable had when the program started. */
void object_initial_value(const struct object *object, const void *variable, size_t bytes,
                          void *value);

/* Sends the object's calls of another library's function to `replacement`. */
void object_redirect(const struct object *object, const char *name, int (*replacement)(void));

#endif
