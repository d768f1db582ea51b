#include "devices/amd/hsa.h"

#include "base/lock.h"
#include "devices/symbols.h"

struct dm_hsa dm_hsa;

bool dm_hsa_find_runtime(void)
{
    static atomic_bool found;
    static struct dm_lock lock;
    void *library = found ? NULL : dlopen("libhsa-runtime64.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!library) {
        return found;
    }
    /* The look-ups stay outside the lock, since they wait for any thread that loads a library. */
    struct dm_hsa functions = {0};
#define FIND(result, name, ...)                                                                    \
    functions.missing =                                                                            \
        dm_find_function(library, #name, &functions.name) ? functions.missing : #name;
    DM_HSA_BASIC_FUNCTIONS(FIND)
    const bool is_usable = !functions.missing;
    DM_HSA_FAST_FUNCTIONS(FIND)
    dm_lock(&lock);
    if (is_usable && !found) {
        dm_hsa = functions;
        found = true;
    }
    dm_unlock(&lock);
    return found;
}

const char *dm_hsa_error_text(int status)
{
    const char *text = NULL;
    dm_hsa.hsa_status_string(status, &text);
    return text ? text : "unknown";
}
