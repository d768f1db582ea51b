/*
 * The mapping checker, as the emulator calls it.
 *
 * Device memory is a block of pages between guards for each allocation (blocks.h). Blocks are
 * closed at rest, so a kernel's first touch of one is a fault, which tells who reads or writes it.
 * Kernels run in a process of their own, where the host's memory is not there (process.h). A
 * program that was built for the exact mode also reports each of its accesses (exact/).
 */
#ifndef DM_CHECKER_CHECKER_H
#define DM_CHECKER_CHECKER_H

#include "plugin/emulator/plugin.h"

/* For a preloaded emulator: before any library starts, and between the last and the program. */
void dm_check_prepare(void);
void dm_check_begin_program(void);

/* Before the constructors of an object with offload code. */
void dm_check_begin_library(const struct dm_object *library);

/* When libgomp takes the devices. If it gives false, it has said why. */
bool dm_check_start(void);

/* When an object that was built for the exact mode is loaded. */
void dm_check_become_exact(void);

/* Says that this thread's next allocations are for a devmem buffer. No bytes ends that. */
void dm_check_expect_buffer(void *host, size_t bytes, const char *name);

struct dm_variable;
void *dm_check_allocate(int device, size_t bytes, const void *caller);
void *dm_check_allocate_variable(int device, const struct dm_variable *variable);
void *dm_check_allocate_unified(size_t bytes);
size_t dm_check_allocated_from(const void *address);

/* Gives the bytes that were asked for, or 0 if no allocation starts there. */
size_t dm_check_free(void *address);

/* The address at which the emulator itself can use a device's bytes. Any other stays as it is. */
unsigned char *dm_check_reach(const void *address);

struct dm_device_copy {
    int device;
    unsigned char *to;
    const unsigned char *from; /* NULL to fill with `value` */
    size_t bytes;
    bool to_device, from_device;
    int value;
};

/* False if it has refused the copy. */
bool dm_check_copy(const struct dm_device_copy *copy);

/* For a copy between the host and a device that has been refused. */
void dm_check_null_copy(size_t bytes, bool is_destination);

void dm_check_launch(const struct dm_launch *launch);
void dm_check_leaks(int device);

/* Tells `devmem run --check`, if the program runs under it. See run_records.h. */
void dm_check_record(const char *line);

#endif
