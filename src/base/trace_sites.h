/*
 * The places in the program that a trace's events come from. A trace names each by its file and its
 * address there, and `devmem report` finds the source line.
 */
#ifndef DM_BASE_TRACE_SITES_H
#define DM_BASE_TRACE_SITES_H

#include <stdbool.h>
#include <stdint.h>

enum {
    DM_TRACE_OBJECT_MAX = 768
};

struct dm_trace_site {
    uint64_t address, address_in_object;
    char object[DM_TRACE_OBJECT_MAX]; /* the path of the program or library */
    char build_id[2 * 32 + 1];        /* in hexadecimal, or empty */
};

/* Loads the unwinder, so that dm_trace_caller() need not do that while a lock is held. */
void dm_trace_prepare_sites(void);

/* An address in the innermost call that is not devmem's, libgomp's or libc's own, or 0. */
uint64_t dm_trace_caller(void);

/* Whether the loaded file of that name is a part of devmem or of libgomp. */
bool dm_trace_is_runtime(const char *path);

/* False if the address is in no loaded file. */
bool dm_trace_describe_site(uint64_t address, struct dm_trace_site *site);

#endif
