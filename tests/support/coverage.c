/*
 * gcov writes its counts from a destructor, which does not run when a process ends by _exit,
 * replaces itself or sends itself a signal. In a coverage build the linker leads devmem's own calls
 * of those functions here, so that the counts are written first.
 */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

void __gcov_dump(void);
void __gcov_reset(void);

_Noreturn void __real__exit(int status);
_Noreturn void __wrap__exit(int status);
int __real_execvp(const char *file, char *const arguments[]);
int __wrap_execvp(const char *file, char *const arguments[]);
int __real_raise(int number);
int __wrap_raise(int number);

static void write_counts(void)
{
    const int saved = errno;
    __gcov_dump();
    __gcov_reset();
    errno = saved;
}

/* A test that must skip the handlers at exit can still have the counts written, by quick_exit. */
__attribute__((constructor)) static void write_counts_at_quick_exit(void)
{
    at_quick_exit(write_counts);
}

void __wrap__exit(int status)
{
    write_counts();
    __real__exit(status);
}

int __wrap_execvp(const char *file, char *const arguments[])
{
    write_counts();
    return __real_execvp(file, arguments);
}

int __wrap_raise(int number)
{
    write_counts();
    return __real_raise(number);
}
