/*
 * The exact mode's part in a checked program. GCC's -fsanitize=thread has the program call a
 * function before each access, and this folder supplies those functions in place of that
 * sanitizer's.
 */
#ifndef DM_CHECKER_EXACT_PROGRAM_REPORT_H
#define DM_CHECKER_EXACT_PROGRAM_REPORT_H

#include "plugin/checker/exact/view.h"

/* Its address is NULL unless the emulator is loaded. */
extern struct dm_exact_view DM_EXACT_VIEW __attribute__((weak, visibility("default")));

/*
 * The linker also counts a shared library's calls as uses of a wrapper. So a wrapper must not be
 * hidden, and may be linked into a program that does not itself have the function that it wraps.
 */
#define DM_WRAPPER __attribute__((visibility("default")))
#define DM_WRAPPED __attribute__((weak))

#define DM_CALLER __builtin_return_address(0)

/* For an access of any size. */
static inline void dm_report(const volatile void *address, size_t bytes, bool writes,
                             const void *code)
{
    if (&DM_EXACT_VIEW && DM_EXACT_VIEW.device_size) {
        DM_EXACT_VIEW.check((const void *)address, bytes, writes, code);
    }
}

#endif
