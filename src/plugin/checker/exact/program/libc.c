/* The linker leads the program's calls of these here, since libc does not report its accesses. */
#include "plugin/checker/exact/program/report.h"

#include <stdio.h>
#include <sys/types.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): the parameters are lists */
#define WRAP(result, name, parameters, arguments, read_bytes, written_bytes)                       \
    result __real_##name parameters;                                                               \
    result __wrap_##name parameters;                                                               \
    result __wrap_##name parameters                                                                \
    {                                                                                              \
        dm_report(read_bytes, false, DM_CALLER);                                                   \
        dm_report(written_bytes, true, DM_CALLER);                                                 \
        return __real_##name arguments;                                                            \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define RANGE(address, bytes) address, bytes
#define NOTHING NULL, 0

WRAP(void *, memcpy, (void *to, const void *from, size_t bytes), (to, from, bytes),
     RANGE(from, bytes), RANGE(to, bytes))
WRAP(void *, memmove, (void *to, const void *from, size_t bytes), (to, from, bytes),
     RANGE(from, bytes), RANGE(to, bytes))
WRAP(void *, memset, (void *to, int value, size_t bytes), (to, value, bytes), NOTHING,
     RANGE(to, bytes))
WRAP(int, munmap, (void *start, size_t bytes), (start, bytes), NOTHING, RANGE(start, bytes))
WRAP(size_t, fwrite, (const void *from, size_t size, size_t count, FILE *file),
     (from, size, count, file), RANGE(from, (size * count)), NOTHING)

size_t __real_fread(void *to, size_t size, size_t count, FILE *file);
DM_WRAPPER size_t __wrap_fread(void *to, size_t size, size_t count, FILE *file);
ssize_t __real_read(int file, void *to, size_t bytes);
DM_WRAPPER ssize_t __wrap_read(int file, void *to, size_t bytes);

size_t __wrap_fread(void *to, size_t size, size_t count, FILE *file)
{
    const size_t got = __real_fread(to, size, count, file);
    dm_report(to, got * size, true, DM_CALLER);
    return got;
}

ssize_t __wrap_read(int file, void *to, size_t bytes)
{
    const ssize_t got = __real_read(file, to, bytes);
    dm_report(to, got > 0 ? (size_t)got : 0, true, DM_CALLER);
    return got;
}
