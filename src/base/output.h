/*
 * Writing without harm to the program. A write beyond the file-size limit raises SIGXFSZ, and one
 * to a pipe with no reader raises SIGPIPE; by default either ends the process. A write is also a
 * cancellation point, and devmem's are often made with a lock held, its own or libgomp's.
 */
#ifndef DM_BASE_OUTPUT_H
#define DM_BASE_OUTPUT_H

#include <signal.h>

/* The state of the thread before dm_output_begin(). */
struct dm_output_guard {
    sigset_t mask, pending;
    int cancellation, error;
};

/*
 * Between these two the thread cannot be cancelled, and a write that fails only gives an error.
 * `error` is 0, or the errno of that write. Afterwards the thread's errno, its signal mask and the
 * program's own pending signals are as they were. No signal's disposition is ever changed.
 */
void dm_output_begin(struct dm_output_guard *guard);
void dm_output_end(const struct dm_output_guard *guard, int error);

/* Prints to standard error in that way. Text that cannot be written is lost. */
void dm_print(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
