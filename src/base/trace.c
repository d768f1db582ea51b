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

typedef __typeof__(&devmem_emulator_share_trace) share_function;

static _Atomic(share_function) share_with_emulator;
static void (*watch_directives)(void);

/* The emulator watches the directives itself, as it is the one that records their work. */
static void announce_start(void)
{
    const share_function share = share_with_emulator;
    dm_trace_prepare_sites();
    if (share) {
        share(dm_trace_file, is_in_library);
    } else if (watch_directives) {
        watch_directives();
    }
}

void dm_trace_set_watcher(void (*watch)(void))
{
    watch_directives = watch;
    if (dm_tracing()) {
        announce_start();
    }
}

void dm_trace_share(void *library)
{
    void *symbol = dlsym(library, "devmem_emulator_share_trace");
    share_function share = NULL;
    memcpy(&share, &symbol, sizeof symbol);
    if (share) {
        share_with_emulator = share;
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
    announce_start();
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
