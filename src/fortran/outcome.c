#include "outcome.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* This is in stop.f90. */
_Noreturn void dm_error_stop(const char *message, size_t length);

devmem_status dm_refuse(devmem_status status, const char *format, ...)
{
    char message[DM_MESSAGE_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    devmem_set_error(status, message);
    return status;
}

const char *dm_cause(void)
{
    const char *message = devmem_last_error();
    const char *rest = message + strspn(message, "abcdefghijklmnopqrstuvwxyz_");
    const bool has_name =
        strncmp(message, "devmem_", strlen("devmem_")) == 0 && strncmp(rest, ": ", 2) == 0;
    return has_name ? rest + 2 : message;
}

void dm_keep_first_failure(struct dm_outcome *outcome, devmem_status status)
{
    if (outcome->status == DEVMEM_OK && status != DEVMEM_OK) {
        outcome->status = status;
        snprintf(outcome->message, sizeof outcome->message, "%s", dm_cause());
    }
}

devmem_status dm_restore(const struct dm_outcome *outcome)
{
    return outcome->status == DEVMEM_OK ? DEVMEM_OK
                                        : devmem_set_error(outcome->status, outcome->message);
}

void dm_finish(const char *procedure, devmem_status status, int *stat, const CFI_cdesc_t *errmsg)
{
    if (stat) {
        *stat = (int)status;
    }
    if (status == DEVMEM_OK) {
        return;
    }
    char message[DM_MESSAGE_MAX];
    snprintf(message, sizeof message, "%s: %s", procedure, dm_cause());
    const size_t length = strlen(message);
    if (!stat) {
        dm_error_stop(message, length);
    }
    if (errmsg && errmsg->base_addr) {
        memset(errmsg->base_addr, ' ', errmsg->elem_len);
        memcpy(errmsg->base_addr, message, length < errmsg->elem_len ? length : errmsg->elem_len);
    }
}
