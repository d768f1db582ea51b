/*
 * `declare target` variables. A kernel's host version names the host's variable, so while it runs
 * the device's bytes take the place of the host's. For the same reason a variable's address on a
 * device is its host address, and copies to that address are led to the device's bytes.
 */
#ifndef DM_EMULATOR_VARIABLES_H
#define DM_EMULATOR_VARIABLES_H

#include "plugin/emulator/objects.h"

#include <devmem.h>

struct dm_variable {
    unsigned char *host;
    size_t bytes;
    const struct dm_object *object; /* that declares it */
    bool is_link;                   /* it is on a device only while the program maps it */
    bool is_constant;
    unsigned char *initial;         /* its value as it was loaded */
    unsigned char *parked;          /* room for the host's bytes during a kernel */
    unsigned char *mapped_in_place; /* which of the copies, in the checker's kernel process */
    unsigned char *copies[DEVMEM_EMULATE_MAX]; /* made when libgomp starts each device */
};

/* A variable's bytes that a kernel is to see. */
struct dm_binding {
    unsigned char *host;
    size_t bytes;
    unsigned char *address; /* of the device's bytes; NULL for a link variable that is not mapped */
    unsigned char *copy;    /* where the emulator can reach those */
    unsigned char *parked;  /* if whole pages may be moved there, and to and from `copy` */
    bool is_link;
};

/* ---- variables.c ---- */

void dm_variables_add(struct dm_object *object, const struct dm_declaration *declarations,
                      size_t count, bool may_be_mapped);
void dm_variables_remove(struct dm_object *object);

/* The first variable that overlaps the range, or NULL. It takes no lock. */
const struct dm_variable *dm_variable_in(const void *start, size_t bytes);

/* Gives the bindings of a launch, in the order of their addresses, for the caller to free. */
struct dm_binding *dm_variables_bind(int device, size_t *count);

/* Held while a device's bytes stand in for the host's, and for a copy of a variable's. */
void dm_variables_lock(void);
void dm_variables_unlock(void);

/* ---- swap.c ---- */

/* From this size, moving a variable's pages is faster than copying them. */
enum {
    DM_LARGE_VARIABLE = 128 << 10
};

/* Puts the device's bytes in place of the host's, and gives what dm_swap_out() needs, or NULL. */
void *dm_swap_in(const struct dm_binding *bindings, size_t count);
void dm_swap_out(const struct dm_binding *bindings, size_t count, void *saved);

/* ---- pause.c ---- */

/* Whether other threads may run the program's own code while this one launches a kernel. */
bool dm_may_have_other_threads(void);

/* Stops those, so that they cannot use a variable while a device's bytes are in its place. */
void dm_pause_other_threads(void);
void dm_resume_other_threads(void);

#endif
