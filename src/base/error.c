#include "base/error.h"

#include "base/call.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

_Thread_local struct dm_error dm_this_error;

void dm_error_set(devmem_status status, const char *format, ...)
{
    char *text = dm_this_error.text;
    const size_t used = (size_t)snprintf(text, DM_MESSAGE_MAX, "%s: ", dm_this_call.function);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, DM_MESSAGE_MAX - used, format, arguments);
    va_end(arguments);
    dm_this_error.status = status;
}

void dm_error_add_subject(const char *subject)
{
    const struct dm_error error = dm_this_error;
    dm_error_set(error.status, "%s: %s", subject,
                 error.text + strlen(dm_this_call.function) + strlen(": "));
}

const char *devmem_last_error(void)
{
    return dm_this_error.text;
}

devmem_status devmem_last_status(void)
{
    return dm_this_error.status;
}

void devmem_clear_error(void)
{
    dm_this_error.status = DEVMEM_OK;
    dm_this_error.text[0] = '\0';
}

/* With no default case, the compiler reports a status that is missing here. */
const char *devmem_status_name(devmem_status status)
{
#define NAME(constant)                                                                             \
    case constant:                                                                                 \
        return #constant

    switch (status) {
        NAME(DEVMEM_OK);
        NAME(DEVMEM_ERR_ARGUMENT);
        NAME(DEVMEM_ERR_HANDLE);
        NAME(DEVMEM_ERR_DIRECTION);
        NAME(DEVMEM_ERR_RANGE);
        NAME(DEVMEM_ERR_NO_DEVICE);
        NAME(DEVMEM_ERR_MODULE);
        NAME(DEVMEM_ERR_ALREADY_MAPPED);
        NAME(DEVMEM_ERR_NOT_MAPPED);
        NAME(DEVMEM_ERR_OVERLAP);
        NAME(DEVMEM_ERR_DEVICE_MEMORY);
        NAME(DEVMEM_ERR_HOST_MEMORY);
        NAME(DEVMEM_ERR_BUSY);
        NAME(DEVMEM_ERR_FORKED);
        NAME(DEVMEM_ERR_UNSUPPORTED);
        NAME(DEVMEM_ERR_DEVICE);
        NAME(DEVMEM_ERR_EXITING);
    }
    return "unknown status";
}
