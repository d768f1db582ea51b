/*
 * A module's global variables. A kernel's host version names the host's copy of a `declare target`
 * variable, so the device's value is put there while the kernel runs. *
 */
#ifndef STANDIN_CUDA_VARIABLES_H
#define STANDIN_CUDA_VARIABLES_H

#include "allocations.h"
#include "object.h"

struct variable {
    char *name;                /* NULL until the plugin has asked for it. */
    struct allocation *device; /* For a `link` variable, this holds only a pointer to the data. */
    unsigned char *host;       /* NULL if kernels cannot change it, or it is the runtime's own. */
    size_t bytes;
    bool link;
    /* While a kernel runs: the device's data, and what each side held when the kernel began. */
    unsigned char *data, *host_before, *device_before;
    size_t data_bytes;
    struct variable *next;
};

/* The object's `declare target` variables, in the order in which the plugin asks for them. */
struct variable *variables_load(const struct object *object, struct context *context);

/* A variable of the device's runtime library, which no host version uses. */
struct variable *variables_create(struct context *context, size_t bytes);

void variables_free(struct variable *list);

/* These go round a kernel. The first may drop the lock, as such kernels run one at a time. */
void variables_show_device_values(struct variable *list);
void variables_restore_host_values(struct variable *list);

#endif
