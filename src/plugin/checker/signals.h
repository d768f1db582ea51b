/* The checker's handler of SIGSEGV, which leaves the program's own handlers working. */
#ifndef DM_CHECKER_SIGNALS_H
#define DM_CHECKER_SIGNALS_H

#include <signal.h>
#include <stdbool.h>

struct dm_fault {
    unsigned char *address;
    const unsigned char *code;
    bool has_no_address; /* the address was not even a possible one, or was misaligned */
    bool reads, writes;
    bool is_atomic;
    ucontext_t *context;
};

/* Puts the handler in front of whatever the program has installed since the last call. */
void dm_signals_take(void);

/* Runs `work`, and gives false if it touched memory that is not there. */
bool dm_try(void (*work)(void *), void *argument);

/* ---- instructions.c: what is particular to the processor ---- */

extern const bool dm_processor_is_supported;

struct dm_fault dm_decode_fault(const siginfo_t *info, ucontext_t *context);

/* Whether a load seems to be made only to keep the bits round a bit-field that is being set. */
bool dm_begins_bit_field_store(const unsigned char *code);

/* While this is set, SIGTRAP follows each instruction. */
void dm_set_stepping(ucontext_t *context, bool steps);

/* ---- kernel_faults.c ---- */

/* Whether the access can be tried again. If not, the kernel has a sighting that explains it. */
bool dm_resolve_kernel_fault(const struct dm_fault *fault);

/* For SIGTRAP. False if the thread was not stepping. */
bool dm_finish_step(ucontext_t *context);

#endif
