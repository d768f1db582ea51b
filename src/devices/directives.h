/*
 * The nine directives of the matrix. Each module's file includes this, and so compiles its own.
 *
 * A copy says `always`, because a range that the program's directives hold too would not be copied.
 * GCC 12 has no `tofrom` on enter data or exit data, where it means `to` and `from`.
 */
#ifndef DM_DEVICES_DIRECTIVES_H
#define DM_DEVICES_DIRECTIVES_H

#include "devices/device.h"

#define DM_PRAGMA(text) _Pragma(#text)

/* The casts to void are for GCC 12, which does not count a clause as a use. */
#define DM_DIRECTIVE(name, ...)                                                                    \
    static void name(int id, unsigned char *host, size_t bytes)                                    \
    {                                                                                              \
        (void)id, (void)host, (void)bytes;                                                         \
        DM_PRAGMA(omp target __VA_ARGS__ device(id))                                               \
    }

/* clang-format off */
DM_DIRECTIVE(enter_to,     enter data map(always to: host[0:bytes]))
DM_DIRECTIVE(enter_tofrom, enter data map(always to: host[0:bytes]))
DM_DIRECTIVE(enter_alloc,  enter data map(alloc: host[0:bytes]))
DM_DIRECTIVE(update_to,    update to(host[0:bytes]))
DM_DIRECTIVE(update_from,  update from(host[0:bytes]))
DM_DIRECTIVE(exit_from,    exit data map(always from: host[0:bytes]))
DM_DIRECTIVE(exit_tofrom,  exit data map(always from: host[0:bytes]))
DM_DIRECTIVE(exit_release, exit data map(release: host[0:bytes]))
DM_DIRECTIVE(exit_delete,  exit data map(delete: host[0:bytes]))

/* The initialiser of dm_module.directives. */
#define DM_DIRECTIVES {                                                                            \
    [DM_ENTER]  = {[DEVMEM_TO] = enter_to, [DEVMEM_TOFROM] = enter_tofrom,                         \
                   [DEVMEM_ALLOC] = enter_alloc},                                                  \
    [DM_UPDATE] = {[DEVMEM_TO] = update_to, [DEVMEM_FROM] = update_from},                          \
    [DM_EXIT]   = {[DEVMEM_FROM] = exit_from, [DEVMEM_TOFROM] = exit_tofrom,                       \
                   [DEVMEM_RELEASE] = exit_release, [DEVMEM_DELETE] = exit_delete},                \
}
/* clang-format on */

#endif
