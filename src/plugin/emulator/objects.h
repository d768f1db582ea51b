/* The loaded program and libraries, as far as they have offload code. */
#ifndef DM_EMULATOR_OBJECTS_H
#define DM_EMULATOR_OBJECTS_H

#include "base/object_file.h"

#include <stdatomic.h>

/* A variable in an object's symbol table. */
struct dm_static {
    const unsigned char *address;
    size_t bytes;
    const char *name;
    bool is_programs; /* not the compiler's, nor a runtime library's */
};

/* An object's record is never freed, so the list can be read with no lock. */
struct dm_object {
    struct dm_object *next;
    unsigned number; /* counts from 1, in the order in which they were found */
    atomic_bool is_loaded;
    bool has_begun; /* its constructors have */
    uintptr_t bias, start, end;
    unsigned char *data, *data_end; /* the pages of its writable variables */
    bool has_kernels, has_openacc;
    bool is_exact;             /* it was built with `devmem flags --check` */
    struct dm_static *statics; /* in the order of their addresses; only for the checker */
    size_t static_count;
    void *image; /* what variables.c has told libgomp about it */
};

/* The newest comes first. */
extern struct dm_object *_Atomic dm_objects;

/* Whether any loaded object, other than a runtime library, can start a thread. */
extern atomic_bool dm_program_starts_threads;

/*
 * Takes note of objects that have come or gone. It must not be called under libgomp's lock. */
void dm_objects_scan(void);

/* For a kernel of an object that has begun unnoticed, and may already have mapped its variables. */
void dm_objects_scan_for_kernel(const void *kernel);

/* The same, as the object with that code is about to run its constructors. */
void dm_objects_scan_for_start(const void *code);

const struct dm_object *dm_object_at(const void *address);
const struct dm_static *dm_static_at(const void *address);

/* The addresses of a loaded object. */
struct dm_extent {
    uintptr_t start, end;
};

/* That of the first object whose file's name begins so, or an empty one. */
struct dm_extent dm_extent_named(const char *prefix);
struct dm_extent dm_extent_holding(const void *address);

static inline bool dm_extent_holds(struct dm_extent extent, const void *address)
{
    return (uintptr_t)address - extent.start < extent.end - extent.start;
}

#endif
