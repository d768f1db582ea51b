#include "base/trace.h"

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"

#include <devmem/trace.h>

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

void dm_trace_complain(const char *message)
{
    dm_log(DEVMEM_LOG_ERROR, "%s", message);
}

void dm_trace_slab(const char *name, int device, size_t bytes)
{
    if (dm_tracing()) {
        dm_trace_file_write(
            &(struct dm_trace_event){.name = name, .device = device, .bytes = bytes});
    }
}

static bool is_in_library(void)
{
    return dm_this_call.depth > 0;
}

void dm_trace_share(void *library)
{
    void *symbol = dlsym(library, "devmem_emulator_share_trace");
    __typeof__(&devmem_emulator_share_trace) share = NULL;
    memcpy(&share, &symbol, sizeof symbol);
    if (share) {
        dm_trace_file = share(dm_trace_file, is_in_library);
    } else {
        dlerror();
    }
}

__attribute__((constructor(102))) static void trace_from_environment(void)
{
    dm_call_begin("DEVMEM_TRACE");
    dm_trace_file_arm();
    dm_trace_share(RTLD_DEFAULT);
    dm_call_end(DEVMEM_OK);
}

devmem_status devmem_trace_start(const char *path)
{
    dm_call_begin(__func__);
    if (!path) {
        return dm_call_end(dm_fail_null("path"));
    }
    const int error = dm_trace_file_open(path);
    if (error) {
        const devmem_status status =
            error == EALREADY || error == EWOULDBLOCK ? DEVMEM_ERR_BUSY : DEVMEM_ERR_ARGUMENT;
        return dm_call_end(dm_fail(status, "cannot trace to %s: %s", dm_quote(path).text,
                                   dm_trace_file_explain(error)));
    }
    return dm_call_end(DEVMEM_OK);
}

void devmem_trace_stop(void)
{
    dm_call_begin(__func__);
    dm_trace_file_close();
    dm_call_end(DEVMEM_OK);
}

bool devmem_trace_is_active(void)
{
    return dm_trace_file_is_active();
}
