/*
 * The steps of the calls in <devmem/map.h>, on a device that has its own memory. No range is empty.
 * All but the first must be run by dm_counted_run().
 */
#ifndef DM_TRANSFER_BY_ADDRESS_H
#define DM_TRANSFER_BY_ADDRESS_H

#include "devices/counted.h"

struct dm_span {
    struct dm_device *device;
    unsigned char *host;
    size_t bytes;
    bool is_copied; /* by this call */
    bool is_new;    /* dm_span_map() has made its mapping */

    /* What dm_span_locate() finds. */
    bool is_window; /* its mapping is a buffer's, and has no count */
    unsigned char *address;
    const unsigned char *start; /* of its mapping on the host, or NULL if that is unknown */

    /* What an unmap has prepared. */
    enum dm_download_by {
        DM_BY_DIRECTIVE,
        DM_BY_OVERRIDE,  /* see devices/download_override.h */
        DM_BY_SAVED_COPY /* which is made first, and is used if the mapping then ends */
    } download_by;
    bool may_share_count; /* with a span of another mapping */
    struct dm_attached *attached;
    unsigned char *saved;
};

/* ---- spans.c ---- */

/* Checks what every call takes. `*out` stays NULL if the device uses the host's memory. */
devmem_status dm_span_check_call(enum dm_action action, devmem_direction direction, int id,
                                 struct dm_device **out);

devmem_status dm_fail_tracked(const struct dm_device *device, const void *host);

devmem_status dm_span_map(struct dm_span *span);

/* Fails unless the span is inside one mapping. It waits for queued work on those bytes. */
devmem_status dm_span_locate(struct dm_span *span);

/* Copies a located span, without its attached pointers and the `count` others that are listed. */
devmem_status dm_span_sync(const struct dm_span *span, devmem_direction direction,
                           const uintptr_t *pointers, size_t count);

/* `start` is 0 for a map or an unmap, and for a copy is when that began. */
void dm_span_trace(const char *name, const struct dm_span *span, uint64_t start);

/* ---- unmapping.c ---- */

/* Located spans, each of which has one reference to give up. */
struct dm_unmap {
    struct dm_span **spans; /* by ascending address */
    size_t count;
    bool deletes;
    const struct dm_span *at_fault;
};

/* Does all that can be refused, and changes nothing. Discard it afterwards, whatever it gives. */
devmem_status dm_unmap_prepare(struct dm_unmap *unmap);
void dm_unmap_discard(const struct dm_unmap *unmap);

/* It goes on after a failed download, and gives the last failure. */
devmem_status dm_unmap_run(struct dm_unmap *unmap);

/* Undoes dm_span_map(). */
void dm_span_release(const struct dm_span *span);

/* ---- pointers.c ---- */

/* The attached pointers of a run of the host's bytes, so that a table needs only one question. */
struct dm_pointer_run {
    struct dm_span span;
    struct dm_attached *attached; /* a reference, or NULL */
};

devmem_status dm_pointers_examine(struct dm_device *device, const void *first, size_t bytes,
                                  struct dm_pointer_run *out);
bool dm_pointer_is_attached(const struct dm_pointer_run *run, const void *pointer_address);

/*
 * These take a pointer that lies in the run. The first fails if that pointer is attached, but not
 * to the data that it points to now.
 */
devmem_status dm_pointer_check_unchanged(const struct dm_pointer_run *run,
                                         const void *pointer_address);
devmem_status dm_pointer_attach(const struct dm_pointer_run *run, const void *pointer_address);
devmem_status dm_pointer_detach(struct dm_device *device, const void *pointer_address);

devmem_status dm_check_pointer_address(const void *pointer_address);
void *dm_pointer_value(const void *pointer_address);
int dm_compare_addresses(const void *left, const void *right); /* of two uintptr_t, for qsort */

#endif
