/* This thread's last error. */
#ifndef DM_BASE_ERROR_H
#define DM_BASE_ERROR_H

#include <devmem.h>

enum {
    DM_MESSAGE_MAX = 768
};

struct dm_error {
    devmem_status status;
    char text[DM_MESSAGE_MAX];
};

/* For keeping an error across other calls. The first spares a copy of the whole struct. */
void dm_error_save_to(struct dm_error *error);
struct dm_error dm_error_save(void);
void dm_error_restore(const struct dm_error *error);

void dm_error_set(devmem_status status, const char *format, ...)
    __attribute__((cold, format(printf, 2, 3)));

/*
 * Records "function: message" and gives `status`, for `return dm_fail(...)`. It is a macro so that
 * the compiler and the analyser see that the result is not DEVMEM_OK.
 */
#define dm_fail(status, ...) (dm_error_set(status, __VA_ARGS__), (devmem_status)(status))

/* Adds a sentence to the recorded message. */
void dm_error_append(const char *format, ...) __attribute__((cold, format(printf, 1, 2)));

/* Turns the recorded "function: message" into "function: subject: message". */
void dm_error_add_subject(const char *subject);

/* Fills in a public struct that begins with its own size, as the argument `name` gave that. */
devmem_status dm_deliver_struct(void *out, const void *value, size_t size, const char *name);

/* The failure of a call for which dm_call_is_nested() holds. */
#define dm_fail_nested()                                                                           \
    dm_fail(DEVMEM_ERR_EXITING, "the process is exiting from inside another devmem call")

#define dm_fail_null(argument) dm_fail(DEVMEM_ERR_ARGUMENT, "`%s` is NULL", argument)

#define dm_fail_bookkeeping()                                                                      \
    dm_fail(DEVMEM_ERR_HOST_MEMORY, "the host has no memory left for devmem's own records")

#endif
