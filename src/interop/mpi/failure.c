#include "interop/mpi/failure.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void dm_outcome_set(struct dm_outcome *outcome, devmem_status status, const char *format, ...)
{
    if (outcome->status != DEVMEM_OK) {
        return;
    }
    outcome->status = status;
    const size_t used =
        (size_t)snprintf(outcome->text, sizeof outcome->text, "%s: ", outcome->function);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(outcome->text + used, sizeof outcome->text - used, format, arguments);
    va_end(arguments);
}

bool dm_outcome_check_mpi(struct dm_outcome *outcome, const char *function, int code)
{
    if (code != MPI_SUCCESS) {
        char text[MPI_MAX_ERROR_STRING] = "";
        int length = 0;
        MPI_Error_string(code, text, &length);
        dm_outcome_set(outcome, DEVMEM_ERR_PEER, "%s failed: %s", function, text);
    }
    return code == MPI_SUCCESS;
}

const char *dm_last_cause(void)
{
    const char *text = devmem_last_error();
    const char *colon = strstr(text, ": ");
    return colon ? colon + 2 : text;
}
